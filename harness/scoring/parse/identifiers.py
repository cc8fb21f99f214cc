"""Names with digits in them (A350, ResNet-50, 4.2.1) and ordinals in words: wrong where the evidence has another."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from harness.scoring.parse.numerals import ORDINALS
from harness.scoring.parse.words import matches_at, starts_of, word_set, word_starts

_CODE = re.compile(
    r"\b(?:[A-Z][A-Za-z]{0,15}+-?[0-9]{1,12}+(?:[A-Z]{1,4}+[0-9]{1,4}+){0,3}+"
    r"|[0-9]{1,4}+(?:(?:\.[0-9]{1,4}+){2,4}+|(?:-[0-9]{3,4}+){2,3}+))(?!\.?[0-9])",
    re.ASCII,
)
_LOOSE = re.compile(r"(?<![a-z])[a-z]{1,16}+ [0-9]{1,12}+(?:[a-z]{1,4}+[0-9]{1,4}+){0,3}+")
_ORDINAL = re.compile(r"\b((?:twenty-|thirty-)?[a-z0-9]{1,9}(?:st|nd|rd|th))\b(?=[ -]([a-z]{3,20})|)")
_ORDINAL_WORDS = word_set(ORDINALS)
_IN_DIGITS = re.compile(r"[0-9](?<![0-9].)[0-9]{0,8}+(?:st|nd|rd|th)")
_DIGITS = re.compile("[0-9]+")


class Identifier(NamedTuple):
    start: int
    end: int
    key: str
    """The name in lower case, without spaces or hyphens."""
    family: str
    """What is left of it without its number."""


def read_codes(text: str) -> Iterator[Identifier]:
    for match in _CODE.finditer(text) if _DIGITS.search(text) else ():
        key = match[0].lower().replace("-", "") if match[0][0].isalpha() else match[0].removeprefix("1-")
        yield Identifier(*match.span(), key, _DIGITS.sub("#", key))


def loose_codes(lowered: str) -> frozenset[str]:
    """The keys of all that may be a code as people type one: 'm6', 'under 21'."""
    spaced = (match[0].replace(" ", "") for match in _LOOSE.finditer(lowered))
    return frozenset([*spaced, *(code.key for code in read_codes(lowered.upper()))])


def read_ordinals(text: str) -> Iterator[Identifier]:
    """Each ordinal, keyed by its number, with the word after it as its family."""
    for match in matches_at(_ORDINAL, text, word_starts(text, _ORDINAL_WORDS) + starts_of(_IN_DIGITS, text)):
        number = str(ORDINALS.get(match[1], match[1][:-2]))
        if number.isdigit():
            yield Identifier(match.start(), max(match.end(), match.end(2)), number, match[2] or "")
