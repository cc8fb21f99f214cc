"""Texts that are the same, or nearly, found in linear time."""

import heapq
import re
import unicodedata
import zlib
from typing import Generic, TypeVar

from harness.data.case import Case

NEAR = 0.9
"""The share of their three-word runs that near-duplicates have in common."""
_KEYS = 4
_RIVALS = 8
_WORD = re.compile(r"[-−]?\d+(?:[.,]\d+)*|[^\W\d_]+|[%$€£¥₩<>+*/=]")

T = TypeVar("T")


def plain(text: str) -> str:
    """The words and numbers of a text, whatever their case, spacing, punctuation and Unicode form."""
    return " ".join(_WORD.findall(unicodedata.normalize("NFKC", text).casefold()))


def plain_prompt(case: Case) -> str:
    return plain("\n".join(message["content"] for message in case.messages))


class NearIndex(Generic[T]):
    """Finds an earlier text with the same numbers and nearly the same words. Texts must be `plain`.

    Other numbers make another fact, so one template filled in twice is no duplicate. A text is compared only with
    a few that share one of its smallest hashes, so among very many look-alikes a near-duplicate can be missed.
    """

    def __init__(self) -> None:
        self._buckets: dict[tuple[str, int], list[tuple[frozenset[int], T]]] = {}

    def add(self, text: str, owner: T) -> None:
        runs, keys = _sketch(text)
        for key in keys:
            if len(bucket := self._buckets.setdefault(key, [])) < _RIVALS:
                bucket.append((runs, owner))

    def find(self, text: str) -> T | None:
        runs, keys = _sketch(text)
        for key in keys:
            for other, owner in self._buckets.get(key, ()):
                shared = len(runs & other)
                if shared >= NEAR * (len(runs) + len(other) - shared):
                    return owner
        return None


def word_runs(text: str) -> frozenset[int]:
    """A hash of each run of three words."""
    words = text.encode().split()
    return frozenset(map(zlib.crc32, map(b" ".join, zip(words, words[1:], words[2:], strict=False))))


def _sketch(text: str) -> tuple[frozenset[int], list[tuple[str, int]]]:
    runs = word_runs(text)
    numbers = " ".join(sorted(set(re.findall(r"\d[\d.,]*", text))))
    return runs, [(numbers, run) for run in heapq.nsmallest(_KEYS, runs)]
