"""Turn a caller's arguments into what the commands' own code takes, and its errors into the caller's terms."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from harness.data.rows.tables import InMemory
from harness.errors import HarnessError

_COLUMN_FLAG = re.compile(r"--column (\w+)=(\S+?)(?=[,;.]?(?:\s|$))")
_OTHER_FLAGS = {"--ungrounded": "ungrounded=True", "--trained-on": "trained_on", "--marker": "markers"}


def as_input(data: Any, name: str) -> Path | InMemory:
    return Path(data) if isinstance(data, str | PathLike) else InMemory(name, data)


def as_inputs(data: Any, name: str) -> list[Path | InMemory]:
    """From one path or set of rows, or from a list of either."""
    if data is None or (isinstance(data, tuple | list) and not data):
        return []
    is_list = isinstance(data, tuple | list) and all(map(_is_whole_input, data))
    return [as_input(each, f"{name}-{at}") for at, each in enumerate(data, 1)] if is_list else [as_input(data, name)]


def _is_whole_input(item: Any) -> bool:
    return isinstance(item, str | PathLike | list | tuple) or any(hasattr(item, a) for a in ("columns", "features"))


def as_list(value: Any) -> Sequence[Any]:
    """A lone string or path is a list of one, and not of its letters."""
    return [value] if isinstance(value, str | PathLike) else list(value)


def as_paths(value: Any) -> list[Path]:
    paths = [Path(each) for each in as_list(value)]
    if missing := [path for path in paths if not path.is_file()]:
        raise HarnessError(f"{missing[0]}: no such file. Check the path.")
    return paths


@contextmanager
def python_errors() -> Iterator[None]:
    """Reword a remedy that names a flag, so that it names the keyword."""
    try:
        yield
    except HarnessError as error:
        message = _COLUMN_FLAG.sub(r'columns={"\1": "\2"}', str(error)).replace('"} columns={"', '", "')
        for flag, keyword in _OTHER_FLAGS.items():
            message = message.replace(flag, keyword)
        error.args = (message.replace("--column", "columns"),)
        raise
