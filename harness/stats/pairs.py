"""Every test of one arm against another, corrected for how many tests there are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeVar

from harness.stats import inference
from harness.stats.contrasts import CaseContrast, Tested, TopicContrast, contrast_metric, contrast_topics
from harness.stats.tally import METRICS, JudgedArm, Tally, answered_by

T = TypeVar("T", bound=Tested)
Correction = Literal["holm", "bonferroni"]


@dataclass(frozen=True)
class Pair:
    base: JudgedArm
    tuned: JudgedArm
    splits: Mapping[str, CaseContrast] = field(default_factory=dict)
    """Faulty answers on `all` cases, and on the `unseen`, `unlabelled` and `seen` ones where there are any."""
    topics: TopicContrast | None = None
    """Faulty answers over whole unseen topics."""
    unusable: Mapping[str, CaseContrast] = field(default_factory=dict)
    """Answers that are faulty or off-task, on the same splits. A win goes by these."""
    unusable_topics: TopicContrast | None = None
    answered: Mapping[str, CaseContrast] = field(default_factory=dict)
    """Faulty answers on the cases of each split that the base really answered, where there are any."""
    kinds: Mapping[str, CaseContrast] = field(default_factory=dict)
    """Each kind of finding, on all cases."""
    family: int = 1
    """How many pairs the primary metric's p-values are corrected for."""

    def tallies(self, split: str) -> tuple[Tally, Tally]:
        base, tuned = self.base.tally, self.tuned.tally
        return (base, tuned) if split == "all" else (base.splits[split], tuned.splits[split])

    def to_json(self) -> dict[str, Any]:
        return {
            "base": self.base.name,
            "tuned": self.tuned.name,
            "splits": {split: contrast.to_json() for split, contrast in self.splits.items()},
            "unseen_topics": self.topics and self.topics.to_json(),
            "unusable": {
                "splits": {split: contrast.to_json() for split, contrast in self.unusable.items()},
                "unseen_topics": self.unusable_topics and self.unusable_topics.to_json(),
            },
            "answered": {split: contrast.to_json() for split, contrast in self.answered.items()},
            "kinds": {kind: contrast.to_json() for kind, contrast in self.kinds.items()},
        }


def pair_arms(arms: Sequence[tuple[JudgedArm, JudgedArm]], correction: Correction) -> list[Pair]:
    """Test each (base, tuned). The first pair was chosen beforehand, so only its primary metric goes uncorrected.

    The other pairs' primary metric is corrected for all the pairs, and each kind for all kinds of all pairs.
    """
    pairs = [_pair(base, tuned) for base, tuned in arms]
    kinds = iter(_corrected([test for pair in pairs for test in pair.kinds.values()], correction))
    pairs = [replace(pair, kinds={kind: next(kinds) for kind in pair.kinds}) for pair in pairs]

    def among_pairs(index: int, name: str, split: str | None = None) -> Any:
        tests = [getattr(pair, name).get(split) if split else getattr(pair, name) for pair in pairs]
        adjusted = inference.adjust([test.p if test else 1.0 for test in tests], correction)
        return tests[index] and replace(tests[index], p_adjusted=adjusted[index])

    def corrected(index: int, pair: Pair) -> Pair:
        changed: dict[str, Any] = {name: among_pairs(index, name) for name in ("topics", "unusable_topics")}
        for name in ("splits", "unusable", "answered"):
            changed[name] = {split: among_pairs(index, name, split) for split in getattr(pair, name)}
        return replace(pair, **changed, family=len(pairs))

    return [corrected(index, pair) if index else pair for index, pair in enumerate(pairs)]


def _pair(base: JudgedArm, tuned: JudgedArm) -> Pair:
    pair = Pair(base, tuned)
    if not tuned.tally:
        return pair
    tallies = {split: pair.tallies(split) for split in (*tuned.tally.splits, "all")}
    answered = {split: answered_by(*both) for split, both in tallies.items()}
    has_topics = "unseen" in tallies and any(result.case.topic for result in tallies["unseen"][1].results)
    return replace(
        pair,
        splits={split: contrast_metric(*both) for split, both in tallies.items()},
        topics=contrast_topics(*tallies["unseen"]) if has_topics else None,
        unusable={split: contrast_metric(*both, "unusable") for split, both in tallies.items()},
        unusable_topics=contrast_topics(*tallies["unseen"], "unusable") if has_topics else None,
        answered={split: contrast_metric(*both) for split, both in answered.items() if both[0]},
        kinds={kind: contrast_metric(*tallies["all"], kind) for kind in METRICS[1:]},
    )


def _corrected(tests: Sequence[T], correction: Correction) -> list[T]:
    adjusted = inference.adjust([test.p for test in tests], correction)
    return [replace(test, p_adjusted=p) for test, p in zip(tests, adjusted, strict=True)]
