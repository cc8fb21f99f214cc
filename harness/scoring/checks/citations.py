"""The decision on each citation: whether it names a supplied document, and whether that document bears it out."""

from collections.abc import Sequence

from harness.scoring.findings import Check, Kind
from harness.scoring.languages import language_of
from harness.scoring.match.evidence import STEM, Evidence
from harness.scoring.parse.citations import Citation
from harness.scoring.parse.dates import Date
from harness.scoring.parse.facts import Fact, Sentence, amounts
from harness.scoring.parse.passage import Passage

_MOST = 500
"""The most documents or dates that are compared with one citation, which keeps the time linear."""


def check_citations(
    passage: Passage,
    sentence: Sentence,
    citations: list[Citation],
    facts: list[Fact],
    checks: list[Check],
    evidence: Evidence,
) -> list[Check]:
    """Judge the citations of one sentence. `checks` are those of its numbers: each is pointed at the cited document."""
    if not citations:
        return []
    found = []
    numbers = {check.start: check for check in checks if check.subject == "number" and not check.kind}
    for start, end, group in _scopes(passage, sentence, citations):
        names = (name for each in group if each.document for name in evidence.layout.all_named(each.name))
        cited = list(dict.fromkeys(names))
        inside = [fact for fact in amounts(facts) if start <= fact.quantity.start < end]
        stated, terms = [], _terms(sentence, start, end)
        for fact in inside:
            if check := numbers.get(passage.plain.span(fact.quantity.start, fact.quantity.end).start):
                stated.append(fact)
                _point_at(check, fact, cited, evidence)
        fault = _misplaced(stated, cited, evidence) if inside else _unfounded(passage, sentence, terms, cited, evidence)
        fault = fault or _computed_elsewhere(stated, terms, cited, evidence)
        fault = fault or _misdated(passage, sentence, start, end, cited, evidence)
        for citation in group:
            if fault and all(each.document for each in group):
                found.append(_check(passage, citation, "citation", *fault, evidence))
            else:
                meant = None if citation.document else _holder(stated, terms, evidence)
                found.append(check_id(passage, citation, evidence, meant))
    return found


def _point_at(check: Check, fact: Fact, cited: list[str], evidence: Evidence) -> None:
    """Where several documents have a value, its source is the one that is cited."""
    spans = [evidence.documents[name] for name in cited]
    if check.source and spans and not any(span.start <= check.source.start < span.end for span in spans):
        own = (each for each in evidence.supporters(fact.quantity, fact.terms) if each.sentence.document in cited)
        check.source = next((evidence.span(each.quantity) for each in own), check.source)


def check_id(passage: Passage, citation: Citation, evidence: Evidence, meant: str | None = None) -> Check:
    """Judge only whether a citation names a supplied document. `meant` is the one that its sentence rests on."""
    if citation.document:
        return _check(passage, citation, None, "this id was supplied", citation.document, evidence)
    if not evidence.documents and evidence.layout.mentions(citation.name):
        return _check(passage, citation, None, "the evidence has this id", None, evidence)
    source = meant or evidence.layout.nearest(citation.name)
    reason = "this id was not supplied"
    if evidence.layout.resolve(citation.name):
        reason = "this marker lacks a bracket"
    elif source:
        reason += f"; {'the sentence rests on' if meant else 'the nearest is'} [{source}]"
    return _check(passage, citation, "citation", reason, source, evidence)


def _check(
    passage: Passage, citation: Citation, kind: Kind | None, reason: str, source: str | None, evidence: Evidence
) -> Check:
    span, reading = passage.plain.span(citation.start, citation.end), f"[{citation.document or citation.name}]"
    opening = evidence.layout.opening(source) if source else None
    return Check("citation", kind, span.start, span.end, span.text, reading, reason, opening)


def _scopes(passage: Passage, sentence: Sentence, citations: list[Citation]) -> list[tuple[int, int, list[Citation]]]:
    """Citations that stand together, each group with the part of the sentence that it vouches for.

    That is the part since the group before. Where a citation leads its claim, all vouch for the whole sentence.
    """
    marks = [token.start for clause in sentence.clauses for token in clause.tokens if token.word.terms or token.mention]
    if not marks or citations[0].start < min(marks) or any(each.running for each in citations):
        return [(sentence.start, sentence.end, citations)]
    groups = [[citations[0]]]
    for citation in citations[1:]:
        if any(groups[-1][-1].marker[1] <= mark < citation.start for mark in marks):
            groups.append([])
        groups[-1].append(citation)
    ends = [group[-1].end for group in groups]
    numbers = [quantity.start for clause in sentence.clauses for quantity in clause.quantities]
    if numbers and ends[0] <= min(numbers) and ends[-1] <= max(numbers):
        return [(sentence.start, sentence.end, citations)]
    return list(zip([sentence.start, *ends], ends, groups, strict=False))


def _terms(sentence: Sentence, start: int, end: int) -> set[str]:
    tokens = (token for clause in sentence.clauses for token in clause.tokens if start <= token.start < end)
    return {term[:STEM] for token in tokens if "place" not in token.word.cues for term in token.word.terms}


def _misplaced(stated: list[Fact], cited: list[str], evidence: Evidence) -> tuple[str, str | None] | None:
    """Why the cited documents do not hold a number, and which does."""
    for fact in stated if cited else ():
        holders = _holders([fact], evidence)
        allowed = (None, *cited)
        if holders and not any(name in holders or evidence.holds(name, fact.quantity) for name in allowed):
            holder = _holder(stated, {term[:STEM] for term in fact.terms}, evidence) or holders[0]
            return f"{fact.quantity.text} is in [{holder}], not in the cited [{', '.join(cited)}]", holder
    return None


def _computed_elsewhere(
    stated: list[Fact], terms: set[str], cited: list[str], evidence: Evidence
) -> tuple[str, str | None] | None:
    """Why computed values, which stand in no document, are not the cited ones': another has over twice the words."""
    sources = [source for fact in stated for source in evidence.supporters(fact.quantity, fact.terms)]
    if not (cited and sources) or len(evidence.stems) > _MOST or any(each.sentence.document for each in sources):
        return None
    terms = terms.union(term[:STEM] for source in sources for term in source.sentence.terms)
    own = len(terms & set().union(*(evidence.stems.get(name, ()) for name in cited)))
    holder = max(evidence.documents, key=lambda name: len(terms & evidence.stems[name]))
    if len(terms & evidence.stems[holder]) <= 2 * own:
        return None
    return f"{stated[0].quantity.text} is computed from [{holder}], not from the cited [{', '.join(cited)}]", holder


def _misdated(
    passage: Passage, sentence: Sentence, start: int, end: int, cited: list[str], evidence: Evidence
) -> tuple[str, str | None] | None:
    """Why the cited documents do not hold a month of some year, and which does."""
    tokens = (token for clause in sentence.clauses for token in clause.tokens)
    for token in tokens if cited and len(evidence.dates) <= _MOST else ():
        date = token.mention
        if isinstance(date, Date) and date.year and date.month and start <= date.start < end:
            fitting = [evidence.layout.at(each.start) for each in evidence.dates if not each.differs(date)]
            source = evidence.find_date(date)
            holder = source and evidence.layout.at(source.start)
            if holder and not {holder, *fitting}.intersection((None, *cited)):
                text = passage.plain.text[date.start : date.end]
                return f"{text} is in [{holder}], not in the cited [{', '.join(cited)}]", holder
    return None


def _unfounded(
    passage: Passage, sentence: Sentence, terms: set[str], cited: list[str], evidence: Evidence
) -> tuple[str, str | None] | None:
    """Why the cited documents do not bear out words with no number: they have few, or another has far more."""
    if not cited or len(terms) < 2 or sentence.heading:
        return None
    words = evidence.stems
    own = len(terms & set().union(*(words.get(name, ()) for name in cited)))
    holder = _holder([], terms, evidence)
    if holder and holder not in cited and len(terms & words[holder]) >= max(2 * own, own + 2):
        return f"these words are in [{holder}], not in the cited [{', '.join(cited)}]", holder
    own = max(own, len(terms & words.get(None, set())))
    if len(terms) < 3 or 4 * own > len(terms) or any("negation" in c.cues or c.quantities for c in sentence.clauses):
        return None
    if language_of(passage.plain.text[sentence.start : sentence.end]) != language_of(evidence.documents[cited[0]].text):
        return None
    return f"the cited [{', '.join(cited)}] has {'few' if own else 'none'} of these words", None


def _holder(stated: Sequence[Fact], terms: set[str], evidence: Evidence) -> str | None:
    """The document with all of these numbers and most of these words."""
    words = evidence.stems
    quantities = [fact.quantity for fact in stated if not evidence.holds(None, fact.quantity)]
    names = filter(None, words if len(words) <= _MOST else _holders(stated, evidence))
    for name in sorted(names, key=lambda name: -len(terms & words[name]))[:16]:
        enough = quantities or 2 * len(terms & words[name]) > len(terms)
        if enough and all(evidence.holds(name, each) for each in quantities):
            return name
    return None


def _holders(stated: Sequence[Fact], evidence: Evidence) -> list[str | None]:
    return [source.sentence.document for fact in stated for source in evidence.supporters(fact.quantity, fact.terms)]


def holder_of(passage: Passage, evidence: Evidence) -> str | None:
    """The document that has all of a passage's numbers, and its words."""
    terms = {term[:STEM] for sentence in passage.sentences for term in sentence.terms}
    name = _holder(amounts(passage.facts), terms, evidence)
    return name if name and terms & evidence.stems[name] else None
