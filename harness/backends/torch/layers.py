"""A layer of a Llama-shaped network at inference."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention

from harness.backends.inference import FAMILIES


def fits(network: nn.Module) -> bool:
    """A sliding window needs its own mask, and a dynamic RoPE would let one sequence's length change the others."""
    config = network.config
    return (
        config.model_type in FAMILIES
        and type(network).__module__.startswith("transformers.")
        and not getattr(config, "sliding_window", None)
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")
    )


@dataclass(frozen=True)
class Adapters:
    """Stacked adapters, by module, and the scales that choose one for each row."""

    pairs: Mapping[nn.Module, tuple[Tensor, Tensor]] = field(default_factory=dict)
    scales: Tensor | None = None

    def project(self, module: nn.Module, x: Tensor) -> Tensor:
        if module not in self.pairs:
            return module(x)
        a, b = self.pairs[module]
        return module(x) + ((x.float() @ a * self.scales) @ b).to(x.dtype)


class Rotation:
    """RoPE at the positions of one pass, for heads that are rows by heads by width."""

    def __init__(self, network: nn.Module, x: Tensor, positions: Tensor) -> None:
        cos, sin = network.model.rotary_emb(x, positions[None])
        half = sin.shape[-1] // 2
        self.cos, self.sin = cos[0, :, None], torch.cat([-sin[0, :, None, :half], sin[0, :, None, half:]], dim=-1)

    def __call__(self, heads: Tensor) -> Tensor:
        return heads * self.cos + heads.roll(heads.shape[-1] // 2, -1) * self.sin


Attend = Callable[[Tensor, Tensor, float], Tensor]
"""Stores keys and values, and attends. The queries are rows by key heads by the heads that share one by width."""


def keys_and_values(layer: nn.Module, normed: Tensor, rotate: Rotation, adapters: Adapters) -> Tensor:
    """The two, by rows, by heads, by width."""
    keys, values = (_heads(layer.self_attn, kind, normed, adapters) for kind in "kv")
    return torch.stack([rotate(keys), values])


def run_layer(layer: nn.Module, x: Tensor, rotate: Rotation, attend: Attend, adapters: Adapters) -> Tensor:
    """`x` is rows by width."""
    attention, mlp, project = layer.self_attn, layer.mlp, adapters.project
    normed = layer.input_layernorm(x)
    queries = rotate(_heads(attention, "q", normed, adapters)).unflatten(1, (-1, attention.num_key_value_groups))
    mixed = attend(queries, keys_and_values(layer, normed, rotate, adapters), attention.scaling)
    x = x + project(attention.o_proj, mixed.flatten(1))
    normed = layer.post_attention_layernorm(x)
    return x + project(mlp.down_proj, mlp.act_fn(project(mlp.gate_proj, normed)) * project(mlp.up_proj, normed))


def _heads(attention: nn.Module, kind: str, normed: Tensor, adapters: Adapters) -> Tensor:
    heads = adapters.project(getattr(attention, f"{kind}_proj"), normed).unflatten(1, (-1, attention.head_dim))
    norm = getattr(attention, f"{kind}_norm", None)
    return heads if norm is None else norm(heads)


def attend_folded(queries: Tensor, held: Tensor, scale: float, mask: Tensor | None) -> Tensor:
    """Attention for several sequences. The heads that share keys count as more queries, so each key is read once."""
    _, count, _, group, _ = queries.shape
    mixed = scaled_dot_product_attention(queries.transpose(1, 2).flatten(2, 3), held[0], held[1], mask, scale=scale)
    return mixed.unflatten(2, (count, group)).transpose(1, 2)


def attend_causally(queries: Tensor, held: Tensor, scale: float) -> Tensor:
    """Attention for the last positions of one sequence. `held` is the two, by one, by heads, by tokens, by width."""
    count, heads, group, _ = queries.shape
    past = held.shape[3] - count
    if past < count:  # Blank queries for the past make it square, which the fastest kernels ask for.
        square = pad(queries.flatten(1, 2).transpose(0, 1)[None], (0, 0, past, 0))
        keys, values = held.repeat_interleave(group, 2)
        mixed = scaled_dot_product_attention(square, keys, values, is_causal=True, scale=scale)
        return mixed[0, :, past:].transpose(0, 1).unflatten(1, (heads, group))
    mask = None
    if count > 1:
        mask = queries.new_full((count, past + count), -torch.inf).triu(past + 1).repeat_interleave(group, 0)
    return attend_folded(queries[None], held, scale, mask)[0]
