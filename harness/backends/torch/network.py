"""A transformers network and the adapter on it: what training and inference share."""

import gc
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from harness.backends.protocol import Lora, Segment, text_layers
from harness.backends.torch.adapting import Adapted, form_of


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
