"""What an arm did on each case, averaged over its seeds, and what that adds up to."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from harness.data.case import Case
from harness.intervals import Rate, mean, mean_known, rate_of
from harness.runs import Arm
from harness.scoring.findings import FORM, KINDS, Score

METRICS = ("any", *KINDS)
_STEM = re.compile(r"\b(?:([가-힣]{2})|([^\W\d_]{5}))")
"""The start of a word that is long enough to carry meaning."""


@dataclass(frozen=True, slots=True)
class Answer:
    case: Case
    score: Score


@dataclass(frozen=True, slots=True)
class CaseResult:
    """One arm on one case. Each figure is the mean over the arm's seeds, so a seed never adds a case."""

    answers: tuple[Answer, ...]
    shares: Mapping[str, float]
    """For each metric that occurred, and for `degenerate`, the share of the seeds in which it did."""
    coverage: float | None
    sentences: float
    cited_sentences: float
    numbers: float
    supported: float
    """Numbers, dates and claims that the evidence supports."""

    @property
    def case(self) -> Case:
        return self.answers[0].case

    @property
    def condition(self) -> str:
        return self.answers[0].score.condition

    def share(self, metric: str) -> float:
        return self.shares.get(metric, 0.0)


def case_result(answers: Sequence[Answer]) -> CaseResult:
    scores = [answer.score for answer in answers]
    found = Counter(metric for score in scores for metric in _metrics(score))
    return CaseResult(
        answers=tuple(answers),
        shares={metric: count / len(scores) for metric, count in found.items()},
        coverage=mean_known(score.coverage for score in scores),
        sentences=mean([score.sentences for score in scores]),
        cited_sentences=mean([score.cited_sentences for score in scores]),
        numbers=mean([sum(check.subject == "number" for check in score.checks) for score in scores]),
        supported=mean([_supported(answer) for answer in answers]),
    )


def _metrics(score: Score) -> list[str]:
    groups = {"any": score.faulty, "degenerate": not score.kinds.isdisjoint(FORM)}
    return [*score.kinds, *(name for name, found in groups.items() if found)]


def _supported(answer: Answer) -> int:
    """Where nothing can be checked, speaking of the evidence at all counts as one claim, and "No comment" as none."""
    case, score = answer.case, answer.score
    claims = sum(not check.kind and check.subject in ("number", "date", "claim") for check in score.checks)
    if claims or score.coverage is not None:
        return claims
    known, said = (
        {word[0] or word[1] for word in _STEM.findall(text.casefold())} for text in (case.evidence, case.output or "")
    )
    return int(len(known & said) >= (2 if len(known) > 3 else 1))


@dataclass(frozen=True)
class Tally:
    """An arm's figures on a set of cases."""

    results: Sequence[CaseResult]

    def __len__(self) -> int:
        return len(self.results)

    def rate(self, metric: str = "any") -> Rate | None:
        return rate_of(result.share(metric) for result in self.results)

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
        return {
            "cases": len(self),
            "rates": {metric: rate and rate.value for metric, rate in rates.items()},
            "intervals": {metric: rate and [rate.low, rate.high] for metric, rate in rates.items()},
            "coverage": self.coverage,
            "cited_sentences": self.cited,
            "numbers": self.numbers,
        }


def is_graded(case: Case) -> bool:
    """A calculation's answer is not meant to stand in its input, and a probed copy would count its case twice."""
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

    @cached_property
    def tally(self) -> Tally:
        """The cases that the rates and the verdict go by."""
        return Tally([result for result in self.results if is_graded(result.case)])

    @property
    def answers(self) -> list[Answer]:
        """The first seed's answers: those of ARM.jsonl."""
        return [result.answers[0] for result in self.results]

    @cached_property
    def seeds(self) -> list[Tally]:
        """Those cases, as each seed answered them."""
        if len(self.record.files) == 1:
            return [self.tally]
        by_seed = zip(*(result.answers for result in self.tally.results), strict=True)
        return [Tally([case_result([answer]) for answer in answers]) for answers in by_seed]


def judged_arm(name: str, seeds: Iterable[Sequence[Answer]], record: Arm) -> JudgedArm:
    """An arm from each seed's answers to the same cases."""
    return JudgedArm(name, [case_result(answers) for answers in zip(*seeds, strict=True)], record)
