"""Which rows and columns of the evidence's tables the words of an answer name."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache

from harness.scoring.parse.facts import Fact
from harness.scoring.vocabulary import Word

Share = Callable[[Fact], float]
_LONGEST_ABBREVIATION = 5
_SURE_ENOUGH = 0.6


class Cells:
    """The names of all rows and columns. A term that many of them share says little about which one is meant."""

    def __init__(self, facts: Sequence[Fact]) -> None:
        self._facts = facts
        rows = {(fact.clause.row, fact.clause.row_start) for fact in facts}
        self._rows = Counter(term for name, _ in rows for term in name)
        self._columns = Counter(term for name in {fact.clause.column for fact in facts} for term in name)
        self._short: dict[str, list[str]] = {}
        for term in sorted(self._columns):
            if len(term) <= _LONGEST_ABBREVIATION and term.isascii():
                self._short.setdefault(term[0], []).append(term)

    def __bool__(self) -> bool:
        return bool(self._rows or self._columns)

    def rows_named(self, *scopes: Iterable[str]) -> dict[str, float]:
        """The terms that name rows, in the first of these scopes that has any, each with how far it picks one out."""
        named = ({term: 1 / self._rows[term] for term in scope if term in self._rows} for scope in scopes)
        return next(filter(None, named), {})

    def columns_named(self, stated: Fact) -> dict[str, float]:
        """The terms that name columns, in full or abbreviated. What a number counts comes before its other words."""
        quantity, unit = stated.quantity, stated.quantity.written.lower()
        if quantity.role != "amount" and not (quantity.noun or unit or quantity.number == 1):
            return {}
        counted = [word for word in stated.trail if self._rows.keys().isdisjoint(word.terms)]
        close = {term for word in (*counted, Word(unit, unit)) for term in self.headings(word)}
        close |= {"".join(word.text[:1] for word in stated.trail[:2])} & self._columns.keys()
        if close or quantity.role != "amount":
            return dict.fromkeys(close, 1)
        words = [t.word for t in stated.clause.tokens[:40] if t.word.terms and stated.terms.issuperset(t.word.terms)]
        words = [word for word in words if self._rows.keys().isdisjoint(word.terms)]
        loose = {term for word in words for term in self.headings(word) if len(term) > 2}
        initials = "".join(word.text[:1] for word in words)
        loose |= {term for letter in initials for term in self._short.get(letter, ()) if term[2:] and term in initials}
        return dict.fromkeys(loose | (stated.terms & self._columns.keys()), 1)

    def has_rank(self, cell: Fact, rank: int) -> bool:
        """Whether a cell may take this place in its column, or its row has the place in a column of ranks."""
        for own in cell.sentence.facts:
            column = self._by_column[own.clause.column] if own.quantity.number == rank else []
            if sum(each.quantity.number == rank for each in column) == 1 and column[0].quantity.number == 1:
                return True
        table, value = cell.sentence.clauses[0].column, cell.quantity.value
        column = [each for each in self._by_column[cell.clause.column] if each.sentence.clauses[0].column == table]
        column = [each for each in column if "sum" not in each.sentence.clauses[0].cues]
        groups = [[each for each in column if term in each.clause.row] for term in cell.clause.row if len(term) > 1]
        for group in (column, *(group for group in groups if len(group) > 2)):
            above, below = (sum(sign * each.quantity.value > sign * value for each in group) for sign in (1, -1))
            if above < rank <= len(group) - below or below < rank <= len(group) - above:
                return True
        return False

    @cached_property
    def _by_column(self) -> dict[frozenset[str], list[Fact]]:
        found = defaultdict(list)
        for fact in self._facts:
            found[fact.clause.column].append(fact)
        return found

    def headings(self, word: Word) -> list[str]:
        """The terms of column headings that a word is, or is spelled out from: 'rebounds' for REB, 'FG' for FGM."""
        own = [term for term in word.terms if term in self._columns]
        return own or [term for term in self._short.get(word.key[:1], ())[:48] if _abbreviates(term, word.key)]


@lru_cache(maxsize=8192)
def _abbreviates(short: str, word: str) -> bool:
    """Whether `short` has the word's first letter and some of the others in order, or is a code that opens with it."""
    if len(word) == 2:
        return re.fullmatch(f"{re.escape(word)}[0-9]?[a-z]?", short) is not None
    letters = short.removesuffix("s") if len(short) > 2 else short
    return 1 < len(letters) < len(word) and re.match(".*".join(map(re.escape, letters)), word) is not None


def shares_named(facts: list[Fact], rows: dict[str, float], columns: dict[str, float]) -> tuple[Share, Share]:
    """How well these terms name a cell's row, and its column, beside the best named among `facts`."""

    def row(fact: Fact) -> float:
        return min(1, math.fsum(rows.get(term, 0) for term in fact.clause.row))

    def column(fact: Fact) -> float:
        named = len(fact.clause.column & columns.keys())
        return named and named - min(len(fact.clause.column) - named, 5) / 10

    best_row = max([_SURE_ENOUGH, *map(row, facts)]) if rows else _SURE_ENOUGH
    best_column = max([0.5, *map(column, facts)]) if columns else 0.5
    return lambda fact: (row(fact) / best_row) ** 2, lambda fact: column(fact) / best_column
