"""Topic names: which spellings are one topic, and which topics were inferred."""

import re
import unicodedata
from functools import lru_cache

ENOUGH_TO_SPLIT = 16
"""With this many topics, 8 are held out and as many are trained on."""
INFERRED = " (inferred)"
"""Ends the name of a topic that harness made up from the wording, so that every file and table with it says so."""


def is_inferred(topic: str | None) -> bool:
    return bool(topic and topic.endswith(INFERRED))


@lru_cache(maxsize=4096)
def topic_key(topic: str) -> str:
    """Equal for names that differ only in case, Unicode form, spacing, hyphens, underscores or a full stop."""
    spaced = re.sub(r"[\s_\u200b\ufeff-]+", " ", unicodedata.normalize("NFKC", topic).casefold()).strip(" .,;")
    return re.sub(r"(?<!\d) | (?!\d)", "", spaced)


class Spellings:
    """Gives every spelling of a topic the first one that was met."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, topic: str) -> str:
        return self._first.setdefault(topic_key(topic), " ".join(unicodedata.normalize("NFC", topic).split()))
