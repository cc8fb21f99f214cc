"""The tables of a log that was scored by period."""

from collections.abc import Sequence

from rich.console import Console

from harness.report.terminal import show_table
from harness.stats.sections import Table
from harness.stats.wording import MISSING, p_value, percent, with_interval
from harness.studies.drift.flags import Missed
from harness.studies.drift.periods import METRICS, Period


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
