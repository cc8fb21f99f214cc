"""Where given words stand in a text. This is many times quicker than a pattern that is tried at every letter."""

import re
from collections.abc import Iterable, Iterator

_LOWER = bytes(ord(c.lower()) if c.isascii() and c.isalpha() else 32 for c in map(chr, range(256)))


def word_set(phrases: Iterable[str]) -> frozenset[bytes]:
    """The first word of each English phrase, as `word_starts` takes them."""
    return frozenset(re.split("[ -]", phrase)[0].lower().encode() for phrase in phrases if phrase.isascii())


def word_starts(text: str, words: frozenset[bytes]) -> list[int]:
    """Where each run of English letters that is one of these words begins, in any case and in no order."""
    spaced = b" " + text.encode("ascii", "replace").translate(_LOWER) + b" "
    starts = []
    for word in words.intersection(spaced.split()):
        at, word = -1, b" " + word + b" "
        while (at := spaced.find(word, at + 1)) >= 0:
            starts.append(at)
    return starts


def matches_at(pattern: re.Pattern[str], text: str, starts: Iterable[int]) -> Iterator[re.Match[str]]:
    """What `finditer` gives, where every match begins at one of `starts`."""
    end = 0
    for start in sorted(starts):
        if start >= end and (match := pattern.match(text, start)):
            end = match.end()
            yield match


def starts_of(pattern: re.Pattern[str], text: str) -> list[int]:
    return [match.start() for match in pattern.finditer(text)]
