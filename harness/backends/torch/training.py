"""Training on a transformers network: the labels' log-probabilities, and the gradient of a weighted sum of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad, scaled_dot_product_attention
from torch.utils.checkpoint import checkpoint
from transformers.modeling_layers import GradientCheckpointingLayer

from harness.backends.memory import LOSS_ROWS
from harness.backends.prefix_tree import PrefixTree
from harness.backends.protocol import Arrays, Row, Weights
from harness.backends.torch.device import computing
from harness.backends.torch.network import TorchNetwork


class TorchTraining(TorchNetwork):
    @computing()
    def log_probs(self, rows: Sequence[Row]) -> list[np.ndarray]:
        if not self.sliceable:
            return [self._plain(row, None) for row in rows]
        tree = PrefixTree(rows)
        return tree.by_row(score_labels(self._head, self._hidden(tree, False), tree.labels)[0].cpu().numpy())

    @computing(gradients=True)
    def gradients(
        self, rows: Sequence[Row], weights: Weights, seed: int, checkpointing: bool
    ) -> tuple[list[np.ndarray], Arrays]:
        assert self._adapted
        torch.manual_seed(seed)
        self._adapted.set_dropout(True)
        try:
            if self.sliceable:
                tree = PrefixTree(rows, share=not self._adapted.dropout)
                hidden = self._hidden(tree, checkpointing)
                log_probs, jacobian = score_labels(self._head, hidden, tree.labels)
                _descend(hidden, jacobian, tree.weights(weights, log_probs.cpu))
                found = tree.by_row(log_probs.cpu().numpy())
            else:
                if callable(weights):  # One row at a time, so this costs a forward pass of its own.
                    with torch.no_grad():
                        weights = weights([self._plain(row, None) for row in rows])
                    torch.manual_seed(seed)
                with _checkpointing(self.network, checkpointing):
                    found = [self._plain(row, own) for row, own in zip(rows, weights, strict=True)]
        finally:
            self._adapted.set_dropout(False)
            grads = self._adapted.take_gradients()
        return found, grads

    def _hidden(self, tree: PrefixTree, checkpointing: bool) -> Tensor:
        """The top layer's output at the places that predict a label."""
        x = torch.cat([self._enter(segment) for segment in tree.segments])
        cos, sin = self.network.model.rotary_emb(x, torch.tensor([tree.positions], device=x.device))
        half = sin.shape[-1] // 2
        angles = cos[0, :, None], torch.cat([-sin[0, :, None, :half], sin[0, :, None, half:]], dim=-1)
        for index in range(tree.segments[0].depth, self.layers):
            step = (self.network.model.layers[index], x, tree, angles, index == self.layers - 1)
            x = checkpoint(_layer, *step, use_reentrant=False) if checkpointing else _layer(*step)
        return x

    def _plain(self, row: Row, weights: np.ndarray | None) -> np.ndarray:
        """A row's log-probabilities through the network's own forward pass, which `weights` send gradients back."""
        trunk, ids = self.network.base_model, torch.tensor([list(row.segment.tokens)], device=self.device)
        output = trunk(input_ids=ids, use_cache=False)
        hidden = output.last_hidden_state[0, -len(row.labels) :]

        def head(x: Tensor) -> Tensor:
            """Whatever the network does after its trunk: the head, a scale, a soft cap."""
            trunk.forward = lambda *_, **__: type(output)(last_hidden_state=x[None])
            try:
                return self.network(input_ids=ids[:, : len(x)], use_cache=False).logits[0]
            finally:
                del trunk.forward

        log_probs, jacobian = score_labels(head, hidden, row.labels)
        if weights is not None:
            _descend(hidden, jacobian, weights)
        return log_probs.cpu().numpy()


def score_labels(head: Callable[[Tensor], Tensor], hidden: Tensor, labels: Sequence[int]) -> tuple[Tensor, Tensor]:
    """Each label's log-probability and, under gradients, the gradient of its negative for its row of `hidden`.

    A few rows go through the head at a time, so that the full logits never exist.
    """
    log_probs: list[Tensor] = []
    grads: list[Tensor] = []
    wanted = torch.tensor(list(labels), device=hidden.device)[:, None]
    for rows, own in zip(hidden.detach().split(LOSS_ROWS), wanted.split(LOSS_ROWS), strict=True):
        found = head(rows.requires_grad_(hidden.requires_grad)).log_softmax(1, dtype=torch.float32).gather(1, own)
        grads += torch.autograd.grad(-found.sum(), rows) if hidden.requires_grad else [rows[:0]]
        log_probs.append(found.detach()[:, 0])
    return torch.cat(log_probs), torch.cat(grads)


def _descend(hidden: Tensor, jacobian: Tensor, weights: np.ndarray) -> None:
    hidden.backward(
        (jacobian * torch.tensor(weights, dtype=torch.float32, device=hidden.device)[:, None]).to(hidden.dtype)
    )


def _layer(layer: nn.Module, x: Tensor, tree: PrefixTree, angles: tuple[Tensor, Tensor], top: bool) -> Tensor:
    """A Llama-shaped layer on tokens by width. The top one produces only the places that predict a label."""
    attention, normed = layer.self_attn, layer.input_layernorm(x)
    wanted = torch.tensor(tree.labelled, device=x.device) if top else slice(None)

    def heads(kind: str, places: Tensor | slice = slice(None)) -> Tensor:
        split = getattr(attention, f"{kind}_proj")(normed[places]).unflatten(1, (-1, attention.head_dim))
        if kind != "v":
            split = getattr(attention, f"{kind}_norm", nn.Identity())(split)
            split = split * angles[0][places] + split.roll(split.shape[-1] // 2, -1) * angles[1][places]
        return split

    pairs = torch.stack([heads("k"), heads("v")]).repeat_interleave(attention.num_key_value_groups, 2)
    counts = [branch.labelled if top else branch.tokens for branch in tree.branches]
    mixed = [
        _attend(queries, torch.cat([pairs[:, start:end] for start, end in branch.context], 1), attention.scaling)
        for queries, branch in zip(heads("q", wanted).split(counts), tree.branches, strict=True)
    ]
    x = x[wanted] + attention.o_proj(torch.cat(mixed).flatten(1))
    return x + layer.mlp(layer.post_attention_layernorm(x))


def _attend(queries: Tensor, pair: Tensor, scale: float) -> Tensor:
    """Causal attention of a row's last positions, on tokens by heads by width. The kernels score in float32."""
    keys, values = pair.transpose(1, 2)[:, None]
    count, past = len(queries), keys.shape[2] - len(queries)
    queries = queries.transpose(0, 1)[None]
    if past < count:  # Blank queries for the past make it square, which the fastest kernels ask for.
        mixed = scaled_dot_product_attention(pad(queries, (0, 0, past, 0)), keys, values, is_causal=True, scale=scale)
    else:
        mask = queries.new_full((count, past + count), -torch.inf).triu(past + 1)
        mixed = scaled_dot_product_attention(queries, keys, values, mask, scale=scale)
    return mixed[0, :, -count:].transpose(0, 1)


@contextmanager
def _checkpointing(network: nn.Module, wanted: bool) -> Iterator[None]:
    """A layer recomputes only in training mode. Its parts stay in eval mode, so the base's own dropout stays off."""
    if wanted and network.supports_gradient_checkpointing and not network.is_activation_checkpointing:
        network.activation_checkpointing_enable()
        network.disable_input_require_grads()
    layers = [module for module in network.modules() if isinstance(module, GradientCheckpointingLayer)]
    try:
        for layer in layers:
            layer.training = wanted
        yield
    finally:
        for layer in layers:
            layer.training = False
