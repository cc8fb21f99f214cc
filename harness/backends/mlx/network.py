"""An mlx-lm network and the adapter on it: what training and inference share."""

from collections.abc import Sequence

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_unflatten
from mlx_lm.tuner.lora import LoRALinear

from harness.backends.mlx.backprop import compiled
from harness.backends.protocol import Lora, Segment, renamed, text_layers

ALLOCATOR_CACHE = 256 << 20
"""Freed buffers that MLX may keep. Unlimited, and beside a raised wired limit, they have frozen Macs."""


class MlxNetwork:
    sliceable: bool

    def __init__(self, network: nn.Module, quantization: str) -> None:
        self.network, self.quantization, self.layers = network, quantization, len(network.layers)
        self.stem, self._linears = linears_of(network)
        self._adapted: dict[str, LoRALinear] = {}
        self._weights: dict[str, mx.array] = {}
        self._lora: Lora | None = None
        self._old_cache_limit = mx.set_cache_limit(ALLOCATOR_CACHE)
        self._old_wired_limit = _wire(mx.get_active_memory())

    def linears(self) -> dict[str, tuple[int, int]]:
        return shapes_of(self._linears)

    def use(self, lora: Lora | None) -> None:
        names = lora.modules if lora else []
        if names != list(self._adapted):
            self._adapted = {name: LoRALinear.from_base(self._linears[name]) for name in names}
            modules = [(renamed(name, self.stem), module) for name, module in (self._linears | self._adapted).items()]
            self.network.update_modules(tree_unflatten(modules))
        self._lora, self._weights = lora, {}
        if lora:
            self._weights = {name: mx.array(weight) for name, weight in lora.weights.items()}
            for module in self._adapted.values():
                module.scale, module.dropout = lora.scale, nn.Dropout(lora.dropout).eval()
        self._set(self._weights)

    def close(self) -> None:
        for name in ("network", "_linears", "_adapted", "_weights", "_forms", "_trunk"):
            vars(self).pop(name, None)
        compiled.cache_clear()
        mx.clear_cache()
        mx.set_cache_limit(self._old_cache_limit)
        _wire(self._old_wired_limit)

    def _set(self, weights: dict[str, mx.array]) -> None:
        for name, weight in weights.items():
            module, _, matrix = name.rpartition(".")
            self._adapted[module][matrix] = weight

    def _embed(self, tokens: Sequence[int]) -> mx.array:
        return self.network.model.embed_tokens(mx.array(list(tokens)))

    def _enter(self, segment: Segment) -> mx.array:
        """The input of the segment's first layer that is not frozen."""
        embedded = self._embed(segment.tokens)
        return thaw(segment.frozen["hidden"], embedded.dtype) if segment.frozen else embedded

    def _head(self, x: mx.array) -> mx.array:
        inner = self.network.model
        return self.network.get("lm_head", getattr(inner.embed_tokens, "as_linear", None))(inner.norm(x))


def linears_of(network: nn.Module) -> tuple[str, dict[str, nn.Module]]:
    return text_layers(
        {name: part for name, part in network.named_modules() if isinstance(part, nn.Linear | nn.QuantizedLinear)}
    )


def shapes_of(linears: dict[str, nn.Module]) -> dict[str, tuple[int, int]]:
    return {
        name: (module.weight.shape[1] * 32 // getattr(module, "bits", 32), module.weight.shape[0])
        for name, module in linears.items()
    }


def _wire(size: int) -> int:
    """On a Mac, keep this many bytes (the weights, and no more) from being paged out. Returns the former limit."""
    most = mx.device_info().get("max_recommended_working_set_size")
    return mx.set_wired_limit(min(size, int(most))) if most else 0


def thaw(array: np.ndarray, half: mx.Dtype) -> mx.array:
    """Half precision travels as integers. A float32 norm beside half-precision weights makes activations float32."""
    return mx.array(array).view(half) if array.dtype == np.uint16 else mx.array(array)
