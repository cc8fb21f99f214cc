"""Claims: a subject with a direction ('revenue rose') or a state ('the endpoint was met')."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from harness.scoring.parse.clauses import Clause, Token, is_bound, is_verb
from harness.scoring.parse.dates import Date
from harness.scoring.parse.facts import Sentence
from harness.scoring.parse.quantity import Quantity
from harness.scoring.vocabulary import Word, agglutinates

OPPOSITE = {"up": "down", "down": "up", "better": "worse", "worse": "better", "yes": "no", "no": "yes"}
_COMPARES = frozenset(("than", "versus", "standard"))
_ENDS_NAME = frozenset(("preposition", "auxiliary", "hedge"))
_REACH = 14


@dataclass(slots=True)
class Claim:
    start: int
    end: int
    sense: str
    """A direction, or a state and its side ('met:no')."""
    subject: frozenset[str]
    metrics: tuple[Word, ...]
    clause: Clause
    sentence: Sentence
    terms: frozenset[str]
    """Its subject, with the words that narrow it: 'in Asia'."""
    negated: bool = False
    asserted: bool = False
    """Whether it is stated as something that happened, and not as a hope, a rule or an aside."""
    standard: frozenset[str] = frozenset()
    """What it is compared with, where that is not an earlier time."""
    name: str = ""
    between: tuple[Quantity, ...] = ()
    """For a direction that numbers imply, those numbers."""

    @property
    def period(self) -> Date | None:
        return self.clause.period

    @property
    def reading(self) -> str:
        return f"{self.name or 'it'}: {'not ' * self.negated}{self.sense.replace(':', ' = ')}"


def read_claims(sentence: Sentence) -> Iterator[Claim]:
    for index, clause in enumerate(sentence.clauses):
        places = [at for at, token in enumerate(clause.tokens) if token.word.sense] if clause.directed else []
        if index and "or" in clause.opener.cues and "negation" in sentence.clauses[index - 1].cues:
            continue
        claims = [claim for at in places for claim in _claims(sentence, index, at)]
        rest = clause.terms.difference(*(claim.subject | claim.standard for claim in claims))
        for claim in claims:
            claim.terms = claim.subject | rest
            yield claim


def _claims(sentence: Sentence, index: int, at: int) -> Iterator[Claim]:
    clause = sentence.clauses[index]
    token = clause.tokens[at]
    word, verb_last = token.word, agglutinates(token.word.text)
    before, after = clause.tokens[max(0, at - _REACH) : at], clause.tokens[at + 1 : at + _REACH]
    sense, negated = _sense(word, before, after, clause)
    state = ":" in sense
    attributive = not state and (not verb_last or "modifier" in word.cues)
    following = _object(word, before, after) if attributive else []
    if not sense or following is None:
        return
    named = following or _named_before(before, token)
    terms = frozenset(term for t in named for term in t.word.terms)
    metrics = tuple(t.word for t in named if t.word.metric)
    if not following and (not named or state or (verb_last and not metrics)):
        later = set() if state else {term for t in after for term in t.word.terms}
        terms, metrics = clause.terms - later, tuple(m for m in clause.metrics if later.isdisjoint(m.terms))
    if sense in ("up", "down") and any("loss" in metric.cues for metric in metrics):
        sense = OPPOSITE[sense]
    rate = "extent" in word.cues
    standard = _standard(sentence, index)
    claim = Claim(
        start=min(t.start for t in (token, *named)),
        end=max(t.end for t in (token, *named)),
        sense=sense,
        subject=terms - standard,
        metrics=() if rate else metrics,
        clause=clause,
        sentence=sentence,
        terms=terms,
        negated=negated,
        asserted=not rate and _asserted(sentence, clause, before, word, bool(following)),
        standard=standard,
        name=_name(named, metrics),
    )
    yield claim
    if not (following or state):
        yield from _coordinated(claim, index)


def _name(tokens: list[Token], metrics: tuple[Word, ...]) -> str:
    words = metrics[:1] or [token.word for token in sorted(tokens, key=lambda token: token.start)[-3:]]
    return " ".join(word.name or word.key for word in words if word.terms)


def _sense(word: Word, before: list[Token], after: list[Token], clause: Clause) -> tuple[str, bool]:
    """What a word of direction or state says here, and whether it is negated. Empty where it makes no claim."""
    sense, verb_last = word.sense or "", agglutinates(word.text)
    if _is_other_use(word, before, after):
        return "", False
    negated = any("negation" in t.word.cues for t in ((*before[-1:], *after[:3]) if verb_last else before[-6:]))
    if sense == "change":
        return "flat" if negated or any("barely" in t.word.cues for t in before[-1:]) else "", False
    if ":" in sense:
        state, _, side = sense.partition(":")
        return f"{state}:{OPPOSITE[side] if negated else side}", False
    if sense == "up" and (verb_last or "noun" in word.cues) and [q.sign for q in clause.quantities] == ["-"]:
        return "down", negated
    return sense, negated


def _is_other_use(word: Word, before: list[Token], after: list[Token]) -> bool:
    """'made up', 'up to', 'lower than 5%', '많이 낮췄다' (much) and '적자에서' (out of the red) claim nothing."""
    previous, following = before[-1].word if before else None, after[0] if after else None
    if agglutinates(word.text):
        degree = "degree" in word.cues and bool(following and following.word.sense)
        return degree or "source" in word.cues or is_bound(before[-2:])
    if "particle" not in word.cues:
        return "comparative" in word.cues and is_bound(after[:1])
    if following and "to" in following.word.cues:
        return True
    if previous and not previous.cues.isdisjoint(("auxiliary", "motion")):
        return False
    sized = following and (following.mention or "from" in following.word.cues or not previous)
    return not sized or bool(previous and not previous.cues.isdisjoint(("participle", "phrasal")))


def _object(word: Word, before: list[Token], after: list[Token]) -> list[Token] | None:
    """The subject where it follows: 'higher costs', 'a rise in costs'. None for 'reduced expansion'."""
    passive = bool(before) and "auxiliary" in before[-1].word.cues
    noun = "noun" in word.cues and not passive
    if noun and after and not after[0].word.cues.isdisjoint(("in", "of")):
        after = after[1:]
    elif "growth" in word.cues:
        return []
    found: list[Token] = []
    previous = frozenset[str]()
    for token in after:
        cues = token.word.cues
        if token.word.sense:
            return None if "noun" in cues and (found or not noun) else found
        if token.word.terms and not ("adverb" in cues and not found):
            found.append(token)
        elif token.mention or not (cues.isdisjoint(_ENDS_NAME) or ("of" in cues and found) or "period" in previous):
            break
        previous = cues
    doer = next((token.word for token in reversed(before) if "auxiliary" not in token.word.cues), None)
    return [] if doer and doer.metric and not noun and not any(token.word.metric for token in found) else found


def _named_before(before: list[Token], token: Token) -> list[Token]:
    named = [token] if token.word.terms else []
    for other in reversed(before):
        if other.word.sense and named:
            break
        if other.word.terms:
            named.append(other)
    return named


def _standard(sentence: Sentence, index: int) -> frozenset[str]:
    clauses = sentence.clauses
    clause = clauses[index]
    if index and not clause.opener.cues.isdisjoint(_COMPARES) and agglutinates(clause.opener.text):
        tokens = [t for t in clauses[index - 1].tokens[-1:] if not t.mention or t.word.terms]
    elif index + 1 < len(clauses) and not clauses[index + 1].opener.cues.isdisjoint(_COMPARES):
        tokens = clauses[index + 1].tokens[:6]
    else:
        return frozenset()
    if any("earlier" in token.word.cues for token in tokens):
        return frozenset()
    return frozenset(term for token in tokens for term in token.word.terms)


def is_hedged(sentence: Sentence, clause: Clause) -> bool:
    """Whether a clause is a hope, a forecast or a condition. One in the past tense ends the reach of an 'expects'."""
    hedged = False
    for each in sentence.clauses[:24]:
        hedged = "hedge" in each.cues or (hedged and "past" not in each.cues)
        if each is clause:
            break
    last = sentence.clauses[-1]
    return hedged or ("past" not in clause.cues and "hedge" in last.cues and agglutinates(last.tokens[-1].word.text))


def _asserted(sentence: Sentence, clause: Clause, before: list[Token], word: Word, precedes: bool) -> bool:
    if is_hedged(sentence, clause) or ("break" in clause.opener.cues and precedes):
        return False
    if agglutinates(word.text):
        return not precedes and "past" in clause.cues
    if before and "to" in before[-1].word.cues:
        return False
    past = "past" in word.cues or (is_verb(word) and not (precedes and not before))
    if precedes and "noun" not in word.cues and before and "preposition" in before[-1].word.cues:
        return False
    apposition = "comma" in clause.opener.cues and "auxiliary" not in clause.cues and not precedes
    reported = any("past" in token.word.cues for token in before)
    return past or reported or (apposition and "past" in sentence.clauses[0].cues)


def _coordinated(claim: Claim, index: int) -> Iterator[Claim]:
    """The other subjects of 'A, B and C rose'."""
    clauses = claim.sentence.clauses
    joined = False
    for at in range(index, max(0, index - 4), -1):
        opener, earlier = clauses[at].opener.cues, clauses[at - 1]
        joined = joined or not opener.isdisjoint(("and", "joins"))
        if not joined or opener.isdisjoint(("and", "joins", "comma")) or earlier.directed or earlier.quantities:
            return
        if not earlier.cues.isdisjoint(("auxiliary", "preposition")) and not agglutinates(earlier.tokens[-1].word.text):
            return
        if named := [token for token in earlier.tokens[-3:] if token.word.terms]:
            terms = frozenset(term for token in named for term in token.word.terms)
            metrics = tuple(token.word for token in named if token.word.metric)
            asserted, start, end = claim.asserted and bool(metrics), named[0].start, named[-1].end
            yield replace(
                claim,
                start=start,
                end=end,
                subject=terms,
                metrics=metrics,
                asserted=asserted,
                name=_name(named, metrics),
            )
