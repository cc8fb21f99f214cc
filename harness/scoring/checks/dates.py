"""The decision on each date of an answer."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from harness.scoring.checks.identifiers import bare_numbers
from harness.scoring.checks.schedules import misplaced_times
from harness.scoring.findings import Check, Kind, Span
from harness.scoring.languages import any_of
from harness.scoring.match.evidence import Evidence
from harness.scoring.match.values import MOST
from harness.scoring.parse.dates import Date
from harness.scoring.parse.facts import dated
from harness.scoring.parse.numerals import ONE
from harness.scoring.parse.passage import Passage
from harness.scoring.parse.quantity import Quantity

_REPORTS_ON = re.compile(f"(?i)(?:{any_of('reports_on')}|^)$")
_AGAINST = re.compile(any_of("compares_with"), re.IGNORECASE)
_BEFORE, _AFTER = (re.compile(f"(?i){any_of(key)}$") for key in ("before_year", "after_year"))
_THEN_BEFORE, _THEN_AFTER = (re.compile(any_of(key)) for key in ("year_before", "year_after"))
_EARLIER = re.compile(rf"(?i){any_of('year_earlier')}[ ,(]{{1,3}}(?:of )?$")
_WHEN = re.compile(f"(?i){any_of('year_words')}$")


def check_dates(passage: Passage, evidence: Evidence) -> Iterator[Check]:
    if not passage.dates:
        return
    bare = {year.start: year for year in passage.years}
    years = {date.year for date in passage.dates}
    misplaced = set(_baselines_as_periods(passage, evidence)) if evidence.baselines else ()
    timetabled = any(date.minute is not None for date in passage.dates)
    off_schedule = misplaced_times(passage, evidence.passage) if timetabled else {}
    for date in passage.dates:
        timed = bool(_WHEN.search(passage.plain.text, max(0, date.start - 8), date.start))
        earlier = _EARLIER.search(passage.plain.text, max(0, date.start - 32), date.start)
        compared = bool(earlier) or (date.year or 0) + 1 in years
        source, reason = _date_source(date, bare.get(date.start), timed, compared, evidence)
        if not reason and (within := _within(date, passage, evidence)):
            source, reason = evidence.span(within), "the evidence makes this bound true"
        kind: Kind | None = None
        if reason and date.start in misplaced:
            kind, reason = "misbound", "the evidence has this period only as the one that it compares with"
        elif reason and date.start in off_schedule:
            day, time = off_schedule[date.start]
            kind, reason = "misbound", f"the evidence does not give this time for {day}"
            source = evidence.span(time) if time else source
        elif not reason:
            if not _needs_support(date, evidence):
                continue
            alike = max(evidence.dates[:MOST], key=lambda other: _likeness(date, other), default=None)
            kind, source = "date", evidence.span(alike) if alike else None
            reason = f"not in the evidence; the nearest is {source.text}" if source else "the evidence has no date"
        span = passage.plain.span(date.start, date.end)
        yield Check("date", kind, span.start, span.end, span.text, date.reading, reason, source)


def _within(date: Date, passage: Passage, evidence: Evidence) -> Date | None:
    """A year that makes 'before 1990' true, of the clauses most like its own. Without one, only a round year."""
    text, lead = passage.plain.text, max(0, date.start - 16)
    later = bool(_AFTER.search(text, lead, date.start) or _THEN_AFTER.match(text, date.end))
    if (
        not date.year
        or date.month
        or not (later or _BEFORE.search(text, lead, date.start) or _THEN_BEFORE.match(text, date.end))
    ):
        return None
    said = next(sentence.terms for sentence in reversed(passage.sentences) if sentence.start <= date.start)
    dated = [(len(c.terms & said), c.period) for c, _ in evidence.clauses_with(said) if c.period and c.period.year]
    most = max((shared for shared, _ in dated), default=0)
    years = [period for shared, period in dated if shared == most]
    if not years and not date.year % 10 and len(evidence.years) <= 3:
        years = [other for other in evidence.dates[:MOST] if other.year and (other.year > date.year) == later]
    return years[0] if years and all(((each.year or 0) > date.year) == later for each in years) else None


def _baselines_as_periods(passage: Passage, evidence: Evidence) -> Iterator[int]:
    """Where the answer reports on a year that the evidence only measures a later year against."""
    latest = max(evidence.years)
    for sentence in passage.dated:
        for date, compared in dated(sentence):
            baseline = evidence.baselines.get(date.year or 0)
            if not baseline or compared or date.year == latest or sentence.heading or sentence.row:
                continue
            lead = passage.plain.text[max(sentence.start, date.start - 48) : date.start]
            if _AGAINST.search(lead) or not _REPORTS_ON.search(lead):
                continue
            stated = [quantity for clause in sentence.clauses for quantity in clause.quantities][:12]
            sources = [fact for quantity in stated for fact in evidence.supporters(quantity)[:8]]
            if not any((fact.period and fact.period.year == date.year) or fact.position == "from" for fact in sources):
                yield date.start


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
    date: Date, bare: Quantity | None, timed: bool, compared: bool, evidence: Evidence
) -> tuple[Span | None, str]:
    """What supports a date and why; no reason where nothing does."""
    if found := evidence.find_date(date):
        return evidence.span(found), "the evidence has this date"
    if bare and not timed and (counts := evidence.supporters(replace(bare, role="amount"))):
        return evidence.span(counts[0].quantity), "equal to the evidence"
    if date.minute is not None and date.minute % 60 == 0:
        hour = Quantity(0, 0, Decimal(date.minute // 60 % 12 or 12), ONE)
        if hours := bare_numbers(hour, evidence):
            return evidence.span(hours[0].quantity), "the evidence has this hour"
    compares = date.year and compared and evidence.looks_back
    if compares and (found := evidence.find_date(replace(date, year=(date.year or 0) + 1))):
        return evidence.span(found), "the year before one that the evidence compares with its previous year"
    latest = max(evidence.years, default=0)
    if bare and date.year == latest + 1 and (baseline := evidence.baselines.get(latest)):
        return evidence.span(baseline), "the year after the one that the evidence compares with"
    return None, ""


def _needs_support(date: Date, evidence: Evidence) -> bool:
    """A lone month may be a name, and a lone quarter is wrong only beside other quarters."""
    if date.minute is not None or date.year or date.day:
        return True
    if date.half:
        return any(other.half for other in evidence.periods[:MOST])
    if date.quarter:
        return any(other.quarter or (other.month and not other.year) for other in evidence.periods[:MOST])
    return not date.loose
