"""Inference on an mlx-lm network: frozen layers, prefill and decoding passes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import KVCache, make_prompt_cache

from harness.backends.mlx.network import MlxNetwork, thaw
from harness.backends.mlx.packed import Packing, run_layer
from harness.backends.protocol import Arrays, Segment


@dataclass
class MlxState:
    caches: list[Any]

    def rewind(self, count: int) -> None:
        for cache in self.caches:
            cache.trim(count)


class MlxInference(MlxNetwork):
    def pass_cost(self, rows: int) -> float:
        if mx.default_device() == mx.cpu:
            return 16 + rows
        return float(np.interp(rows, [1, 4, 8, 10], [1, 1.5, 2.7, 4.5])) * -(-rows // 32)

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

    def _run(self, x: mx.array, layers: range, lengths: Sequence[int], states: Sequence[MlxState]) -> mx.array:
        packing = Packing(lengths, [state.caches[layers.start].offset for state in states])
        for index in layers:
            x = run_layer(self.network.layers[index], x, packing, [state.caches[index] for state in states])
        return x

    def _slices_agree(self) -> bool:
        tokens = [11, 7, 19, 3, 23, 5]
        expected = self.network(mx.array([tokens]))[0].astype(mx.float32)
        state = MlxState(make_prompt_cache(self.network))
        found = self._head(self._run(self._embed(tokens), range(self.layers), [len(tokens)], [state]))
        tolerance = 1e-3 if found.dtype == mx.float32 else 5e-2
        return bool(mx.abs(found - expected).max() <= tolerance * mx.abs(expected).max())


def _append(caches: Sequence[KVCache], frozen: Arrays, dtype: mx.Dtype) -> None:
    for cache, keys, values in zip(caches, frozen["keys"], frozen["values"], strict=True):
        cache.update_and_fetch(thaw(keys, dtype), thaw(values, dtype))
