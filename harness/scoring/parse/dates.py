"""Years, dates, quarters and times of day."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.scoring.parse.numerals import ORDINALS, read_digits, read_english
from harness.scoring.parse.words import matches_at, starts_of, word_set, word_starts

_NAMES = "January February March April May June July August September October November December"
_MONTHS = {name[:3].lower(): number for number, name in enumerate(_NAMES.split(), 1)}
_MONTH = (
    rf"(?:{_NAMES.replace(' ', '|')}|{_NAMES.upper().replace(' ', '|')}|(?:Jan|Feb|Mar|Apr|Jun|Jul|Aug|Sept?"
    r"|Oct|Nov|Dec)(?![A-Za-z])\.?)"
)
_YEAR = r"(?:1[5-9]|20)[0-9]{2}"
_DAY = r"(?:3[01]|[12][0-9]|0?[1-9])"
_NUMBERED = r"(?:1[0-2]|0?[1-9])"
_NO_MORE = r"(?![0-9%]|[.,:][0-9])"
_TH = r"(?:st|nd|rd|th)?"
_FISCAL = r"(?:fiscal (?:year )?|FY ?)?"
_FORMS = [
    rf"(?P<y>{_YEAR})(?:[-/]|\. ?)(?P<m>{_NUMBERED})(?:[-/]|\. ?)(?P<d>{_DAY})(?![0-9])",
    rf"(?P<m>{_DAY})[-/.](?P<d>{_DAY})[-/.](?P<y>{_YEAR})(?![0-9])(?P<either>)",
    rf"(?:(?P<y>[12][0-9]{{3}}|[0-9]{{2}})년도?에? ?)?(?P<m>{_NUMBERED}) ?월(?: ?(?P<d>{_DAY}) ?일)?",
    rf"(?:(?P<y>{_YEAR})년도? ?)?(?P<q>[1-4])(?:/4)? ?분기",
    rf"(?P<y>{_YEAR})[ -]?Q(?P<q>[1-4])(?![0-9])",
    rf"(?P<y>{_YEAR})-(?P<m>0[1-9]|1[0-2])(?![0-9-])",
    r"(?P<y>(?<=')[0-9]0(?=s\b)|[0-9]0(?=년대))(?P<decade>s|년대)",
    r"(?P<y>(?<=')[0-9]{2})년",
    r"(?P<y>[12][0-9]{3}) ?(?:년도?|年|회계연도)(?!간| ?동안)(?P<decade>대)?",
    rf"(?P<d>{_DAY}){_TH}(?: of |[ -])(?P<m>{_MONTH})(?![a-z])(?:,?[ -](?P<y>{_YEAR}){_NO_MORE})?",
    rf"(?P<m>{_MONTH}) (?:the )?(?P<d>{_DAY}){_TH}{_NO_MORE}(?![a-z])(?: ?,? (?P<y>{_YEAR}){_NO_MORE})?",
    rf"(?P<m>{_MONTH})(?![A-Za-z])(?:,? (?:of )?(?P<y>{_YEAR}){_NO_MORE})?",
    rf"[Qq](?P<q>[1-4])(?![0-9A-Za-z])(?:,? (?:of )?{_FISCAL}(?P<y>{_YEAR}){_NO_MORE})?",
    rf"(?P<q>[1-4])Q ?(?P<y>{_YEAR}|[0-9]{{2}})?(?![0-9A-Za-z])",
    rf"(?:(?P<y>{_YEAR}) )?(?P<q>[Ff]irst|[Ss]econd|[Tt]hird|[Ff]ourth|1st|2nd|3rd|4th)[ -][Qq]uarter"
    rf"(?:,? (?:of )?{_FISCAL}(?P<y2>{_YEAR}){_NO_MORE})?",
    rf"(?:(?P<y>{_YEAR})년도? ?)?(?P<s>[상하])반기",
    rf"(?:H|(?=[FfSs]))(?P<s>[12]|(?:[Ff]irst|[Ss]econd)(?=[ -]half of))(?:[ -]half of)? {_FISCAL}"
    rf"(?P<y>{_YEAR}){_NO_MORE}",
    rf"FY ?'?(?P<y>{_YEAR}|[0-9]{{2}})(?![0-9])",
    r"(?P<h>[01]?[0-9]|2[0-4])(?:[:.](?P<n>[0-5][0-9]))?(?::[0-5][0-9])? ?(?P<half>[AaPp])\.?[Mm](?![A-Za-z/])",
    r"(?P<h>[01]?[0-9]|2[0-4]):(?P<n>[0-5][0-9])(?::[0-5][0-9])?(?![0-9:])",
    r"(?P<h>[01]?[0-9]|2[0-4]):(?P<n>0|[0-5][0-9](?=-))(?![0-9:.])",
    r"(?P<h>[01]?[0-9]|2[0-4])(?: o'clock|시(?![간험리즌])(?: ?(?P<n>[0-5]?[0-9])분|(?P<thirty> ?반))?)",
    rf"(?P<y>{_YEAR})(?P<decade>'?s)(?![a-z])",
    r"(?P<c>1[6-9]|20)(?P<decade> ?세기|(?:th|st)[ -][Cc]entury)",
]
_DIGIT_FORMS = [re.compile(form) for form in _FORMS if not form.startswith((f"(?P<m>{_MONTH}", "Q", "FY"))]
_WORD_FORMS = [
    re.compile(form) for form in _FORMS if _MONTH in form or "Q" in form or "<s>" in form or form.startswith("FY")
]
_START = re.compile(
    r"(?<![0-9A-Za-z$€£₩¥])(?:(?<![0-9][.,])[0-9]{1,4}+(?=[-/.:Q'년월분시세年회snrtaApP]| (?:[A-Z년월분]"
    r"|[ap]\.?m|of |o'|first|second|third|fourth|회))"
    r"|[Qq][1-4]|H[12] |[상하]반기|FY|(?:[Ff]irst|[Ss]econd|[Tt]hird|[Ff]ourth)[ -][Qqh]|(?i:J[au]|Fe|Ma"
    r"|A[pu]|Se|Oc|No|De)(?<=[A-Z].))"
)
_MAY_START = re.compile(r"[0-9ADFHJMNOQSq상하](?<![0-9A-Za-z].)(?<![0-9][.,][0-9])")
_ORDINAL_WORDS = word_set(["first", "second", "third", "fourth"])
_BEFORE_MONTH = re.compile(
    r"\b(?:[Ii]n|of|[Ss]ince|until|[Bb]y|[Ff]rom|to|and|through|last|next|early|late|mid"
    r"|[Tt]he|an?|this|[Dd]uring)[ -]$"
)
_HALF_DAY = re.compile(r"(오전|오후|새벽|아침|저녁) ?$")
_FIRST_HOUR = re.compile(r"(?<![0-9:./-])(1[0-2]|[1-9])(?: ?[-~] ?| to )$")
_POSSIBLE = re.compile(
    rf"\b(?:(?P<earlier>{_DAY}){_TH} (?:of )?(?P<later>{_NAMES.replace(' ', '|')})\b"
    rf"|(?P<month>(?!may(?! [0-9]))(?:{_NAMES.replace(' ', '|')}))\b(?: (?:the )?(?P<day>{_DAY})(?![0-9]))?"
    rf"|(?<![0-9] )(?P<slash>{_NUMBERED})/(?P<under>{_DAY})\b"
    r"|(?P<hour>[01]?[0-9]|2[0-3])[.h](?P<minute>[0-5][05])\b(?!%)"
    r"|(?P<part>half past|quarter past|quarter to) "
    r"|(?P<century>[a-z]{3,5}teenth|twentieth)[ -]centur"
    r"|(?:nineteen|twenty) (?=[a-z]))|'(?P<short>[0-9]{2})(?![0-9:.'])",
    re.IGNORECASE | re.ASCII,
)
_DAY_RANGE = re.compile(rf" ?(?:-|~|to|and|부터) ?({_DAY})(?:일|{_TH}{_NO_MORE}(?=[,.]|$))(?:, ({_YEAR}))?")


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

    @property
    def reading(self) -> str:
        if self.minute is not None:
            return f"{self.minute // 60:02}:{self.minute % 60:02}"
        parts = [
            self.year and f"{self.year}{'s' if self.loose and not self.month else ''}",
            self.half and f"H{self.half}",
            self.quarter and f"Q{self.quarter}",
            self.month and _NAMES.split()[self.month - 1],
            self.day,
        ]
        return " ".join(str(part) for part in parts if part)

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
    for start in matches_at(_START, text, starts_of(_MAY_START, text) + word_starts(text, _ORDINAL_WORDS)):
        at = start.start()
        if dates and at < dates[-1].end:
            continue
        forms = _DIGIT_FORMS if text[at].isdigit() else _WORD_FORMS
        for form in forms:
            if match := form.match(text, at):
                break
        if match and (date := _date(match)):
            if date.minute is not None:
                dates += _settle_hours(text, date, dates[-1].end if dates else 0)
            dates.append(date)
            if date.day and (last := _DAY_RANGE.match(text, date.end)) and int(last[1]) > date.day:
                date.year = int(last[2]) if last[2] else date.year
                dates.append(Date(last.start(1), last.end(), date.year, date.month, int(last[1])))
    return dates


def _settle_hours(text: str, date: Date, earliest: int) -> list[Date]:
    """Apply a 오전 or 오후 before a time, and read the 5 of '5-9 PM' as a time too."""
    window = max(earliest, date.start - 8)
    if date.loose and (half := _HALF_DAY.search(text, window, date.start)):
        date.minute, date.loose = (date.minute or 0) % 720 + 720 * (half[1] in ("오후", "저녁")), False
    first = _FIRST_HOUR.search(text, window, date.start)
    return [Date(*first.span(1), minute=int(first[1]) * 60, loose=True)] if first else []


def possible_dates(text: str) -> Iterator[Date]:
    """Dates as people type or speak them: august 31, 6/30, '22, 5.30, nineteen eighty, eighteenth century.

    Each might be something else, so they give support and need none.
    """
    for match in _POSSIBLE.finditer(text):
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
        elif parts["part"]:
            yield from _spoken_time(text, match)
        elif parts["century"]:
            yield Date(*span, ORDINALS.get(parts["century"].lower(), 1) * 100 - 100, loose=True)
        elif (rest := read_english(text, match.end())) and rest.number < 100:
            yield Date(match.start(), rest.end, (1900 if match[0][0] in "Nn" else 2000) + int(rest.number))


def _spoken_time(text: str, match: re.Match[str]) -> Iterator[Date]:
    """'half past two', 'quarter to 5'."""
    if hour := read_digits(text, match.end(), money=False) or read_english(text, match.end()):
        minutes = {"half past": 30, "quarter past": 15, "quarter to": -15}[match["part"].lower()]
        yield Date(match.start(), hour.end, minute=(int(hour.number) * 60 + minutes) % 720, loose=True)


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
    if year := parts.get("y") or parts.get("y2"):
        date.year = _year(year)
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
