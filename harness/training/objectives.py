"""What training minimises, as a function of the log-probabilities of answer tokens. It serves every backend.

To add an objective, write a function that makes a case's `Term`, list it in `OBJECTIVES`, and name it in
`ObjectiveName`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np

from harness.backends.examples import Example
from harness.errors import HarnessError
from harness.training.settings import TrainSettings

LogProbs = Sequence[np.ndarray]
"""For each sequence of a term, the log-probability of each token of its answer."""


@dataclass(frozen=True)
class Term:
    """One case's part of the loss. A step's loss is the sum of its terms' losses over the sum of their counts."""

    sequences: list[Example]
    """What the model scores, in one pass."""
    weights: list[np.ndarray]
    """The part of the loss that is linear: the weight of each answer token's cross-entropy."""
    count: float
    extra: Callable[[LogProbs, LogProbs], tuple[float, list[float]]] | None = None
    """The rest. From the log-probabilities under the adapter and under the one that training started from, it gives
    a loss, and for each sequence that loss's derivative by the sequence's summed cross-entropy."""

    def evaluate(self, log_probs: LogProbs, reference: LogProbs) -> tuple[float, list[np.ndarray]]:
        """The loss, and the weight of each token's cross-entropy in its gradient."""
        loss = -sum(float(own @ found.astype(np.float64)) for own, found in zip(self.weights, log_probs, strict=True))
        if not self.extra:
            return loss, self.weights
        more, derivatives = self.extra(log_probs, reference)
        return loss + more, [own + derivative for own, derivative in zip(self.weights, derivatives, strict=True)]


Objective = Callable[[Example, Example | None, TrainSettings], Term]
"""From a target and the rejected answer, if there is one."""


def cross_entropy(target: Example, rejected: Example | None, settings: TrainSettings) -> Term:
    """The mean over every answer token of a step."""
    return Term([target], [np.ones(len(target.answer))], len(target.answer))


def dpo(target: Example, rejected: Example | None, settings: TrainSettings) -> Term:
    """Sigmoid DPO (Rafailov et al., 2023) plus the target's mean cross-entropy (Pang et al., 2024), by case."""
    likelihood = np.full(len(target.answer), settings.likelihood / len(target.answer))
    if not rejected:
        if not settings.likelihood:
            raise HarnessError("has no rejected answer, so it teaches nothing. Give it one, or raise train.likelihood.")
        return Term([target], [likelihood], 1)

    def preference(log_probs: LogProbs, reference: LogProbs) -> tuple[float, list[float]]:
        chosen, worse = (np.sum(now - then, dtype=np.float64) for now, then in zip(log_probs, reference, strict=True))
        margin = settings.beta * (chosen - worse)
        derivative = settings.beta * float(np.exp(-np.logaddexp(0, margin)))
        return float(np.logaddexp(0, -margin)), [derivative, -derivative]

    return Term([target, rejected], [likelihood, np.zeros(len(rejected.answer))], 1, preference)


def corrections(target: Example, rejected: Example | None, settings: TrainSettings) -> Term:
    """Cross-entropy on the tokens in which the target differs from the rejected answer; without one, on them all.

    Where the target only leaves something out, the token that follows the gap counts.
    """
    if not rejected:
        return cross_entropy(target, None, settings)
    weights = np.zeros(len(target.answer))
    for kind, other, _, start, end in SequenceMatcher(
        None, rejected.answer, target.answer, autojunk=False
    ).get_opcodes():
        if kind != "equal":
            while start < len(weights) - 1 and target.answer[start : start + 1] == rejected.answer[other : other + 1]:
                start, end, other = start + 1, end + 1, other + 1  # Slide to where the two part.
            weights[min(start, len(weights) - 1) : max(end, start + 1)] = 1
    first, last = np.flatnonzero(weights)[[0, -1]]  # What comes before is context, and what comes after is not needed.
    span = Example(target.prompt + target.answer[:first], target.answer[first : last + 1])
    return Term([span], [weights[first : last + 1]], float(weights.sum()))


OBJECTIVES: dict[str, Objective] = {"cross_entropy": cross_entropy, "dpo": dpo, "corrections": corrections}
