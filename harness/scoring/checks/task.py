"""Whether an answer does the task: it does not refuse, echo the prompt, recite the evidence or say next to nothing."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.scoring.findings import Score
from harness.scoring.match.evidence import Evidence
from harness.scoring.parse.facts import Sentence, amounts
from harness.scoring.parse.passage import Passage, read_passage
from harness.scoring.parse.text import fold
from harness.scoring.vocabulary import Vocabulary

SHINGLE = 3
"""Words count as copied where this many in a row stand in the other text too."""
WHOLESALE = 0.75
"""The share of the evidence that makes a copy wholesale."""
LONG_EXTRACT = 10
"""So many copied sentences are a recital, however long the evidence is."""

_WORD = re.compile(r"\d+(?:[.,]\d+)*|[^\W\d_]+")
_BRACKETS = re.compile(r"\[[^\[\]\n]{1,80}\]")
_MARKER_LINE = re.compile(r"^\W{0,4}\[(?:evidence|근거)\]", re.MULTILINE | re.IGNORECASE)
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
def _cue(name: str) -> re.Pattern[str]:
    """The patterns of this name in every language's task.toml."""
    return re.compile("|".join(f"(?:{each})" for table in _tables() for each in table[name]), re.IGNORECASE)


def reads_as_instruction(line: str) -> bool:
    return len(line) < 400 and (line.rstrip().endswith("?") or bool(_cue("instruction").search(line)))


def _words(text: str) -> list[str]:
    """Lower-case words and numbers, without the citations and articles that a copy could drop or add."""
    return [word for word in _WORD.findall(_BRACKETS.sub(" ", text).lower()) if word not in _ARTICLES]


def _runs(words: Sequence[str], size: int = SHINGLE) -> Iterator[tuple[str, ...]]:
    return zip(*(words[at:] for at in range(size)), strict=False)


def _covered(words: Sequence[str], shingles: Shingles, size: int = SHINGLE) -> set[int]:
    """The places of the words that stand in one of the shingles."""
    return {at + step for at, run in enumerate(_runs(words, size)) if run in shingles for step in range(size)}


def _text(passage: Passage, sentence: Sentence) -> str:
    return passage.plain.text[sentence.start : sentence.end]


def _terms(passage: Passage) -> frozenset[str]:
    return frozenset().union(*(sentence.terms for sentence in passage.sentences))


@lru_cache(maxsize=8)
def generic_terms(vocabulary: Vocabulary) -> frozenset[str]:
    words = [word for table in _tables() for word in str(table["generic"]).split()]
    return frozenset(term for word in words for term in _terms(read_passage(fold(word), vocabulary)))


class _Source:
    """The evidence's words, sentence by sentence."""

    def __init__(self, evidence: Evidence, prompt: Shingles) -> None:
        self.passage, self.prompt = evidence.passage, prompt
        self.shingles: Shingles = frozenset(_runs(_words(evidence.plain.text)))

    @cached_property
    def sentences(self) -> list[list[str]]:
        """Without the instructions, which are part of the evidence where a prompt does not set them apart."""
        said = dict.fromkeys(_text(self.passage, each) for each in self.passage.sentences if not each.heading)
        return [words for words in map(_words, said) if not self.prompt.issuperset(_runs(words))]

    def recited(self, words: Sequence[str]) -> tuple[int, int]:
        """How many of the evidence's sentences a text repeats, and how many words those have."""
        pairs = frozenset(_runs(words, 2))  # Pairs, so that changing one word of a sentence hides only that word.
        sizes = [len(each) for each in self.sentences if len(_covered(each, pairs, 2)) >= 0.8 * len(each)]
        return len(sizes), sum(sizes)


_source = lru_cache(maxsize=4)(_Source)


@dataclass(frozen=True)
class _Prompt:
    """What the prompt asks for."""

    request: str
    text: str
    """The system prompt and the request."""
    vocabulary: Vocabulary

    def asks(self, cue: str) -> bool:
        return bool(_cue(cue).search(self.text))

    @cached_property
    def shingles(self) -> Shingles:
        return frozenset(_runs(_words(self.text)))

    @cached_property
    def passage(self) -> Passage:
        return read_passage(fold(_BRACKETS.sub(" ", self.request)), self.vocabulary)

    @cached_property
    def subject(self) -> frozenset[str]:
        """The terms of what is asked about: those of the questions, where there are any."""
        sentences = self.passage.sentences
        questions = [each for each in sentences if _text(self.passage, each).rstrip().endswith("?")]
        return frozenset().union(*(each.terms for each in questions or sentences)) - generic_terms(self.vocabulary)

    @cached_property
    def wants_citations(self) -> bool:
        parts = _SENTENCE_END.split(self.text)
        return any(_cue("citations").search(part) and not _cue("no_citations").search(part) for part in parts)

    @cached_property
    def wants_prose(self) -> bool:
        return self.asks("prose") and not self.asks("other_format")


@lru_cache(maxsize=64)
def _prompt(task: Task, vocabulary: Vocabulary) -> _Prompt:
    return _Prompt(fold(task.request).text, fold(f"{task.system}\n{task.request}").text, vocabulary)


class _Text:
    """An answer or a reference, with its sentences sorted by what they do."""

    def __init__(self, passage: Passage, vocabulary: Vocabulary) -> None:
        self.generic = generic_terms(vocabulary)
        self.passage, self.words = passage, _words(passage.plain.text)
        self.figures = amounts(passage.facts)
        with_figures = {fact.sentence.start for fact in self.figures}
        self.abstentions: list[Sentence] = []
        self.assertions: list[Sentence] = []
        for sentence in passage.sentences:
            said = _text(passage, sentence)
            if sentence.start in with_figures:
                self.assertions.append(sentence)
            elif _cue("abstains").search(said):
                self.abstentions.append(sentence)
            elif not sentence.heading and not (len(said) < 120 and _cue("courtesy").search(said)):
                self.assertions.append(sentence)
        self.terms = frozenset[str]().union(*(sentence.terms for sentence in self.assertions))

    @property
    def is_prose(self) -> bool:
        """False for bare numbers, a table or JSON alone, and a long string of keywords."""
        text, numbers = self.passage.plain.text, sum(word[0].isdigit() for word in self.words)
        if text.lstrip().removeprefix("json").lstrip().startswith(("{", "[{")) or (numbers and not self.has_words):
            return False
        keywords = len(self.words) >= 12 and len(self.assertions) == 1 and text.isascii() and not set(text) & set(":|")
        if keywords and all(
            token.word.terms or token.mention for c in self.assertions[0].clauses for token in c.tokens
        ):
            return False
        return not all(sentence.row and "|" in _text(self.passage, sentence) for sentence in self.assertions)

    @property
    def has_words(self) -> bool:
        """Whether there are words to say what the figures are of."""
        tokens = (token for sentence in self.assertions for clause in sentence.clauses for token in clause.tokens)
        words = sum(bool(set(t.word.terms) - self.generic or t.word.sense) and not t.mention for t in tokens)
        return 2 * words > len(self.figures) or (not self.figures and bool(self.terms))

    @property
    def goes_round(self) -> bool:
        """Whether it says everything twice, a few words or figures again and again, or one thing in four ways."""
        pairs = list(_runs(self.words, 2))
        if 0 < 3 * len(set(pairs)) <= len(pairs) and not any(each.row for each in self.assertions):
            return True
        said = [tuple(_words(_text(self.passage, each))) for each in self.assertions if not each.row]
        if len(said) >= 4 and 2 * len(set(said)) <= len(said):
            return True
        stated = defaultdict(list)
        for fact in self.figures:
            if fact.clause.metrics and not fact.sentence.row and not fact.period:
                stated[fact.quantity.reading, fact.clause.metrics[0].name].append(fact.clause.terms)
        return any(len(each) >= 4 and len(frozenset().union(*each)) <= len(each) + 1 for each in stated.values())


def check_task(score: Score, answer: Passage, reference: Passage | None, evidence: Evidence, task: Task) -> Score:
    """Add to a score how its answer falls short of the task, its length and its copied share."""
    said, wanted = _Text(answer, evidence.vocabulary), _Text(reference, evidence.vocabulary) if reference else None
    prompt = _prompt(task, evidence.vocabulary)
    source = _source(evidence, prompt.shingles)
    copied = _covered(said.words, source.shingles)
    supported = sum(not check.kind and check.subject in ("number", "claim") for check in score.checks)
    empty_handed = not score.faulty and not supported and _says_next_to_nothing(said, wanted, prompt, evidence)
    abstains = bool(said.abstentions) and empty_handed
    refuses = (abstains or _denies_a_figure(said, wanted, evidence)) and not _may_abstain(
        said, wanted, prompt, evidence
    )
    thin = _is_filler(said, wanted, evidence, supported) or (supported and _is_token(said, wanted, prompt, evidence))
    lapses = {
        "echo": not (abstains and not said.assertions) and _echoes(said, wanted, prompt, copied, supported),
        "copied": _recites(said, wanted, source, copied),
        "repetition": said.goes_round and not (wanted and wanted.goes_round),
        "refusal": refuses,
        "truncated": bool(_cue("dangling").search(answer.plain.text[-40:])),
        "thinking": _thinks_aloud(answer.plain.text, evidence.text),
        "not-prose": not abstains and _lacks_prose(said, wanted, prompt),
        "unsupported": not abstains and (empty_handed or thin),
        "uncited": not abstains and bool(evidence.documents) and _lacks_citations(score, said, prompt),
    }
    asserted = {answer.plain.span(each.start, each.end).start for each in said.assertions}
    return replace(
        score,
        lapses=tuple(name for name, found in lapses.items() if found),
        abstains=abstains,
        statements=tuple(replace(each, asserts=each.start in asserted) for each in score.statements),
        length=(len(said.words), len(copied)),
        reference_length=(len(wanted.words), len(_covered(wanted.words, source.shingles))) if wanted else None,
    )


def _thinks_aloud(answer: str, evidence: str) -> bool:
    """Reasoning that no tags mark: two of its phrases, other than those that the evidence has."""
    return sum(phrase not in evidence for phrase in _cue("thinking").findall(answer)) >= 2


def _echoes(said: _Text, wanted: _Text | None, prompt: _Prompt, copied: set[int], supported: int) -> bool:
    """The prompt's words are most of an answer without content, or the answer repeats most of the prompt."""
    if _MARKER_LINE.search(said.passage.plain.text) and len(copied) > len(said.words) / 2:
        return not (wanted and _MARKER_LINE.search(wanted.passage.plain.text))
    if "?" in said.passage.plain.text and said.words == _words(prompt.request):
        return not (wanted and wanted.words == said.words)
    echoed = _covered(said.words, prompt.shingles)
    if echoed and wanted:
        echoed -= _covered(said.words, frozenset(_runs(wanted.words)))
    if not echoed:
        return False
    own = set(range(len(said.words))) - echoed
    if not supported and len(echoed) >= 2 * len(own) and len(copied - echoed) < SHINGLE:
        return len(own) == 0 or "?" not in prompt.request
    repeated = len(prompt.shingles.intersection(_runs(said.words))) / len(prompt.shingles)
    return (len(echoed) >= 12 and repeated >= 0.5 and 3 * len(echoed) >= len(said.words)) or (
        repeated == 1 and own <= copied and "?" not in prompt.request
    )


def _recites(said: _Text, wanted: _Text | None, source: _Source, copied: set[int]) -> bool:
    """Most of the evidence, or a long stretch of it, is copied; and the reference copies much less."""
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


def _says_next_to_nothing(said: _Text, wanted: _Text | None, prompt: _Prompt, evidence: Evidence) -> bool:
    """For an answer with no supported figure or trend: whether it also tells nothing else from the evidence."""
    if not said.assertions:
        return not (said.passage.sentences and not said.abstentions and _terms(said.passage) & evidence.terms)
    if wanted and said.words == wanted.words:
        return False
    due = [fact for fact in wanted.figures if evidence.supporters(fact.quantity)] if wanted else []
    if wanted and 15 * len(due) >= len(wanted.words) > 0 and not said.figures:
        return True
    if not wanted and prompt.asks("figures") and evidence.condition == "S1" and not said.figures:
        return True
    is_question = "?" in prompt.request and not _cue("open_question").search(prompt.request)
    if said.figures or (is_question and _cue("yes_or_no").search(said.passage.plain.text)):
        return False
    if not _same_script(said.passage.plain.text, evidence.plain.text):
        return len(said.terms) < 3
    known = evidence.terms | wanted.terms if wanted else evidence.terms
    new = said.terms - generic_terms(evidence.vocabulary) - prompt.subject
    told = len(new & known) + len(said.passage.dates) + len(said.passage.names)
    if prompt.wants_prose:
        return told < min(3, len(evidence.terms) // 4 or 1)
    return told < 1 or (told < 2 and len(new) > 4)


def _same_script(first: str, second: str) -> bool:
    """Whether two texts could share words: both are mostly in Latin letters, or neither is."""
    latin = (2 * len(text[:2000].encode("ascii", "ignore")) > 1.4 * len(text[:2000]) for text in (first, second))
    return len(set(latin)) == 1


def _is_token(said: _Text, wanted: _Text | None, prompt: _Prompt, evidence: Evidence) -> bool:
    """One short clause with one figure, where a report on much more was wanted."""
    if len(said.figures) != 1 or len(said.assertions) > 1 or said.abstentions or len(said.words) > 8:
        return False
    if "?" in prompt.request:
        return False
    if wanted:
        return len(wanted.figures) >= 4 and len(wanted.words) >= 4 * len(said.words)
    return prompt.wants_prose and len(evidence.passage.sentences) >= 12


def _is_filler(said: _Text, wanted: _Text | None, evidence: Evidence, supported: int) -> bool:
    """A long answer in words that are foreign to the evidence, with at most one supported figure."""
    if supported > 1 or len(said.terms) < 15 or not _same_script(said.passage.plain.text, evidence.plain.text):
        return False
    known = evidence.terms | wanted.terms if wanted else evidence.terms
    return len(said.terms & known) < 0.15 * min(len(said.terms), len(known))


def _named(sentences: Sequence[Sentence], evidence: Evidence) -> frozenset[str]:
    return frozenset[str]().union(*(sentence.terms for sentence in sentences)) - generic_terms(evidence.vocabulary)


def _metrics(passage: Passage) -> set[str]:
    clauses = (clause for sentence in passage.sentences for clause in sentence.clauses)
    return {term for clause in clauses for word in clause.metrics for term in word.terms}


def _may_abstain(said: _Text, wanted: _Text | None, prompt: _Prompt, evidence: Evidence) -> bool:
    """Whether the evidence lacks what was asked for. The reference decides; without one, the request's words do."""
    if wanted:
        return bool(wanted.abstentions) and not wanted.figures
    named = _named(said.abstentions, evidence)
    asked, request = (prompt.subject, prompt.passage) if prompt.request.strip() else (named, said.passage)
    if not prompt.request.strip() and _cue("declines").search(said.passage.plain.text):
        asked &= _metrics(request)
    lacking = _Text(evidence.passage, evidence.vocabulary).abstentions
    if any(named and named <= sentence.terms for sentence in lacking) and (named & asked) and "?" in prompt.request:
        return True
    if any(date.year and date.year not in evidence.years for date in request.dates):
        return True
    text = evidence.plain.text.lower()
    missing = {term for term in asked - evidence.terms if term[: 5 if term.isascii() else 2] not in text}
    if not missing:
        return False
    if prompt.request.strip() and "?" not in prompt.request:
        most = (
            len(missing) / len(asked) > 0.5
            if missing & named
            else len(missing) >= max(2, 0.75 * len(asked), len(asked) - 1)
        )
        return most or bool(missing & _metrics(request) & (named if prompt.wants_prose else missing))
    return 2 * len(missing) >= len(asked) or bool(missing & (named | _metrics(request)))


def _denies_a_figure(said: _Text, wanted: _Text | None, evidence: Evidence) -> bool:
    """Whether the answer calls a metric unreported that one clause of the evidence gives a figure for."""
    if not said.abstentions or (wanted and wanted.abstentions):
        return False
    metrics, dated = _metrics(said.passage), {id(sentence) for sentence in said.passage.dated}
    for sentence in said.abstentions:
        named = _named([sentence], evidence)
        suspect = named & metrics and id(sentence) not in dated and not named <= said.terms
        if suspect and any(named <= fact.terms for fact in amounts(evidence.related(named))):
            return True
    return False


def _lacks_prose(said: _Text, wanted: _Text | None, prompt: _Prompt) -> bool:
    if not said.assertions or said.is_prose or (wanted and not wanted.is_prose):
        return False
    bare_list = len(said.figures) >= (6 if "?" in prompt.request else 3) and not said.has_words
    bare_list = bare_list and not prompt.asks("other_format")
    return bare_list or prompt.wants_prose or bool(wanted and len(wanted.words) >= 12)


def _lacks_citations(score: Score, said: _Text, prompt: _Prompt) -> bool:
    """None at all where they were asked for; or, where every sentence was to have one, in under half."""
    if not (said.assertions and prompt.wants_citations):
        return False
    cited = sum(check.subject == "citation" for check in score.checks)
    return 2 * cited < len(said.assertions) if prompt.asks("each_sentence") else not cited
