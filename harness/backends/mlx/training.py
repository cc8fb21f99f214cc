"""Training on an mlx-lm network: the loss and its gradients."""

from collections.abc import Sequence

import mlx.core as mx
import numpy as np
from mlx import nn

from harness.backends.mlx.loss import head_loss
from harness.backends.mlx.network import MlxNetwork
from harness.backends.mlx.packed import Packing, run_layer
from harness.backends.protocol import Arrays, Row, layer_of


class MlxTraining(MlxNetwork):
    def loss(self, rows: Sequence[Row]) -> float:
        return self._objective(self._weights, rows, None, checkpointing=False)[1].item()

    def gradients(self, rows: Sequence[Row], seed: int, checkpointing: bool) -> tuple[float, Arrays]:
        for module in self._adapted.values():
            module.dropout.train()
        try:
            (_, total), grads = mx.value_and_grad(self._objective)(self._weights, rows, seed, checkpointing)
            mx.eval(total, grads)
        finally:
            self._set(self._weights)
            for module in self._adapted.values():
                module.dropout.eval()
        count = sum(len(row.labels) for row in rows)
        return total.item(), {name: np.asarray(grad) * np.float32(count) for name, grad in grads.items()}

    def _objective(
        self, weights: dict[str, mx.array], rows: Sequence[Row], seed: int | None, checkpointing: bool
    ) -> tuple[mx.array, mx.array]:
        """A scalar whose gradient is the mean loss's, and the summed loss. Validation has no seed."""
        labels = mx.array([label for row in rows for label in row.labels])
        if not self.sliceable:
            mx.random.seed(seed or 0)
            self._set(weights)
            logits = [self.network(mx.array([row.segment.tokens]))[0, -len(row.labels) :] for row in rows]
            total = nn.losses.cross_entropy(mx.concatenate(logits).astype(mx.float32), labels, reduction="sum")
            return total / len(labels), total
        lengths, starts = [len(row.segment.tokens) for row in rows], [0] * len(rows)
        whole, answers = Packing(lengths, starts), Packing(lengths, starts, [len(row.labels) for row in rows])
        x = mx.concatenate([self._enter(row.segment) for row in rows])
        for index in range(rows[0].segment.depth, self.layers):

            def step(own: dict[str, mx.array], x: mx.array, index: int = index) -> mx.array:
                mx.random.seed((seed or 0) + index)  # A checkpoint runs this again, and must drop the same inputs.
                self._set(own)
                return run_layer(self.network.layers[index], x, answers if index == self.layers - 1 else whole)

            own = {name: weight for name, weight in weights.items() if layer_of(name)[0] == index}
            x = (mx.checkpoint(step) if checkpointing else step)(own, x)
        total, grad = head_loss(self._head, mx.stop_gradient(x), labels, seed is not None)
        return (x.astype(mx.float32) * mx.stop_gradient(grad)).sum(), total
