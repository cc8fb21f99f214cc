"""Times of day that belong to days of the week, as in opening hours."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from harness.scoring.match.equality import date_supports
from harness.scoring.parse.dates import Date
from harness.scoring.parse.passage import Passage

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NAMED = {name: (at,) for at, day in enumerate(DAYS) for name in (day.lower(), "월화수목금토일"[at] + "요일")}
_GROUPS = {"weekday": (0, 1, 2, 3, 4), "평일": (0, 1, 2, 3, 4), "weekend": (5, 6), "주말": (5, 6)}
_GROUPS |= dict.fromkeys(("daily", "every day", "seven days a week", "7 days a week", "매일"), tuple(range(7)))
_DAYS = _NAMED | _GROUPS
_DAY = re.compile(f"({'|'.join(_DAYS)})s?", re.IGNORECASE | re.ASCII)
_THROUGH = re.compile(" ?(?:-|~|to|through|thru|until|부터|에서) ?")
_UNCLEAR = re.compile(r"(?i)except|closed|other|vary|varies|earl[iy]|late|extend|most|some|제외|휴무")


def read_schedule(passage: Passage) -> Iterator[tuple[list[int], list[Date]]]:
    """Days with their times, from sentences in which runs of days and runs of times take turns."""
    text = passage.plain.text
    times = [date for date in passage.dates if date.minute is not None]
    starts = [time.start for time in times]
    for sentence in passage.sentences if times else ():
        inside = times[bisect_left(starts, sentence.start) : bisect_left(starts, sentence.end)]
        days = list(_DAY.finditer(text, sentence.start, sentence.end)) if inside else []
        if not days:
            continue
        turns: dict[int, list[re.Match[str]]] = defaultdict(list)
        for day in days:
            turns[sum(time.start < day.start() for time in inside)].append(day)
        edges = list(turns)
        leading = edges[0] == 0
        if leading:
            ends = [*edges[1:], len(inside)]
            groups = [inside[a : min(b, a + 4)] for a, b in zip(edges, ends, strict=True)]
        else:
            groups = [inside[a:b] for a, b in zip([0, *edges], edges, strict=False)]
        if all(groups) and not _UNCLEAR.search(
            text, max(sentence.start, days[0].start() - 12), max(days[-1].end(), groups[-1][-1].end)
        ):
            yield from zip((_days(run) for run in turns.values()), groups, strict=True)


def _days(run: list[re.Match[str]]) -> list[int]:
    """The days of 'Monday to Thursday and Sunday'."""
    found: list[int] = []
    for at, match in enumerate(run):
        days = _DAYS[match[1].lower()]
        if at and _THROUGH.fullmatch(match.string, run[at - 1].end(), match.start()):
            found += [(found[-1] + step) % 7 for step in range(1, (days[0] - found[-1]) % 7)]
        found += days
    return found


def misplaced_times(answer: Passage, evidence: Passage) -> dict[int, tuple[str, Date]]:
    """By where it starts, each time that the answer gives a day with other hours, with that day and one of them."""
    stated = list(read_schedule(answer))
    given = [(days, times) for days, times in read_schedule(evidence) if len(times) in (2, 4)] if stated else []
    if len(given) < 2:
        return {}
    hours, claimed = _by_day(given), _by_day(stated)
    found: dict[int, tuple[str, Date]] = {}
    for day, times in claimed.items():
        if left := _unmatched(hours[day], times):
            found |= {time.start: (DAYS[day], left[0]) for time in _unmatched(times, hours[day])}
    return found


def _by_day(schedule: list[tuple[list[int], list[Date]]]) -> dict[int, list[Date]]:
    found: dict[int, list[Date]] = defaultdict(list)
    for days, times in schedule:
        for day in set(days):
            found[day] += times
    return defaultdict(list, {day: times for day, times in found.items() if len(times) <= 8})


def _unmatched(times: list[Date], others: list[Date]) -> list[Date]:
    return [time for time in times if not any(date_supports(other, time, frozenset()) for other in others)]
