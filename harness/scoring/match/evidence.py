"""The evidence, read once and indexed."""

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal, TypeVar

from harness.scoring.findings import Span
from harness.scoring.languages import any_of, language_of, unread_language
from harness.scoring.match.cells import Cells
from harness.scoring.match.equality import comparable, within_bound
from harness.scoring.match.hints import list_lengths, marked_lists, read_hints
from harness.scoring.match.values import MOST, Calendar, Values
from harness.scoring.parse.claims import Claim, read_claims
from harness.scoring.parse.clauses import Clause
from harness.scoring.parse.dates import Date, possible_dates
from harness.scoring.parse.documents import Documents
from harness.scoring.parse.facts import Fact, Sentence, amounts, dated
from harness.scoring.parse.identifiers import Identifier, loose_codes, read_codes, read_ordinals
from harness.scoring.parse.passage import read_passage
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.roles import ORDINAL
from harness.scoring.parse.text import fold
from harness.scoring.vocabulary import Vocabulary, built_in

T = TypeVar("T")
_YEAR_BEFORE = re.compile(any_of("year_earlier"), re.IGNORECASE)
STEM = 5
"""Words that share this many first letters count as one, which covers inflection in any language."""


def _gather(index: Mapping[Any, list[T]], terms: frozenset[str]) -> list[T]:
    found: dict[int, T] = {}
    for items in sorted(filter(None, map(index.get, sorted(terms))), key=len):
        found.update(zip(map(id, items), items[:MOST], strict=False))
        if len(found) >= MOST:
            break
    return list(found.values())


class Evidence:
    """What an answer may rest on. Get one from `read_evidence`, and treat it as read-only."""

    def __init__(self, text: str, vocabulary: Vocabulary, markers: Sequence[str] = ()) -> None:
        self.text, self.vocabulary, self.plain = text, vocabulary, fold(text)
        self.layout = Documents(self.plain, markers)
        self.passage = read_passage(self.plain, vocabulary, self.layout.markup, self.layout.found)
        self.documents = {name: self.plain.span(each.start, each.end) for name, each in self.layout.by_id.items()}
        """Each supplied id, with its document."""
        self.facts, self.dates = self.passage.facts, self.passage.dates
        self.years = frozenset(date.year for date in self.dates if date.year)
        self._claims: dict[int, list[Claim]] = {}
        self._saying: dict[str, list[tuple[Clause, Sentence]]] = {}
        self._values = Values(self.facts)

    @property
    def quantities(self) -> list[Quantity]:
        return [fact.quantity for fact in self.facts]

    @property
    def condition(self) -> Literal["S0", "S1"]:
        return "S1" if any(fact.quantity.absolute for fact in self.facts) else "S0"

    def span(self, part: Quantity | Date | Sentence | Claim) -> Span:
        return self.plain.span(part.start, part.end)

    def supporters(self, stated: Quantity, terms: frozenset[str] = frozenset()) -> list[Fact]:
        """The facts that support a quantity. `terms`, the words around it, choose what a bound is a bound on."""
        found = self._values.equal_to(stated, terms)
        if (stated.unit or stated.step >= 1) and (hints := self._hints.equal_to(stated)):
            loose = not terms or stated.unit
            found += [
                f for f in hints if loose or f.terms & terms or not (f.quantity.unit or f.quantity.noun == ORDINAL)
            ]
        if self.has_namesake(stated):
            return [fact for fact in found if fact.quantity.noun in (stated.noun, "") and not fact.quantity.unit]
        if stated.bound and not any(fact.terms & terms for fact in found):
            size = float(stated.number * stated.size)
            near = [fact for group in self._values.near(size, size / 4) for fact in group[:4]]
            within = [fact for fact in (*self.related(terms), *near) if within_bound(fact.quantity, stated)]
            found += [fact for fact in within if fact.quantity.value <= 10 * abs(stated.value) or not stated.value]
        return found

    def has_namesake(self, stated: Quantity) -> bool:
        """Whether a number is part of a name, as in 'MAX 8', which the evidence has only with other numbers."""
        others = self.names.get(stated.noun) if stated.role == "soft" and stated.text[:1].isdigit() else None
        return bool(others and stated.number not in others)

    def holds(self, document: str | None, stated: Quantity) -> bool:
        """Whether this document, or with None the text outside all documents, has the value."""
        values = self._by_document.get(document)
        return bool(values and values.equal_to(stated))

    def related(self, terms: frozenset[str]) -> list[Fact]:
        """Facts that share a word with these, by way of the rarest words first."""
        return _gather(self._by_term, terms)

    def quotes(self, quotation: str) -> bool:
        return " ".join(quotation.lower().split()).rstrip(".,") in self._lowered

    def clauses_with(self, terms: frozenset[str]) -> list[tuple[Clause, Sentence]]:
        """Clauses that share a word with these, by way of the rarest words first."""
        sentences = _gather(self._sentences, terms)
        return [(clause, each) for each in sentences for clause in each.clauses[:MOST] if clause.terms & terms]

    def claims_in(self, clause: Clause, sentence: Sentence) -> list[Claim]:
        if not clause.directed:
            return []
        if id(sentence) not in self._claims:
            self._claims[id(sentence)] = list(islice(read_claims(sentence), MOST))
        return [claim for claim in self._claims[id(sentence)] if claim.clause is clause]

    def clauses_saying(self, sense: str) -> list[tuple[Clause, Sentence]]:
        """Clauses with a word of this direction, or of either side of this state."""
        name = sense.partition(":")[0]
        if name not in self._saying:
            senses = {name, f"{name}:yes", f"{name}:no"}
            directed = ((clause, each) for each in self.passage.sentences for clause in each.clauses if clause.directed)
            found = (place for place in directed if any(token.word.sense in senses for token in place[0].tokens))
            self._saying[name] = list(islice(found, MOST))
        return self._saying[name]

    def has_sentence(self, terms: frozenset[str], wording: str) -> bool:
        """Whether it has a sentence of these terms, word for word."""
        return any(self.passage.wording(each) == wording for each in self._by_terms.get(terms, ())[:MOST])

    def records(self, noun: str) -> int:
        """How many rows or records go by this name."""
        return len({fact.clause.row_start for fact in self.facts[: 10 * MOST] if noun in fact.clause.row})

    def is_crowded(self, stated: Quantity) -> bool:
        """Whether it has so many values in this unit that one of them may match by chance."""
        return len({fact.quantity.number for fact in self.facts[: 10 * MOST] if comparable(fact.quantity, stated)}) > 12

    def list_lengths(self, terms: frozenset[str]) -> set[int]:
        """How many items there may be in the sentences with one of these words, in marked lists, and as documents."""
        texts = (self.plain.text[each.start : each.end] for each in _gather(self._sentences, terms))
        return self._marked_lists.union(*map(list_lengths, texts))

    @cached_property
    def _marked_lists(self) -> set[int]:
        return marked_lists(self.plain.text) | {len(self.documents)}

    def beside(self, fact: Fact) -> list[Fact]:
        """The facts that stand just before and after this one."""
        at = bisect_left(self.facts, fact.quantity.start, key=lambda other: other.quantity.start)
        return self.facts[max(0, at - 3) : at + 4]

    def same_digits(self, stated: Quantity, terms: frozenset[str]) -> Fact | None:
        """A fact about these words that has the stated digits, in another unit or scale or with another sign."""
        shown = stated.number / stated.scale
        found = [
            fact
            for fact in self.related(terms) or self.facts[:1]
            if fact.quantity.number / fact.quantity.scale == shown
        ]
        return max(found, key=lambda fact: len(fact.terms & terms), default=None)

    def nearest(self, stated: Quantity) -> Fact | None:
        """The fact of another value that is closest in size, in the same unit if there is one."""
        size = float(stated.number * stated.size)
        facts = [*(group[0] for group in self._values.near(size, size)), *self.facts[:MOST]]
        facts = [fact for fact in facts if fact.quantity.number != stated.number]
        return min(
            facts,
            key=lambda f: (not comparable(f.quantity, stated), abs(f.quantity.value - stated.value)),
            default=None,
        )

    def find_date(self, stated: Date) -> Date | None:
        """A date of the evidence that supports this one."""
        return self._calendar.find(stated) or self._possible_calendar.find(stated)

    @cached_property
    def amounts(self) -> Values:
        facts = amounts(self.facts)
        return self._values if len(facts) == len(self.facts) else Values(facts)

    @cached_property
    def names(self) -> dict[str, dict[object, Quantity]]:
        """Numbers that belong to a word, such as 'phase' or a counted noun, by that word and their value."""
        found: dict[str, dict[object, Quantity]] = defaultdict(dict)
        for quantity in (*self.passage.names, *self.quantities, *self._hinted):
            if quantity.noun:
                found[quantity.noun].setdefault(quantity.number, quantity)
        return found

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*[sentence.terms for sentence in self.passage.sentences])

    @cached_property
    def _by_terms(self) -> dict[frozenset[str], list[Sentence]]:
        found = defaultdict(list)
        for sentence in self.passage.sentences:
            found[sentence.terms].append(sentence)
        return found

    @cached_property
    def looks_back(self) -> bool:
        """Whether it compares something with the year before."""
        return bool(_YEAR_BEFORE.search(self.plain.text))

    @cached_property
    def baselines(self) -> dict[int, Date]:
        """Years that it has only as what something is compared with, as in 'fell 3% from 2022'."""
        own = {date.year for date in self.periods} if self.years else set()
        return {date.year: date for date in self.dates if date.year and date.year not in own}

    @cached_property
    def _lowered(self) -> str:
        """The text in lower case and single-spaced, for finding quotations."""
        return " ".join(self.plain.text.lower().split())

    @cached_property
    def language(self) -> str:
        return language_of(self.plain.text)

    @cached_property
    def unread_language(self) -> str | None:
        return unread_language(self.plain.text)

    @cached_property
    def stems(self) -> dict[str | None, set[str]]:
        """The words of each document, and under None of the text outside them, cut to `STEM` letters."""
        found: dict[str | None, set[str]] = {name: set() for name in self.documents}
        for sentence in self.passage.sentences:
            found.setdefault(sentence.document, set()).update(term[:STEM] for term in sentence.terms)
        return found

    @cached_property
    def _calendar(self) -> Calendar:
        return Calendar(self.dates)

    @cached_property
    def _possible_calendar(self) -> Calendar:
        return Calendar([*self.dates, *possible_dates(self.plain.text, self.dates)])

    @cached_property
    def digit_runs(self) -> frozenset[str]:
        """Every run of digits, those inside identifiers too."""
        return frozenset(run.lstrip("0") for run in re.findall("[0-9]+", self.plain.text))

    @cached_property
    def codes(self) -> dict[str, Identifier]:
        """One name with digits, such as A350, from each family."""
        return {code.family: code for code in read_codes(self.passage.rest)}

    @cached_property
    def code_keys(self) -> frozenset[str]:
        return loose_codes(self._lowered)

    @cached_property
    def ordinals(self) -> dict[str, Identifier]:
        """Its ordinals, by their number and by the word that follows them."""
        return {key: found for found in read_ordinals(self.plain.text.lower()) for key in (found.key, found.family)}

    @cached_property
    def cells(self) -> Cells:
        return Cells([fact for fact in self.facts if fact.sentence.row])

    @cached_property
    def periods(self) -> list[Date]:
        """The dates that it reports on, as against those that it compares with."""
        return [date for sentence in self.passage.dated for date, compared in dated(sentence) if not compared]

    @cached_property
    def _sentences(self) -> dict[str, list[Sentence]]:
        found = defaultdict(list)
        for sentence in self.passage.sentences:
            for term in sentence.terms:
                found[term].append(sentence)
        return dict(found)

    @cached_property
    def _by_term(self) -> dict[str, list[Fact]]:
        found = defaultdict(list)
        for fact in self.facts:
            for term in fact.terms:
                found[term].append(fact)
        return dict(found)

    @cached_property
    def _by_document(self) -> dict[str | None, Values]:
        found = defaultdict(list)
        for fact in self.facts:
            found[fact.sentence.document].append(fact)
        return {document: Values(facts) for document, facts in found.items()}

    @cached_property
    def _hinted(self) -> list[Quantity]:
        return read_hints(self.plain.text, self.vocabulary)

    @cached_property
    def _hints(self) -> Values:
        """What gives support only when nothing else does: number-like words, and years that may be counts."""
        counts = [
            replace(year, role="hint")
            for year in self.passage.years
            if year.noun or self.plain.text[year.start - 2 : year.start] in (": ", "| ")
        ]
        counts += [replace(name, role="hint") for name in self.passage.names if name.noun == ORDINAL]
        glued = [name for name in self.passage.names if name.text[:1].isdigit() and name.text[-2:].isalpha()]
        counts += [
            replace(name, role="hint", noun="") for name in glued if name.noun != ORDINAL and name.noun.isascii()
        ]
        words = [quantity for quantity in self._hinted if quantity.role == "hint"]
        words += [replace(q, unit="°F", role="hint") for q in self.quantities if q.unit == "°"]
        return Values([self._placed(quantity) for quantity in (*words, *counts) if self.passage.sentences])

    def _placed(self, quantity: Quantity) -> Fact:
        """A hint, with the words of the clause that it stands in."""
        sentences = self.passage.sentences
        sentence = sentences[max(0, bisect_right(sentences, quantity.start, key=lambda each: each.start) - 1)]
        at = bisect_right(sentence.clauses, quantity.start, key=lambda each: each.tokens[0].start)
        clause = sentence.clauses[max(0, at - 1)]
        quantity.text = self.plain.text[quantity.start : quantity.end]
        return Fact(quantity, clause, sentence, clause.terms, clause.period)


@lru_cache(maxsize=64)
def _cached(text: str, vocabulary: Vocabulary, markers: tuple[str, ...]) -> Evidence:
    return Evidence(text, vocabulary, markers)


@lru_cache(maxsize=2)
def _cached_large(text: str, vocabulary: Vocabulary, markers: tuple[str, ...]) -> Evidence:
    return Evidence(text, vocabulary, markers)


def read_evidence(text: str, vocabulary: Vocabulary | None = None, markers: Sequence[str] = ()) -> Evidence:
    """The parsed evidence. Recent ones are kept, since every arm answers from the same."""
    return (_cached if len(text) < 20_000 else _cached_large)(text, vocabulary or built_in(), tuple(markers))
