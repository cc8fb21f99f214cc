"""Typography folded away, and text cut into lines and sentences."""

import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.scoring.findings import Span
from harness.scoring.languages import any_of
from harness.scoring.parse.latex import Edit, plain_math

SIZE_LIMIT = 2_000_000
"""The most characters in one answer, reference or evidence."""
LONGEST_SENTENCE = 1200
BLANK = "\x00"
"""Stands in for characters that an earlier reader has taken."""

SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")

_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–‐‑‒∼〜μº˚’‘“”【】〔〕⟦⟧￦￥￡\u00a0\u2007\u2009\u200a\u202f\u3000\r`\x00",
    "-----~~µ°°''\"\"[][][]₩¥£" + " " * 9,
)
_FOLDED = re.compile(f"[{re.escape(''.join(map(chr, _FOLD)))}]")
_THIN_GROUP = re.compile(r"[\u00a0\u2007\u2009\u200a\u202f'’](?<=[0-9].)(?=[0-9]{3}(?![0-9]))")
_RAISED_POINT = re.compile(r"·(?<=[0-9]·)(?=[0-9])(?!10[\^⁻⁰¹²³⁴-⁹])(?![0-9]+(?:·|[가-힣]| [가-힣]))")
_OTHER_DIGIT = re.compile(r"[^\D0-9]")
_UNSEEN = re.compile(
    r"[\u200b-\u200f\u2060\ufeff\u00ad]|</?(?:[abiu]|em|strong|mark|span)>|<a href=[^<>]{1,300}>"
    r"|\*(?:\*{1,2}|(?<![a-z0-9]\*)|(?![a-z0-9]))"
    r"|\\(?:(?=[-#$%*_~\[\]])|u(?P<code>[0-9a-fA-F]{4})|(?P<space>[nrt]))|&(?P<entity>[a-z]{2,6}|#[0-9]{2,5});"
)
_TOKENISED = re.compile(
    r"(?<=[$€£] )[0-9]{1,3}(?:, [0-9]{3}\b)*+(?:\. [0-9]{1,2}\b)?|(?<![0-9])[0-9]{1,3}(?:, [0-9]{3})?, 0[0-9]{2}\b"
)
"""A number that a tokeniser put spaces into: '$ 1. 2 million', '14, 000'."""
_APART = re.compile(r".[\u0300-\u036f\u1160-\u11ff]{1,8}")
_JSON = re.compile(r"""["']: ?["'\[]|^\s*\[\s*["']""")
_LEADER = re.compile(r"\.{4,}+")
_WRAP = re.compile(r"\n(?<=[^\n|:.!?]\n)(?<=[^\n]{50}\n)(?<![.!?:|] \n)(?=[a-z][^\n:|\t]{0,200}+(?:\n|$))")
_END = re.compile(
    r"""[.!?。](?:(?<=。)|["')]{0,2}(?=[ \x00⁰¹²³⁴-⁹]|$)|(?<=\.)(?=\[)|(?<=[a-z]{3}\.)(?=[A-Z][a-z])"""
    rf"|(?<={any_of('sentence_ends')}\.)(?=[^\W\da-zA-Z]))(?: {{0,2}}(?:\x00++|[⁰¹²³⁴-⁹]++|\[?\[[^\[\]\n]{{1,80}}\]\]?+"
    rf"|\((?i:{any_of('document_words')}) ?:[^()\n]{{1,80}}\))(?![(,\w]| [a-z]{{2,12}} )){{0,12}}\.?"
)
_ABBREVIATION = re.compile(rf"{any_of('abbreviations')}\.")
LIST_MARK = re.compile(
    r"[ \t>]{0,12}(?:#{1,6} {0,4})?(?:[-+•·▪■□○●◦▶◆※] {1,4})?"
    r"(?:\(?\d{1,2}\)|\d{1,3}\.(?= {0,4}[^\d\s]| {1,4}\d)|\d{1,2}(?:\.\d{1,2}){1,3}\.(?= )|[①-⑳]"
    r"|[IVX]{1,4}\.(?= )|[가나다라마바]\.)? {0,4}"
)


@dataclass(frozen=True, slots=True)
class Plain:
    """A text with its typography folded, and the way back to the text as it was given."""

    text: str
    given: str
    starts: list[int] | None
    ends: list[int] | None
    """Where each character begins and ends in the given text; None where no character moved."""

    def span(self, start: int, end: int) -> Span:
        if self.starts is not None and self.ends is not None:
            start, end = self.starts[start], self.ends[end - 1] if end > start else self.starts[start]
        return Span(start, end, self.given[start:end])


def fold(given: str) -> Plain:
    """Fold full-width forms, odd spaces, Markdown emphasis, LaTeX, escapes, wrapped lines and decomposed letters."""
    if len(given) > SIZE_LIMIT:
        raise HarnessError(
            f"a text of {len(given):,} characters is over the scorer's limit of {SIZE_LIMIT:,}. Split the case."
        )
    text, starts, ends = _edited(given, sorted(_edits(given)))
    if not text.isascii() or "'" in text:
        text = _THIN_GROUP.sub(",", text)
    if not text.isascii():
        text = _OTHER_DIGIT.sub(lambda digit: str(int(digit[0])), _RAISED_POINT.sub(".", text))
    if "...." in text:
        text = _LEADER.sub(lambda dots: " " * len(dots[0]), text)
    return Plain(_WRAP.sub(" ", _FOLDED.sub(lambda match: match[0].translate(_FOLD), text)), given, starts, ends)


def _edits(given: str) -> Iterator[Edit]:
    """What changes a text's length: marks that show nothing, escapes, mathematics and decomposed letters."""
    if "\\" in given or "{,}" in given or given.count("$") > 1:
        yield from plain_math(given)
    escaped = "\\" in given and _JSON.search(given)
    for match in _UNSEEN.finditer(given) if not given.isascii() or any(mark in given for mark in "<&\\*") else ():
        if match["code"]:
            yield *match.span(), chr(int(match["code"], 16)).encode(errors="replace").decode()
        elif match["entity"]:
            yield *match.span(), html.unescape(match[0])
        elif escaped or not match["space"]:
            yield *match.span(), " " if match["space"] else ""
    if any(mark in given for mark in (", 0", "$ ", "€ ", "£ ")):
        yield from (
            (*match.span(), match[0].replace(" ", "")) for match in _TOKENISED.finditer(given) if " " in match[0]
        )
    if not unicodedata.is_normalized("NFC", given):
        yield from ((*match.span(), unicodedata.normalize("NFC", match[0])) for match in _APART.finditer(given))


def _edited(given: str, edits: list[Edit]) -> tuple[str, list[int] | None, list[int] | None]:
    """Apply the edits that do not overlap an earlier one, noting where each character that is left came from."""
    if not edits:
        return given, None, None
    pieces: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    at = 0
    for start, end, text in edits:
        if start >= at:
            pieces += [given[at:start], text]
            starts += [*range(at, start), *[start] * len(text)]
            ends += [*range(at + 1, start + 1), *[end] * len(text)]
            at = end
    return "".join(pieces) + given[at:], [*starts, *range(at, len(given) + 1)], [*ends, *range(at + 1, len(given) + 1)]


def blank(text: str, spans: list[tuple[int, int]]) -> str:
    """The text with these spans blanked out, at the same length."""
    if not spans:
        return text
    pieces, at = [], 0
    for start, end in sorted(spans):
        if end > at:
            start = max(start, at)
            pieces += [text[at:start], BLANK * (end - start)]
            at = end
    return "".join(pieces) + text[at:]


def lines(text: str, cuts: Iterable[int] = ()) -> Iterator[tuple[int, int]]:
    """The span of each line. A line also ends at each of `cuts`."""
    at, ahead = 0, sorted(cuts, reverse=True)
    for line in text.split("\n"):
        end = at + len(line)
        while ahead and ahead[-1] < end:
            if (cut := ahead.pop()) > at:
                yield at, cut
                at = cut
        yield at, end
        at = end + 1


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """The sentences of one line, each with the citations that follow its full stop."""
    mark = LIST_MARK.match(text, start, end)
    for match in _END.finditer(text, mark.end() if mark else start, end):
        stop = match.start() + 1
        if stop != match.end() or not _is_abbreviation(text, start, stop, end):
            yield from _pieces(text, start, match.end())
            start = match.end()
    yield from _pieces(text, start, end)


def _is_abbreviation(text: str, start: int, stop: int, end: int) -> bool:
    """Whether the full stop before `stop` ends one. None ends in a long word."""
    last = text[stop - 2 : stop - 1]
    if last == "%" or (stop - start > 7 and last != "x" and text[stop - 6 : stop - 1].isalpha()):
        return False
    return any(short.end() == stop for short in _ABBREVIATION.finditer(text, max(start, stop - 9), min(end, stop + 6)))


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
