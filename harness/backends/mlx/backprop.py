"""A Llama-shaped layer for training: forward and backward as two compiled functions that all like layers share.

The layer is cut into stages at the results of its large matrix products. The forward pass keeps each stage's input,
and the backward pass differentiates the stages one by one. MLX is lazy, so that repeats only the cheap work inside
a stage. Its two exponentials, the attention's softmax and the MLP's sigmoid, can be kept too, or else are repeated.
"""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn

from harness.backends.memory import ATTENTION_BLOCK
from harness.backends.prefix_tree import Branch

Tensors = dict[str, mx.array]
State = list[mx.array]
Kept = dict[str, list[mx.array]]
"""The results of a layer's exponentials. With them, a stage is a stand-in that has the right gradient alone."""
LINEARS = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{name}_proj" for name in ("gate", "up", "down")]
"""In the order in which they draw dropout masks."""


class Form:
    """The structure of a layer, which stands for every layer that differs from it only in its weights."""

    def __init__(self, parts: dict[str, nn.Module], attention: nn.Module) -> None:
        self.parts, self.attention = parts, attention

    def bind(self, weights: dict[str, Tensors]) -> dict[str, nn.Module]:
        parts = {name: copy.copy(part) for name, part in self.parts.items()}
        for name, part in parts.items():
            dict.update(part, weights[name])
        return parts


@dataclass(frozen=True)
class Layer:
    """Everything that a compiled function takes as fixed."""

    form: Form
    branches: tuple[Branch, ...]
    top: bool
    """The top layer produces only the places that predict a label."""
    scale: float
    dropout: float

    def forward(self, inputs: dict[str, Any], lora: Tensors, x: mx.array) -> tuple[list[State], Kept]:
        """The state before each stage, and last the output."""
        states = [[x]]
        kept: Kept = {}
        for stage in self._stages(inputs, kept):
            states.append(stage(lora, *states[-1]))
        return states, kept

    def backward(
        self, inputs: dict[str, Any], lora: Tensors, states: list[State], kept: Kept, grad: mx.array, lowest: bool
    ) -> tuple[State, Tensors]:
        """The gradients of the input (none for the `lowest` layer, whose input is frozen) and of the adapter."""
        grads = [grad]
        found: Tensors = {}
        for (stage, prefixes), state in reversed(
            list(zip(zip(self._stages(inputs, kept), ADAPTED, strict=True), states, strict=True))
        ):
            names = [name for name in lora if name.startswith(prefixes)]

            def flat(*arrays: mx.array, stage: Callable[..., State] = stage, names: list[str] = names) -> State:
                return stage(dict(zip(names, arrays, strict=False)), *arrays[len(names) :])

            grads = mx.vjp(flat, [*(lora[name] for name in names), *state], grads)[1]
            found |= dict(zip(names, grads, strict=False))
            grads = grads[len(names) :]
        return [] if lowest else grads, found

    def _stages(self, inputs: dict[str, Any], kept: Kept) -> list[Callable[..., State]]:
        parts, attention, positions = self.form.bind(inputs["weights"]), self.form.attention, inputs["positions"]
        keys = dict(zip(inputs["adapted"], subkeys(inputs["key"]), strict=False))

        def linear(lora: Tensors, name: str, x: mx.array) -> mx.array:
            y = parts[name](x)
            if f"{name}.lora_a" not in lora:
                return y
            if self.dropout:
                x = drop(x, self.dropout, keys[name])
            return y + ((x @ lora[f"{name}.lora_a"] * self.scale) @ lora[f"{name}.lora_b"]).astype(y.dtype)

        def wanted(x: mx.array) -> mx.array:
            return x[inputs["labelled"]] if self.top else x

        def heads(x: mx.array, count: int, norm: str = "", at: mx.array | None = None) -> mx.array:
            x = x.reshape(len(x), count, 1, -1)
            if norm in parts:
                x = parts[norm](x)
            if at is not None:
                x = attention.rope(x, offset=at)
            return x.squeeze(2).astype(mx.float32)

        def project(lora: Tensors, x: mx.array) -> State:
            normed = parts["input_layernorm"](x)
            queries = linear(lora, "self_attn.q_proj", wanted(normed))
            return [wanted(x), queries, *(linear(lora, f"self_attn.{name}_proj", normed) for name in "kv")]

        def attend(_: Tensors, x: mx.array, queries: mx.array, keys: mx.array, values: mx.array) -> State:
            mixed = _attention(
                heads(queries, attention.n_heads, "self_attn.q_norm", wanted(positions)) * attention.scale,
                heads(keys, attention.n_kv_heads, "self_attn.k_norm", positions),
                heads(values, attention.n_kv_heads),
                [(branch.context, branch.labelled if self.top else branch.tokens) for branch in self.branches],
                kept,
            )
            return [x, mixed.astype(values.dtype)]

        def mix(lora: Tensors, x: mx.array, mixed: mx.array) -> State:
            return [x + linear(lora, "self_attn.o_proj", mixed)]

        def widen(lora: Tensors, x: mx.array) -> State:
            normed = parts["post_attention_layernorm"](x)
            return [x, linear(lora, "mlp.gate_proj", normed), linear(lora, "mlp.up_proj", normed)]

        def narrow(lora: Tensors, x: mx.array, gate: mx.array, up: mx.array) -> State:
            return [x + linear(lora, "mlp.down_proj", _silu(gate, kept) * up)]

        return [project, attend, mix, widen, narrow]


ADAPTED = [tuple(LINEARS[:3]), (), (LINEARS[3],), tuple(LINEARS[4:6]), (LINEARS[6],)]
"""The linear modules of each stage."""


@lru_cache(maxsize=256)
def compiled(layer: Layer) -> tuple[Callable[..., tuple[list[State], Kept]], Callable[..., tuple[State, Tensors]]]:
    return mx.compile(partial(Layer.forward, layer)), mx.compile(partial(Layer.backward, layer))


def subkeys(key: mx.array) -> Iterator[mx.array]:
    """The keys that MLX's own generator would draw."""
    while True:
        key, subkey = mx.random.split(key)
        yield subkey


def drop(x: mx.array, rate: float, key: mx.array) -> mx.array:
    return mx.random.bernoulli(1 - rate, x.shape, key=key) * x * (1 / (1 - rate))


def _silu(x: mx.array, kept: Kept) -> mx.array:
    if "sigmoid" not in kept:
        kept["sigmoid"] = [mx.sigmoid(x)]
        return x * kept["sigmoid"][0]
    (sigmoid,), fixed = kept["sigmoid"], mx.stop_gradient(x)
    return x * sigmoid + (x - fixed) * (fixed * sigmoid * (1 - sigmoid))


def _attention(
    queries: mx.array,
    keys: mx.array,
    values: mx.array,
    branches: Sequence[tuple[Sequence[tuple[int, int]], int]],
    kept: Kept,
) -> mx.array:
    """Causal attention in float32, on tokens by heads by width. A branch is its context and its number of queries.

    The queries go in blocks, each against the keys up to its own end, so the masked half is skipped. The heads that
    share keys go into one matrix product.
    """
    (tokens, heads, width), groups = queries.shape, keys.shape[1]
    copies, block = heads // groups, 64 if mx.default_device() == mx.cpu else ATTENTION_BLOCK
    blocks = []
    for context, count in branches:
        own = [mx.concatenate([x[start:end] for start, end in context]).swapaxes(0, 1) for x in (keys, values)]
        length = own[0].shape[1]
        for start in range(length - count, length, block):
            end = min(start + block, length)
            blocks.append((end - start, own[0][:, :end], own[1][:, :end]))
    folded = queries.reshape(tokens, groups, -1).swapaxes(0, 1).reshape(groups, tokens * copies, width)
    cuts = np.cumsum([count * copies for count, _, _ in blocks])[:-1].tolist()
    parts, mixed, known = mx.split(folded, cuts, axis=1), [], kept.get("softmax")
    for index, (part, (count, k, v)) in enumerate(zip(parts, blocks, strict=True)):
        scores = part @ k.swapaxes(1, 2)
        if known:
            change = known[index] * (scores - (known[index] * scores).sum(axis=-1, keepdims=True))
            mixed.append(known[index] @ v + change @ mx.stop_gradient(v))
        else:
            shares = mx.softmax(scores + _future(copies, block, k.shape[1], count), axis=-1)
            kept.setdefault("softmax", []).append(shares)
            mixed.append(shares @ v)
    return mx.concatenate(mixed, axis=1).reshape(groups, tokens, -1).swapaxes(0, 1).reshape(tokens, -1)


def _future(copies: int, block: int, length: int, count: int) -> mx.array:
    """An additive causal mask for the last `count` of `length` positions: a corner of one that many share."""
    return _mask(copies, block, 1 << length.bit_length())[-count * copies :, -length:]


@lru_cache(maxsize=16)
def _mask(copies: int, block: int, length: int) -> mx.array:
    hidden = np.arange(length) > np.arange(length - block, length).repeat(copies)[:, None]
    return mx.array(np.where(hidden, -np.inf, 0), mx.float32)
