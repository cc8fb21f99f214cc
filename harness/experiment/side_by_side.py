"""Two runs side by side: each one's result, the settings that differ, and a verdict if they answered the same cases."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.errors import HarnessError
from harness.report.page import flattened
from harness.runs import Run
from harness.scoring import OUTCOMES
from harness.stats.comparison import Comparison
from harness.stats.pairing import align
from harness.stats.sections import Section, Table
from harness.stats.settings import CompareSettings
from harness.stats.tally import JudgedArm
from harness.wording import MISSING, percent


def side_by_side(runs: Mapping[str, Comparison], settings: CompareSettings) -> Comparison:
    """Compare the arm that each run was for, by the last run's gates."""
    arms = {name: _as_arm(name, each) for name, each in runs.items()}
    try:
        arms, note = (
            _in_one_order(arms),
            "The runs were chosen after their results were known, which overstates a gain.",
        )
        paired = True
    except HarnessError:
        paired = False
        note = "These runs answered different cases, so no test compares them. Repeat one with the other's split."
    last = list(runs.values())[-1]
    return Comparison(arms, settings, last.limits, flags=last.flags, sections=_sections(runs, note), paired=paired)


def _run(comparison: Comparison) -> Run:
    assert comparison.run
    return comparison.run


def _as_arm(name: str, comparison: Comparison) -> JudgedArm:
    arm, folder = comparison.candidate, _run(comparison).folder
    return replace(arm, name=name, record=replace(arm.record, files=[str(folder / file) for file in arm.record.files]))


def _in_one_order(arms: Mapping[str, JudgedArm]) -> dict[str, JudgedArm]:
    rows = align([(name, [result.case for result in arm.results]) for name, arm in arms.items()])
    order, first = {row[0].id: at for at, row in enumerate(rows)}, next(iter(arms.values()))
    ordered = {
        name: replace(arm, results=sorted(arm.results, key=lambda result: order[result.case.id]), units=first.units)
        for name, arm in arms.items()
    }
    if len({tuple((each.case.split, each.case.topic) for each in arm.results) for arm in ordered.values()}) > 1:
        raise HarnessError("The runs divide their cases differently.")
    return ordered


def _sections(runs: Mapping[str, Comparison], note: str) -> Sequence[Section]:
    recipes = {name: dict(flattened(_run(each).recipe)) for name, each in runs.items()}
    keys = dict.fromkeys(key for recipe in recipes.values() for key in recipe)
    values = {key: {name: recipe.get(key) for name, recipe in recipes.items()} for key in keys}
    differing = {key: own for key, own in values.items() if len(set(map(_shown, own.values()))) > 1}
    results = {name: _result(each) for name, each in runs.items()}
    rows = [
        [name, own["arm"], own["verdict"] or MISSING, own["split"], f"{own['cases']:,}"]
        + [percent(share) for share in own["outcomes"].values()]
        for name, own in results.items()
    ]
    changes = [[key, *map(_shown, own.values())] for key, own in differing.items()]
    changes = changes or [["(none)", *(MISSING for _ in runs)]]
    tables = [
        Table("Each run against its own base", ["run", "arm", "verdict", "split", "cases", *OUTCOMES], rows, 4),
        Table("Settings that differ", ["setting", *runs], changes, len(runs) + 1),
    ]
    return [Section("runs", "The runs", tables, headline=note, summary={"results": results, "settings": differing})]


def _result(comparison: Comparison) -> dict[str, Any]:
    tally = comparison.candidate.tally
    split, tally = next(iter(tally.splits.items()), ("all", tally))
    result = {"arm": comparison.candidate.name, "verdict": comparison.verdict, "split": split, "cases": len(tally)}
    return result | {"outcomes": {outcome: tally.share(outcome) for outcome in OUTCOMES}}


def _shown(value: object) -> str:
    return MISSING if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
