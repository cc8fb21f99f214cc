"""What answers cases: a model in this process (`local.py`), or one behind a server (`served.py`)."""

from collections.abc import Sequence
from typing import Protocol

from harness.data.case import Case


class Generator(Protocol):
    @property
    def title(self) -> str:
        """How progress lines and errors name it."""

    @property
    def key(self) -> str:
        """A hash of everything, beyond the cases, that its answers depend on."""

    def generate(self, cases: Sequence[Case]) -> list[Case]:
        """The cases, in order, each with its greedy `output` and `finish_reason`. A failure raises HarnessError."""
