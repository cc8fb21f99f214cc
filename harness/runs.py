"""A run: a folder of plain files, described by its manifest."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from harness.errors import HarnessError
from harness.files import write_json

FORMAT = 1
MANIFEST = "run.json"


@dataclass(frozen=True)
class Training:
    """One adapter that an arm answered with. Paths are absolute or relative to the run."""

    adapter: str
    fold: int | None = None
    seed: int | None = None
    rows: str | None = None
    """The JSONL file of the rows that it was trained on, where they are known."""
    losses: list[tuple[int, float]] = field(default_factory=list)
    validation: list[tuple[int, float]] = field(default_factory=list)
    selection: dict[str, Any] | None = None
    """Where it was taught or swept: its `teacher`, the validation `topics`, and the `checkpoints` chosen among."""


@dataclass(frozen=True)
class Arm:
    files: list[str]
    """Its answers: ARM.jsonl, then one more file for each further seed. With folds, each row has a `fold`."""
    model: str
    trainings: list[Training] = field(default_factory=list)
    guards: list[str] = field(default_factory=list)
    self_graded: bool = False
    """Whether a guard consulted the scorer that also grades the arm."""
    holdout_verified: bool = True
    """False where the training data of the adapter, or of a parent of it, is unknown."""
    batches: list[list[str]] = field(default_factory=list)
    """The ids that were decoded together."""


@dataclass(frozen=True)
class Run:
    folder: Path
    recipe: dict[str, Any]
    """The effective recipe, with every default filled in and every path absolute."""
    arms: dict[str, Arm]
    provenance: dict[str, Any] = field(default_factory=dict)
    """Backend, chip, versions, model revisions and data hashes, as text or tables of text."""
    determinism: dict[str, Any] | None = None
    """From --check-determinism: `cases` (how many), and the ARM/ID that differ, in `repeat` and `batch_size_1`."""

    @property
    def vocabulary_copies(self) -> dict[Path, Path]:
        """Each vocabulary file that the recipe names, with its copy in the run."""
        named = enumerate(self.recipe.get("vocabulary", []), 1)
        return {Path(path): self.folder / "data" / f"vocabulary-{number}.toml" for number, path in named}

    @property
    def vocabulary(self) -> list[Path]:
        """The recipe's files, so that an edit counts at once; or their copies, where the run has left them behind."""
        return [path if path.is_file() else copy for path, copy in self.vocabulary_copies.items()]

    def save(self) -> None:
        manifest = asdict(self)
        del manifest["folder"]
        write_json(self.folder / MANIFEST, {"format": FORMAT, **manifest})


def is_run(path: Path) -> bool:
    return (path / MANIFEST).is_file()


def open_run(folder: Path) -> Run:
    path = folder / MANIFEST
    if not is_run(folder):
        raise HarnessError(f"{folder}: not a finished run (it has no {MANIFEST}). Finish it with `harness run`.")
    from pydantic import TypeAdapter  # Only here, since it takes longer to import than `explain` takes to run.

    try:
        manifest = dict(json.loads(path.read_bytes()))
        if (version := manifest.get("format", "")) > FORMAT:
            raise HarnessError(f"{path}: run format {version} is newer than this harness reads. Upgrade harness.")
        return TypeAdapter(Run).validate_python(manifest | {"folder": folder})
    except (ValueError, TypeError):
        raise HarnessError(f"{path}: damaged. Delete it and repeat `harness run`, which keeps finished work.") from None
