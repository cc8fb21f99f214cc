"""The one reader: every command gets its cases from here."""

import io
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from harness.data.case import Case, Part
from harness.data.problems import Problems, name_places
from harness.data.rows import tables
from harness.data.rows.contents import WHOLE_PROMPT
from harness.data.rows.fields import ROLES, Fields, RowError, check_columns
from harness.data.rows.formats import Rows, read_rows
from harness.data.rows.shapes import PARTS, case_from_fields, is_generated
from harness.data.rows.tables import InMemory, read_memory
from harness.data.topics import Spellings
from harness.errors import HarnessError
from harness.progress import say
from harness.runs import is_run
from harness.wording import counted

STDIN = "<stdin>"
FOLDER_PARTS: tuple[Part, ...] = ("train", "test", "valid")


def read_cases(
    path: Path | str | InMemory,
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    *,
    quiet: bool = False,
) -> Iterator[Case]:
    """Stream the cases of a file, an mlx-lm data folder, a hub data set, standard input ("-") or rows in memory.

    No case follows a bad row: the rest is only checked, and then one error lists every bad row. Otherwise one line on
    standard error says which fields were taken for what, unless `quiet`.
    """
    return (case for case, _ in read_records(path, columns, markers, quiet=quiet))


def read_records(
    path: Path | str | InMemory,
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    *,
    quiet: bool = False,
) -> Iterator[tuple[Case, dict[str, Any]]]:
    """As `read_cases`, with each case's row as it stood in the file."""
    path, columns = path if isinstance(path, InMemory) else Path(path), columns or {}
    check_columns(columns)
    problems, spelling, taken = Problems(), Spellings(), _Taken()
    stored = isinstance(path, Path) and _is_stored(path) and set(columns) <= {"id", "topic"}
    earlier_ids: set[str] = set()
    for name, part, rows in _inputs(path, [*ROLES, *columns.values()], problems):
        lines: dict[str, int] = {}
        for position, (line, row) in enumerate(rows, 1):
            try:
                fields = Fields(row, columns, stored or is_generated(row, columns))
                case = case_from_fields(fields, f"{name}:{line}", markers, f"{part or 'row'}-{position}")
            except RowError as error:
                problems.add(f"{name}:{line}", error.problem)
                continue
            taken.add(fields, case)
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
        taken.check(problems)
    problems.raise_any()
    name = STDIN if str(path) == "-" else str(path)
    if not earlier_ids:
        formats = " Give JSONL, a JSON array, CSV, TSV, Parquet or a spreadsheet." * isinstance(path, Path)
        raise HarnessError(f"{name}: no rows.{formats}")
    if not (stored or quiet):
        say(f"{name}: {taken}")


class _Taken:
    """Which columns the rows gave for what."""

    def __init__(self) -> None:
        purposes = ("prompt", "evidence", "answer", "reference", "topic")
        self._columns: dict[str, dict[str, None]] = {purpose: {} for purpose in purposes}
        self._places: dict[tuple[str, str], list[str]] = {}
        self._reasoned = 0
        self._bare: list[str] = []

    def add(self, fields: Fields, case: Case) -> None:
        self._reasoned += bool(case.reasoning)
        if fields.taken["evidence"] == [WHOLE_PROMPT]:
            self._bare.append(case.origin)
        for purpose, columns in fields.taken.items():
            self._columns[purpose].update(dict.fromkeys(columns))
            if purpose in ("answer", "reference"):
                self._places.setdefault((purpose, columns[0]), []).append(case.origin)

    def check(self, problems: Problems) -> None:
        """Refuse the rows of one file whose gold text would be scored, because they lack the model's field."""
        for (purpose, column), places in self._places.items():
            for place in places if purpose == "answer" and ("reference", column) in self._places else ():
                problems.add(
                    place,
                    f"`{column}` would be the answer here, and is the reference in other rows. Give this row the "
                    f"model's answer too (null for none), or take it for all with --column output={column}.",
                )
        self._places.clear()

    def __str__(self) -> str:
        parts = [f"{purpose} = {' + '.join(columns) or 'none'}" for purpose, columns in self._columns.items()]
        text = f"{', '.join(parts)}."
        if self._bare and len(self._columns["evidence"]) > 1:
            text += f" No evidence but the prompt: {counted(len(self._bare), 'row')}, at {name_places(self._bare, 3)}."
        if self._reasoned:
            text += f" The reasoning of {counted(self._reasoned, 'row')} is neither scored nor trained on."
        return text


def _is_stored(path: Path) -> bool:
    """Whether harness wrote this file, as a run's answers or rows, or as the rows beside an adapter."""
    in_run = is_run(path.parent) or (path.parent.name == "data" and is_run(path.parent.parent))
    if not (path.suffix == ".jsonl" and path.is_file() and (in_run or path.name.endswith(".trained-on.jsonl"))):
        return False
    with path.open("rb") as file:
        return file.read(7) == b'{"id": ' and b', "messages": [' in file.readline()


class _Input(NamedTuple):
    name: str
    part: Part | None
    rows: Rows


def _inputs(path: Path | InMemory, known: Collection[str], problems: Problems) -> list[_Input]:
    if isinstance(path, InMemory):
        if isinstance(path.rows, Mapping) and path.rows and path.rows.keys() <= PARTS.keys():
            return _splits(str(path), path.rows, problems)
        return [_Input(str(path), None, read_memory(path.rows, str(path), problems))]
    if tables.is_hub_name(path):
        return _splits(path.as_posix(), tables.load_hub(path.as_posix()), problems)
    if not path.is_dir():
        return [_Input(STDIN if str(path) == "-" else str(path), None, _rows(path, known, problems))]
    files = {part: file for part in FOLDER_PARTS if (file := path / f"{part}.jsonl").is_file()}
    if not files:
        raise HarnessError(
            f"{path}: a folder with no train.jsonl, valid.jsonl or test.jsonl. Name a file of rows in it. "
            "(`run`, `train`, `split`, `lint` and `build` also take a folder of Markdown notes.)"
        )
    return [_Input(str(file), part, _rows(file, known, problems)) for part, file in files.items()]


def _splits(name: str, splits: Mapping[str, Any], problems: Problems) -> list[_Input]:
    """A data set with one split is rows to be split, whatever that split is called."""
    if len(splits) == 1:
        return [_Input(name, None, read_memory(rows, name, problems)) for rows in splits.values()]
    if len({PARTS.get(split) for split in splits} - {None}) < len(splits):
        raise HarnessError(
            f"{name}: its splits ({', '.join(splits)}) are not train, validation and test. "
            "Download the Parquet files that you mean, and name those."
        )
    places = {split: f"{name}/{split}" for split in splits}
    return [_Input(place, PARTS[split], read_memory(splits[split], place, problems)) for split, place in places.items()]


def _rows(path: Path, known: Collection[str], problems: Problems) -> Rows:
    is_stdin, suffix = str(path) == "-", path.suffix.lower()
    if not is_stdin and not path.exists():
        raise HarnessError(f"{path}: no such file. Check the path.")
    if suffix in (".numbers", ".arrow", ".gz", ".zip"):
        raise HarnessError(f"{path}: {path.suffix} files are not read. Export it as JSONL, or as 'CSV UTF-8'.")
    if suffix == ".parquet":
        yield from tables.read_parquet(path, problems)
    elif suffix in tables.SPREADSHEETS:
        yield from tables.read_spreadsheet(path, known, problems)
    else:
        binary = sys.stdin.buffer if is_stdin else path.open("rb")
        file = io.TextIOWrapper(binary, "utf-8-sig", "surrogateescape", newline="")
        try:
            yield from read_rows(file, STDIN if is_stdin else str(path), known, problems)
        finally:
            file.detach() if is_stdin else file.close()
