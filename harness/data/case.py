"""A case: one request with its evidence, and maybe an answer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypedDict

Part = Literal["train", "valid", "test"]


class Message(TypedDict):
    role: str
    content: str


@dataclass(frozen=True, slots=True)
class TaskRequest:
    """How a task made a case."""

    id: str
    phrasing: int
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    messages: tuple[Message, ...]
    """The prompt: every turn before the answer."""
    evidence: str
    """What an answer may rest on, parsed from the messages. Source spans index this text."""
    topic: str | None = None
    split: Literal["seen", "unseen"] | None = None
    output: str | None = None
    """The text that is judged."""
    reference: str | None = None
    """The wanted answer."""
    reasoning: str | None = field(default=None, kw_only=True)
    """What was thought before the answer. It is never scored, and never trained on."""
    rejected: str | None = field(default=None, kw_only=True)
    """A worse answer than the target, for preference training."""
    sections: tuple[str, ...] = ()
    markers: tuple[str, ...] = ()
    """The task's block markers, evidence first. Empty means the usual ones."""
    finish_reason: str | None = None
    grounded: bool = True
    """False for calculations and knowledge questions, whose answers are not meant to stand in the input."""
    part: Part | None = None
    """Where the row came with such a split."""
    fold: int | str | None = None
    """The fold in which its topic was held out."""
    request: TaskRequest | None = None
    other_topics: tuple[str, ...] = ()
    """The topics of its notes, where they are not its own."""
    excluded: tuple[str, ...] = ()
    """Strings of the prompt that support nothing. They are blank in `evidence`."""
    prohibited: tuple[str, ...] = ()
    """The same, for strings that an answer must not state."""
    variant_of: str | None = field(default=None, compare=False)
    """The case of which a study made this altered copy. A copy is no independent observation."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Every other field of the row, carried through to the outputs."""
    origin: str = field(default="", compare=False)
    """Where the row was read, as FILE:LINE."""

    @property
    def target(self) -> str | None:
        """What training teaches: the reference, or else the row's own answer."""
        return self.output if self.reference is None else self.reference

    @property
    def place(self) -> str:
        """How a message names the row."""
        return self.origin or self.id
