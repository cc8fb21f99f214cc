"""What the evidence says without quite stating a number, and an answer may restate as one."""

import re
from dataclasses import replace
from decimal import Decimal
from itertools import groupby

from harness.scoring.languages import LANGUAGES, LETTERS, any_of, patterns
from harness.scoring.parse.numerals import ONE, ORDINALS, ROMAN
from harness.scoring.parse.quantities import scan
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.roles import ORDINAL
from harness.scoring.parse.text import LIST_MARK
from harness.scoring.parse.words import matches_at, starts_of, word_set, word_starts
from harness.scoring.vocabulary import Vocabulary

_HINTS = {word: value for language in LANGUAGES for word, value in language.number_like.items()}
_HINT = re.compile(
    rf"(?<![{LETTERS}])(?:(?:{'|'.join(sorted(_HINTS, key=len, reverse=True))})(?![a-z])"
    r"|[a-z]{1,20}+ (?-i:I{1,3}|IV|V)(?=[ab]?\b))",
    re.IGNORECASE | re.ASCII,
)
_HINT_WORDS = word_set(_HINTS)
_ATTACHED_HINT = re.compile("|".join(word for word in _HINTS if not word.isascii()))
_ROMAN, _LAST_WORD = re.compile(" (?:I{1,3}|IV|V)(?![c-z])"), re.compile("[A-Za-z]++$")
_UNNAMED = "".join(f"(?<!{word} .)" for word in patterns("numbered_times"))
_SPACED = re.compile(rf"[0-9](?<![A-Za-z0-9.,/-].){_UNNAMED}[0-9]{{0,2}}(?: [0-9]{{3}}){{1,4}}(?![0-9,-]| [A-Z]{{3}})")
_AND = re.compile(rf"(?<!\w){any_of('conjunctions')} ")
_ITEM = r"[^,.;:\n]{1,48}+"
_LIST = re.compile(rf"(?:, {_ITEM}){{1,11}}")


def list_lengths(text: str) -> set[int]:
    """How many items its lists may have: 'A, B and C'."""
    lengths: set[int] = set()
    for match in _LIST.finditer(text):
        items = match[0].split(", ")
        lengths |= {at + 1 + (not _AND.match(item)) for at, item in enumerate(items) if _AND.search(item)}
    return lengths


def marked_lists(text: str) -> set[int]:
    """The lengths of its runs of lines with list marks."""
    marked = (bool((mark := LIST_MARK.match(line)) and mark[0].strip()) for line in text.split("\n") if line.strip())
    return {len(list(run)) for listed, run in groupby(marked) if listed}


def group_digits(text: str) -> str:
    """Read '41 500' in an answer as one number. In evidence it may be two cells, so there it is both."""
    return _SPACED.sub(lambda match: match[0].replace(" ", ","), text)


def read_hints(text: str, vocabulary: Vocabulary) -> list[Quantity]:
    """Number-like words, Roman numerals in names, and digits that a space may be grouping."""
    found = []
    for match in _SPACED.finditer(text):
        for quantity in scan(group_digits(text[match.start() : match.end() + 24]), vocabulary)[:1]:
            found.append(replace(quantity, start=match.start(), end=match.start() + quantity.end, role="hint"))
    starts = word_starts(text, _HINT_WORDS) + ([] if text.isascii() else starts_of(_ATTACHED_HINT, text))
    for at in starts_of(_ROMAN, text):
        starts += [name.start()] if (name := _LAST_WORD.search(text, max(0, at - 21), at)) else []
    for match in matches_at(_HINT, text, starts):
        word, _, numeral = match[0].rpartition(" ")
        if numeral in ROMAN:
            found.append(Quantity(*match.span(), Decimal(ROMAN[numeral]), ONE, noun=word.lower(), role="name"))
        elif hint := _HINTS.get(match[0].lower()):
            found.append(Quantity(*match.span(), Decimal(hint[0]), ONE, role="hint"))
            found[-1].noun = ORDINAL if match[0].lower() in ORDINALS else ""
            if unit := vocabulary.unit(hint[1]):
                found[-1].unit, found[-1].size = unit.base, unit.size
    return found
