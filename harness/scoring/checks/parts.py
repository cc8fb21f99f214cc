"""Whether an answer leaves out one of the things that its request asks for, as in 'heart rate and withdrawals'."""

from collections import Counter
from functools import lru_cache

from harness.scoring.checks.relevance import stems
from harness.scoring.checks.request import Prompt, Response, cue, terms_of
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.facts import Fact, Sentence, amounts
from harness.scoring.parse.passage import read_passage
from harness.scoring.parse.text import fold


@lru_cache(maxsize=64)
def _parts(prompt: Prompt) -> list[set[str]]:
    """For each thing that is asked for, the stems that no other has."""
    pieces = cue("joins").split(prompt.request) if prompt.focus else []
    parts = [stems(terms_of(read_passage(fold(piece), prompt.vocabulary)) & prompt.focus) for piece in pieces]
    counts = Counter(stem for part in parts for stem in part)
    return [{stem for stem in part if counts[stem] == 1} for part in parts if part]


def leaves_a_part_out(said: Response, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> bool:
    """Whether the reference speaks of a part in the request's own words, and the answer has none of that.

    Half of those words, or a figure or half of the words of the reference's sentence, is enough to answer it.
    """
    if not wanted or len(parts := _parts(prompt)) < 2:
        return False
    told = stems(terms_of(said.passage))

    def sources(facts: list[Fact]) -> set[int]:
        return {source.quantity.start for fact in amounts(facts) for source in evidence.supporters(fact.quantity)}

    def is_answered(part: set[str], sentence: Sentence) -> bool:
        words = stems(sentence.terms)
        has_half = any(2 * len(each & told) >= len(each) for each in (words & part, words))
        return has_half or not sources(sentence.facts).isdisjoint(sources(said.figures))

    for part in parts:
        due = [each for each in wanted.passage.sentences if not each.heading and stems(each.terms) & part]
        if due and not any(is_answered(part, each) for each in due):
            return True
    return False
