"""Facts: the numbers of a sentence, each with the words that say what it is a number of."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest
from operator import attrgetter

from harness.scoring.parse.clauses import Clause, Token
from harness.scoring.parse.dates import Date
from harness.scoring.parse.quantity import Quantity, Tone

_NEGATED = {"above": "at_most", "below": "at_least"}
_STANDARD = ("versus", "than", "standard")
_START = attrgetter("start")


@dataclass(slots=True)
class Sentence:
    start: int
    end: int
    clauses: list[Clause]
    terms: frozenset[str]
    context: frozenset[str]
    """The terms of the heading that it stands under."""
    document: str | None = None
    heading: bool = False
    row: bool = False


@dataclass(slots=True)
class Fact:
    """A quantity with the words that say what it is a quantity of."""

    quantity: Quantity
    clause: Clause
    sentence: Sentence
    terms: frozenset[str]
    period: Date | None
    paired: bool = False
    """Whether 'respectively' gave it words of its own, apart from its clause's other numbers."""
    position: str = ""
    """'from' or 'to' at one end of a change, 'by' where it is the change, 'part' or 'whole' in '3 of 10'."""


def amounts(facts: list[Fact]) -> list[Fact]:
    """The facts that need support."""
    return [fact for fact in facts if fact.quantity.role == "amount"]


def dated(sentence: Sentence) -> Iterator[tuple[Date, bool]]:
    """The dates of a sentence, and whether each is what something else is compared with."""
    directed = any(clause.directed for clause in sentence.clauses)
    for clause, following in zip_longest(sentence.clauses, sentence.clauses[1:]):
        compared = not clause.opener.cues.isdisjoint(("versus", "than")) and clause.opener.text.isascii()
        marked = following and not following.opener.text.isascii() and not following.opener.cues.isdisjoint(_STANDARD)
        for token in clause.tokens:
            if token.word.text in ("from", "over", "since", "to") and directed:
                compared = token.word.text != "to" or (compared and token is clause.tokens[0])
            elif type(token.mention) is Date:
                yield token.mention, compared or bool(marked and not clause.quantities)


def read_facts(sentence: Sentence) -> list[Fact]:
    facts: list[Fact] = []
    setting: set[str] = set()
    for clause in sentence.clauses:
        if not clause.quantities:
            continue
        dates = [token.mention for token in clause.tokens if type(token.mention) is Date] if clause.period else []
        dated_apart = len(dates) == len(clause.quantities) > 1 and not (clause.period and clause.period.reading)
        for at, quantity in enumerate(clause.quantities):
            terms = clause.terms | setting if setting else clause.terms
            if 1 < len(clause.quantities) < 8:
                terms = terms | {other.reading for other in clause.quantities if other.unit not in ("", quantity.unit)}
            period = dates[at] if dated_apart else clause.period
            facts.append(Fact(quantity, clause, sentence, terms, period, position=_position(clause, quantity)))
            quantity.tone = _tone(clause, quantity)
            if quantity.bound in _NEGATED and "negation" in clause.cues and _negated(clause, quantity):
                quantity.bound = _NEGATED[quantity.bound]
        if clause.tokens[0].word.text == "at" and len(clause.quantities) == 1 and not sentence.row:
            setting = {clause.quantities[0].reading}
    if 1 < len(facts) < 12 and any("respectively" in clause.cues for clause in sentence.clauses):
        _pair_respectively(sentence, facts)
    return facts


def _negated(clause: Clause, quantity: Quantity) -> bool:
    """Whether a 'not' comes just before a bound, as in 'will not cost more than $5'."""
    at = bisect_left(clause.tokens, quantity.start, key=_START)
    words = [token.word for token in clause.tokens[max(0, at - 5) : at]]
    return any("negation" in word.cues and word.text not in ("no", "none", "without") for word in words)


def _position(clause: Clause, quantity: Quantity) -> str:
    tokens = clause.tokens
    at = bisect_left(tokens, quantity.start, key=_START)
    before = ""
    for token in tokens[at - 2 if at > 2 else 0 : at]:
        before = before if "stop" in token.word.cues else token.word.text
    after = tokens[at + 1].word.text if at + 1 < len(tokens) else ""
    if before == "from" or after in ("에서", "에서부터", "→"):
        return "from"
    if len(clause.quantities) > 1 and not quantity.unit:
        if (before == "of" and any(t.mention for t in tokens[max(0, at - 3) : at])) or after in ("중", "가운데"):
            return "whole"
        if after in ("of", "out") or any(t.word.text in ("중", "가운데") for t in tokens[max(0, at - 2) : at]):
            return "part"
    if before == "by":
        return "by"
    return "to" if before in ("to", "→") or after in ("로", "으로", "가", "이", "까지") else ""


def _tone(clause: Clause, quantity: Quantity) -> Tone:
    """Whether the nearest word that implies a sign speaks of a loss, a profit or a fall."""
    if clause.directed and "loss" not in clause.cues and any(t.word.sense in ("down", "worse") for t in clause.tokens):
        return "down"
    if "loss" in clause.cues and "profit" in clause.cues:
        signed = [
            t for t in clause.tokens if t.start < quantity.start and not t.word.cues.isdisjoint(("loss", "profit"))
        ]
        return (
            "" if not signed or len(clause.quantities) < 2 else "loss" if "loss" in signed[-1].word.cues else "profit"
        )
    return "loss" if "loss" in clause.cues else "profit" if "profit" in clause.cues else ""


def _pair_respectively(sentence: Sentence, facts: list[Fact]) -> None:
    """In 'A and B were 1 and 2, respectively', give each number its own item and the words that they share."""
    values = [fact for fact in facts if fact.quantity.unit == facts[-1].quantity.unit]
    dates = [t.mention for clause in sentence.clauses for t in clause.tokens if type(t.mention) is Date]
    years = list(dict.fromkeys(date.year for date in dates if date.year))
    if len(years) == len(values) > 1:
        for fact, year in zip(values, years, strict=True):
            fact.terms, fact.period, fact.paired = sentence.terms, Date(dates[0].start, dates[-1].end, year), True
        return
    numbered = {id(fact.clause) for fact in values if fact.clause is not values[0].clause}
    items: list[list[Token]] = []
    for before, clause in zip(sentence.clauses, sentence.clauses[1:], strict=False):
        if id(clause) in numbered or clause.opener.cues.isdisjoint(("and", "joins", "comma")):
            continue
        left, right = ([t for t in c.tokens if t.word.terms or isinstance(t.mention, Date)] for c in (before, clause))
        if left and right:
            items += [[right[0]]] if items else [[left[-1]], [right[0]]]
    items = items[-len(values) :]
    listed = {term for item in items for term in item[0].word.terms}
    for at, fact in enumerate(values):
        fact.terms, fact.period = sentence.terms, None
        if len(items) == len(values):
            token, fact.paired = items[at][0], True
            fact.terms = sentence.terms - listed | set(token.word.terms)
            fact.period = token.mention if isinstance(token.mention, Date) and len(years) < 2 else None
