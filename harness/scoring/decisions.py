"""The decision on each number, name and date of an answer."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import islice

from harness.scoring.binding import find_miscount, find_mix_up
from harness.scoring.citations import Citation
from harness.scoring.dates import Date
from harness.scoring.derived import derive, derive_from
from harness.scoring.evidence import Evidence
from harness.scoring.numerals import ONE
from harness.scoring.passage import Fact, Passage
from harness.scoring.quantity import RELATIVE, Quantity
from harness.scoring.records import Check, Kind, Span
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

    def decide(kind: Kind | None, reason: str, source: Fact | None) -> Check:
        span = passage.plain.span(quantity.start, quantity.end)
        where = source and evidence.span(source.quantity)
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
    """Whether the evidence counts the same thing, and gets another number."""
    quantity = stated.quantity
    others = evidence.names.get(quantity.noun or quantity.written, {})
    if quantity.noun in evidence.vocabulary.terms["discourse"] or quantity.number in others:
        return False
    if len(evidence.passage.sentences) <= 4 and quantity.number != 1:
        return bool(others) or any(fact.quantity.written == quantity.written != "" for fact in evidence.facts)
    return any(
        fact.quantity.noun == quantity.noun != ""
        and (fact.quantity.number <= 20 or quantity.number > 20)
        and len(fact.terms & stated.terms) > (quantity.number == 1)
        for fact in evidence.related(stated.terms | {quantity.noun})
    ) or (quantity.number > 20 and bool(others))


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
        if name.number in others or not (outside or (named and name.noun != PLACE)) or _bare(name, evidence):
            continue
        if name.noun in (PLACE, ORDINAL) and evidence.supports(Quantity(0, 0, name.number, ONE)):
            continue
        span, near = passage.plain.span(name.start, name.end), None if outside else evidence.span(named[0])
        reason = f"the evidence has {named[0].reading}, and no {name.reading}" if near else "not in the evidence"
        yield Check("number", "L2", span.start, span.end, span.text, name.reading, reason, near)


def _bare(number: Quantity, evidence: Evidence) -> list[Fact]:
    """The places where the evidence has this number with no unit or noun."""
    found = evidence.supporters(Quantity(0, 0, number.number, ONE))
    return [fact for fact in found if not fact.quantity.unit and fact.quantity.noun in ("", ORDINAL)]


def check_dates(passage: Passage, evidence: Evidence) -> Iterator[Check]:
    bare = {year.start: year for year in passage.years}
    years = {date.year for date in passage.dates}
    for date in passage.dates:
        span = passage.plain.span(date.start, date.end)
        source, reason = _date_source(date, bare.get(date.start), years, evidence)
        if reason:
            yield Check("date", None, span.start, span.end, span.text, date.reading, reason, source)
        elif _needs_support(date, evidence):
            alike = max(evidence.dates[:200], key=lambda other: _likeness(date, other), default=None)
            near = alike and evidence.span(alike)
            reason = f"not in the evidence; the nearest is {near.text}" if near else "the evidence has no date"
            yield Check("date", "date", span.start, span.end, span.text, date.reading, reason, near)


def _likeness(date: Date, other: Date) -> int:
    pairs = zip(
        (date.year, date.month, date.day, date.quarter),
        (other.year, other.month, other.day, other.quarter),
        strict=True,
    )
    return sum(1 + (ours == theirs) for ours, theirs in pairs if ours and theirs) + 2 * (
        bool(date.minute) == bool(other.minute)
    )


def _date_source(
    date: Date, bare: Quantity | None, years: set[int | None], evidence: Evidence
) -> tuple[Span | None, str]:
    """What supports a date and why; no reason where nothing does."""
    if found := evidence.find_date(date):
        return evidence.span(found), "the evidence has this date"
    if bare and (counts := evidence.supporters(replace(bare, role="amount"))):
        return evidence.span(counts[0].quantity), "equal to the evidence"
    if date.minute is not None and date.minute % 60 == 0:
        hour = Quantity(0, 0, Decimal(date.minute // 60 % 12 or 12), ONE)
        if hours := _bare(hour, evidence):
            return evidence.span(hours[0].quantity), "the evidence has this hour"
    if date.year and date.year + 1 in years and evidence.looks_back:
        if found := evidence.find_date(replace(date, year=date.year + 1)):
            return evidence.span(found), "the year before one that the evidence compares with its previous year"
    if date.year == max(evidence.years, default=0) + 1 and (baseline := evidence.baselines.get(date.year - 1)) and bare:
        return evidence.span(baseline), "the year after the one that the evidence compares with"
    if (
        (date.quarter or date.half)
        and date.year in evidence.years
        and not any(other.quarter or other.half for other in evidence.dates[:200])
    ):
        return None, "the evidence has this year, and names no quarter"
    return None, ""


def _needs_support(date: Date, evidence: Evidence) -> bool:
    """A lone month may be a name, and a lone quarter is wrong only beside other quarters."""
    if date.minute is not None or date.year or date.day:
        return True
    if date.half:
        return any(other.half for other in evidence.dates[:200])
    if date.quarter:
        return any(other.quarter or (other.month and not other.year) for other in evidence.dates[:200])
    return not date.loose
