"""The sections on competence and discipline, and on groups of cases."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from harness.intervals import Rate
from harness.stats.comparison import Comparison
from harness.stats.sections import Section, Table
from harness.studies.finance.competence import LEVELS, Competence, discipline, judge_competence
from harness.wording import percent, with_interval

GROUP = "group"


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
    arms = {
        name: arm.tally.by(lambda result: str(result.case.extra.get(GROUP, "(no group)")))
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
