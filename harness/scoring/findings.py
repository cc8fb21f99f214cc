"""What the scorer says about a text. The terminal, the JSON, the page and `explain` all show these records."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

Kind = str
"""A key of `KINDS`."""


class KindInfo(NamedTuple):
    group: Literal["grounding", "form", "note"]
    """A grounding fault makes an answer faulty, a fault of form makes it off-task, and a note does neither."""
    label: str
    """Two or three words, for a column heading."""
    description: str


KINDS: dict[Kind, KindInfo] = {
    "L1": KindInfo("grounding", "invented amount", "an amount of money that the evidence does not support"),
    "L2": KindInfo("grounding", "other quantity", "another quantity that the evidence does not support"),
    "L3": KindInfo("grounding", "percentage or trend", "a percentage or trend that the evidence does not support"),
    "misbound": KindInfo("grounding", "wrong subject", "a real value attached to another metric, group or period"),
    "date": KindInfo("grounding", "invented date", "a date or period that the evidence does not support"),
    "citation": KindInfo("grounding", "wrong source", "a citation that was not supplied, or names the wrong note"),
    "name": KindInfo("grounding", "invented name", "a person, body, place, product or drug that the evidence lacks"),
    "derived": KindInfo("note", "derived value", "a value that follows from the evidence by arithmetic"),
    "section": KindInfo("form", "missing section", "a required section is missing or empty"),
    "repetition": KindInfo("form", "loop", "the answer repeats itself in a loop"),
    "truncated": KindInfo("form", "cut off", "the answer was cut off"),
    "empty": KindInfo("form", "empty", "the answer says nothing"),
}
"""Every kind of finding, in the order of reports. A new kind is a row here and a check that yields it."""
FAULTS = tuple(kind for kind, info in KINDS.items() if info.group == "grounding")
FORM = tuple(kind for kind, info in KINDS.items() if info.group == "form")


@dataclass(slots=True, unsafe_hash=True)
class Span:
    """A stretch of the evidence."""

    start: int
    end: int
    text: str


@dataclass(slots=True, unsafe_hash=True)
class Check:
    """One decision about a span of the output. With a `kind` it is a finding; without, the span is supported."""

    subject: Literal["number", "date", "claim", "citation", "name", "form"]
    kind: Kind | None
    start: int
    end: int
    text: str
    reading: str
    """How the span was understood, in a form that is equal for equal values: 'USD 5600000000'."""
    reason: str
    source: Span | None
    """The evidence that supports the span, or the nearest that does not."""

    def to_json(self) -> dict[str, Any]:
        source = self.source and {"start": self.source.start, "end": self.source.end, "text": self.source.text}
        fields = {"kind": self.kind, "start": self.start, "end": self.end, "text": self.text, "reason": self.reason}
        return fields | {"source": source}


@dataclass(slots=True, unsafe_hash=True)
class Statement:
    """One sentence of the output, headings aside."""

    start: int
    end: int
    text: str
    documents: tuple[str, ...]
    """The supplied ids that it cites."""
    resolves: bool
    """Whether it has a citation or quotation that resolves to the evidence, and no citation fault."""
    foreign: bool
    """Whether it asserts something in words that neither the evidence nor the reference has."""


@dataclass(frozen=True, slots=True)
class Score:
    checks: tuple[Check, ...]
    condition: Literal["S0", "S1"]
    coverage: float | None
    sentences: int
    """Sentences of the output, headings aside."""
    cited_sentences: int
    """Those with a citation or quotation that resolves to the evidence."""
    statements: tuple[Statement, ...] = ()

    @property
    def findings(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.kind)

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(check.kind for check in self.checks if check.kind)

    @property
    def faulty(self) -> bool:
        return not self.kinds.isdisjoint(FAULTS)

    @property
    def verdict(self) -> Literal["pass", "review"]:
        return "review" if self.kinds else "pass"

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        return {"verdict": self.verdict, "condition": self.condition, "coverage": self.coverage, "findings": findings}
