"""One reading of a text, the same for an answer and for its evidence."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

from harness.scoring.parse import text as texts
from harness.scoring.parse.clauses import MENTION, Clause, Token, split_clauses, tokenize
from harness.scoring.parse.dates import Date, read_dates
from harness.scoring.parse.documents import Document
from harness.scoring.parse.facts import Fact, Sentence, read_facts
from harness.scoring.parse.quantities import scan
from harness.scoring.parse.quantity import Quantity
from harness.scoring.parse.tables import Row, Tables
from harness.scoring.parse.text import BLANK, LIST_MARK, Plain, blank
from harness.scoring.vocabulary import Vocabulary

_ENDLESS = re.compile(r"(.{1,16}?)\1{200,}+", re.DOTALL)
_ADDRESS = re.compile(r"(?:https?://|www\.)[^\s)\]]++|\]\([^()\s]{1,300}+\)")
_CAPTION = re.compile(
    r"\((?:단위 ?: ?)?[십백천만억조]{1,3} ?[가-힣]{0,3}\)|단위 ?: ?[십백천만억조]{1,3}|[$€£] ?'?000s?\b|'000"
)
_OUTLINE = re.compile(r"[ #]{0,8}[0-9]{1,2}(?:\.[0-9]{1,2}){0,3} (?=[A-Z가-힣])[^0-9.:|]{2,40}$")
_RUN_IN = re.compile(
    r"(?<=[.,:;!?] )(?:\(?[0-9]{1,2}\)|[0-9]{1,2}\.)(?= [A-Za-z가-힣])|(?:(?<=and )|(?<=or ))[2-9]\)(?= )"
    r"|(?<= )\([1-9]\)(?= [A-Za-z가-힣]{2})"
)
_AFTER_STOP = re.compile(
    r"\.(?<=[a-z)]\.)(?<!No\.)(?<!vs\.)(?<!\b[A-Z][a-z]{2}\.)(?<!Sept\.)"
    r" {0,2}([0-9]{1,2}(?:[.)] ?|  ))(?=[A-Z][a-z]|(?<=  )[0-9])"
)


@dataclass(slots=True)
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
    lines = list(texts.lines(plain.text, [*(each.start for each in documents), *titles.values()]))
    prose = blank(plain.text, list(skip))
    layout = blank(prose, _furniture(plain.text, lines))
    dates = read_dates(layout)
    quantities = scan(blank(layout, [(date.start, date.end) for date in dates]), vocabulary)
    starts = [quantity.start for quantity in quantities]
    tables, rows = Tables(plain.text, vocabulary), []
    opens = {document.start: document.id for document in documents}
    for start, end in lines:
        if start in opens:
            tables.reset()
        inside = quantities[bisect_left(starts, start) : bisect_left(starts, end)]
        rows.append(tables.read(start, end, inside, layout) if len(lines) > 1 else None)
    mentions = _sort(passage, quantities, dates)
    marked = passage.rest = _mark(layout, mentions)
    document, context = None, frozenset[str]()
    for (start, end), row in zip(lines, rows, strict=True):
        if start in opens:
            document, context = opens[start], frozenset()
        heading = row.header if row else start in titles or is_heading(plain, start, end)
        for first, last in [(start, end)] if row else texts.sentences(plain.text if documents else prose, start, end):
            if row:
                clauses = _cells(marked, row, mentions, vocabulary)
            else:
                clauses = split_clauses(tokenize(marked, first, last, mentions, vocabulary))
            terms = clauses[0].terms if len(clauses) == 1 else frozenset().union(*[clause.terms for clause in clauses])
            sentence = Sentence(first, last, clauses, terms, context, document, heading, bool(row))
            if clauses:
                passage.sentences.append(sentence)
                passage.facts += read_facts(sentence)
            if heading and not row:
                context = terms
    return passage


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
    if len(text) > 20_000:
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


def _cells(text: str, row: Row, mentions: dict[int, Quantity | Date], vocabulary: Vocabulary) -> list[Clause]:
    """A clause for each cell, labelled by the row's first cells and by the headings above it."""
    label: list[Token] = []
    clauses = []
    for index, (cell, above) in enumerate(zip(row.cells, row.columns, strict=True)):
        tokens = tokenize(text, *cell, mentions, vocabulary)
        numbers = [t.mention for t in tokens if isinstance(t.mention, Quantity) and t.mention.role != "name"]
        heads = [token for head in above for token in tokenize(text, *head, mentions, vocabulary)] if numbers else []
        words = [token for token in (*label, *heads) if not isinstance(token.mention, Quantity) or token.word.terms]
        every = (*words, *tokens)
        dates = [token.mention for token in every if isinstance(token.mention, Date)]
        clause = Clause(tokens, numbers)
        clause.terms = frozenset(term for token in every for term in token.word.terms)
        clause.terms |= {
            t.mention.reading for t in (*label, *heads) if isinstance(t.mention, Quantity) and t.mention.unit
        }
        clause.metrics = tuple(token.word for token in every if token.word.metric)
        clause.cues = frozenset(cue for token in every for cue in token.word.cues)
        clause.directed = any(token.word.sense for token in tokens) and not row.header
        clause.labelled = tuple(token.word.sense for token in words if token.word.sense and ":" not in token.word.sense)
        clause.period = dates[-1] if dates and not row.header else None
        if tokens:
            clauses.append(clause)
        if not row.header and (index == 0 or (not numbers and len(label) < 12 and index < 2)):
            label += tokens
    return clauses
