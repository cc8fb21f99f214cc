"""Put an adapter on a network, as PEFT's LoRA layers with float32 weights."""

import numpy as np
import torch
from peft import LoraConfig, LoraModel
from torch import Tensor, nn

from harness.backends.protocol import Arrays, Lora, renamed

NAME = "default"


class Adapted:
    """Weights and gradients cross to and from the device in one copy each."""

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
