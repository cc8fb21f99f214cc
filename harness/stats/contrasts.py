"""Two arms on the same cases: what changed, case by case and topic by topic. Negative means fewer."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.intervals import ALPHA, Estimate, Rate, exact_sum, mean, paired_change, wilson
from harness.stats import inference
from harness.stats.tally import Tally, topic_of

SMALL_SAMPLE, SMALL_CLUSTER = 15, 4
"""So few cases in such small topics cannot measure their clustering, and the exact test is cautious enough alone."""


@dataclass(frozen=True)
class Tested:
    change: Estimate
    p: float
    p_adjusted: float
    """`p` after correction for the other tests in its family. This is the one held against 0.05."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "change", inference.agreeing(self.change, self.p_adjusted))

    @property
    def fell(self) -> bool:
        return self.p_adjusted < ALPHA and self.change.value < 0

    @property
    def rose(self) -> bool:
        return self.p_adjusted < ALPHA and self.change.value > 0

    def to_json(self) -> dict[str, Any]:
        return {"change": self.change.to_json(), "p": self.p, "p_adjusted": self.p_adjusted}


@dataclass(frozen=True)
class CaseContrast(Tested):
    base: Rate
    tuned: Rate
    fixed: int
    broken: int
    whole: bool
    """Whether every case is a plain yes or no, as it is with one seed. Only then are there 2x2 tables."""
    mcnemar_p: float
    """The exact test's own p. `p` is larger where the cases' clusters disagree."""

    def to_json(self) -> dict[str, Any]:
        result = {"base": self.base.to_json(), "tuned": self.tuned.to_json(), "fixed": self.fixed}
        result |= {"broken": self.broken, **super().to_json(), "mcnemar_p": self.mcnemar_p}
        if self.whole:
            result["chi_square"], result["chi_square_p"] = inference.mcnemar_chi_square(self.fixed, self.broken)
            result["fisher_p"] = inference.fisher(round(self.base.count), round(self.tuned.count), self.base.total)
        return result


def contrast_cases(base: Sequence[float], tuned: Sequence[float], *groupings: Sequence[object]) -> CaseContrast:
    """Compare a yes-or-no outcome (or its share of the seeds) on at least one case, by exact McNemar.

    With seeds the test takes the discordant counts of an average seed, so that seeds add no cases. Each grouping
    gives the cases' clusters. The change must then also pass a cluster-robust t test over each.
    """
    changes = [after - before for before, after in zip(base, tuned, strict=True)]
    falls, rises = _falls_and_rises(changes)
    p = exact = inference.mcnemar(falls, rises)
    change = paired_change(falls, rises, len(changes))
    for clusters in filter(_are_clusters, groupings if falls or rises else ()):
        error, units = inference.clustered_error(changes, clusters)
        robust = inference.t_interval(change.value, error, units)
        change = Estimate(change.value, min(change.low, robust.low), max(change.high, robust.high))
        p = max(p, inference.t_test(change.value, error, units))
    return CaseContrast(
        change=change,
        p=p,
        p_adjusted=p,
        base=wilson(exact_sum(base), len(base)),
        tuned=wilson(exact_sum(tuned), len(tuned)),
        fixed=sum(change < 0 for change in changes),
        broken=sum(change > 0 for change in changes),
        whole={*base, *tuned} <= {0, 1},
        mcnemar_p=exact,
    )


def _are_clusters(clusters: Sequence[object]) -> bool:
    sizes = Counter(clusters).values()
    return 1 < len(sizes) < len(clusters) and (len(clusters) > SMALL_SAMPLE or max(sizes) > SMALL_CLUSTER)


def contrast_metric(base: Tally, tuned: Tally, metric: str = "any") -> CaseContrast:
    """Cases cluster by topic, and by fold, since a fold's cases share their adapter's luck."""
    before, after = ([result.share(metric) for result in tally.results] for tally in (base, tuned))
    return contrast_cases(before, after, [result.cluster for result in tuned.results], _folds(base, tuned))


def _folds(base: Tally, tuned: Tally) -> list[str]:
    pairs = zip(base.results, tuned.results, strict=True)
    return [str(before.case.fold if after.case.fold is None else after.case.fold) for before, after in pairs]


@dataclass(frozen=True)
class TopicContrast(Tested):
    """With folds, `p` is the larger of the two tests below, and the interval is the one over folds."""

    changes: Mapping[str, float]
    topic_p: float
    fold_p: float | None
    folds: int

    @property
    def improved(self) -> int:
        return sum(change < 0 for change in self.changes.values())

    @property
    def worsened(self) -> int:
        return sum(change > 0 for change in self.changes.values())

    def to_json(self) -> dict[str, Any]:
        counts = {"topics": len(self.changes), "improved": self.improved, "worsened": self.worsened}
        tests = {"sign_flip_p": self.topic_p, "folds": self.folds, "fold_p": self.fold_p}
        return counts | super().to_json() | tests | {"changes": dict(self.changes)}


def contrast_topics(base: Tally, tuned: Tally, metric: str = "any") -> TopicContrast:
    """Compare a rate with each topic as one observation, since cases of a topic succeed and fail together.

    Topics of one fold also share their adapter's luck, so with folds the gain must hold over the folds' means too.
    """
    by_topic: dict[str, list[float]] = defaultdict(list)
    fold_of = {}
    for before, after, fold in zip(base.results, tuned.results, _folds(base, tuned), strict=True):
        topic = after.cluster if after.case.topic else topic_of(after.case)
        by_topic[topic].append(after.share(metric) - before.share(metric))
        fold_of[topic] = fold
    changes = {topic: mean(values) for topic, values in sorted(by_topic.items())}
    by_fold = defaultdict(list)
    for topic, change in changes.items():
        by_fold[fold_of[topic]].append(change)

    values = list(changes.values())
    centre, topic_p, fold_p = mean(values), inference.sign_flip(values), None
    error, units = inference.standard_error(values), len(values)
    if len(by_fold) > 1:
        # Few folds can agree by chance, so their error is never taken to be less than the topics'.
        error, units = max(error, inference.standard_error([mean(fold) for fold in by_fold.values()])), len(by_fold)
        fold_p = inference.t_test(centre, error, units)
    # Topics that all change alike give a t interval of no width, so they are then counted as cases would be.
    interval = (
        inference.t_interval(centre, error, units) if error else paired_change(*_falls_and_rises(values), len(values))
    )
    p = max(topic_p, fold_p or 0.0)
    return TopicContrast(interval, p, p, changes, topic_p, fold_p, len(by_fold))


def _falls_and_rises(changes: Sequence[float]) -> tuple[float, float]:
    return exact_sum(max(-change, 0) for change in changes), exact_sum(max(change, 0) for change in changes)
