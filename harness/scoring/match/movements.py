"""The directions that the evidence's numbers imply: 'from 40 to 52' is a rise, 19% against 11% is higher."""

from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

from harness.scoring.match.equality import comparable
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.claims import Claim
from harness.scoring.parse.facts import Fact
from harness.scoring.vocabulary import Word

_LEVEL = Decimal("0.03")
"""A change of at most this share may be called flat."""


class Movement(NamedTuple):
    senses: frozenset[str]
    """Empty where the evidence has two values and does not say which came first."""
    old: Fact
    new: Fact


def same_metric(ours: tuple[Word, ...], theirs: tuple[Word, ...]) -> bool:
    """'margin' may be the operating margin; 'gross margin' may not."""
    if not ours or not theirs:
        return True
    return any(_nested(a.terms, b.terms) for a in ours for b in theirs)


@lru_cache(maxsize=4096)
def _nested(one: tuple[str, ...], other: tuple[str, ...]) -> bool:
    return set(one) <= set(other) or set(other) <= set(one)


def movements(claim: Claim, evidence: Evidence) -> list[Movement]:
    """What the numbers about a claim's subject say."""
    said = claim.subject | claim.standard
    facts = [
        fact
        for fact in evidence.related(said)
        if fact.quantity.role == "amount" and same_metric(claim.metrics, fact.clause.metrics)
    ]
    facts.sort(key=lambda fact: -len(fact.terms & said))
    near = {
        id(other): other for fact in facts[:2] for other in evidence.beside(fact) if other.sentence is fact.sentence
    }
    facts = list(({id(fact): fact for fact in facts[:10]} | near).values())
    ranked = list(_between_groups(claim, facts)) if claim.standard else []
    ranked = ranked or list(_over_time(claim, facts))
    best = max((rank for rank, _ in ranked), default=0)
    return [movement for rank, movement in ranked if rank == best]


def _pairs(claim: Claim, facts: list[Fact]) -> Iterator[tuple[Fact, Fact]]:
    for a, b in combinations(sorted(facts, key=lambda fact: fact.quantity.start), 2):
        around = a.terms | b.terms | a.sentence.context | (a.sentence.terms & b.sentence.terms)
        named = all(around.issuperset(metric.terms) for metric in claim.metrics[:1])
        alike = comparable(a.quantity, b.quantity) and same_metric(a.clause.metrics, b.clause.metrics)
        if alike and named and 2 * len(claim.subject & around) >= len(claim.subject):
            yield a, b


def _between_groups(claim: Claim, facts: list[Fact]) -> Iterator[tuple[int, Movement]]:
    ours = claim.clause.terms - claim.standard
    for pair in _pairs(claim, facts):
        for new, old in (pair, pair[::-1]):
            if (old.terms - new.terms) & claim.standard and not (old.terms - new.terms) & ours - claim.subject:
                rank = len(new.terms & ours) + len(old.terms & (ours | claim.standard)) + (new.sentence is old.sentence)
                yield rank, Movement(_senses(old, new), old, new)


def _over_time(claim: Claim, facts: list[Fact]) -> Iterator[tuple[int, Movement]]:
    for a, b in _pairs(claim, facts):
        rank = len((a.terms | b.terms) & claim.clause.terms) + len(a.terms & b.terms & claim.clause.terms)
        order = _order(a, b)
        if a.quantity.unit == "pp" or (a.position == b.position == "by"):
            continue
        if order is None:
            if a.sentence is b.sentence or a.terms & b.terms & claim.subject:
                yield rank, Movement(frozenset(), a, b)
        elif a.sentence is b.sentence or 2 * len(a.terms & b.terms) >= min(len(a.terms), len(b.terms), 4) > 0:
            old, new = order
            period = claim.clause.period
            fits = not (period and new.period and period.differs(new.period))
            yield rank + 1 + fits, Movement(_senses(old, new), old, new)
    for fact in facts:
        if "ratio" in fact.terms and not fact.terms.isdisjoint(("hazard", "odd")):
            yield 0, Movement(frozenset(), fact, fact)
        elif fact.quantity.sign in ("+", "-") and 2 * len(claim.subject & fact.terms) >= len(claim.subject):
            changes = fact.quantity.sign == "+" or fact.quantity.unit in ("%", "pp") or fact.clause.directed
            sense = "up" if fact.quantity.sign == "+" else "down"
            yield 2 * len(fact.terms & claim.clause.terms), Movement(frozenset([sense] if changes else []), fact, fact)


def _order(a: Fact, b: Fact) -> tuple[Fact, Fact] | None:
    """The earlier and the later of two facts, of which `a` is written first."""
    if a.sentence is b.sentence and {a.position, b.position} == {"from", "to"}:
        return (a, b) if a.position == "from" else (b, a)
    if a.period and b.period and a.period.differs(b.period):
        dated = bool(a.period.year and b.period.year)
        return (a, b) if a.period.order[not dated :] < b.period.order[not dated :] else (b, a)
    times = [("later" in f.clause.cues) - 2 * ("earlier" in f.clause.cues or f.position == "from") for f in (a, b)]
    if times[0] != times[1]:
        return (a, b) if times[0] < times[1] else (b, a)
    days = [[term.partition("#") for term in f.terms if term.startswith(("day#", "week#", "month#"))] for f in (a, b)]
    if len(days[0]) == len(days[1]) == 1 and days[0][0][0] == days[1][0][0] and days[0] != days[1]:
        return (a, b) if Decimal(days[0][0][2]) < Decimal(days[1][0][2]) else (b, a)
    return None


def _senses(old: Fact, new: Fact) -> frozenset[str]:
    before, after = (
        -abs(fact.quantity.value) if fact.quantity.tone == "loss" and "profit" in fact.terms else fact.quantity.value
        for fact in (old, new)
    )
    senses = {"up" if after > before else "down"} if after != before else set()
    return frozenset(senses | ({"flat"} if abs(after - before) <= _LEVEL * abs(before) else set()))
