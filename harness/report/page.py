"""The report: one HTML file that needs no network, in which users' text is only ever text."""

import base64
import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from harness import wording
from harness.files import write_text
from harness.report import charts, tables
from harness.report.browser import address, browser_data
from harness.report.validity import validity_checks
from harness.scoring.findings import FAULTS, KINDS, OFF_TASK, OUTCOMES
from harness.stats.comparison import Comparison
from harness.stats.tally import JudgedArm, Tally

TEMPLATES = Path(__file__).parent / "templates"
SCRIPTS = ("dom", "data", "labels", "filters", "answer", "case", "list", "navigation", "keys")
"""The files in templates/browser, which run in this order as one module."""
STYLES = ("page", "browser")
FILTERS = ("percent", "points", "count", "counted", "fraction", "interval", "with_interval", "p_value", "p_equals")


def write_page(comparison: Comparison, path: Path) -> None:
    write_text(path, render_page(comparison))


def render_page(comparison: Comparison) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {name: getattr(wording, name) for name in FILTERS}
    environment.globals |= {"charts": charts, "tables": tables, "address": address}
    environment.globals |= {"FAULTS": FAULTS, "KINDS": KINDS, "OFF_TASK": OFF_TASK, "OUTCOMES": OUTCOMES}
    environment.globals["template_at"] = lambda path: environment.from_string(path.read_text("utf-8"))
    script = "\n".join((TEMPLATES / "browser" / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
    run = comparison.run
    return environment.get_template("page.html").render(
        comparison=comparison,
        pair=comparison.pairs[0] if comparison.pairs else None,
        validity_checks=validity_checks(comparison),
        topics=_topics(comparison),
        folds=_folds(comparison),
        provenance=[
            (key, ", ".join(map(str, value)) if isinstance(value, list) else str(value))
            for key, value in flattened(run.provenance if run else {}, " · ")
        ],
        recipe=run and json.dumps(run.recipe, indent=2, ensure_ascii=False),
        data=browser_data(comparison),
        style="\n".join((TEMPLATES / f"{name}.css").read_text("utf-8") for name in STYLES),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _primary_arms(comparison: Comparison) -> list[JudgedArm]:
    return [comparison.pairs[0].base, comparison.candidate] if comparison.pairs else [comparison.candidate]


def _folds(comparison: Comparison) -> list[tuple[str, list[Tally]]]:
    """Each fold with its tally in each of the primary arms. An arm that was not trained has no folds of its own."""
    arms = _primary_arms(comparison)
    cases = [result.case for arm in arms for result in arm.tally.results]
    folds = {case.id: str(case.fold) for case in cases if case.fold is not None}
    tallies = [arm.tally.by(lambda result: folds.get(result.case.id, "")) for arm in arms]
    return [(fold, [own[fold] for own in tallies]) for fold in sorted(set(folds.values()), key=lambda n: (len(n), n))]


def _topics(comparison: Comparison) -> dict[str, list[tuple[str, list[Tally]]]]:
    """For each split, its topics with their tally in each of the primary arms, the largest gain first."""
    if not any(result.case.topic for result in comparison.candidate.results):
        return {}
    arms = _primary_arms(comparison)

    def order(row: tuple[str, list[Tally]]) -> tuple[float, float]:
        rates = [tally.share("unusable") for tally in row[1]]
        return rates[-1] - rates[0], rates[-1]

    return {
        split: sorted(
            ((topic, [arm.tally.splits[split].topics[topic] for arm in arms]) for topic in tally.topics), key=order
        )
        for split, tally in comparison.candidate.tally.splits.items()
    }


def flattened(table: Mapping[str, Any], separator: str = ".", prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of nested tables, under its whole key."""
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from flattened(value, separator, f"{prefix}{key}{separator}")
        else:
            yield f"{prefix}{key}", value
