"""Two operations of mlx-lm's networks, in the forms that training needs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mlx.core as mx
import numpy as np
from mlx_lm.models import gated_delta

CHUNK = 64
_attention, _stepwise = mx.fast.scaled_dot_product_attention, gated_delta.gated_delta_ops


@contextmanager
def differentiable() -> Iterator[None]:
    """While it lasts, networks use the forms below."""
    before = mx.fast.scaled_dot_product_attention, gated_delta.gated_delta_ops
    mx.fast.scaled_dot_product_attention, gated_delta.gated_delta_ops = float32_attention, chunked_delta_rule  # type: ignore[assignment]
    try:
        yield
    finally:
        mx.fast.scaled_dot_product_attention, gated_delta.gated_delta_ops = before


def float32_attention(queries: mx.array, keys: mx.array, values: mx.array, **options: Any) -> mx.array:
    """Under a gradient MLX's attention is not fused, and rounds its scores to the type of its inputs."""
    return _attention(*(x.astype(mx.float32) for x in (queries, keys, values)), **options).astype(values.dtype)


def chunked_delta_rule(
    q: mx.array, k: mx.array, v: mx.array, g: mx.array, beta: mx.array, state: mx.array, mask: mx.array | None = None
) -> tuple[mx.array, mx.array]:
    """The gated delta rule of Qwen3.5's recurrent layers, a chunk of tokens at a time (Yang et al., 2024).

    mlx-lm's form goes token by token, and its backward pass keeps every state: megabytes a token in each layer.
    """
    if mask is not None or g.ndim != 3:
        return _stepwise(q, k, v, g, beta, state, mask)
    (batch, length, heads, _), dtype = v.shape, q.dtype

    def chunks(x: mx.array) -> mx.array:
        """Chunks, by batch, by heads, by tokens, by width. The padding neither writes nor decays."""
        x = mx.pad(
            mx.repeat(x.astype(mx.float32), heads // x.shape[2], 2), [(0, 0), (0, -length % CHUNK), (0, 0), (0, 0)]
        )
        return x.reshape(batch, -1, CHUNK, heads, x.shape[3]).transpose(1, 0, 3, 2, 4)

    q, k, v, beta = chunks(q), chunks(k), chunks(v), chunks(beta[..., None])
    faded = chunks(mx.log(mx.maximum(g.astype(mx.float32), 1e-18))[..., None]).cumsum(axis=3)
    rows, columns = np.indices((CHUNK, CHUNK))
    decay = mx.exp(mx.where(mx.array(rows >= columns), faded - faded.swapaxes(3, 4), -mx.inf))
    overlap, inverse = (beta * k) @ k.swapaxes(3, 4) * decay, mx.eye(CHUNK)
    for level in range(CHUNK.bit_length() - 1):  # Invert I + overlap's lower triangle, in blocks that double.
        corners = mx.array((rows > columns) & ((rows ^ columns) >> level == 1))
        inverse = inverse - inverse @ (overlap * corners) @ inverse
    last = faded[..., -1:, :]
    parts = (inverse @ (beta * v), inverse @ (beta * k * mx.exp(faded)), q * mx.exp(faded))
    parts += (q @ k.swapaxes(3, 4) * decay, k * mx.exp(last - faded), mx.exp(last))  # type: ignore[assignment]
    outputs = []
    for values, erased, queries, scores, keys, kept in zip(*(mx.split(x, len(x)) for x in parts), strict=True):
        written = values - erased @ state.swapaxes(-1, -2)
        outputs.append(queries @ state.swapaxes(-1, -2) + scores @ written)
        state = state * kept + written.swapaxes(-1, -2) @ keys
    y = mx.concatenate(outputs).transpose(1, 0, 3, 2, 4).reshape(batch, -1, heads, v.shape[-1])
    return y[:, :length].astype(dtype), state[0]
