"""What the scorer says about a text. The terminal, the JSON, the page and `explain` all show these records."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from harness.notebook import notebook_view, shortened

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

Outcome = Literal["usable", "faulty", "off-task"]
OUTCOMES: tuple[Outcome, ...] = ("usable", "faulty", "off-task")


class Reason(NamedTuple):
    answers: bool
    """Whether an answer that is off-task for this reason alone still makes claims, and so could have invented some."""
    description: str
    """What such answers do, to follow "answers that"."""


OFF_TASK = {
    "empty": Reason(False, "are empty"),
    "echo": Reason(False, "echo the prompt"),
    "copied": Reason(False, "copy the evidence wholesale"),
    "repetition": Reason(True, "loop"),
    "refusal": Reason(False, "refuse where the evidence has the answer"),
    "truncated": Reason(True, "are cut off"),
    "thinking": Reason(True, "think aloud"),
    "not-prose": Reason(True, "are not prose"),
    "unsupported": Reason(False, "state next to nothing that the evidence supports"),
    "irrelevant": Reason(False, "are not about what was asked"),
    "partial": Reason(True, "leave out a part of what was asked"),
    "section": Reason(True, "miss a required section"),
    "uncited": Reason(True, "lack the citations asked for"),
    "labelled": Reason(True, "were labelled off-task"),
}
"""Why an answer is off-task, gravest first. The faults of form are findings too, and the others are not."""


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
    asserts: bool = True
    """False for a courtesy ("Here is the summary.") and for saying that something is not reported."""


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
    lapses: tuple[str, ...] = ()
    """The keys of `OFF_TASK` that apply and are no findings."""
    abstains: bool = False
    """Whether all that it says is that the evidence does not tell, rightly or not."""
    length: tuple[int, int] = (0, 0)
    """Its words, and how many of them are copied from the evidence."""
    reference_length: tuple[int, int] | None = None
    asked_coverage: float | None = None
    """For a question whose reference, if any, has no figure: the coverage of only those that it asks about."""
    told: int = 0
    """Where prose was asked for, how many different words it has of the evidence, and of the reference if any."""
    unread_language: str | None = None
    """A language or script of the answer or its evidence that the scorer cannot read."""
    labelled_faulty: bool = False
    """Whether a person found a grounding fault in it, of whatever kind."""
    labelled_on_task: bool = False

    @property
    def findings(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.kind)

    @property
    def kinds(self) -> frozenset[Kind]:
        return frozenset(check.kind for check in self.checks if check.kind)

    @property
    def faulty(self) -> bool:
        return self.labelled_faulty or not self.kinds.isdisjoint(FAULTS)

    @property
    def reasons(self) -> list[str]:
        """Every key of `OFF_TASK` that applies, gravest first."""
        found = self.kinds.union(self.lapses)
        return [reason for reason in OFF_TASK if reason in found]

    @property
    def off_task(self) -> str | None:
        """The gravest reason why the answer does not do the task, whether or not it is also faulty."""
        return next(iter(self.reasons), None)

    @property
    def answered(self) -> bool:
        """Whether it is a real attempt, if perhaps in the wrong form."""
        return all(OFF_TASK[reason].answers for reason in self.reasons)

    @property
    def outcome(self) -> Outcome:
        return "faulty" if self.faulty else "off-task" if self.off_task else "usable"

    @property
    def verdict(self) -> Literal["pass", "review"]:
        return "review" if self.kinds else "pass"

    def to_json(self) -> dict[str, Any]:
        findings = [finding.to_json() for finding in self.findings]
        result = {"verdict": self.verdict, "outcome": self.outcome, "off_task": self.off_task}
        unread = {"unread_language": self.unread_language} if self.unread_language else {}
        return {**result, "condition": self.condition, "coverage": self.coverage, "findings": findings, **unread}

    def to_records(self) -> list[dict[str, Any]]:
        """A flat record for each finding."""
        return [finding.to_json() | {"source": finding.source and finding.source.text} for finding in self.findings]

    def _headline(self) -> str:
        return self.outcome + (f" ({self.off_task})" if self.off_task else "")

    def __repr__(self) -> str:
        shown = [f"{finding.kind} {shortened(finding.text, 30)!r}" for finding in self.findings[:3]]
        more = [f"{len(self.findings) - 3:,} more"] if len(self.findings) > 3 else []
        return f"<Score: {', '.join([self._headline(), *shown, *more])}>"

    def _repr_html_(self) -> str:
        header = ("kind", "text", "reason", "source")
        return notebook_view(self._headline(), (), header, [[row[key] for key in header] for row in self.to_records()])
