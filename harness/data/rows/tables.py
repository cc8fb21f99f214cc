"""Rows from Parquet files, spreadsheets, hub data sets and objects in memory, each through its own library."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.data.problems import Problems
from harness.data.rows.formats import HEADER_WITHIN, JSON, Rows, as_objects, known_columns, table_rows
from harness.errors import HarnessError

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*(?::[\w.-]+)?", re.ASCII)
_FILE_SUFFIX = re.compile(r"\.[a-z]{2,7}$", re.IGNORECASE)


def read_parquet(path: Path, problems: Problems) -> Rows:
    import pyarrow
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path) as file:
            rows = (row for batch in file.iter_batches(256) for row in _each_row(batch, str(path)))
            yield from read_memory(rows, str(path), problems)
    except (pyarrow.ArrowException, OSError) as error:
        raise HarnessError(f"{path}: not a whole Parquet file ({error}). Export it again.") from None


def read_spreadsheet(path: Path, columns: Collection[str], problems: Problems) -> Rows:
    """The rows of the sheet whose header shows the most of the known `columns`. Titles may stand above it."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            opened = (book.get_sheet_by_name(name, load_merged_cells=True) for name in book.sheet_names)
            sheets = {sheet.name: _unmerged(sheet) for sheet in opened}
    except (CalamineError, OSError) as error:
        raise HarnessError(f"{path}: not a whole spreadsheet ({error}). Save it again, without a password.") from None
    headers = [
        (known_columns(map(_cell, cells), columns), -at, name)
        for name, sheet in sheets.items()
        for at, cells in enumerate(sheet[:HEADER_WITHIN])
        if any(map(_cell, cells))
    ]
    if not headers:
        return iter(())
    merit, above, chosen = max(headers)
    if rival := next((name for count, _, name in headers if count == merit and name != chosen), None):
        raise HarnessError(f"{path}: the sheets '{rival}' and '{chosen}' both hold rows. Save each as its own file.")
    lines = ((number, [_cell(cell) for cell in cells]) for number, cells in enumerate(sheets[chosen], 1))
    return table_rows((line for line in lines if line[0] > -above), str(path), problems)


def _unmerged(sheet: Any) -> list[list[Any]]:
    """A sheet's cells. One that is merged down several rows, as a topic often is, stands in each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _cell(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def is_hub_name(path: Path) -> bool:
    """Whether this is OWNER/NAME or OWNER/NAME:CONFIG, and not a mistyped path on this machine."""
    name = path.as_posix()
    return bool(_HUB_NAME.fullmatch(name)) and not _FILE_SUFFIX.search(name) and not path.parent.exists()


def load_hub(name: str) -> Mapping[str, Any]:
    """The splits of a data set, from the hub or from its cache."""
    import datasets

    repository, _, config = name.partition(":")
    try:
        return datasets.load_dataset(repository, config or None)
    except Exception as error:
        raise HarnessError(
            f"{name}: is no file, and does not load as a data set of the hub ({' '.join(str(error).split())[:400]}). "
            "Check its spelling. Name a configuration as OWNER/NAME:CONFIG; for a gated set, run `hf auth login`."
        ) from None


@dataclass(frozen=True, eq=False)
class InMemory:
    """Rows that stand where a file would. Messages call the third of them `<NAME>:3`."""

    name: str
    rows: Any

    def __str__(self) -> str:
        return f"<{self.name}>"


def read_memory(rows: Any, name: str, problems: Problems) -> Rows:
    """The rows as a JSONL file of them would give them."""

    def values() -> Iterator[tuple[int, str, Any]]:
        for number, row in enumerate(_each_row(rows, name), 1):
            try:
                text = json.dumps(row, default=_plain)
                yield number, text, JSON.decode(text)
            except (TypeError, ValueError, RecursionError) as error:
                problems.add(f"{name}:{number}", f"the row is not plain data ({error}). Give texts, lists and dicts.")

    return as_objects(values(), name, problems)


def _each_row(rows: Any, name: str) -> Iterable[Any]:
    if hasattr(rows, "with_format"):
        return map(_from_arrow, rows.with_format(None))
    for method in ("to_pylist", "to_dicts"):
        if hasattr(rows, method):
            return map(_from_arrow, getattr(rows, method)())
    if hasattr(rows, "itertuples"):
        if len(twice := rows.columns[rows.columns.duplicated()]):
            raise HarnessError(f"{name}: two columns are named {twice[0]}. Rename one.")
        named = [level for level in rows.index.names if level is not None and level not in rows.columns]
        return (rows.reset_index(named) if named else rows).to_dict("records")
    if isinstance(rows, Mapping | bytes) or not isinstance(rows, Iterable):
        raise HarnessError(
            f"{name}: is of type {type(rows).__name__}. Give a path, a list of dicts, a data frame or a Dataset."
        )
    return rows


def _from_arrow(value: Any, nested: bool = False) -> Any:
    """Arrow gives every table in a column the keys of all the others, so one tool would get another's arguments."""
    if isinstance(value, dict):
        return {key: _from_arrow(item, True) for key, item in value.items() if item is not None or not nested}
    return [_from_arrow(item, True) for item in value] if isinstance(value, list) else value


def _plain(value: Any) -> Any:
    """What JSON has no form for: numpy's values, pandas' missing ones, pydantic's models, bytes, dates."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    for method in ("model_dump", "to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
