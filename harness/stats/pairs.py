"""Every test of one arm against another, corrected for how many tests there are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from harness.stats import inference
from harness.stats.contrasts import CaseContrast, Tested, TopicContrast, contrast_metric, contrast_topics
from harness.stats.tally import METRICS, JudgedArm, Tally

T = TypeVar("T", bound=Tested)
Correction = Literal["holm", "bonferroni"]


@dataclass(frozen=True)
class Pair:
    base: JudgedArm
    tuned: JudgedArm
    splits: Mapping[str, CaseContrast]
    """The primary metric on `all` cases, and on the `unseen`, `unlabelled` and `seen` ones where there are any."""
    topics: TopicContrast | None
    """The primary metric over whole unseen topics."""
    kinds: Mapping[str, CaseContrast]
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
            "kinds": {kind: contrast.to_json() for kind, contrast in self.kinds.items()},
        }


def pair_arms(arms: Sequence[tuple[JudgedArm, JudgedArm]], correction: Correction) -> list[Pair]:
    """Test each (base, tuned). The first pair was chosen beforehand, so only its primary metric goes uncorrected.

    The other pairs' primary metric is corrected for all the pairs, and each kind for all kinds of all pairs.
    """
    pairs = [_pair(base, tuned) for base, tuned in arms]
    if not pairs:
        return []
    splits = {name: _corrected([pair.splits[name] for pair in pairs], correction) for name in pairs[0].splits}
    topics = _corrected([pair.topics for pair in pairs if pair.topics], correction)
    kinds = iter(_corrected([test for pair in pairs for test in pair.kinds.values()], correction))
    pairs = [replace(pair, kinds={kind: next(kinds) for kind in pair.kinds}) for pair in pairs]
    return pairs[:1] + [
        replace(
            pair,
            splits={name: tests[index] for name, tests in splits.items()},
            topics=topics[index] if topics else None,
            family=len(pairs),
        )
        for index, pair in enumerate(pairs[1:], 1)
    ]


def _pair(base: JudgedArm, tuned: JudgedArm) -> Pair:
    before, after = base.tally, tuned.tally
    if not after:
        return Pair(base, tuned, {}, None, {})
    splits = {name: contrast_metric(before.splits[name], tally) for name, tally in after.splits.items()}
    unseen = after.splits.get("unseen")
    has_topics = unseen and any(result.case.topic for result in unseen.results)
    return Pair(
        base,
        tuned,
        splits | {"all": contrast_metric(before, after)},
        contrast_topics(before.splits["unseen"], unseen) if unseen and has_topics else None,
        {kind: contrast_metric(before, after, kind) for kind in METRICS[1:]},
    )


def _corrected(tests: Sequence[T], correction: Correction) -> list[T]:
    adjusted = inference.adjust([test.p for test in tests], correction)
    return [replace(test, p_adjusted=p) for test, p in zip(tests, adjusted, strict=True)]
