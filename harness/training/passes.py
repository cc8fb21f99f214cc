"""Run the terms of a loss through a model, in passes that fit the memory plan."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from harness.backends.frozen import FrozenLayers
from harness.backends.handle import ModelHandle
from harness.backends.memory import OutOfMemory, TrainingPlan
from harness.backends.protocol import Arrays, Lora, Row
from harness.distributed import ranks
from harness.files import digest
from harness.progress import say
from harness.sequences import common_prefix_length
from harness.training.objectives import LogProbs, Term
from harness.training.optimizer import flatten


@dataclass(frozen=True)
class Gradient:
    """Sums over terms, so those of several passes or machines add up. A step descends `vector / count`."""

    vector: np.ndarray
    loss: float
    count: float

    def __add__(self, other: "Gradient") -> "Gradient":
        return Gradient(self.vector + other.vector, self.loss + other.loss, self.count + other.count)


def tokens_of(term: Term, dropout: float, beside: Term | None = None) -> int:
    """The most tokens that a term adds to a pass. A prompt is held once, but under dropout each row has its own."""
    prompt = term.sequences[0].prompt
    if dropout:
        return sum(map(len, term.sequences))
    held = common_prefix_length([prompt[:-1], beside.sequences[0].prompt[:-1]]) if beside else 0
    return len(prompt) - held + sum(len(sequence) - len(prompt) for sequence in term.sequences)


class Passes:
    """`start` is the adapter before training: the parent, or one that changes nothing. `keep` caches frozen layers."""

    def __init__(
        self,
        base: ModelHandle,
        start: Lora,
        parent: Lora | None,
        plan: TrainingPlan,
        prompts: Sequence[Sequence[int]],
        keep: bool,
    ) -> None:
        self.base, self.start, self.lora, self.plan = base, start, start, plan
        self.frozen = FrozenLayers(base, start.first_layer, prompts, "keep" if keep else "read")
        self.frozen_validation = self.frozen if keep else FrozenLayers(base, start.first_layer, prompts, "keep")
        self._reference = digest(base.key, start.first_layer, self.frozen.prefix, parent and parent.digest())
        self._references: dict[str, LogProbs] = {}

    def use(self, weights: Arrays) -> None:
        self.lora = replace(self.start, weights=weights)
        self.base.model.use(self.lora)

    def gradient(self, terms: Sequence[Term], seed: list[int]) -> Gradient:
        """Of all the terms. Each rank computes its share of them, and one all-reduce adds the shares up."""
        group, seeds = ranks(), np.random.default_rng(seed).integers(1 << 31, size=len(terms)).tolist()
        if share := self._share(terms):
            own = self._own_gradient([terms[index] for index in share], [seeds[index] for index in share])
        else:
            own = Gradient(np.zeros_like(flatten(self.lora.weights)), 0.0, 0.0)
        losses, counts = zip(*group.gather([float(own.loss), float(own.count)], seed), strict=True)
        return Gradient(group.all_sum(own.vector), sum(losses), sum(counts))

    def _share(self, terms: Sequence[Term]) -> list[int]:
        return ranks().share([tokens_of(term, self.start.dropout) for term in terms])

    def _own_gradient(self, terms: Sequence[Term], seeds: list[int]) -> Gradient:
        """Where the device has less memory than was planned for, the step is tried again on a smaller plan."""
        while True:
            parts = (self._gradient(group, seed) for group, seed in zip(self._groups(terms), seeds, strict=False))
            try:
                return sum(parts, next(parts))
            except OutOfMemory:
                if not self.plan.checkpointing:
                    self.plan, way = replace(self.plan, checkpointing=True), "with gradient checkpointing"
                elif any(len(group) > 1 for group in self._groups(terms)):
                    self.plan, way = replace(self.plan, tokens=0), "one row at a time"
                else:
                    raise
            say(f"The GPU ran out of memory, so training goes on {way}.")

    def validation_loss(self, terms: Sequence[Term]) -> float:
        total, own = 0.0, [terms[index] for index in self._share(terms)]
        for group in self._groups(own) if own else ():
            rows = [row for term in group for row in _rows(term, self.frozen_validation)]
            total += _evaluate(group, [()] * len(group), self.base.model.log_probs(rows))[0]
        return sum(ranks().gather(float(total), "validation")) / sum(term.count for term in terms)

    def _gradient(self, terms: list[Term], seed: int) -> Gradient:
        rows = [_rows(term, self.frozen) for term in terms]
        references = [self._reference_of(own) if term.extra else () for term, own in zip(terms, rows, strict=True)]
        evaluate = partial(_evaluate, terms, references)
        linear = not any(term.extra for term in terms)  # Then the backend need not wait for the log-probabilities.
        log_probs, grads = self.base.model.gradients(
            [row for own in rows for row in own],
            [own for term in terms for own in term.weights] if linear else lambda found: evaluate(found)[1],
            seed,
            self.plan.checkpointing,
        )
        return Gradient(flatten(grads), evaluate(log_probs)[0], sum(term.count for term in terms))

    def _reference_of(self, rows: list[Row]) -> LogProbs:
        """Under the starting adapter. A term is scored alone, so that the result does not depend on its batch."""
        key = digest(self._reference, [(list(row.segment.tokens), list(row.labels)) for row in rows])
        if key not in self._references:
            if not (arrays := self.base.frozen.get(key)):
                self.base.model.use(self.start)
                arrays = {str(index): found for index, found in enumerate(self.base.model.log_probs(rows))}
                self.base.model.use(self.lora)
                self.base.frozen.put(key, arrays)
            self._references[key] = list(arrays.values())
        return self._references[key]

    def _groups(self, terms: Sequence[Term]) -> Iterator[list[Term]]:
        """Under dropout a term is a pass of its own, so that its masks depend on neither the plan nor the ranks."""
        group, tokens, dropout = [terms[0]], tokens_of(terms[0], self.start.dropout), self.start.dropout
        for term in terms[1:]:
            if (tokens := tokens + tokens_of(term, dropout, group[0])) > self.plan.tokens or dropout:
                yield group
                group, tokens = [], tokens_of(term, dropout)
            group.append(term)
        yield group


def _rows(term: Term, frozen: FrozenLayers) -> list[Row]:
    segments = frozen.for_training([sequence.inputs for sequence in term.sequences])
    return [Row(segment, sequence.answer) for segment, sequence in zip(segments, term.sequences, strict=True)]


def _evaluate(terms: list[Term], references: Sequence[LogProbs], log_probs: LogProbs) -> tuple[float, list[np.ndarray]]:
    """The summed loss of the terms, and the weights of all their rows."""
    rest = iter(log_probs)
    found = [
        term.evaluate(list(islice(rest, len(term.sequences))), own) for term, own in zip(terms, references, strict=True)
    ]
    return sum(loss for loss, _ in found), [own for _, weights in found for own in weights]
