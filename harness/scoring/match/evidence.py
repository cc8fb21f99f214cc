"""The evidence, read once and indexed."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Literal, TypeVar

from harness.scoring.findings import Span
from harness.scoring.languages import language_of, unread_language
from harness.scoring.languages.ko.grammar import is_hangul
from harness.scoring.match.equality import comparable, within_bound
from harness.scoring.match.hints import captioned, compounds, list_lengths, read_hints, repeated_keys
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
_YEAR_BEFORE = re.compile(
    r"(?i)(?:prior|previous|last)[ -](?:fiscal )?year|year[ -](?:ago|earlier|o(?:ver|n)[ -]year)|yoy|전년|작년|지난해"
)
STEM = 5
"""Words that share this many first letters count as one, which covers inflection in any language."""
_NOWHERE = Sentence(0, 0, [], frozenset(), frozenset())


def _gather(index: Mapping[Any, list[T]], terms: frozenset[str]) -> list[T]:
    found: dict[int, T] = {}
    for items in sorted([index[term] for term in sorted(terms) if term in index], key=len):
        for item in items[:MOST]:
            found[id(item)] = item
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
        self.short = len(self.passage.sentences) <= 6
        """Longer evidence may say the same in a way that the rules do not see, so less is flagged."""
        self._values = Values(self.facts)

    @property
    def quantities(self) -> list[Quantity]:
        return [fact.quantity for fact in self.facts]

    @property
    def condition(self) -> Literal["S0", "S1"]:
        return "S1" if any(fact.quantity.absolute for fact in self.facts) else "S0"

    def span(self, part: Quantity | Date | Sentence) -> Span:
        return self.plain.span(part.start, part.end)

    def supporters(self, stated: Quantity, terms: frozenset[str] = frozenset()) -> list[Fact]:
        """The facts that support a quantity. `terms`, the words around it, choose what a bound is a bound on."""
        found = self._values.equal_to(stated, terms)
        if not found and stated.bound:
            found = self._bounded(stated, terms)
        return found or self._hints.equal_to(stated)

    def holds(self, document: str | None, stated: Quantity) -> bool:
        """Whether this document, or with None the text outside all documents, has the value."""
        values = self._by_document.get(document)
        return bool(values and values.equal_to(stated))

    def _bounded(self, stated: Quantity, terms: frozenset[str]) -> list[Fact]:
        """A bound is about the value that shares most words with it, or about one that is close and no less related."""
        size = float(stated.number * stated.size)
        near = [fact for group in self._values.near(size, size) for fact in group[:4]]
        alike = [fact for fact in (*self.related(terms), *near) if comparable(fact.quantity, stated)]
        overlap = [len(fact.terms & terms) + (fact.quantity.noun == stated.noun != "") for fact in alike]
        best, found = max(overlap, default=0), []
        for fact, shared in zip(alike, overlap, strict=True):
            value = fact.quantity.value
            close = 0.75 * size <= abs(value) <= 1.5 * size
            close = close or (shared == best and (fact.quantity.size == stated.size or shared > 1 or not alike[1:]))
            if (
                within_bound(fact.quantity, stated)
                and close
                and (shared == best or (close and shared >= min(best - 1, 1)))
            ):
                found += [fact] if value <= 10 * abs(stated.value) or not stated.value else []
        return found

    def related(self, terms: frozenset[str]) -> list[Fact]:
        """Facts that share a word with these, by way of the rarest words first."""
        return _gather(self._by_term, terms)

    def quotes(self, quotation: str) -> bool:
        return " ".join(quotation.lower().split()).rstrip(".,") in self._lowered

    def sentences_with(self, term: str) -> list[Sentence]:
        return self._sentences.get(term, [])

    def claims_in(self, clause: Clause) -> list[Claim]:
        return self._claims.get(id(clause), [])[:8]

    def claims_about(self, terms: frozenset[str]) -> list[Claim]:
        """Claims whose subject has one of these terms. A state's name and a colon finds the claims of that state."""
        return _gather(self._claims, terms)

    def beside(self, fact: Fact) -> list[Fact]:
        """The facts that stand just before and after this one."""
        at = bisect_left(self.facts, fact.quantity.start, key=lambda other: other.quantity.start)
        return self.facts[max(0, at - 3) : at + 4]

    def nearest(self, stated: Quantity, terms: frozenset[str]) -> Fact | None:
        """The fact that an unsupported quantity most likely stands for."""
        size = float(stated.number * stated.size)

        def likeness(fact: Fact) -> tuple[int, float]:
            source = fact.quantity
            same_digits = source.number / source.scale == stated.number / stated.scale
            points = len(fact.terms & terms) + 2 * comparable(source, stated) + 2 * same_digits
            return points, -abs(float(source.number * source.size) - size)

        same = [group[0] for group in self._values.near(float(stated.number), 0)]
        return max([*same, *(self.related(terms) or self.facts[:MOST])], key=likeness, default=None)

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
    def list_lengths(self) -> frozenset[int]:
        return list_lengths(self.plain.text) | {len(self.documents), *self.keys.values()}

    @cached_property
    def keys(self) -> dict[str, int]:
        return repeated_keys(self.plain.text) if "{" in self.text else {}

    @cached_property
    def reports(self) -> bool:
        """Whether it names a metric, so that one which it leaves out is not merely put another way."""
        return any(clause.metrics for sentence in self.passage.sentences for clause in sentence.clauses)

    @cached_property
    def periods(self) -> list[Date]:
        """The dates that it reports on, as against those that it compares with."""
        return [date for sentence in self.passage.dated for date, compared in dated(sentence) if not compared]

    @cached_property
    def korean(self) -> bool:
        return any(map(is_hangul, self.terms))

    @cached_property
    def senses(self) -> frozenset[str]:
        """Every direction and state that it has."""
        return frozenset(claim.sense for claims in self._claims.values() for claim in claims)

    @cached_property
    def _claims(self) -> dict[str | int, list[Claim]]:
        found: dict[str | int, list[Claim]] = defaultdict(list)
        for sentence in self.passage.sentences:
            for claim in read_claims(sentence):
                state = claim.sense[: claim.sense.find(":") + 1]
                found[id(claim.clause)].append(claim)
                for key in (state, *claim.subject):
                    found[key].append(claim)
        return dict(found)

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
        if any(q.scale == 1 and not (q.implied or q.written or q.noun) for q in self.quantities):
            words += captioned(self.plain.text, self.passage.sentences, self.vocabulary)
        words += compounds(self.plain.text, self.quantities)
        return Values([Fact(quantity, Clause([], []), _NOWHERE, frozenset(), None) for quantity in (*words, *counts)])


@lru_cache(maxsize=64)
def _cached(text: str, vocabulary: Vocabulary, markers: tuple[str, ...]) -> Evidence:
    return Evidence(text, vocabulary, markers)


@lru_cache(maxsize=2)
def _cached_large(text: str, vocabulary: Vocabulary, markers: tuple[str, ...]) -> Evidence:
    return Evidence(text, vocabulary, markers)


def read_evidence(text: str, vocabulary: Vocabulary | None = None, markers: Sequence[str] = ()) -> Evidence:
    """The parsed evidence. Recent ones are kept, since every arm answers from the same."""
    return (_cached if len(text) < 20_000 else _cached_large)(text, vocabulary or built_in(), tuple(markers))
