"""How much of what was wanted an answer says. Only what the reference or the evidence also says can earn anything."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from heapq import nlargest
from math import prod

from harness.data.case import Case
from harness.data.score import task_of
from harness.scoring import FAULTS, Score, Vocabulary, language_of, read_evidence
from harness.scoring.checks.request import generic_terms
from harness.scoring.match.values import Values
from harness.scoring.parse.dates import Date
from harness.scoring.parse.facts import Fact, Sentence, amounts
from harness.scoring.parse.passage import Passage
from harness.scoring.scorer import read_answer

ENOUGH_SENTENCES = 8
"""Without a reference, an answer is full with half of the evidence, or with this many of its sentences."""
RELEVANCE = 4
"""Without a reference, each word of the request that a sentence has multiplies its weight by this."""
FREE_WORDS = 60
"""An answer of this length is never too long."""
FREE_COPY = 30
"""Without a reference, the words that an answer may copy at no cost. Else the evidence's opening is the best answer."""


@dataclass(frozen=True, slots=True, eq=False)
class _Point:
    """A sentence of the reference, or of the evidence."""

    words: Sequence[str]
    figures: int
    weight: float

    def recall(self, words: int, figures: int) -> float:
        """Where it has figures, they are half of it, and its words count for little without them."""
        worded = words / len(self.words) if self.words else 1.0
        if not self.figures:
            return worded
        stated = figures / self.figures
        return stated * (1 + worded) / 2 + (1 - stated) * worded / 5 * bool(self.words)


class Goal:
    """What a full answer to a case says. It is made once for all the answers of a group."""

    def __init__(self, case: Case, vocabulary: Vocabulary) -> None:
        self._evidence = evidence = read_evidence(case.evidence, vocabulary, case.markers)
        task, self._generic = task_of(case), generic_terms(vocabulary)
        request = read_answer(task.request, evidence)[0]
        self._asked = frozenset(word for each in request.sentences for word in self._words(each))
        wanted = read_answer(case.reference, evidence)[0] if case.reference else evidence.passage
        self._language = language_of(wanted.plain.text)
        self._known = evidence.terms.union(self._generic, *(s.terms for s in (*request.sentences, *wanted.sentences)))
        self._points: dict[int, _Point] = {}
        self._by_word: dict[str, list[_Point]] = defaultdict(list)
        for sentence in [each for each in wanted.sentences if not each.heading] or wanted.sentences:
            text = wanted.plain.text[sentence.start : sentence.end].strip()
            if case.reference or not (text in task.request or text in task.system or text.endswith("?")):
                self._add(sentence, weigh=not case.reference)
        self._figures = Values([fact for fact in amounts(wanted.facts) if fact.sentence.start in self._points])
        weights = [point.weight for point in self._points.values()]
        self._enough = (
            sum(weights) if case.reference else min(sum(weights) / 2, sum(nlargest(ENOUGH_SENTENCES, weights)))
        )
        self._longest = max(FREE_WORDS, len(case.evidence.split()) / 2, 2 * len((case.reference or "").split()))

    def _add(self, sentence: Sentence, weigh: bool) -> None:
        words, figures = self._words(sentence), len(amounts(sentence.facts))
        shared = len(self._asked.intersection(words))
        own = [word for word in words if word not in self._asked]  # Repeating the request earns nothing.
        point = _Point(own if own or figures else words, figures, RELEVANCE ** min(shared, 4) if weigh else 1)
        if point.words or figures:
            self._points[sentence.start] = point
            for word in dict.fromkeys(point.words):
                self._by_word[word].append(point)

    def _words(self, sentence: Sentence) -> list[str]:
        """Its content words and dates in order. Those of a negated clause differ from the same words affirmed."""
        words = [
            "not " * ("negation" in clause.cues) + word
            for clause in sentence.clauses
            for token in clause.tokens
            for word in ([token.mention.reading] if isinstance(token.mention, Date) else token.word.terms)
            if word not in self._generic
        ]
        if words or amounts(sentence.facts):
            return words
        return [token.word.text for clause in sentence.clauses for token in clause.tokens]

    def fullness(self, output: str, score: Score) -> float:
        """From 0 to 1: the share of the wanted content in the sentences without a fault, less for padding.

        Words count in their order, as in ROUGE-L, and a sentence earns the words of only one wanted sentence unless
        it also has the figures of more. So a bag of keywords or of numbers earns little.
        """
        answer = read_answer(output, self._evidence)[0]
        is_translated = language_of(answer.plain.text) != self._language
        words: dict[_Point, set[int]] = defaultdict(set)
        figures: dict[_Point, set[int]] = defaultdict(set)
        said, padding, total, loose = set[str](), 0, 0, 0
        for sentence in _sound(answer, score):
            own, stated = self._words(sentence), amounts(sentence.facts)
            content = {*own, *(fact.quantity.reading for fact in stated)}
            is_repeat = not (sentence.heading or sentence.row) and content <= said
            total += (length := sentence.end - sentence.start)
            padding += length * (is_repeat or (not is_translated and self._is_unfounded(sentence)))
            if is_repeat:
                continue
            if not said and sentence.clauses and sentence.clauses[0].tokens:
                own.insert(0, sentence.clauses[0].tokens[0].word.text)  # A "no" is no content word.
            said |= content
            named = stated if is_translated else self._named(stated, alone=len(answer.facts) == 1)
            loose += len(stated) - len(named)
            points: dict[_Point, None] = {}
            for source in filter(None, map(self._wanted, named)):
                points[point := self._points[source.sentence.start]] = None
                figures[point].add(source.quantity.start)
            for point in points or self._nearest(own):
                blocks = SequenceMatcher(None, point.words, own, autojunk=False).get_matching_blocks()
                words[point].update(at + step for at, _, size in blocks for step in range(size))
        earned = sum(point.weight * point.recall(len(words[point]), len(figures[point])) for point in words)
        excess = max(0.0, 1 - self._longest / (len(output.split()) or 1))
        copied = 0 if score.reference_length else max(0, score.length[1] - FREE_COPY) / (score.length[0] or 1)
        waste = (padding / (total or 1), loose / (len(amounts(answer.facts)) or 1), excess, copied)
        return min(1.0, earned / (self._enough or 1)) * prod(1 - share / 2 for share in waste)

    def _is_unfounded(self, sentence: Sentence) -> bool:
        """Whether most of its words are in neither the evidence, the reference nor the request."""
        unknown = len(sentence.terms - self._known)
        return unknown >= 3 and 2 * unknown > len(sentence.terms)

    def _named(self, stated: Sequence[Fact], alone: bool) -> list[Fact]:
        """The figures that stand with a word that they have in the evidence or the reference, two at most to a word.

        The others are guesses, as in '35 or 240 or 610 vans'. A lone figure needs no word, and nor does a derived one.
        """
        uses, named = Counter[str](), []
        for fact in stated:
            sources = [*self._evidence.supporters(fact.quantity, fact.terms), *self._figures.equal_to(fact.quantity)]
            theirs = frozenset[str]().union(*(source.terms | source.sentence.terms for source in sources))
            word = min(sorted(theirs & fact.terms), key=uses.__getitem__, default=None)
            if word and uses[word] < 2:
                uses[word] += 1
            elif theirs and not (alone or fact.sentence.row):
                continue
            named.append(fact)
        return named

    def _wanted(self, fact: Fact) -> Fact | None:
        """The wanted figure that this one states, if any."""
        is_denied = "negation" in fact.clause.cues
        equal = [
            each for each in self._figures.equal_to(fact.quantity) if ("negation" in each.clause.cues) == is_denied
        ]
        return max(equal, key=lambda each: len(each.terms & fact.terms), default=None)

    def _nearest(self, words: Sequence[str]) -> list[_Point]:
        """The wanted sentence that has most in common with these words, if any has."""
        shared = Counter[_Point]()
        for word in dict.fromkeys(words):
            for point in self._by_word.get(word, ()):
                shared[point] += 1
        return nlargest(1, shared, key=lambda point: (shared[point], point.weight / len(point.words)))


def _sound(answer: Passage, score: Score) -> Iterator[Sentence]:
    """The sentences that have no grounding fault."""
    faults = [finding.start for finding in score.findings if finding.kind in FAULTS]
    for sentence in answer.sentences:
        span = answer.plain.span(sentence.start, sentence.end)
        if not any(span.start <= start < span.end for start in faults):
            yield sentence
