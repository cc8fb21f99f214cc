"""What answers cases: a model in this process (`local.py`), or one behind a server (`served.py`)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

from harness.data.case import Case
from harness.data.rows.reasoning import split_reasoning


class Generator(Protocol):
    @property
    def title(self) -> str:
        """How progress lines and errors name it."""

    @property
    def key(self) -> str:
        """A hash of everything, beyond the cases, that its answers depend on."""

    def generate(self, cases: Sequence[Case]) -> list[Case]:
        """The cases, in order, each with its greedy `output` and `finish_reason`. A failure raises HarnessError."""


def answered(case: Case, text: str, finish_reason: str | None, reasoning: str | None = None) -> Case:
    """The case with what a model wrote. Its reasoning, given apart or inside the text, is never the output."""
    thought, output = split_reasoning(text)
    return replace(case, output=output, finish_reason=finish_reason, reasoning=reasoning or thought)
