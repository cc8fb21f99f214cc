"""Adapters on disk. One that is finished is found again by the hash of its inputs, and is never overwritten unasked."""

import glob
import json
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from harness.adapters import Adapter, read_adapter, write_adapter, write_card
from harness.adapters.store import RECORD
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.errors import HarnessError
from harness.files import digest, exclusive, write_rows
from harness.training.loop import Curves, Trainer
from harness.training.settings import TrainSettings

ADAPTER_FILES = ("*adapter*.safetensors", "adapter_config.json", RECORD, "README.md", ".DS_Store", ".*.partial")


@dataclass(frozen=True)
class TrainedAdapter:
    """An adapter, with the rows that it and its parents were trained on, as far as they are known."""

    adapter: Adapter
    rows: Sequence[Case]
    complete: bool

    @property
    def targets(self) -> list[str]:
        return [row.target for row in self.rows if row.target]


def rows_file(folder: Path) -> Path:
    """The training rows lie beside an adapter and not in it, so that sharing the folder shares no data."""
    return folder.with_name(f"{folder.name}.trained-on.jsonl")


def open_adapter(folder: Path) -> TrainedAdapter:
    adapter = read_adapter(folder)
    if not (adapter.record and rows_file(folder).is_file()):
        return TrainedAdapter(adapter, [], False)
    rows = list(read_cases(rows_file(folder)))
    intact = _content(rows) == adapter.record.get("rows_hash")
    return TrainedAdapter(adapter, rows, intact and bool(adapter.record.get("holdout_verified")))


@dataclass(frozen=True)
class TrainJob:
    """What to train on and how: everything but the seed and the parent."""

    base: ModelHandle
    settings: TrainSettings
    train: Sequence[Case]
    validation: Sequence[Case]

    @cached_property
    def trainer(self) -> Trainer:
        return Trainer(self.base, self.settings, self.train, self.validation)

    def key(self, seed: int, parent: TrainedAdapter | None, until: int | None = None) -> str:
        """`until` is the step at which training stops, where that is before the end of its schedule."""
        inherited = parent and parent.adapter.lora.digest()
        key = digest(self.base.weights_key, self.settings.deciding(self.train), _content(self.train), seed, inherited)
        return digest(key, until) if until is not None and until < self.settings.total_steps(len(self.train)) else key

    def fit(
        self, folder: Path, seed: int, parent: TrainedAdapter | None, *, shared: bool = False, until: int | None = None
    ) -> tuple[Lora, Curves]:
        """The weights as of the step `until`. Checkpoints lie beside `folder` until `run` or `discard` is done."""
        checkpoint = folder.with_name(f".{self.key(seed, parent)}.checkpoint")
        start = parent.adapter.lora if parent else None
        return self.trainer.fit(folder.name, seed, checkpoint, start, shared=shared, until=until)

    def discard(self, folder: Path, seed: int, parent: TrainedAdapter | None) -> None:
        """Delete the checkpoints that `fit` kept beside `folder`."""
        for leftover in folder.parent.glob(f"*.{self.key(seed, parent)}.checkpoint*"):
            leftover.unlink(missing_ok=True)

    def place(self, wanted: Path, seed: int, parent: TrainedAdapter | None = None, until: int | None = None) -> Path:
        """The first of NAME, NAME-2, ... that holds this very adapter, or else the first that is free."""
        siblings = [folder for folder in wanted.parent.glob("*") if folder.name.startswith(wanted.name)]
        key = self.key(seed, parent, until)
        found = next((folder for folder in sorted(siblings) if holds(folder, key)), None)
        return found or next(folder for folder in _numbered(wanted) if not folder.exists())

    def run(
        self,
        folder: Path,
        seed: int,
        parent: TrainedAdapter | None = None,
        *,
        shared: bool = False,
        overwrite: bool = False,
        until: int | None = None,
    ) -> TrainedAdapter:
        """The adapter in `folder`, as of the step `until` or else the last, trained now unless it is already there."""
        key = self.key(seed, parent, until)
        rows = [*self.train, *(parent.rows if parent else ())]
        complete = parent.complete if parent else True
        busy = f"{folder} is being trained by another process (a recipe's `name` sets that folder)"
        with exclusive(folder.with_name(f".{folder.name}.lock"), busy):
            if not holds(folder, key):
                _require_free(folder, overwrite)
                lora, curves = self.fit(folder, seed, parent, shared=shared, until=until)
                partial = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                record = self._record(key, seed, parent) | {"rows_hash": _content(rows), "holdout_verified": complete}
                if len(curves.losses) < self.trainer.steps:
                    record["stopped_at"] = len(curves.losses)
                write_adapter(partial, lora, self.base, record | asdict(curves))
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
            # Every time: an earlier process may have been killed here, and topics are no part of the key.
            write_rows(rows_file(folder), numbered_rows(rows))
            write_card(folder)
            self.discard(folder, seed, parent)
            for leftover in folder.parent.glob(f".{glob.escape(rows_file(folder).name)}.*.partial"):
                leftover.unlink(missing_ok=True)
        return TrainedAdapter(read_adapter(folder), rows, complete)

    def _record(self, key: str, seed: int, parent: TrainedAdapter | None) -> dict[str, Any]:
        objective = self.trainer.objective
        settings = self.settings.model_dump(
            exclude_none=True, exclude=None if objective == "dpo" else {"beta", "likelihood"}
        )
        return {
            "key": key,
            "recipe": settings | {"steps": self.trainer.steps, "objective": objective, "seed": seed},
            "data_hash": _content(self.train),
            "parent": parent and parent.adapter.folder.name,
            "machine": self.base.machine,
            "thinking": False,
        }


def holds(folder: Path, key: str) -> bool:
    """Whether the adapter of this key lies in the folder, undamaged."""
    try:
        return json.loads((folder / RECORD).read_bytes())["key"] == key and bool(read_adapter(folder))
    except (OSError, ValueError, KeyError, TypeError, HarnessError):
        return False


def numbered_rows(cases: Sequence[Case]) -> Iterator[dict[str, Any]]:
    """The rows, with an id that comes twice (in a parent's data and its child's) told apart by its line."""
    ids: set[str] = set()
    for line, case in enumerate(cases, 1):
        yield case_to_row(case) | ({"id": f"{case.id}#{line}"} if case.id in ids else {})
        ids.add(case.id)


def _require_free(folder: Path, overwrite: bool) -> None:
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not folder.is_dir() or not all(any(map(file.match, ADAPTER_FILES)) for file in folder.iterdir()):
        raise HarnessError(f"{folder}: holds files that are no adapter's. Choose another name.")
    if not overwrite:
        raise HarnessError(
            f"{folder}: holds a damaged adapter or one from other inputs. Choose another name, or pass --overwrite."
        )


def _content(cases: Sequence[Case]) -> str:
    def optional(case: Case) -> list[object]:
        tools = [(case.tools, case.tool_calls)] if case.tools or case.tool_calls else []
        return [*[case.rejected] * (case.rejected is not None), *tools]

    return digest([(case.messages, case.target, *optional(case)) for case in cases])


def _numbered(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (folder.with_name(f"{folder.name}-{number}") for number in count(2))
