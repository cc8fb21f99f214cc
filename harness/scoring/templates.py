"""Template injection: unsupported values and phrases that recur on unrelated inputs."""

import re
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from harness.scoring.findings import Score
from harness.scoring.parse.citations import strip_citations

_WINDOW = 1000
_UNRELATED = 3


@dataclass(frozen=True, slots=True)
class Template:
    text: str
    """How it was first written."""
    reading: str
    ids: tuple[str, ...]
    share: float


@dataclass(slots=True)
class _Tally:
    text: str
    missed: int
    """How many earlier sightings may have been forgotten."""
    ids: list[str] = field(default_factory=list)
    inputs: set[int] = field(default_factory=set)


def find_templates(items: Iterable[tuple[str, str, Score]], share: float = 0.10) -> list[Template]:
    """What is unsupported in over `share` of the outputs, on at least three different inputs; commonest first.

    Items are (id, evidence, score). Anything rarer than one in a thousand so far is forgotten, so memory stays flat.
    """
    tallies: dict[str, _Tally] = {}
    count = 0
    for count, (name, evidence, score) in enumerate(items, 1):
        for reading, text in dict(_unsupported(score)).items():
            tally = tallies.setdefault(reading, _Tally(text, max(0, (count - 1) // _WINDOW - 1)))
            tally.ids.append(name)
            if len(tally.inputs) < _UNRELATED:
                tally.inputs.add(zlib.crc32(evidence.encode(errors="replace")))
        if count % _WINDOW == 0:
            tallies = {key: t for key, t in tallies.items() if len(t.ids) + t.missed >= count // _WINDOW}
    found = [
        Template(tally.text, reading, tuple(tally.ids), len(tally.ids) / count)
        for reading, tally in tallies.items()
        if len(tally.ids) > share * count and len(tally.inputs) >= _UNRELATED
    ]
    return sorted(found, key=lambda template: (-template.share, template.reading))


def readings(score: Score) -> set[str]:
    """Every value and phrase of an answer, supported or not, in the form that `Template.reading` has."""
    return {check.reading for check in score.checks} | {_phrase(statement.text) for statement in score.statements}


def _phrase(sentence: str) -> str:
    """A sentence's words, without its citations, its numbers or an opening 'Additionally,'."""
    return " ".join(re.findall(r"[^\W\d]+", re.sub(r"^\w+,", "", strip_citations(sentence)).casefold()))


def _unsupported(score: Score) -> Iterator[tuple[str, str]]:
    for finding in reversed(score.findings):
        if finding.kind in ("L1", "L2", "L3", "date") or finding.subject == "citation":
            yield finding.reading, finding.text
    for statement in score.statements:
        if statement.foreign:
            yield _phrase(statement.text), statement.text
