"""Run a layer of a Llama-shaped network on several sequences laid end to end, with no padding."""

from collections.abc import Sequence
from functools import cached_property

import mlx.core as mx
from mlx import nn
from mlx_lm.models.cache import KVCache

from harness.backends.packing import FAMILIES, Layout


def fits(network: nn.Module) -> bool:
    return getattr(network, "model_type", None) in FAMILIES and not any(
        getattr(layer, "use_sliding", False) for layer in network.layers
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
    block = 48 if mx.default_device() == mx.cpu else 256
    count = queries.shape[2]
    if count <= block:
        return [
            mx.fast.scaled_dot_product_attention(
                queries, keys, values, scale=scale, mask="causal" if count > 1 else None
            )
        ]
    past = keys.shape[2] - count
    return [
        mixed
        for start, end in ((start, start + block) for start in range(0, count, block))
        for mixed in _attend(queries[:, :, start:end], keys[:, :, : past + end], values[:, :, : past + end], scale)
    ]
