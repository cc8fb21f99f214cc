"""What a prompt asks for, and what each sentence of a response does. The cues are in each language's task.toml."""

import re
import tomllib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.clauses import Token
from harness.scoring.parse.facts import Fact, Sentence, amounts
from harness.scoring.parse.passage import Passage, read_passage
from harness.scoring.parse.text import fold
from harness.scoring.vocabulary import Vocabulary

SHINGLE = 3
"""Words count as copied where this many in a row stand in the other text too."""

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_BRACKETS = re.compile(r"\[[^\[\]\n]{1,80}\]")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_ARTICLES = frozenset(("a", "an", "the"))

Shingles = frozenset[tuple[str, ...]]


class Task(NamedTuple):
    """A prompt without its evidence."""

    system: str = ""
    request: str = ""


@cache
def _tables() -> list[dict[str, list[str] | str]]:
    files = sorted((Path(__file__).parents[1] / "languages").glob("*/task.toml"))
    return [tomllib.loads(file.read_text("utf-8")) for file in files]


@cache
def cue(name: str) -> re.Pattern[str]:
    """The patterns of this name in every language's task.toml."""
    return re.compile("|".join(f"(?:{each})" for table in _tables() for each in table[name]), re.IGNORECASE)


@lru_cache(maxsize=256)
def _has_cue(text: str, name: str) -> bool:
    return bool(cue(name).search(text))


def reads_as_instruction(line: str) -> bool:
    return len(line) < 400 and (line.rstrip().endswith("?") or bool(cue("instruction").search(line)))


def words_of(text: str) -> list[str]:
    """Lower-case words and numbers, without the citations and articles that a copy could drop or add."""
    return [word for word in _WORD.findall(_BRACKETS.sub(" ", text).lower()) if word not in _ARTICLES]


def runs(words: Sequence[str], size: int = SHINGLE) -> Iterator[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(size)), strict=False)


def text_of(passage: Passage, sentence: Sentence) -> str:
    return passage.plain.text[sentence.start : sentence.end]


def is_question(passage: Passage, sentence: Sentence) -> bool:
    return text_of(passage, sentence).rstrip().endswith("?")


def tokens_of(sentences: Iterable[Sentence]) -> Iterator[Token]:
    return (token for sentence in sentences for clause in sentence.clauses for token in clause.tokens)


def terms_of(passage: Passage) -> frozenset[str]:
    return frozenset().union(*(sentence.terms for sentence in passage.sentences))


@lru_cache(maxsize=8)
def generic_terms(vocabulary: Vocabulary) -> frozenset[str]:
    words = [word for table in _tables() for word in str(table["generic"]).split()]
    return frozenset(term for word in words for term in terms_of(read_passage(fold(word), vocabulary)))


@dataclass(frozen=True)
class Prompt:
    """What the prompt asks for."""

    request: str
    text: str
    """The system prompt and the request."""
    vocabulary: Vocabulary

    def asks(self, name: str) -> bool:
        return _has_cue(self.text, name)

    @property
    def is_question(self) -> bool:
        return "?" in self.request

    @property
    def is_closed(self) -> bool:
        """Whether yes or no could answer it."""
        return self.is_question and not _has_cue(self.request, "open_question")

    @property
    def wants_value(self) -> bool:
        """Whether it asks what or how much, and not who, where or why."""
        return self.is_question and not self.wants_prose and (self.asks("figures") or _has_cue(self.request, "what"))

    @cached_property
    def shingles(self) -> Shingles:
        return frozenset(runs(words_of(self.text)))

    @cached_property
    def passage(self) -> Passage:
        return read_passage(fold(_BRACKETS.sub(" ", self.request)), self.vocabulary)

    @cached_property
    def subject(self) -> frozenset[str]:
        """The terms of what is asked about: those of the questions, where there are any."""
        sentences = self.passage.sentences
        questions = [each for each in sentences if is_question(self.passage, each)]
        return frozenset().union(*(each.terms for each in questions or sentences)) - generic_terms(self.vocabulary)

    @cached_property
    def about(self) -> list[Token]:
        """The words of its questions, and of what a report is to be on. Empty where all is to be summed up."""
        spans = [found.span(found.lastindex or 0) for found in cue("about").finditer(self.passage.plain.text)]
        spans += [(each.start, each.end) for each in self.passage.sentences if is_question(self.passage, each)]
        return [t for t in tokens_of(self.passage.sentences) if any(start <= t.start < end for start, end in spans)]

    @cached_property
    def focus(self) -> frozenset[str]:
        """The terms that single out a part of the evidence: those of `about`, without names."""
        common = (token for token in self.about if not self.passage.plain.text[token.start].isupper())
        return frozenset(term for token in common for term in token.word.terms) - generic_terms(self.vocabulary)

    @cached_property
    def wants_citations(self) -> bool:
        parts = _SENTENCE_END.split(self.text)
        return any(cue("citations").search(part) and not cue("no_citations").search(part) for part in parts)

    @cached_property
    def wants_prose(self) -> bool:
        return self.asks("prose") and not self.asks("other_format")


@lru_cache(maxsize=64)
def read_prompt(task: Task, vocabulary: Vocabulary) -> Prompt:
    return Prompt(fold(task.request).text, fold(f"{task.system}\n{task.request}").text, vocabulary)


def _choice(word: str) -> str | None:
    return next((name for name in ("yes", "no") if cue(name).fullmatch(word)), None)


class Response:
    """An answer or a reference, with its sentences sorted by what they do."""

    def __init__(self, passage: Passage, evidence: Evidence) -> None:
        self._evidence, self.generic = evidence, generic_terms(evidence.vocabulary)
        self.passage, self.words = passage, words_of(passage.plain.text)
        self.figures = amounts(passage.facts)
        with_figures = {fact.sentence.start for fact in self.figures}
        self.abstentions: list[Sentence] = []
        self.assertions: list[Sentence] = []
        for at, sentence in enumerate(passage.sentences):
            said = text_of(passage, sentence)
            if sentence.start in with_figures:
                self.assertions.append(sentence)
            elif cue("abstains").search(said):
                self.abstentions.append(sentence)
            elif not sentence.heading and not (len(said) < 160 and self._is_courtesy(said, at)):
                self.assertions.append(sentence)
        self.terms = frozenset[str]().union(*(sentence.terms for sentence in self.assertions))

    def _is_courtesy(self, said: str, at: int) -> bool:
        """A set phrase; or a remark to the reader that opens or closes an answer, with no word of the evidence."""
        sentences = self.passage.sentences
        frames = len(sentences) > 1 and at in (0, len(sentences) - 1) and not sentences[at].facts
        aside = frames and self._evidence.terms.isdisjoint(sentences[at].terms - self.generic)
        remark = aside and cue("addresses").search(said) and not _choice(said.strip(" !").lower())
        return bool(remark or cue("courtesy").search(said))

    @cached_property
    def sources(self) -> list[tuple[Fact, list[Fact]]]:
        """Each figure that the evidence supports, with the facts that do."""
        return [(fact, found) for fact in self.figures if (found := self._evidence.supporters(fact.quantity))]

    @cached_property
    def quoted(self) -> set[int]:
        """The starts of the evidence's sentences of which it states a figure."""
        return {source.sentence.start for _, sources in self.sources for source in sources}

    @property
    def choices(self) -> set[str]:
        """Which of "yes" and "no" it answers: as its first word, or in a sentence that says nothing else."""
        said = [words_of(text_of(self.passage, each)) for each in self.assertions]
        bare = [words for words in said if 0 < len(words) <= 3 and _choice(words[0]) and _choice(words[-1])]
        return {choice for word in self.words[:1] + [w for words in bare for w in words] if (choice := _choice(word))}

    @cached_property
    def is_prose(self) -> bool:
        """False for bare numbers, a table or JSON alone, and a long string of keywords."""
        text, numbers = self.passage.plain.text, sum(word[0].isdigit() for word in self.words)
        if text.lstrip().removeprefix("json").lstrip().startswith(("{", "[{")) or (numbers and not self.has_words):
            return False
        keywords = len(self.words) >= 12 and len(self.assertions) == 1 and text.isascii() and not set(text) & set(":|")
        if keywords and all(token.word.terms or token.mention for token in tokens_of(self.assertions)):
            return False
        return not all(sentence.row and "|" in text_of(self.passage, sentence) for sentence in self.assertions)

    @property
    def has_words(self) -> bool:
        """Whether there are words to say what the figures are of."""
        tokens = tokens_of(self.assertions)
        words = sum(bool(set(t.word.terms) - self.generic or t.word.sense) and not t.mention for t in tokens)
        return 2 * words > len(self.figures) or (not self.figures and bool(self.terms))

    def goes_round(self, known: Set[str]) -> bool:
        """Whether it says everything twice, a few words or figures again and again, or one thing in four ways.

        Sentences with the same figures say the same unless they differ in `known` words, those of the evidence.
        """
        pairs = list(runs(self.words, 2))
        if 0 < 3 * len(set(pairs)) <= len(pairs) and not any(each.row for each in self.assertions):
            return True
        said = [tuple(words_of(text_of(self.passage, each))) for each in self.assertions if not each.row]
        if len(said) >= 4 and 2 * len(set(said)) <= len(said):
            return True
        gists = Counter(frozenset(w for w in each if w in known or w[0].isdigit()) for each in said)
        if any(times >= 4 and any(word[0].isdigit() for word in gist) for gist, times in gists.items()):
            return True
        stated = defaultdict(list)
        for fact in self.figures:
            if fact.clause.metrics and not fact.sentence.row and not fact.period:
                stated[fact.quantity.reading, fact.clause.metrics[0].name].append(fact.clause.terms)
        return any(len(each) >= 4 and len(frozenset().union(*each)) <= len(each) + 1 for each in stated.values())
