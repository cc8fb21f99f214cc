"""The backend protocol on an mlx-lm network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_unflatten
from mlx_lm.models.cache import KVCache, make_prompt_cache
from mlx_lm.tuner.lora import LoRALinear

from harness.backends.mlx.loss import head_loss
from harness.backends.mlx.packed import Packing, fits, run_layer
from harness.backends.protocol import Arrays, Lora, Row, Segment, layer_of

ALLOCATOR_CACHE = 256 << 20
"""Freed buffers that MLX may keep. Unlimited, and beside a raised wired limit, they have frozen Macs."""


@dataclass
class MlxState:
    caches: list[Any]

    def rewind(self, count: int) -> None:
        for cache in self.caches:
            cache.trim(count)


class MlxModel:
    def __init__(self, network: nn.Module, quantization: str) -> None:
        self.network, self.quantization, self.layers = network, quantization, len(network.layers)
        self._linears = {
            name: module
            for name, module in network.named_modules()
            if isinstance(module, nn.Linear | nn.QuantizedLinear) and "layers." in name
        }
        self._adapted: dict[str, LoRALinear] = {}
        self._weights: dict[str, mx.array] = {}
        self._old_cache_limit = mx.set_cache_limit(ALLOCATOR_CACHE)
        self._old_wired_limit = _wire(mx.get_active_memory())
        self.sliceable = fits(network) and self._slices_agree()

    def pass_cost(self, rows: int) -> float:
        if mx.default_device() == mx.cpu:
            return 16 + rows
        return float(np.interp(rows, [1, 4, 8, 10], [1, 1.5, 2.7, 4.5])) * -(-rows // 32)

    def linears(self) -> dict[str, tuple[int, int]]:
        return {
            name: (module.weight.shape[1] * 32 // getattr(module, "bits", 32), module.weight.shape[0])
            for name, module in self._linears.items()
        }

    def use(self, lora: Lora | None) -> None:
        names = lora.modules if lora else []
        if names != list(self._adapted):
            self._adapted = {name: LoRALinear.from_base(self._linears[name]) for name in names}
            self.network.update_modules(tree_unflatten(list((self._linears | self._adapted).items())))
        self._weights = {}
        if lora:
            self._weights = {name: mx.array(weight) for name, weight in lora.weights.items()}
            for module in self._adapted.values():
                module.scale, module.dropout = lora.scale, nn.Dropout(lora.dropout).eval()
        self._set(self._weights)

    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        caches = [KVCache() for _ in range(depth)]
        x = self._embed(tokens)
        if before:
            _append(caches, before, x.dtype)
        start = caches[0].offset
        x = self._run(x, range(depth), [len(tokens)], [MlxState(caches)])
        frozen = {
            "hidden": x,
            "keys": mx.stack([cache.keys[..., start : cache.offset, :] for cache in caches]),
            "values": mx.stack([cache.values[..., start : cache.offset, :] for cache in caches]),
        }
        mx.eval(frozen)
        return {
            name: np.asarray(array.view(mx.uint16) if array.itemsize == 2 else array) for name, array in frozen.items()
        }

    def loss(self, rows: Sequence[Row]) -> float:
        return self._objective(self._weights, rows, None, checkpointing=False)[1].item()

    def gradients(self, rows: Sequence[Row], seed: int, checkpointing: bool) -> tuple[float, Arrays]:
        for module in self._adapted.values():
            module.dropout.train()
        try:
            (_, total), grads = mx.value_and_grad(self._objective)(self._weights, rows, seed, checkpointing)
            mx.eval(total, grads)
        finally:
            self._set(self._weights)
            for module in self._adapted.values():
                module.dropout.eval()
        count = sum(len(row.labels) for row in rows)
        return total.item(), {name: np.asarray(grad) * np.float32(count) for name, grad in grads.items()}

    def prefill(self, segment: Segment, after: Any = None) -> MlxState:
        state = MlxState(make_prompt_cache(self.network))
        if after:
            for cache, earlier in zip(state.caches, after.caches, strict=True):
                cache.update_and_fetch(earlier.keys[..., : earlier.offset, :], earlier.values[..., : earlier.offset, :])
        if not segment.tokens:
            return state
        if self.sliceable:
            x = self._enter(segment)
            if segment.frozen:
                _append(state.caches[: segment.depth], segment.frozen, self._embed([0]).dtype)
            self._run(x, range(segment.depth, self.layers), [len(segment.tokens)], [state])
        else:
            self.network(mx.array([segment.tokens]), cache=state.caches)
        mx.eval([cache.state for cache in state.caches])
        return state

    def advance(self, states: Sequence[Any], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        if self.sliceable:
            x = self._embed([token for feed in feeds for token in feed])
            logits = self._head(self._run(x, range(self.layers), [len(feed) for feed in feeds], states))
        else:
            pairs = zip(states, feeds, strict=True)
            logits = mx.concatenate([self.network(mx.array([feed]), cache=state.caches)[0] for state, feed in pairs])
        return np.asarray(logits.astype(mx.float32))

    def close(self) -> None:
        del self.network, self._linears, self._adapted, self._weights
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
        return _thaw(segment.frozen["hidden"], embedded.dtype) if segment.frozen else embedded

    def _head(self, x: mx.array) -> mx.array:
        inner = self.network.model
        return self.network.get("lm_head", getattr(inner.embed_tokens, "as_linear", None))(inner.norm(x))

    def _run(self, x: mx.array, layers: range, lengths: Sequence[int], states: Sequence[MlxState]) -> mx.array:
        packing = Packing(lengths, [state.caches[layers.start].offset for state in states])
        for index in layers:
            x = run_layer(self.network.layers[index], x, packing, [state.caches[index] for state in states])
        return x

    def _objective(
        self, weights: dict[str, mx.array], rows: Sequence[Row], seed: int | None, checkpointing: bool
    ) -> tuple[mx.array, mx.array]:
        """A scalar whose gradient is the mean loss's, and the summed loss. Validation has no seed."""
        labels = mx.array([label for row in rows for label in row.labels])
        if not self.sliceable:
            mx.random.seed(seed or 0)
            self._set(weights)
            logits = [self.network(mx.array([row.segment.tokens]))[0, -len(row.labels) :] for row in rows]
            total = nn.losses.cross_entropy(mx.concatenate(logits).astype(mx.float32), labels, reduction="sum")
            return total / len(labels), total
        lengths, starts = [len(row.segment.tokens) for row in rows], [0] * len(rows)
        whole, answers = Packing(lengths, starts), Packing(lengths, starts, [len(row.labels) for row in rows])
        x = mx.concatenate([self._enter(row.segment) for row in rows])
        for index in range(rows[0].segment.depth, self.layers):

            def step(own: dict[str, mx.array], x: mx.array, index: int = index) -> mx.array:
                mx.random.seed((seed or 0) + index)  # A checkpoint runs this again, and must drop the same inputs.
                self._set(own)
                return run_layer(self.network.layers[index], x, answers if index == self.layers - 1 else whole)

            own = {name: weight for name, weight in weights.items() if layer_of(name)[0] == index}
            x = (mx.checkpoint(step) if checkpointing else step)(own, x)
        total, grad = head_loss(self._head, mx.stop_gradient(x), labels, seed is not None)
        return (x.astype(mx.float32) * mx.stop_gradient(grad)).sum(), total

    def _slices_agree(self) -> bool:
        tokens = [11, 7, 19, 3, 23, 5]
        expected = self.network(mx.array([tokens]))[0].astype(mx.float32)
        state = MlxState(make_prompt_cache(self.network))
        found = self._head(self._run(self._embed(tokens), range(self.layers), [len(tokens)], [state]))
        tolerance = 1e-3 if found.dtype == mx.float32 else 5e-2
        return bool(mx.abs(found - expected).max() <= tolerance * mx.abs(expected).max())


def _wire(size: int) -> int:
    """On a Mac, keep this many bytes (the weights, and no more) from being paged out. Returns the former limit."""
    most = mx.device_info().get("max_recommended_working_set_size")
    return mx.set_wired_limit(min(size, int(most))) if most else 0


def _thaw(array: np.ndarray, half: mx.Dtype) -> mx.array:
    """Half precision travels as integers. A float32 norm beside half-precision weights makes activations float32."""
    return mx.array(array).view(half) if array.dtype == np.uint16 else mx.array(array)


def _append(caches: Sequence[KVCache], frozen: Arrays, dtype: mx.Dtype) -> None:
    for cache, keys, values in zip(caches, frozen["keys"], frozen["values"], strict=True):
        cache.update_and_fetch(_thaw(keys, dtype), _thaw(values, dtype))
