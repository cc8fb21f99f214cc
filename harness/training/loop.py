"""The training loop. Data order and dropout are functions of the seed and the step, so a resume is exact."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from harness.backends.examples import Example, encode, refuse_overlong
from harness.backends.frozen import FrozenLayers
from harness.backends.handle import ModelHandle
from harness.backends.model import Model
from harness.backends.protocol import Arrays, Lora, Row, layer_of
from harness.cache import read_arrays, write_arrays
from harness.data.case import Case
from harness.errors import HarnessError
from harness.progress import progress, say
from harness.training.optimizer import Adam
from harness.training.settings import TrainSettings


@dataclass
class Curves:
    """Mean loss by token, as (steps done, loss)."""

    losses: list[tuple[int, float]] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)


def batches(rows: int, size: int, seed: int) -> Iterator[list[int]]:
    """Every row once an epoch, grouped anew each time; an epoch's last batch may be short."""
    for epoch in count():
        order = np.random.default_rng([seed, epoch]).permutation(rows).tolist()
        yield from (order[start : start + size] for start in range(0, rows, size))


class Trainer:
    """Making one checks the rows and the memory, and loads no weights."""

    def __init__(
        self, base: ModelHandle, settings: TrainSettings, train: Sequence[Case], validation: Sequence[Case]
    ) -> None:
        self.base, self.settings = base, settings
        sample = np.random.default_rng(0).permutation(len(validation))[: settings.validation_rows]
        cases = [*train, *(validation[index] for index in sorted(sample))]
        examples = [encode(base.encoder, case) for case in cases]
        lengths = [len(example) for example in examples]
        refuse_overlong(cases, lengths, base.planner.context, "That is the model's limit: shorten or remove them")
        refuse_overlong(cases, lengths, settings.max_length, "Raise train.max_length, or shorten or remove them")
        self.train, self.validation = examples[: len(train)], examples[len(train) :]
        self.steps = settings.total_steps(len(train))
        self.depth = settings.first_layer(base.layers)
        self.plan = base.planner.training(
            max(lengths), settings.rows_per_step, base.layers - self.depth, settings.gradient_checkpointing
        )

    def fit(
        self, title: str, seed: int, checkpoint: Path, parent: Lora | None = None, *, shared: bool = False
    ) -> tuple[Lora, Curves]:
        """Train from the checkpoint, if there is one. `shared` says that other adapters will see these rows too."""
        settings, model = self.settings, self.base.model
        lora = initial_lora(model, settings, seed, parent)
        adam = Adam(lora.weights, settings, self.steps)
        curves = _restore(checkpoint, adam)
        seen = self.steps * settings.rows_per_step
        if seen < len(self.train):
            say(f"{self.steps} steps cover {seen:,} of {len(self.train):,} rows: less than one epoch (see epochs).")
        reused = shared or self.steps > math.ceil(len(self.train) / settings.rows_per_step)
        prompts = [example.prompt for example in self.train + self.validation]
        frozen = FrozenLayers(self.base, self.depth, prompts, "keep" if reused else "read")
        frozen_validation = FrozenLayers(self.base, self.depth, prompts, "keep")

        def validate(step: int) -> None:
            if self.validation:
                total = sum(model.loss(rows) for rows in self._passes(self.validation, frozen_validation))
                curves.validation.append((step, _mean_loss(total, self.validation, step)))

        start = len(curves.losses)
        order = islice(batches(len(self.train), settings.rows_per_step, seed), start, self.steps)
        model.use(replace(lora, weights=adam.weights))
        with progress(f"Training {title}", self.steps, start) as update:
            if not start:
                validate(0)
            for step, batch in enumerate(order, start + 1):
                examples = [self.train[index] for index in batch]
                total, gradient = self._gradient(examples, frozen, adam, [seed, step])
                curves.losses.append(
                    (step, _mean_loss(total if np.isfinite(gradient).all() else math.nan, examples, step))
                )
                adam.update(gradient, step - 1)
                model.use(replace(lora, weights=adam.weights))
                if step % settings.validate_every == 0 or step == self.steps:
                    validate(step)
                if step % settings.checkpoint_every == 0:
                    _save(checkpoint, adam, curves)
                update(step, f"loss {curves.losses[-1][1]:.3f}")
        return replace(lora, weights=adam.weights), curves

    def _gradient(
        self, examples: list[Example], frozen: FrozenLayers, adam: Adam, seed: list[int]
    ) -> tuple[float, np.ndarray]:
        """The summed loss, and the gradient of its mean over every answer token of the update."""
        total, gradient = 0.0, np.zeros_like(adam.vector)
        random = np.random.default_rng(seed)
        for rows in self._passes(examples, frozen):
            loss, grads = self.base.model.gradients(rows, int(random.integers(1 << 31)), self.plan.checkpointing)
            total += loss
            gradient += adam.flatten(grads)
        return total, gradient / sum(len(example.answer) for example in examples)

    def _passes(self, examples: Sequence[Example], frozen: FrozenLayers) -> Iterator[list[Row]]:
        rows: list[Row] = []
        for example in examples:
            if rows and sum(len(row.segment.tokens) for row in rows) + len(example) > self.plan.tokens:
                yield rows
                rows = []
            rows.append(Row(frozen.for_training(example.inputs), example.answer))
        yield rows


def _mean_loss(total: float, examples: Sequence[Example], step: int) -> float:
    if not math.isfinite(total):
        raise HarnessError(
            f"The loss or its gradient is not finite at step {step}, so training stopped and no adapter was written. "
            "Lower train.learning_rate or train.scale, or set train.clip."
        )
    return total / sum(len(example.answer) for example in examples)


def _save(path: Path, adam: Adam, curves: Curves) -> None:
    arrays = {"vector": adam.vector, "mean": adam.m, "square": adam.v}
    write_arrays(path, arrays | {name: np.array(curve) for name, curve in vars(curves).items()}, durable=True)


def _restore(path: Path, adam: Adam) -> Curves:
    arrays = read_arrays(path) or {}
    if set(arrays) != {"vector", "mean", "square", "losses", "validation"}:
        if path.exists():
            say(f"{path} is damaged, so training starts again from step 0.")
        return Curves()
    adam.vector, adam.m, adam.v = arrays["vector"], arrays["mean"], arrays["square"]
    say(f"Going on from step {len(arrays['losses'])}.")
    return Curves(*([(int(step), loss) for step, loss in arrays[name].tolist()] for name in ("losses", "validation")))


def initial_lora(model: Model, settings: TrainSettings, seed: int, parent: Lora | None = None) -> Lora:
    """A seeded adapter that changes nothing yet, or else the parent, which must have the same form."""
    first = settings.first_layer(model.layers)
    linears = {name: shape for name, shape in sorted(model.linears().items()) if layer_of(name)[0] >= first}
    for module in settings.modules:
        if not any(name.endswith(f".{module}") for name in linears):
            known = ", ".join(sorted({name.rpartition(".")[2] for name in linears}))
            raise HarnessError(f"train.modules names '{module}', which this model lacks. Choose from {known}.")
    random = np.random.default_rng(seed)
    weights: Arrays = {}
    for name, (inputs, outputs) in linears.items():
        if name.endswith(tuple(f".{module}" for module in settings.modules)):
            weights[f"{name}.lora_a"] = (random.uniform(-1, 1, (inputs, settings.rank)) * inputs**-0.5).astype(
                np.float32
            )
            weights[f"{name}.lora_b"] = np.zeros((settings.rank, outputs), np.float32)
    if parent and (_shapes(parent.weights), parent.scale) != (_shapes(weights), settings.multiplier):
        raise HarnessError("An arm that goes on from a parent must have the parent's rank, scale, layers and modules.")
    return Lora(parent.weights if parent else weights, settings.multiplier, settings.dropout)


def _shapes(weights: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: weight.shape for name, weight in weights.items()}
