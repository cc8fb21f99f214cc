"""A base model on a backend. Its tokenizer and weights load on first use, so finished work costs nothing."""

import shutil
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

from harness.backends.encoding import Encoder
from harness.backends.hub import contents_hash, locate
from harness.backends.memory import Planner
from harness.backends.model import Backend, Model
from harness.backends.protocol import Precision
from harness.cache import ArrayStore, Records
from harness.files import code_digest, digest
from harness.progress import say

FROZEN_GB = 8.0


class ModelHandle:
    def __init__(
        self,
        name: str,
        backend: Backend,
        cache: Path,
        precision: Precision = "4bit",
        *,
        trust_remote_code: bool = False,
        frozen_gb: float = FROZEN_GB,
        expand: bool | None = None,
    ) -> None:
        self.backend, self.cache, self.precision = backend, cache, precision
        self.checkpoint = locate(name if Path(name).is_dir() else backend.repository(name), trust_remote_code)
        self.name, self.revision = self.checkpoint.name, self.checkpoint.revision(cache)
        self.machine = backend.describe()
        self.expand = self.machine["device"] == "cpu" if expand is None else expand
        self.planner = Planner.of(self.checkpoint, precision, self.expand, backend.memory(), self.machine["backend"])
        self.layers = self.planner.layers
        self.weights_key = digest(self.revision, precision, self.machine["backend"])
        """Names the weights that are computed with."""
        self.key = digest(self.weights_key, self.machine, self.expand, code_digest("backends", "generation", "guards"))
        """Names the arithmetic too: the number type, the chip and the versions."""
        self.frozen = ArrayStore(cache / "frozen", int(frozen_gb * 1e9))
        self.answers = Records(cache / "answers")

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.checkpoint)

    @cached_property
    def model(self) -> Model:
        self.planner.require_weights()
        copies, seals = self.cache / "models" / self.revision, Records(self.cache / "models" / "seals")
        if (found := self._hash_of(copies)) and seals.get(self.revision) not in (None, found):
            say(f"The 4-bit copy in {copies} is damaged, so it is made again.")
            shutil.rmtree(copies)
        model = self.backend.load(
            self.checkpoint.fetch_weights(),
            self.precision,
            copies,
            expand=self.expand,
            trust_remote_code=self.checkpoint.trust_remote_code,
        )
        if (found := self._hash_of(copies)) != seals.get(self.revision):
            seals.put(self.revision, found)
        if not model.sliceable:
            self.planner = replace(self.planner, plain=True)
            say(f"{self.name} takes the plain path: one sequence at a time, with no cached layers, which is slower.")
        return model

    def _hash_of(self, copies: Path) -> str | None:
        """Safetensors have no checksum, so changed bytes in a quantized copy would load and give other answers."""
        files = sorted(file for file in copies.glob("*/*") if file.is_file() and file.parent.suffix != ".partial")
        return contents_hash(files, self.cache) if files else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Give the model's memory back, so that one is in memory at a time."""
        if model := self.__dict__.pop("model", None):
            model.close()
