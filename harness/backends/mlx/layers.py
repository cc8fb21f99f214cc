"""A layer of a Llama-shaped network at inference, with attention whose scores are never rounded to half precision.

Metal's fused kernels keep the scores in float32. For any other shape MLX silently computes them in the type of the
inputs, which ruins them at the size of Qwen2.5's keys. So a call has a shape that is fused, or is made in float32.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx_lm.models import activations
from mlx_lm.models.rope_utils import DynamicNTKScalingRoPE

from harness.backends.inference import FAMILIES

FUSED_HEADS = (64, 128)
"""The widths of a head that both of Metal's kernels take."""
VECTOR_QUERIES, VECTOR_THREADS = 8, 32
"""Up to 8 queries go to the vector kernel, which takes them only if queries times the GQA factor is at most 32."""
BLOCK = 48
"""Queries to a call of unfused attention."""


def fits(network: nn.Module) -> bool:
    """A sliding window needs its own mask, and a dynamic RoPE would let one sequence's length change the others."""
    return type(network).__module__.removeprefix("mlx_lm.models.") in FAMILIES and not any(
        getattr(layer, "use_sliding", False) or isinstance(layer.self_attn.rope, DynamicNTKScalingRoPE)
        for layer in network.layers
    )


@dataclass(frozen=True)
class Adapters:
    """Stacked adapters, by the `id` of the module, and the scales that choose one for each row."""

    pairs: Mapping[int, tuple[mx.array, mx.array]] = field(default_factory=dict)
    scales: mx.array | None = None

    def project(self, module: nn.Module, x: mx.array) -> mx.array:
        if id(module) not in self.pairs:
            return module(x)
        a, b = self.pairs[id(module)]
        return module(x) + ((x @ a * self.scales) @ b).astype(x.dtype)


Attend = Callable[[mx.array, mx.array, mx.array, float], mx.array]
"""Stores keys and values, and attends. They and the queries are rows by heads by one by width; then the scale."""


def run_layer(layer: nn.Module, x: mx.array, positions: mx.array, attend: Attend, adapters: Adapters) -> mx.array:
    """`x` is rows by width."""
    attention, mlp, project = layer.self_attn, layer.mlp, adapters.project
    normed = layer.input_layernorm(x)

    def heads(kind: str, count: int) -> mx.array:
        split = project(attention[f"{kind}_proj"], normed).reshape(len(x), count, 1, -1)
        return attention[f"{kind}_norm"](split) if f"{kind}_norm" in attention else split

    queries = attention.rope(heads("q", attention.n_heads), offset=positions)
    keys = attention.rope(heads("k", attention.n_kv_heads), offset=positions)
    mixed = attend(queries, keys, heads("v", attention.n_kv_heads), attention.scale)
    x = x + project(attention.o_proj, mixed.reshape(len(x), -1))
    normed = layer.post_attention_layernorm(x)
    return x + project(mlp.down_proj, swiglu(project(mlp.gate_proj, normed), project(mlp.up_proj, normed)))


def swiglu(gate: mx.array, up: mx.array) -> mx.array:
    if has_fused_attention() or gate.dtype != mx.float32:
        return activations.swiglu(gate, up)
    return gate * up / (1 + _exp(-gate))


def _exp(x: mx.array) -> mx.array:
    """In float32. On a CPU, MLX's `power` takes a third of the time of its `exp`, `sigmoid` and `softmax`."""
    return mx.power(math.e, x)


def has_fused_attention() -> bool:
    return mx.default_device() != mx.cpu


def most_vector_queries(factor: int, width: int) -> int:
    """Feeds of up to this many tokens are fused, and so are those of more than 8. With 0, none is."""
    return min(VECTOR_QUERIES, VECTOR_THREADS // factor) if has_fused_attention() and width in FUSED_HEADS else 0


def attend_causally(queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> list[mx.array]:
    """Attention for the last positions of one sequence, in blocks of queries that each see the keys up to their end."""
    _, heads, count, width = queries.shape
    fused = most_vector_queries(heads // keys.shape[1], width)
    block = BLOCK if not fused else count if count > VECTOR_QUERIES else fused

    def attend(part: mx.array, keys: mx.array, values: mx.array) -> mx.array:
        size, length = part.shape[2], keys.shape[2]
        if fused:
            mask = "causal" if size > 1 else None
            return mx.fast.scaled_dot_product_attention(part, keys, values, scale=scale, mask=mask)
        future = _future(size, 1 << length.bit_length())[:, -length:] if size > 1 else None
        return attend_in_float32(part, keys, values, scale, future)

    if count <= block:
        return [attend(queries, keys, values)]
    ends = range(keys.shape[2] - count + block, keys.shape[2] + block, block)
    parts = mx.split(queries, list(range(block, count, block)), axis=2)
    return [attend(part, keys[:, :, :end], values[:, :, :end]) for part, end in zip(parts, ends, strict=True)]


def attend_in_float32(
    queries: mx.array, keys: mx.array, values: mx.array, scale: float, mask: mx.array | None
) -> mx.array:
    """The heads that share keys go into one matrix product, which reads those keys once. The mask is added."""
    sequences, _, count, width = queries.shape
    _, groups, length, _ = keys.shape
    scores = (queries.astype(mx.float32) * scale).reshape(sequences, groups, -1, width) @ keys.swapaxes(2, 3)
    if mask is not None:
        scores = (scores.reshape(sequences, -1, count, length) + mask).reshape(scores.shape)
    weights = _exp(scores - scores.max(-1, keepdims=True))
    return (weights @ values / weights.sum(-1, keepdims=True)).reshape(queries.shape).astype(queries.dtype)


def additive(visible: np.ndarray) -> mx.array:
    return mx.array(np.where(visible, np.float32(0), np.float32(-np.inf)))


@lru_cache(maxsize=128)
def _future(count: int, length: int) -> mx.array:
    """A causal mask for the last `count` positions. Its last columns serve any shorter sequence."""
    return additive(np.arange(length) <= np.arange(length - count, length)[:, None])
