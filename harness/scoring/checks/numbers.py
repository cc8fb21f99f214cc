"""The decision on each number of an answer."""

import re
from collections.abc import Iterator
from dataclasses import replace

from harness.scoring.checks.claims import check_claims, claim_span
from harness.scoring.checks.ranks import check_ranks
from harness.scoring.findings import Check, Kind, Span
from harness.scoring.languages import any_of
from harness.scoring.match.alignment import CONFLICTS, Aligner, Alignment, Mention
from harness.scoring.match.arithmetic import derive, share_of_pair, time_between
from harness.scoring.match.equality import comparable, converted, equals, same_sign
from harness.scoring.match.evidence import Evidence
from harness.scoring.match.hints import list_lengths
from harness.scoring.match.trends import align_claim
from harness.scoring.parse.claims import read_claims
from harness.scoring.parse.facts import Fact, Sentence
from harness.scoring.parse.quantity import RELATIVE, Quantity

Ruling = tuple[Kind | None, str, Fact | Span | None]
"""A kind of finding or None, the reason, and the evidence to show."""
_DAY_OF_MONTH = re.compile(f"{any_of('day_suffix')}(?!{any_of('lasting')})")
_ITEMISES, _DEFINITE = (re.compile(f"{any_of(key)}$") for key in ("itemises", "definite"))
_GIVEN_AS = {
    "other role": "in another role: as a level and not a change, or the other way round",
    "other metric": "for another metric",
    "other group": "for another group",
    "other period": "for another period",
}


def check_sentence(sentence: Sentence, aligner: Aligner) -> Iterator[Check]:
    """Judge a sentence's numbers, and then its claims."""
    settled: set[int] = set()
    for stated in sentence.facts:
        if ruling := _rule(stated, aligner):
            kind, reason, source = ruling
            if isinstance(source, Fact):
                settled |= {id(stated.clause)} if kind and _other_sign(source.quantity, stated.quantity) else set()
                source = aligner.evidence.span(source.quantity)
            span = aligner.passage.plain.span(stated.quantity.start, stated.quantity.end)
            yield Check("number", kind, span.start, span.end, span.text, stated.quantity.reading, reason, source)
    if aligner.evidence.cells:
        yield from check_ranks(sentence, aligner)
    if not sentence.heading and any(clause.directed for clause in sentence.clauses):
        yield from check_claims(sentence, settled, aligner)


def alignments(aligner: Aligner) -> Iterator[tuple[Mention, Span, Alignment]]:
    """Every number and claim of an answer, with its span and its candidates."""
    plain = aligner.passage.plain
    for sentence in aligner.passage.sentences:
        for fact in sentence.facts:
            yield fact, plain.span(fact.quantity.start, fact.quantity.end), aligner.align(fact)
        for claim in read_claims(sentence) if not sentence.heading else ():
            yield claim, plain.span(*claim_span(claim)), align_claim(claim, aligner)


def _rule(stated: Fact, aligner: Aligner) -> Ruling | None:
    """Judge one quantity. None where it is too slight to judge, as in 'two ways'."""
    quantity, evidence = stated.quantity, aligner.evidence
    alignment = aligner.align(stated)
    found = next((each.source for each in alignment.support if isinstance(each.source, Fact)), None)
    if found and (alignment.holds or quantity.role == "hint"):
        if stated.denied != found.denied and all(f.denied == found.denied for f in aligner.supporters(stated)):
            return "L3", f"the evidence {'denies' if found.denied else 'gives'} this figure", found
        if stated.negated and all(_is_affirmed(stated, each) for each in aligner.supporters(stated)):
            return "L3", "the evidence gives this figure", found
        return None, _why_supported(found.quantity, quantity), found
    if alignment.holds or is_excused(stated, aligner):
        return None
    if not found and (share := share_of_pair(stated, aligner.passage.plain.text, evidence)):
        return None if share.sentence is stated.sentence else (None, "the evidence has this as a percentage", share)
    rival = _sole_rival(alignment)
    if stated.denied and (other := next((c.source for c in alignment.against if isinstance(c.source, Fact)), None)):
        return None, f"the evidence bears the denial out: it gives {other.quantity.text}", other
    if ruling := derived(stated, aligner, narrowly=bool(found)):
        return ruling
    kind: Kind = "L1" if quantity.money else "L3" if quantity.unit in RELATIVE else "L2"
    if found and equals(found.quantity, quantity):
        mixed_up, reason = _misplaced(stated, found, rival, alignment, evidence)
        return "misbound" if mixed_up else kind, reason, rival or found
    counts = evidence.supporters(replace(quantity, counter="")) if quantity.counter and not found else []
    if rival and any(fact.sentence is rival.sentence for fact in counts):
        reason = f"the evidence counts something else with this number; for this it gives {rival.quantity.text}"
        return "misbound", reason, rival
    nearest = evidence.same_digits(quantity, stated.terms) or rival or evidence.nearest(quantity)
    return kind, _why_not(nearest.quantity, quantity) if nearest else "the evidence has no number", nearest


def _misplaced(
    stated: Fact, found: Fact, rival: Fact | None, alignment: Alignment, evidence: Evidence
) -> tuple[bool, str]:
    """Whether a value that the evidence has elsewhere was mixed up, and not matched by chance; and the reason."""
    features, against = next(c.features for c in alignment.support if c.source is found), alignment.against[0]
    given_as = next((_GIVEN_AS[name] for name in CONFLICTS if name in features), "")
    reason = f"the evidence gives this value {given_as or 'for something else'}"
    if "apart" in features:
        reason = "the evidence does not have these two numbers together"
    reason += f"; for these words it gives {rival.quantity.text}" if rival else ""
    if found.sentence.row or not evidence.is_crowded(stated.quantity):
        return bool(given_as or (against.source and "apart" not in features)), reason
    alike = against.features.get("side by side") and against.features["far"] < 0.6
    return bool(rival and (rival.sentence is found.sentence or alike)), reason


def _is_affirmed(stated: Fact, source: Fact) -> bool:
    """Whether the evidence plainly says what the answer denies."""
    plain = all(clause.cues.isdisjoint(("negation", "hedge")) for clause in source.sentence.clauses)
    return plain and bool(stated.terms) and stated.terms <= source.terms and source.sentence.clauses[0] is source.clause


def _sole_rival(alignment: Alignment) -> Fact | None:
    """The value that belongs in a wrong number's place, where the words pick out one."""
    best = alignment.against[0] if alignment.against else None
    if best is None or not isinstance(best.source, Fact):
        return None
    found = best.features
    if not (
        "rival cell" in found or found["subject"] > 0.5 or found.get("swapped words", 0) > 0.25 or not alignment.support
    ):
        return None
    tied = (each.source for each in alignment.against if each.score == best.score)
    alone = all(isinstance(other, Fact) and other.quantity.value == best.source.quantity.value for other in tied)
    return best.source if alone else None


def derived(stated: Fact, aligner: Aligner, *, narrowly: bool) -> Ruling | None:
    """A value that the evidence has for something else is derived only from the other numbers of its own sentence."""
    evidence = aligner.evidence
    others = [aligner.supporters(fact) for fact in stated.sentence.facts[:9] if fact is not stated]
    if derivation := derive(stated, [found[0] for found in others if found], evidence, narrowly=narrowly):
        return "derived", derivation.reason, derivation.source
    if between := time_between(stated, evidence):
        first, last = (evidence.span(date) for date in between)
        return "derived", f"not in the evidence, but the time from {first.text} to {last.text}", first
    if evidence.records(stated.quantity.noun) == stated.quantity.number > 1:
        return "derived", "not in the evidence, but the number of such records in it", None
    return None


def is_excused(stated: Fact, aligner: Aligner) -> bool:
    """Whether a number needs no support: a turn of phrase, the length of a list, or a day of the month (17일)."""
    quantity, evidence, text = stated.quantity, aligner.evidence, aligner.passage.plain.text
    if _DAY_OF_MONTH.match(text, quantity.end - len(quantity.written)) and quantity.written:
        return any(date.day == quantity.number for date in evidence.dates[:500])
    if quantity.unit == "s" and quantity.number > 1 and _DEFINITE.search(text, stated.sentence.start, quantity.start):
        periods = [fact.period for fact in evidence.related(stated.sentence.terms) if fact.period]
        parts = {"year": 1, "month": 2, "day": 3}.get(quantity.written.removesuffix("s"), 0)
        if quantity.number == len({each.order[:parts] for each in periods if parts and each.order[parts - 1]}):
            return True
    terms, rest = evidence.vocabulary.terms, text[quantity.end : stated.sentence.end]
    if any("itemised" in word.cues for word in stated.trail) and quantity.number < 10:
        return True
    spelled = quantity.text.isalpha() and not quantity.unit
    if spelled and (":" in rest or _ITEMISES.search(text, stated.sentence.start, quantity.start)):
        return True
    if quantity.role != "soft":
        return quantity.role == "hint"
    if ":" in rest or quantity.noun in terms["self"] or quantity.number in list_lengths(rest):
        return True
    counted = quantity.noun in evidence.names
    return not counted and (
        quantity.noun in terms["discourse"] or quantity.number in evidence.list_lengths(stated.terms)
    )


def _other_sign(source: Quantity, stated: Quantity) -> bool:
    return source.number == stated.number and comparable(source, stated) and not same_sign(source, stated)


def _why_supported(source: Quantity, stated: Quantity) -> str:
    if source.number == stated.number and source.size == stated.size:
        return "equal to the evidence" + (", in the unit of the table's heading" if source.implied else "")
    if stated.bound and not equals(source, stated):
        return "the evidence makes this bound true"
    if converted(source, stated) == stated.number:
        return "equal to the evidence after conversion"
    return "equal to the evidence within half a unit of the last digit shown"


def _why_not(source: Quantity, stated: Quantity) -> str:
    if source.number / source.scale == stated.number / stated.scale and source.scale != stated.scale:
        return f"the evidence has these digits at another scale: {source.reading}"
    if _other_sign(source, stated):
        return f"the evidence has this number with the other sign: {source.text}"
    if source.number == stated.number and not (comparable(source, stated) and source.size == stated.size):
        return f"the evidence has this number in another {'currency' if source.money else 'unit'}: {source.text}"
    if source.number == stated.number or (stated.bound not in ("", "about") and comparable(source, stated)):
        return f"the evidence does not bear out this bound; it has {source.text}"
    return f"not in the evidence; the nearest is {source.text}"
