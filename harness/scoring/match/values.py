"""Facts and dates, indexed so that finding one takes the same time in any evidence."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from operator import itemgetter

from harness.scoring.match.equality import as_percentage, date_supports, equals, tolerance
from harness.scoring.parse.dates import Date
from harness.scoring.parse.facts import Fact
from harness.scoring.parse.numerals import ONE
from harness.scoring.parse.quantity import Quantity

MOST = 48
"""How many candidates any one rule weighs, which keeps the time linear in the size of a case."""
_LEAST_REACH = {"%": 2.5, "°C": 9, "°F": 16}
"""Fractions in words and oven temperatures are rounded further than their digits show."""


class Values:
    """Facts, grouped by equal readings and sorted by size."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self.facts = facts
        groups: dict[tuple[object, ...], list[Fact]] = defaultdict(list)
        for fact in facts:
            q = fact.quantity
            groups[
                q.number, q.unit, q.size, q.sign, q.tone, q.bound, q.counter, q.per, not q.noun, q.role, q.implied
            ].append(fact)
        entries = [(key, group) for group in groups.values() for key in _keys(group[0].quantity)]
        entries.sort(key=itemgetter(0))
        self._sizes, self._groups = [key for key, _ in entries], [group for _, group in entries]

    def near(self, key: float, reach: float) -> list[list[Fact]]:
        """The groups whose size is within `reach` of `key`."""
        sizes, reach = self._sizes, reach * 1.001
        low, high = bisect_left(sizes, key - reach), bisect_right(sizes, key + reach)
        if high - low > MOST:
            middle = bisect_left(sizes, key)
            low, high = max(low, middle - MOST), min(high, middle + MOST)
        return self._groups[low:high]

    def equal_to(self, stated: Quantity, terms: frozenset[str] = frozenset()) -> list[Fact]:
        """The facts that `stated` restates. A percentage restates a proportion so called, or with `terms`."""
        if not self._sizes:
            return []
        number = float(stated.number)
        reach = max(float(tolerance(stated)), _LEAST_REACH.get(stated.unit, 0))
        groups = self.near(number, reach)
        if stated.size != ONE:
            groups += self.near(number * float(stated.size), reach * float(stated.size))
        if len(groups) > 1:
            groups = list({id(group): group for group in groups}.values())
        found = []
        for group in groups:
            source = group[0].quantity
            if equals(source, stated):
                found += group[:MOST]
            elif number < 100 and _proportion(source, stated):
                shares = (fact for fact in group[:MOST] if "proportion" in fact.clause.cues or fact.terms & terms)
                found += shares if stated.unit == "%" else group[:MOST]
        return found

    def closest(self, stated: Quantity) -> list[Fact]:
        """The one fact that `stated` restates most nearly, if any."""
        found, size = self.equal_to(stated), stated.number * stated.size
        return [min(found, key=lambda f: abs(f.quantity.number * f.quantity.size - size))] if found[1:] else found


def _proportion(source: Quantity, stated: Quantity) -> bool:
    if percentage := as_percentage(source, stated):
        return equals(percentage, stated)
    percentage = as_percentage(stated, source)
    return bool(percentage and percentage.step <= 1 and equals(source, percentage))


def _keys(quantity: Quantity) -> set[float]:
    """Every size under which an answer might restate a quantity."""
    number = float(quantity.number)
    keys = {number, number * float(quantity.size)}
    if quantity.implied:
        keys.add(number / float(quantity.scale))
    if quantity.unit == "%":
        keys.add(number / 100)
    elif quantity.unit in ("°C", "°F"):
        keys.add(abs(float(quantity.value) * 1.8 + 32 if quantity.unit == "°C" else (float(quantity.value) - 32) / 1.8))
    elif not quantity.unit and number < 1:
        keys.add(number * 100)
    return keys


class Calendar:
    """Dates, filed under the part that a stated date must share with them."""

    def __init__(self, dates: Sequence[Date]) -> None:
        self._years = frozenset(date.year for date in dates if date.year)
        self._filed: dict[tuple[str, int], dict[object, Date]] = defaultdict(dict)
        for date in dates:
            if date.minute is not None:
                self._filed["minute", date.minute % 720].setdefault((date.minute, date.loose), date)
                continue
            self._filed["century", (date.year or 0) // 100].setdefault(date.year, date)
            self._filed["half", date.in_half].setdefault((date.year, date.quarter, date.month), date)
            self._filed["day", (date.day or 0) * (date.month or 0)].setdefault(
                (date.year, date.month, date.loose), date
            )

    def find(self, stated: Date) -> Date | None:
        if stated.minute is not None:
            key = "minute", stated.minute % 720
        elif stated.day:
            key = "day", stated.day * (stated.month or 0)
        else:
            key = ("half", stated.in_half) if stated.in_half else ("century", (stated.year or 0) // 100)
        return next((date for date in self._filed[key].values() if date_supports(date, stated, self._years)), None)
