"""Score one answer against its evidence."""

import re
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Literal

from harness.scoring.checks.citations import check_citations, check_id, holder_of
from harness.scoring.checks.dates import check_dates
from harness.scoring.checks.form import check_repetition, check_sections, form_check, says_nothing
from harness.scoring.checks.identifiers import check_identifiers
from harness.scoring.checks.names import check_names
from harness.scoring.checks.numbers import check_sentence
from harness.scoring.findings import Check, Score, Statement
from harness.scoring.languages import unread_language
from harness.scoring.match.alignment import Aligner
from harness.scoring.match.evidence import Evidence, read_evidence
from harness.scoring.match.hints import group_digits
from harness.scoring.match.values import Values
from harness.scoring.parse.citations import Citation, quotations, read_citations
from harness.scoring.parse.facts import Fact, Sentence, amounts
from harness.scoring.parse.passage import Passage, read_passage
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.text import Plain, fold
from harness.scoring.vocabulary import Vocabulary, built_in

_UNFINISHED = re.compile(r"(?:[.,][0-9]{0,2})?(?: ?(?:[^\W\dA-Z]|[/-]){0,7})? *")


def score_text(
    output: str,
    evidence: str,
    *,
    reference: str | None = None,
    sections: Sequence[str] = (),
    finish_reason: str | None = None,
    vocabulary: Vocabulary | None = None,
    markers: Sequence[str] = (),
    grounded: bool = True,
    request: str = "",
) -> Score:
    """Check every number, date, claim, name and citation of `output`.

    `markers` are a task's own block markers. `request` is the rest of the prompt, whose names the answer may use.
    """
    source = read_evidence(evidence, vocabulary, markers)
    passage, citations = read_answer(output, source)
    plain = passage.plain
    checks = [*check_dates(passage, source), *check_identifiers(passage, source)]
    unread = unread_language(plain.text) or source.unread_language
    if not unread:
        checks += check_names(passage, source, "\n".join([request, *sections]).strip())
    aligner = Aligner(passage, source)
    wanted = read_answer(reference, source)[0] if reference else None
    known = source.terms.union(*(sentence.terms for sentence in wanted.sentences)) if wanted else source.terms
    starts, statements = [citation.start for citation in citations], []
    for sentence in passage.sentences:
        cited = citations[bisect_left(starts, sentence.start) : bisect_left(starts, sentence.end)]
        found = list(check_sentence(sentence, aligner))
        found += check_citations(passage, sentence, cited, sentence.facts, found, source)
        checks += found
        if not sentence.heading:
            statements.append(_statement(plain, sentence, cited, found, known, source))
    inside = {check.start for check in checks if check.subject == "citation"}
    checks += [check_id(passage, c, source) for c in citations if plain.span(c.start, c.end).start not in inside]
    checks = [check for check in checks if check.subject != "claim"] if unread else checks
    checks = _with_form(passage, checks, sections, finish_reason)
    checks.sort(key=lambda check: (check.start, check.end))
    coverage = _coverage(passage.facts, _wanted_figures(wanted, source, grounded) if wanted else source.amounts)
    resolved = sum(statement.resolves for statement in statements)
    return Score(
        tuple(checks), source.condition, coverage, len(statements), resolved, tuple(statements), unread_language=unread
    )


@lru_cache(maxsize=4)
def read_answer(output: str, evidence: Evidence) -> tuple[Passage, list[Citation]]:
    plain = fold(output)
    plain = replace(plain, text=group_digits(plain.text))
    citations = read_citations(plain.text, evidence.layout)
    return read_passage(plain, evidence.vocabulary, [each.marker for each in citations]), citations


def _statement(
    plain: Plain,
    sentence: Sentence,
    citations: list[Citation],
    checks: list[Check],
    known: frozenset[str],
    evidence: Evidence,
) -> Statement:
    span = plain.span(sentence.start, sentence.end)
    documents = tuple(dict.fromkeys(citation.document for citation in citations if citation.document))
    sound = all(citation.document for citation in citations) and all(check.kind != "citation" for check in checks)
    said = plain.text[sentence.start : sentence.end]
    quoted = ('"' in said or "「" in said) and any(evidence.quotes(quotation) for quotation in quotations(said))
    foreign = len(sentence.terms) >= 3 and 4 * len(sentence.terms & known) <= len(sentence.terms)
    foreign = foreign and all(check.subject == "citation" for check in checks)
    foreign = foreign and not any("negation" in clause.cues for clause in sentence.clauses)
    return Statement(span.start, span.end, span.text, documents, sound and bool(documents or quoted), foreign)


def _with_form(
    passage: Passage, checks: list[Check], sections: Sequence[str], finish_reason: str | None
) -> list[Check]:
    """Add the faults of form. A number or marker that the end of the text cut short is not held against it."""
    plain = passage.plain
    end = len(plain.text.rstrip())
    cut = [check for check in checks if check.kind and _cut_short(passage, check, finish_reason)]
    if cut:
        checks = [check for check in checks if check not in cut]
        start, stop = min(check.start for check in cut), max(check.end for check in cut)
        text = plain.given[start:stop]
        checks.append(Check("form", "truncated", start, stop, text, "truncated", "the text stops inside this", None))
    elif finish_reason == "length":
        checks.append(form_check(plain, "truncated", end, end, "truncated", "the answer hit the length limit"))
    if says_nothing(plain):
        checks.append(form_check(plain, "empty", 0, end, "empty", "the answer says nothing"))
    if sections:
        checks += check_sections(plain, sections)
    if loop := check_repetition(passage, finish_reason):
        checks.append(loop)
    return checks


def _cut_short(passage: Passage, check: Check, finish_reason: str | None) -> bool:
    """Whether the text ends inside this span. With no finish reason, only prose that stops mid-sentence counts."""
    given = passage.plain.given
    if check.subject == "citation":
        unclosed = check.text[0] in "[(" and check.text[-1] not in "])" and len(given[check.end :].strip()) < 2
        return unclosed and finish_reason in ("length", "loop")
    if check.subject == "claim" or check.text.endswith(("%", "illion")) or len(given) - check.end > 12:
        return False
    rest = given[check.end :]
    if finish_reason in ("length", "loop"):
        return (
            bool(_UNFINISHED.fullmatch(rest)) and (check.text[-1].isdigit() or not rest) and not rest.startswith(". ")
        )
    line = given[max(0, check.start - 400) : check.start].rpartition("\n")[2]
    return finish_reason is None and rest in ("", ",") and check.text[-1].isdigit() and line.count(". ") > 1


def _wanted_figures(reference: Passage, evidence: Evidence, grounded: bool) -> Values:
    """The reference's figures that the evidence has, since any other is a fault. A calculation wants them all."""
    figures = amounts(reference.facts)
    return Values([fact for fact in figures if not grounded or evidence.supporters(fact.quantity, fact.terms)])


def _coverage(stated: list[Fact], values: Values) -> float | None:
    """The share of the distinct wanted values that the answer states, exactly or rounded."""
    if not values.facts:
        return None

    def key(fact: Fact) -> tuple[object, ...]:
        return fact.quantity.value, fact.quantity.unit

    distinct = {(key(fact), fact.quantity.step): fact for fact in stated if fact.quantity.role != "hint"}
    covered = {key(source) for fact in distinct.values() for source in values.closest(fact.quantity)}
    return len(covered) / len({key(fact) for fact in values.facts})


def read_quantities(text: str, vocabulary: Vocabulary | None = None) -> list[Quantity]:
    """The quantities that a text states, with spans into it. Names, years, dates and citations are left out."""
    passage = read_answer(text, read_evidence("", vocabulary or built_in()))[0]
    spans = [(fact.quantity, passage.plain.span(fact.quantity.start, fact.quantity.end)) for fact in passage.facts]
    return [replace(q, start=span.start, end=span.end, text=span.text) for q, span in spans if q.role == "amount"]


def condition(evidence: str) -> Literal["S0", "S1"]:
    """S1 where the evidence holds an absolute quantity, and S0 where it holds none."""
    return read_evidence(evidence).condition


def supporting_document(sentence: str, evidence: Evidence, request: str = "") -> str | None:
    """The id of the document that bears a sentence out: it has all of its numbers and dates, and most of its words."""
    document = holder_of(read_answer(sentence, evidence)[0], evidence)
    sound = document and not score_text(sentence, evidence.text, vocabulary=evidence.vocabulary, request=request).faulty
    return document if sound else None
