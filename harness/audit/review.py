"""Which answers a person should look at, and which labels belong to which answers."""

import random
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from harness.audit.labels import Key, Label, read_kinds
from harness.data.case import Case
from harness.scoring import FAULTS, Score


class ArmCase(NamedTuple):
    arm: str | None
    case: Case


def label_of(answer: ArmCase, labels: Mapping[Key, Label]) -> Mapping[str, bool] | None:
    """The label from the label file, unless the answer has changed since; or else the row's own `labels`."""
    arm, case = answer
    label = labels.get((arm, case.id)) or labels.get((None, case.id))
    if label and label.describes(case.output or ""):
        return label.labels
    return read_kinds(case.extra["labels"], case.place) if isinstance(case.extra.get("labels"), dict) else None


def sample(answers: Iterable[ArmCase], size: int, seed: int) -> list[ArmCase]:
    """An even random sample of a stream."""
    rng, kept = random.Random(seed), []
    for count, answer in enumerate(answers):
        if count < size:
            kept.append(answer)
        elif (at := rng.randint(0, count)) < size:
            kept[at] = answer
    return kept


def choose(
    scored: list[tuple[ArmCase, Score]], count: int, seed: int, *, only_random: bool = False
) -> list[tuple[ArmCase, Score, bool]]:
    """A random third, then the worst and the best of the rest, shuffled so that the order gives nothing away.

    Each comes with whether it was drawn at random.
    """

    def badness(at: int) -> tuple[int, int]:
        score = scored[at][1]
        return sum(check.kind in FAULTS for check in score.checks), -len(score.checks)

    rng, count = random.Random(seed), min(count, len(scored))
    third = 0 if only_random else count // 3
    drawn = set(rng.sample(range(len(scored)), count - 2 * third))
    ranked = sorted(set(range(len(scored))) - drawn, key=badness)
    chosen = [*sorted(drawn), *ranked[:third], *ranked[len(ranked) - third :]]
    rng.shuffle(chosen)
    return [(*scored[at], at in drawn) for at in chosen]
