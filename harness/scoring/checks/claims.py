"""The decision on each claim of an answer: supported, contradicted, borrowed or invented."""

from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from harness.scoring.findings import Check, Kind, Span
from harness.scoring.languages.ko.grammar import is_hangul
from harness.scoring.match.evidence import Evidence
from harness.scoring.match.movements import movements, same_metric
from harness.scoring.match.values import MOST
from harness.scoring.parse.claims import OPPOSITE, TRENDS, Claim, is_hedged, read_claims
from harness.scoring.parse.clauses import Clause
from harness.scoring.parse.facts import Fact, Sentence
from harness.scoring.parse.passage import Passage
from harness.scoring.vocabulary import Vocabulary


class Ruling(NamedTuple):
    supported: bool
    reason: str
    source: Span | None


def check_claims(
    passage: Passage, sentence: Sentence, restated: dict[int, list[Fact]], settled: set[int], evidence: Evidence
) -> Iterator[Check]:
    """Judge a sentence's claims. `restated` holds, by the id of a clause, the facts that its numbers restate.

    The clauses in `settled` have a number of the wrong sign, and the same fault is not counted twice.
    """
    flagged: list[Span] = []
    for claim in read_claims(sentence):
        judge = _judge_state if ":" in claim.sense else _judge_trend
        if id(claim.clause) not in settled and (ruling := judge(claim, restated.get(id(claim.clause), []), evidence)):
            span = passage.plain.span(*_clear_of_numbers(claim))
            kind: Kind | None = None if ruling.supported else "L3"
            if kind and any(span.start < other.end and other.start < span.end for other in flagged):
                continue
            flagged += [span] if kind else []
            yield Check("claim", kind, span.start, span.end, span.text, claim.reading, ruling.reason, ruling.source)


def _clear_of_numbers(claim: Claim) -> tuple[int, int]:
    """A span has one kind, so a claim's span stops short of the numbers and dates within it."""
    start, end = claim.start, claim.end
    word = next((t for t in claim.clause.tokens if t.word.sense and start <= t.start < end), None)
    for token in claim.clause.tokens:
        if word and token.mention and start <= token.start < end and not token.word.terms:
            following = (t.start for t in claim.clause.tokens if t.start >= token.end and (t.word.terms or t is word))
            start, end = (next(following), end) if token.start < word.start else (start, word.end)
    return start, end


def agrees(claim: Claim, sense: str, negated: bool, vocabulary: Vocabulary) -> bool | None:
    """Whether the evidence's direction bears the claim out; None where it neither does nor contradicts it."""
    ours, theirs = claim.sense, sense
    judged = ("better", "worse")
    if (ours in judged) != (theirs in judged) and "flat" not in (ours, theirs):
        good, bad = (not claim.subject.isdisjoint(vocabulary.terms[cue]) for cue in ("good", "bad"))
        if good == bad:
            return None if claim.negated or negated else True
        directions = dict(zip(judged, ("up", "down") if good else ("down", "up"), strict=True))
        ours, theirs = directions.get(ours, ours), directions.get(theirs, theirs)
    if claim.negated and negated:
        return True if ours == theirs else None
    if negated:
        return False if ours == theirs else True if ours == "flat" else None
    return (ours == theirs) != claim.negated


def _judge_trend(claim: Claim, restated: list[Fact], evidence: Evidence) -> Ruling | None:
    def verdict(other: Claim) -> bool | None:
        swapped = (other.standard - other.clause.terms) & (claim.clause.terms - claim.standard)
        if claim.standard and not claim.standard & (other.clause.terms - other.standard):
            swapped = frozenset()
        sense = OPPOSITE.get(other.sense, other.sense) if swapped else other.sense
        return agrees(claim, sense, other.negated, evidence.vocabulary)

    def said(other: Claim, supported: bool, reason: str) -> Ruling:
        return Ruling(supported, reason, evidence.plain.span(other.start, other.end))

    anchored = [other for fact in restated[:8] for other in evidence.claims_in(fact.clause) if ":" not in other.sense]
    if agreeing := [other for other in anchored if verdict(other)]:
        return said(agreeing[0], True, "the evidence gives this direction with the same number")
    for fact in restated[:8]:
        senses = ["down" if fact.quantity.sign == "-" else "up" if s == "change" else s for s in fact.clause.labelled]
        if any(agrees(claim, sense, False, evidence.vocabulary) for sense in senses):
            return Ruling(True, "the evidence gives this number as such a change", evidence.span(fact.quantity))
    alike = [other for other in evidence.claims_about(claim.subject) if ":" not in other.sense]
    alike = [other for other in alike if same_metric(claim.metrics, other.metrics)]
    close = [other for other in alike if _same_subject(claim, other) and not _other_group(claim, other, evidence)]
    best = max((_likeness(claim, other) for other in close), default=0)
    opposed = [other for other in anchored if verdict(other) is False and same_metric(claim.metrics, other.metrics)]
    if opposed and claim.sense != "flat" and all(evidence.claims_in(fact.clause) for fact in restated[:8]):
        return said(opposed[0], False, f"the evidence gives this number with another direction ({opposed[0].reading})")
    if agreeing := [other for other in close if verdict(other) and _likeness(claim, other) >= best - 1]:
        return said(max(agreeing, key=lambda other: _likeness(claim, other)), True, "the evidence says the same")
    if not claim.subject:
        return None
    moved = movements(claim, evidence)
    hedged = is_hedged(claim.sentence, claim.clause)
    opposed = [other for other in close if verdict(other) is False and _likeness(claim, other) == best]
    opposed = [
        other for other in opposed if is_hedged(other.sentence, other.clause) == hedged and _is_about(claim, other)
    ]
    for movement in moved:
        if (not opposed or movement.old.sentence is movement.new.sentence) and any(
            agrees(claim, sense, False, evidence.vocabulary) for sense in movement.senses
        ):
            return Ruling(True, _moved(movement.old, movement.new), evidence.span(movement.new.quantity))
    if (hedged or not evidence.short) and any(verdict(other) for other in close):
        return None
    if opposed and (claim.asserted or claim.metrics):
        return said(opposed[0], False, f"the evidence says otherwise ({opposed[0].reading})")
    if not (claim.asserted or (moved and claim.standard and not hedged)):
        return None
    if moved:
        if all(movement.senses for movement in moved):
            return Ruling(
                False, f"the numbers say otherwise: {_moved(*moved[0][1:])}", evidence.span(moved[0].new.quantity)
            )
        return None
    if borrowed := [other for other in alike if verdict(other) and _other_group(claim, other, evidence)]:
        return said(borrowed[0], False, f"the evidence says this of something else ({borrowed[0].reading})")
    return None if any(verdict(other) is not False for other in alike) else _invented(claim, bool(restated), evidence)


def _moved(old: Fact, new: Fact) -> str:
    return f"the evidence has {new.quantity.text}" + (f" against {old.quantity.text}" if old is not new else "")


def _likeness(claim: Claim, other: Claim) -> int:
    ours, theirs = claim.clause.period, other.clause.period
    elsewhen = bool(ours and theirs and ours.differs(theirs))
    shared = claim.subject & other.subject
    return 2 * len(shared) + 2 * bool(claim.clause.terms & other.clause.terms - shared) - 3 * elsewhen


def _same_subject(claim: Claim, other: Claim) -> bool:
    if claim.metrics and other.metrics:
        return True
    return 2 * len(claim.subject & other.subject) >= min(len(claim.subject), len(other.subject))


def _is_about(claim: Claim, other: Claim) -> bool:
    """Whether two claims are so plainly about one thing that opposite directions are a contradiction."""
    ours, theirs = claim.clause.period, other.clause.period
    if ours and theirs and ours.differs(theirs):
        return False
    if claim.metrics and other.metrics:
        return True
    shared = len(claim.subject & other.subject)
    return 2 * len(claim.subject & other.clause.terms) > len(claim.subject) and 2 * shared >= len(other.subject)


def _other_group(claim: Claim, other: Claim, evidence: Evidence) -> bool:
    """'Circulation revenue' is not 'advertising revenue', where the evidence speaks of both."""
    ours = claim.clause.terms - other.clause.terms - other.sentence.context
    theirs = other.clause.terms - claim.sentence.terms - claim.sentence.context
    if any(ours & names and theirs & names for names in evidence.vocabulary.contrasts):
        return True
    shared = claim.subject & other.subject
    if not theirs & other.subject:
        return False
    return any(
        clause.terms & shared and term in clause.terms and theirs.isdisjoint(clause.terms & other.subject)
        for term in ours & claim.subject
        for sentence in evidence.sentences_with(term)[:8]
        for clause in sentence.clauses[:12]
        if len(clause.terms) <= 6
    )


def _invented(claim: Claim, restated: bool, evidence: Evidence) -> Ruling | None:
    """A claim that nothing matches is a fault only where a paraphrase cannot be the cause."""
    known = claim.subject & evidence.terms
    foreign = any(map(is_hangul, claim.subject)) and not evidence.korean
    unread = evidence.korean and not any(is_hangul(token.word.text) for token in claim.clause.tokens)
    directed = [
        sense for sense in evidence.senses if ":" not in sense and agrees(claim, sense, False, evidence.vocabulary)
    ]
    if (restated or directed) and not evidence.reports:
        return None
    if claim.negated or ((foreign or unread) and directed and not claim.subject <= known):
        return None
    heads = {term for metric in claim.metrics for term in metric.terms[-1:]} or known
    mentions = [sentence for term in sorted(heads) for sentence in evidence.sentences_with(term)[:MOST]]
    if any(_may_say(claim, sentence, evidence) for sentence in mentions):
        return None
    if not (claim.metrics or (len(claim.subject) <= 3 and (not directed or claim.subject == known))):
        return None
    units = [fact.quantity.unit for fact in evidence.facts[:MOST]]
    if not claim.metrics and (not evidence.short or (not known and len(set(units)) < len(units))):
        return None
    if not mentions:
        return Ruling(False, "the evidence does not speak of this", None)
    nearest = max(mentions, key=lambda sentence: len(sentence.terms & claim.subject))
    return Ruling(False, "the evidence speaks of this, but gives no such direction", evidence.span(nearest))


def _may_say(claim: Claim, sentence: Sentence, evidence: Evidence) -> bool:
    """Whether a sentence has the claim's direction without plainly giving it to another subject."""
    for clause in sentence.clauses[:12]:
        if claim.sense == "down" and "loss" in clause.cues and clause.terms & claim.subject:
            return True
        if _says_unknown(clause, claim):
            return True
        for other in evidence.claims_in(clause):
            spoken_for = other.metrics or (len(sentence.terms) < 8 and other.subject)
            if (
                not spoken_for
                and ":" not in other.sense
                and agrees(claim, other.sense, other.negated, evidence.vocabulary)
            ):
                return True
    return False


def _says_unknown(clause: Clause, claim: Claim) -> bool:
    """Whether a clause says something of the subject in words that the vocabulary lacks, which may be a direction."""
    subject = claim.subject
    if "negation" in clause.cues and claim.sense != "flat":
        return False
    if "unsaid" in clause.cues or not subject <= clause.terms or any(t.word.sense in TRENDS for t in clause.tokens):
        return False
    words = [token.word for token in clause.tokens]
    rest = words[max((at for at, word in enumerate(words) if subject.intersection(word.terms)), default=len(words)) :]
    if len(rest) < 2:
        return False
    if clause.quantities:
        return bool(rest[1].terms) and rest[1].text.endswith("ed")
    if is_hangul(rest[0].text):
        return not rest[0].cues.isdisjoint(("topic", "subject"))
    return "preposition" not in rest[1].cues


def _judge_state(claim: Claim, restated: list[Fact], evidence: Evidence) -> Ruling | None:
    """A state is a fault only where the evidence gives the same subject the opposite one."""
    state = claim.sense.partition(":")[0]
    alike = [
        other for other in evidence.claims_about(claim.subject | {state + ":"}) if other.sense.startswith(state + ":")
    ]
    best = max((len(claim.subject & other.subject) for other in alike), default=0)
    alike = [other for other in alike if len(claim.subject & other.subject) >= best]
    if agreeing := [other for other in alike if other.sense == claim.sense]:
        span = evidence.plain.span(agreeing[0].start, agreeing[0].end)
        return Ruling(True, "the evidence says the same", span) if best or not claim.subject else None
    for other in alike if "hedge" not in claim.clause.cues else ():
        spare = claim.subject - other.sentence.terms - other.sentence.context
        narrower = len(other.subject - claim.sentence.terms) > (0 if state == "observed" else 2)
        if (
            "hedge" not in other.clause.cues
            and 3 * len(spare) <= len(claim.subject)
            and not narrower
            and (best or not claim.subject)
        ):
            span = evidence.plain.span(other.start, other.end)
            return Ruling(False, f"the evidence says otherwise ({other.reading})", span)
    if state == "significant" and not alike:
        levels = [
            fact for fact in evidence.related(frozenset("p")) if not fact.quantity.unit and fact.quantity.number < 1
        ]
        low = [fact.quantity.number <= Decimal("0.05") and fact.quantity.bound != "above" for fact in levels]
        if levels and all(each != (claim.sense == "significant:yes") for each in low):
            return Ruling(False, "the evidence's p-value says otherwise, at 0.05", evidence.span(levels[0].quantity))
    return None
