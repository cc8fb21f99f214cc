"""The teacher that needs no model: answer a request with excerpts of the evidence, each sentence with its citation."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from harness.data.case import Case
from harness.data.notes.retrieval import search_terms
from harness.data.score import score_case
from harness.scoring import Vocabulary, read_documents, read_quantities, split_sentences
from harness.synthesis.prompts import computed_values, request_text

EXCERPT = 2
"""Sentences in an excerpt. They follow one another, so that 'it' and 'at that dose' keep their meaning."""
MOST_EXCERPTS, MOST_ROWS, MOST_COMPUTED = 3, 3, 6
MOST_WORDS = 60
"""A longer sentence is not quoted: it would be most of the answer."""
FIGURE, LEAD = 0.5, 2.0
"""What a figure, and opening its note, add to an excerpt's merit. A word of the request adds up to 1.

An opening gets nothing where it has no word of the request and a later sentence has.
"""

_OPENING = re.compile(r"[\s>*•-]*(?:\d+[.)] )?")
_CLOSING = re.compile(r"[.!?。:;,\s]*$")
_RULE = re.compile(r"[\s|:-]+")


@dataclass(frozen=True)
class Statement:
    """A sentence without its full stop, or a table's row."""

    text: str
    document: str | None
    terms: frozenset[str]
    has_figure: bool = True
    header: str = ""
    """Of a row: the lines of its table that name the columns."""

    def cited(self) -> str:
        return f"{self.text} [{self.document}]." if self.document else f"{self.text}."


Excerpt = Sequence[Statement]


def extractive_answer(case: Case, vocabulary: Vocabulary | None = None) -> str | None:
    """The excerpts that bear most on the request, then the computed values. None if the scorer accepts no answer.

    Where the whole would recite the evidence, sentences are taken off its end.
    """

    def outcome(text: str) -> str:
        return score_case(replace(case, output=text, reference=None, finish_reason="stop"), vocabulary).outcome

    def is_sound(part: Excerpt) -> bool:
        return outcome(_written(part)) != "faulty"

    offered = statements(case, vocabulary)
    parts = _excerpts(offered, search_terms(request_text(case)), is_sound)
    computed = [_computed(*pair, offered) for pair in computed_values(case)[:MOST_COMPUTED] if parts]
    computed = [statement for statement in computed if is_sound([statement])]
    while parts:
        if (text := _laid_out([*parts, computed], case.sections)) and outcome(text) == "usable":
            return text
        longer = [at for at, part in enumerate(parts) if len(part) > 1]
        at = longer[-1] if longer else len(parts) - 1
        parts[at : at + 1] = filter(None, [parts[at][:-1]])
    return None


def statements(case: Case, vocabulary: Vocabulary | None = None) -> list[Statement]:
    """What the documents state, in their order. Headings, code and fragments are left out."""
    documents = read_documents(case.evidence, case.markers)
    texts: list[tuple[str | None, str]] = [(d.id, case.evidence[d.body : d.end]) for d in documents if d.id]
    return [
        Statement(text, name, frozenset(search_terms(text)), bool(read_quantities(text, vocabulary)), header)
        for name, body in texts or [(None, case.evidence)]
        for text, header in _sentences(body)
    ]


def _sentences(body: str) -> Iterator[tuple[str, str]]:
    """Each statement's text, with its table's header."""
    header = ""
    for span in split_sentences(re.sub(r"(?s)```.*?(?:```|$)", "", body)):
        line = " ".join(_OPENING.sub("", span.text, 1).split())
        if not line.startswith("|"):
            header = ""
            is_statement = not line.startswith("#") and not line.endswith((":", "?"))
            if is_statement and 2 < len(line.split()) <= MOST_WORDS:
                yield _CLOSING.sub("", line), ""
        elif not header:
            header = f"{line}\n{'|---' * (line.count('|') - 1)}|"
        elif not _RULE.fullmatch(line):
            yield line, header


def _excerpts(
    offered: Sequence[Statement], request: Sequence[str], is_sound: Callable[[Excerpt], bool]
) -> list[Excerpt]:
    """The best excerpt of each document that bears on the request, in their order. Long evidence gives more."""
    counts = Counter(term for statement in offered for term in statement.terms)
    match = {each: sum(counts[term] ** -0.5 for term in sorted(each.terms.intersection(request))) for each in offered}
    documents = [list(own) for _, own in groupby(offered, lambda statement: statement.document)]
    documents = [own for own in documents if any(match[each] for each in own)] or documents
    candidates: list[tuple[float, int, int, Excerpt]] = []
    for number, own in enumerate(documents):
        prose, rows = ([each for each in own if bool(each.header) == is_row] for is_row in (False, True))
        best = sorted(rows, key=lambda row: -match[row])[:MOST_ROWS]
        table = [row for row in rows if row in best and row.header == best[0].header]
        for at in range(max(len(prose) - EXCERPT + 1, 1)):
            excerpt = [*prose[:1], *table] if table and not at else prose[at : at + EXCERPT]
            leads = at == 0 and (any(match[each] for each in excerpt) or not any(match[each] for each in own))
            merit = sum(match[each] + FIGURE * each.has_figure for each in excerpt) + LEAD * leads
            candidates.append((merit, number, at, excerpt))
    wanted = min(max(len(documents), round(math.sqrt(len(offered)) / 2)), MOST_EXCERPTS)
    candidates.sort(key=lambda candidate: -candidate[0])
    firsts = {number: excerpt for _, number, _, excerpt in reversed(candidates)}
    candidates.sort(key=lambda candidate: firsts[candidate[1]] is not candidate[3])
    said: set[str] = set()

    def fresh() -> Iterator[tuple[int, int, Excerpt]]:
        for _, number, at, excerpt in candidates:
            if said.isdisjoint(texts := [each.text for each in excerpt]) and is_sound(excerpt):
                said.update(texts)
                yield number, at, excerpt

    def shortened(excerpt: Excerpt) -> Excerpt:
        """An excerpt after the first ends at its first figure, unless what follows answers the request better."""
        first, *rest = excerpt
        is_enough = first.has_figure and all(match[each] <= match[first] and not each.header for each in rest)
        return [first] if is_enough else excerpt

    chosen = [excerpt for *_, excerpt in sorted(islice(fresh(), wanted), key=lambda chosen: chosen[:2])]
    return [*chosen[:1], *map(shortened, chosen[1:])]


def _computed(label: str, value: str, offered: Sequence[Statement]) -> Statement:
    """A computed value, cited to the document that says most about it."""
    terms = frozenset(search_terms(label))
    nearest = max(offered, key=lambda each: len(terms & {*each.terms, *search_terms(each.header)}))
    return Statement(f"{label[:1].upper()}{label[1:]}: {value}", nearest.document, terms)


def _written(part: Excerpt) -> str:
    rows = [each for each in part if each.header]
    prose = " ".join(each.cited() for each in part if not each.header)
    return "\n".join([prose, "", rows[0].header, *(row.text for row in rows), ""]).lstrip() if rows else prose


def _laid_out(parts: Sequence[Excerpt], sections: Sequence[str]) -> str | None:
    """A line for each excerpt, so that a new citation is a new line. The last section takes what is left."""
    parts = [part for part in parts if part]
    while len(parts) < len(sections):
        at = next((at for at, part in enumerate(parts) if len(part) > 1 and not part[1].header), None)
        if at is None:
            return None
        parts[at : at + 1] = parts[at][:1], parts[at][1:]
    lines = [_written(part) for part in parts]
    for at, section in enumerate(sections):
        lines[at] = "\n" * bool(at) + f"## {section}\n{lines[at]}"
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
