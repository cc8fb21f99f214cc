"""One scored alignment of what an answer states with what the evidence gives, for numbers and for claims.

Each candidate in the evidence gets features from 0 to 1, and its score is their weighted sum. Those that bear the
statement out stand against those that do not, and the best score wins. The margin that a rival needs is part of the
weights, which benchmarks/scoring_fit.py fits. No feature depends on the evidence's length or order.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from itertools import pairwise, takewhile
from operator import mul
from pathlib import Path
from typing import NamedTuple

from harness.scoring.match.arithmetic import THROUGH
from harness.scoring.match.cells import shares_named
from harness.scoring.match.equality import comparable, equals, last_digit, same_side, within_bound
from harness.scoring.match.evidence import Evidence
from harness.scoring.match.values import MOST
from harness.scoring.parse.claims import Claim
from harness.scoring.parse.facts import Fact, Sentence
from harness.scoring.parse.passage import Passage
from harness.scoring.parse.quantity import Quantity
from harness.scoring.vocabulary import Vocabulary, Word, agglutinates

Mention = Fact | Claim
Features = dict[str, float]
WEIGHTS_FILE = Path(__file__).with_name("weights.json")
WEIGHTS: dict[str, Features] = {
    kind: defaultdict(float, weights) for kind, weights in json.loads(WEIGHTS_FILE.read_text("utf-8")).items()
}
"""For 'number' and for 'claim', the weight of each feature. docs/scorer.md says what they mean."""
CONFLICTS = ("other role", "other metric", "other group", "other period")
_DOUBTS = (*CONFLICTS, "bound", "apart", "other column")
_YEARS = frozenset(("last", "this"))
_OPPOSITE_ENDS = ({"from", "to"}, {"part", "whole"})
_PAIR_REACH = 40
_NEIGHBOURS = 12
"""How many of a sentence's other numbers are looked at, which keeps the time linear."""


class Candidate(NamedTuple):
    score: float
    features: Features
    source: Mention | None
    """None is the evidence's silence: against a statement, or as the benefit of the doubt."""


class Alignment(NamedTuple):
    """The candidates that bear a statement out, and those that speak against it, each with the best first."""

    support: list[Candidate]
    against: list[Candidate]

    @property
    def holds(self) -> bool:
        return bool(self.support) and not (self.against and self.against[0].score > self.support[0].score)


def ranked(kind: str, candidates: Iterable[tuple[Features, Mention | None]]) -> list[Candidate]:
    """Candidates with their scores, the best first. Ties go by wording, so that the order of documents is no matter."""
    weight = WEIGHTS[kind].__getitem__
    scored = [
        Candidate(round(sum(map(mul, features.values(), map(weight, features))), 6), features, source)
        for features, source in candidates
    ]
    return sorted(scored, key=_rank) if len(scored) > 1 else scored


def _rank(candidate: Candidate) -> tuple[float, list[str]]:
    return -candidate.score, sorted(candidate.source.terms) if candidate.source else []


def likeness(stated: Mention, other: Mention, vocabulary: Vocabulary) -> Features:
    """How far two numbers, or two claims, are about the same subject, metric, group and period."""
    ours, theirs = stated.terms, other.terms
    features = {"subject": len(ours & theirs) / (len(ours) or 1)}
    if stated.metrics and not nested_metrics(stated.metrics, other.metrics) and _is_measured(stated):
        shares = (len(each.terms & {*each.metrics[0].terms}) / (len(each.terms) or 1) for each in (stated, other))
        features["other metric"] = math.prod(shares)
    for names in () if vocabulary.contrasted.isdisjoint(ours) else vocabulary.contrasts:
        if not (names.isdisjoint(ours) or names.isdisjoint(theirs)) and names.isdisjoint(ours & theirs):
            mentioned = names & ((ours & other.sentence.terms) | (theirs & stated.sentence.terms))
            features["other group"] = 0.5 if mentioned else 1
    if (when := stated.period) and (then := other.period) and when.is_known and then.is_known:
        features["other period" if when.differs(then) else "period"] = 1
    elif (said := _relative_year(stated)) and (given := _relative_year(other)):
        features["period" if said == given else "other period"] = 1
    return features


def _relative_year(mention: Mention) -> frozenset[str] | None:
    """'last' or 'this', where a clause speaks of one of those years and compares nothing with it."""
    years = mention.clause.cues & _YEARS
    return years if len(years) == 1 and not mention.clause.directed else None


def _is_measured(stated: Mention) -> bool:
    """Whether its clause's metric is what it measures. A count, a time and a price per share have their own."""
    if isinstance(stated, Claim):
        return True
    quantity = stated.quantity
    return not (stated.trail or quantity.unit == "s" or (quantity.money and quantity.step < 1))


def rivalry(stated: Mention, rival: Mention, source: Mention) -> Features:
    """Whether the answer has the words that set a rival apart from the best support, and whether the two are a pair."""
    theirs, ours = rival.terms - source.terms, source.terms - rival.terms
    its = len(stated.terms & theirs) / (len(theirs) or 1)
    own = len((stated.terms | stated.sentence.context) & ours) / (len(ours) or 1)
    beside = source.sentence is rival.sentence or (source.sentence.row and rival.sentence.row)
    alike = len(source.terms & rival.terms) / (len(source.terms | rival.terms) or 1)
    loose_ends = len(ours | theirs) + len(stated.terms - source.terms - rival.terms)
    return {
        "its words": its,
        "side by side": beside or (alike >= 0.5 and bool(ours and theirs)),
        "swapped words": its * (1 - own) * max(alike, beside * min(1, 6 / (len(source.sentence.terms) or 1))),
        "plain": (its > own) * min(1, 4 / (1 + loose_ends)) * min(1, 2 / (len(rival.sentence.facts) or 1)),
    }


def nested_metrics(ours: tuple[Word, ...], theirs: tuple[Word, ...]) -> bool:
    """Whether the two may be one metric: 'margin' may be the operating margin, but 'gross margin' may not."""
    return not (ours and theirs) or _nested(ours, theirs)


@lru_cache(maxsize=4096)
def _nested(ours: tuple[Word, ...], theirs: tuple[Word, ...]) -> bool:
    pairs = ((set(a.terms), set(b.terms)) for a in ours for b in theirs)
    return any(a <= b or b <= a for a, b in pairs)


def same_script(one: frozenset[str], other: frozenset[str]) -> bool:
    """Whether two sets of terms can be expected to meet."""
    return any(map(agglutinates, one)) == any(map(agglutinates, other))


class Aligner:
    """Aligns the numbers of one answer with its evidence."""

    def __init__(self, passage: Passage, evidence: Evidence) -> None:
        self.passage, self.evidence = passage, evidence
        self._supporters = {id(fact): evidence.supporters(fact.quantity, fact.terms) for fact in passage.facts}
        self._restated: dict[int, list[Fact]] = defaultdict(list)
        """By the id of a fact of the evidence, the answer's facts that have its value."""
        for fact in passage.facts:
            for source in self.supporters(fact) if not fact.quantity.bound else ():
                self._restated[id(source)].append(fact)
        self._before = dict(zip(map(id, passage.sentences[1:]), passage.sentences, strict=False))

    def supporters(self, stated: Fact) -> list[Fact]:
        """The facts of the evidence that have this value."""
        return self._supporters[id(stated)]

    def is_quoted(self, sentence: Sentence) -> bool:
        """Whether a sentence stands in the evidence word for word."""
        return not sentence.row and self.evidence.has_sentence(sentence.terms, self.passage.wording(sentence))

    def align(self, stated: Fact) -> Alignment:
        """The places that have a number's value, against the other values that its words might belong to.

        A support that has all of its words settles it. Otherwise a rival must have a word that the best support
        lacks, unless that support is in conflict with the answer.
        """
        evidence, quantity = self.evidence, stated.quantity
        rows, columns = self._cell_names(stated)
        said = stated.terms.union(rows, columns)
        related = evidence.related(said) if evidence.cells else []
        supporters = {id(fact): fact for fact in self.supporters(stated)}
        supporters |= {id(fact): fact for fact in related if fact.sentence.row and equals(fact.quantity, quantity)}
        in_row, in_column = shares_named(related, rows, columns)
        before, near = self._before.get(id(stated.sentence)) if not rows else None, stated.neighbours()

        def features(other: Fact, supports: bool) -> Features:
            found = likeness(stated, other, evidence.vocabulary) | _roles(stated, other)
            found["other unit"] = _other_unit(quantity, other.quantity)
            if not other.sentence.row:
                return found | {"neighbours": len(near & other.neighbours()) / max(len(near), 2)}
            carried_over = supports and before and other.clause.row & before.terms
            row, column = 1 if carried_over else in_row(other), in_column(other)
            return found | {"row": row, "column": column} | _cell(stated, other, row, column, supports)

        offered: list[tuple[Features, Fact | None]] = [
            (_value(stated, fact, features(fact, True)) | self._parted(stated, fact), fact)
            for fact in supporters.values()
        ]
        if (repeated := sum(bool(each["subject"]) for each, _ in offered) - 1) > 0:
            offered = [(each | {"repeated": min(repeated / 2, 1)}, fact) for each, fact in offered]
        if _is_slight(quantity, self.passage.plain.text) and not evidence.has_namesake(quantity):
            counts = bool(quantity.noun or quantity.unit)
            labelled = not counts and quantity.role == "soft" and quantity.text.isalpha() and quantity.number > 1
            offered.append(({"doubt": 1, "counts": counts, "spelled": labelled}, None))
        support = ranked("number", offered)
        best, source = next(((each, each.source) for each in support if isinstance(each.source, Fact)), (None, None))
        conflict = not (best and best.features.keys().isdisjoint(_DOUBTS))
        lacks = said - source.terms if source else said
        negated = "negation" in stated.clause.cues and not quantity.bound
        settled = any(fact and said <= fact.terms and each.keys().isdisjoint(_DOUBTS) for each, fact in offered)
        if settled or (source and (negated or self.is_quoted(stated.sentence))):
            return Alignment(support, [])
        related = related or evidence.related(said)
        rivals = {id(fact): fact for fact in (*related, *(source.sentence.facts[:_NEIGHBOURS] if source else ()))}
        against: list[tuple[Features, Fact | None]] = [
            (features(fact, False) | self._rivalry(stated, fact, source), fact)
            for key, fact in rivals.items()
            if key not in supporters
            and (conflict or lacks & fact.terms)
            and _may_rival(fact.quantity, quantity, source)
        ]
        if conflict or (source and same_script(stated.sentence.terms, source.sentence.terms)):
            against.append(({"chance": 1}, None))
        return Alignment(support, ranked("number", against))

    def _parted(self, stated: Fact, source: Fact) -> Features:
        """Whether the other half of a score or a range, such as 3-1, has another partner or stands somewhere else.

        A range may sum up several measurements of its subject. In a table the halves share a row or a column.
        """
        other = _other_half(stated, self.passage.plain.text)
        if not (other and (found := self.supporters(other))) or (source.quantity.role == "hint" and found[0] is source):
            return {}
        ends = sorted((stated.quantity.end, other.quantity.end))
        dashed = self.passage.plain.text[ends[0] : ends[1]].lstrip().startswith("-")
        if source.sentence.row:
            return _paired(source, other, found) if dashed and _is_bare(source) else {}
        partners = [_other_half(each, self.evidence.plain.text) for each in (source, *found[:_NEIGHBOURS])]
        if not partners[0] and all(each and not equals(each.quantity, stated.quantity) for each in partners[1:]):
            return {"apart": 1}
        if not dashed or (stated.quantity.unit and stated.terms & source.terms):
            return {}
        gaps = (abs(each.quantity.start - source.quantity.start) for each in found if each is not source)
        return {"apart": 1} if min(gaps, default=_PAIR_REACH) >= _PAIR_REACH else {}

    def _cell_names(self, stated: Fact) -> tuple[dict[str, float], dict[str, float]]:
        """The rows and the columns that a number's words name. A row may be named earlier in the sentence."""
        if not (cells := self.evidence.cells):
            return {}, {}
        earlier = takewhile(lambda clause: clause is not stated.clause, stated.sentence.clauses[: 2 * _NEIGHBOURS])
        scopes = stated.terms, (term for clause in earlier for term in clause.terms), stated.sentence.context
        return cells.rows_named(*scopes), cells.columns_named(stated)

    def _rivalry(self, stated: Fact, rival: Fact, source: Fact | None) -> Features:
        """A value that the answer also gives, in the same breath or in words that fit as well, is spoken for."""
        features: Features = {"rival cell": 1}
        if not _is_bare(rival):
            features = rivalry(stated, rival, source) if source else {}
            nested = (bool(rival.terms) and rival.terms <= stated.terms) + (stated.terms <= rival.terms)
            features |= {"rival": 1, "far": _distance(stated.quantity, rival.quantity), "same words": nested / 2}
            features["same bound"] = same_side(stated.quantity, rival.quantity)
            features["small count"] = bool(source) and not stated.quantity.unit and stated.quantity.number <= 10
        shared = len(stated.terms & rival.terms)
        for other in self._restated.get(id(rival), [])[:_NEIGHBOURS]:
            joined = other.clause is stated.clause and other.trail == stated.trail and other.period is stated.period
            fits = len(other.terms & rival.terms) >= shared - bool(stated.quantity.bound) and not rival.clause.column
            if joined or (fits and not (other.period and other.period.differs(rival.period or other.period))):
                features["spoken for"] = 1
        return features


def _is_bare(fact: Fact) -> bool:
    """Whether it is a cell with no words of its own, which only its row and its column bind."""
    return fact.sentence.row and len(fact.clause.tokens) == 1


def _other_half(fact: Fact, text: str) -> Fact | None:
    """The other number of a score or a range. The two ends of a change are neither."""
    for first, last in pairwise(fact.sentence.facts[:_NEIGHBOURS]):
        half = (first is fact or last is fact) and first.position != "from"
        if half and THROUGH.fullmatch(text, first.quantity.end, last.quantity.start):
            return last if first is fact else first
    return None


def _paired(cell: Fact, other_half: Fact, its_places: list[Fact]) -> Features:
    column = cell.clause.column
    if column and any(each.clause.column == column and each.sentence is not cell.sentence for each in its_places):
        return {"paired": 1}
    beside = (each.quantity for each in cell.sentence.facts[:MOST] if each is not cell)
    return {} if any(q.unit == cell.quantity.unit and equals(q, other_half.quantity) for q in beside) else {"apart": 1}


def _cell(stated: Fact, cell: Fact, row: float, column: float, supports: bool) -> Features:
    """A wide row is likely to hold a small number somewhere, so a cell that is not picked out counts for little."""
    if not _is_bare(cell):
        return {}
    small = cell.quantity.number < 20 and cell.quantity.step >= 1
    crowd = min(1, len(cell.sentence.facts) / _NEIGHBOURS) * (1 + small) / 2
    if supports:
        crowd *= row < 0.5
        found = {"subject": 0, "crowd": crowd, "average": crowd * ("mean" in stated.terms - cell.terms)}
        unit = stated.quantity.unit
        if unit and not cell.quantity.unit and any(each.quantity.unit == unit for each in cell.sentence.facts[:MOST]):
            found["other column"] = 1
        return found
    alone = sum(comparable(other.quantity, cell.quantity) for other in cell.sentence.facts[:_NEIGHBOURS]) == 1
    return {"subject": 0, "crowd": crowd * (not column), "named cell": row == 1 and (column == 1 or alone)}


def _roles(stated: Fact, other: Fact) -> Features:
    """Whether both are a change, or the same end of one; or a level is given as a change, or two ends are swapped."""
    if stated.position and stated.position == other.position:
        return {"role": 1}
    if stated.quantity.bound:
        return {}
    moves = stated.is_change and any(clause.directed for clause in stated.sentence.clauses[:_NEIGHBOURS])
    if (moves and other.is_level) or (stated.position == "to" and stated.is_level and other.position == "by"):
        return {"other role": 1}
    if {stated.position, other.position} in _OPPOSITE_ENDS and "spread" not in stated.clause.cues | other.clause.cues:
        ours, theirs = ([q for q in f.clause.quantities[:_NEIGHBOURS] if q is not f.quantity] for f in (stated, other))
        return {"other role": 1} if any(equals(there, here) for here in ours for there in theirs) else {}
    return {}


def _other_unit(ours: Quantity, theirs: Quantity) -> float:
    """Whether the two count different things, or only one has a unit."""
    if ours.unit or theirs.unit:
        return 0 if ours.unit and theirs.unit else 0.5
    if not (ours.noun and theirs.noun) or ours.noun == theirs.noun or ours.counter == theirs.counter != "":
        return 0
    return agglutinates(ours.noun) == agglutinates(theirs.noun)


def _value(stated: Fact, source: Fact, found: Features) -> Features:
    """A support's features with what its value adds. One of two digits, in words that all differ, may be chance."""
    ours, theirs = stated.quantity, source.quantity
    if within_bound(theirs, ours) and not equals(theirs, ours):
        rounds = abs(theirs.value - ours.value) <= last_digit(ours) * ours.size
        slack = 0 if rounds else 0.5 + _distance(ours, theirs) / 2
        return found | {"bound": 1, "slack": slack, "unrelated": slack * (1 - found["subject"])}
    marked = any(each.money or each.unit == "%" for each in (ours, theirs))
    unlike = "other metric" in found or (marked and not (ours.unit and theirs.unit) and ours.number == theirs.number)
    if not unlike or len(ours.number.normalize().as_tuple().digits) > 2 or len(stated.terms) < 2:
        return found | {"value": 1}
    around = source.sentence.terms | source.sentence.context
    return found | {"value": 1, "coincidence": around.isdisjoint(stated.terms) and same_script(stated.terms, around)}


def _distance(one: Quantity, other: Quantity) -> float:
    """0 for equal sizes, up to 1 where one is ten times the other."""
    return min(abs(math.log10(abs(one.value / other.value))), 1) ** 0.5 if one.value and other.value else 0.5


def _is_slight(quantity: Quantity, text: str) -> bool:
    """Whether a number may be a turn of phrase or part of a name, and so needs no support: 'two ways', 'ISO 9001'."""
    if quantity.role != "soft":
        return quantity.role == "hint"
    if quantity.text[0].isdigit():
        return quantity.number <= 10 or not quantity.noun or text[max(0, quantity.start - 3) : quantity.start].isupper()
    return (quantity.number < 3 or agglutinates(quantity.noun) or not quantity.noun) and "-" not in quantity.text


def _may_rival(rival: Quantity, stated: Quantity, source: Fact | None) -> bool:
    """Whether it could stand in the stated number's place: in its unit, counting its thing, and of its sort."""
    if rival.role == "hint" or not comparable(rival, stated) or (stated.role == "soft" and rival.step < 1):
        return False
    if rival.unit or (source and _is_bare(source)):
        return bool(stated.bound) or not rival.bound.startswith("at_")
    if source and (source.quantity.unit or (rival.role == "soft" and (rival.number == 1 or stated.number > 20))):
        return False
    if source and rival.noun and stated.noun and rival.noun not in (stated.noun, source.quantity.noun):
        return False
    counts = {bool(quantity.noun) or quantity.step >= 1 for quantity in (rival, stated)}
    return len(counts) == 1 or (not (rival.noun or stated.noun) and _distance(rival, stated) < 0.8)
