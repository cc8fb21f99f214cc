"""Adapters on disk. One that is finished is found again by the hash of its inputs, and is never overwritten unasked."""

import glob
import json
import math
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, Self

from harness.adapters.adapter import Adapter
from harness.adapters.card import write_card
from harness.adapters.store import RECORD, read_adapter, write_adapter
from harness.backends.handle import ModelHandle
from harness.backends.protocol import Lora
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.distributed import ranks
from harness.errors import HarnessError
from harness.files import digest, exclusive, write_rows, write_text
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


def examples_file(folder: Path) -> Path:
    """The rows that teaching made."""
    return folder.with_name(f"{folder.name}.examples.jsonl")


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

    @property
    def asks_server(self) -> bool:
        """Only rank 0 reaches servers, so such a job is never handed to another rank."""
        return False

    def with_steps(self, steps: int) -> Self:
        """A shorter training validates on fewer rows, so that most of its time still goes to the steps."""
        if steps == self.steps:
            return self
        rows = min(self.settings.validation_rows, -(-steps // 10))
        changes = {"steps": steps, "epochs": None, "validation_rows": rows}
        return replace(self, settings=self.settings.model_copy(update=changes))

    def without_rounds(self) -> Self:
        """The job with its first training alone."""
        return self

    def seconds(self, timing: Timing, answering: Callable[[int], float]) -> float:
        """How long it takes, given the timing of its steps and the seconds for answering so many cases."""
        validations = 1 + -(-self.steps // self.settings.validate_every)
        return timing.seconds(self.steps, validations, min(len(self.validation), self.settings.validation_rows))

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
        recipe = self.settings.model_dump(exclude_none=True, exclude=self.settings.unused_keys(self.train))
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
        return train_all([AdapterTask(self, folder, seed, parent)], shared=shared, overwrite=overwrite)[0]


@dataclass(frozen=True)
class AdapterTask:
    """One adapter to be had. Any rank may `fit` it; its folder is on rank 0, which does all else."""

    job: TrainJob
    folder: Path
    seed: int
    parent: TrainedAdapter | None = None

    @cached_property
    def key(self) -> str:
        return self.job.key(self.seed, self.parent)

    @property
    def rows(self) -> list[Case]:
        return [*self.job.train, *(self.parent.rows if self.parent else ())]

    @property
    def complete(self) -> bool:
        return self.parent.complete if self.parent else True

    @property
    def scratch(self) -> Path:
        """Where a rank other than 0 keeps its checkpoints."""
        return self.job.base.cache / "ranks" / digest(self.key, self.folder.name)

    def claim(self, locks: ExitStack, overwrite: bool) -> bool:
        """Lock the folder, and say whether the adapter is still to be trained."""
        busy = f"{self.folder} is being trained by another process (a recipe's `name` sets that folder)"
        locks.enter_context(exclusive(self.folder.with_name(f".{self.folder.name}.lock"), busy))
        if holds(self.folder, self.key):
            return False
        _require_free(self.folder, overwrite)
        return True

    def fit(self, leads: bool, shared: bool) -> dict[str, Any]:
        """What `save` needs, in a form that can be sent."""
        folder = self.folder if leads else self.scratch / self.folder.name
        lora, record = self.job.fit(folder, self.seed, self.parent, shared=shared)
        made = examples_file(folder)
        examples = made.read_bytes().decode() if not leads and made.exists() else None
        return {"lora": vars(lora), "record": record | {"machine": self.job.base.machine}, "examples": examples}

    def save(self, lora: dict[str, Any], record: dict[str, Any], examples: str | None) -> None:
        folder, parent = self.folder, self.parent
        if examples:
            write_text(examples_file(folder), examples)
        record = record | {"key": self.key, "parent": parent and parent.adapter.folder.name}
        record |= {"thinking": False, "rows_hash": content_hash(self.rows), "holdout_verified": self.complete}
        partial = folder.with_name(f".{folder.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        write_adapter(partial, Lora(**lora), self.job.base, record)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)

    def open(self) -> TrainedAdapter:
        """The saved adapter, on every rank."""
        group, adapter = ranks(), None
        if group.leads:
            # Every time: an earlier process may have been killed here, and topics are no part of the key.
            write_rows(rows_file(self.folder), numbered_rows(self.rows))
            write_card(self.folder, rows=self.rows)
            for pattern in (f"*.{self.key}.checkpoint*", f".{glob.escape(self.folder.name)}.*.jsonl.*.partial"):
                for leftover in self.folder.parent.glob(pattern):
                    leftover.unlink(missing_ok=True)
            adapter = read_adapter(self.folder)
        lora = Lora(**group.gather(vars(adapter.lora) if adapter else {}, self.key)[0])
        shutil.rmtree(self.scratch, ignore_errors=True)
        return TrainedAdapter(adapter or Adapter(self.folder, lora, self.job.base.name, set), self.rows, self.complete)


def train_all(tasks: Sequence[AdapterTask], *, shared: bool = False, overwrite: bool = False) -> list[TrainedAdapter]:
    """Each task's adapter. Those that are not yet there are shared out among the ranks."""
    group = ranks()

    def fit(task: AdapterTask) -> dict[str, Any]:
        return task.fit(group.leads, shared)

    with ExitStack() as locks:
        missing = group.lead(lambda: [index for index, task in enumerate(tasks) if task.claim(locks, overwrite)])
        waiting = [tasks[index] for index in missing]
        together = any(task.job.asks_server for task in waiting)
        for task, fitted in ((task, fit(task)) for task in waiting) if together else group.map(fit, waiting):
            if group.leads:
                task.save(**fitted)
        return [task.open() for task in tasks]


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
