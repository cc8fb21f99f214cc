"""Times of day that belong to days of the week, as in opening hours."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import NamedTuple

from harness.scoring.languages import any_of
from harness.scoring.match.arithmetic import THROUGH
from harness.scoring.match.equality import date_supports
from harness.scoring.parse.dates import Date
from harness.scoring.parse.passage import Passage

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_GROUPS = {day.lower(): [at] for at, day in enumerate(DAYS)}
_GROUPS |= {"some_days": [], "weekdays": [0, 1, 2, 3, 4], "weekend": [5, 6], "every_day": [0, 1, 2, 3, 4, 5, 6]}
_DAY = re.compile("(?<![a-z])(?:" + "|".join(f"(?P<{key}>{any_of(key)})" for key in _GROUPS) + ")", re.IGNORECASE)


class Hours(NamedTuple):
    days: list[int]
    times: list[Date]
    """Empty for days that are only mentioned, as in 'except on Sundays'."""
    tabled: bool


def read_schedule(passage: Passage) -> Iterator[Hours]:
    """Days with their times, from sentences in which runs of days and runs of times take turns."""
    times = [date for date in passage.dates if date.minute is not None]
    starts = [time.start for time in times]
    for sentence in passage.sentences if times else ():
        inside = times[bisect_left(starts, sentence.start) : bisect_left(starts, sentence.end)]
        days = list(_DAY.finditer(passage.plain.text, sentence.start, sentence.end)) if inside else []
        turns = {turn: list(run) for turn, run in groupby(days, lambda day: bisect_left(starts, day.start()))}
        first = bisect_left(starts, sentence.start)
        edges = sorted({first, first + len(inside), *turns})
        leading = first in turns and not (edges[-1] in turns and len(set(_days(turns[first]))) == len(DAYS))
        groups = {a if leading else b: times[a:b] for a, b in pairwise(edges)}
        for turn, run in turns.items():
            group = groups.get(turn, [])
            if group or leading:
                yield Hours(_days(run), group[: len(group) // 2 * 2] or group, sentence.row)


def _days(run: list[re.Match[str]]) -> list[int]:
    """The days of 'Monday to Thursday and Sunday'. Named days narrow an 'every day' before them."""
    found: list[int] = []
    for at, match in enumerate(run):
        days = _GROUPS[match.lastgroup or ""]
        if found and days and THROUGH.fullmatch(match.string, run[at - 1].end(), match.start()):
            found += [(found[-1] + step) % 7 for step in range(1, (days[0] - found[-1]) % 7)]
        elif len(set(found)) == len(DAYS):
            found = []
        found += days
    return found


def misplaced_times(answer: Passage, evidence: Passage) -> dict[int, tuple[str, Date | None]]:
    """By where it starts, each time that the answer gives a day with other hours or none, and the right one."""
    stated = list(read_schedule(answer))
    given = [each for each in read_schedule(evidence) if len(each.times) in (2, 4)] if stated else []
    given = [each for each in given if each.tabled] or given
    hours: dict[int, list[Date]] = defaultdict(list)
    for each in given[: 4 * len(DAYS)] if len(given) > 1 else ():
        for day in each.days:
            hours[day] += each.times
    found: dict[int, tuple[str, Date | None]] = {}
    for day in set(range(len(DAYS))) - hours.keys() if len(hours) > 3 and given[0].tabled else ():
        said = [each.times for each in stated if day in each.days]
        if said and all(said):
            found[said[0][0].start] = DAYS[day], None
    for day, times in sorted(hours.items()):
        said = [each.times for each in stated if day in each.days]
        if said and all(_unmatched(each, times) for each in said) and len({time.minute for time in times}) > 1:
            left = _unmatched(times, said[0])
            found |= {time.start: (DAYS[day], next(iter(left), None)) for time in _unmatched(said[0], times)}
    return found


def _unmatched(times: list[Date], others: list[Date]) -> list[Date]:
    return [time for time in times if not any(date_supports(other, time, frozenset()) for other in others)]
