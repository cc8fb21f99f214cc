"""The sections on what the guards did, and on how well low confidence predicts a finding."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from harness.intervals import Rate, rate_of
from harness.scoring import FAULTS
from harness.stats.comparison import Comparison
from harness.stats.sections import Section, Table
from harness.stats.tally import Answer, JudgedArm
from harness.wording import MISSING, fraction, percent, with_interval


class Number(NamedTuple):
    text: str
    probability: float
    flagged: bool
    faulty: bool


def numbers_of(answer: Answer) -> Iterator[Number]:
    """The numbers that the confidence guard recorded."""
    faults = [check for check in answer.score.checks if check.kind in FAULTS and check.subject == "number"]
    for number in answer.case.trace.number_confidence or ():
        faulty = any(fault.start < number.end and fault.end > number.start for fault in faults)
        yield Number(number.text, number.probability, number.flagged, faulty)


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


def guards_section(comparison: Comparison) -> Section | None:
    """What each guarded arm's guards did, beside its coverage and each kind of fault."""
    arms = [arm for arm in comparison.arms.values() if arm.record.guards]
    if not arms:
        return None
    rows, summaries = [], {}
    for arm in arms:
        own = [answer.case.trace for answer in _answers(arm)]
        changed = rate_of(trace.original_output is not None or bool(trace.withdrawn) for trace in own)
        rates = [percent(rate.value if (rate := arm.tally.rate(kind)) else None) for kind in FAULTS]
        shown = fraction(changed) if changed and (changed.count or arm.record.self_graded) else MISSING
        rows.append([arm.name, ", ".join(arm.record.guards), shown, *rates, percent(arm.tally.coverage)])
        summaries[arm.name] = {"names": arm.record.guards, "changed": changed and changed.to_json()}
    note = ""
    if graded := [arm.name for arm in arms if arm.record.self_graded]:
        note = (
            f"The scorer that grades these arms also guards {', '.join(graded)}. A low rate there shows that the guard "
            "ran, not that the text is true: what the scorer misses, both miss."
        )
    header = ["arm", "guards", "answers changed", *FAULTS, "coverage"]
    notes = {(arm.name, answer.case.id): list(traces(answer)) for arm in arms for answer in arm.answers}
    table = Table("What the guards did", header, rows, labels=2, note=note)
    return Section("guards", "Guards", [table], summaries, notes={key: own for key, own in notes.items() if own})


def _answers(arm: JudgedArm) -> list[Answer]:
    return [result.answers[0] for result in arm.tally.results]


def traces(answer: Answer) -> Iterator[str]:
    """A line for each thing that a guard did to an answer."""
    trace = answer.case.trace
    if trace.answered_by == "base":
        yield "Routed to the base model."
    if trace.original_output is not None:
        yield f"Before the guards: {trace.original_output}"
    if trace.withdrawn:
        yield f"Taken back while decoding: {' | '.join(trace.withdrawn)}"
    if unsure := [f"{number.text} ({number.probability:.2f})" for number in numbers_of(answer) if number.flagged]:
        yield f"Low confidence: {', '.join(unsure)}"


def confidence_section(comparison: Comparison) -> Section | None:
    guarded = [arm for arm in comparison.arms.values() if "confidence" in arm.record.guards]
    arms = {arm.name: found for arm in guarded if (found := judge_confidence(_answers(arm)))}
    if not arms:
        return None
    rows = [
        [
            name,
            f"{found.faulty:,}/{found.numbers:,}",
            *map(with_interval, (found.caught, found.false_alarms, found.precision)),
            MISSING if found.auc is None else f"{found.auc:.2f}",
        ]
        for name, found in arms.items()
    ]
    header = ["arm", "unsupported numbers", "caught", "false alarms", "precision", "AUC"]
    note = (
        "Caught and false alarms: the shares of the unsupported and of the supported numbers that were flagged as "
        "improbable. AUC: the chance that an unsupported number is less probable than a supported one."
    )
    table = Table("Confidence as a predictor of findings", header, rows, note=note)
    return Section("confidence", "Confidence", [table], {name: found.to_json() for name, found in arms.items()})
