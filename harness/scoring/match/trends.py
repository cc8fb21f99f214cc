"""The candidates for a claim: what the evidence says of its subject in words, and what its numbers imply."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from itertools import combinations

from harness.scoring.match.alignment import Aligner, Alignment, Features, likeness, nested_metrics, ranked, rivalry
from harness.scoring.match.equality import comparable
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.claims import OPPOSITE, Claim, is_hedged
from harness.scoring.parse.clauses import Clause
from harness.scoring.parse.facts import Fact, Sentence
from harness.scoring.vocabulary import Vocabulary, agglutinates

UNSAID, UNCLEAR = "", "unclear"
"""The senses of a clause that gives its subject no direction, and of one whose direction cannot be read."""
_LEVEL = Decimal("0.03")
"""A change of at most this share may be called flat."""
_MOST_FACTS = 10


def align_claim(claim: Claim, aligner: Aligner) -> Alignment:
    """What bears a claim out, against what reverses it or gives its subject no direction."""
    evidence, state = aligner.evidence, claim.sense.rpartition(":")[0]
    numbers = [fact for fact in claim.sentence.facts[:24] if fact.clause is claim.clause]
    restated = [(each.clause, each.sentence) for fact in numbers for each in aligner.supporters(fact)[:8]]
    found = (*restated, *evidence.clauses_with(claim.terms), *evidence.clauses_saying(claim.sense))
    places = {id(clause): (clause, sentence) for clause, sentence in found}
    invented = claim.asserted and not (state or claim.negated)
    others = [other for place in places.values() for other in _claims_in(*place, claim, evidence)]
    hedged, said = is_hedged(claim.sentence, claim.clause), claim.sentence.terms | claim.sentence.context
    support: list[tuple[Features, Claim | None]] = [({"doubt": 1}, None)]
    against: list[tuple[Features, Claim | None]] = []
    for other in others if state else (*others, *_movements(claim, evidence)):
        if other.sense == UNSAID and not invented:
            continue
        head = len(claim.subject & other.subject) / len(claim.subject) if claim.subject else bool(state)
        features = likeness(claim, other, evidence.vocabulary)
        features |= {"head": head, "stray": len(other.terms - said) / (len(other.terms) or 1)}
        if other.sense == UNSAID:
            withheld = head == 1 and "negation" in other.clause.cues
            against.append((features | {"unsaid": 1, "measured": bool(claim.metrics), "withheld": withheld}, other))
            continue
        features["same number"] = any(clause is other.clause for clause, _ in restated)
        if (verdict := _verdict(claim, other, evidence.vocabulary)) is not False:
            named = other.metrics or (not head and any(clause.metrics for clause in other.sentence.clauses[:12]))
            loose = not (claim.metrics and named) and (head > 0 or not claim.subject <= evidence.terms)
            support.append((features | {"agrees": 1, "unclear": not verdict, "paraphrase": loose}, other))
        elif head or features["same number"]:
            features["other mood"] = hedged != is_hedged(other.sentence, other.clause)
            against.append(
                (
                    features
                    | {"opposes": 1, "aside": not claim.asserted, "negated": claim.negated or claim.sense == "flat"},
                    other,
                )
            )
    ranking = ranked("claim", support)
    if aligner.is_quoted(claim.sentence):
        return Alignment(ranking, [])
    if best := next((each.source for each in ranking if each.source), None):
        against = [(features | rivalry(claim, other, best), other) for features, other in against if other]
    if invented and claim.metrics:
        against.append(({"silence": 1}, None))
    return Alignment(ranking, ranked("claim", against))


def _claims_in(clause: Clause, sentence: Sentence, claim: Claim, evidence: Evidence) -> list[Claim]:
    """A clause's claims of the same state, or its directions; where it has none, what it leaves open."""
    state = claim.sense.rpartition(":")[0]
    found = [other for other in evidence.claims_in(clause, sentence) if other.sense.rpartition(":")[0] == state]
    if found or state or (claim.subject.isdisjoint(clause.terms) and not clause.labelled):
        return found
    senses = [UNCLEAR if _says_unknown(clause, claim) else UNSAID]
    if clause.labelled and clause.quantities:
        negative = clause.quantities[0].sign == "-"
        senses = ["down" if negative else "up" if sense == "change" else sense for sense in clause.labelled]
    span = clause.tokens[0].start, clause.tokens[-1].end
    return [Claim(*span, sense, clause.terms, clause.metrics, clause, sentence, clause.terms) for sense in senses]


def _says_unknown(clause: Clause, claim: Claim) -> bool:
    """Whether a clause says something of the subject in words that the vocabulary lacks, which may be a direction."""
    if claim.sense == "down" and "loss" in clause.cues and not clause.quantities:
        return True
    if "unsaid" in clause.cues or ("negation" in clause.cues and claim.sense != "flat"):
        return False
    words = [token.word for token in clause.tokens]
    rest = words[max((at for at, word in enumerate(words) if claim.subject & {*word.terms}), default=len(words)) :]
    if len(rest) < 2:
        return False
    if clause.quantities:
        return bool(rest[1].terms) and "participle" in rest[1].cues
    if agglutinates(rest[0].text):
        return not rest[0].cues.isdisjoint(("topic", "subject"))
    return "preposition" not in rest[1].cues


def _verdict(claim: Claim, other: Claim, vocabulary: Vocabulary) -> bool | None:
    """Whether the evidence's direction bears the claim out; None where it neither does nor contradicts it."""
    ours, theirs = claim.sense, other.sense
    if theirs == UNCLEAR:
        return None
    swapped = (other.standard - other.clause.terms) & (claim.clause.terms - claim.standard)
    if swapped and (not claim.standard or claim.standard & (other.clause.terms - other.standard)):
        theirs = OPPOSITE.get(theirs, theirs)
    judged = ("better", "worse")
    if (ours in judged) != (theirs in judged) and "flat" not in (ours, theirs):
        good, bad = (not claim.subject.isdisjoint(vocabulary.terms[cue]) for cue in ("good", "bad"))
        if good == bad:
            return None
        directions = dict(zip(judged, ("up", "down") if good else ("down", "up"), strict=True))
        ours, theirs = directions.get(ours, ours), directions.get(theirs, theirs)
    if other.negated:
        return claim.negated if ours == theirs else True if ours == "flat" else None
    return (ours == theirs) != claim.negated


def _movements(claim: Claim, evidence: Evidence) -> Iterator[Claim]:
    """The directions that numbers imply: 'from 40 to 52' is a rise, 19% against 11% is higher, -3% is a fall."""
    said = claim.terms | claim.standard
    related = [fact for fact in evidence.related(said) if nested_metrics(claim.metrics, fact.metrics)]
    related = sorted(related, key=lambda fact: -len(fact.terms & said))[:_MOST_FACTS]
    found = {id(other): other for fact in related[:2] for other in fact.sentence.facts[:_MOST_FACTS]}
    found |= {id(fact): fact for fact in related}
    facts = sorted((f for f in found.values() if f.quantity.role == "amount"), key=lambda fact: fact.quantity.start)
    for fact in facts:
        if fact.quantity.sign in ("+", "-") and (fact.quantity.sign == "+" or not fact.quantity.money):
            yield _movement(claim, "up" if fact.quantity.sign == "+" else "down", fact, fact)
    for a, b in combinations(facts, 2):
        series = a.sentence is b.sentence or 2 * len(a.terms & b.terms) >= min(len(a.terms), len(b.terms), 4) > 0
        if not (series and comparable(a.quantity, b.quantity) and nested_metrics(a.metrics, b.metrics)):
            continue
        if pair := _groups(claim, a, b) or (not (a.is_change and b.is_change) and _order(a, b)):
            before, after = (
                -abs(f.quantity.value) if f.quantity.tone == "loss" and "profit" in f.terms else f.quantity.value
                for f in pair
            )
            flat = after == before or (claim.sense == "flat" and abs(after - before) <= _LEVEL * abs(before))
            yield _movement(claim, "flat" if flat else "up" if after > before else "down", *pair)
        elif a.sentence is b.sentence and a.terms & b.terms & claim.subject:
            yield _movement(claim, UNCLEAR, a, b)


def _movement(claim: Claim, sense: str, old: Fact, new: Fact) -> Claim:
    terms = (old.terms | new.terms) - claim.standard
    clause = replace(new.clause, period=new.period) if new.period is not new.clause.period else new.clause
    between = (new.quantity, old.quantity) if old is not new else (new.quantity,)
    span = new.quantity.start, new.quantity.end
    return Claim(*span, sense, terms, new.metrics or old.metrics, clause, new.sentence, terms, between=between)


def _groups(claim: Claim, a: Fact, b: Fact) -> tuple[Fact, Fact] | None:
    """The value of what the claim compares with, and that of its own subject."""
    for old, new in ((a, b), (b, a)):
        own = old.terms - new.terms
        if own & claim.standard and not own & claim.terms - claim.subject:
            return old, new
    return None


def _order(a: Fact, b: Fact) -> tuple[Fact, Fact] | None:
    """The earlier and the later of two facts."""
    if a.sentence is b.sentence and {a.position, b.position} == {"from", "to"}:
        return (a, b) if a.position == "from" else (b, a)
    if a.period and b.period and a.period.differs(b.period):
        dated = bool(a.period.year and b.period.year)
        return (a, b) if a.period.order[not dated :] < b.period.order[not dated :] else (b, a)
    times = [("later" in f.clause.cues) - 2 * ("earlier" in f.clause.cues or f.position == "from") for f in (a, b)]
    if times[0] != times[1]:
        return (a, b) if times[0] < times[1] else (b, a)
    return None
