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
from harness.report.browser import browser_data
from harness.report.validity import validity_checks
from harness.scoring.findings import FAULTS, KINDS
from harness.stats.comparison import Comparison
from harness.stats.tally import Tally

TEMPLATES = Path(__file__).parent / "templates"
FILTERS = ("percent", "points", "count", "counted", "fraction", "interval", "with_interval", "p_value", "p_equals")


def write_page(comparison: Comparison, path: Path) -> None:
    write_text(path, render_page(comparison))


def render_page(comparison: Comparison) -> str:
    environment = Environment(
        loader=FileSystemLoader(TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    environment.filters |= {name: getattr(wording, name) for name in FILTERS}
    environment.globals |= {"charts": charts, "tables": tables, "FAULTS": FAULTS, "KINDS": KINDS}
    environment.globals["template_at"] = lambda path: environment.from_string(path.read_text("utf-8"))
    script = (TEMPLATES / "browser.js").read_text("utf-8")
    run = comparison.run
    return environment.get_template("page.html").render(
        comparison=comparison,
        pair=comparison.pairs[0] if comparison.pairs else None,
        validity_checks=validity_checks(comparison),
        topics=_topics(comparison),
        provenance=[
            (key, ", ".join(map(str, value)) if isinstance(value, list) else str(value))
            for key, value in flattened(run.provenance if run else {}, " · ")
        ],
        recipe=run and json.dumps(run.recipe, indent=2, ensure_ascii=False),
        data=browser_data(comparison),
        style=(TEMPLATES / "style.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _topics(comparison: Comparison) -> dict[str, list[tuple[str, list[Tally]]]]:
    """For each split, its topics with their tally in each of the primary arms, the largest gain first."""
    if not any(result.case.topic for result in comparison.candidate.results):
        return {}
    arms = [comparison.pairs[0].base, comparison.candidate] if comparison.pairs else [comparison.candidate]

    def order(row: tuple[str, list[Tally]]) -> tuple[float, float]:
        rates = [rate.value for tally in row[1] if (rate := tally.rate())]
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
