"""Studies. Each is a folder that owns its cases, settings, metrics and report sections, and defines `STUDY`."""

import importlib
import pkgutil
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from pathlib import Path

    from harness.data.case import Case
    from harness.data.rows.sources import RowGenerator
    from harness.scoring import Score
    from harness.settings import Settings
    from harness.stats.comparison import Comparison
    from harness.stats.sections import Section


class LogReport(Protocol):
    """What `harness score --by` prints."""

    @property
    def passed(self) -> bool: ...

    def to_json(self) -> dict[str, Any]: ...

    def show(self) -> None: ...


@dataclass(frozen=True)
class Study:
    """What a study adds. Every part is optional."""

    table: "tuple[str, type[Settings]] | None" = None
    """The name and the type of its table in a recipe."""
    generators: "Mapping[str, RowGenerator]" = field(default_factory=dict)
    """Sources of rows, by the name that a recipe gives as `generate`."""
    cases: "Callable[[Sequence[Case], Any, int], list[Case]] | None" = None
    """Where the recipe has its table: the cases to answer, from the evaluation cases, that table and the seed."""
    variant_of: "Callable[[Case], str | None] | None" = None
    """For a stored row that `cases` made as a copy of another, that case's id."""
    sections: "Sequence[Callable[[Comparison], Section | None]]" = ()
    """Its parts of the summary, the terminal and the page. Each returns None where it does not apply."""
    monitor: "Callable[[Iterable[tuple[Case, Score]], Any, str | None, Path | None], LogReport] | None" = None
    """Reports on a scored log, given the period, the dates' column and a file of users' flags."""


@cache
def all_studies() -> list[Study]:
    """The study of each folder here, so that deleting a folder removes it."""
    return [importlib.import_module(f"{__name__}.{folder.name}").STUDY for folder in pkgutil.iter_modules(__path__)]
