"""Dated production outputs, period by period: their rates, their jumps, and the templates that are new."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any, Literal

from harness.data.case import Case
from harness.data.rows.shapes import field_value
from harness.errors import HarnessError
from harness.files import digest
from harness.intervals import ALPHA, Rate, mean_known, wilson
from harness.scoring import Score, Template, find_templates

Length = Literal["day", "week", "month"]
DATE_FIELDS = ("date", "timestamp", "created_at", "created", "time")
METRICS = ("L1", "L2", "any")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.] ?(\d\d?)[-/.] ?(\d\d?)\.?")


@dataclass
class Period:
    name: str
    counts: Counter[str] = field(default_factory=Counter)
    """Of answers, words, numbers, flags, and the answers that have each of METRICS."""
    coverages: list[float] = field(default_factory=list)
    findings: list[tuple[str, str, Score]] = field(default_factory=list)
    new_templates: list[Template] = field(default_factory=list)
    jumps: dict[str, tuple[Rate, float]] = field(default_factory=dict)
    """For each metric that jumped: its rate before, and the corrected p-value."""

    def add(self, case: Case, score: Score, flagged: bool) -> None:
        found = [
            *score.kinds,
            *["any"] * score.faulty,
            *["flagged"] * flagged,
            *["missed"] * (flagged and not score.faulty),
        ]
        self.counts.update(["answers", *found])
        self.counts["words"] += len((case.output or "").split())
        self.counts["numbers"] += sum(check.subject == "number" for check in score.checks)
        if score.coverage is not None:
            self.coverages.append(score.coverage)
        foreign = tuple(statement for statement in score.statements if statement.foreign)
        self.findings.append(
            (case.id, digest(case.evidence), replace(score, checks=score.findings, statements=foreign))
        )

    def rate(self, metric: str) -> Rate:
        return wilson(self.counts[metric], self.counts["answers"])

    @property
    def density(self) -> float | None:
        """Numbers per 100 words."""
        return 100 * self.counts["numbers"] / self.counts["words"] if self.counts["words"] else None

    @property
    def coverage(self) -> float | None:
        return mean_known(self.coverages)

    def to_json(self) -> dict[str, Any]:
        return {
            "period": self.name,
            "cases": self.counts["answers"],
            "rates": {metric: self.rate(metric).value for metric in METRICS},
            "coverage": self.coverage,
            "numbers_per_100_words": self.density,
            "new_templates": [
                {"text": found.text, "share": found.share, "ids": found.ids} for found in self.new_templates
            ],
            "jumps": {metric: {"before": before.value, "p": p} for metric, (before, p) in self.jumps.items()},
            "flagged": self.counts["flagged"],
            "flagged_but_passed": self.counts["missed"],
        }


def judge_periods(answers: Iterable[tuple[Case, Score, bool]], length: Length, date_field: str | None) -> list[Period]:
    """The periods in order, from each answer, its score and whether a user flagged it."""
    found: dict[str, Period] = {}
    for case, score, flagged in answers:
        name = _name(_day(case, date_field), length)
        found.setdefault(name, Period(name)).add(case, score, flagged)
    periods = [found[name] for name in sorted(found)]
    known: set[str] = set()
    for period in periods:
        templates = find_templates(period.findings)
        period.new_templates = [template for template in templates if template.reading not in known]
        known.update(template.reading for template in templates)
    for metric in METRICS:
        for period, before, p in _jumps(periods, metric):
            period.jumps[metric] = before, p
    return periods


def _jumps(periods: list[Period], metric: str) -> Iterator[tuple[Period, Rate, float]]:
    """Fisher's one-sided test of each period against the earlier ones, with Bonferroni's correction.

    A period that jumped stays out of the baseline, so that a lasting rise does not become the new normal.
    """
    from scipy.stats import hypergeom

    tests = len(METRICS) * (len(periods) - 1)
    faults = answers = 0
    for period in periods:
        own, size = period.counts[metric], period.counts["answers"]
        p = tests * float(hypergeom.sf(own - 1, answers + size, faults + own, size)) if answers else 1.0
        if p < ALPHA:
            yield period, wilson(faults, answers), p
        else:
            faults, answers = faults + own, answers + size


def _name(day: date, length: Length) -> str:
    return day.isoformat() if length == "day" else day.strftime("%G-W%V" if length == "week" else "%Y-%m")


def _day(case: Case, date_field: str | None) -> date:
    """The day of a row, in UTC where it names a time zone."""
    names = [date_field] if date_field else DATE_FIELDS
    value = next((value for name in names if (value := field_value(case, name)) not in (None, "")), None)
    if value is None:
        raise HarnessError(
            f"{case.place}: no date in {', '.join(names)}. Add one, or name its column with --date-field."
        )
    text = str(value).strip()
    try:
        if re.fullmatch(r"\d{10}(?:\.\d+)?|\d{13}", text):
            return datetime.fromtimestamp(int(text[:10]), UTC).date()
        if parts := _YEAR_FIRST.match(text):
            text = f"{parts[1]}-{parts[2]:0>2}-{parts[3]:0>2}{text[parts.end() :]}"
        moment = datetime.fromisoformat(re.sub(r" (\d:)", r" 0\1", text).replace(" UTC", "Z"))
        return (moment.astimezone(UTC) if moment.tzinfo else moment).date()
    except (ValueError, OverflowError):
        raise HarnessError(
            f"{case.place}: cannot read the date {str(value)[:40]!r}. Write it year first, as 2026-03-04."
        ) from None
