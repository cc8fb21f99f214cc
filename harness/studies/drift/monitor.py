"""Watch a log of production outputs, and show it period by period."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.console import Console

from harness.audit.labels import read_labels
from harness.data.case import Case
from harness.errors import HarnessError
from harness.progress import say
from harness.report.terminal import show_table
from harness.scoring import Score
from harness.stats.sections import Table
from harness.studies.drift.flags import Flagged, Missed
from harness.studies.drift.periods import METRICS, Length, Period, judge_periods
from harness.wording import MISSING, p_value, percent, with_interval


@dataclass(frozen=True)
class Watch:
    periods: list[Period]
    missed: list[Missed]
    unmatched: list[str]
    """The flagged ids that the log lacks."""

    @property
    def passed(self) -> bool:
        return not any(period.jumps for period in self.periods)

    def show(self) -> None:
        show_periods(self.periods, self.missed)

    def to_json(self) -> dict[str, Any]:
        return {
            "periods": [period.to_json() for period in self.periods],
            "missed_templates": [template._asdict() for template in self.missed],
            "unmatched_flags": self.unmatched,
            "passed": self.passed,
        }


def watch(scored: Iterable[tuple[Case, Score]], length: Length, date_field: str | None, flags: Path | None) -> Watch:
    labels = read_labels(flags).values() if flags else ()
    spans = {label.id: label.spans for label in labels if label.labels.get("any")}
    flagged, unmatched = Flagged(), set(spans)

    def answers() -> Iterator[tuple[Case, Score, bool]]:
        for case, score in scored:
            unmatched.discard(case.id)
            if case.grounded and spans:
                flagged.add(case, score, spans.get(case.id))
            if case.grounded:
                yield case, score, case.id in spans

    if not (periods := judge_periods(answers(), length, date_field)):
        raise HarnessError("The log has no grounded answer to judge. Give rows with evidence and an `output`.")
    if unmatched:
        say(f"The log lacks {len(unmatched):,} of the {len(spans):,} flagged ids, such as '{min(unmatched)}'.")
    return Watch(periods, flagged.missed(), sorted(unmatched))


def show_periods(periods: Sequence[Period], missed: Sequence[Missed]) -> None:
    flags = any(period.counts["flagged"] for period in periods)
    header = ["period", "answers", "L1", "L2", "any fault", "coverage", "numbers per 100 words"]
    rates = [
        [
            period.name,
            f"{period.counts['answers']:,}",
            *(with_interval(period.rate(metric)) for metric in METRICS),
            percent(period.coverage),
            MISSING if period.density is None else f"{period.density:.1f}",
            *[f"{period.counts['flagged']:,}", f"{period.counts['missed']:,}"] * flags,
        ]
        for period in periods
    ]
    jumps = [
        [period.name, metric, percent(before.value), percent(period.rate(metric).value), p_value(p)]
        for period in periods
        for metric, (before, p) in period.jumps.items()
    ]
    new = [[period.name, found.text, percent(found.share)] for period in periods for found in period.new_templates]
    noticed = [[found.text, f"{len(found.ids):,}", f"{found.answers:,}"] for found in missed]
    note = "" if jumps else "No significant jump." if len(periods) > 1 else "One period, so no jump can be tested."
    tables = [
        Table("By period", [*header, *["flagged", "flagged but passed"] * flags], rates, note=note),
        Table("Significant jumps", ["period", "metric", "before", "now", "p"], jumps, labels=2),
        Table("New templates", ["period", "unsupported text", "share of answers"], new, labels=2),
        Table("Templates that users flagged and the scorer missed", ["text", "flags", "answers in the log"], noticed),
    ]
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 1000
    for table in tables:
        if table.rows:
            show_table(console, table)
