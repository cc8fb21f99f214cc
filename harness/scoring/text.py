"""Typography folded away, and text cut into lines and sentences."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.scoring.records import Span

SIZE_LIMIT = 2_000_000
"""The most characters in one answer, reference or evidence."""
LONGEST_SENTENCE = 1200
BLANK = "\x00"
"""Stands in for characters that an earlier reader has taken."""

_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–‐‑‒∼〜μº˚’‘“”【】￦￥￡\u00a0\u2007\u2009\u200a\u202f\u3000\r`\x00",
    "-----~~µ°°''\"\"[]₩¥£" + " " * 9,
)
_THIN_GROUP = re.compile(r"(?<=\d)[\u00a0\u2007\u2009\u200a\u202f'’](?=\d{3}(?!\d))")
_EMPHASIS = re.compile(r"\*(?:(?<![a-z]\*)|(?![a-z]))")
_INVISIBLE = re.compile("[\u200b-\u200f\u2060\ufeff\u00ad]|\\\\(?=[$%*_~\\[\\]])")
_CLUSTER = re.compile(r".[\u0300-\u036f\u1160-\u11ff]{0,8}", re.DOTALL)
_WRAP = re.compile(r"\n(?<=[^\n|:.!?]\n)(?<=[^\n]{50}\n)(?<![.!?:|] \n)(?=[a-z][^\n:|\t]{0,200}+(?:\n|$))")
_END = re.compile(
    r"""(?:[.!?]["')]{0,2}(?= |$)|。|(?<=[다요])\.(?=[가-힣\[])|\.(?=\[)|(?<=[a-z]{3})\.(?=[A-Z][a-z]))"""
    r"(?: {0,2}(?:\[[^\[\]\n]{1,80}\]|\((?:[Ss]ources?|출처) ?:[^()\n]{1,80}\))(?!\()){0,12}\.?"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|Mr|Mrs|Ms|Dr|Prof|St|Inc|Corp|Co|Ltd|No|Fig|Rs|vs|approx|e\.g|i\.e|[ap]\.m|et al|Jan|Feb|Aug|Sept?"
    r"|Oct|Nov|Dec|Mar|Apr|Jun|Jul)(?<![°/]\w)|\d{4}\. \d\d?|\d{4}(?=\. \d\d?\.))\."
)
LIST_MARK = re.compile(
    r"[ \t>]{0,12}(?:#{1,6} {0,4})?(?:[-+•·▪■□○●◦▶◆※] {1,4})?"
    r"(?:\(?\d{1,2}\)|\d{1,3}\.(?!\d)|\d{1,2}(?:\.\d{1,2}){1,3}\.(?= )|[①-⑳]|[IVX]{1,4}\.(?= )|[가나다라마바]\.)? {0,4}"
)


@dataclass(frozen=True, slots=True)
class Plain:
    """A text with its typography folded, and the way back to the text as it was given."""

    text: str
    given: str
    places: list[int] | None

    def span(self, start: int, end: int) -> Span:
        if self.places:
            start, end = self.places[start], self.places[end]
        return Span(start, end, self.given[start:end])


def fold(given: str) -> Plain:
    """Fold full-width forms, odd spaces, Markdown emphasis, wrapped lines and decomposed Hangul."""
    if len(given) > SIZE_LIMIT:
        raise HarnessError(
            f"a text of {len(given):,} characters is over the scorer's limit of {SIZE_LIMIT:,}. Split the case."
        )
    text, places = given, None
    if not unicodedata.is_normalized("NFC", given) or _INVISIBLE.search(given):
        hidden = {match.start() for match in _INVISIBLE.finditer(given)}
        pieces = [
            (character, match.start())
            for match in _CLUSTER.finditer(given)
            if match.start() not in hidden
            for character in unicodedata.normalize("NFC", match[0])
        ]
        text, places = "".join(piece[0] for piece in pieces), [*(piece[1] for piece in pieces), len(given)]
    if not text.isascii():
        text = _THIN_GROUP.sub(",", text)
    text = text.translate(_FOLD)
    if "*" in text:
        text = _EMPHASIS.sub(" ", text)
    return Plain(_WRAP.sub(" ", text), given, places)


def blank(text: str, spans: list[tuple[int, int]]) -> str:
    """The text with these spans blanked out, at the same length."""
    pieces, at = [], 0
    for start, end in sorted(spans):
        if end > at:
            start = max(start, at)
            pieces += [text[at:start], BLANK * (end - start)]
            at = end
    return "".join(pieces) + text[at:]


def lines(text: str) -> Iterator[tuple[int, int]]:
    at = 0
    for line in text.split("\n"):
        yield at, at + len(line)
        at += len(line) + 1


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The sentences of one line, each with the citations that follow its full stop."""
    mark = LIST_MARK.match(text, start, end)
    for match in _END.finditer(text, mark.end() if mark else start, end):
        stop = match.start() + 1
        short = _ABBREVIATION.search(text, max(start, stop - 9), min(end, stop + 4))
        if not (short and short.end() == stop == match.end()):
            yield from _pieces(text, start, match.end())
            start = match.end()
    yield from _pieces(text, start, end)


def _pieces(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """One trimmed span, or several where a sentence runs on, which keeps the work on it linear."""
    while start < end:
        stop = end
        if end - start > LONGEST_SENTENCE:
            stop = start + LONGEST_SENTENCE
            stop = max(text.rfind(", ", stop - 400, stop), 0) or max(text.rfind(" ", stop - 400, stop), 0) or stop
        piece = text[start:stop]
        if trimmed := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            yield first, first + len(trimmed)
        start = stop


def split_sentences(text: str) -> list[Span]:
    """The sentences of a text. A heading, a list item and a table row each count as one."""
    plain = fold(text)
    return [plain.span(*span) for line in lines(plain.text) for span in sentences(plain.text, *line)]
