"""A sentence as words and clauses, and the words that label each of its numbers."""

import re
from dataclasses import dataclass
from itertools import chain
from operator import attrgetter

from harness.scoring.languages import LETTERS
from harness.scoring.parse.dates import Date
from harness.scoring.parse.quantity import RELATIVE, Quantity, digits
from harness.scoring.parse.roles import LEVEL, PLACE
from harness.scoring.vocabulary import WORD, Vocabulary, Word, agglutinates

_TOKEN = re.compile(rf"([^{LETTERS},;—()→\x01]*+)(?:({WORD.pattern})|(.|$))")
MENTION = "\x01"
"""Marks, in blanked text, where a number or date begins."""
_NOTHING = Word("")
_COMMA = Word(",", cues=frozenset({"comma"}))
_STOP = Word(";", cues=frozenset({"break"}))
_MARKS = {",": _COMMA, ";": _STOP, "—": _STOP, "→": Word("→", cues=frozenset({"to", "from_after"}))}
_OPENS = frozenset(("comma", "break", "and", "versus", "than"))
_LISTS = frozenset(("comma", "and", "joins"))
_CLOSES = frozenset(("closes", "joins", "standard"))
_PARTS = _OPENS | _CLOSES
_TERMS, _METRIC = attrgetter("terms"), attrgetter("metric")


@dataclass(slots=True)
class Token:
    start: int
    end: int
    word: Word
    mention: Quantity | Date | None = None
    depth: int = 0
    """How many brackets it stands in."""


@dataclass(slots=True)
class Clause:
    tokens: list[Token]
    quantities: list[Quantity]
    opener: Word = _NOTHING
    """The word or comma that set it off from the clause before."""
    terms: frozenset[str] = frozenset()
    """What it is about: its own words, and those that it takes over from earlier clauses."""
    metrics: tuple[Word, ...] = ()
    cues: frozenset[str] = frozenset()
    period: Date | None = None
    labelled: tuple[str, ...] = ()
    """For a number that is a change, the directions in its row's label and its column's heading."""
    directed: bool = False
    """Whether it has a word of direction or state."""
    row: frozenset[str] = frozenset()
    column: frozenset[str] = frozenset()
    """For a cell, the terms of its row's name and of its column's heading."""
    row_start: int = 0
    """Where the name of its row stands, which tells apart records of the same name."""


def tokenize(
    text: str, start: int, end: int, mentions: dict[int, Quantity | Date], vocabulary: Vocabulary
) -> list[Token]:
    """The words of a span, with set phrases joined, and its numbers and dates in their places."""
    tokens: list[Token] = []
    lookup, openers, depth, last = vocabulary.word, vocabulary.openers, 0, start
    phrases = []
    for gap, written, mark in _TOKEN.findall(text, start, end):
        first = last + len(gap)
        if written:
            word, last = lookup(written), first + len(written)
            if word.key in openers:
                phrases.append(len(tokens))
            tokens.append(Token(first, last, word, None, depth))
            continue
        last = first + 1
        if mark == MENTION:
            mention = mentions[first]
            tokens.append(Token(first, mention.end, _named(mention), mention, depth))
        elif mark in ("(", ")"):
            depth = max(0, depth + (1 if mark == "(" else -1))
        elif mark and not depth:
            tokens.append(Token(first, last, _MARKS[mark]))
    return _join_phrases(tokens, phrases, vocabulary) if phrases else tokens


def _named(mention: Quantity | Date) -> Word:
    """A name labels the numbers near it, as any other word does."""
    if isinstance(mention, Quantity) and mention.role == "name" and mention.noun not in (PLACE, LEVEL):
        return Word("", terms=(f"{mention.noun}#{digits(mention.number)}",))
    return _NOTHING


def _join_phrases(tokens: list[Token], starts: list[int], vocabulary: Vocabulary) -> list[Token]:
    """Join the longest set phrase at each of `starts`."""
    joined: list[Token] = []
    done, openers = 0, vocabulary.openers
    for at in starts:
        if at < done:
            continue
        key, found = tokens[at].word.key, None
        for ahead in range(at + 1, len(tokens)):
            word = tokens[ahead].word
            key += word.key
            if word.key and (phrase := vocabulary.phrase(key, word)):
                found = Token(tokens[at].start, tokens[ahead].end, phrase, None, tokens[at].depth), ahead + 1
            if not word.key or key not in openers:
                break
        if found:
            joined += [*tokens[done:at], found[0]]
            done = found[1]
    return joined + tokens[done:]


def split_clauses(tokens: list[Token]) -> list[Clause]:
    clause = Clause([], [])
    clauses, after_number = [clause], False
    for at, token in enumerate(tokens):
        if after_number and _moves_on(tokens, at):
            clauses.append(clause := Clause([], []))
        cues, after_number = token.word.cues, token.mention is not None
        if not cues or cues.isdisjoint(_PARTS):
            clause.tokens.append(token)
        elif (not cues.isdisjoint(_LISTS) and _within_list(tokens, at)) or (
            "than" in cues and is_bound(tokens[at + 1 : at + 2])
        ):
            continue
        elif cues.isdisjoint(_OPENS):
            clause.tokens.append(token)
            clauses.append(clause := Clause([], [], token.word))
        elif clause.tokens:
            clauses.append(clause := Clause([], [], token.word))
        elif clause.opener is _COMMA or "comma" not in cues:
            clause.opener = token.word
    clauses = [clause for clause in clauses if clause.tokens]
    _label(clauses)
    return clauses


def is_bound(tokens: list[Token]) -> bool:
    return any(isinstance(token.mention, Quantity) and token.mention.bound for token in tokens)


def _within_list(tokens: list[Token], at: int) -> bool:
    """Whether a comma or 'and' stands between two like numbers that share their words, as in 'between 5% and 8%'."""
    before, after = tokens[at - 1].mention if at else None, tokens[at + 1].mention if at + 1 < len(tokens) else None
    if not (isinstance(before, Quantity) and isinstance(after, Quantity)) or tokens[at].word.terms:
        return False
    return before.unit == after.unit and before.role == after.role == "amount"


def _moves_on(tokens: list[Token], at: int) -> bool:
    """Whether what follows one number is the label of the next: 'on revenue of $5m', or any Korean noun."""
    number, word = tokens[at - 1].mention, tokens[at].word
    if not isinstance(number, Quantity) or number.role == "name":
        return False
    if not agglutinates(word.text):
        ahead = tokens[at + 1 : at + 4]
        return (
            "preposition" in word.cues
            and len(ahead) == 3
            and ahead[0].word.metric
            and "of" in ahead[1].word.cues
            and bool(ahead[2].mention)
        )
    if not (word.terms or "into" in word.cues):
        return False
    for token in tokens[at + 1 : at + 8]:
        if token.word.sense not in (None, "change") or not token.word.cues.isdisjoint(_OPENS):
            return False
        if isinstance(token.mention, Quantity) and (not word.terms or token.mention.unit == number.unit):
            return True
        if "standard" in token.word.cues and not word.terms:
            return True
    return False


def _label(clauses: list[Clause]) -> None:
    """Give each clause its terms and period. A clause without a subject of its own takes the one before."""
    lead: list[Token] = []
    subject: list[Token] = []
    setting: list[Token] = []
    predicate: list[Token] = []
    period: Date | None = None
    for clause in clauses:
        cues: set[str] = set()
        dated = False
        for token in clause.tokens:
            word = token.word
            if word.cues:
                cues |= word.cues
            if word.sense and "earned" in word.cues and "takings" in cues and not _has_percentage(clause):
                token.word = Word(word.text, word.key, cues=word.cues)
            elif word.sense:
                clause.directed = True
            elif token.mention is None:
                continue
            elif type(token.mention) is Date:
                dated = True
            elif type(token.mention) is Quantity and token.mention.role != "name":
                clause.quantities.append(token.mention)
        clause.cues = frozenset(cues)
        own = _period(clause) if dated else None
        compared = not clause.opener.cues.isdisjoint(("versus", "than")) or "earlier" in clause.cues
        clause.period = own or (None if compared else period)
        tokens = clause.tokens
        if clause.quantities or clause.directed:
            named = _subject(clause)
            if not named and lead:
                named = lead
            tokens = tokens + lead + (setting if not own or not lead else []) + ([] if named else subject)
            if setting and not named and not any(token.word.terms for token in clause.tokens):
                tokens = tokens + predicate
            subject, lead, predicate = named or subject, [], clause.tokens
            if "among" in cues:  # '확진자 중 서울은 12명, 경기는 7명': the whole holds for each part.
                setting = (
                    named[: max([at for at, t in enumerate(named) if "among" in t.word.cues], default=0)] or setting
                )
            period = period or (None if compared else own)
        elif "preposition" in tokens[0].word.cues and not lead and (not subject or "comma" not in clause.opener.cues):
            setting, period = tokens, own or period
        else:
            lead, period = lead[-12:] + tokens[: -1 if "standard" in tokens[-1].word.cues else None], own or period
        words = [token.word for token in tokens]
        clause.terms, clause.metrics = frozenset(chain.from_iterable(map(_TERMS, words))), tuple(filter(_METRIC, words))


def _has_percentage(clause: Clause) -> bool:
    return any(quantity.unit in RELATIVE for quantity in clause.quantities)


def _subject(clause: Clause) -> list[Token]:
    """The words of a clause that say what it is about, where it has its own."""
    tokens = clause.tokens
    for at, token in enumerate(tokens) if "topic" in clause.cues else ():
        if "topic" in token.word.cues and token.word.terms:
            return tokens[: at + 1]
    if any(map(agglutinates, [token.word.text for token in (*tokens[:3], tokens[-1])])):
        return [token for token in tokens if token.word.metric]
    named: list[Token] = []
    for token in tokens:
        if (type(token.mention) is Quantity and token.mention.role != "name") or (
            token.word.sense and "growth" not in token.word.cues and (named or is_verb(token.word))
        ):
            break
        if token.word.terms:
            named.append(token)
    has_own = "with" in tokens[0].word.cues and any("of" in token.word.cues for token in tokens[2:4])
    if named and (has_own or "preposition" not in tokens[0].word.cues):
        return named
    return [token for token in tokens if token.word.metric]


def is_verb(word: Word) -> bool:
    return not word.cues.isdisjoint(("past", "participle"))


def _period(clause: Clause) -> Date | None:
    """The one period that a clause speaks of. A date after 'from' or 'since' is a starting point, not its period."""
    period: Date | None = None
    for at, token in enumerate(clause.tokens):
        date = token.mention
        if type(date) is not Date or date.minute is not None or date.loose:
            continue
        before = [t.word.cues for t in clause.tokens[max(0, at - 2) : at] if "article" not in t.word.cues]
        if before and "since" in before[-1]:
            continue
        if period and period.differs(date):
            return Date(period.start, date.end)
        period = date if period is None else _merged(period, date)
    return period


def _merged(one: Date, other: Date) -> Date:
    parts = (one.year or other.year, one.month or other.month, one.day or other.day, one.quarter or other.quarter)
    return Date(one.start, one.end, *parts, one.half or other.half)
