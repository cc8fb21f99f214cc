"""The decision on a rank, such as 'Bergen is second in sales', that a table can settle."""

import re
from collections.abc import Iterator

from harness.scoring.findings import Check
from harness.scoring.languages import any_of
from harness.scoring.match.alignment import Aligner
from harness.scoring.parse.facts import Fact, Sentence
from harness.scoring.parse.numerals import ORDINALS

_RANK = re.compile(f"{any_of('rank_before')}({'|'.join(ORDINALS)})(?={any_of('rank_after')})")


def check_ranks(sentence: Sentence, aligner: Aligner) -> Iterator[Check]:
    """A rank holds in its whole column or among rows of the same group, counted from either end."""
    evidence, cells = aligner.evidence, aligner.evidence.cells
    for match in _RANK.finditer(aligner.passage.rest, sentence.start, sentence.end):
        rank, cell = ORDINALS[match[1]], _ranked_cell(sentence, match.start(1), aligner)
        if cell is None or str(rank) in evidence.ordinals or cells.has_rank(cell, rank):
            continue
        span = aligner.passage.plain.span(*match.span(1))
        reason = f"in its column, {cell.quantity.text} does not have this rank"
        yield Check(
            "number", "L2", span.start, span.end, span.text, f"rank {rank}", reason, evidence.span(cell.quantity)
        )


def _ranked_cell(sentence: Sentence, at: int, aligner: Aligner) -> Fact | None:
    """The cell of the row named before a rank, in the first column that is named after it."""
    cells = aligner.evidence.cells
    tokens = [token for clause in sentence.clauses[:8] for token in clause.tokens if token.word.terms]
    rows = cells.rows_named(term for token in tokens if token.start < at for term in token.word.terms)
    own = frozenset(term for term, share in rows.items() if share == 1)
    row = [fact for fact in aligner.evidence.related(own) if fact.clause.row & own]
    if len({id(fact.sentence) for fact in row}) != 1:
        return None
    for token in (token for token in tokens if token.start > at):
        if named := [fact for fact in row if not fact.clause.column.isdisjoint(cells.headings(token.word))]:
            return min(named, key=lambda fact: len(fact.clause.column))
    return None
