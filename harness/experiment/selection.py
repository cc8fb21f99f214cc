"""Choose among checkpoints by their usable share on validation topics, which are neither trained on nor unseen."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from harness.backends.protocol import Lora
from harness.data.case import Case
from harness.data.score import score_case
from harness.data.splits.holdout import shuffled, topic_sizes
from harness.data.splits.leaks import find_leaks
from harness.data.topics import topic_key
from harness.errors import HarnessError
from harness.generation.local import LocalGenerator
from harness.intervals import mean_known
from harness.progress import say
from harness.scoring import OUTCOMES, Vocabulary
from harness.training.loop import Curves
from harness.wording import percent

FEWEST_TOPICS = 3
COVERAGE_LOST = 0.10
"""A checkpoint that covers this much less than another may be usable only for saying less, and is not chosen."""


def set_topics_aside(cases: Sequence[Case], wanted: int | None) -> tuple[list[Case], list[Case]]:
    """The cases to train on, and those of the validation topics. Rows that give these away are left out."""
    sizes = topic_sizes(cases)
    if wanted and wanted >= len(sizes):
        raise HarnessError(f"teach.validation_topics is {wanted}, of {len(sizes)} training topics. Lower it.")
    count = wanted if wanted is not None else 0 if len(sizes) < FEWEST_TOPICS else min(max(len(sizes) // 5, 1), 12)
    small = [topic for topic in shuffled(sizes, 0) if wanted or sizes[topic] <= len(cases) / 3]
    validation = [case for case in cases if topic_key(case.topic or "") in small[:count]]
    left_out = {case.id for case in validation} | {leak.row.id for leak in find_leaks(cases, validation)}
    trained = [case for case in cases if case.id not in left_out]
    return (trained, validation) if trained else (list(cases), [])


@dataclass(frozen=True)
class Checkpoint:
    name: str
    changes: dict[str, Any]
    """The swept settings that it was trained with."""
    lora: Lora
    curves: Curves
    outcomes: dict[str, float] = field(default_factory=dict)
    coverage: float | None = None


class Selector:
    """With no cases, the latest checkpoint is the best."""

    def __init__(self, generator: LocalGenerator, cases: Sequence[Case], vocabulary: Vocabulary) -> None:
        self.generator, self.cases, self.vocabulary = generator, cases, vocabulary
        self.checkpoints: list[Checkpoint] = []

    def judge(self, checkpoint: Checkpoint) -> None:
        if self.cases:
            generator = replace(
                self.generator.with_adapter(checkpoint.lora, self.generator.targets), title="validation"
            )
            scores = [score_case(case, self.vocabulary) for case in generator.generate(self.cases)]
            counts = Counter(score.outcome for score in scores)
            outcomes: dict[str, float] = {outcome: counts[outcome] / len(scores) for outcome in OUTCOMES}
            checkpoint = replace(checkpoint, outcomes=outcomes, coverage=mean_known(each.coverage for each in scores))
            shares = ", ".join(f"{percent(share)} {outcome}" for outcome, share in outcomes.items())
            say(f"On validation topics after step {len(checkpoint.curves.losses):,} ({checkpoint.name}): {shares}.")
        self.checkpoints.append(checkpoint)

    def ranked(self, last: int = 0) -> list[Checkpoint]:
        """The last few checkpoints, or all, the best first. Ties go to fewer faults, then to the later one."""
        offered = self.checkpoints[-last:][::-1]
        fullest = max(each.coverage or 0 for each in offered if self._is_contender(each, offered))

        def merit(each: Checkpoint) -> tuple[bool, float, float]:
            keeps_coverage = (each.coverage or 0) >= fullest - COVERAGE_LOST
            return keeps_coverage, each.outcomes.get("usable", 0), -each.outcomes.get("faulty", 0)

        return sorted(offered, key=merit, reverse=True)

    @staticmethod
    def _is_contender(checkpoint: Checkpoint, offered: Sequence[Checkpoint]) -> bool:
        """One that recites its evidence covers everything, so only those near the best usable share set the bar."""
        return checkpoint.outcomes.get("usable", 0) >= 0.75 * max(each.outcomes.get("usable", 0) for each in offered)

    @property
    def best(self) -> Checkpoint:
        return self.ranked()[0]

    def to_json(self) -> list[dict[str, Any]]:
        best = self.best
        return [
            {"name": each.name, "step": len(each.curves.losses), "cases": len(self.cases)}
            | {"outcomes": each.outcomes, "coverage": each.coverage, "chosen": each is best}
            for each in self.checkpoints
        ]
