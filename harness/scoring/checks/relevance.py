"""Whether an answer is about what was asked, may say that the evidence lacks it, and cites the notes that it uses."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache

from harness.scoring.checks.request import Prompt, Response, cue, generic_terms, is_question
from harness.scoring.findings import Statement
from harness.scoring.match.evidence import STEM, Evidence
from harness.scoring.parse.facts import Sentence, amounts
from harness.scoring.parse.passage import Passage


def stems(terms: Iterable[str]) -> set[str]:
    """The openings of terms, which the forms of a word share. A Hangul syllable says as much as several letters."""
    return {term[: STEM if term.isascii() else 2] for term in terms}


@lru_cache(maxsize=4)
def _index(evidence: Evidence) -> tuple[dict[int, set[str]], set[str]]:
    """The stems of each sentence, by its start; and those that single out nothing.

    Those are in over half of the notes, or else sentences; or open the evidence, and may be what all of it is about.
    """
    generic = generic_terms(evidence.vocabulary)
    found = {each.start: stems(each.terms - generic) for each in evidence.passage.sentences}
    notes: dict[object, set[str]] = defaultdict(set)
    for each in evidence.passage.sentences:
        notes[each.document if len(evidence.documents) > 1 else each.start] |= found[each.start]
    counts = Counter(stem for own in notes.values() for stem in own)
    tokens = (token for each in evidence.passage.sentences for clause in each.clauses for token in clause.tokens)
    opening = stems(next((token.word.terms for token in tokens if token.word.terms), ()))
    return found, opening | {stem for stem, count in counts.items() if 2 * count > len(notes)}


class Focus:
    """The part of the evidence that a request is about: the sentences with its words, and those of its reference.

    `sentences` is empty where the request singles out nothing, or where no reference helps and
    a word of the request is not in the evidence, which may have a synonym of it anywhere.
    """

    def __init__(self, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> None:
        self._evidence, self._prompt, self._wanted = evidence, prompt, wanted
        self.sentences: list[Sentence] = []
        self.is_narrow = False
        if not (asked := stems(prompt.focus)):
            return
        self._stems, self._common = _index(evidence)
        found = {stem for own in self._stems.values() for stem in asked & own}
        self._asked, self.is_narrow = found - self._common, not asked <= self._common
        if wanted or found == asked:
            due = [fact.quantity for fact in wanted.figures] if wanted else []
            starts = {source.sentence.start for quantity in due for source in evidence.supporters(quantity)}
            starts |= {start for start, own in self._stems.items() if own & self._asked}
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

    def _stated(self, said: Response, sentences: Sequence[Sentence]) -> set[int]:
        """The places of these sentences' figures that an answer states."""
        starts = {each.start for each in sentences}
        sources = (source for fact in said.figures for source in self._evidence.supporters(fact.quantity))
        return {source.quantity.start for source in sources if source.sentence.start in starts}

    def coverage(self, said: Response) -> float | None:
        """For a question with no reference, the share of the figures asked about that an answer states."""
        figures = sum(len(amounts(each.facts)) for each in self.sentences)
        if self._wanted or self._prompt.wants_prose or "?" not in self._prompt.request or not figures:
            return None
        return min(1.0, len(self._stated(said, self.sentences)) / figures)

    def is_missed_by(self, said: Response) -> bool:
        """Whether an answer tells of other parts of the evidence, and has no figure or telling word of this one."""
        if not self.sentences or self._stated(said, self._around):
            return False
        if not self._wanted and len(self._asked) < 2:  # One word may name the whole, or a class: "costs".
            return False
        told = stems(term for each in said.assertions if not is_question(said.passage, each) for term in each.terms)
        told -= self._common
        near = self.sentences if self._prompt.wants_prose else self._around
        due = stems(self._wanted.terms if self._wanted else ()).union(*(self._stems[each.start] for each in near))
        if told & due or cue("yes_or_no").search(said.passage.plain.text):
            return False
        elsewhere = self._stated(said, self._evidence.passage.sentences)
        return bool(elsewhere) or any(len(told & own) >= 2 for own in self._stems.values())


def cites_blindly(said: Response, statements: Sequence[Statement], evidence: Evidence) -> bool:
    """Whether the citations do not say what rests on what.

    Most figures are from notes that are cited nowhere; or most citations name three or more notes, of which most
    have no figure or telling word of the text since the citation before.
    """
    cited = {name for statement in statements for name in statement.documents}
    quantities = [fact.quantity for fact in said.figures if evidence.supporters(fact.quantity)]
    orphans = sum(not any(evidence.holds(name, each) for name in (None, *cited)) for each in quantities)
    if cited and 2 * orphans > len(quantities):
        return True
    if all(len(statement.documents) < 3 for statement in statements):
        return False
    (by_start, common), blind, since = _index(evidence), [], list[Sentence]()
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


def named_in(sentences: Sequence[Sentence], evidence: Evidence) -> frozenset[str]:
    return frozenset[str]().union(*(sentence.terms for sentence in sentences)) - generic_terms(evidence.vocabulary)


def _metrics(passage: Passage) -> set[str]:
    clauses = (clause for sentence in passage.sentences for clause in sentence.clauses)
    return {term for clause in clauses for word in clause.metrics for term in word.terms}


def may_abstain(said: Response, wanted: Response | None, prompt: Prompt, evidence: Evidence) -> bool:
    """Whether the evidence lacks what was asked for. The reference decides; without one, the request's words do."""
    if wanted:
        return bool(wanted.abstentions) and not wanted.figures
    named = named_in(said.abstentions, evidence)
    asked, request = (prompt.subject, prompt.passage) if prompt.request.strip() else (named, said.passage)
    if not prompt.request.strip() and cue("declines").search(said.passage.plain.text):
        asked &= _metrics(request)
    lacking = Response(evidence.passage, evidence.vocabulary).abstentions
    if any(named and named <= sentence.terms for sentence in lacking) and (named & asked) and "?" in prompt.request:
        return True
    if any(date.year and date.year not in evidence.years for date in request.dates):
        return True
    text = evidence.plain.text.lower()
    missing = {term for term in asked - evidence.terms if stems([term]).pop() not in text}
    if not missing:
        return False
    on_topic = stems(asked - missing) & _index(evidence)[1]
    if prompt.wants_prose and on_topic and not missing & (named | _metrics(request)):
        return False  # The evidence has something to report, and the answer does not say what it lacks.
    if prompt.request.strip() and "?" not in prompt.request:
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
        named = named_in([sentence], evidence)
        if not named or id(sentence) in dated or named <= said.terms:
            continue
        own = stems(named)
        if named & metrics and any(named <= fact.terms for fact in amounts(evidence.related(named))):
            return True
        asked = named <= prompt.focus and not own <= _index(evidence)[1]
        if asked and any(own <= stems(fact.terms) for fact in amounts(evidence.facts)):
            return True
    return False
