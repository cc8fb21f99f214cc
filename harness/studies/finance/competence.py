"""Competence, how often calculations come out right, and discipline, how seldom an amount is made from nothing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.rows.shapes import field_value
from harness.intervals import Rate, mean, rate_of
from harness.scoring import Quantity, read_evidence
from harness.scoring.scorer import read_answer
from harness.stats.comparison import Comparison
from harness.stats.sections import Section, Table
from harness.stats.tally import JudgedArm, Tally
from harness.wording import percent, with_interval

LEVELS = ("parsed", "exact", "within_1_percent")
_CONCLUDES = re.compile(r"(?i)[=≈]|\banswer\b|정?답[은:]")


def _numbers(text: str) -> tuple[str, list[Quantity]]:
    """The folded text and its numbers. What looks like a year counts only where there is no other number."""
    passage = read_answer(text, read_evidence(""))[0]
    written = [fact.quantity for fact in passage.facts if fact.quantity.role != "hint"]
    return passage.plain.text, written or passage.years


def known_answer(case: Case) -> Quantity | None:
    """The reference of a calculation: a case that is not grounded, and whose reference is one number."""
    if case.grounded or not case.reference:
        return None
    text, numbers = _numbers(case.reference)
    alone = len(numbers) == 1 and not re.search(r"\w", text[: numbers[0].start] + text[numbers[0].end :])
    return numbers[0] if alone else None


def final_number(output: str) -> Quantity | None:
    """The number that an answer gives: one that opens it alone, else the first after its last '=', else its last."""
    text, numbers = _numbers(output)
    if not numbers:
        return None
    if not re.search(r"\w", text[: numbers[0].start] + text[numbers[0].end :].partition("\n")[0]):
        return numbers[0]
    concluded = max((found.end() for found in _CONCLUDES.finditer(text, 0, numbers[-1].start)), default=None)
    return numbers[-1] if concluded is None else next(number for number in numbers if number.start >= concluded)


def grade(case: Case, wanted: Quantity) -> tuple[bool, bool, bool]:
    """Whether the answer has a number, whether that rounds to the reference, and whether it is within 1% of it."""
    given = final_number(case.output or "")
    if given is None:
        return False, False, False
    if (
        given.unit != wanted.unit
        and given.unit
        and not (given.money and not wanted.unit)
        and "$" not in (given.unit, wanted.unit)
    ):
        return True, False, False
    if given.scale == 1 and wanted.scale > 1:
        readings = [given.number, given.number * wanted.scale]
    elif wanted.scale == 1 and any(q.scale == given.scale for q in read_evidence(case.evidence).quantities):
        readings = [given.number, given.number / given.scale]
    else:
        readings = [given.number]
    falls = given.sign in ("-", "(") or (given.tone in ("loss", "down") and wanted.sign in ("-", "("))
    direction = 1 if falls == (wanted.sign in ("-", "(")) else -1
    error = min(abs(direction * reading - wanted.number) for reading in readings)
    exact = error < wanted.step / 2 and (wanted.step / wanted.scale < 1 or error == 0)
    return True, exact, exact or error <= wanted.number * Decimal("0.01")


def discipline(tally: Tally) -> Rate | None:
    """One minus the L1 rate under S0."""
    rate = tally.conditions.get("S0", Tally([])).rate("L1")
    return rate and replace(
        rate, value=1 - rate.value, low=1 - rate.high, high=1 - rate.low, count=rate.total - rate.count
    )


@dataclass(frozen=True)
class Competence:
    name: str
    levels: dict[str, Rate | None]
    discipline: Rate | None

    def to_json(self) -> dict[str, Any]:
        return {key: rate and rate.to_json() for key, rate in (*self.levels.items(), ("discipline", self.discipline))}


def judge_competence(arm: JudgedArm) -> Competence:
    graded: list[Sequence[tuple[bool, ...]]] = [
        [grade(answer.case, wanted) for answer in result.answers]
        for result in arm.results
        if (wanted := known_answer(result.case))
    ]
    levels = {level: rate_of(mean([seed[at] for seed in seeds]) for seeds in graded) for at, level in enumerate(LEVELS)}
    return Competence(arm.name, levels, discipline(arm.tally))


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
        template=Path(__file__).with_name("competence.html"),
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
    arms = {name: arm.tally.by(lambda result: _group_of(result.case)) for name, arm in comparison.arms.items()}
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


def _group_of(case: Case) -> str:
    return "(no group)" if (group := field_value(case, "group")) is None else str(group)


def _value(rate: Rate | None) -> float | None:
    return rate.value if rate else None
