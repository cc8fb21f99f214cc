"""A run's folder while it is written. A stage is skipped when its key stands, and a finished run is never lost."""

import json
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.experiment.judging import AUDIT, PAGE, SUMMARY
from harness.files import atomic, exclusive, file_digest, write_json, write_rows
from harness.progress import say
from harness.runs import MANIFEST, Run, is_run, open_run

STAGES = "stages.json"
STAGE = ("key", "hash", "remark")
RESULTS = (MANIFEST, SUMMARY, PAGE, AUDIT)
Rows = Iterable[Mapping[str, Any]]


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._used: set[str] = set()
        try:
            stored = json.loads((path / STAGES).read_bytes())
            self._stages = {name: {part: stage[part] for part in STAGE} for name, stage in stored.items()}
        except (FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            self._stages = {}

    def done(self, name: str, key: str) -> bool:
        stage, file = self._stages.get(name, {}), self.path / name
        return stage.get("key") == key and file.is_file() and stage.get("hash") == file_digest(file)

    def stage(self, name: str, key: str, make: Callable[[], tuple[Rows, object]]) -> Any:
        """Make the file unless it stands whole under this key. Returns the remark that `make` gave beside the rows."""
        self._used.add(name)
        if not self.done(name, key):
            rows, remark = make()
            self._keep_previous()
            write_rows(self.path / name, rows)
            self._stages[name] = {"key": key, "hash": file_digest(self.path / name), "remark": remark}
            write_json(self.path / STAGES, self._stages)
        return self._stages[name]["remark"]

    def finish(self, run: Run) -> None:
        """Drop the files of arms that the recipe no longer has, and write the manifest."""
        for name in self._stages.keys() - self._used:
            self._keep_previous()
            if (self.path / name).resolve().is_relative_to(self.path):
                (self.path / name).unlink(missing_ok=True)
            del self._stages[name]
        write_json(self.path / STAGES, self._stages)
        if run.determinism is None and is_run(self.path):  # No answer changed, so an earlier check still holds.
            run = replace(run, determinism=open_run(self.path).determinism)
        for path, copy in run.vocabulary_copies.items():
            with atomic(copy) as file:
                file.write(path.read_bytes())
        run.save()

    def refer(self, path: Path) -> str:
        """A path inside the run is recorded as relative, so that the folder can be moved."""
        return str(path.relative_to(self.path) if path.is_relative_to(self.path) else path)

    def _keep_previous(self) -> None:
        if not is_run(self.path):
            return
        run = open_run(self.path)
        copy = next(folder for n in count(1) if not is_run(folder := self.path / "previous" / str(n)))
        trainings = [training for arm in run.arms.values() for training in arm.trainings]
        names = {*self._stages, *RESULTS[1:], *(file for arm in run.arms.values() for file in arm.files)}
        names |= {self.refer(file) for file in run.vocabulary_copies.values()}
        for name in names | {training.rows for training in trainings if training.rows}:
            if (self.path / name).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, copy / name)
        arms = {
            name: replace(arm, trainings=[replace(t, adapter=str(Path("../..", t.adapter))) for t in arm.trainings])
            for name, arm in run.arms.items()
        }
        replace(run, folder=copy, arms=arms).save()
        for name in RESULTS:
            (self.path / name).unlink(missing_ok=True)
        say(f"The answers are written again. The finished run is kept in {copy}.")


@contextmanager
def claim(path: Path, arms: Iterable[str]) -> Iterator[RunFolder]:
    """Take a run's folder for this process alone. Files that no run wrote are never written over."""
    path = path.resolve()
    if not (path / STAGES).exists() and not is_run(path):
        for name in (*RESULTS, "data", *(f"{arm}.jsonl" for arm in arms)):
            if (path / name).exists():
                raise HarnessError(
                    f"{path}: holds a {name} that is not a run's. Choose a new or empty folder for --out."
                )
    with exclusive(path / ".lock", f"{path} is in use by another harness process"):
        if not (path / STAGES).exists():
            write_json(path / STAGES, {})
        for leftover in [*path.glob(".*.*.partial"), *path.glob("data/.*.*.partial")]:
            leftover.unlink()
        yield RunFolder(path)
