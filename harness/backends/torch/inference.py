"""Inference on a transformers network: frozen layers, prefill, and decoding passes over one batched cache."""

import copy
import inspect
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from transformers import DynamicCache

from harness.backends.inference import PROBE, ROOM, Batch, Layout, Prediction, SerialBatch, stack_adapters
from harness.backends.protocol import Arrays, Lora, Segment
from harness.backends.torch.device import computing
from harness.backends.torch.layers import Adapters, Rotation, attend_causally, attend_folded, keys_and_values, run_layer
from harness.backends.torch.network import TorchNetwork


class TorchState:
    """One sequence's keys and values: layers, by the two, by one, by heads, by tokens, by the width of a head."""

    def __init__(self, store: Tensor) -> None:
        self.store = store

    def extend(self, count: int) -> int:
        """Make room for `count` more tokens, in a new store. Returns where they start."""
        self.store = pad(self.store, (0, 0, 0, count))
        return self.store.shape[-2] - count


class TorchInference(TorchNetwork):
    @computing()
    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        state = self._empty(depth)
        if before:
            self._copy_in(state, before, state.extend(len(before["hidden"])))
        start = state.extend(len(tokens))
        hidden = self._run(self._embed(tokens), state)
        keys, values = state.store[..., start:, :].unbind(1)
        return {"hidden": _to_numpy(hidden), "keys": _to_numpy(keys), "values": _to_numpy(values)}

    @computing()
    def prefill(self, segment: Segment, after: Any = None, adapters: Adapters | None = None) -> Any:
        count = len(segment.tokens)
        if not self.sliceable:
            cache = DynamicCache(config=self.network.config) if after is None else copy.deepcopy(after)
            if count:
                _last_logits(self.network, segment.tokens, 1, cache)
            return cache
        state = TorchState(after.store) if after else self._empty(self.layers)
        if count:
            start = state.extend(count)
            if segment.frozen:
                self._copy_in(state, segment.frozen, start)
            self._run(self._enter(segment), state, segment.depth, adapters, output=False)
        return state

    @computing()
    def advance(self, states: Sequence[Any], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        logits = [
            self._logits(feed, state) if self.sliceable else _last_logits(self.network, feed, len(feed), state)
            for state, feed in zip(states, feeds, strict=True)
        ]
        return torch.cat(logits).float().cpu().numpy()

    def batch(self, slots: int, loras: Sequence[Lora | None]) -> Batch:
        return TorchBatch(self, slots, loras) if self.sliceable else SerialBatch(self, loras)

    def _empty(self, layers: int) -> TorchState:
        heads, width = self.network.config.num_key_value_heads, self.network.model.layers[0].self_attn.head_dim
        return TorchState(torch.empty(layers, 2, 1, heads, 0, width, dtype=self.dtype, device=self.device))

    def _copy_in(self, state: TorchState, frozen: Arrays, start: int) -> None:
        for index, part in enumerate(("keys", "values")):
            state.store[: len(frozen[part]), index, ..., start:, :] = self._from_numpy(frozen[part])

    def _logits(self, tokens: Sequence[int], state: TorchState) -> Tensor:
        state.extend(len(tokens))
        return self._head(self._run(self._embed(tokens), state))

    def _run(
        self, x: Tensor, state: TorchState, first: int = 0, adapters: Adapters | None = None, output: bool = True
    ) -> Tensor:
        """Fill the state's last tokens from layer `first` up. Without `output`, the top one stops at its keys."""
        adapters, end = adapters or Adapters(), state.store.shape[-2]
        rotate = Rotation(self.network, x, torch.arange(end - len(x), end, device=self.device))
        for index in range(first, len(state.store)):
            layer, held = self.network.model.layers[index], state.store[index]
            if output or index < len(state.store) - 1:
                x = run_layer(layer, x, rotate, partial(_attend_stored, held), adapters)
            else:
                _store(held, keys_and_values(layer, layer.input_layernorm(x), rotate, adapters))
        return x

    @computing()
    def _slices_agree(self) -> bool:
        expected = _last_logits(self.network, PROBE, len(PROBE)).float()
        found = self._logits(PROBE, self._empty(self.layers))
        tolerance = 1e-3 if self.dtype == torch.float32 else 5e-2
        return bool((found - expected).abs().max() <= tolerance * expected.abs().max())


def _store(held: Tensor, pair: Tensor) -> None:
    held[:, 0, :, -pair.shape[1] :] = pair.transpose(1, 2)


def _attend_stored(held: Tensor, queries: Tensor, pair: Tensor, scale: float) -> Tensor:
    _store(held, pair)
    return attend_causally(queries, held, scale)


def _to_numpy(tensor: Tensor) -> np.ndarray:
    array = tensor.contiguous().cpu()
    return (array.view(torch.uint16) if array.itemsize == 2 else array).numpy()


class TorchStep:
    """Its results are copied to the host behind the pass, so that reading them does not wait for a later one."""

    def __init__(self, logits: Tensor, wanted: Tensor) -> None:
        best, self.tokens = logits.max(1)
        results = self.tokens, best.isfinite().all(), logits[wanted].float()
        self.results = [result.to("cpu", non_blocking=logits.is_cuda) for result in results]
        self.done = torch.cuda.current_stream().record_event() if logits.is_cuda else None

    def read(self) -> Prediction:
        if self.done:
            self.done.synchronize()
        tokens, finite, logits = self.results
        return Prediction(tokens.tolist(), bool(finite), logits.numpy())


class TorchBatch:
    """Each layer's store is the two, by slots, by heads, by tokens, by width."""

    @computing()
    def __init__(self, model: TorchInference, slots: int, loras: Sequence[Lora | None]) -> None:
        model.use(None)
        self.model = model
        pairs, self.scales = stack_adapters(loras)
        self.pairs = {
            model.network.get_submodule(name): (self._send(a), self._send(b)) for name, (a, b) in pairs.items()
        }
        self.stores = list(model._empty(model.layers).store.repeat(1, 1, slots, 1, 1, 1))

    def prefill(self, segment: Segment, after: TorchState | None, adapter: int) -> TorchState:
        return self.model.prefill(segment, after, self._adapters([adapter]))

    @computing()
    def put(self, slot: int, state: TorchState) -> None:
        length = state.store.shape[-2]
        self._reserve(length)
        for store, held in zip(self.stores, state.store, strict=True):
            store[:, slot, :, :length] = held[:, 0]

    def move(self, source: int, target: int) -> None:
        for store in self.stores:
            for half in store:
                half[target] = half[source]

    @computing()
    def step(self, layout: Layout, tokens: Any, wanted: Sequence[int] = ()) -> TorchStep:
        network = self.model.network
        self._reserve(max(layout.ends))
        x = network.model.embed_tokens(tokens.tokens if isinstance(tokens, TorchStep) else self._send(np.array(tokens)))
        attention = _BatchAttention(self, layout)
        rotate = Rotation(network, x, attention.positions)
        adapters = self._adapters(np.take(layout.adapters, layout.slots))
        for layer, store in zip(network.model.layers, self.stores, strict=True):
            x = run_layer(layer, x, rotate, partial(attention, store), adapters)
        return TorchStep(self.model._head(x), self._send(np.array(wanted, np.int64)))

    def _send(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.model.device, non_blocking=True)

    def _adapters(self, chosen: Sequence[int] | np.ndarray) -> Adapters:
        scales = self.scales[chosen]
        return Adapters(self.pairs, self._send(scales)) if scales.any() else Adapters()

    def _reserve(self, length: int) -> None:
        if (missing := length - self.stores[0].shape[-2]) > 0:
            for index in range(len(self.stores)):  # One at a time, so that the cache is never held twice.
                self.stores[index] = pad(self.stores[index], (0, 0, 0, missing + ROOM))


class _BatchAttention:
    """The attention of one pass: a call for each layer, with the feeds padded to one width."""

    def __init__(self, batch: TorchBatch, layout: Layout) -> None:
        model, width = batch.model, max(layout.lengths)
        self.layout, self.apart = layout, model.device.type == "cpu" and layout.uneven
        indexes = layout.slots, layout.columns, layout.positions, layout.padded(width)
        self.slots, self.columns, self.positions, self.padded = map(batch._send, indexes)
        if not self.apart:
            group = model.network.model.layers[0].self_attn.num_key_value_groups
            visible = batch._send(layout.visible(width).repeat(group, 2))
            self.mask = torch.where(visible, 0.0, -torch.inf).to(model.dtype)

    def __call__(self, store: Tensor, queries: Tensor, pair: Tensor, scale: float) -> Tensor:
        store[:, self.slots, :, self.positions] = pair.transpose(0, 1)
        ends = self.layout.ends
        if self.apart:
            held = [store[:, slot : slot + 1, :, :end] for slot, end in enumerate(ends)]
            feeds = zip(queries.split(list(self.layout.lengths)), held, strict=True)
            return torch.cat([attend_causally(feed, own, scale) for feed, own in feeds])
        mixed = attend_folded(queries[self.padded], store[:, : len(ends), :, : max(ends)], scale, self.mask)
        return mixed[self.slots, self.columns]


def _last_logits(network: nn.Module, tokens: Sequence[int], count: int, cache: DynamicCache | None = None) -> Tensor:
    """The last `count` tokens' logits, by the network's own forward pass. A cache is gone on from, and appended to."""
    accepted = inspect.signature(network.forward).parameters  # A repository's own code may name these otherwise.
    options = {"logits_to_keep": count} if "logits_to_keep" in accepted else {}
    if cache is not None:
        options["cache" if "cache" in accepted else "past_key_values"] = cache
    ids = torch.tensor([list(tokens)], device=network.device)
    return network(input_ids=ids, use_cache=cache is not None, **options).logits[0, -count:]
