"""The decision on each claim of an answer: supported, contradicted or invented."""

from collections.abc import Iterator

from harness.scoring.findings import Check, Span
from harness.scoring.match.alignment import Aligner
from harness.scoring.match.trends import UNSAID, align_claim
from harness.scoring.parse.claims import Claim, read_claims
from harness.scoring.parse.facts import Sentence


def check_claims(sentence: Sentence, settled: set[int], aligner: Aligner) -> Iterator[Check]:
    """Judge a sentence's claims. The clauses in `settled` have a number of the wrong sign, which is the same fault."""
    flagged: list[Span] = []
    for claim in read_claims(sentence):
        if id(claim.clause) in settled:
            continue
        alignment = align_claim(claim, aligner)
        _, features, other = (alignment.support if alignment.holds else alignment.against)[0]
        span = aligner.passage.plain.span(*claim_span(claim))
        source = aligner.evidence.span(other) if isinstance(other, Claim) else None
        if alignment.holds:
            if isinstance(other, Claim) and not features["unclear"] and (features["head"] or features["same number"]):
                reason = _numbers(other) if other.between else "the evidence says the same"
                yield Check("claim", None, span.start, span.end, span.text, claim.reading, reason, source)
        elif not any(span.start < each.end and each.start < span.end for each in flagged):
            flagged.append(span)
            reason = _why_not(other) if isinstance(other, Claim) else "the evidence gives this no such direction"
            yield Check("claim", "L3", span.start, span.end, span.text, claim.reading, reason, source)


def _numbers(movement: Claim) -> str:
    return "the evidence has " + " against ".join(quantity.text for quantity in movement.between)


def _why_not(other: Claim) -> str:
    if other.sense == UNSAID:
        return "the evidence speaks of this, but gives no such direction"
    return (
        f"the numbers say otherwise: {_numbers(other)}"
        if other.between
        else f"the evidence says otherwise ({other.reading})"
    )


def claim_span(claim: Claim) -> tuple[int, int]:
    """A span has one kind, so a claim's span stops short of the numbers and dates within it."""
    start, end = claim.start, claim.end
    word = next((t for t in claim.clause.tokens if t.word.sense and start <= t.start < end), None)
    for token in claim.clause.tokens:
        if word and token.mention and start <= token.start < end and not token.word.terms:
            following = (t.start for t in claim.clause.tokens if t.start >= token.end and (t.word.terms or t is word))
            start, end = (next(following), end) if token.start < word.start else (start, word.end)
    return start, end
