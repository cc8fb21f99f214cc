"""The decision on each number and name of an answer."""

from collections.abc import Iterator
from itertools import islice

from harness.scoring.binding import find_miscount, find_mix_up
from harness.scoring.citations import Citation
from harness.scoring.derived import derive, derive_from
from harness.scoring.evidence import Evidence
from harness.scoring.facts import Fact
from harness.scoring.numerals import ONE
from harness.scoring.passage import Passage
from harness.scoring.quantity import RELATIVE, Quantity, digits
from harness.scoring.records import Check, Kind
from harness.scoring.roles import ORDINAL, PLACE
from harness.scoring.support import comparable, converted, equals, same_sign

OTHER_SIGN = "the evidence has this number with the other sign"
_OWN_PARTS = 20
"""An answer may number its own steps or tables up to here; a higher number points to something outside it."""


def check_number(
    passage: Passage, stated: Fact, supporters: list[Fact], companions: list[Fact], cited: list[str], evidence: Evidence
) -> Check | None:
    """Judge one quantity. None where it is too slight to judge, as in 'two ways'."""
    quantity = stated.quantity

    def decide(kind: "Kind | None", reason: str, source: "Fact | None") -> Check:
        span = passage.plain.span(quantity.start, quantity.end)
        where = evidence.span(source.quantity) if source else None
        return Check("number", kind, span.start, span.end, span.text, quantity.reading, reason, where)

    if supporters:
        if quantity.role == "amount" and (mix_up := find_mix_up(stated, supporters, evidence)):
            others = [fact for fact in companions if all(fact is not source for source in supporters)]
            if len(others) > 1 and (derivation := derive_from(stated, others, others)):
                return decide("derived", derivation.reason, derivation.source)
            return decide("misbound", mix_up.reason, mix_up.source)
        allowed = [fact for fact in supporters if not cited or fact.sentence.document in (None, *cited)]
        if not allowed and quantity.role == "amount" and not any(evidence.holds(d, quantity) for d in (None, *cited)):
            holder = supporters[0].sentence.document
            return decide(
                "citation", f"this value is in [{holder}], not in the cited [{', '.join(cited)}]", supporters[0]
            )
        source = max(allowed or supporters, key=lambda fact: len(fact.terms & stated.terms))
        return decide(None, _why_supported(source.quantity, quantity), source)
    if quantity.role == "hint" or (
        not passage.plain.text.startswith(("간", "동안", " 동안"), quantity.end) and _is_day(quantity, evidence)
    ):
        return None
    if derivation := derive(stated, companions, evidence):
        return decide("derived", derivation.reason, derivation.source)
    if quantity.role == "soft" and not _displaces(stated, evidence):
        return None
    if mix_up := find_miscount(stated, evidence):
        return decide("misbound", mix_up.reason, mix_up.source)
    nearest = evidence.nearest(quantity, stated.terms)
    kind: Kind = "L1" if quantity.money else "L3" if quantity.unit in RELATIVE else "L2"
    return decide(kind, _why_not(nearest.quantity, quantity) if nearest else "the evidence has no number", nearest)


def _displaces(stated: Fact, evidence: Evidence) -> bool:
    """Whether the evidence counts the same thing, and gets another number. Short evidence leaves less doubt."""
    quantity = stated.quantity
    others = evidence.names.get(quantity.noun, {})
    if quantity.noun in evidence.vocabulary.terms["discourse"] or quantity.number in others:
        return False
    short = len(evidence.passage.sentences) <= 4
    if others and (quantity.number > 20 or (short and quantity.number != 1)):
        return True
    for fact in evidence.related(stated.terms) if quantity.noun or quantity.unit else ():
        other = fact.quantity
        if comparable(other, quantity) and other.size == quantity.size and other.number <= 20:
            shared = len(fact.terms & stated.terms - {quantity.noun})
            same = other.noun == quantity.noun
            if (shared and (same or quantity.number > 2)) if short else (same and shared > 1):
                return True
    return False


def _is_day(quantity: Quantity, evidence: Evidence) -> bool:
    """Korean 17일 is a day of the month as well as a length of time."""
    return quantity.written == "일" and any(date.day == quantity.number for date in evidence.dates[:500])


def _why_supported(source: Quantity, stated: Quantity) -> str:
    if source.number == stated.number and source.size == stated.size:
        return "equal to the evidence" + (", in the unit of the table's heading" if source.implied else "")
    if stated.bound and not equals(source, stated):
        return "the evidence makes this bound true"
    if converted(source, stated) == stated.number:
        return "equal to the evidence after conversion"
    return "equal to the evidence within half a unit of the last digit shown"


def _why_not(source: Quantity, stated: Quantity) -> str:
    if source.number / source.scale == stated.number / stated.scale and source.scale != stated.scale:
        return f"the evidence has these digits at another scale: {source.reading}"
    if source.number == stated.number:
        if not comparable(source, stated) or source.size != stated.size:
            return f"the evidence has this number in another {'currency' if source.money else 'unit'}: {source.text}"
        if not same_sign(source, stated):
            return f"{OTHER_SIGN}: {source.text}"
    if stated.bound not in ("", "about") and comparable(source, stated):
        return f"the evidence does not bear out this bound; it has {source.text}"
    return f"not in the evidence; the nearest is {source.text}"


def cited_for(quantity: Quantity, citations: list[Citation], numbers: list[Fact]) -> list[str]:
    """The documents cited for a number: those that close its part of the sentence, or else all of the sentence's."""
    groups: list[list[Citation]] = []
    for citation in citations:
        previous = groups[-1][-1].group[1] if groups else -1
        if groups and not any(previous <= fact.quantity.start < citation.start for fact in numbers):
            groups[-1].append(citation)
        else:
            groups.append([citation])
    leading = groups and groups[0][0].start < numbers[0].quantity.start
    own = next((group for group in groups if group[-1].start > quantity.start), None)
    return [citation.id for citation in (citations if leading or own is None else own)]


def check_names(passage: Passage, evidence: Evidence) -> Iterator[Check]:
    """A name needs no support, but 'Phase 2' is wrong where the evidence knows only 'Phase 3'."""
    for name in passage.names:
        others = evidence.names.get(name.noun, {})
        named = [other for other in islice(others.values(), 12) if other.role != "amount"]
        outside = name.noun == PLACE and name.number > _OWN_PARTS
        if name.number in others or not (outside or (named and name.noun != PLACE)) or bare_numbers(name, evidence):
            continue
        if name.noun in (PLACE, ORDINAL) and (
            (outside and digits(name.number) in evidence.digit_runs)
            or evidence.supports(Quantity(0, 0, name.number, ONE))
        ):
            continue
        span, near = passage.plain.span(name.start, name.end), None if outside else evidence.span(named[0])
        reason = f"the evidence has {named[0].reading}, and no {name.reading}" if near else "not in the evidence"
        yield Check("number", "L2", span.start, span.end, span.text, name.reading, reason, near)


def bare_numbers(number: Quantity, evidence: Evidence) -> list[Fact]:
    """The places where the evidence has this number with no unit or noun."""
    found = evidence.supporters(Quantity(0, 0, number.number, ONE))
    return [fact for fact in found if not fact.quantity.unit and fact.quantity.noun in ("", ORDINAL)]
