"""A run's folder while it is written. A stage is skipped when its key stands, and a finished run is never lost."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import TypeAdapter, ValidationError

from harness.audit.judge import JUDGE
from harness.distributed import alone, ranks
from harness.errors import HarnessError
from harness.experiment.judging import AUDIT, LABELS, PAGE, SUMMARY
from harness.files import atomic, exclusive, file_digest, write_json, write_rows
from harness.progress import say
from harness.runs import MANIFEST, Run, is_run, open_run

STAGES = "stages.json"
TASK = "task.toml"
PLAN = "budget.json"
SET_ASIDE = "data/set-aside.jsonl"
RESULTS = (SUMMARY, PAGE, AUDIT, JUDGE, MANIFEST)
"""In the order in which they are removed, so that none is ever left without the manifest."""

Rows = Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Stage:
    """What a file was made from, and what it held."""

    key: str
    hash: str
    remark: Any


class RunFolder:
    """It replaces a file only if a finished run lists it, or if it holds the very bytes that a stage recorded."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._used: set[str] = set()
        self._stages: dict[str, Stage] = {}
        try:
            self._stages = TypeAdapter(dict[str, Stage]).validate_json((path / STAGES).read_bytes())
        except (FileNotFoundError, ValidationError):
            self.require_own([] if is_run(path) else [STAGES])

    def require_own(self, names: Iterable[str]) -> None:
        finished = _files_of(open_run(self.path)) if is_run(self.path) else set()
        for name in names:
            file, stage = self.path / name, self._stages.get(name)
            if file.exists() and name not in finished and not (stage and _is_whole(file, stage)):
                raise HarnessError(
                    f"{self.path}: holds a {name} that is not a run's. Choose a new or empty folder for --out."
                )

    def done(self, name: str, key: str) -> bool:
        stage = self._stages.get(name)
        return stage is not None and stage.key == key and _is_whole(self.path / name, stage)

    def stage(self, name: str, key: str, make: Callable[[], tuple[Rows, object]]) -> Any:
        """Make the file unless it stands whole under this key. Returns the remark that `make` gave beside the rows."""
        if not ranks().leads:
            return None
        self._used.add(name)
        if not self.done(name, key):
            self.require_own([name])
            with alone():
                rows, remark = make()
            self._keep_previous()
            file = self.path / name
            partial = file.with_name(f".{file.name}.new.partial")
            write_rows(partial, rows)
            file.unlink(missing_ok=True)
            self._stages[name] = Stage(key=key, hash=file_digest(partial), remark=remark)
            self._save()
            partial.rename(file)
        return self._stages[name].remark

    def finish(self, run: Run) -> None:
        """Drop the files of arms that the recipe no longer has, and write the manifest."""
        for name in self._stages.keys() - self._used:
            self._keep_previous()
            if (file := self.path / name).resolve().is_relative_to(self.path) and _is_whole(file, self._stages[name]):
                file.unlink()
            del self._stages[name]
        self._save()
        if run.determinism is None and is_run(self.path):  # No answer changed, so an earlier check still holds.
            run = replace(run, determinism=open_run(self.path).determinism)
        for path, copy in run.vocabulary_copies.items():
            with atomic(copy) as kept:
                kept.write(path.read_bytes())
        run.save()

    def refer(self, path: Path) -> str:
        """A path inside the run is recorded as relative, so that the folder can be moved."""
        return str(path.relative_to(self.path) if path.is_relative_to(self.path) else path)

    def _save(self) -> None:
        write_json(self.path / STAGES, {name: asdict(stage) for name, stage in self._stages.items()})

    def _keep_previous(self) -> None:
        if not is_run(self.path):
            return
        run = open_run(self.path)
        copy = next(folder for n in count(1) if not is_run(folder := self.path / "previous" / str(n)))
        for name in {*self._stages, *_files_of(run), LABELS} - {MANIFEST}:
            if (self.path / name).is_file():
                (copy / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(self.path / name, copy / name)
        arms = {
            name: replace(arm, trainings=[replace(t, adapter=str(Path("../..", t.adapter))) for t in arm.trainings])
            for name, arm in run.arms.items()
        }
        replace(run, folder=copy, arms=arms).save()
        for name in _files_of(run) - {*RESULTS}:  # What was changed since is kept in the copy, and made again here.
            if not ((stage := self._stages.get(name)) and _is_whole(self.path / name, stage)):
                (self.path / name).unlink(missing_ok=True)
        for name in RESULTS:
            (self.path / name).unlink(missing_ok=True)
        say(f"The answers are written again. The finished run is kept in {copy}.")


def _is_whole(file: Path, stage: Stage) -> bool:
    return file.is_file() and stage.hash == file_digest(file)


def _files_of(run: Run) -> set[str]:
    """The files in a finished run's folder that are its own."""
    names = {*RESULTS, *(str(copy.relative_to(run.folder)) for copy in run.vocabulary_copies.values())}
    for arm in run.arms.values():
        names.update(arm.files, (training.rows for training in arm.trainings if training.rows))
    return {name for name in names if (run.folder / name).resolve().is_relative_to(run.folder)}


@contextmanager
def claim(path: Path, arms: Iterable[str]) -> Iterator[RunFolder]:
    """Take a run's folder for this process alone. If the run is refused, the folders made for it go again."""
    if not ranks().leads:  # The run is rank 0's. The others only need somewhere for the task of a folder of notes.
        with TemporaryDirectory() as scratch:
            yield RunFolder(Path(scratch).resolve())
        return
    path = path.resolve()
    new = [folder for folder in (path, *path.parents) if not folder.exists()]
    RunFolder(path).require_own([*RESULTS, *(f"{arm}.jsonl" for arm in arms)])
    with exclusive(path / ".lock", f"{path} is in use by another harness process"):
        for leftover in [*path.glob(".*.*.partial"), *path.glob("data/.*.*.partial")]:
            leftover.unlink()
        try:
            yield RunFolder(path)
        except HarnessError:
            if new and {file.name for file in path.iterdir()} <= {".lock", TASK}:
                shutil.rmtree(path)
                with suppress(OSError):
                    for folder in new[1:]:
                        folder.rmdir()
            raise
