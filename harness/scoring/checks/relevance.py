"""Whether an answer is about what was asked, may say that the evidence lacks it, and cites the notes that it uses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from harness.scoring.checks.request import Prompt, Response, cue, generic_terms, is_question, tokens_of
from harness.scoring.findings import Statement
from harness.scoring.match.evidence import STEM, Evidence
from harness.scoring.parse.facts import Sentence, amounts
from harness.scoring.parse.passage import Passage

MANY = 4
"""So many figures, sentences or notes make a report that one of them cannot stand for."""


def stems(terms: Iterable[str]) -> set[str]:
    """The openings of terms, which the forms of a word share. A Hangul syllable says as much as several letters."""
    return {term[: STEM if term.isascii() else 2] for term in terms}


class _Index(NamedTuple):
    by_start: dict[int, set[str]]
    """The stems of each sentence."""
    widespread: set[str]
    """Those in over half of the notes, or else of the sentences."""
    common: set[str]
    """Those that single out nothing: the widespread ones, and the first, which may be what all is about."""


@lru_cache(maxsize=4)
def _index(evidence: Evidence) -> _Index:
    generic = generic_terms(evidence.vocabulary)
    found = {each.start: stems(each.terms - generic) for each in evidence.passage.sentences}
    notes: dict[object, set[str]] = defaultdict(set)
    for each in evidence.passage.sentences:
        notes[each.document if len(evidence.documents) > 1 else each.start] |= found[each.start]
    counts = Counter(stem for own in notes.values() for stem in own)
    widespread = {stem for stem, count in counts.items() if 2 * count > len(notes)}
    opening = next((token.word.terms for token in tokens_of(evidence.passage.sentences) if token.word.terms), ())
    return _Index(found, widespread, widespread | stems(opening))


class Focus:
    """The part of the evidence that a request is about: the sentences with its words, and those of its reference.

    `sentences` is empty where the request singles out nothing, or where no reference helps and
    a word of the request is not in the evidence, which may have a synonym of it anywhere. Three or more
    telling words that it does have outweigh fewer such words.
    """

    def __init__(self, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> None:
        self._evidence, self._prompt, self._wanted = evidence, prompt, wanted
        self.sentences: list[Sentence] = []
        self._best: list[Sentence] = []
        if not (asked := stems(prompt.focus)):
            return
        self._stems, _, self._common = _index(evidence)
        shared = {start: asked & own for start, own in self._stems.items() if not asked.isdisjoint(own)}
        found = set[str]().union(*shared.values())
        self._asked = found - self._common
        most, has_parts = max(map(len, shared.values()), default=0), cue("also").search(prompt.request)
        best = {start for start, own in shared.items() if len(own) == most or (has_parts and own & self._asked)}
        self._best = [each for each in evidence.passage.sentences if each.start in best]
        if wanted or found == asked or len(self._asked) > max(2, len(asked - found)):
            starts = {start for start, own in shared.items() if own & self._asked}.union(
                wanted.quoted if wanted else ()
            )
            self.sentences = [each for each in evidence.passage.sentences if each.start in starts]

    @cached_property
    def _around(self) -> list[Sentence]:
        """With the rest of their notes; or, where the evidence is one text, with the two sentences after each."""
        everything, starts = self._evidence.passage.sentences, {each.start for each in self.sentences}
        if len(self._evidence.documents) > 1:
            notes = {each.document for each in self.sentences}
            return [each for each in everything if each.document in notes]
        near = {at + step for at, each in enumerate(everything) if each.start in starts for step in range(-1, 3)}
        return [
            each for at, each in enumerate(everything) if at in near or each.row or stems(each.context) & self._asked
        ]

    def _told(self, said: Response) -> set[str]:
        told = (term for each in said.assertions if not is_question(said.passage, each) for term in each.terms)
        return stems(told) - _index(self._evidence).common

    def coverage(self, said: Response) -> float | None:
        """For a question, the share of the wanted figures that an answer states: all, where it wants none.

        None where the reference has figures, or the question asks for everything. Plain coverage then holds.
        """
        prompt = self._prompt
        if not prompt.is_question or prompt.wants_prose or (self._wanted and self._wanted.figures):
            return None
        due = {each.start for each in self._best if amounts(each.facts)}
        if self._wanted or not prompt.wants_value or (self._best and not due and not prompt.asks("figures")):
            return 1.0
        if self.sentences and due:
            return len(due & said.quoted) / len(due)
        return float(bool(said.figures)) if prompt.focus else None

    def is_missed_by(self, said: Response) -> bool:
        """Whether an answer tells of other parts of the evidence, and has no figure or telling word of this one."""
        if not self.sentences or (self._prompt.is_closed and said.choices):
            return False
        if not self._wanted and len(self._asked) < 2:  # One word may name the whole, or a class: "costs".
            return False
        if any(each.start in said.quoted for each in self._around):
            return False
        told, near = self._told(said), self.sentences if self._prompt.wants_prose or self._has_value else self._around
        if told & stems(self._wanted.terms if self._wanted else ()).union(*(self._stems[each.start] for each in near)):
            return False
        return bool(said.quoted) or any(len(told & own) >= 2 for own in self._stems.values())

    @property
    def _has_value(self) -> bool:
        """Whether one sentence has all the words of a question for a value, and a figure. It is then the answer."""
        asks = self._prompt.wants_value and not self._prompt.passage.facts
        return asks and any(self._asked <= self._stems[each.start] and amounts(each.facts) for each in self._best)

    def wants_all(self, said: Response) -> bool:
        """Whether all of the evidence is to be summed up: the request names no part, not even one that is answered."""
        prompt = self._prompt
        if not prompt.wants_prose or prompt.asks("one_sentence"):
            return False
        named = {term for token in prompt.about for term in token.word.terms} - said.generic
        if not prompt.asks("whole"):
            named |= prompt.subject & said.terms
        return stems(named) <= _index(self._evidence).widespread

    def is_skimmed_by(self, said: Response) -> bool:
        """Whether a summary that should draw on the figures of many notes draws on those of one at most."""
        if len(self._evidence.documents) < MANY or said.abstentions:
            return False
        if not (self._prompt.wants_prose if self._wanted else self.wants_all(said)):
            return False
        main = [each for each in self._evidence.passage.sentences if each.document and amounts(each.facts)]
        main = [each for each in main if not self._wanted or each.start in self._wanted.quoted]
        told, by_start = self._told(said), _index(self._evidence).by_start
        used = {each.document for each in main if each.start in said.quoted or told & by_start[each.start]}
        return len(used) < 2 and len({each.document for each in main}) >= MANY


def cites_blindly(said: Response, statements: Sequence[Statement], evidence: Evidence) -> bool:
    """Whether the citations do not say what rests on what.

    Most figures are from notes that are cited nowhere; or most citations name three or more notes, of which most
    have no figure or telling word of the text since the citation before.
    """
    cited = {name for statement in statements for name in statement.documents}
    quantities = [fact.quantity for fact, _ in said.sources]
    orphans = sum(not any(evidence.holds(name, each) for name in (*cited, None)) for each in quantities)
    if cited and 2 * orphans > len(quantities):
        return True
    if all(len(statement.documents) < 3 for statement in statements):
        return False
    (by_start, _, common), blind, since = _index(evidence), [], list[Sentence]()
    for sentence, statement in zip((s for s in said.passage.sentences if not s.heading), statements, strict=True):
        since.append(sentence)
        if names := statement.documents:
            told = stems(term for each in since for term in each.terms) - common
            sources = (s for each in since for fact in each.facts for s in evidence.supporters(fact.quantity))
            used = {source.sentence.document for source in sources}
            used |= {each.document for each in evidence.passage.sentences if told & by_start[each.start]}
            blind.append(len(names) >= 3 and 2 * len(used.intersection(names)) < len(names))
            since = []
    return 2 * sum(blind) > len(blind)


def _named_in(sentences: Sequence[Sentence], evidence: Evidence) -> frozenset[str]:
    return frozenset[str]().union(*(sentence.terms for sentence in sentences)) - generic_terms(evidence.vocabulary)


def _metrics(passage: Passage) -> set[str]:
    clauses = (clause for sentence in passage.sentences for clause in sentence.clauses)
    return {term for clause in clauses for word in clause.metrics for term in word.terms}


def may_abstain(said: Response, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> bool:
    """Whether the evidence lacks what was asked for. The reference decides; without one, the request's words do."""
    if wanted:
        return bool(wanted.abstentions) and not wanted.figures
    named = _named_in(said.abstentions, evidence)
    asked, request = (prompt.subject, prompt.passage) if prompt.request.strip() else (named, said.passage)
    if not prompt.request.strip() and cue("declines").search(said.passage.plain.text):
        asked &= _metrics(request)
    if named & asked and prompt.is_question:
        lacking = Response(evidence.passage, evidence).abstentions  # The evidence may itself say that it lacks this.
        if any(named <= sentence.terms for sentence in lacking):
            return True
    if any(date.year and date.year not in evidence.years for date in request.dates):
        return True
    text = evidence.plain.text.lower()
    missing = {term for term in asked - evidence.terms if stems([term]).pop() not in text}
    if not missing:
        return False
    on_topic = stems(asked - missing) & _index(evidence).common
    if prompt.wants_prose and on_topic and not missing & (named | _metrics(request)):
        return False  # The evidence has something to report, and the answer does not say what it lacks.
    if prompt.request.strip() and not prompt.is_question:
        most = (
            len(missing) / len(asked) > 0.5
            if missing & named
            else len(missing) >= max(2, 0.75 * len(asked), len(asked) - 1)
        )
        return most or bool(missing & _metrics(request) & (named if prompt.wants_prose else missing))
    return 2 * len(missing) >= len(asked) or bool(missing & (named | _metrics(request)))


def denies_a_figure(said: Response, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> bool:
    """Whether it calls a metric, or what was asked for, unreported though one clause of the evidence has its figure."""
    if not said.abstentions or (wanted and wanted.abstentions):
        return False
    metrics, dated = _metrics(said.passage), {id(sentence) for sentence in said.passage.dated}
    for sentence in said.abstentions:
        named = _named_in([sentence], evidence)
        if not named or id(sentence) in dated:
            continue
        if named <= said.terms:
            if _takes_back(said, sentence):
                return True
            continue
        own = stems(named)
        if named & metrics and any(named <= fact.terms for fact in amounts(evidence.related(named))):
            return True
        asked = named <= prompt.focus and not own <= _index(evidence).common
        if asked and any(own <= stems(fact.terms) for fact in amounts(evidence.facts)):
            return True
    return False


def _takes_back(said: Response, abstention: Sentence) -> bool:
    """Whether an answer calls unreported what it gave an amount of, in no other words: "the total" would be more."""
    text = said.passage.plain.text
    wording = [found.span() for found in cue("abstains").finditer(text, abstention.start, abstention.end)]
    tokens = (t for t in tokens_of([abstention]) if not any(start <= t.start < end for start, end in wording))
    named = stems(term for t in tokens for term in t.word.terms or [t.word.text][: len(t.word.text) > 4])
    named -= stems(said.generic)
    given = (fact for fact in said.figures if fact.quantity.absolute and not fact.is_change)
    return bool(named) and any(named <= stems(fact.terms) for fact in given)
