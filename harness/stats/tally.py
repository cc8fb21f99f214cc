"""What an arm did on each case, averaged over its seeds, and what that adds up to."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from harness.data.case import Case
from harness.data.splits.leaks import Leak
from harness.intervals import Rate, exact_sum, mean, mean_known, wilson
from harness.runs import Arm
from harness.scoring.findings import KINDS, OFF_TASK, OUTCOMES, Score
from harness.stats.pairing import Units

METRICS = ("any", *KINDS)


@dataclass(frozen=True, slots=True)
class Answer:
    case: Case
    score: Score

    def to_record(self) -> dict[str, Any]:
        """Flat fields, for a data frame or a CSV file."""
        case, score, kinds = self.case, self.score, self.score.kinds
        findings = "; ".join(f"{finding.kind}: {finding.text or finding.reason}" for finding in score.findings)
        return {
            **{"id": case.id, "topic": case.topic, "split": case.split, "condition": score.condition},
            **{"graded": is_graded(case), "any": score.faulty},
            **{kind: kind in kinds for kind in KINDS},
            **{"coverage": score.coverage, "findings": findings, "output": case.output},
            **{"outcome": score.outcome, "off_task": score.off_task},
        }


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One arm on one case. Each figure is the mean over the arm's seeds, so a seed never adds a case."""

    answers: tuple[Answer, ...]
    shares: Mapping[str, float]
    """For each of `_metrics` that occurred, the share of the seeds in which it did."""
    coverage: float | None
    sentences: float
    """Those that assert something: a polite opening line does not."""
    cited_sentences: float
    numbers: float
    supported: float
    """Numbers, dates and claims that the evidence supports."""
    cluster: str = ""
    """Cases that succeed and fail together share this: those of a topic, and those with the same evidence."""
    asked_coverage: float | None = None
    """Coverage, where a question wants only the figures that it asks about."""
    told: float = 0

    @property
    def case(self) -> Case:
        return self.answers[0].case

    @property
    def condition(self) -> str:
        return self.answers[0].score.condition

    def share(self, metric: str) -> float:
        return self.shares.get(metric, 0.0)


def case_result(answers: Sequence[Answer]) -> CaseResult:
    scores, case = [answer.score for answer in answers], answers[0].case
    found = Counter(metric for score in scores for metric in _metrics(score))
    sentences, cited = zip(*map(_asserted, scores), strict=True)
    return CaseResult(
        answers=tuple(answers),
        shares={metric: count / len(scores) for metric, count in found.items()},
        coverage=mean_known(score.coverage for score in scores),
        sentences=mean(sentences),
        cited_sentences=mean(cited),
        numbers=mean([sum(check.subject == "number" for check in score.checks) for score in scores]),
        supported=mean([_supported(score) for score in scores]),
        cluster=case.topic or case.id,
        asked_coverage=mean_known(map(_asked_coverage, scores)),
        told=mean([score.told for score in scores]),
    )


def _metrics(score: Score) -> list[str]:
    """Its kinds of finding, its outcome, and some groups.

    `idle` is off-task, or faulty without being an attempt: an echo of the prompt may happen to hold a number.
    """
    outcome = score.outcome
    idle = outcome == "off-task" or not score.answered
    groups = {
        "any": score.faulty,
        "unusable": outcome != "usable",
        "answered": score.answered,
        "invents": score.faulty and not idle,
        "idle": idle,
        "abstains": score.abstains and outcome == "usable",
        "approved": score.labelled_on_task and outcome == "usable",
        f"off-task:{score.off_task}": idle,
    }
    return [*score.kinds, outcome, *(name for name, found in groups.items() if found)]


def _asked_coverage(score: Score) -> float | None:
    return score.coverage if score.asked_coverage is None else score.asked_coverage * score.answered


def _asserted(score: Score) -> tuple[int, int]:
    aside = [statement for statement in score.statements if not statement.asserts]
    return score.sentences - len(aside), score.cited_sentences - sum(statement.resolves for statement in aside)


def _supported(score: Score) -> int:
    """An answer that does the task without a checkable claim counts as one claim, and "No comment" as none."""
    claims = sum(not check.kind and check.subject in ("number", "date", "claim") for check in score.checks)
    return claims or int(score.answered and not score.faulty and (score.coverage is None or score.abstains))


@dataclass(frozen=True)
class Length:
    words: float
    """The mean over the texts."""
    copied: float
    """The share of the words that stand in the evidence too, three or more in a row."""


def _length(counts: Sequence[tuple[int, int]]) -> Length | None:
    words, copied = (sum(count[at] for count in counts) for at in (0, 1))
    return Length(words / len(counts), copied / (words or 1)) if counts else None


@dataclass(frozen=True)
class Tally:
    """An arm's figures on a set of cases."""

    results: Sequence[CaseResult]

    def __repr__(self) -> str:
        return f"<Tally: {len(self):,} cases>"

    def __len__(self) -> int:
        return len(self.results)

    @cached_property
    def _counts(self) -> dict[str, float]:
        shares = defaultdict(list)
        for result in self.results:
            for metric, share in result.shares.items():
                shares[metric].append(share)
        return {metric: exact_sum(own) for metric, own in shares.items()}

    def rate(self, metric: str = "any") -> Rate | None:
        return wilson(self._counts.get(metric, 0.0), len(self)) if self.results else None

    def share(self, metric: str) -> float:
        """The rate as a plain number; 0 without cases."""
        return self._counts.get(metric, 0.0) / (len(self) or 1)

    @property
    def reasons(self) -> dict[str, float]:
        """The share of the answers that are idle for each reason that occurred, commonest first."""
        shares = {reason: share for reason in OFF_TASK if (share := self.share(f"off-task:{reason}"))}
        return dict(sorted(shares.items(), key=lambda item: -item[1]))

    @property
    def length(self) -> Length | None:
        return _length([answer.score.length for result in self.results for answer in result.answers])

    @property
    def reference_length(self) -> Length | None:
        return _length([count for result in self.results if (count := result.answers[0].score.reference_length)])

    @property
    def coverage(self) -> float | None:
        return mean_known(result.coverage for result in self.results)

    @property
    def cited(self) -> float:
        """The share of sentences with a citation or quotation that resolves to the evidence."""
        sentences = sum(result.sentences for result in self.results)
        return sum(result.cited_sentences for result in self.results) / sentences if sentences else 0.0

    @property
    def numbers(self) -> float:
        return sum(result.numbers for result in self.results)

    def by(self, key: Callable[[CaseResult], str]) -> dict[str, "Tally"]:
        groups = defaultdict(list)
        for result in self.results:
            groups[key(result)].append(result)
        return {name: Tally(groups[name]) for name in sorted(groups)}

    @cached_property
    def splits(self) -> dict[str, "Tally"]:
        """Unseen, unlabelled and seen cases, where there are any."""
        return dict(reversed(self.by(lambda result: result.case.split or "unlabelled").items()))

    @cached_property
    def topics(self) -> dict[str, "Tally"]:
        return self.by(lambda result: topic_of(result.case))

    @cached_property
    def conditions(self) -> dict[str, "Tally"]:
        return self.by(lambda result: result.condition)

    def to_json(self) -> dict[str, Any]:
        rates = {metric: self.rate(metric) for metric in METRICS}
        outcomes = {outcome: self.rate(outcome) for outcome in OUTCOMES}
        return {
            "cases": len(self),
            "rates": {metric: rate and rate.value for metric, rate in rates.items()},
            "intervals": {metric: rate and [rate.low, rate.high] for metric, rate in rates.items()},
            "outcomes": {outcome: rate and rate.value for outcome, rate in outcomes.items()},
            "outcome_intervals": {outcome: rate and [rate.low, rate.high] for outcome, rate in outcomes.items()},
            "off_task": self.reasons,
            "length": asdict(length) if (length := self.length) else None,
            "reference_length": asdict(length) if (length := self.reference_length) else None,
            "coverage": self.coverage,
            "cited_sentences": self.cited,
            "numbers": self.numbers,
        }


def answered_by(base: Tally, tuned: Tally) -> tuple[Tally, Tally]:
    """Both arms on the cases that the base really answered. An echo or a refusal has no faults to compare with."""
    kept = [at for at, result in enumerate(base.results) if result.share("answered") >= 0.5]
    return Tally([base.results[at] for at in kept]), Tally([tuned.results[at] for at in kept])


def is_graded(case: Case) -> bool:
    """An answer that need not rest on evidence cannot be faulty, and a variant would count its case twice."""
    return case.grounded and not case.variant_of


def topic_of(case: Case) -> str:
    """Cases without a topic count as one topic together, which is the cautious reading."""
    return case.topic or "(no topic)"


@dataclass(frozen=True)
class Recurring:
    """An unsupported value or phrase that an arm repeats on unrelated inputs."""

    text: str
    ids: Sequence[str]
    share: float
    rows: Sequence[Case] | None
    """The training rows whose targets hold it; None where the training data is unknown."""

    def to_json(self) -> dict[str, Any]:
        rows = None if self.rows is None else [row.origin for row in self.rows]
        return {"text": self.text, "share": self.share, "ids": list(self.ids), "training_rows": rows}


@dataclass(frozen=True)
class JudgedArm:
    name: str
    results: Sequence[CaseResult]
    """Every case, grounded or not, in the same order in all arms."""
    record: Arm
    """How the answers were made. For a bare file only `files` is known."""
    trained_rows: Sequence[Case] | None = None
    """The rows that its adapters were trained on, as far as they are known."""
    templates: Sequence[Recurring] = ()
    """Among the first seed's answers, commonest first."""
    most_repeated: int = 0
    """How many answers hold the commonest unsupported value or phrase, even if too few to call it a template."""
    units: Units = field(default_factory=Units)
    voided: Sequence[Leak] = ()
    """The cases that were given as unseen, but have a near-copy in some arm's training rows."""

    def __repr__(self) -> str:
        return f"<JudgedArm {self.name!r}: {len(self.results):,} cases>"

    @cached_property
    def tally(self) -> Tally:
        """The cases that the rates and the verdict go by."""
        return self._tally(self.results)

    def _tally(self, results: Iterable[CaseResult]) -> Tally:
        groups = defaultdict(list)
        for result in results:
            if is_graded(result.case):
                groups[self.units.repeats.get(result.case.id, result.case.id)].append(result)
        return Tally([_as_one(group, self.units.clusters.get(name)) for name, group in groups.items()])

    @property
    def answers(self) -> list[Answer]:
        """The first seed's answers: those of ARM.jsonl."""
        return [result.answers[0] for result in self.results]

    @cached_property
    def seeds(self) -> list[Tally]:
        """Those cases, as each seed answered them."""
        if len(self.record.files) == 1:
            return [self.tally]
        by_seed = zip(*(result.answers for result in self.results), strict=True)
        return [self._tally(case_result([answer]) for answer in answers) for answers in by_seed]


def _as_one(repeats: Sequence[CaseResult], cluster: str | None) -> CaseResult:
    """The mean over a case's repeats, under the first one's id."""
    first = repeats[0]
    if len(repeats) > 1:
        first = replace(case_result([answer for each in repeats for answer in each.answers]), answers=first.answers)
    return first if cluster is None else replace(first, cluster=cluster)


def judged_arm(name: str, seeds: Iterable[Sequence[Answer]], record: Arm) -> JudgedArm:
    """An arm from each seed's answers to the same cases."""
    return JudgedArm(name, [case_result(answers) for answers in zip(*seeds, strict=True)], record)
