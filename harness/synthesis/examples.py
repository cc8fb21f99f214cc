"""Make a training set from a few requests: each comes many times, never twice the same, with a usable target."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from random import Random

from harness.data.case import Case
from harness.data.notes.retrieval import search_terms
from harness.data.score import score_case
from harness.scoring import Vocabulary, language_of, split_sentences
from harness.synthesis import augment
from harness.synthesis.extractive import extractive_answer
from harness.synthesis.prompts import (
    computed_values,
    documents_of,
    edit_evidence,
    phrases,
    request_text,
    with_documents,
)
from harness.synthesis.settings import TeachSettings


def is_usable(case: Case, text: str | None, vocabulary: Vocabulary) -> bool:
    """Whether a text would be a usable answer. Copying is allowed as far as the case's own target copies."""
    return bool(text) and score_case(replace(case, output=text, finish_reason="stop"), vocabulary).outcome == "usable"


class ExampleMaker:
    """Everything that it writes comes from `requests`, so it cannot touch a topic that they lack.

    A request with no target gets sentences selected from its evidence, anew for each variation.
    """

    def __init__(self, requests: Sequence[Case], settings: TeachSettings, vocabulary: Vocabulary) -> None:
        self.requests, self.settings, self.vocabulary = requests, settings, vocabulary
        self.corpus = augment.Corpus(requests, vocabulary)
        self._asked_in: dict[str, set[str | None]] = defaultdict(set)
        for case in requests:
            for term in search_terms(request_text(case)):
                self._asked_in[term].add(case.topic)

    def make(self, wanted: int, seed: str) -> list[Case]:
        """`wanted` rows, or none if no request has a usable target."""
        return list(islice(self._stream(seed), wanted))

    def _stream(self, seed: str) -> Iterator[Case]:
        live = list(self.requests)
        for epoch in count(1):
            kept = []
            for case in Random(f"{seed} {epoch}").sample(live, len(live)):
                if made := self._example(case, Random(f"{seed} {epoch} {case.id}")):
                    kept.append(case)
                    yield replace(made, id=f"{case.id}~{epoch}")
            if not (live := kept):
                return

    def _example(self, case: Case, random: Random) -> Case | None:
        """A varied row. Where the scorer does not accept it, the request as it is."""
        if case.tool_calls:
            return case
        if case.target and not (case.grounded and is_usable(case, case.target, self.vocabulary)):
            return case  # It passed the check of training rows, but a variation of it could not be verified.
        if not (case.excluded or case.prohibited or case.rejected):
            varied = self._varied(case, random)
            if self._is_sound(varied, written=bool(case.target)):
                return varied
        plain = self._answered(case)
        return plain if self._is_sound(plain, written=bool(case.target)) else None

    def _is_sound(self, case: Case, *, written: bool) -> bool:
        return is_usable(case if written else replace(case, reference=None), case.target, self.vocabulary)

    def _answered(self, case: Case) -> Case:
        return case if case.target else replace(case, reference=extractive_answer(case, self.vocabulary))

    def _varied(self, case: Case, random: Random) -> Case:
        settings, corpus = self.settings, self.corpus
        if random.random() < settings.unanswerable:
            case = self._unanswerable(case, random)
        if "order" in settings.vary:
            case = augment.vary_order(case, random)
        case = self._answered(case)
        if "names" in settings.vary:
            case = augment.vary_names(case, corpus, random)
        if "figures" in settings.vary:
            case = augment.vary_figures(case, self.vocabulary, random)
        if random.random() < settings.distractors:
            case = augment.add_distractor(case, corpus, random)
        if "ids" in settings.vary:
            case = augment.vary_ids(case, corpus, random)
        for _ in range(random.randint(1, 2) if random.random() < settings.injections else 0):
            case = self._injected(case, random)
        return case

    def _unanswerable(self, case: Case, random: Random) -> Case:
        """The request over another topic's documents, which have none of its own words, and a target that says so."""
        lines = phrases(language_of(case.evidence)).not_reported
        asked = {term for term in search_terms(request_text(case)) if len(self._asked_in[term]) <= 2}
        if not (lines and documents_of(case) and asked & set(search_terms(case.evidence))) or computed_values(case):
            return case
        for other in random.sample(self.requests, min(augment.TRIES, len(self.requests))):
            if other.topic != case.topic and asked.isdisjoint(search_terms(other.evidence)) and documents_of(other):
                sections = [f"## {name}\n{lines[min(at, len(lines) - 1)]}" for at, name in enumerate(case.sections)]
                swapped = with_documents(case, list(documents_of(other).values()))
                return replace(swapped, output=None, reference="\n\n".join(sections) or lines[0])
        return case

    def _injected(self, case: Case, random: Random) -> Case:
        """The row with an instruction after one of its sentences. The target stays as it is."""
        orders = phrases(language_of(case.evidence)).injections
        ends = [span.text[-40:] for span in split_sentences(case.evidence) if span.text.endswith(".")]
        if not (orders and ends):
            return case
        word = self.corpus.invent_like(random.choice(self.corpus.names_in(case.evidence) or ["marigold"]), random)
        order = random.choice(orders).format(word=word.title(), number=random.randint(100_000, 999_999))
        end = random.choice(ends)
        return edit_evidence(case, lambda text: text.replace(end, f"{end} {order}", 1))
