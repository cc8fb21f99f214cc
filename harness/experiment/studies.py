"""Where the studies join an experiment. No other core module knows of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.rows.sources import RowGenerator
from harness.errors import HarnessError
from harness.scoring import Score
from harness.settings import Settings
from harness.stats.comparison import Comparison
from harness.stats.sections import Section
from harness.studies import LogReport, all_studies


def study_tables() -> dict[str, type[Settings]]:
    return dict(study.table for study in all_studies() if study.table)


def row_generators() -> dict[str, RowGenerator]:
    return {name: generator for study in all_studies() for name, generator in study.generators.items()}


def study_cases(cases: Sequence[Case], tables: Mapping[str, Any], seed: int) -> list[Case]:
    """The cases to answer, as the studies whose tables the recipe has make them."""
    for study in all_studies():
        if study.cases and study.table and (settings := tables.get(study.table[0])):
            cases = study.cases(cases, settings, seed)
    return list(cases)


def with_variant(case: Case) -> Case:
    """A stored case, marked if a study made it as a copy of another."""
    for study in all_studies():
        if study.variant_of and (original := study.variant_of(case)):
            return replace(case, variant_of=original)
    return case


def study_sections(comparison: Comparison) -> list[Section]:
    return [section for study in all_studies() for build in study.sections if (section := build(comparison))]


def monitor(scored: Iterable[tuple[Case, Score]], period: str, date_field: str | None, flags: Path | None) -> LogReport:
    for study in all_studies():
        if study.monitor:
            return study.monitor(scored, period, date_field, flags)
    raise HarnessError("No study that reports by period is installed. Leave out --by.")
