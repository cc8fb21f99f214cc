"""Facts: the numbers of a sentence, each with the words that say what it is a number of."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import takewhile, zip_longest
from operator import attrgetter

from harness.scoring.parse.clauses import Clause, Token
from harness.scoring.parse.dates import Date
from harness.scoring.parse.numerals import ONE
from harness.scoring.parse.quantity import Quantity, Tone
from harness.scoring.vocabulary import Word, agglutinates

_NEGATED = {"above": "at_most", "below": "at_least"}
_STANDARD = ("versus", "than", "standard")
_MOST_ALIKE = 8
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
    facts: list["Fact"] = field(default_factory=list)


@dataclass(slots=True)
class Fact:
    """A quantity with the words that say what it is a quantity of."""

    quantity: Quantity
    clause: Clause
    sentence: Sentence
    terms: frozenset[str]
    period: Date | None
    position: str = ""
    """'from' or 'to' at one end of a change, 'by' where it is the change, 'part' or 'whole' in '3 of 10'."""
    trail: tuple[Word, ...] = ()
    """The words that follow a count and say what it counts."""
    denied: bool = False
    negated: bool = False
    """Whether it stands in a statement that is denied as a whole: 'does not employ 640 people'."""
    _neighbours: frozenset[str] | None = None

    def neighbours(self) -> frozenset[str]:
        """The terms of the two nearest words on either side, up to the next number."""
        if self._neighbours is None:
            tokens = self.clause.tokens
            at = bisect_left(tokens, self.quantity.start, key=_START)
            self._neighbours = frozenset(
                _nearest(tokens[max(0, at - 5) : at][::-1]) + _nearest(tokens[at + 1 : at + 6])
            )
        return self._neighbours

    @property
    def metrics(self) -> tuple[Word, ...]:
        return self.clause.metrics

    @property
    def is_change(self) -> bool:
        """Whether it is the size of a rise or a fall."""
        return self.position == "by" or bool(self.clause.labelled)

    @property
    def is_level(self) -> bool:
        """Whether it is plainly not: 'rose to $5m', or 'revenue was $5m'. A percentage may be either."""
        if self.clause.directed:
            alike = sum(other.unit == self.quantity.unit for other in self.clause.quantities[:_MOST_ALIKE])
            return self.position == "to" and "noun" not in self.clause.cues and alike == 1
        opens = self.clause is self.sentence.clauses[0] and not (self.sentence.context or self.position)
        return opens and self.quantity.money and bool(self.metrics) and not self.sentence.row


def _nearest(tokens: list[Token]) -> list[str]:
    found = []
    for token in tokens:
        if token.word.terms:
            found.append(token.word.terms[-1])
        elif type(token.mention) is Quantity:
            break
    return found[:2]


def amounts(facts: list[Fact]) -> list[Fact]:
    """The facts that need support."""
    return [fact for fact in facts if fact.quantity.role == "amount"]


def dated(sentence: Sentence) -> Iterator[tuple[Date, bool]]:
    """The dates of a sentence, and whether each is what something else is compared with."""
    directed = any(clause.directed for clause in sentence.clauses)
    for clause, following in zip_longest(sentence.clauses, sentence.clauses[1:]):
        compared = not clause.opener.cues.isdisjoint(_STANDARD) and not agglutinates(clause.opener.text)
        marked = following and agglutinates(following.opener.text) and not following.opener.cues.isdisjoint(_STANDARD)
        for token in clause.tokens:
            if not token.word.cues.isdisjoint(("since", "to")) and directed:
                compared = "to" not in token.word.cues or (compared and token is clause.tokens[0])
            elif type(token.mention) is Date:
                yield token.mention, compared or bool(marked and not clause.quantities)


def read_facts(sentence: Sentence) -> list[Fact]:
    facts: list[Fact] = []
    setting: set[str] = set()
    for clause in sentence.clauses:
        if not clause.quantities:
            facts += _one_more(clause, sentence, facts[-1]) if facts and facts[-1].trail else []
            continue
        dates = [token.mention for token in clause.tokens if type(token.mention) is Date] if clause.period else []
        dated_apart = len(dates) == len(clause.quantities) > 1 and not (clause.period and clause.period.is_known)
        places = [bisect_left(clause.tokens, quantity.start, key=_START) for quantity in clause.quantities]
        trails = [_trail(clause.tokens, at) for at in places]
        shared = clause.terms | setting if setting else clause.terms
        counted = {term for trail in trails for word in trail for term in word.terms}
        for index, (quantity, at, trail) in enumerate(zip(clause.quantities, places, trails, strict=True)):
            terms = shared
            if len(places) > 1:
                others = [other for other in clause.quantities[:_MOST_ALIKE] if other.unit not in ("", quantity.unit)]
                terms = terms if quantity.unit and not sentence.row and quantity.unit != "s" else terms - counted
                terms = terms.union(*(word.terms for word in trail), [other.reading for other in others])
            bare = not (quantity.unit or quantity.noun or (trail[:1] and len(places) > 1))
            if facts and bare and (not index or "sum" in clause.cues):
                terms = terms.union(*(word.terms for word in facts[-1].trail if facts[-1].quantity.noun in word.terms))
            period = dates[index] if dated_apart else clause.period
            facts.append(fact := Fact(quantity, clause, sentence, terms, period, _position(clause, at), trail))
            quantity.tone = _tone(clause, quantity)
            if "negation" in clause.cues:
                _negate(fact, at)
        if "at" in clause.tokens[0].word.cues and len(clause.quantities) == 1 and not sentence.row:
            setting = {clause.quantities[0].reading}
    if 1 < len(facts) < 12 and any("respectively" in clause.cues for clause in sentence.clauses):
        _pair_respectively(sentence, facts)
    return facts


def _one_more(clause: Clause, sentence: Sentence, last: Fact) -> list[Fact]:
    """In a list of counts, 'a' is one: 'four assists and a steal'."""
    if len(clause.tokens) != 2 or clause.opener.cues.isdisjoint(("and", "comma")):
        return []
    article, noun = clause.tokens
    if "one" not in article.word.cues or not noun.word.terms:
        return []
    one = Quantity(article.start, article.end, ONE, ONE, noun=noun.word.terms[-1], role="soft", text=article.word.text)
    terms = last.terms.difference(*(word.terms for word in last.trail)).union(noun.word.terms)
    return [Fact(one, clause, sentence, terms, last.period, trail=(noun.word,))]


def _trail(tokens: list[Token], at: int) -> tuple[Word, ...]:
    """The words after a count, or after the last number of '4-7' or '8 of 17'."""
    quantity = tokens[at].mention
    if not isinstance(quantity, Quantity) or quantity.unit:
        return ()
    depth = tokens[at].depth
    level = takewhile(lambda token: token.depth >= depth, tokens[at + 1 : at + 24])
    following = [token for token in level if token.depth == depth][:7]
    for skipped, token in enumerate(following[:4], 1):
        if isinstance(token.mention, Quantity) and token.mention.role != "name":
            following = following[skipped:]
            break
        if token.word.cues.isdisjoint(("of", "to", "for", "article", "remainder")):
            break
    return tuple(token.word for token in takewhile(lambda t: t.word.terms and t.end - t.start > 1, following[:3]))


def _negate(fact: Fact, at: int) -> None:
    """Turn the bound of 'will not cost more than $5' round, and mark the figure of 'was not $5' as denied."""
    tokens, quantity = fact.clause.tokens, fact.quantity
    denials = ["denial" in token.word.cues for token in tokens[max(0, at - 5) : at]]
    if quantity.bound in _NEGATED and any(denials):
        quantity.bound = _NEGATED[quantity.bound]
    elif not quantity.bound:
        fact.denied = any(denials[-1:]) or any("denial_after" in token.word.cues for token in tokens[at + 1 : at + 3])
        before = [token.word.cues for token in tokens[max(0, at - 10) : at]]
        fact.negated = (
            len(fact.clause.quantities) == 1
            and any("denial" in cues for cues in before) + any("negation" in cues for cues in before[-1:]) > 0
            and not any("only" in cues for cues in before)
        )


def _position(clause: Clause, at: int) -> str:
    tokens = clause.tokens
    earlier = [token for token in tokens[max(0, at - 3) : at] if "stop" not in token.word.cues]
    before = earlier[-1].word.cues if earlier else frozenset()
    after = tokens[at + 1].word.cues if at + 1 < len(tokens) else frozenset()
    if "from" in before or "from_after" in after:
        return "from"
    if len(clause.quantities) > 1 and not getattr(tokens[at].mention, "unit", ""):
        if ("of" in before and any(token.mention for token in earlier)) or "among" in after:
            return "whole"
        if "of" in after or any("among" in token.word.cues for token in tokens[max(0, at - 2) : at]):
            return "part"
    if "to" in before or "to_after" in after:
        return "to"
    beside = [*earlier[-2 if "of" in before else -1 :], *tokens[at + 1 : at + 2]] if clause.directed else []
    return "by" if "by" in before or any(token.word.sense in ("up", "down") for token in beside) else ""


def _tone(clause: Clause, quantity: Quantity) -> Tone:
    """Whether the nearest word that implies a sign speaks of a loss, a profit or a fall."""
    if clause.directed and "loss" not in clause.cues and any(t.word.sense in ("down", "worse") for t in clause.tokens):
        return "down"
    if "loss" in clause.cues and "profit" in clause.cues:
        signed = [
            t for t in clause.tokens if t.start < quantity.start and not t.word.cues.isdisjoint(("loss", "profit"))
        ]
        if len(clause.quantities) < 2:
            return "loss" if any("loss" in t.word.cues for t in clause.tokens if t.start > quantity.start) else ""
        return "" if not signed else "loss" if "loss" in signed[-1].word.cues else "profit"
    return "loss" if "loss" in clause.cues else "profit" if "profit" in clause.cues else ""


def _pair_respectively(sentence: Sentence, facts: list[Fact]) -> None:
    """In 'A and B were 1 and 2, respectively', give each number its own item and the words that they share."""
    values = [fact for fact in facts if fact.quantity.unit == facts[-1].quantity.unit]
    dates = [t.mention for clause in sentence.clauses for t in clause.tokens if type(t.mention) is Date]
    years = list(dict.fromkeys(date.year for date in dates if date.year))
    if len(years) == len(values) > 1:
        for fact, year in zip(values, years, strict=True):
            fact.terms, fact.period = sentence.terms, Date(dates[0].start, dates[-1].end, year)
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
        if len(items) == len(values) <= 3:
            token = items[at][0]
            fact.terms = sentence.terms - listed | set(token.word.terms)
            fact.period = token.mention if isinstance(token.mention, Date) and len(years) < 2 else None
