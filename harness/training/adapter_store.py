"""Adapters on disk. One that is finished is found again by the hash of its inputs, and is never overwritten unasked."""

import glob
import json
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

from harness.adapters import Adapter, read_adapter, write_adapter, write_card
from harness.adapters.store import RECORD
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.errors import HarnessError
from harness.files import digest, exclusive, write_rows
from harness.training.loop import Timing, Trainer
from harness.training.settings import TrainSettings
from harness.wording import counted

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
    intact = content_hash(rows) == adapter.record.get("rows_hash")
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

    @property
    def steps(self) -> int:
        return self.settings.total_steps(len(self.train))

    def with_steps(self, steps: int) -> Self:
        if steps == self.steps:
            return self
        return replace(self, settings=self.settings.model_copy(update={"steps": steps, "epochs": None}))

    def seconds(self, timing: Timing, answering: Callable[[int], float]) -> float:
        """How long it takes, given the timing of its steps and the seconds for answering so many cases."""
        return timing.seconds(self.steps)

    def describe(self, name: str) -> str:
        epochs = round(self.steps / math.ceil(len(self.train) / self.settings.rows_per_step), 1)
        rows, steps = counted(len(self.train), "row"), counted(self.steps, "step")
        return f"{name} trains on {rows}: {steps}, which is {counted(epochs, 'epoch')}."

    def key(self, seed: int, parent: TrainedAdapter | None) -> str:
        inherited, rows = parent and parent.adapter.lora.digest(), content_hash(self.train)
        return digest(self.base.weights_key, self.settings.deciding(self.train), rows, seed, inherited)

    def fit(
        self, folder: Path, seed: int, parent: TrainedAdapter | None, *, shared: bool = False
    ) -> tuple[Lora, dict[str, Any]]:
        """Train, and give the weights with what the adapter's record says of their training."""
        checkpoint, start = checkpoint_of(folder, self.key(seed, parent)), parent.adapter.lora if parent else None
        lora, curves = self.trainer.fit(folder.name, seed, checkpoint, start, shared=shared)
        objective = self.trainer.objective
        unused = set() if objective == "dpo" else {"beta", "likelihood"}
        recipe = self.settings.model_dump(exclude_none=True, exclude=unused)
        recipe |= {"steps": self.steps, "objective": objective, "seed": seed}
        return lora, {"recipe": recipe, "data_hash": content_hash(self.train)} | asdict(curves)

    def place(self, wanted: Path, seed: int, parent: TrainedAdapter | None = None) -> Path:
        """The first of NAME, NAME-2, ... that holds this very adapter, or else the first that is free."""
        siblings = [folder for folder in wanted.parent.glob("*") if folder.name.startswith(wanted.name)]
        key = self.key(seed, parent)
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
    ) -> TrainedAdapter:
        """The adapter in `folder`, trained now unless it is already there."""
        key = self.key(seed, parent)
        rows = [*self.train, *(parent.rows if parent else ())]
        complete = parent.complete if parent else True
        busy = f"{folder} is being trained by another process (a recipe's `name` sets that folder)"
        with exclusive(folder.with_name(f".{folder.name}.lock"), busy):
            if not holds(folder, key):
                _require_free(folder, overwrite)
                lora, record = self.fit(folder, seed, parent, shared=shared)
                record |= {"key": key, "parent": parent and parent.adapter.folder.name, "machine": self.base.machine}
                record |= {"thinking": False, "rows_hash": content_hash(rows), "holdout_verified": complete}
                partial = folder.with_name(f".{folder.name}.partial")
                shutil.rmtree(partial, ignore_errors=True)
                write_adapter(partial, lora, self.base, record)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
            # Every time: an earlier process may have been killed here, and topics are no part of the key.
            write_rows(rows_file(folder), numbered_rows(rows))
            write_card(folder, rows=rows)
            for pattern in (f"*.{key}.checkpoint*", f".{glob.escape(folder.name)}.*.jsonl.*.partial"):
                for leftover in folder.parent.glob(pattern):
                    leftover.unlink(missing_ok=True)
        return TrainedAdapter(read_adapter(folder), rows, complete)


def checkpoint_of(folder: Path, key: str) -> Path:
    """Files whose names start like this are removed once the adapter is written."""
    return folder.with_name(f".{key}.checkpoint")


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


def content_hash(cases: Sequence[Case]) -> str:
    def optional(case: Case) -> list[object]:
        tools = [(case.tools, case.tool_calls)] if case.tools or case.tool_calls else []
        return [*[case.rejected] * (case.rejected is not None), *tools]

    return digest([(case.messages, case.target, *optional(case)) for case in cases])


def _numbered(folder: Path) -> Iterator[Path]:
    yield folder
    yield from (folder.with_name(f"{folder.name}-{number}") for number in count(2))
