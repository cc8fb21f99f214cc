"""Inference on an mlx-lm network: frozen layers, prefill, and decoding passes over one batched cache."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import KVCache, make_prompt_cache

from harness.backends.inference import PROBE, ROOM, Batch, Layout, Prediction, SerialBatch, stack_adapters
from harness.backends.mlx import layers
from harness.backends.mlx.device import computing
from harness.backends.mlx.layers import Adapters, additive, attend_causally, attend_in_float32, run_layer
from harness.backends.mlx.network import MlxNetwork, thaw
from harness.backends.protocol import Arrays, Lora, Segment

Caches = list[Any]
"""A sequence's state: one of mlx-lm's caches for each layer."""


class MlxInference(MlxNetwork):
    @computing()
    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        caches = [KVCache() for _ in range(depth)]
        x = self._embed(tokens)
        if before:
            _append(caches, before, x.dtype)
        start = caches[0].offset
        frozen = {
            "hidden": self._run(x, caches),
            "keys": mx.stack([cache.keys[..., start : cache.offset, :] for cache in caches]),
            "values": mx.stack([cache.values[..., start : cache.offset, :] for cache in caches]),
        }
        mx.eval(frozen)
        return {
            name: np.asarray(array.view(mx.uint16) if array.itemsize == 2 else array) for name, array in frozen.items()
        }

    @computing()
    def prefill(self, segment: Segment, after: Caches | None = None, adapters: Adapters | None = None) -> Caches:
        caches = make_prompt_cache(self.network)
        for cache, earlier in zip(caches, after or (), strict=False):
            cache.update_and_fetch(earlier.keys[..., : earlier.offset, :], earlier.values[..., : earlier.offset, :])
        if not segment.tokens:
            return caches
        if segment.frozen:
            _append(caches[: segment.depth], segment.frozen, self._embed([0]).dtype)
        if self.sliceable:
            self._run(self._enter(segment), caches, segment.depth, adapters)
        else:
            self.network(mx.array([segment.tokens]), cache=caches)
        mx.eval([cache.state for cache in caches])
        return caches

    @computing()
    def advance(self, states: Sequence[Caches], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        logits = [
            self._head(self._run(self._embed(feed), caches))
            if self.sliceable
            else self.network(mx.array([feed]), cache=caches)[0]
            for caches, feed in zip(states, feeds, strict=True)
        ]
        return np.asarray(mx.concatenate(logits).astype(mx.float32))

    def batch(self, slots: int, loras: Sequence[Lora | None]) -> Batch:
        return MlxBatch(self, slots, loras) if self.sliceable else SerialBatch(self, loras)

    def _run(self, x: mx.array, caches: Caches, first: int = 0, adapters: Adapters | None = None) -> mx.array:
        """Append one sequence to its caches, from layer `first` up to the last that has a cache."""
        positions = mx.arange(caches[first].offset, caches[first].offset + len(x))
        for layer, cache in zip(self.network.layers[first:], caches[first:], strict=False):
            x = run_layer(layer, x, positions, partial(_attend_cached, cache), adapters or Adapters())
        return x

    def _slices_agree(self) -> bool:
        """In float32, since the network's own attention may round its scores. The tolerance allows for TF32."""
        inner, x = self.network.model, self._embed(PROBE).astype(mx.float32)
        expected = inner(mx.array([PROBE]), input_embeddings=x[None])[0]
        found = inner.norm(self._run(x, make_prompt_cache(self.network)))
        return bool(mx.abs(found - expected).max() <= 1e-2 * mx.abs(expected).max())


def _append(caches: Caches, frozen: Arrays, dtype: mx.Dtype) -> None:
    for cache, keys, values in zip(caches, frozen["keys"], frozen["values"], strict=True):
        cache.update_and_fetch(thaw(keys, dtype), thaw(values, dtype))


def _swap(heads: mx.array) -> mx.array:
    """Rows by heads by one by width becomes one by heads by rows by width, and back."""
    return heads.swapaxes(0, 2)


def _attend_cached(cache: KVCache, queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> mx.array:
    held = cache.update_and_fetch(_swap(keys), _swap(values))
    return _swap(mx.concatenate(attend_causally(_swap(queries), held[0], held[1], scale), axis=2))


@dataclass(frozen=True)
class MlxStep:
    tokens: mx.array
    finite: mx.array
    logits: mx.array | None

    @computing()
    def read(self) -> Prediction:
        logits = np.empty((0, 0), np.float32) if self.logits is None else np.asarray(self.logits)
        return Prediction(self.tokens.tolist(), self.finite.item(), logits)


class MlxBatch:
    """Each layer's keys and values are slots by heads by tokens by width, and are written in place.

    mlx-lm's `BatchKVCache` does not serve: its sequences must all grow by the same number of tokens in a pass, and
    it copies the whole cache whenever one joins or leaves.
    """

    def __init__(self, model: MlxInference, slots: int, loras: Sequence[Lora | None]) -> None:
        model.use(None)
        self.model = model
        pairs, self.scales = stack_adapters(loras)
        modules = dict(model.network.named_modules())
        self.pairs = {id(modules[name]): (mx.array(a), mx.array(b)) for name, (a, b) in pairs.items()}
        probe = make_prompt_cache(model.network)
        model._run(model._embed([0]), probe)  # Never evaluated: it only tells the shapes and the types.
        _, self.heads, _, self.width = probe[0].keys.shape
        self.factor = model.network.layers[0].self_attn.n_heads // self.heads
        self.keys, self.values = (
            [mx.zeros((slots, self.heads, 1, self.width), cache.keys.dtype) for cache in probe] for _ in range(2)
        )

    def prefill(self, segment: Segment, after: Caches | None, adapter: int) -> Caches:
        return self.model.prefill(segment, after, self._adapters([adapter]))

    @computing()
    def put(self, slot: int, state: Caches) -> None:
        if length := state[0].offset:
            self._reserve(length)
            for keys, values, cache in zip(self.keys, self.values, state, strict=True):
                keys[slot : slot + 1, :, :length] = cache.keys[:, :, :length]
                values[slot : slot + 1, :, :length] = cache.values[:, :, :length]
            mx.eval(self.keys, self.values)

    @computing()
    def move(self, source: int, target: int) -> None:
        stores = [*self.keys, *self.values]
        copies = [store[mx.array([source])] for store in stores]
        mx.eval(copies)  # While anything still reads a store, writing to it would copy all of it.
        for store, copy in zip(stores, copies, strict=True):
            store[target : target + 1] = copy
        mx.eval(stores)

    @computing()
    def step(self, layout: Layout, tokens: Any, wanted: Sequence[int] = ()) -> MlxStep:
        model = self.model
        self._reserve(max(layout.ends))
        x = model.network.model.embed_tokens(tokens.tokens) if isinstance(tokens, MlxStep) else model._embed(tokens)
        attention, positions = _BatchAttention(self, layout), _indexes(layout.positions)
        adapters = self._adapters(np.take(layout.adapters, layout.slots))
        for index, layer in enumerate(model.network.layers):
            x = run_layer(layer, x, positions, partial(attention, index), adapters)
        logits = model._head(x)
        kept = logits[mx.array(list(wanted))].astype(mx.float32) if wanted else None
        step = MlxStep(logits.argmax(1), mx.isfinite(logits.max(1)).all(), kept)
        mx.async_eval(step.tokens, step.finite, kept)
        return step

    def _adapters(self, chosen: Sequence[int] | np.ndarray) -> Adapters:
        scales = self.scales[chosen]
        return Adapters(self.pairs, mx.array(scales)) if scales.any() else Adapters()

    def _reserve(self, length: int) -> None:
        if (missing := length - self.keys[0].shape[2]) > 0:
            for stores in (self.keys, self.values):
                for index in range(len(stores)):  # One at a time, so that the cache is never held twice.
                    stores[index] = mx.pad(stores[index], [(0, 0), (0, 0), (0, missing + ROOM), (0, 0)])
                    mx.eval(stores[index])


class _BatchAttention:
    """The attention of one pass: a call for each layer, with the feeds padded to one width."""

    def __init__(self, batch: MlxBatch, layout: Layout) -> None:
        self.batch, self.layout = batch, layout
        places = (layout.slots[:, None, None], np.arange(batch.heads)[:, None], layout.positions[:, None, None])
        self.places = tuple(map(_indexes, np.broadcast_arrays(*places)))
        self.apart = not layers.has_fused_attention() and layout.uneven
        self.fused = layers.most_vector_queries(batch.factor, batch.width)
        self.width = max(layout.lengths)
        if 0 < self.fused < self.width:
            self.width = max(self.width, layers.VECTOR_QUERIES + 1)
        if not self.apart:
            visible = layout.visible(self.width)
            self.mask = mx.array(visible) if self.fused else additive(visible)
            self.padded = _indexes(layout.padded(self.width))
            self.rows = _indexes(layout.slots), _indexes(layout.columns)

    def __call__(self, index: int, queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> mx.array:
        self.batch.keys[index][self.places] = keys
        self.batch.values[index][self.places] = values
        attend = self._apart if self.apart else self._together
        return attend(queries, self.batch.keys[index], self.batch.values[index], scale)

    def _together(self, queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> mx.array:
        slots, longest = len(self.layout.ends), max(self.layout.ends)
        keys, values = keys[:slots, :, :longest], values[:slots, :, :longest]
        if self.width > 1:
            queries = queries.squeeze(2)[self.padded].swapaxes(1, 2)
        if self.fused:
            mixed = mx.fast.scaled_dot_product_attention(queries, keys, values, scale=scale, mask=self.mask)
        else:
            mixed = attend_in_float32(queries, keys, values, scale, self.mask)
        return mixed.swapaxes(1, 2)[self.rows] if self.width > 1 else mixed

    def _apart(self, queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> mx.array:
        feeds, mixed = mx.split(_swap(queries), self.layout.starts[1:].tolist(), axis=2), []
        for slot, (feed, end) in enumerate(zip(feeds, self.layout.ends, strict=True)):
            mixed += attend_causally(feed, keys[slot : slot + 1, :, :end], values[slot : slot + 1, :, :end], scale)
        return _swap(mx.concatenate(mixed, axis=2))


def _indexes(array: np.ndarray) -> mx.array:
    return mx.array(np.ascontiguousarray(array, np.int32))
