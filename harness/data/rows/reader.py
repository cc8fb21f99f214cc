"""The one reader: every command gets its cases from here."""

import difflib
import io
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from harness.data.case import Case, Part
from harness.data.problems import Problems
from harness.data.rows.formats import read_rows
from harness.data.rows.shapes import FIELDS, SYNONYMS, RowError, case_from_row
from harness.data.topics import Spellings
from harness.errors import HarnessError

STDIN = "<stdin>"
FOLDER_PARTS: tuple[Part, ...] = ("train", "test", "valid")


def read_cases(
    path: Path | str, columns: Mapping[str, str] | None = None, markers: Sequence[str] = ()
) -> Iterator[Case]:
    """Stream the cases of a file, of an mlx-lm data folder, or of standard input ("-").

    No case follows a bad row: the rest is only checked, and then one error lists every bad row.
    """
    return (case for case, _ in read_records(path, columns, markers))


def read_records(
    path: Path | str, columns: Mapping[str, str] | None = None, markers: Sequence[str] = ()
) -> Iterator[tuple[Case, dict[str, Any]]]:
    """As `read_cases`, with each case's row as it stood in the file."""
    check_columns(columns or {})
    problems, spelling = Problems(), Spellings()
    earlier_ids: set[str] = set()
    for file, part in _files(Path(path)):
        lines: dict[str, int] = {}
        for line, case, row in _read_file(file, part or "row", columns or {}, markers, problems):
            if lines.setdefault(case.id, line) != line:
                problems.add(case.origin, f"the id {case.id!r} is on line {lines[case.id]} too. Give each row its own.")
            if case.topic and spelling(case.topic) != case.topic:
                case = replace(case, topic=spelling(case.topic))
            if part:
                unique = f"{part}/{case.id}" if case.id in earlier_ids else case.id
                case = replace(case, id=unique, part=part)
            if not problems:
                yield case, row
        earlier_ids.update(lines)
    problems.raise_any()
    if not earlier_ids:
        raise HarnessError(f"{STDIN if str(path) == '-' else path}: no rows. Give JSONL, a JSON array, CSV or TSV.")


def check_columns(columns: Mapping[str, str]) -> None:
    for name in columns:
        if name not in FIELDS:
            close = difflib.get_close_matches(name, FIELDS, 1)
            remedy = f"Did you mean '{close[0]}'?" if close else f"The fields are {', '.join(FIELDS)}."
            raise HarnessError(f"'{name}' is not a field; the field comes first, as in topic=category. {remedy}")


def _files(path: Path) -> list[tuple[Path, Part | None]]:
    if not path.is_dir():
        return [(path, None)]
    files = [(path / f"{part}.jsonl", part) for part in FOLDER_PARTS]
    if not any(file.is_file() for file, _ in files):
        raise HarnessError(f"{path}: a folder with no train.jsonl, valid.jsonl or test.jsonl. Name a file in it.")
    return [(file, part) for file, part in files if file.is_file()]


def _read_file(
    path: Path, prefix: str, columns: Mapping[str, str], markers: Sequence[str], problems: Problems
) -> Iterator[tuple[int, Case, dict[str, Any]]]:
    name = STDIN if str(path) == "-" else str(path)
    with _open(path) as file:
        rows = read_rows(file, name, [*FIELDS, *SYNONYMS, *columns.values()], problems)
        for position, (line, row) in enumerate(rows, 1):
            try:
                yield line, case_from_row(row, f"{name}:{line}", columns, markers, f"{prefix}-{position}"), row
            except RowError as error:
                problems.add(f"{name}:{line}", error.problem)


@contextmanager
def _open(path: Path) -> Iterator[IO[str]]:
    is_stdin = str(path) == "-"
    if not is_stdin and not path.exists():
        raise HarnessError(f"{path}: no such file. Check the path.")
    if path.suffix.lower() in (".xlsx", ".xls", ".numbers", ".parquet", ".arrow", ".gz", ".zip"):
        raise HarnessError(f"{path}: {path.suffix} files are not read. Export it as JSONL, or as 'CSV UTF-8'.")
    binary = sys.stdin.buffer if is_stdin else path.open("rb")
    file = io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape", newline="")
    try:
        yield file
    finally:
        file.detach() if is_stdin else file.close()
