"""Run a layer of a Llama-shaped network on several sequences laid end to end, with no padding."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from harness.backends.packing import FAMILIES, Layout

ROOM = 256
"""Tokens by which a cache grows."""


def fits(network: nn.Module) -> bool:
    """A sliding window needs its own mask, and a dynamic RoPE would let one sequence's length change the others."""
    config = network.config
    return (
        config.model_type in FAMILIES
        and type(network).__module__.startswith("transformers.")
        and not getattr(config, "sliding_window", None)
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")
    )


class PackedState:
    """One sequence's keys and values: layers, by the two, by one, by heads, by tokens, by the width of a head."""

    def __init__(self, store: Tensor) -> None:
        self.store, self.length = store, 0

    def reserve(self, count: int) -> None:
        if self.length + count > self.store.shape[-2]:
            held = self.store[..., : self.length, :]
            self.store = held.new_empty(*held.shape[:-2], self.length + count + ROOM, held.shape[-1])
            self.store[..., : self.length, :] = held

    def rewind(self, count: int) -> None:
        self.length -= count


class Packing:
    """What all layers of a pass share. With states, each sequence goes on from its own and is written after it."""

    def __init__(self, network: nn.Module, x: Tensor, layout: Layout, states: Sequence[PackedState] = ()) -> None:
        self.layout = layout
        self.stores = [
            state.store[..., : state.length + count, :] for state, count in zip(states, layout.lengths, strict=False)
        ]
        self.rows = torch.tensor(layout.rows, device=x.device) if layout.rows else slice(None)
        cos, sin = network.model.rotary_emb(x, torch.tensor([layout.positions], device=x.device))
        half = sin.shape[-1] // 2
        self.cos, self.sin = cos[0, :, None], torch.cat([-sin[0, :, None, :half], sin[0, :, None, half:]], dim=-1)
        self._masks: dict[tuple[int, int], Tensor] = {}

    def rotate(self, heads: Tensor, rows: Tensor | slice) -> Tensor:
        return heads * self.cos[rows] + heads.roll(heads.shape[-1] // 2, -1) * self.sin[rows]

    def attend(self, queries: Tensor, pair: Tensor, scale: float) -> Tensor:
        """Causal attention of one sequence's last positions.

        The queries and the result are tokens by key heads by the heads that share one by width.
        """
        count, heads, group, width = queries.shape
        keys, values = pair.unbind()
        past = keys.shape[2] - count
        if past < count:  # Blank queries for the past make it square, which the fastest kernels ask for.
            square = pad(queries.flatten(1, 2).transpose(0, 1)[None], (0, 0, past, 0))
            keys, values = keys.repeat_interleave(group, 1), values.repeat_interleave(group, 1)
            mixed = scaled_dot_product_attention(square, keys, values, is_causal=True, scale=scale)
            return mixed[0, :, past:].transpose(0, 1).unflatten(1, (heads, group))
        folded = queries.transpose(0, 1).reshape(1, heads, count * group, width)  # Each key is then read once.
        mask = self._mask(queries, past) if count > 1 else None
        mixed = scaled_dot_product_attention(folded, keys, values, mask, scale=scale)
        return mixed.reshape(heads, count, group, width).transpose(0, 1)

    def _mask(self, queries: Tensor, past: int) -> Tensor:
        count, _, group, _ = queries.shape
        if (count, past) not in self._masks:
            future = queries.new_full((count, past + count), -torch.inf).triu(past + 1)
            self._masks[count, past] = future.repeat_interleave(group, 0)
        return self._masks[count, past]


def remember(layer: nn.Module, normed: Tensor, packing: Packing) -> list[Tensor]:
    """Each sequence's keys and values in this layer, the earlier ones included."""
    attention, layout = layer.self_attn, packing.layout
    keys = packing.rotate(_heads(attention, "k", normed), slice(None))
    pairs = torch.stack([keys, _heads(attention, "v", normed)]).transpose(1, 2)[:, None].split(layout.lengths, dim=3)
    if not packing.stores:
        return list(pairs)
    held = [store[attention.layer_idx] for store in packing.stores]
    for own, pair, offset in zip(held, pairs, layout.offsets, strict=True):
        own[..., offset:, :] = pair
    return held


def run_layer(layer: nn.Module, x: Tensor, packing: Packing) -> Tensor:
    """`x` is tokens by width. The result has the wanted rows only."""
    attention, normed = layer.self_attn, layer.input_layernorm(x)
    pairs = remember(layer, normed, packing)
    queries = packing.rotate(_heads(attention, "q", normed[packing.rows]), packing.rows)
    grouped = queries.unflatten(1, (-1, attention.num_key_value_groups)).split(packing.layout.wanted)
    mixed = [packing.attend(own, pair, attention.scaling) for own, pair in zip(grouped, pairs, strict=True)]
    x = x[packing.rows] + attention.o_proj(torch.cat(mixed).flatten(1))
    return x + layer.mlp(layer.post_attention_layernorm(x))


def _heads(attention: nn.Module, kind: str, normed: Tensor) -> Tensor:
    heads = getattr(attention, f"{kind}_proj")(normed).unflatten(1, (-1, attention.head_dim))
    norm = getattr(attention, f"{kind}_norm", None)
    return heads if norm is None else norm(heads)
