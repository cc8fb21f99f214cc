"""Work that can be done again but need not be: quantized models, frozen layers and answers."""

import contextlib
import io
import json
import os
import re
import shutil
import time
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from harness.files import atomic, digest, write_json

CACHES = {
    "models": "4-bit copies of models",
    "frozen": "activations of frozen layers",
    "trainings": "finished stages of teaching",
    "answers": "generated answers",
    "ranks": "checkpoints of work for another machine's run",
}
DISK_RESERVE = 2 << 30
ENTRY = re.compile(r"\.?[0-9a-f]{24}|(revisions|seals)$")


def default_folder() -> Path:
    if folder := os.environ.get("HARNESS_CACHE"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "harness"


def usage(folder: Path) -> dict[str, tuple[int, int]]:
    """The files and bytes on each cache."""
    sizes = {cache: [file.stat().st_size for file in (folder / cache).rglob("*") if file.is_file()] for cache in CACHES}
    return {cache: (len(found), sum(found)) for cache, found in sizes.items()}


def clear(folder: Path, cache: str) -> None:
    """Remove the entries, which are named by hashes. The folder may be one where the user keeps models too."""
    for path in (folder / cache).glob("*"):
        if ENTRY.match(path.name):
            shutil.rmtree(path) if path.is_dir() else path.unlink()


class Records:
    """JSON values by key. A damaged entry is a missing one."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, key: str) -> Any:
        try:
            check, value = json.loads((self.folder / f"{key}.json").read_bytes())
        except (OSError, ValueError, TypeError):
            return None
        return value if check == digest(key, value) else None

    def put(self, key: str, value: object) -> None:
        write_json(self.folder / f"{key}.json", [digest(key, value), value])


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """The arrays of an .npz file, or None if it is missing or fails its checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return {name[:-4]: np.lib.format.read_array(io.BytesIO(archive.read(name))) for name in archive.namelist()}
    except Exception:  # Damage surfaces as any of a dozen types, from zipfile or from numpy's header parser.
        return None


def write_arrays(path: Path, arrays: dict[str, np.ndarray], *, durable: bool) -> None:
    with atomic(path, durable=durable) as file:
        np.savez(file, allow_pickle=False, **arrays)


class ArrayStore:
    """Arrays by key, on disk and within a byte budget; the operating system keeps the busy ones in memory.

    Entries of earlier runs make room, oldest first. Entries of this run never do: epochs go round in a circle,
    where evicting the oldest would miss every time.
    """

    def __init__(self, folder: Path, budget: int) -> None:
        self.folder, self.budget, self.opened = folder, budget, time.time()
        self._sizes: dict[Path, int] | None = None
        self._spare: list[Path] = []
        self._used = 0

    def get(self, key: str) -> dict[str, np.ndarray] | None:
        path = self.folder / f"{key}.npz"
        if arrays := read_arrays(path):
            with contextlib.suppress(OSError):
                os.utime(path, (time.time(), time.time()))
        return arrays

    def put(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        size = sum(array.nbytes + 256 for array in arrays.values())
        with contextlib.suppress(OSError):  # Without the entry the work is only done again.
            if self._make_room(size) and shutil.disk_usage(self.folder).free > size + DISK_RESERVE:
                write_arrays(self.folder / f"{key}.npz", arrays, durable=False)
                self._used += size

    def _make_room(self, size: int) -> bool:
        if self._sizes is None:
            self.folder.mkdir(parents=True, exist_ok=True)
            found = {path: path.stat() for path in self.folder.iterdir()}
            self._sizes = {path: stat.st_size for path, stat in found.items()}
            self._spare = sorted(found, key=lambda path: found[path].st_mtime, reverse=True)
            self._used = sum(self._sizes.values())
        while self._used + size > self.budget and self._spare:
            path = self._spare.pop()
            if path.stat().st_mtime < self.opened:
                path.unlink()
                self._used -= self._sizes[path]
        return self._used + size <= self.budget
