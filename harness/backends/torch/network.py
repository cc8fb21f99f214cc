"""A transformers network and the adapter on it: what training and inference share."""

import gc
from collections.abc import Sequence

import numpy as np
import torch
from peft import LoraConfig, LoraModel
from torch import Tensor, nn

from harness.backends.protocol import Arrays, Lora, Segment, renamed, text_layers

NAME = "default"


class Adapted:
    """An adapter as PEFT's LoRA layers. Its float32 weights and gradients cross to the device in one copy each."""

    def __init__(self, network: nn.Module, lora: Lora, stem: str) -> None:
        self.network, self.form, self.dropout = network, form_of(lora), lora.dropout
        rank = lora.weights[f"{lora.modules[0]}.lora_a"].shape[1]
        paths = {module: renamed(module, stem) for module in lora.modules}
        pattern = "|".join(paths.values()).replace(".", r"\.")
        config = LoraConfig(r=rank, lora_alpha=lora.scale * rank, lora_dropout=lora.dropout, target_modules=pattern)
        self._tuner = LoraModel(network, config, NAME)
        layers = {module: network.get_submodule(path) for module, path in paths.items()}
        self._dropouts = nn.ModuleList(layer.lora_dropout[NAME] for layer in layers.values()).eval()
        self.weights = {
            f"{module}.lora_{half}": matrices[NAME].weight
            for module, layer in layers.items()
            for half, matrices in (("a", layer.lora_A), ("b", layer.lora_B))
        }
        self._sizes = [weight.numel() for weight in self.weights.values()]

    def load(self, weights: Arrays) -> None:
        flat = np.concatenate([weights[name].ravel() for name in self.weights], dtype=np.float32)
        parts = torch.from_numpy(flat).to(self.network.device).split(self._sizes)
        for (name, weight), part in zip(self.weights.items(), parts, strict=True):
            weight.data = part.view(weights[name].shape).T

    def set_dropout(self, active: bool) -> None:
        self._dropouts.train(active)

    def take_gradients(self) -> Arrays:
        """What the backward passes since the last call have added up to."""
        grads: list[Tensor] = []
        for weight in self.weights.values():
            grads.append((torch.zeros_like(weight) if weight.grad is None else weight.grad).T.flatten())
            weight.grad = None
        parts = torch.cat(grads).cpu().split(self._sizes)
        pairs = zip(self.weights.items(), parts, strict=True)
        return {name: part.view(weight.T.shape).numpy() for (name, weight), part in pairs}

    def remove(self) -> None:
        self._tuner.unload()


def form_of(lora: Lora) -> object:
    """Everything about an adapter but the values of its weights."""
    return lora.scale, lora.dropout, {name: weight.shape for name, weight in lora.weights.items()}


class TorchNetwork:
    sliceable: bool

    def __init__(self, network: nn.Module, quantization: str) -> None:
        self.network, self.quantization = network, quantization
        self.layers = network.config.get_text_config().num_hidden_layers
        self.device, self.dtype = network.device, network.get_input_embeddings().weight.dtype
        linears = {name: module for name, module in network.named_modules() if isinstance(module, nn.Linear)}
        self.stem, self._linears = text_layers(
            {name: (one.in_features, one.out_features) for name, one in linears.items()}
        )
        self._adapted: Adapted | None = None

    def linears(self) -> dict[str, tuple[int, int]]:
        return self._linears

    def use(self, lora: Lora | None) -> None:
        if self._adapted and not (lora and form_of(lora) == self._adapted.form):
            self._adapted.remove()
            self._adapted = None
        if lora:
            self._adapted = self._adapted or Adapted(self.network, lora, self.stem)
            self._adapted.load(lora.weights)

    def close(self) -> None:
        del self.network, self._adapted
        if self.device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()

    def _from_numpy(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array.view(np.uint8), device=self.device).view(self.dtype)

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        return self.network.model.embed_tokens(torch.tensor(list(tokens), device=self.device))

    def _enter(self, segment: Segment) -> Tensor:
        """The input of the segment's first layer that is not frozen."""
        return self._from_numpy(segment.frozen["hidden"]) if segment.frozen else self._embed(segment.tokens)

    def _head(self, x: Tensor) -> Tensor:
        return self.network.lm_head(self.network.model.norm(x))
