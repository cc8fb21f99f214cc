"""Cross-entropy through a frozen output head, a few rows at a time, so that the full logits never exist."""

from collections.abc import Callable

import mlx.core as mx

from harness.backends.memory import LOSS_ROWS


def head_loss(
    head: Callable[[mx.array], mx.array], hidden: mx.array, labels: mx.array, descend: bool
) -> tuple[mx.array, mx.array]:
    """The summed loss, and the gradient of the mean loss for `hidden`, which is worked out only to `descend`.

    The mean keeps half-precision gradients in the range that they have under mlx-lm.
    """
    total = mx.array(0.0)
    grads: list[mx.array] = []
    for start in range(0, len(labels), LOSS_ROWS):
        rows, wanted = hidden[start : start + LOSS_ROWS], labels[start : start + LOSS_ROWS, None]
        rows = mx.depends(rows, [total, *grads[-1:] * descend])  # Keeps the chunks from being scheduled side by side.
        logits = head(rows)
        shifted = logits.astype(mx.float32) - logits.max(axis=1, keepdims=True)
        weights = mx.exp(shifted)
        mass = weights.sum(axis=1, keepdims=True)
        total += (mx.log(mass) - mx.take_along_axis(shifted, wanted, axis=1)).sum()
        error = mx.put_along_axis(weights, wanted, mx.take_along_axis(weights, wanted, axis=1) - mass, axis=1)
        grads += mx.vjp(head, [rows], [(error / (mass * len(labels))).astype(logits.dtype)])[1]
    return total, mx.concatenate(grads)
