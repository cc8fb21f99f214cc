"""Atomic writes and content hashes."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import IO, Any

from harness.errors import HarnessError


@contextmanager
def atomic(path: Path, *, durable: bool = True) -> Iterator[IO[bytes]]:
    """Open a file that replaces `path` whole when the block ends, or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def exclusive(lock: Path, busy: str) -> Iterator[None]:
    """Hold a lock that dies with its process, or say that another holds it."""
    from filelock import FileLock, Timeout

    lock.parent.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(lock, timeout=2).acquire()  # The worker of a command that was just killed needs a moment.
    except Timeout:
        raise HarnessError(f"{busy}. Wait for it to end, or choose another folder.") from None
    with held:
        yield


def write_text(path: Path, text: str) -> None:
    with atomic(path) as file:
        file.write(text.encode())


def write_json(path: Path, value: object) -> None:
    write_text(path, json.dumps(value, ensure_ascii=False, indent=2, allow_nan=False) + "\n")


def write_rows(path: Path, rows: Iterable[Mapping[str, Any]]) -> None:
    import jsonlines

    with atomic(path) as file:
        jsonlines.Writer(file).write_all(rows)


def digest(*values: object) -> str:
    """A short hash of JSON values, the same in every process."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@cache
def code_digest(*packages: str) -> str:
    """A hash of these parts of harness itself. An install from git changes them without changing the version."""
    files = sorted(file for package in packages for file in Path(__file__).with_name(package).rglob("*"))
    return digest([file_digest(file) for file in files if file.suffix in (".py", ".toml", ".json")])
