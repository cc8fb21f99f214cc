"""Inference on a transformers network: frozen layers, prefill and decoding passes."""

import copy
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from transformers import DynamicCache

from harness.backends.packing import Layout
from harness.backends.protocol import Arrays, Segment
from harness.backends.torch.device import computing
from harness.backends.torch.network import TorchNetwork
from harness.backends.torch.packed import PackedState, Packing, remember, run_layer
from harness.backends.torch.plain import PlainState, last_logits


class TorchInference(TorchNetwork):
    def pass_cost(self, rows: int) -> float:
        """On a GPU, reading the weights and launching kernels cost as much as a few hundred rows."""
        return (16 if self.device.type == "cpu" else 256) + rows

    @computing()
    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        state = self._empty(depth)
        if before:
            self._copy_in(state, before)
            state.length = len(before["hidden"])
        start = state.length
        hidden = self._run(self._embed(tokens), range(depth), [len(tokens)], [state])
        keys, values = state.store[..., start : state.length, :].unbind(1)
        return {"hidden": _to_numpy(hidden), "keys": _to_numpy(keys), "values": _to_numpy(values)}

    @computing()
    def prefill(self, segment: Segment, after: Any = None) -> PackedState | PlainState:
        count = len(segment.tokens)
        if not self.sliceable:
            plain = copy.deepcopy(after) or PlainState(DynamicCache(config=self.network.config))
            if count:
                last_logits(self.network, segment.tokens, 1, plain)
            return plain
        state = self._empty(self.layers)
        if after:  # A view with no room to spare, so that it is copied before anything is written.
            state.store, state.length = after.store[..., : after.length, :], after.length
        state.reserve(count + 1)
        if count:
            if segment.frozen:
                self._copy_in(state, segment.frozen)
            self._run(self._enter(segment), range(segment.depth, self.layers), [count], [state], output=False)
        return state

    @computing()
    def advance(self, states: Sequence[Any], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        if self.sliceable:
            x = self._embed([token for feed in feeds for token in feed])
            logits = self._head(self._run(x, range(self.layers), [len(feed) for feed in feeds], states))
        else:
            pairs = zip(states, feeds, strict=True)
            logits = torch.cat([last_logits(self.network, feed, len(feed), state) for state, feed in pairs])
        return logits.float().cpu().numpy()

    def _empty(self, layers: int) -> PackedState:
        heads, width = self.network.config.num_key_value_heads, self.network.model.layers[0].self_attn.head_dim
        return PackedState(torch.empty(layers, 2, 1, heads, 0, width, dtype=self.dtype, device=self.device))

    def _copy_in(self, state: PackedState, frozen: Arrays) -> None:
        """Write frozen keys and values after what the state holds, in its lowest layers."""
        depth, count = len(frozen["keys"]), len(frozen["hidden"])
        state.reserve(count)
        for index, part in enumerate(("keys", "values")):
            state.store[:depth, index, ..., state.length : state.length + count, :] = self._from_numpy(frozen[part])

    def _run(
        self, x: Tensor, layers: range, lengths: Sequence[int], states: Sequence[PackedState], output: bool = True
    ) -> Tensor:
        """Append the sequences to their states. Without `output`, the top layer stops at its keys and values."""
        for state, count in zip(states, lengths, strict=True):
            state.reserve(count)
        packing = Packing(self.network, x, Layout(lengths, [state.length for state in states]), states)
        for index in layers:
            layer = self.network.model.layers[index]
            if output or index < layers[-1]:
                x = run_layer(layer, x, packing)
            else:
                remember(layer, layer.input_layernorm(x), packing)
        for state, count in zip(states, lengths, strict=True):
            state.length += count
        return x

    @computing()
    def _slices_agree(self) -> bool:
        tokens = [11, 7, 19, 3, 23, 5]
        expected = last_logits(self.network, tokens, len(tokens)).float()
        found = self._head(
            self._run(self._embed(tokens), range(self.layers), [len(tokens)], [self._empty(self.layers)])
        )
        tolerance = 1e-3 if self.dtype == torch.float32 else 5e-2
        return bool((found - expected).abs().max() <= tolerance * expected.abs().max())


def _to_numpy(tensor: Tensor) -> np.ndarray:
    array = tensor.contiguous().cpu()
    return (array.view(torch.uint16) if array.itemsize == 2 else array).numpy()
