"""The decision on each name of an answer that has a number in it."""

import re
from collections.abc import Iterator
from decimal import Decimal
from itertools import islice

from harness.scoring.findings import Check, Span
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.facts import Fact
from harness.scoring.parse.identifiers import Identifier, read_codes, read_ordinals
from harness.scoring.parse.numerals import ONE
from harness.scoring.parse.passage import Passage
from harness.scoring.parse.quantity import Quantity, digits
from harness.scoring.parse.roles import ORDINAL, PLACE

_OWN_PARTS = 20
"""An answer may number its own steps or tables up to here; a higher number points to something outside it."""
_HALVES = ("h1", "h2")
_LONG_NUMBER = re.compile("[0-9]{3,}")


def check_identifiers(passage: Passage, evidence: Evidence) -> Iterator[Check]:
    """A name needs no support, but 'Phase 2' is wrong where the evidence knows only 'Phase 3'."""
    for name in passage.names:
        others = evidence.names.get(name.noun, {})
        if name.number in others:
            continue
        named = [other for other in islice(others.values(), 12) if other.role != "amount"]
        if named and name.noun != PLACE:
            wrong = not (_has_value(name.number, evidence) if name.noun == ORDINAL else bare_numbers(name, evidence))
        else:
            wrong = _is_news(name, evidence) and _lacks(name.number, evidence)
        if wrong:
            near = evidence.span(named[0]) if named and name.noun != PLACE else None
            reason = f"the evidence has {named[0].reading}, and no {name.reading}" if near else "not in the evidence"
            yield _finding(passage, name, name.reading, reason, near)
    yield from _check_codes(passage, evidence)
    yield from _check_ordinals(passage, evidence)


def _is_news(name: Quantity, evidence: Evidence) -> bool:
    """Whether a name tells the reader a fact (14th, Room 214, 3위), unlike 'type 2' or the answer's own 'Step 3'."""
    if name.noun == PLACE:
        return name.number > _OWN_PARTS
    return name.number > 2 and (
        name.noun == ORDINAL or "particular" in evidence.vocabulary.word(name.noun or "the").cues
    )


def _has_value(number: Decimal, evidence: Evidence) -> bool:
    stated = Quantity(0, 0, number, ONE)
    return any(number in (f.quantity.number, f.quantity.number / f.quantity.scale) for f in evidence.supporters(stated))


def _lacks(number: Decimal, evidence: Evidence) -> bool:
    return digits(number) not in evidence.digit_runs and not _has_value(number, evidence)


def _finding(passage: Passage, name: Quantity | Identifier, reading: str, reason: str, near: Span | None) -> Check:
    span = passage.plain.span(name.start, name.end)
    return Check("number", "L2", span.start, span.end, span.text, reading, reason, near)


def _check_codes(passage: Passage, evidence: Evidence) -> Iterator[Check]:
    """'A380' where the evidence has only 'A350', or has its long number nowhere."""
    for code in read_codes(passage.rest):
        slight = (
            code.key[-1] in evidence.digit_runs and code.family[:-1].isalpha() and len(code.key) == len(code.family)
        )
        if code.key in evidence.code_keys or code.key in _HALVES or slight:
            continue
        if other := evidence.codes.get(code.family):
            near = evidence.plain.span(other.start, other.end)
            yield _finding(passage, code, code.key, f"not in the evidence; the nearest is {near.text}", near)
        elif any(run.lstrip("0") not in evidence.digit_runs for run in _LONG_NUMBER.findall(code.key)):
            yield _finding(passage, code, code.key, "not in the evidence", None)


def _check_ordinals(passage: Passage, evidence: Evidence) -> Iterator[Check]:
    """'Her third album' where the evidence has only 'her second album'; or a higher ordinal that it lacks."""
    for ordinal in read_ordinals(passage.rest):
        word = evidence.vocabulary.word(ordinal.family or "the")
        if not word.terms or word.key in evidence.vocabulary.terms["discourse"] or "place" in word.cues:
            continue
        if ordinal.key == "1" or ordinal.key in evidence.ordinals:
            continue
        number, reading = Decimal(ordinal.key), f"{ordinal.family} {ordinal.key}"
        if other := evidence.ordinals.get(ordinal.family):
            near = evidence.plain.span(other.start, other.end)
            yield _finding(passage, ordinal, reading, f"not in the evidence; the nearest is {near.text}", near)
        elif number > 3 and _lacks(number, evidence) and not _has_value(number - 1, evidence):
            yield _finding(passage, ordinal, reading, "not in the evidence", None)


def bare_numbers(number: Quantity, evidence: Evidence) -> list[Fact]:
    """The places where the evidence has this very number with no unit or noun."""
    found = evidence.supporters(Quantity(0, 0, number.number, ONE))
    found = [fact for fact in found if fact.quantity.number == number.number]
    return [fact for fact in found if not fact.quantity.unit and fact.quantity.noun in ("", ORDINAL)]
