"""How well a model's doubt about a number predicts that the scorer finds it unsupported."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.scoring import FAULTS
from harness.stats.intervals import Rate, rate_of
from harness.stats.outcomes import Answer


class Number(NamedTuple):
    text: str
    probability: float
    flagged: bool
    faulty: bool


def numbers_of(answer: Answer) -> Iterator[Number]:
    """The numbers that the confidence guard recorded."""
    recorded = answer.case.extra.get("number_confidence")
    faults = [check for check in answer.score.checks if check.kind in FAULTS and check.subject == "number"]
    for number in recorded if isinstance(recorded, list) else ():
        faulty = any(fault.start < number["end"] and fault.end > number["start"] for fault in faults)
        yield Number(number["text"], number["probability"], number["flagged"], faulty)


@dataclass(frozen=True)
class Prediction:
    numbers: int
    faulty: int
    caught: Rate | None
    """Flagged, among the unsupported numbers."""
    false_alarms: Rate | None
    """Flagged, among the supported numbers."""
    precision: Rate | None
    """Unsupported, among the flagged numbers."""
    auc: float | None
    """The chance that an unsupported number is less probable than a supported one. A coin gets 0.5."""

    def to_json(self) -> dict[str, Any]:
        return {key: value.to_json() if isinstance(value, Rate) else value for key, value in vars(self).items()}


def judge_confidence(answers: Iterable[Answer]) -> Prediction | None:
    numbers = [number for answer in answers for number in numbers_of(answer)]
    if not numbers:
        return None
    bad, good = ([number for number in numbers if number.faulty == faulty] for faulty in (True, False))
    doubts = sorted(number.probability for number in bad)
    wins = sum(bisect_left(doubts, n.probability) + bisect_right(doubts, n.probability) for n in good) / 2
    return Prediction(
        len(numbers),
        len(bad),
        rate_of(number.flagged for number in bad),
        rate_of(number.flagged for number in good),
        rate_of(number.faulty for number in numbers if number.flagged),
        wins / len(bad) / len(good) if bad and good else None,
    )
