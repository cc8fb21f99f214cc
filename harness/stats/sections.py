"""What a study adds to a comparison: plain data that the summary, the terminal, Markdown and the page all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Table:
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1
    """How many leading columns are names. The others are figures, set flush right."""
    note: str = ""
    page_only: bool = False
    """For a table too long for the terminal and Markdown."""


@dataclass(frozen=True)
class Section:
    name: str
    """Its key in summary.json."""
    title: str
    tables: Sequence[Table] = ()
    arms: Mapping[str, Any] = field(default_factory=dict)
    """JSON for `arms.ARM.NAME`, by arm."""
    pairs: Mapping[tuple[str, str], Any] = field(default_factory=dict)
    """JSON for `NAME` in each of `pairs`, by (base, tuned)."""
    notes: Mapping[tuple[str, str], Sequence[str]] = field(default_factory=dict)
    """Lines to show under an answer in the case browser, by (arm, case id). They are searchable."""
    template: Path | None = None
    """Its own Jinja template for the page, which otherwise shows the tables."""
    view: Any = None
    """Whatever else the section's template needs. With neither this nor tables, the page has no such section."""
    headline: str = ""
    """A conclusion of its own, which stands beside the verdict."""
    summary: Any = None
    """JSON for `NAME` at the top of the summary."""
