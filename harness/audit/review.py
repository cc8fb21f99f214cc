"""Which answers a person should look at, and which labels belong to which answers."""

import random
from collections.abc import Iterable, Iterator, Mapping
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


def choose(scored: list[tuple[ArmCase, Score]], count: int, seed: int) -> Iterator[tuple[ArmCase, Score]]:
    """The worst third, the best third and a random third, shuffled so that the order gives nothing away."""

    def badness(at: int) -> tuple[int, int]:
        score = scored[at][1]
        return sum(check.kind in FAULTS for check in score.checks), -len(score.checks)

    rng, third = random.Random(seed), min(count, len(scored)) // 3
    ranked = sorted(range(len(scored)), key=badness)
    middle = ranked[third : len(ranked) - third]
    chosen = [*ranked[:third], *ranked[len(ranked) - third :], *rng.sample(middle, min(count - 2 * third, len(middle)))]
    rng.shuffle(chosen)
    return (scored[at] for at in chosen)
