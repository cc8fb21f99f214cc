"""Training on an mlx-lm network: the labels' log-probabilities, and the gradient of a weighted sum of them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, cached_property, partial
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn

from harness.backends.memory import LOSS_ROWS
from harness.backends.mlx.backprop import LINEARS, Form, Layer, Tensors, compiled, drop, subkeys
from harness.backends.mlx.device import computing
from harness.backends.mlx.differentiable import differentiable
from harness.backends.mlx.network import MlxNetwork
from harness.backends.prefix_tree import PrefixTree
from harness.backends.protocol import Arrays, Row, Weights, layer_of


class MlxTraining(MlxNetwork):
    @computing()
    def log_probs(self, rows: Sequence[Row]) -> list[np.ndarray]:
        if not self.sliceable:
            return [np.asarray(self._plain(row)[1]) for row in rows]
        tree = PrefixTree(rows)
        x = self._input(tree)
        for layer, inputs, lora in self._layers(tree, None):
            (x,) = compiled(layer)[0](inputs, lora, x)[0][-1]
        return tree.by_row(np.asarray(score_labels(self._head, x, tree.labels, False)[0]))

    @computing()
    def gradients(
        self, rows: Sequence[Row], weights: Weights, seed: int, checkpointing: bool
    ) -> tuple[list[np.ndarray], Arrays]:
        if not self.sliceable:
            return self._plain_gradients(rows, weights, seed, checkpointing)
        assert self._lora
        tree = PrefixTree(rows, share=not self._lora.dropout)
        x, tape = self._input(tree), []
        # The device works while the next layer's graph is built; but to save memory, one layer runs at a time.
        launch = mx.eval if checkpointing else mx.async_eval
        for layer, inputs, lora in self._layers(tree, seed):
            (*states, (x,)), kept = compiled(layer)[0](inputs, lora, x)
            tape.append((layer, inputs, lora, *((states[:1], {}) if checkpointing else (states, kept))))
            del states, kept
            launch(x)
        log_probs, jacobian = score_labels(self._head, x, tree.labels, True)
        launch(log_probs, jacobian)
        grad, unit = _cotangent(jacobian, tree.weights(weights, lambda: log_probs))
        grads: Tensors = {}
        for index in reversed(range(self._lora.first_layer, self.layers)):
            layer, inputs, lora, states, kept = tape.pop()
            forward, backward = compiled(layer)
            if checkpointing:
                states = forward(inputs, lora, *states[0])[0][:-1]
            below, own = backward(inputs, lora, states, kept, grad, index == self._lora.first_layer)
            del states, kept
            launch(below, own)
            grads |= {f"model.layers.{index}.{name}": value for name, value in own.items()}
            grad = below[0] if below else grad
        mx.eval(grads)
        return tree.by_row(np.asarray(log_probs)), {name: np.asarray(value) * unit for name, value in grads.items()}

    def _input(self, tree: PrefixTree) -> mx.array:
        return mx.concatenate([self._enter(segment) for segment in tree.segments])

    def _layers(self, tree: PrefixTree, seed: int | None) -> Iterator[tuple[Layer, dict[str, Any], Tensors]]:
        """For each layer that is not frozen: what is fixed, its other inputs, and its adapter. No seed, no dropout."""
        scale, dropout = (self._lora.scale, self._lora.dropout * (seed is not None)) if self._lora else (0.0, 0.0)
        shared = {"positions": mx.array(tree.positions), "labelled": mx.array(tree.labelled)}
        for index in range(tree.segments[0].depth, self.layers):
            form, weights = self._forms[index]
            stem = f"model.layers.{index}."
            adapted = [name for name in LINEARS if f"{stem}{name}.lora_a" in self._weights]
            lora = {key: self._weights[stem + key] for name in adapted for key in (f"{name}.lora_a", f"{name}.lora_b")}
            inputs = shared | {"weights": weights, "adapted": adapted, "key": mx.random.key((seed or 0) + index)}
            yield Layer(form, tuple(tree.branches), index == self.layers - 1, scale, dropout), inputs, lora

    @cached_property
    def _forms(self) -> list[tuple[Form, dict[str, Tensors]]]:
        """Each layer's form, and the weights of its parts."""
        forms: dict[str, Form] = {}
        found = []
        for index, layer in enumerate(self.network.layers):
            parts = {name: part for name, part in layer.named_modules() if isinstance(part, nn.RMSNorm)}
            parts |= {name: self._linears[f"model.layers.{index}.{name}"] for name in LINEARS}
            form = forms.setdefault(repr(parts), Form(parts, layer.self_attn))
            found.append((form, {name: part.parameters() for name, part in parts.items()}))
        return found

    def _plain_gradients(
        self, rows: Sequence[Row], weights: Weights, seed: int, checkpointing: bool
    ) -> tuple[list[np.ndarray], Arrays]:
        """One row at a time, so weights that depend on the log-probabilities cost a forward pass of their own."""
        if callable(weights):
            keys, log_probs = subkeys(mx.random.key(seed)), []
            for row in rows:
                with self._dropping(keys):
                    log_probs.append(np.asarray(self._plain(row)[1]))
            weights = weights(log_probs)

        def surrogate(lora: Tensors, row: Row, weights: np.ndarray) -> tuple[Any, ...]:
            hidden, log_probs, jacobian = self._plain(row, lora, checkpointing)
            grad, unit = _cotangent(jacobian, weights)
            return (hidden * mx.stop_gradient(grad)).sum(), log_probs, unit

        keys, found, total = subkeys(mx.random.key(seed)), [], dict.fromkeys(self._weights, np.float32(0))
        for row, own in zip(rows, weights, strict=True):
            with self._dropping(keys):
                (_, scored, unit), grads = mx.value_and_grad(surrogate)(self._weights, row, own)
            mx.eval(scored, grads)
            found.append(np.asarray(scored))
            total = {name: total[name] + np.asarray(grad) * unit for name, grad in grads.items()}
        return found, total  # type: ignore[return-value]

    @contextmanager
    def _dropping(self, keys: Iterator[mx.array]) -> Iterator[None]:
        """Dropout for one row. A module takes one key, so that a checkpoint's second run drops the same inputs."""
        with ExitStack() as stack:
            for module in self._adapted.values() if self._lora and (rate := self._lora.dropout) else ():
                key = cache(partial(next, keys))
                stack.enter_context(_calling(module.dropout, lambda x, key=key: drop(x, rate, key())))
            yield

    def _plain(
        self, row: Row, lora: Tensors | None = None, checkpointing: bool = False
    ) -> tuple[mx.array, mx.array, mx.array]:
        """Through the network's own forward pass: the hidden states that predict the labels, and `score_labels`.

        `lora` holds the adapter's weights where they are being differentiated.
        """
        trunk, first = self._trunk, self._lora.first_layer if self._lora else self.layers
        call, outputs = type(trunk).__call__, []

        def keep(*args: Any, **options: Any) -> mx.array:
            outputs.append(call(trunk, *args, **options))
            return outputs[0]

        with ExitStack() as stack:
            stack.enter_context(differentiable())
            for index, layer in list(enumerate(self.network.layers))[first:] if lora else ():
                own = {name: weight for name, weight in (lora or {}).items() if layer_of(name)[0] == index}
                stack.enter_context(_calling(layer, self._learning(layer, own, checkpointing)))
            stack.enter_context(_calling(trunk, keep))
            self.network(mx.array([row.segment.tokens]))  # Its logits go unused, so they are never computed.
        hidden = outputs[0][0, -len(row.labels) :]

        def head(x: mx.array) -> mx.array:
            """Whatever the network does after its trunk: a tied head, a scale, a soft cap."""
            with _calling(trunk, lambda *_, **__: x[None]):
                return self.network(mx.zeros((1, len(x)), mx.int32))[0]

        return hidden, *score_labels(head, mx.stop_gradient(hidden), row.labels, bool(lora))

    def _learning(self, layer: nn.Module, lora: Tensors, checkpointing: bool) -> Callable[..., Any]:
        """A layer's call in training mode, without which a recurrent layer has no gradient."""
        call = type(layer).__call__

        def learn(x: mx.array, *args: Any, **options: Any) -> Any:
            def run(lora: Tensors, x: mx.array) -> Any:
                self._set(lora)
                try:
                    with differentiable():
                        return call(layer.train(), x, *args, **options)
                finally:
                    layer.eval()
                    self._set({name: self._weights[name] for name in lora})

            return (mx.checkpoint(run) if checkpointing else run)(lora, x)

        return learn

    @cached_property
    def _trunk(self) -> nn.Module:
        """The module that holds the layers, and turns tokens into the head's input."""
        first = self.network.layers[0]
        return next(
            module
            for module in self.network.modules()
            if any(isinstance(child, list) and child and child[0] is first for child in module.values())
        )


def score_labels(
    head: Callable[[mx.array], mx.array], hidden: mx.array, labels: Sequence[int], descend: bool
) -> tuple[mx.array, mx.array]:
    """Each label's log-probability, and (needed only to `descend`) its negative's gradient for its row of `hidden`.

    A few rows go through the head at a time, so that the full logits never exist.
    """
    log_probs: list[mx.array] = []
    grads: list[mx.array] = []
    for start in range(0, len(labels), LOSS_ROWS):
        rows, wanted = hidden[start : start + LOSS_ROWS], mx.array(labels[start : start + LOSS_ROWS])[:, None]
        rows = mx.depends(
            rows, log_probs[-1:] + grads[-1:] * descend
        )  # Keeps the chunks from being scheduled side by side.
        logits = head(rows)
        shifted = logits.astype(mx.float32) - logits.max(axis=1, keepdims=True)
        weights = mx.exp(shifted)
        mass = weights.sum(axis=1, keepdims=True)
        log_probs.append((mx.take_along_axis(shifted, wanted, axis=1) - mx.log(mass))[:, 0])
        error = mx.put_along_axis(weights, wanted, mx.take_along_axis(weights, wanted, axis=1) - mass, axis=1)
        grads += mx.vjp(head, [rows], [(error / mass).astype(logits.dtype)])[1]
    return mx.concatenate(log_probs), mx.concatenate(grads)


def _cotangent(jacobian: mx.array, weights: np.ndarray) -> tuple[mx.array, np.float32]:
    """The weighted gradient, divided by a unit that keeps half precision in the range that it has under mlx-lm."""
    unit = np.float32(np.abs(weights).sum() or 1)
    return (jacobian * mx.array(weights / unit, mx.float32)[:, None]).astype(jacobian.dtype), unit


@contextmanager
def _calling(module: nn.Module, call: Callable[..., Any]) -> Iterator[None]:
    """Calls to this one module go to `call` instead."""
    kind = type(module)
    wrapped = type(kind.__name__, (kind,), {"__call__": staticmethod(call)})
    object.__setattr__(module, "__class__", wrapped)
    try:
        yield
    finally:
        object.__setattr__(module, "__class__", kind)
