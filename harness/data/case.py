"""A case: one request with its evidence, and maybe an answer."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from typing import Any, Literal, NotRequired, TypedDict

Part = Literal["train", "valid", "test"]
ToolCall = dict[str, Any]
"""As chat templates take it: {"type": "function", "function": {"name": ..., "arguments": {...}}}, maybe with an id."""


class Message(TypedDict):
    role: str
    content: str
    tool_calls: NotRequired[list[ToolCall]]
    tool_call_id: NotRequired[str]
    name: NotRequired[str]
    """The tool that gave this result."""
    reasoning_content: NotRequired[str]
    weight: NotRequired[Literal[0]]
    """Marks an assistant's turn that is shown and not learned."""


@dataclass(frozen=True, slots=True)
class TaskRequest:
    """How a task made a case."""

    id: str
    phrasing: int
    notes: tuple[str, ...]
    subject: str = field(default="", compare=False)
    """As it stands in the prompt. A row does not store it."""


@dataclass(frozen=True, slots=True)
class NumberConfidence:
    """A number in an answer, with the probability of its least probable token."""

    start: int
    end: int
    text: str
    probability: float
    flagged: bool


@dataclass(frozen=True, slots=True)
class GuardTrace:
    """What guards did to an answer. A row stores each field that is set under its own name."""

    answered_by: Literal["base", "adapter"] | None = None
    original_output: str | None = None
    """What the model wrote, where that is not the output."""
    withdrawn: tuple[str, ...] = ()
    """The texts that were taken back while decoding."""
    number_confidence: tuple[NumberConfidence, ...] | None = None

    def to_fields(self) -> dict[str, Any]:
        fields = asdict(self) if self != NO_TRACE else {}
        given = {name: value for name, value in fields.items() if value != getattr(NO_TRACE, name)}
        return {name: list(value) if isinstance(value, tuple) else value for name, value in given.items()}

    @classmethod
    def take(cls, fields: dict[str, Any]) -> "GuardTrace":
        """Move a trace out of a row's fields. A user's column of the same name and another form stays."""
        found = {}
        for name in [name for name in cls.__dataclass_fields__ if fields.get(name) is not None]:
            with suppress(ValueError):
                found[name] = _reader(name).validate_python(fields[name])
                del fields[name]
        return cls(**found) if found else NO_TRACE


NO_TRACE = GuardTrace()


@cache
def _reader(name: str) -> Any:
    from pydantic import TypeAdapter  # Only here, since it is slow to import and few rows have a trace.

    return TypeAdapter(GuardTrace.__annotations__[name])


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
    tools: tuple[dict[str, Any], ...] = field(default=(), kw_only=True)
    """The schemas of the tools that the model is offered."""
    tool_calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    """The calls with which the target ends."""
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
    trace: GuardTrace = NO_TRACE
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
    def has_target(self) -> bool:
        """Whether there is anything to teach: some text, or a call to a tool."""
        return bool((self.target or "").strip() or self.tool_calls)

    @property
    def place(self) -> str:
        """How a message names the row."""
        return self.origin or self.id
