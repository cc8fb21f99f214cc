"""The sections on competence and discipline, on guards, and on confidence."""

from collections.abc import Iterator, Sequence
from typing import Any

from harness.stats.comparison import Comparison
from harness.stats.competence import LEVELS, Competence, discipline, judge_competence
from harness.stats.confidence import judge_confidence, numbers_of
from harness.stats.intervals import Rate, rate_of
from harness.stats.outcomes import Answer, JudgedArm
from harness.stats.sections import Section, Table
from harness.stats.wording import MISSING, fraction, percent, with_interval

GROUP = "group"
CHANGES = ("original_output", "withdrawn")


def competence_section(comparison: Comparison) -> Section | None:
    """For cases with calculations among them."""
    arms = [judge_competence(arm) for arm in comparison.arms.values()]
    if not (parsed := arms[0].levels["parsed"]):
        return None
    rows = [
        [arm.name, *(with_interval(arm.levels[level]) for level in LEVELS), with_interval(arm.discipline)]
        for arm in arms
    ]
    note = (
        f"Competence is measured on {parsed.total:,} calculations, which guards leave alone. "
        "Discipline is 1 − the L1 rate under S0."
    )
    table = Table("Calculations and restraint", ["arm", "parsed", "exact", "within 1%", "discipline"], rows, note=note)
    return Section(
        "competence",
        "Competence and discipline",
        [table],
        {arm.name: arm.to_json() for arm in arms},
        view=_points(arms),
    )


def _points(arms: Sequence[Competence]) -> list[dict[str, Any]]:
    """The plot's points, in percent. Arms that lie close together share a label, so that labels do not collide."""
    points: list[dict[str, Any]] = []
    for arm in arms:
        if (close := arm.levels["within_1_percent"]) and arm.discipline:
            point: dict[str, Any] = {
                "name": arm.name,
                "x": 100 * close.value,
                "y": 100 * arm.discipline.value,
                "labels": [],
            }
            near = (p for p in points if p["labels"] and abs(p["x"] - point["x"]) < 20 and abs(p["y"] - point["y"]) < 9)
            next(near, point)["labels"].append(arm.name)
            points.append(point)
    return points


def groups_section(comparison: Comparison) -> Section | None:
    """For cases whose `group` field tells several kinds apart, such as generated inputs and real excerpts."""
    arms = {
        name: arm.tally.by(lambda outcome: str(outcome.case.extra.get(GROUP, "(no group)")))
        for name, arm in comparison.arms.items()
    }
    groups = list(next(iter(arms.values())))
    if not 2 <= len(groups) <= 12:
        return None
    rows = [
        [
            group,
            name,
            f"{len(t):,}",
            *(percent(_value(t.rate(kind))) for kind in ("any", "L1")),
            percent(_value(discipline(t))),
            percent(t.coverage),
        ]
        for group in groups
        for name, tallies in arms.items()
        if (t := tallies.get(group))
    ]
    table = Table("By group", ["group", "arm", "cases", "any fault", "L1", "discipline", "coverage"], rows, labels=2)
    summaries = {name: {group: tally.to_json() for group, tally in tallies.items()} for name, tallies in arms.items()}
    return Section("groups", "Groups", [table], summaries)


def _value(rate: Rate | None) -> float | None:
    return rate.value if rate else None


def guards_section(comparison: Comparison) -> Section | None:
    """What each guarded arm's guards did, beside what they can cost: misbound values and coverage."""
    arms = [arm for arm in comparison.arms.values() if arm.record.guards]
    if not arms:
        return None
    rows, summaries = [], {}
    for arm in arms:
        changed = rate_of(any(key in answer.case.extra for key in CHANGES) for answer in _answers(arm))
        rates = [percent(_value(arm.tally.rate(kind))) for kind in ("L1", "L2", "misbound")]
        shown = fraction(changed) if changed and (changed.count or arm.record.self_graded) else MISSING
        rows.append([arm.name, ", ".join(arm.record.guards), shown, *rates, percent(arm.tally.coverage)])
        summaries[arm.name] = {"names": arm.record.guards, "changed": changed and changed.to_json()}
    note = ""
    if graded := [arm.name for arm in arms if arm.record.self_graded]:
        note = (
            f"The scorer that grades these arms also guards {', '.join(graded)}. A low rate there shows that the guard "
            "ran, not that the text is true: what the scorer misses, both miss."
        )
    header = ["arm", "guards", "answers changed", "L1", "L2", "misbound", "coverage"]
    notes = {(arm.name, answer.case.id): list(traces(answer)) for arm in arms for answer in arm.answers}
    table = Table("What the guards did", header, rows, labels=2, note=note)
    return Section("guards", "Guards", [table], summaries, notes={key: own for key, own in notes.items() if own})


def _answers(arm: JudgedArm) -> list[Answer]:
    return [outcome.answers[0] for outcome in arm.tally.outcomes]


def traces(answer: Answer) -> Iterator[str]:
    """A line for each thing that a guard did to an answer."""
    extra = answer.case.extra
    if extra.get("answered_by") == "base":
        yield "Routed to the base model."
    if "original_output" in extra:
        yield f"Before the guards: {extra['original_output']}"
    if withdrawn := extra.get("withdrawn"):
        yield f"Taken back while decoding: {' | '.join(withdrawn)}"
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
