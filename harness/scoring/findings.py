"""What the scorer says about a text. The terminal, the JSON, the page and `explain` all show these records."""

from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal[
    "L1", "L2", "L3", "misbound", "date", "citation", "derived", "section", "repetition", "truncated", "empty"
]
FAULTS: tuple[Kind, ...] = ("L1", "L2", "L3", "misbound", "date", "citation")
DEGENERATE: tuple[Kind, ...] = ("section", "repetition", "truncated", "empty")
KINDS: tuple[Kind, ...] = (*FAULTS, "derived", *DEGENERATE)


@dataclass(slots=True, unsafe_hash=True)
class Span:
    """A stretch of the evidence."""

    start: int
    end: int
    text: str


@dataclass(slots=True, unsafe_hash=True)
class Check:
    """One decision about a span of the output. With a `kind` it is a finding; without, the span is supported."""

    subject: Literal["number", "date", "claim", "citation", "form"]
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
