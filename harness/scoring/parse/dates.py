"""Years, dates, quarters and times of day."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.scoring.languages import LANGUAGES, any_of, languages_in
from harness.scoring.languages.base import DAY, HOUR, MONTH, YEAR
from harness.scoring.languages.en import MONTHS
from harness.scoring.parse.numerals import ORDINALS
from harness.scoring.parse.text import blank
from harness.scoring.parse.words import starts_of

_ANY_LANGUAGE = (
    rf"(?P<y>{YEAR}|(?<=')[0-9]{{2}})(?:[-/]|\. ?)(?P<m>{MONTH})(?:[-/]|\. ?)(?P<d>{DAY})(?![0-9])",
    rf"(?P<m>{DAY})[-/.](?P<d>{DAY})[-/.](?P<y>{YEAR})(?![0-9])(?P<either>)",
    rf"(?P<y>{YEAR})/(?P<to>{YEAR}|[0-9]{{2}})(?![0-9/])",
    rf"(?P<y>{YEAR})-(?P<m>0[1-9]|1[0-2])(?![0-9-])",
    rf"(?P<h>{HOUR}):(?P<n>[0-5][0-9])(?::[0-5][0-9])?(?![0-9:])",
    rf"(?P<h>{HOUR}):(?P<n>0|[0-5][0-9](?=-))(?![0-9:.])",
)
"""The groups of a form: y, m and d; q, a quarter; s, a half-year; c, a century; `to`, the year in which a fiscal year
ends; h, n and `thirty` for a time, and `half` for its a or p; `decade`; and `either` where day and month may swap."""
_NEUTRAL = [re.compile(form) for form in _ANY_LANGUAGE]
_DIGIT_FORMS = {language: [re.compile(form) for form in language.digit_dates] for language in LANGUAGES}
_WORD_FORMS = {language: [re.compile(form) for form in language.word_dates] for language in LANGUAGES}
_MONTHS = {name: number for language in LANGUAGES for name, number in language.months.items()}
_START = re.compile(
    rf"[0-9](?<![0-9A-Za-z$€£₩¥].)(?<![0-9][.,].)[0-9]{{0,3}}+(?=[-/.:'][ 0-9A-Zs상하]|{any_of('date_continues')})"
)
_BEFORE_MONTH = re.compile(f"{any_of('before_month')}$")
_HALF_DAY = re.compile(f"(?:{any_of('morning')}|({any_of('evening')})) ?$")
_FIRST_HOUR = re.compile(rf"(?<![0-9:./-])(1[0-2]|[1-9])(?: ?[-~] ?| {any_of('range_words')} )$")
_DAY_RANGE = re.compile(
    rf" ?(?:-|~|{any_of('range_words')}|and) ?({DAY})(?:{any_of('day_suffix')}|(?:st|nd|rd|th)?(?=[,.](?![0-9])|$))"
    rf"(?:, ({YEAR}))?"
)
_NAME = MONTHS.replace(" ", "|")
_POSSIBLE = re.compile(
    rf"\b(?:(?P<earlier>{DAY})(?:st|nd|rd|th)? (?:of )?(?P<later>{_NAME})\b"
    rf"|(?P<month>(?!may(?! [0-9]))(?:{_NAME}))\b(?: (?:the )?(?P<day>{DAY})(?![0-9]))?"
    rf"|(?<![0-9] )(?P<slash>{MONTH})/(?P<under>{DAY})\b"
    r"|(?P<hour>[01]?[0-9]|2[0-3])[.h](?P<minute>[0-5][05])\b(?!%)"
    r"|(?P<century>[a-z]{3,5}teenth|twentieth)[ -]centur)|'(?P<short>[0-9]{2})(?![0-9:.'])",
    re.IGNORECASE | re.ASCII,
)


@dataclass(slots=True)
class Date:
    start: int
    end: int
    year: int | None = None
    month: int | None = None
    day: int | None = None
    quarter: int | None = None
    half: int | None = None
    minute: int | None = None
    """A time of day, in minutes after midnight."""
    loose: bool = False
    """Whether the writing leaves something open: day or month first, morning or evening, the year of a decade."""
    straddles: bool = False
    """Whether it also names the year before, as FY2023-24 does."""

    @property
    def reading(self) -> str:
        if self.minute is not None:
            return f"{self.minute // 60:02}:{self.minute % 60:02}"
        parts = [
            self.year and f"{self.year}{'s' if self.loose and not self.month else ''}",
            self.half and f"H{self.half}",
            self.quarter and f"Q{self.quarter}",
            self.month and MONTHS.split()[self.month - 1],
            self.day,
        ]
        return " ".join(str(part) for part in parts if part)

    @property
    def is_known(self) -> bool:
        """False for the period of a clause that speaks of several."""
        return bool(self.year or self.quarter or self.month or self.half or self.day) or self.minute is not None

    @property
    def order(self) -> tuple[int, int, int]:
        return self.year or 0, self.month or 3 * (self.quarter or 0) or 6 * (self.half or 0), self.day or 0

    @property
    def in_quarter(self) -> int:
        return self.quarter or ((self.month or 0) + 2) // 3

    @property
    def in_half(self) -> int:
        return self.half or (self.in_quarter + 1) // 2

    def differs(self, other: "Date") -> bool:
        """Whether the two give different values for a part that both have."""
        pairs = (
            (self.year, other.year),
            (self.month, other.month),
            (self.day, other.day),
            (self.quarter, other.quarter),
            (self.half, other.half),
        )
        return any(ours and theirs and ours != theirs for ours, theirs in pairs)


def read_dates(text: str) -> list[Date]:
    """Every date but a bare year, which only its neighbours tell from a count."""
    dates: list[Date] = []
    languages = languages_in(text)
    starts = {at: _WORD_FORMS[language] for language in languages for at in language.date_starts(text)}
    numeric = [*_NEUTRAL, *(form for language in languages for form in _DIGIT_FORMS[language])]
    starts |= dict.fromkeys(starts_of(_START, text), numeric)
    for at in sorted(starts):
        if dates and at < dates[-1].end:
            continue
        matches = [match for form in starts[at] if (match := form.match(text, at))]
        if matches and (date := _date(max(matches, key=re.Match.end))):
            if date.minute is not None:
                dates += _settle_hours(text, date, dates[-1].end if dates else 0)
            dates.append(date)
            if date.day and (last := _DAY_RANGE.match(text, date.end)) and int(last[1]) > date.day:
                date.year = int(last[2]) if last[2] else date.year
                dates.append(Date(last.start(1), last.end(), date.year, date.month, int(last[1])))
    return dates


def _settle_hours(text: str, date: Date, earliest: int) -> list[Date]:
    """Apply a word for morning or evening before a time, and read the 5 of '5-9 PM' as a time too."""
    window = max(earliest, date.start - 8)
    if date.loose and (half := _HALF_DAY.search(text, window, date.start)):
        date.minute, date.loose = (date.minute or 0) % 720 + 720 * bool(half[1]), False
    first = _FIRST_HOUR.search(text, window, date.start)
    return [Date(*first.span(1), minute=int(first[1]) * 60, loose=True)] if first else []


def possible_dates(text: str, dates: list[Date]) -> Iterator[Date]:
    """Dates beside `dates`, as people type them: august 31, 6/30, '22, 5.30, eighteenth century.

    Each might be something else, so they give support and need none.
    """
    yield from (Date(date.start, date.end, date.year - 1) for date in dates if date.straddles and date.year)
    for match in _POSSIBLE.finditer(blank(text, [(date.start, date.end) for date in dates])):
        parts, span = match.groupdict(), match.span()
        if name := parts["month"] or parts["later"]:
            day = parts["day"] or parts["earlier"]
            yield Date(*span, month=_MONTHS[name[:3].lower()], day=int(day) if day else None)
        elif parts["slash"]:
            yield Date(*span, month=int(parts["slash"]), day=int(parts["under"]), loose=True)
        elif parts["short"]:
            yield Date(*span, _year(parts["short"]))
        elif parts["hour"]:
            yield Date(*span, minute=int(parts["hour"]) * 60 + int(parts["minute"]), loose=True)
        else:
            yield Date(*span, ORDINALS.get(parts["century"].lower(), 1) * 100 - 100, loose=True)


def _year(digits: str) -> int:
    return int(digits) if len(digits) == 4 else int(digits) + (2000 if int(digits) < 60 else 1900)


def _date(match: re.Match[str]) -> Date | None:
    parts = match.groupdict()
    date = Date(*match.span(), loose=parts.get("decade") is not None or "either" in parts)
    if hour := parts.get("h"):
        half = (parts.get("half") or "").lower()
        hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
        date.minute, date.loose = (
            hours * 60 + int(parts.get("n") or 30 * bool(parts.get("thirty"))),
            not half and hours <= 12,
        )
        return date
    if year := parts.get("y"):
        date.year = _year(year)
        if parts.get("to") and int(parts["to"]) % 100 == (date.year + 1) % 100:
            date.year, date.straddles = date.year + 1, True
        elif parts.get("to"):
            date.end = match.end("y")
            if match.start("y") == date.start:
                return None
    if century := parts.get("c"):
        date.year = int(century) * 100 - 100
    if quarter := parts.get("q"):
        date.quarter = ORDINALS.get(quarter.lower()) or int(quarter[0])
    if half := parts.get("s"):
        date.half = 1 if half.lower() in ("1", "first", "상") else 2
    date.day = int(parts["d"]) if parts.get("d") else None
    if month := parts.get("m"):
        date.month = _MONTHS.get(month[:3].lower()) or int(month)
        alone = not (month.isdigit() or date.year or date.day)
        if alone and not _BEFORE_MONTH.search(match.string, max(0, date.start - 10), date.start):
            date.loose = True
        if date.month > 12:
            date.month, date.day = date.day, date.month
    return None if (date.month or 0) > 12 else date
