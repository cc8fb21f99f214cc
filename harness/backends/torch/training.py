"""Training on a transformers network: the loss and its gradients."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from harness.backends.memory import LOSS_ROWS
from harness.backends.packing import Layout
from harness.backends.protocol import Arrays, Row
from harness.backends.torch.device import computing
from harness.backends.torch.network import TorchNetwork
from harness.backends.torch.packed import Packing, run_layer
from harness.backends.torch.plain import last_logits, set_checkpointing


class TorchTraining(TorchNetwork):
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


def _descend(logits: Tensor, labels: Sequence[int]) -> Tensor:
    """The summed cross-entropy, sent back through the logits if they carry gradients."""
    wanted = torch.tensor(list(labels), device=logits.device)[:, None]
    loss = -logits.log_softmax(1, dtype=torch.float32).gather(1, wanted).sum()
    if loss.requires_grad:
        loss.backward()
    return loss.detach()
