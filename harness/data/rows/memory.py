"""Rows that a program holds: dicts, a data frame, an Arrow table or a `datasets.Dataset`."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from harness.data.problems import Problems
from harness.data.rows.formats import JSON, Rows, as_objects
from harness.errors import HarnessError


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
        return rows.with_format(None)
    for method in ("to_pylist", "to_dicts"):
        if hasattr(rows, method):
            return getattr(rows, method)()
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


def _plain(value: Any) -> Any:
    """What JSON has no form for: numpy's values, pandas' missing ones, pydantic's models, dates."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("model_dump", "to_dict", "tolist"):
        if hasattr(value, method):
            return getattr(value, method)()
    return str(value)
