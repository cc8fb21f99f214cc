"""Whether an answer echoes the prompt or recites the evidence."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from harness.scoring.checks.request import SHINGLE, Prompt, Response, Shingles, runs, text_of, words_of
from harness.scoring.match.evidence import Evidence

WHOLESALE = 0.75
"""The share of the evidence that makes a copy wholesale."""
LONG_EXTRACT = 10
"""So many copied sentences are a recital, however long the evidence is."""

_MARKER_LINE = re.compile(r"^\W{0,4}\[(?:evidence|근거)\]", re.MULTILINE | re.IGNORECASE)


def covered(words: Sequence[str], shingles: Shingles, size: int = SHINGLE) -> set[int]:
    """The places of the words that stand in one of the shingles."""
    return {at + step for at, run in enumerate(runs(words, size)) if run in shingles for step in range(size)}


class Source:
    """The evidence's words, sentence by sentence."""

    def __init__(self, evidence: Evidence, prompt: Shingles) -> None:
        self.passage, self.prompt = evidence.passage, prompt
        words = words_of(evidence.plain.text)
        self.words, self.shingles = frozenset(words), frozenset(runs(words))

    @cached_property
    def sentences(self) -> list[list[str]]:
        """Without the instructions, which are part of the evidence where a prompt does not set them apart."""
        said = dict.fromkeys(text_of(self.passage, each) for each in self.passage.sentences if not each.heading)
        return [words for words in map(words_of, said) if not self.prompt.issuperset(runs(words))]

    def recited(self, words: Sequence[str]) -> tuple[int, int]:
        """How many of the evidence's sentences a text repeats, and how many words those have."""
        pairs = frozenset(runs(words, 2))  # Pairs, so that changing one word of a sentence hides only that word.
        sizes = [len(each) for each in self.sentences if len(covered(each, pairs, 2)) >= 0.8 * len(each)]
        return len(sizes), sum(sizes)

    def shared(self, words: Sequence[str]) -> int:
        return len(self.words.intersection(words))

    def is_reshuffled(self, words: Sequence[str]) -> bool:
        """Whether a text has the words of most of the evidence, five sentences at least, in whatever order."""
        if len(bag := self.words.intersection(words)) < len(self.words) / 2:
            return False
        sizes = [len(each) for each in self.sentences if sum(word in bag for word in each) >= 0.9 * len(each) > 3]
        return len(sizes) >= 5 and WHOLESALE * sum(map(len, self.sentences)) <= sum(sizes) <= len(words) / WHOLESALE


read_source = lru_cache(maxsize=4)(Source)


def echoes(said: Response, wanted: Response | None, prompt: Prompt, copied: set[int], supported: int) -> bool:
    """The prompt's words are most of an answer without content, or the answer repeats most of the prompt."""
    if _MARKER_LINE.search(said.passage.plain.text) and len(copied) > len(said.words) / 2:
        return not (wanted and _MARKER_LINE.search(wanted.passage.plain.text))
    if "?" in said.passage.plain.text and said.words == words_of(prompt.request):
        return not (wanted and wanted.words == said.words)
    echoed = covered(said.words, prompt.shingles)
    if echoed and wanted:
        echoed -= covered(said.words, frozenset(runs(wanted.words)))
    if not echoed:
        return False
    own = set(range(len(said.words))) - echoed
    if not supported and len(echoed) >= 2 * len(own) and len(copied - echoed) < SHINGLE:
        return len(own) == 0 or not prompt.is_question
    repeated = len(prompt.shingles.intersection(runs(said.words))) / len(prompt.shingles)
    return (len(echoed) >= 12 and repeated >= 0.5 and 3 * len(echoed) >= len(said.words)) or (
        repeated == 1 and own <= copied and not prompt.is_question
    )


def recites(said: Response, wanted: Response | None, source: Source, copied: set[int]) -> bool:
    """Most of the evidence, or a long stretch of it, is copied; and the reference copies much less."""
    if source.is_reshuffled(said.words) and source.shared(said.words) > 1.5 * source.shared(
        wanted.words if wanted else ()
    ):
        return True
    if len(copied) < 3 * SHINGLE:
        return False
    total = sum(map(len, source.sentences)) if len(copied) < 60 else None
    if total and len(copied) < total / 2:
        return False
    sentences, size = source.recited(said.words)
    if sentences <= 2 and size <= 80:
        return False
    most = size >= WHOLESALE * sum(map(len, source.sentences))
    long = (sentences >= LONG_EXTRACT or size >= 30 * LONG_EXTRACT) and len(copied) >= 0.8 * len(said.words)
    if not wanted:
        return most or long
    padded = sentences > 4 and size > 3 * len(wanted.words) and len(copied) >= 0.8 * len(said.words)
    return (most or long or padded) and size > 1.5 * source.recited(wanted.words)[1]
