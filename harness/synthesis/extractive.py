"""The teacher that needs no model: answer a request with the evidence's own statements, each with its citation."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, islice

from harness.data.case import Case
from harness.data.notes.retrieval import search_terms
from harness.data.score import score_case
from harness.scoring import Vocabulary, read_documents, read_quantities, split_sentences
from harness.synthesis.prompts import computed_values, request_text

MOST_STATEMENTS, MOST_ROWS = 6, 3
MOST_COPIED = 0.72
"""The share of the evidence that an answer may quote. A model overshoots its targets, and must not recite."""
MOST_WORDS = 60
"""A longer sentence is not quoted: it would be most of the answer."""
FIGURE, LEAD = 1.0, 3.0
"""What a figure, and the first place in a note, add to relevance. A word of the request adds up to 1."""

_OPENING = re.compile(r"[\s>*•-]*(?:\d+[.)] )?")
_CLOSING = re.compile(r"[.!?。:;,\s]*$")
_RULE = re.compile(r"[\s|:-]+")
_UNIT = re.compile(r"(.*\S) ?\(([^()]{1,12})\)")


@dataclass(frozen=True)
class Statement:
    """A sentence or a table's row, without its full stop."""

    text: str
    document: str | None
    place: int
    """How many statements stand before it in its document; -1 for a computed value."""
    terms: frozenset[str]
    has_figure: bool
    in_table: bool = False

    def cited(self) -> str:
        return f"{self.text} [{self.document}]." if self.document else f"{self.text}."


def extractive_answer(case: Case, vocabulary: Vocabulary | None = None) -> str | None:
    """The statements that bear most on the request, note by note. None if the scorer accepts none.

    With sections, the first gets the opening statement and the others share the rest.
    """

    def is_sound(statement: Statement) -> bool:
        alone = replace(case, output=statement.cited(), reference=None, finish_reason="stop")
        return not score_case(alone, vocabulary).faulty

    offered = statements(case, vocabulary)
    documents = list(dict.fromkeys(statement.document for statement in offered))
    most = max(len(case.sections), min(MOST_STATEMENTS, round(1.5 * math.sqrt(len(offered)))))
    room = MOST_COPIED * sum(len(statement.text) for statement in offered)
    ranked = _ranked(offered, search_terms(request_text(case)))
    chosen = list(islice(filter(is_sound, (each for each in ranked if each.in_table)), MOST_ROWS))
    tabled, rows = {each.document for each in chosen}, len(chosen)
    room -= sum(len(each.text) for each in chosen) / 2
    for statement in (each for each in ranked if not each.in_table):
        if len(chosen) - rows >= most - len(tabled):
            break
        is_covered = statement.document in tabled and any(
            each.document == statement.document and not each.in_table for each in chosen
        )
        fits = len(statement.text) <= room and not (is_covered and len(documents) > 1)
        if (fits or len(chosen) < max(len(case.sections), 1)) and is_sound(statement):
            chosen.append(statement)
            room -= len(statement.text)
    if len(chosen) < max(len(case.sections), 1):
        return None
    chosen.sort(key=lambda statement: (documents.index(statement.document), statement.place))
    computed = (_computed(label, value, offered) for label, value in computed_values(case)[:MOST_STATEMENTS])
    return _laid_out([*chosen, *filter(is_sound, computed)], case.sections)


def statements(case: Case, vocabulary: Vocabulary | None = None) -> list[Statement]:
    """What the documents state, in their order. Headings, code and fragments are left out."""
    documents = read_documents(case.evidence, case.markers)
    texts: list[tuple[str | None, str]] = [
        (each.id, case.evidence[each.body : each.end]) for each in documents if each.id
    ]
    return [
        Statement(text, name, place, frozenset(search_terms(text)), bool(read_quantities(text, vocabulary)), in_table)
        for name, body in texts or [(None, case.evidence)]
        for place, (text, in_table) in enumerate(_sentences(body))
    ]


def has_table(case: Case) -> bool:
    return "\n|" in case.evidence


def _sentences(body: str) -> Iterator[tuple[str, bool]]:
    """Each statement, and whether it is a table's row."""
    header: list[str] = []
    for span in split_sentences(re.sub(r"(?s)```.*?(?:```|$)", "", body)):
        line = " ".join(_OPENING.sub("", span.text, 1).split())
        if not line.startswith("|"):
            header = []
            is_statement = not line.startswith("#") and not line.endswith((":", "?"))
            if is_statement and 2 < len(line.split()) <= MOST_WORDS:
                yield _CLOSING.sub("", line), False
        elif not _RULE.fullmatch(line):
            cells = [cell.strip() for cell in line.strip("|").split("|")]
            if header and len(cells) > 1:
                yield _row(header, cells), True
            header = header or cells


def _row(header: Sequence[str], cells: Sequence[str]) -> str:
    """Under 'Batch | Assay | Yield (kg)', the row 'C | 99.3% | 47' is 'C: assay 99.3%, yield 47 kg'."""

    def named(column: str, cell: str) -> str:
        with_unit = _UNIT.fullmatch(column) if cell[-1:].isdigit() else None
        return f"{with_unit[1]} {cell} {with_unit[2]}" if with_unit else f"{column} {cell}".strip()

    values = [named(column, cell) for column, cell in zip(header[1:], cells[1:], strict=False) if cell]
    return (
        f"{cells[0]}: {', '.join(value[0].lower() + value[1:] if value[:2].istitle() else value for value in values)}"
    )


def _computed(label: str, value: str, offered: Sequence[Statement]) -> Statement:
    """A computed value, cited to the document that says most about it."""
    terms = frozenset(search_terms(label))
    nearest = max(offered, key=lambda statement: len(statement.terms & terms))
    text = f"{label[:1].upper()}{label[1:]}: {value}"
    return Statement(text, nearest.document, -1, terms, True)


def _ranked(offered: Sequence[Statement], request: Sequence[str]) -> list[Statement]:
    """The best statement of each document that bears on the request, then each one's second, then all the others."""
    counts = Counter(term for statement in offered for term in statement.terms)
    matches = {each: sum(counts[term] ** -0.5 for term in sorted(each.terms.intersection(request))) for each in offered}
    relevant = {statement.document for statement in offered if matches[statement]}
    candidates = [statement for statement in offered if statement.document in relevant or not relevant]
    candidates.sort(key=lambda each: -(matches[each] + FIGURE * each.has_figure + LEAD / (1 + each.place)))
    ranks: Counter[str | None] = Counter()
    turns, documents = {}, list(dict.fromkeys(statement.document for statement in offered))
    for statement in {each.text: each for each in candidates}.values():
        rank = min(ranks[statement.document], 2)
        turns[statement] = rank, documents.index(statement.document) if rank == 1 else 0
        ranks[statement.document] += 1
    return sorted(turns, key=turns.__getitem__)


def _laid_out(chosen: Sequence[Statement], sections: Sequence[str]) -> str:
    """A line for each document's statements, so that a change of citation is always a change of line."""

    def lines(part: Sequence[Statement]) -> str:
        by_document = groupby(part, lambda statement: statement.place < 0 or statement.document)
        return "\n".join(" ".join(statement.cited() for statement in own) for _, own in by_document)

    if not sections:
        return lines(chosen)
    others = max(len(sections) - 1, 1)
    ends = [1 + (len(chosen) - 1) * number // others for number in range(len(sections) - 1)]
    parts = [chosen[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True)]
    return "\n\n".join(f"## {section}\n{lines(part)}" for section, part in zip(sections, parts, strict=True))
