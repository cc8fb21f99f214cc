"""One named step of arithmetic on related values. It is kept narrow: free arithmetic would pass almost any number."""

import re
from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import combinations, pairwise, permutations, product
from typing import NamedTuple

from harness.scoring.languages import any_of
from harness.scoring.match.equality import comparable, tolerance
from harness.scoring.match.evidence import Evidence
from harness.scoring.match.values import MOST
from harness.scoring.parse.dates import Date
from harness.scoring.parse.facts import Fact
from harness.scoring.parse.quantity import RELATIVE, Quantity
from harness.scoring.vocabulary import agglutinates

THROUGH = re.compile(f" ?(?:--?|~|{any_of('range_words')}|{any_of('until')}) ?")
_IN = re.compile(any_of("ratio_words"))
_SIDES = {"above": 1, "at_least": 1, "below": -1, "at_most": -1}
_MOST_OPERANDS = 10
_ADJACENT = 24
"""Two numbers that begin within this many characters are read together."""
_CUES = frozenset(("sum", "difference", "remainder"))


Step = tuple[Decimal, Fact, str]
"""A result, the evidence to show for it, and its arithmetic."""


class Derivation(NamedTuple):
    source: Fact
    reason: str


def derive(stated: Fact, companions: list[Fact], evidence: Evidence, *, narrowly: bool) -> Derivation | None:
    """The arithmetic that gives `stated`. `companions` are the facts that the rest of its sentence restates."""
    quantity = stated.quantity
    if narrowly:
        return derive_from(stated, companions, companions)
    if defined := _by_definition(stated, evidence):
        return defined
    cues = stated.clause.cues | stated.sentence.clauses[0].cues
    if not (
        stated.clause.directed or cues & _CUES or "mean" in stated.terms or quantity.unit in ("%", "x") or quantity.noun
    ):
        return None
    terms = stated.sentence.terms
    related = sorted(evidence.related(terms), key=lambda fact: -len(fact.terms & terms))
    operands = {id(f): f for f in (*companions, *related) if f.quantity.role != "hint" and f.quantity.number != 1}
    operands |= {
        id(f): f for f in evidence.facts[:_MOST_OPERANDS] if quantity.counter and f.quantity.counter == quantity.counter
    }
    if not operands:
        operands = {id(f): f for f in evidence.facts[:_MOST_OPERANDS] if f.position == "whole" or not terms}
    for fact in list(operands.values())[:3]:
        operands |= {id(other): other for other in evidence.beside(fact) if id(other) not in operands}
    return derive_from(stated, list(operands.values())[:_MOST_OPERANDS], companions)


def _by_definition(stated: Fact, evidence: Evidence) -> Derivation | None:
    """A metric that is the difference of two others, as gross profit is, where the evidence does not give it."""

    def giving(metric: str) -> list[Fact]:
        named = (fact for fact in evidence.facts[:MOST] if any(word.name == metric for word in fact.clause.metrics))
        alike = [fact for fact in named if comparable(fact.quantity, stated.quantity) and fact.position != "by"]
        return [fact for fact in alike if not _apart(fact, stated)][:_MOST_OPERANDS]

    allowed = tolerance(stated.quantity) * stated.quantity.size
    for word in stated.clause.metrics:
        parts = evidence.vocabulary.differences.get(word.name, ())
        for a, b in product(*map(giving, parts)) if parts and not giving(word.name) else ():
            if not _apart(a, b) and abs(a.quantity.value - abs(b.quantity.value) - stated.quantity.value) <= allowed:
                return Derivation(a, f"not in the evidence, but a difference: {a.quantity.text} − {b.quantity.text}")
    return None


def _apart(a: Fact, b: Fact) -> bool:
    return bool(a.period and b.period and a.period.differs(b.period))


def time_between(stated: Fact, evidence: Evidence) -> tuple[Date, Date] | None:
    """The ends of a range in the evidence, such as 'from 1998 to 2004', that is as long as `stated`."""
    quantity, units = stated.quantity, evidence.vocabulary.units
    age = not quantity.unit and not stated.terms.isdisjoint(("age", "aged"))
    for first, last in pairwise(evidence.dates[:MOST]) if (quantity.unit == "s" or age) and not quantity.bound else ():
        if not THROUGH.fullmatch(evidence.plain.text, first.end, last.start):
            continue
        if (age or quantity.size == units["year"].size) and first.year and last.year:
            lengths = [last.year - first.year, last.year - first.year - (last.order[1:] < first.order[1:])]
        elif quantity.size == units["day"].size and first.day and last.day and first.month == last.month:
            lengths = [last.day - first.day, last.day - first.day + 1]
        elif quantity.size == units["hour"].size and first.minute is not None and last.minute is not None:
            minutes = (last.minute - first.minute) % (720 if first.loose != last.loose else 1440) or 1440
            lengths = [] if minutes % 60 else [minutes // 60]
        else:
            continue
        if quantity.number in lengths:
            return first, last
    return None


def share_of_pair(stated: Fact, text: str, evidence: Evidence) -> Fact | None:
    """The percentage, in the evidence or beside it, that 'one in four' restates. `stated` is either half."""
    for part, whole in pairwise(stated.clause.quantities[:_MOST_OPERANDS]):
        joined = _IN.fullmatch(text, part.end, whole.start) and 0 < part.number < whole.number <= 100
        if joined and stated.quantity in (part, whole):
            share = 100 * part.number / whole.number
            near = (*evidence.related(stated.sentence.terms), *stated.sentence.facts[:_MOST_OPERANDS])
            near = tuple(fact for fact in near if fact.quantity.unit == "%")
            return next((f for f in near if abs(f.quantity.number - share) <= min(Decimal(5), share / 8)), None)
    return None


def derive_from(stated: Fact, operands: list[Fact], companions: list[Fact]) -> Derivation | None:
    quantity = stated.quantity
    allowed = tolerance(replace(quantity, bound="about") if quantity.bound else quantity) * quantity.size
    for value, source, arithmetic in _steps(stated, operands, companions):
        excess = abs(value) - quantity.number * quantity.size
        if abs(excess) <= allowed and value and excess * _SIDES.get(quantity.bound, 0) >= 0:
            return Derivation(source, f"not in the evidence, but a {arithmetic}")
    return None


def _steps(stated: Fact, operands: list[Fact], companions: list[Fact]) -> Iterator[Step]:
    """The steps that the sentence has a word for."""
    quantity, cues = stated.quantity, stated.clause.cues | ({"sum"} & stated.sentence.clauses[0].cues)
    senses = {token.word.sense for token in stated.clause.tokens}
    for a, b in permutations(operands[:6], 2) if quantity.unit not in RELATIVE else ():
        x, y = a.quantity, b.quantity
        close = a.clause is b.clause and not a.clause.directed and abs(x.start - y.start) < _ADJACENT
        if x.unit == "%" and close and comparable(y, quantity):
            yield x.value * y.value / 100, a, f"share: {x.text} of {y.text}"
    alike = [fact for fact in operands if comparable(fact.quantity, quantity)]
    for a, b in combinations(operands if quantity.unit in (*RELATIVE, "x") or quantity.noun == "time" else alike, 2):
        x, y = a.quantity, b.quantity
        if comparable(x, y) and x.number and y.number and (x.value != y.value or a.sentence is b.sentence):
            named = all(any(fact is other for other in companions) for fact in (a, b))
            yield from _pair_steps(stated, a, b, named, cues, senses)
    for group in (alike, [fact for fact in alike if fact.sentence is alike[0].sentence]):
        total, added = sum((f.quantity.value for f in group), Decimal(0)), " + ".join(f.quantity.text for f in group)
        if "sum" in cues and len(group) > 2:
            yield total, group[0], f"sum: {added}"
        if "mean" in stated.terms and len(group) > 1 and not any("mean" in fact.terms for fact in group):
            yield total / len(group), group[0], f"mean: ({added}) / {len(group)}"
    for fact in operands[:2] if quantity.unit == "%" else ():
        x = fact.quantity
        if "down" in senses and not x.unit and x.number < 1 and "ratio" in fact.terms:
            yield (1 - x.number) * 100, fact, f"reduction: 1 − {x.text}"
        if x.unit == "%" and "remainder" in cues and not senses & {"up", "down"}:
            yield 100 - x.number, fact, f"remainder: 100% − {x.text}"


def _pair_steps(
    stated: Fact, a: Fact, b: Fact, named: bool, cues: frozenset[str], senses: set[str | None]
) -> Iterator[Step]:
    """The difference, change, sum and ratio of two values. `named` is whether the answer restates both."""
    quantity, x, y = stated.quantity, a.quantity, b.quantity
    change = not senses.isdisjoint(("up", "down", "better", "worse", "change"))
    change = (change or ("difference" in cues and not quantity.bound)) and stated.position not in ("from", "to")
    picked = [(one.terms - other.terms) & stated.sentence.terms for one, other in ((a, b), (b, a))]
    both = named or all(picked)
    related = both or _series(a, b)
    part, whole = (a, b) if abs(x.value) < abs(y.value) else (b, a)
    if related and (change or ("remainder" in cues and quantity.noun)):
        if quantity.unit == "pp" if x.unit == "%" else comparable(x, quantity):
            high, low = (x, y) if x.value > y.value else (y, x)
            yield x.value - y.value, a, f"difference: {high.text} − {low.text}"
        for old, new in _orders(a, b) if quantity.unit == "%" else ():
            if not senses & {"up", "down"} or ("up" if abs(new.value) > abs(old.value) else "down") in senses:
                yield (new.value / old.value - 1) * 100, a, f"change: ({new.text} − {old.text}) / {old.text}"
    summed = "sum" in cues and (related or a.sentence is b.sentence)
    if comparable(x, quantity) and (summed or _are_parts(stated, a, b, both, picked[0] | picked[1])):
        yield x.value + y.value, a, f"sum: {x.text} + {y.text}"
    x, y = part.quantity, whole.quantity
    share = quantity.unit == "%" and x.unit not in RELATIVE and ("proportion" in cues or not change)
    if share and (both or _share_of(stated, part, whole)):
        yield x.value / y.value * 100, part, f"ratio: {x.text} / {y.text}"
    if related and (quantity.unit == "x" or quantity.noun == "time"):
        yield y.value / x.value, whole, f"ratio: {y.text} / {x.text}"


def _are_parts(stated: Fact, a: Fact, b: Fact, both: bool, picked: frozenset[str]) -> bool:
    """Whether two counts stand together as parts of what is stated: 'seven women and five men' of a jury."""
    quantity, x, y = stated.quantity, a.quantity, b.quantity
    kinds = len({x.noun, y.noun, quantity.noun} - {""}) == 3 and not agglutinates(x.noun)
    kinds = kinds or (quantity.counter == x.counter == y.counter != "" and agglutinates(quantity.noun))
    if (
        a.sentence is not b.sentence
        or abs(x.start - y.start) >= _ADJACENT
        or {a.position, b.position} & {"whole", "from"}
    ):
        return False
    topic = {term for token in stated.clause.tokens if "topic" in token.word.cues for term in token.word.terms}
    return (kinds and (both or topic.isdisjoint(picked))) or bool(both and x.noun and y.noun)


def _series(a: Fact, b: Fact) -> bool:
    """Whether two facts measure the same thing, at two times or in two groups."""
    ours, theirs = ({word.terms for word in fact.clause.metrics} for fact in (a, b))
    if ours and theirs and ours.isdisjoint(theirs):
        return False
    if a.sentence is b.sentence:
        return True
    return 2 * len(a.terms & b.terms) >= max(len(a.terms), len(b.terms), 1) and (bool(ours) or not a.sentence.row)


def _orders(a: Fact, b: Fact) -> list[tuple[Quantity, Quantity]]:
    """Old and new, or both ways round where the evidence does not date them."""
    pairs = [(a.quantity, b.quantity), (b.quantity, a.quantity)]
    if a.period and b.period and _apart(a, b):
        return [pairs[a.period.order > b.period.order]]
    return pairs


def _share_of(stated: Fact, part: Fact, whole: Fact) -> bool:
    """Whether the stated words name the part, and the whole is its natural base."""
    if whole.position == "whole" and part.clause is whole.clause and "proportion" in stated.clause.cues:
        return True
    if not (part.terms - whole.terms) & stated.terms and not (
        part.clause is whole.clause and part.terms & stated.terms
    ):
        return False
    if _apart(part, whole):
        return False
    margin = "margin" in stated.terms and "revenu" in whole.terms
    return margin or "sum" in whole.clause.cues or (not part.quantity.unit and not whole.quantity.unit)
