"""The decision on each name of an answer: a person, body, place, product or drug that the evidence lacks."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

from harness.scoring.findings import Check
from harness.scoring.languages import languages_in
from harness.scoring.languages.base import KnownName, Language
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.facts import Sentence
from harness.scoring.parse.passage import Passage
from harness.scoring.parse.text import LIST_MARK

_LABEL = re.compile(r"[^:.!?\n—-]{1,60}+(?::|(?<= )[-—] |-[^:.!?\n]{1,40}+:)")
_LOWER_CASE = re.compile(r"(?<![\w'-])(?:[a-z]{4}|is|was|are|has|had)|[^\x00-\u036f]")
_JOINS = re.compile(r"(?:[ &'-]|\. | (?:of|for|and|the|de|van|von|bin|al|&) | of the )")
_NAMELESS = frozenset(("label", "place", "stop", "preposition", "article", "auxiliary", "negation", "hedge", "break"))
_LONG, _OPENING = re.compile(r"[^\W\d_]{8,}+"), 6

Words = list[tuple[int, int]]
"""The spans of a name's words."""


def check_names(passage: Passage, evidence: Evidence, request: str) -> Iterator[Check]:
    """A name in another language than the evidence's may be a translation, and is not judged."""
    text, source = passage.rest, evidence.plain.text
    for language in languages_in(text):
        native = language.code == evidence.language
        if not native and not any(language.find_names(source, 0, len(source), capitals=False)):
            continue
        known = _known(language, source)
        names = [name for sentence in passage.sentences for name in _names(text, sentence, language, native)]
        for words in names + _garbled(text, source, language, names):
            around = text[max(0, words[0][0] - 40) : words[-1][1] + 40]
            absent = (at for at in words if not known(around, text[at[0] : at[1]]))
            if lacking := [
                at for at in absent if not _is_excused(around, text[slice(*at)], language, evidence, request)
            ]:
                span = passage.plain.span(lacking[0][0], lacking[-1][1])
                reason = "the evidence does not have this name"
                yield Check("name", "name", span.start, span.end, span.text, span.text.casefold(), reason, None)


def _names(text: str, sentence: Sentence, language: Language, native: bool) -> list[Words]:
    """The names of a sentence, each as its words. Capitals say nothing in a heading, a label, a title or a table."""
    mark = LIST_MARK.match(text, sentence.start, sentence.end)
    start = mark.end() if mark else sentence.start
    if (label := _LABEL.match(text, start, sentence.end)) and not _LOWER_CASE.search(label[0]):
        start = label.end()
    prose = _LOWER_CASE.search(text, start, sentence.end) or text[sentence.end - 1] == "."
    capitals = native and bool(prose) and not (sentence.heading or "|" in text[start : sentence.end])
    spans = [*language.find_names(text, sentence.start, start, capitals=False)] if start > sentence.start else []
    spans += language.find_names(text, start, sentence.end, capitals=capitals)
    names: list[Words] = []
    for span in spans:
        if not (names and _JOINS.fullmatch(text, names[-1][-1][1], span[0])):
            names.append([])
        names[-1].append(span)
    return names


def _garbled(text: str, source: str, language: Language, names: list[Words]) -> list[Words]:
    """Other long words that begin as a name of the evidence does: a small model gets a drug's ending wrong."""
    openings, starts = _openings(language, source), {start for name in names for start, _ in name}
    words = _LONG.finditer(text) if openings else ()
    return [[word.span()] for word in words if word[0][:_OPENING].lower() in openings and word.start() not in starts]


@lru_cache(maxsize=8)
def _openings(language: Language, source: str) -> frozenset[str]:
    spans = language.find_names(source, 0, len(source), capitals=False)
    return frozenset(source[start : start + _OPENING].lower() for start, end in spans if end - start > _OPENING + 2)


def _is_excused(around: str, written: str, language: Language, evidence: Evidence, request: str) -> bool:
    """Whether a word is in the request, or is one that the vocabulary knows as no name."""
    word = evidence.vocabulary.word(written)
    ordinary = word.metric or word.sense or not word.cues.isdisjoint(_NAMELESS) or evidence.vocabulary.unit(written)
    if (ordinary and not written.isupper()) or (word.terms and evidence.terms.issuperset(word.terms)):
        return True
    return bool(request) and _known(language, unicodedata.normalize("NFC", request))(around, written)


@lru_cache(maxsize=8)
def _known(language: Language, text: str) -> KnownName:
    return language.known_names(text)
