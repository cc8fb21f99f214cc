"""Tables: which row and column a number stands in, and the unit that their headings give it."""

import re
from dataclasses import dataclass, field
from itertools import groupby

from harness.scoring.languages import any_of
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.units import Heading, read_heading
from harness.scoring.vocabulary import WORD, Vocabulary

Cell = tuple[int, int]
_PIPED = re.compile(r"[^|\t]*+[|\t]|[^|\t]++")
_SPACED = re.compile(r"(?:[^ ]| (?! ))++")
_COMMA = re.compile(r'("[^"]*+")|,(?! )')
_FIELD = r"(?![0-9]{3}\b)[^\s,{}|.]*+(?: [^\s,{}|.]++){0,3}+"
_CSV_HEAD = re.compile(rf"^{_FIELD}(?:,(?! ){_FIELD}){{1,200}}+ ?\n", re.MULTILINE)
_BRACKETED = re.compile(rf"[(\[]([^()\[\]\n]{{1,80}})[)\]]|{any_of('unit_label')} ?: ?([^|()\n]{{1,30}})")
_TRAILING = re.compile(rf"(?:, ?|{any_of('in_unit')})([^,()_]{{1,32}})$")
_PER_SHARE, _NOT_SCALED = (re.compile(any_of(key), re.IGNORECASE) for key in ("per_share", "not_scaled"))
_HUMP = re.compile("(?<=[a-z]{2})(?=[A-Z][A-Za-z])")
_ONLY_NUMBER = re.compile(r" *[-+]?[0-9][0-9.,]* *")
_RULE = re.compile(r"[-=:|+ ]{3,}")
_VALUE_START = re.compile(r" {0,8}[-+($€£₩¥△]{0,3} ?[0-9]")


@dataclass(slots=True)
class Row:
    """The cells of a table's line or of a record, and the headings that stand over each of them."""

    start: int
    end: int
    cells: list[Cell]
    columns: list[list[Cell]]
    label: list[Cell] = field(default_factory=list)
    """What names a record from outside, such as the key that it stands under."""
    header: bool = False


def with_pipes(text: str) -> str:
    """The text with the commas of its CSV tables as pipes: runs of lines with equally many, the first in words."""
    if not _CSV_HEAD.search(text):
        return text
    lines: list[str] = []
    for commas, group in groupby(text.split("\n"), lambda line: _piped(line).count("|") - line.count("|")):
        run = list(group)
        table = commas and len(run) > 1 and _CSV_HEAD.match(run[0] + "\n")
        lines += map(_piped, run) if table else run
    return "\n".join(lines)


def _piped(line: str) -> str:
    return _COMMA.sub(lambda match: match[1] or "|", line)


def cells(text: str, start: int, end: int) -> list[Cell]:
    """The cells of a table row or of a `label: value` line; none for prose."""
    line = text[start:end]
    if "|" in line or "\t" in line.strip():
        inner = start + (line.index("|") + 1 if line.lstrip().startswith("|") else 0)
        found = [
            (m.start(), m.end() - (m[0][-1] in "|\t")) for m in _PIPED.finditer(text, inner, start + len(line.rstrip()))
        ]
        return found if all(b - a < 200 for a, b in found) else []
    if len(line) > 160:
        return []
    if "  " in line.strip():
        found = [m.span() for m in _SPACED.finditer(text, start + len(line) - len(line.lstrip()), end) if m[0].strip()]
        if len(found) > 1 and all(b - a < 20 and _VALUE_START.match(text, a) for a, b in found[1:]):
            return found
    label, colon, value = line.partition(":")
    if colon and len(label) < 70 and len(value) < 32 and _VALUE_START.match(value):
        return [(start, start + len(label)), (start + len(label) + 1, end)]
    return []


def heading_in(text: str, vocabulary: Vocabulary, *, cell: bool) -> Heading | None:
    """The unit that a caption, a heading cell or a label such as revenue_usd_m declares."""
    marked = "(" in text or "[" in text or ":" in text
    options = [match[1] or match[2] for match in _BRACKETED.finditer(text)] if marked else []
    if len(text) < 120:
        bare = text.strip(" :.")
        bare = _HUMP.sub("_", bare).lower() if bare.isalpha() and bare[0].islower() and _HUMP.search(bare) else bare
        options += [trailing[1]] if (trailing := _TRAILING.search(bare)) else []
        options += [bare] if cell or bare == "%" else []
        parts = [part.upper() if len(part) == 3 and part != "pct" else part for part in bare.split("_")[1:]]
        options += [" ".join(parts[at:]) for at in range(len(parts))] + bare.split("_")[1:][-1:]
    options = [
        option
        for option in options
        if len(option.strip()) > 1
        or (option in "gsh" and text.endswith(f"_{option}"))
        or not option.strip().encode().isalpha()
        or (cell and option != text.strip())
    ]
    return next((heading for option in options if (heading := read_heading(option, vocabulary))), None)


@dataclass
class Tables:
    """Reads lines from top to bottom, keeping the caption and the column headings in force."""

    text: str
    vocabulary: Vocabulary
    caption: Heading | None = None
    headers: list[list[Cell]] = field(default_factory=list)
    filled: bool = False

    def reset(self) -> None:
        self.caption, self.headers, self.filled = None, [], False

    def read(self, start: int, end: int, quantities: list[Quantity], layout: str) -> Row | None:
        """Take in one line, and give its numbers the units of their headings."""
        line = self.text[start:end]
        if _RULE.fullmatch(line):
            return None
        row = cells(layout, start, end)
        if not row:
            caption = heading_in(line, self.vocabulary, cell=False) if len(line) < 300 else None
            if caption or (self.filled and len(line) > 80):
                self.reset()
                self.caption = caption
                for quantity in quantities if caption and _BRACKETED.search(line) else ():
                    bare = quantity.role != "year" and not (quantity.written or quantity.unit)
                    if caption and bare and _BRACKETED.search(self.text, start, quantity.start):
                        give_unit(quantity, caption, False, self.vocabulary)
            elif not line.strip() and self.filled:
                self.headers = []
            return None
        keyed = bool(self.headers) and bool(_ONLY_NUMBER.fullmatch(layout, *row[0]))
        values = [q for q in quantities if q.role != "name" and (q.start >= row[0][1] or (keyed and q.role != "year"))]
        years = all(q.role == "year" for q in values)
        if ":" not in self.text[row[0][1] : row[0][1] + 1] and years and (len(values) > 1 or not self.headers):
            return self._header(start, end, row)
        if not values and not self.filled:
            return self._header(start, end, row)
        self.filled = True
        columns = [[h[i + len(h) - len(row)] for h in self.headers if i + len(h) >= len(row)] for i in range(len(row))]
        self._apply(row, columns, values)
        return Row(start, end, row, columns)

    def read_record(self, row: Row, quantities: list[Quantity]) -> None:
        """Give the values of a record the units that their keys declare."""
        starts = {start: (end, keys) for (start, end), keys in zip(row.cells, row.columns, strict=True)}
        for quantity in quantities:
            end, keys = starts.get(quantity.start, (0, []))
            if end == quantity.end and quantity.role != "year":
                quantity.role, quantity.noun = "amount", ""
            for key in keys if quantity.role == "amount" else ():
                if heading := heading_in(self.text[slice(*key)], self.vocabulary, cell=False):
                    give_unit(quantity, heading, False, self.vocabulary)

    def _header(self, start: int, end: int, row: list[Cell]) -> Row:
        if self.filled:
            self.headers, self.filled = [], False
        self.headers = [*self.headers[-2:], row]
        headings = [heading_in(self.text[a:b], self.vocabulary, cell=True) for a, b in row]
        alone = sum(bool(self.text[a:b].strip()) for a, b in row) == 1
        self.caption = headings[0] or (alone and next(filter(None, headings), None)) or self.caption
        return Row(start, end, row, [[] for _ in row], header=True)

    def _apply(self, row: list[Cell], columns: list[list[Cell]], values: list[Quantity]) -> None:
        label = self.text[row[0][0] : row[0][1]]
        own = heading_in(label, self.vocabulary, cell=False)
        for a, b in row[1:4]:
            cell = self.text[a:b].strip()
            initial = len(cell) == 1 and cell.isupper()
            own = own or (read_heading(cell, self.vocabulary) if len(row) > 2 and not initial else None)
        at = 0
        for quantity in values:
            while at + 1 < len(row) and quantity.start >= row[at][1]:
                at += 1
            rest = self.text[row[at][0] : quantity.start] + self.text[quantity.end : row[at][1]]
            if quantity.sign == "(" and not rest.strip(" ()$€£₩¥%"):
                quantity.sign = "-"
            if (quantity.noun and not quantity.money) or (quantity.role == "year" and WORD.search(rest)):
                continue
            above = (heading_in(self.text[a:b], self.vocabulary, cell=True) for a, b in reversed(columns[at]))
            heading = own or next(filter(None, above), None)
            names = " ".join([label, *(self.text[a:b] for a, b in columns[at][-1:])])
            percent = self.caption and self.caption.unit and self.caption.unit.base == "%"
            if heading is None and (quantity.money or percent or not _NOT_SCALED.search(names)):
                heading = self.caption
            if quantity.role == "year" and (heading or len(row) > 2):
                quantity.role = "amount"
            if heading:
                give_unit(quantity, heading, bool(_PER_SHARE.search(label)) and not own, self.vocabulary)


def give_unit(quantity: Quantity, heading: Heading, per_share: bool, vocabulary: Vocabulary) -> None:
    if quantity.unit and not quantity.money:
        return
    if quantity.scale == 1 < heading.scale and not per_share and not quantity.written:
        quantity.scale, quantity.implied = heading.scale, True
        quantity.number, quantity.step = quantity.number * heading.scale, quantity.step * heading.scale
    if heading.unit and not quantity.unit:
        quantity.unit, quantity.size, quantity.implied = heading.unit.base, heading.unit.size, True
        quantity.money = quantity.unit in vocabulary.currencies
