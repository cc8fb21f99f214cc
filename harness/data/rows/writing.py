"""Write cases as files that both harness and mlx-lm read, without ever replacing the input."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.rows.reader import FOLDER_PARTS
from harness.data.rows.shapes import chat_row
from harness.errors import HarnessError
from harness.files import write_rows


def part_files(folder: Path) -> list[Path]:
    return [folder / f"{part}.jsonl" for part in FOLDER_PARTS]


def check_free(outputs: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """Refuse to replace an input at all, and any other file unasked."""
    read = [file for path in inputs for file in (part_files(path) if path.is_dir() else [path]) if file.exists()]
    for path in outputs:
        if path.is_dir():
            raise HarnessError(f"{path}: is a folder. Name a file to write.")
        if path.exists() and any(path.samefile(file) for file in read):
            raise HarnessError(f"{path}: is the input, which is never changed. Write somewhere else.")
        if path.exists() and not overwrite:
            raise HarnessError(f"{path}: exists already. Write somewhere else, or replace it with --overwrite.")


def write_folder(folder: Path, train: Sequence[Case], validation: Sequence[Case], evaluation: Sequence[Case]) -> None:
    """An mlx-lm data folder."""
    parts = {"train": train, "valid": [replace(case, split=None) for case in validation], "test": evaluation}
    write_parts(folder, {name: [chat_row(replace(case, part=None)) for case in own] for name, own in parts.items()})


def write_parts(folder: Path, parts: Mapping[str, Sequence[Mapping[str, Any]]]) -> None:
    """A part with no rows has no file, since mlx-lm fails on an empty one."""
    for path in part_files(folder):
        if rows := parts[path.stem]:
            write_rows(path, rows)
        else:
            path.unlink(missing_ok=True)
