"""The backend protocol on a transformers network."""

import copy
import gc
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from transformers import DynamicCache

from harness.backends.memory import LOSS_ROWS
from harness.backends.packing import Layout
from harness.backends.protocol import Arrays, Lora, Row, Segment
from harness.backends.torch.adapting import Adapted, form_of
from harness.backends.torch.device import computing
from harness.backends.torch.packed import PackedState, Packing, fits, remember, run_layer
from harness.backends.torch.plain import PlainState, last_logits, set_checkpointing


class TorchModel:
    def __init__(self, network: nn.Module, quantization: str) -> None:
        self.network, self.quantization = network, quantization
        self.layers = network.config.get_text_config().num_hidden_layers
        self.device, self.dtype = network.device, network.get_input_embeddings().weight.dtype
        self._linears = {
            name: (module.in_features, module.out_features)
            for name, module in network.named_modules()
            if isinstance(module, nn.Linear) and "layers." in name
        }
        self._adapted: Adapted | None = None
        self.sliceable = fits(network) and self._slices_agree()

    def pass_cost(self, rows: int) -> float:
        """On a GPU, reading the weights and launching kernels cost as much as a few hundred rows."""
        return (16 if self.device.type == "cpu" else 256) + rows

    def linears(self) -> dict[str, tuple[int, int]]:
        return self._linears

    def use(self, lora: Lora | None) -> None:
        if self._adapted and not (lora and form_of(lora) == self._adapted.form):
            self._adapted.remove()
            self._adapted = None
        if lora:
            self._adapted = self._adapted or Adapted(self.network, lora)
            self._adapted.load(lora.weights)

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
    def loss(self, rows: Sequence[Row]) -> float:
        return self._objective(rows, checkpointing=False)

    @computing(gradients=True)
    def gradients(self, rows: Sequence[Row], seed: int, checkpointing: bool) -> tuple[float, Arrays]:
        assert self._adapted
        torch.manual_seed(seed)
        self._adapted.set_dropout(True)
        try:
            total = self._objective(rows, checkpointing)
        finally:
            self._adapted.set_dropout(False)
            grads = self._adapted.take_gradients()
        return total, grads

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

    def close(self) -> None:
        del self.network, self._adapted
        if self.device.type == "cuda":
            gc.collect()
            torch.cuda.empty_cache()

    def _empty(self, layers: int) -> PackedState:
        heads, width = self.network.config.num_key_value_heads, self.network.model.layers[0].self_attn.head_dim
        return PackedState(torch.empty(layers, 2, 1, heads, 0, width, dtype=self.dtype, device=self.device))

    def _copy_in(self, state: PackedState, frozen: Arrays) -> None:
        """Write frozen keys and values after what the state holds, in its lowest layers."""
        depth, count = len(frozen["keys"]), len(frozen["hidden"])
        state.reserve(count)
        for index, part in enumerate(("keys", "values")):
            state.store[:depth, index, ..., state.length : state.length + count, :] = self._from_numpy(frozen[part])

    def _from_numpy(self, array: np.ndarray) -> Tensor:
        return torch.tensor(array.view(np.uint8), device=self.device).view(self.dtype)

    def _embed(self, tokens: Sequence[int]) -> Tensor:
        return self.network.model.embed_tokens(torch.tensor(list(tokens), device=self.device))

    def _enter(self, segment: Segment) -> Tensor:
        """The input of the segment's first layer that is not frozen."""
        return self._from_numpy(segment.frozen["hidden"]) if segment.frozen else self._embed(segment.tokens)

    def _head(self, x: Tensor) -> Tensor:
        return self.network.lm_head(self.network.model.norm(x))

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

    def _objective(self, rows: Sequence[Row], checkpointing: bool) -> float:
        """The summed loss. Where gradients are enabled, it is sent back to the adapter's weights too."""
        if not self.sliceable:
            set_checkpointing(self.network, checkpointing)
            try:
                logits = (last_logits(self.network, row.segment.tokens, len(row.labels)) for row in rows)
                return sum(_descend(own, row.labels).item() for own, row in zip(logits, rows, strict=True))
            finally:
                set_checkpointing(self.network, False)
        lengths, starts = [len(row.segment.tokens) for row in rows], [0] * len(rows)
        x = torch.cat([self._enter(row.segment) for row in rows])
        whole = Packing(self.network, x, Layout(lengths, starts))
        answers = Packing(self.network, x, Layout(lengths, starts, [len(row.labels) for row in rows]))
        for index in range(rows[0].segment.depth, self.layers):
            step = (self.network.model.layers[index], x, answers if index == self.layers - 1 else whole)
            x = checkpoint(run_layer, *step, use_reentrant=False) if checkpointing else run_layer(*step)
        labels = [label for row in rows for label in row.labels]
        chunks = [chunk.requires_grad_(x.requires_grad) for chunk in x.detach().split(LOSS_ROWS)]
        losses = [  # A few rows at a time, so that the full logits never exist.
            _descend(self._head(chunk), labels[index * LOSS_ROWS :][:LOSS_ROWS]) for index, chunk in enumerate(chunks)
        ]
        if x.requires_grad:
            x.backward(torch.cat([chunk.grad for chunk in chunks]))
        return torch.stack(losses).sum().item()

    @computing()
    def _slices_agree(self) -> bool:
        tokens = [11, 7, 19, 3, 23, 5]
        expected = last_logits(self.network, tokens, len(tokens)).float()
        found = self._head(
            self._run(self._embed(tokens), range(self.layers), [len(tokens)], [self._empty(self.layers)])
        )
        tolerance = 1e-3 if self.dtype == torch.float32 else 5e-2
        return bool((found - expected).abs().max() <= tolerance * expected.abs().max())


def _descend(logits: Tensor, labels: Sequence[int]) -> Tensor:
    """The summed cross-entropy, sent back through the logits if they carry gradients."""
    wanted = torch.tensor(list(labels), device=logits.device)[:, None]
    loss = -logits.log_softmax(1, dtype=torch.float32).gather(1, wanted).sum()
    if loss.requires_grad:
        loss.backward()
    return loss.detach()


def _to_numpy(tensor: Tensor) -> np.ndarray:
    array = tensor.contiguous().cpu()
    return (array.view(torch.uint16) if array.itemsize == 2 else array).numpy()
