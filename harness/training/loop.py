"""The training loop. Data order and dropout are functions of the seed and the step, so a resume is exact."""

import glob
import math
import re
import statistics
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import count, islice
from pathlib import Path

import numpy as np

from harness.backends.examples import encode, refuse_overlong
from harness.backends.handle import ModelHandle
from harness.backends.memory import TrainingPlan
from harness.backends.model import Model
from harness.backends.protocol import Arrays, Lora, layer_of
from harness.cache import read_arrays, write_arrays
from harness.data.case import Case
from harness.distributed import ranks
from harness.errors import HarnessError
from harness.files import digest
from harness.progress import progress, say
from harness.scoring import find_citations
from harness.training.objectives import OBJECTIVES, Term, cross_entropy
from harness.training.optimizer import Adam
from harness.training.passes import Passes, tokens_of
from harness.training.settings import PROJECTIONS, TrainSettings

TIMED_LENGTH = 1000
"""Rows of about the median length are timed, or of this many tokens where the median is longer."""
FORWARD = 0.4
"""The share of a step that the forward pass takes."""
GATES = re.compile(r"router|(gate|in_proj_[ab]|in_proj_ba)$")


@dataclass
class Curves:
    """(steps done, loss). `losses` are the objective's; `validation` is always the mean cross-entropy by token."""

    losses: list[tuple[int, float]] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Timing:
    """Seconds a step. Later epochs reuse frozen layers and references."""

    first_epoch: float
    later: float
    epoch: int
    """Steps in an epoch."""
    validation: float = 0
    """Seconds for one row of a validation, once its frozen layers are cached."""
    frozen: float = 0
    """Seconds for that row's frozen layers."""
    loads: Sequence[float] = ()
    """The work of each step of the first epoch, over the mean. It matters where there are few steps."""

    def seconds(self, steps: int, validations: int = 0, rows: int = 0) -> float:
        opening = sum(self.loads[:steps]) or min(steps, self.epoch)
        training = opening * self.first_epoch + max(steps - self.epoch, 0) * self.later
        return training + rows * (self.frozen + validations * self.validation)


def batches(rows: int, size: int, seed: int) -> Iterator[list[int]]:
    """Every row once an epoch, grouped anew each time; an epoch's last batch may be short."""
    for epoch in count():
        order = np.random.default_rng([seed, epoch]).permutation(rows).tolist()
        yield from (order[start : start + size] for start in range(0, rows, size))


def length_limit(base: ModelHandle, settings: TrainSettings) -> int:
    """The most tokens that a row may have: the least of `max_length`, the model's context and what fits in memory."""
    layers = base.layers - settings.first_layer(base.layers)
    fitting = base.planner.longest_row(layers, settings.gradient_checkpointing)
    return min(settings.max_length or fitting, fitting)


def row_length(base: ModelHandle, settings: TrainSettings, case: Case) -> int:
    """What counts against `length_limit`: the prompt and the target, and under DPO the rejected answer too."""
    return tokens_of(make_term(base, settings, case, settings.objective_for([case])), settings.dropout)


def make_term(base: ModelHandle, settings: TrainSettings, case: Case, objective: str) -> Term:
    target = encode(base.encoder, case)
    rejected = None if case.rejected is None else replace(target, answer=base.encoder.answer(case.rejected))
    try:
        term = OBJECTIVES[objective](target, None if rejected == target else rejected, settings)
    except HarnessError as error:
        raise HarnessError(f"{case.place}: {error}") from None
    if settings.citation_weight == 1 or term.sequences[0] is not target:
        return term
    text, weights = case.target or "", term.weights[0].copy()
    for citation in find_citations(text, case.evidence):
        first, end = (len(base.encoder.answer(text[:offset])) - 1 for offset in (citation.start, citation.end))
        weights[first:end] *= settings.citation_weight
    return replace(term, weights=[weights, *term.weights[1:]])


class Trainer:
    """Making one checks the rows and the memory, and loads no weights."""

    def __init__(
        self, base: ModelHandle, settings: TrainSettings, train: Sequence[Case], validation: Sequence[Case]
    ) -> None:
        self.base, self.settings, self.objective = base, settings, settings.objective_for(train)
        sample = np.random.default_rng(0).permutation(len(validation))[: settings.validation_rows]
        validation = [validation[index] for index in sorted(sample)]
        self.train = [make_term(base, settings, case, self.objective) for case in train]
        self.validation = [cross_entropy(encode(base.encoder, case), None, settings) for case in validation]
        cases = [*train, *validation]
        lengths = [tokens_of(term, settings.dropout) for term in self.train + self.validation]
        refuse_overlong(cases, lengths, base.planner.context, "That is the model's limit: shorten or remove them")
        if settings.max_length:
            refuse_overlong(cases, lengths, settings.max_length, "Raise train.max_length, or shorten or remove them")
        self.steps, self.epoch = settings.total_steps(len(train)), math.ceil(len(train) / settings.rows_per_step)
        self.depth = settings.first_layer(base.layers)
        self._longest = max(lengths)
        _ = self.plan

    @property
    def plan(self) -> TrainingPlan:
        """It can change once the model is loaded, which shows for certain whether it takes the plain path."""
        settings, layers = self.settings, self.base.layers - self.depth
        return self.base.planner.training(
            self._longest, settings.rows_per_step, layers, settings.gradient_checkpointing
        )

    def fit(
        self,
        title: str,
        seed: int,
        checkpoint: Path,
        parent: Lora | None = None,
        *,
        shared: bool = False,
        until: int | None = None,
    ) -> tuple[Lora, Curves]:
        """Train from the checkpoint, if there is one. `shared` says that other adapters will see these rows too.

        With `until`, stop after that step of the whole schedule, and keep it beside the checkpoint: asking for it
        again trains nothing, and going on from it ends with the same bytes as never having stopped.
        """
        settings, end = self.settings, self.steps if until is None else min(until, self.steps)
        lora = initial_lora(self.base.model, settings, seed, parent)
        adam = Adam(lora.weights, settings, self.steps)
        self._require_same_rows(seed)
        curves = _restore(checkpoint, adam, end)
        if (seen := self.steps * settings.rows_per_step) < len(self.train):
            say(f"{self.steps} steps cover {seen:,} of {len(self.train):,} rows: less than one epoch (see epochs).")
        passes = self._passes(lora, parent, keep=shared or self.steps > self.epoch)

        def validate(step: int) -> None:
            if self.validation:
                curves.validation.append((step, _finite(passes.validation_loss(self.validation), step)))

        start = len(curves.losses)
        order = islice(batches(len(self.train), settings.rows_per_step, seed), start, end)
        passes.use(adam.weights)
        with progress(f"Training {title}", end, start) as update:
            if not start and not curves.validation:
                validate(0)
            for step, batch in enumerate(order, start + 1):
                curves.losses.append((step, self._step(passes, adam, batch, seed, step)))
                if step % settings.validate_every == 0 or step == self.steps:
                    validate(step)
                if step == end and until is not None:
                    _save(kept_at(checkpoint, step), adam, curves)
                elif step % settings.checkpoint_every == 0:
                    _save(checkpoint, adam, curves)
                update(step, f"loss {curves.losses[-1][1]:.3f}")
        return replace(lora, weights=adam.weights), curves

    def _require_same_rows(self, seed: int) -> None:
        """Teaching makes its rows on every rank, and the gradients of different rows would add up unnoticed."""
        if (group := ranks()).size > 1:
            texts = [[list(sequence.inputs) for sequence in term.sequences] for term in self.train]
            group.gather(None, digest(texts, seed, self.steps))
            if self.settings.rows_per_step < group.size:
                say(f"A step has fewer rows than there are ranks. Set train.batch_size = {group.size} to use them all.")

    def time_steps(self, seed: int) -> Timing:
        """Time real steps on an adapter that is thrown away, and scale them to the mean row."""
        settings, work = self.settings, self.base.planner.work
        lora = initial_lora(self.base.model, settings, seed)
        adam, passes = Adam(lora.weights, settings, self.steps), self._passes(lora, None, keep=True)
        sizes = np.array([tokens_of(term, settings.dropout) for term in self.train])
        nearest = np.argsort(abs(sizes - min(np.median(sizes), TIMED_LENGTH)), kind="stable").tolist()
        shortest = int(sizes.argmin())
        batch = [index for index in nearest if index != shortest][: settings.rows_per_step] or [shortest]
        passes.use(adam.weights)
        self._step(passes, adam, [shortest], 0, 1)  # To warm up.

        def seconds(action: Callable[[], object], tokens: Iterable[int]) -> float:
            """For a row of the mean work."""
            started = time.perf_counter()
            action()
            return float((time.perf_counter() - started) * statistics.mean(map(work, sizes)) / sum(map(work, tokens)))

        step = partial(self._step, passes, adam, batch, 0, 1)
        first = seconds(step, sizes[batch])
        reused = self.depth or any(term.extra for term in self.train)
        later = min(seconds(step, sizes[batch]), first) if reused else first
        rows = len(self.train) / self.epoch
        order = islice(batches(len(self.train), settings.rows_per_step, seed), self.epoch)
        loads = np.array([sum(map(work, sizes[own])) for own in order])
        validation = FORWARD * later, first - later
        return Timing(rows * first, rows * later, self.epoch, *validation, (loads / loads.mean()).tolist())

    def _passes(self, lora: Lora, parent: Lora | None, keep: bool) -> Passes:
        prompts = [term.sequences[0].prompt for term in self.train + self.validation]
        return Passes(self.base, lora, parent, self.plan, prompts, keep)

    def _step(self, passes: Passes, adam: Adam, batch: list[int], seed: int, step: int) -> float:
        gradient = passes.gradient([self.train[index] for index in batch], [seed, step])
        loss = _finite(gradient.loss / gradient.count if np.isfinite(gradient.vector).all() else math.nan, step)
        adam.update(gradient.vector / gradient.count, step - 1)
        passes.use(adam.weights)
        return loss


def _finite(loss: float, step: int) -> float:
    if not math.isfinite(loss):
        raise HarnessError(
            f"The loss or its gradient is not finite at step {step}, so training stopped and no adapter was written. "
            "Lower train.learning_rate or train.scale, or set train.clip."
        )
    return loss


def kept_at(checkpoint: Path, step: int) -> Path:
    return checkpoint.with_name(f"{checkpoint.name}.step-{step}")


def _save(path: Path, adam: Adam, curves: Curves) -> None:
    if ranks().leads:
        arrays = {"vector": adam.vector, "mean": adam.m, "square": adam.v}
        write_arrays(path, arrays | {name: np.array(curve) for name, curve in vars(curves).items()}, durable=True)


def _restore(checkpoint: Path, adam: Adam, end: int) -> Curves:
    if not (state := ranks().lead(lambda: _latest(checkpoint, end))):
        return Curves()
    adam.vector, adam.m, adam.v = state["vector"], state["mean"], state["square"]
    say(f"Going on from step {len(state['losses'])}.")
    return Curves(*([(int(step), loss) for step, loss in state[name].tolist()] for name in ("losses", "validation")))


def _latest(checkpoint: Path, end: int) -> Arrays | None:
    """The latest state that is not past the step `end`: the running checkpoint, or one that was kept."""
    kept = [path.name.rpartition("-")[2] for path in checkpoint.parent.glob(f"{glob.escape(checkpoint.name)}.step-*")]
    steps = sorted((int(step) for step in kept if step.isdecimal() and int(step) <= end), reverse=True)
    states = [_read(checkpoint), next(filter(None, (_read(kept_at(checkpoint, step)) for step in steps)), None)]
    usable = [state for state in states if state and len(state["losses"]) <= end]
    return max(usable, key=lambda state: len(state["losses"]), default=None)


def _read(path: Path) -> Arrays | None:
    if set(arrays := read_arrays(path) or {}) == {"vector", "mean", "square", "losses", "validation"}:
        return arrays
    if path.exists():
        say(f"{path} is damaged, so its steps are trained again.")
    return None


def initial_lora(model: Model, settings: TrainSettings, seed: int, parent: Lora | None = None) -> Lora:
    """A seeded adapter that changes nothing yet, or else the parent, which must have the same form."""
    first = settings.first_layer(model.layers)
    linears = {name: shape for name, shape in sorted(model.linears().items()) if layer_of(name)[0] >= first}
    modules = _adapted_modules(linears, settings)
    random = np.random.default_rng(seed)
    weights: Arrays = {}
    for name, (inputs, outputs) in linears.items():
        if name in modules:
            weights[f"{name}.lora_a"] = (random.uniform(-1, 1, (inputs, settings.rank)) * inputs**-0.5).astype(
                np.float32
            )
            weights[f"{name}.lora_b"] = np.zeros((settings.rank, outputs), np.float32)
    if parent and (_shapes(parent.weights), parent.scale) != (_shapes(weights), settings.multiplier):
        raise HarnessError("An arm that goes on from a parent must have the parent's rank, scale, layers and modules.")
    return Lora(parent.weights if parent else weights, settings.multiplier, settings.dropout)


def _adapted_modules(linears: Collection[str], settings: TrainSettings) -> set[str]:
    """By default the seven projections; where layers lack one, every linear module but those that route or gate."""
    matches = {module: {name for name in linears if name.endswith(f".{module}")} for module in settings.modules}
    layers = {layer_of(name)[0] for name in linears}
    if settings.modules == PROJECTIONS and any(
        {layer_of(name)[0] for name in own} != layers for own in matches.values()
    ):
        return {name for name in linears if not GATES.search(name)}
    for module in (module for module, own in matches.items() if not own):
        known = ", ".join(sorted({name.rpartition(".")[2] for name in linears}))
        raise HarnessError(
            f"train.modules names '{module}', which this model's adapted layers lack. Choose from {known}."
        )
    return set().union(*matches.values())


def _shapes(weights: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: weight.shape for name, weight in weights.items()}
