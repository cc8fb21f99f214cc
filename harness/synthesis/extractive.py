"""The teacher that needs no model: answer a request with excerpts of the evidence, each sentence with its citation."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product

from harness.data.case import Case
from harness.data.notes.retrieval import search_terms
from harness.data.score import score_case
from harness.scoring import Vocabulary, read_documents, read_quantities, split_sentences
from harness.scoring.checks.relevance import stems
from harness.scoring.checks.request import generic_terms
from harness.scoring.vocabulary import built_in
from harness.synthesis.prompts import computed_values, refers_back, subject_of

MOST_DOCUMENTS, MOST_STATEMENTS, MOST_ROWS, MOST_COMPUTED = 3, 6, 3, 6
MOST_WORDS = 60
"""A longer sentence is not quoted: it would be most of the answer."""
FIGURE = 0.25
"""What a figure adds to a statement's merit. A word of the request adds up to 1."""

_OPENING = re.compile(r"[\s>*•-]*(?:\d+[.)] )?")
_CLOSING = re.compile(r"[.!?。:;,\s]*$")
_RULE = re.compile(r"[\s|:-]+")


@dataclass(frozen=True)
class Statement:
    """A sentence without its full stop, or a table's row."""

    text: str
    document: str | None
    terms: frozenset[str]
    """The stems of its words, and of its table's header."""
    has_figure: bool = True
    header: str = ""
    """Of a row: the lines of its table that name the columns."""

    def cited(self) -> str:
        return f"{self.text} [{self.document}]." if self.document else f"{self.text}."


Excerpt = Sequence[Statement]


def extractive_answer(case: Case, vocabulary: Vocabulary | None = None) -> str | None:
    """The statements that answer the request, then the computed values. None if the scorer accepts no answer.

    A computed value is cited to its block, since the note that it came from would be a guess.
    Where the whole would recite the evidence, the statements that matter least are left out.
    """

    def outcome(text: str) -> str:
        return score_case(replace(case, output=text, reference=None, finish_reason="stop"), vocabulary).outcome

    def is_sound(part: Excerpt) -> bool:
        return outcome(_written(part)) != "faulty"

    offered = statements(case, vocabulary)
    asked = terms_in(subject_of(case)) - stems(generic_terms(vocabulary or built_in()))
    picks = _select(offered, asked, is_sound, opens=bool(case.sections))
    computed = [Statement(line[:1].upper() + line[1:], block, frozenset()) for block, line in computed_values(case)]
    computed = [statement for statement in computed[:MOST_COMPUTED] if is_sound([statement])]
    for values, count in product(range(len(computed), -1, -1), range(len(picks), 0, -1)):
        chosen = {each for pick in picks[:count] for each in pick}
        parts = _by_document([each for each in dict.fromkeys(offered) if each in chosen])
        if (text := _laid_out([*parts, computed[:values]], case.sections)) and outcome(text) == "usable":
            return text
    return None


def terms_in(text: str) -> frozenset[str]:
    return frozenset(stems(search_terms(text)))


def statements(case: Case, vocabulary: Vocabulary | None = None) -> list[Statement]:
    """What the documents state, in their order. Headings, code and fragments are left out."""
    documents = read_documents(case.evidence, case.markers)
    texts: list[tuple[str | None, str]] = [(d.id, case.evidence[d.body : d.end]) for d in documents if d.id]
    return [
        Statement(text, name, terms_in(f"{header} {text}"), bool(read_quantities(text, vocabulary)), header)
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


def _by_document(offered: Sequence[Statement]) -> list[list[Statement]]:
    return [list(own) for _, own in groupby(offered, lambda statement: statement.document)]


def _select(
    offered: Sequence[Statement], asked: frozenset[str], is_sound: Callable[[Excerpt], bool], *, opens: bool
) -> list[Excerpt]:
    """What to quote from the documents that bear on the request, the most needed first.

    That is the statements with the request's words, and then each document's opening with its table or a figure. A
    request that singles out nothing gets more figures from long evidence. An answer that `opens` with a summary has
    the first opening before all else; any other leaves out an opening that has no word of the request.
    """
    counts = Counter(term for statement in offered for term in statement.terms)
    unanswered, picks, chosen = set(asked), list[Excerpt](), dict[str, Statement]()

    def match(terms: frozenset[str]) -> float:
        return sum(counts[term] ** -0.5 for term in sorted(terms & unanswered))

    everything = _by_document(offered)
    bearing = [match(frozenset().union(*(each.terms for each in own))) for own in everything]
    is_narrow = 2 * len(asked & counts.keys()) > len(asked)  # Or else a word in common is likely an accident.
    best = sorted(range(len(everything)), key=lambda at: -bearing[at])[:MOST_DOCUMENTS]
    documents = {everything[at][0].document: everything[at] for at in sorted(best) if bearing[at] or not is_narrow}
    pool = [each for own in documents.values() for each in own]

    def take(candidates: Iterable[Statement]) -> bool:
        """Pick the first that is new and sound."""
        for each in candidates:
            if each.text not in chosen and is_sound(pick := _in_context(each, documents[each.document], match)):
                picks.append(pick)
                chosen.update({other.text: other for other in pick})
                unanswered.difference_update(*(other.terms for other in pick))
                return True
        return False

    def has_room(most: float) -> bool:
        return len({each.header or each.text for each in chosen.values()}) < min(most, MOST_STATEMENTS)

    def openings(most: int) -> list[Statement]:
        firsts = [own[0] for own in documents.values()][:most]
        return [each for each in firsts if opens or each.terms & asked or not is_narrow]

    take(openings(opens))
    while is_narrow and has_room(MOST_STATEMENTS):
        answering = [each for each in pool if match(each.terms)]
        if not take(sorted(answering, key=lambda each: -match(each.terms) - FIGURE * each.has_figure)):
            break
    is_broad = all(each is documents[each.document][0] for each in chosen.values())
    pool.sort(key=lambda each: (not each.has_figure, not each.header))
    for opening in openings(MOST_DOCUMENTS):
        take([opening])
    for at, opening in enumerate(openings(MOST_DOCUMENTS)):
        later = [each for each in pool if each.document == opening.document and each.has_figure and each is not opening]
        take(each for each in later[:1] if each.header or not (at and opening.has_figure))
    while (is_broad or len(chosen) <= opens) and has_room(round(math.sqrt(len(offered)))):
        if not take(each for each in pool if each.has_figure or len(chosen) < 2):
            break
    return picks


def _in_context(statement: Statement, own: list[Statement], match: Callable[[frozenset[str]], float]) -> Excerpt:
    """With what it needs to be understood: the sentence that 'it' points to, or a row's table and opening."""
    prose = [each for each in own if not each.header]
    if statement.header:
        table = [each for each in own if each.header == statement.header]
        rows = sorted(table, key=lambda row: (row is not statement, -match(row.terms)))[:MOST_ROWS]
        return [*prose[:1], *(row for row in table if row in rows)]
    at = prose.index(statement)
    return prose[at - 1 : at + 1] if at and refers_back(statement.text) else [statement]


def _written(part: Excerpt) -> str:
    rows = [each for each in part if each.header]
    prose = " ".join(each.cited() for each in part if not each.header)
    tables = ("\n".join([header, *(row.text for row in own)]) for header, own in groupby(rows, lambda row: row.header))
    return "\n\n".join([prose, *tables]).lstrip() + "\n" * bool(rows)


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
