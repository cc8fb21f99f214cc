"""One reading of a text, the same for an answer and for its evidence."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from harness.scoring.languages import any_of
from harness.scoring.parse import text as texts
from harness.scoring.parse.clauses import MENTION, Clause, Token, split_clauses, tokenize
from harness.scoring.parse.dates import Date, read_dates
from harness.scoring.parse.documents import Document
from harness.scoring.parse.facts import Fact, Sentence, read_facts
from harness.scoring.parse.quantities import scan
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.records import json_rows, line_row
from harness.scoring.parse.tables import Cell, Row, Tables, with_pipes
from harness.scoring.parse.text import BLANK, LIST_MARK, Plain, blank
from harness.scoring.vocabulary import Vocabulary, Word

_ENDLESS = re.compile(r"(.{1,16}?)\1{200,}+", re.DOTALL)
_ADDRESS = re.compile(r"(?:https?://|www\.)[^\s)\]]++|\]\([^()\s]{1,300}+\)")
_CAPTION = re.compile(rf"[$€£] ?'?000s?\b|'000|{any_of('scale_caption')}")
_OUTLINE = re.compile(r"[ #]{0,8}[0-9]{1,2}(?:\.[0-9]{1,2}){0,3} (?=[^\W\d_a-z])[^0-9.:|]{2,40}$")
_RUN_IN = re.compile(
    r"(?<=[.,:;!?] )(?:\(?[0-9]{1,2}\)|[0-9]{1,2}\.)(?= [^\W\d_])|(?:(?<=and )|(?<=or ))[2-9]\)(?= )"
    r"|(?<= )\([1-9]\)(?= [^\W\d_]{2})"
)
_LATE = re.compile(r"[^0-9]{1,9}(?:1[3-9]|2[0-4]):[0-9]{1,2}")
_CAMEL = re.compile("[A-Z]?[a-z]{2,}")
_LABEL_CELLS = 3
_AFTER_STOP = re.compile(
    r"\.(?<=[a-z)]\.)(?<!No\.)(?<!vs\.)(?<!\b[A-Z][a-z]{2}\.)(?<!Sept\.)"
    r" {0,2}([0-9]{1,2}(?:[.)] ?|  ))(?=[A-Z][a-z]|(?<=  )[0-9])"
)


@dataclass(slots=True, eq=False)
class Passage:
    plain: Plain
    rest: str = ""
    """The text with its numbers, dates, citations and list marks blanked out."""
    sentences: list[Sentence] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    names: list[Quantity] = field(default_factory=list)
    dates: list[Date] = field(default_factory=list)
    years: list[Quantity] = field(default_factory=list)
    """Bare years, which may also be counts."""

    def wording(self, sentence: Sentence) -> str:
        """A sentence from its first word to its last, in lower case."""
        return self.plain.text[sentence.clauses[0].tokens[0].start : sentence.clauses[-1].tokens[-1].end].lower()

    @property
    def dated(self) -> list[Sentence]:
        """The sentences that have a date."""
        starts = [sentence.start for sentence in self.sentences]
        found = dict.fromkeys(bisect_right(starts, date.start) - 1 for date in self.dates)
        return [self.sentences[at] for at in found if at >= 0]


def read_passage(
    plain: Plain, vocabulary: Vocabulary, skip: Sequence[tuple[int, int]] = (), documents: Sequence[Document] = ()
) -> Passage:
    """Read a text, apart from the spans in `skip`."""
    passage = Passage(plain)
    titles = {each.start: each.body for each in documents if each.titled}
    prose = with_pipes(blank(plain.text, list(skip)))
    records = {row.start: row for row in json_rows(prose)}
    cuts = [*(each.start for each in documents), *titles.values(), *records, *(row.end for row in records.values())]
    lines = list(texts.lines(plain.text, cuts))
    layout = blank(prose, _furniture(plain.text, lines))
    dates = read_dates(layout)
    _settle_clock(layout, dates, records)
    quantities = scan(blank(layout, [(date.start, date.end) for date in dates]), vocabulary)
    starts = [quantity.start for quantity in quantities]
    tables, rows = Tables(plain.text, vocabulary), []
    opens = {document.start: document.id for document in documents}
    for start, end in lines:
        if start in opens:
            tables.reset()
        inside = quantities[bisect_left(starts, start) : bisect_left(starts, end)]
        record = records.get(start) or line_row(layout, start, end)
        if record:
            tables.read_record(record, inside)
        rows.append(record or tables.read(start, end, inside, layout))
    mentions = _sort(passage, quantities, dates)
    marked = passage.rest = _mark(layout, mentions)
    cells = _Cells(marked, mentions, vocabulary)
    document, context = None, frozenset[str]()
    for (start, end), row in zip(lines, rows, strict=True):
        if start in opens:
            document, context = opens[start], frozenset()
        heading = row.header if row else start in titles or is_heading(plain, start, end)
        for first, last in [(start, end)] if row else texts.sentences(plain.text if documents else prose, start, end):
            clauses = cells.read(row) if row else split_clauses(tokenize(marked, first, last, mentions, vocabulary))
            terms = clauses[0].terms if len(clauses) == 1 else frozenset().union(*[clause.terms for clause in clauses])
            sentence = Sentence(first, last, clauses, terms, context, document, heading, bool(row))
            if clauses:
                passage.sentences.append(sentence)
                sentence.facts = read_facts(sentence)
                passage.facts += sentence.facts
            if heading and not row:
                context = terms
    return passage


def _settle_clock(text: str, dates: list[Date], records: dict[int, Row]) -> None:
    """The times of a record, and the start of '7:00-17:30', are on the 24-hour clock."""
    starts = list(records)
    for date, following in pairwise([*dates, None]):
        if date and date.minute is not None and date.loose and ":" in text[date.start : date.end]:
            tabled = (at := bisect_right(starts, date.start)) and date.start < records[starts[at - 1]].end
            date.loose = not (tabled or (following and _LATE.fullmatch(text, date.end, following.end)))


def is_heading(plain: Plain, start: int, end: int) -> bool:
    if not 0 < end - start <= 100:
        return False
    line = plain.text[start:end].strip()
    if line.startswith("#") or line.endswith(":") or _OUTLINE.match(line):
        return True
    span = plain.span(start, end)
    bold = plain.given.endswith("**", 0, span.start) and "**" not in span.text.rstrip("* \r")
    return bold and not line.endswith(".") and ":" not in line


def _furniture(text: str, lines: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Spans whose digits say nothing: list marks, section numbers, addresses, unit captions, the tail of a loop."""
    spans = []
    for start, end in lines:
        if (outline := _OUTLINE.match(text, start, end)) and ("." in outline[0] or "#" in outline[0]):
            section = outline[0].lstrip(" #").split()[0]
            spans.append((start, start + outline[0].index(section) + len(section)))
        elif (mark := LIST_MARK.match(text, start, end)) and mark.end() > start and mark[0].strip():
            spans.append(mark.span())
    if "://" in text or "www." in text or "](" in text:
        spans += [match.span() for match in _ADDRESS.finditer(text)]
    if "000" in text or not text.isascii():
        spans += [match.span() for match in _CAPTION.finditer(text)]
    if len(text) > 20_000 and any(text[at : at + 40] in text[at + 1 : at + 57] for at in range(0, len(text), 100)):
        spans += [(match.start() + 100 * len(match[1]), match.end()) for match in _ENDLESS.finditer(text)]
    spans += [match.span(1) for match in _AFTER_STOP.finditer(text)]
    if "1. " in text or "1) " in text:
        expected = 1
        for match in _RUN_IN.finditer(text):
            if (number := int(match[0].strip("()."))) in (1, expected) or (number == 2 and spans):
                spans.append(match.span())
                expected = number + 1
    return spans


def _sort(passage: Passage, quantities: list[Quantity], dates: list[Date]) -> dict[int, Quantity | Date]:
    """File the numbers under names, years and the rest, and index everything by where it starts."""
    mentions: dict[int, Quantity | Date] = {date.start: date for date in dates}
    for quantity in quantities:
        quantity.text = passage.plain.text[quantity.start : quantity.end]
        mentions[quantity.start] = quantity
        if quantity.role == "year":
            mentions[quantity.start] = Date(quantity.start, quantity.end, int(quantity.number))
            passage.years.append(quantity)
        elif quantity.role == "name":
            passage.names.append(quantity)
    mentions = dict(sorted(mentions.items()))
    passage.dates = [mention for mention in mentions.values() if isinstance(mention, Date)]
    return mentions


def _mark(text: str, mentions: dict[int, Quantity | Date]) -> str:
    pieces, at = [], 0
    text = text.replace(MENTION, " ")
    for start, mention in mentions.items():
        if start >= at:
            pieces += [text[at:start], MENTION, BLANK * (mention.end - start - 1)]
            at = mention.end
    return "".join(pieces) + text[at:]


@dataclass
class _Cells:
    """Reads rows into clauses, one for each cell, and each heading only once."""

    text: str
    mentions: dict[int, Quantity | Date]
    vocabulary: Vocabulary
    known: dict[tuple[Cell, ...], Clause] = field(default_factory=dict)

    def read(self, row: Row) -> list[Clause]:
        """A cell is labelled by its column's headings, and by its row's first cell and those without a number."""
        cells = [tokenize(self.text, *cell, self.mentions, self.vocabulary) for cell in row.cells]
        numbers = [[t.mention for t in c if type(t.mention) is Quantity and t.mention.role != "name"] for c in cells]
        for at, cell in enumerate(row.cells if not row.header else ()):
            opens = (at == 0 and not row.columns[0]) or (at == 0 and row.start + 2 >= cell[0])
            if cells[at] and (opens or not numbers[at]) and len(row.label) < _LABEL_CELLS:
                row.label.append(cell)
        name, clauses = self._name(row.label), []
        for tokens, quantities, above in zip(cells, numbers, row.columns, strict=True):
            head = self._name(above)
            clause = Clause(
                tokens, quantities, row=name.row, column=head.row, row_start=max(row.label, default=(0, 0))[0]
            )
            own = _summed(tokens)
            clause.terms, clause.cues = (
                own.row - {each.reading for each in quantities} | name.row | head.row,
                own.cues | name.cues | head.cues,
            )
            clause.metrics, clause.labelled = (
                (*name.metrics, *head.metrics, *own.metrics),
                name.labelled + head.labelled,
            )
            clause.directed = any(token.word.sense for token in tokens) and not row.header
            clause.period = None if row.header else own.period or head.period or name.period
            clauses += [clause] if tokens else []
        return clauses

    def _name(self, cells: list[Cell]) -> Clause:
        if (key := tuple(cells)) not in self.known:
            tokens = [token for cell in cells for token in tokenize(self.text, *cell, self.mentions, self.vocabulary)]
            self.known[key] = _summed([replace(t, word=word) for t in tokens for word in self._words(t)])
        return self.known[key]

    def _words(self, token: Token) -> list[Word]:
        """In a heading, netIncome is two words as well, and TO is a name."""
        written = self.text[token.start : token.end]
        if written.isupper() and len(written) > 1 and not (token.word.terms or token.word.sense):
            return [Word(token.word.text, terms=(token.word.text,))]
        parts = _CAMEL.findall(written) if written.isalpha() and not token.word.name else []
        return [token.word, *map(self.vocabulary.word, parts if len(parts) > 1 else ())]


def _summed(tokens: list[Token]) -> Clause:
    """What the words of a cell or a heading say together. `row` has their terms and their amounts."""
    clause = Clause(tokens, [])
    for token in tokens:
        word, mention = token.word, token.mention
        if mention is None or word.terms:
            clause.row, clause.cues = clause.row.union(word.terms), clause.cues | word.cues
            clause.metrics += (word,) * word.metric
            clause.labelled += (word.sense,) if word.sense and ":" not in word.sense else ()
        elif isinstance(mention, Date):
            clause.period = mention if mention.minute is None else clause.period
        elif mention.unit:
            clause.row |= {mention.reading}
    return clause
