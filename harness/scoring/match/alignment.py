"""Whether a real value is attached to the right thing. Only positive evidence of a mix-up counts."""

from dataclasses import replace
from typing import NamedTuple

from harness.scoring.languages.ko.grammar import is_hangul
from harness.scoring.match.equality import comparable, equals, within_bound
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.facts import Fact
from harness.scoring.parse.quantity import Quantity
from harness.scoring.vocabulary import Word

_YEARS = frozenset(("last", "this"))
_NEAR = 5
"""How many words on either side of a number are its neighbours."""
_SPREAD = frozenset(("rang", "vary", "vari"))
"""The ends of a range may come in either order."""


class MixUp(NamedTuple):
    source: Fact
    reason: str


def coincides(stated: Fact, source: Fact) -> bool:
    """Whether a match is mere chance: a small number, of another thing, in a sentence that shares no word."""
    ours, theirs = stated.quantity, source.quantity
    if ours.number >= 100 or ours.step < 1 or not source.sentence.clauses:
        return False
    other_thing = ours.noun != theirs.noun and bool(ours.noun and theirs.noun) and not (ours.counter and theirs.counter)
    if not (
        other_thing
        or (ours.unit and not theirs.unit and theirs.number >= 1)
        or (ours.noun and theirs.number != ours.number)
    ):
        return False
    said = stated.sentence.terms
    around = source.sentence.terms | source.sentence.context
    one_language = any(map(is_hangul, said)) == any(map(is_hangul, around))
    return one_language and len(said) > 1 and bool(around) and around.isdisjoint(said | stated.sentence.context)


def find_mix_up(stated: Fact, supporters: list[Fact], evidence: Evidence) -> MixUp | None:
    """The mix-up, where every place that has this value gives it for something else."""
    if len(supporters) > 8 or any(not fact.sentence.clauses for fact in supporters):
        return None
    first = None
    for source in supporters:
        reason = (
            _reversed(stated, source)
            or _level_as_change(stated, source)
            or _other_period(stated, source, evidence)
            or _other_subject(stated, source, evidence)
            or _other_clause(stated, source, evidence)
            or _other_neighbours(stated, source, evidence)
        )
        if reason is None:
            return None
        first = first or MixUp(source, reason)
    return first


def find_miscount(stated: Fact, evidence: Evidence) -> MixUp | None:
    """'14 patients' where the evidence has 14 sites, and another number of patients beside it."""
    quantity = stated.quantity
    for source in evidence.supporters(replace(quantity, counter="", bound=""))[:8] if quantity.counter else ():
        for rival in evidence.beside(source):
            if rival.quantity.counter == quantity.counter and source.quantity.counter not in ("", quantity.counter):
                return MixUp(
                    source,
                    f"the evidence counts something else with this number; for this it gives {rival.quantity.text}",
                )
    return None


def _rivals(stated: Fact, source: Fact, evidence: Evidence) -> list[Fact]:
    """Other values of the same sort that the stated words might belong to, and that the clause does not give too."""
    return [
        fact
        for fact in evidence.related(stated.terms | source.terms)
        if fact.clause is not source.clause or fact.terms != source.terms or fact.period is not source.period
        if fact.quantity.role == "amount" and _same_sort(fact.quantity, source.quantity)
        if not any(
            equals(fact.quantity, quantity)
            for quantity in ([stated.quantity] if stated.paired else stated.clause.quantities[:12])
        )
    ]


def _same_sort(one: Quantity, other: Quantity) -> bool:
    """Comparable, and not a count beside a ratio."""
    counts = [bool(quantity.noun) or quantity.step >= 1 for quantity in (one, other)]
    return comparable(one, other) and (bool(one.unit) or counts[0] == counts[1] or not (one.noun or other.noun))


def _reversed(stated: Fact, source: Fact) -> str | None:
    """'From 12 to 6' where the evidence says 'from 6 to 12'."""
    if {stated.position, source.position} not in ({"from", "to"}, {"part", "whole"}):
        return None
    if not _SPREAD.isdisjoint(stated.terms | source.terms):
        return None
    ours, theirs = (
        [other for other in fact.clause.quantities[:8] if other is not fact.quantity] for fact in (stated, source)
    )
    if any(equals(there, here) for here in ours for there in theirs):
        return "the evidence has these two values the other way round"
    return None


def _level_as_change(stated: Fact, source: Fact) -> str | None:
    """'Rose by $5m' where the evidence says 'rose to $5m', or names a metric and says only that it was $5m."""
    clause = source.clause
    if stated.position != "by" or not stated.quantity.money or not any(c.directed for c in stated.sentence.clauses):
        return None
    if clause.directed:
        level = source.position == "to" and "noun" not in clause.cues
        level = level and sum(quantity.money for quantity in clause.quantities) == 1
    else:
        plain = (
            not (source.sentence.row or source.sentence.context or source.position)
            and clause is source.sentence.clauses[0]
        )
        level = plain and bool(clause.metrics) and source.terms <= _named(list(clause.metrics))
    return "the evidence gives this value as a level, not as a change" if level else None


def _other_period(stated: Fact, source: Fact, evidence: Evidence) -> str | None:
    if not (stated.period and source.period and stated.period.differs(source.period)):
        return _other_year(stated, source, evidence)
    if not evidence.find_date(stated.period):
        return None
    for rival in _rivals(stated, source, evidence):
        parallel = rival.sentence is source.sentence or len(rival.terms & source.terms) * 2 > len(source.terms)
        if parallel and rival.period and rival.period.reading and not rival.period.differs(stated.period):
            return (
                f"the evidence gives this value for {source.period.reading}; "
                f"for {stated.period.reading} it gives {rival.quantity.text}"
            )
    return None


def _other_year(stated: Fact, source: Fact, evidence: Evidence) -> str | None:
    """Last year's figure given as this year's, or the other way round."""
    said, given = (fact.clause.cues & _YEARS for fact in (stated, source))
    if len(said) != 1 or len(given) != 1 or said == given or stated.clause.directed or source.clause.directed:
        return None
    for rival in _rivals(stated, source, evidence):
        if rival.clause.cues & _YEARS == said and (rival.sentence is source.sentence or rival.terms & source.terms):
            return f"the evidence gives this value for the other year; for this one it gives {rival.quantity.text}"
    return None


def _other_subject(stated: Fact, source: Fact, evidence: Evidence) -> str | None:
    """A mix-up where the answer's words are those that set a rival value apart, and none of those of its own."""
    generic = evidence.vocabulary.terms["generic"]
    foreign = stated.terms - source.terms - generic
    if not foreign or stated.clause.opener.text == "or":
        return None
    if reason := _contrast(stated, source, evidence):
        return reason
    if foreign.isdisjoint(evidence.terms):
        return None
    for rival in _rivals(stated, source, evidence):
        if foreign.isdisjoint(rival.terms) or _never_rivals(stated, source, rival, evidence):
            continue
        if _other_metric(stated, source, rival) or _other_words(stated, source, rival, generic):
            return f"the evidence gives this value for something else; for these words it gives {rival.quantity.text}"
    return None


def _neighbours(fact: Fact) -> frozenset[str]:
    """The terms that stand nearest to a number in its sentence, on both sides."""
    tokens = [token for clause in fact.sentence.clauses[:24] for token in clause.tokens[:40] if token.word.terms]
    at = sum(token.start < fact.quantity.start for token in tokens)
    return _named([token.word for token in tokens[max(0, at - _NEAR) : at + _NEAR]])


def _other_clause(stated: Fact, source: Fact, evidence: Evidence) -> str | None:
    """The answer has words that only another clause of the same sentence has, and none that only this one has."""
    if not evidence.short or source.sentence.row or source.paired or stated.paired or len(stated.sentence.clauses) > 4:
        return None
    if len(stated.terms - source.terms) < 2:
        return None
    said = [quantity for clause in stated.sentence.clauses for quantity in clause.quantities[:12]]
    for rival in evidence.beside(source):
        if rival.sentence is source.sentence and _stands_for(rival, stated, source, said, evidence):
            ours, theirs = (_named([token.word for token in fact.clause.tokens[:40]]) for fact in (source, rival))
            hits = stated.terms & theirs - source.terms
            if len(hits) > 1 and ours - theirs and stated.sentence.terms.isdisjoint(ours - theirs):
                return (
                    f"the evidence gives this value for something else; for these words it gives {rival.quantity.text}"
                )
    return None


def _stands_for(rival: Fact, stated: Fact, source: Fact, said: list[Quantity], evidence: Evidence) -> bool:
    """Whether `rival` would fit in the place of `stated`, and is none of the numbers that the answer has `said`."""
    theirs, ours = rival.quantity, stated.quantity
    return (
        theirs.size == ours.size
        and theirs.noun == ours.noun
        and _same_sort(theirs, ours)
        and not any(equals(theirs, quantity) or within_bound(theirs, quantity) for quantity in said)
        and not _never_rivals(stated, source, rival, evidence)
    )


def _other_neighbours(stated: Fact, source: Fact, evidence: Evidence) -> str | None:
    """In prose: the answer repeats the words around another value, which it omits, and not those around this one."""
    if source.sentence.row or stated.sentence.terms <= source.sentence.terms:
        return None
    ours = _neighbours(stated)
    own = ours & (source.sentence.terms | source.terms | source.sentence.context)
    if len(own) > 1 or len(own) + 2 > len(ours):
        return None
    said = [quantity for clause in stated.sentence.clauses[:12] for quantity in clause.quantities[:12]]
    for rival in evidence.related(ours):
        fits = rival.sentence is not source.sentence and _stands_for(rival, stated, source, said, evidence)
        if fits and own <= rival.sentence.terms and len(ours & _neighbours(rival)) >= len(own) + 2:
            return f"the evidence has this value elsewhere; with these words it gives {rival.quantity.text}"
    return None


def _other_metric(stated: Fact, source: Fact, rival: Fact) -> bool:
    """Whether each of the three names one metric, and the answer's is the rival's."""
    said, ours, theirs = ({word.terms for word in fact.clause.metrics} for fact in (stated, source, rival))
    if not (len(said) == len(ours) == 1 and said == theirs) or stated.paired or source.paired:
        return False
    named, own = frozenset(min(said)), frozenset(min(ours))
    alike = stated.quantity.money or rival.sentence is source.sentence or source.sentence.row
    return (
        alike
        and not (named <= source.terms or own <= stated.terms)
        and source.terms & stated.terms <= rival.terms | _named(_sides(source)[0][:-1])
    )


def _sides(fact: Fact) -> tuple[list[Word], list[Word]]:
    """The words of its clause before a number, and those after it."""
    tokens = [token for token in fact.clause.tokens[:40] if token.word.terms]
    at = sum(token.start < fact.quantity.start for token in tokens)
    return [token.word for token in tokens[:at]], [token.word for token in tokens[at:]]


def _named(words: list[Word]) -> frozenset[str]:
    return frozenset(term for word in words for term in word.terms)


def _shared(first: Fact, later: Fact) -> frozenset[str]:
    """Words that a list says once for all its items: whatever one item has in a place that the other leaves out."""
    (before, after), (next_before, next_after) = _sides(first), _sides(later)
    shared = []
    if not any(word.metric for word in (*next_before, *next_after)):
        shared, before = [word for word in before if word.metric], [word for word in before if not word.metric]
    if next_before and before:
        shared += before[: -len(next_before)] + ([] if after and next_after else after + next_after)
        return _named(shared) - _named(before[-len(next_before) :] + next_before)
    return _named(shared) if next_before or next_after else frozenset()


def _other_words(stated: Fact, source: Fact, rival: Fact, generic: frozenset[str]) -> bool:
    theirs, ours = rival.terms - source.terms - generic, source.terms - rival.terms - generic
    if rival.sentence is not source.sentence:
        hits = stated.terms & theirs - source.sentence.terms - source.sentence.context
        ours = ours if source.terms else source.sentence.terms - rival.terms - generic
    else:
        first, later = sorted((source, rival), key=lambda fact: fact.quantity.start)
        listed = first.clause is not later.clause and not source.sentence.row
        if listed and _names_rival(stated, source, theirs, ours):
            return True
        shared = _shared(first, later) if listed else frozenset()
        theirs, ours = theirs - shared, ours - shared
        hits = stated.terms & theirs
    if not hits or not ours.isdisjoint(stated.terms | stated.sentence.context):
        return False
    if not ours and (source.period is not rival.period or len(hits) < len(theirs)):
        return False
    if hits == {stated.quantity.noun} and not (source.quantity.noun and rival.sentence is source.sentence):
        return False
    return len(hits) * 2 >= len(theirs) and _parallel(stated, source, rival, hits)


def _names_rival(stated: Fact, source: Fact, theirs: frozenset[str], ours: frozenset[str]) -> bool:
    """In a short sentence: the answer has all that sets the rival apart, and at most half of what sets the source."""
    if len(source.sentence.terms) > 8 or not (theirs and ours) or theirs == {stated.quantity.noun}:
        return False
    return theirs <= stated.terms and 2 * len(ours & stated.terms) <= len(ours)


def _never_rivals(stated: Fact, source: Fact, rival: Fact, evidence: Evidence) -> bool:
    """Whether something other than the words already shows that `source`, and not `rival`, is meant."""
    if stated.period and (stated.period.differs(rival.period) if rival.period else source.period):
        return True
    if {source.position, rival.position} & {"whole"} and rival.sentence is source.sentence:
        return True
    if evidence.documents and source.sentence.document is None and rival.sentence.document is not None:
        return True
    if stated.position and stated.position == source.position != rival.position:
        return True
    return stated.position == "by" and rival.position in ("from", "to")


def _parallel(stated: Fact, source: Fact, rival: Fact, hits: frozenset[str]) -> bool:
    """Whether the two values are given in like terms, so that the words that differ are what tells them apart."""
    if len(stated.terms & rival.terms) * 2 < len(rival.terms):
        return False
    if source.sentence.row and rival.sentence.row:
        return True
    if any(hits.issuperset(metric.terms[:1]) for metric in rival.clause.metrics) and source.clause.metrics:
        return True
    explained = len(stated.terms & (rival.terms | source.terms)) * 2 >= len(stated.terms)
    if rival.sentence is source.sentence:
        return (
            explained
            and len(source.terms) <= 8
            and (len(source.sentence.terms) <= 10 or stated.terms >= rival.terms - source.terms)
        )
    near = abs(source.quantity.start - rival.quantity.start) < 250
    short = near and max(len(source.sentence.terms), len(rival.sentence.terms)) <= 7
    spelt_out = near and len(hits) > 1 and stated.terms >= rival.terms
    return spelt_out or (
        explained and (short or len(source.terms & rival.terms) * 2 >= max(len(source.terms), len(rival.terms)) > 1)
    )


def _contrast(stated: Fact, source: Fact, evidence: Evidence) -> str | None:
    """A mix-up that the vocabulary shows alone: another metric, species or arm."""
    around = source.sentence.terms | source.sentence.context
    said = stated.sentence.terms | stated.sentence.context
    for names in evidence.vocabulary.contrasts:
        ours, theirs = stated.terms & names, source.terms & names
        if not (ours and theirs and theirs.isdisjoint(said)):
            continue
        beside = (f.terms & names for f in evidence.beside(source) if comparable(f.quantity, source.quantity))
        if ours.isdisjoint(around) or (ours.isdisjoint(theirs) and ours in beside):
            return f"the evidence gives this value for '{min(theirs)}', not for '{min(ours)}'"
    if stated.quantity.money and len(stated.clause.metrics) == len(source.clause.metrics) == 1:
        ours, theirs = (frozenset(fact.clause.metrics[0].terms) for fact in (stated, source))
        unlike = ours - theirs - {"net"}, theirs - ours - {"net"}
        if (
            all(unlike)
            and unlike[0].isdisjoint(around)
            and unlike[1].isdisjoint(said)
            and source.terms <= theirs | source.sentence.context
        ):
            return "the evidence gives this value for another metric"
    return None
