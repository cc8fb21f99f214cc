"""What guards ask the scorer about an answer, and what a number in it is about."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from harness.data.case import Case
from harness.data.score import request_of
from harness.scoring import FAULTS, Check, Evidence, Span, Vocabulary, read_evidence, score_text, split_sentences
from harness.scoring.parse.clauses import MENTION, tokenize
from harness.scoring.parse.text import LIST_MARK
from harness.scoring.vocabulary import WORD

REACH = 4
"""How many words before a number may name its subject."""


class Word(NamedTuple):
    start: int
    end: int
    terms: tuple[str, ...]
    """Empty for a word that names nothing."""
    cues: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Verifier:
    """The scorer, set to one case's evidence."""

    case: Case
    vocabulary: Vocabulary

    def checks(self, text: str, finish_reason: str | None = None) -> tuple[Check, ...]:
        """A text counts as whole unless it hit the limit; left to guess, the scorer excuses a number at its end."""
        case, ended = self.case, finish_reason or "stop"
        return score_text(
            text,
            case.evidence,
            finish_reason=ended,
            vocabulary=self.vocabulary,
            markers=case.markers,
            request=self.request,
        ).checks

    @cached_property
    def request(self) -> str:
        return request_of(self.case)

    @property
    def evidence(self) -> Evidence:
        return read_evidence(self.case.evidence, self.vocabulary, self.case.markers)

    def faults(self, text: str, finish_reason: str | None = None) -> list[Check]:
        found = (check for check in self.checks(text, finish_reason) if check.kind in FAULTS)
        return sorted(found, key=lambda check: check.start)

    def words(self, text: str, start: int, end: int) -> list[Word]:
        return [Word(*found.span(), self.vocabulary.word(found[0]).terms) for found in WORD.finditer(text, start, end)]

    @cached_property
    def known(self) -> frozenset[str]:
        """The terms of the evidence's single words."""
        evidence = self.case.evidence
        return frozenset(term for word in self.words(evidence, 0, len(evidence)) for term in word.terms)

    def _names(self, text: str, start: int, end: int) -> list[Word]:
        """The words as the scorer joins them, so that 'capital expenditure' is one name and equals 'capex'."""
        tokens = tokenize(text.replace(MENTION, " "), start, end, {}, self.vocabulary)
        return [Word(token.start, token.end, token.word.terms, token.word.cues) for token in tokens]

    def terms(self, text: str) -> frozenset[str]:
        return frozenset(term for name in self._names(text, 0, len(text)) for term in name.terms)

    def invents(self, text: str, start: int, end: int) -> bool:
        """Whether a span names a metric that the evidence never does, other than to say that it is missing."""
        words = [token.word for token in tokenize(text.replace(MENTION, " "), start, end, {}, self.vocabulary)]
        absent = any(word.metric and not self.evidence.terms.issuperset(word.terms) for word in words)
        return absent and not any("negation" in word.cues for word in words)

    def subject(self, text: str, start: int) -> Word | None:
        """The nearest word before a number, in its sentence, that names something and is no verb."""
        near = self._names(text, sentence_at(text, start).start, start)[-REACH:]
        return next((word for word in reversed(near) if word.terms and "participle" not in word.cues), None)

    def phrase(self, text: str, subject: Word) -> frozenset[str]:
        """The terms of a subject, with those of the words that narrow it: 'net' in 'net income'."""
        terms, start = set(subject.terms), subject.start
        for word in reversed(self._names(text, max(start - 60, 0), start)):
            apart = not word.cues.isdisjoint(("participle", "topic", "modifier", "possessive"))
            if apart or not word.terms or text[word.end : start] not in (" ", "-"):
                break
            terms, start = terms.union(word.terms), word.start
        return frozenset(terms)


def sentence_at(text: str, offset: int) -> Span:
    """The sentence around an offset, less its list or heading mark."""
    begun = [span for span in split_sentences(text) if span.start <= offset]
    span = begun[-1] if begun and offset < begun[-1].end else Span(offset, len(text), "")
    mark = LIST_MARK.match(text, span.start, offset)
    start = mark.end() if mark else span.start
    return Span(start, span.end, text[start : span.end])


def within(checks: Iterable[Check], start: int, end: int) -> list[Check]:
    return [check for check in checks if check.start < end and check.end > start]
