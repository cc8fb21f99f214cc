"""Run a layer of a Llama-shaped network on several sequences laid end to end, with no padding."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx_lm.models.cache import KVCache
from mlx_lm.models.rope_utils import DynamicNTKScalingRoPE

from harness.backends.packing import FAMILIES, Layout


def fits(network: nn.Module) -> bool:
    return getattr(network, "model_type", None) in FAMILIES and not any(
        getattr(layer, "use_sliding", False) or isinstance(layer.self_attn.rope, DynamicNTKScalingRoPE)
        for layer in network.layers
    )


class Packing(Layout):
    """A layout, with its indexes as arrays."""

    @cached_property
    def places(self) -> mx.array:
        return mx.array(self.positions)

    def select(self, x: mx.array) -> mx.array:
        return x[mx.array(self.rows)] if self.rows else x


def run_layer(layer: nn.Module, x: mx.array, packing: Packing, caches: Sequence[KVCache] | None = None) -> mx.array:
    """`x` is tokens by width. With caches, each sequence goes on from its own and is appended to it."""
    attention = layer.self_attn
    normed = layer.input_layernorm(x)

    def heads(projected: mx.array, count: int, norm: str = "", positions: mx.array | None = None) -> mx.array:
        split = projected.reshape(len(projected), count, 1, -1)
        if norm in attention:
            split = attention[norm](split)
        if positions is not None:
            split = attention.rope(split, offset=positions)
        return split.transpose(2, 1, 0, 3)

    queries = heads(
        attention.q_proj(packing.select(normed)), attention.n_heads, "q_norm", packing.select(packing.places)
    )
    keys = heads(attention.k_proj(normed), attention.n_kv_heads, "k_norm", packing.places)
    values = heads(attention.v_proj(normed), attention.n_kv_heads)
    mixed, done = [], 0
    for index, (end, length, wanted) in enumerate(zip(packing.ends, packing.lengths, packing.wanted, strict=True)):
        k, v = keys[:, :, end - length : end], values[:, :, end - length : end]
        if caches:
            k, v = caches[index].update_and_fetch(k, v)
        mixed += _attend(queries[:, :, done : done + wanted], k, v, attention.scale)
        done += wanted
    x = packing.select(x) + attention.o_proj(mx.concatenate(mixed, axis=2).transpose(0, 2, 1, 3).reshape(done, -1))
    return x + layer.mlp(layer.post_attention_layernorm(x))


def _attend(queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> list[mx.array]:
    """Causal attention in blocks of queries, each against the keys up to its own end: the masked half is skipped."""
    block, attend = (256, _fused) if has_fused_attention() else (48, _grouped)
    count = queries.shape[2]
    if count <= block:
        return [attend(queries, keys, values, scale)]
    ends = range(keys.shape[2] - count + block, keys.shape[2] + block, block)
    parts = mx.split(queries, list(range(block, count, block)), axis=2)
    return [attend(part, keys[:, :, :end], values[:, :, :end], scale) for part, end in zip(parts, ends, strict=True)]


def has_fused_attention() -> bool:
    return mx.default_device() != mx.cpu


def _fused(queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> mx.array:
    mask = "causal" if queries.shape[2] > 1 else None
    return mx.fast.scaled_dot_product_attention(queries, keys, values, scale=scale, mask=mask)


def _grouped(queries: mx.array, keys: mx.array, values: mx.array, scale: float) -> mx.array:
    """The heads that share keys go into one matrix product, which reads those keys once."""
    _, heads, count, width = queries.shape
    _, groups, length, _ = keys.shape
    scores = (queries * scale).reshape(1, groups, -1, width) @ keys.swapaxes(2, 3)
    if count > 1:
        scores += _future(count, heads // groups, 1 << length.bit_length(), scores.dtype)[:, -length:]
    return (mx.softmax(scores, axis=-1, precise=True) @ values).reshape(queries.shape)


@lru_cache(maxsize=128)
def _future(count: int, copies: int, length: int, dtype: mx.Dtype) -> mx.array:
    """An additive causal mask for the last `count` positions. Its last columns serve any shorter sequence."""
    hidden = np.arange(length) > np.arange(length - count, length)[:, None]
    return mx.array(np.tile(np.where(hidden, -np.inf, 0), (copies, 1)), dtype)
