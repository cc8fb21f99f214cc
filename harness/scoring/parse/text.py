"""Typography folded away, and text cut into lines and sentences."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.errors import HarnessError
from harness.scoring.findings import Span

SIZE_LIMIT = 2_000_000
"""The most characters in one answer, reference or evidence."""
LONGEST_SENTENCE = 1200
BLANK = "\x00"
"""Stands in for characters that an earlier reader has taken."""

SUPERSCRIPTS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")

_FOLD = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "−–‐‑‒∼〜μº˚’‘“”【】￦￥￡\u00a0\u2007\u2009\u200a\u202f\u3000\r`\x00",
    "-----~~µ°°''\"\"[]₩¥£" + " " * 9,
)
_FOLDED = re.compile(f"[{re.escape(''.join(map(chr, _FOLD)))}]")
_MARKED = re.compile(r"[*\\<&'](?:(?<!')|(?=[0-9]{3}))")
_THIN_GROUP = re.compile(r"[\u00a0\u2007\u2009\u200a\u202f'’](?<=\d.)(?=\d{3}(?!\d))")
_UNSEEN = re.compile(
    r"[\u200b-\u200f\u2060\ufeff\u00ad]|</?(?:b|i|u|em|strong|mark|span)>|&nbsp;|\\(?=[$%*_~\[\]])"
    r"|\*(?:\*{1,2}|(?<![a-z0-9]\*)|(?![a-z0-9]))"
)
_MAY_BE_UNSEEN = re.compile(r"[\u200b-\u200f\u2060\ufeff\u00ad<&\\*]")
_UNSEEN_OR_APART = re.compile(_UNSEEN.pattern + r"|(?P<apart>.[\u0300-\u036f\u1160-\u11ff]{1,8})")
_LEADER = re.compile(r"\.{4,}+")
_WRAP = re.compile(r"\n(?<=[^\n|:.!?]\n)(?<=[^\n]{50}\n)(?<![.!?:|] \n)(?=[a-z][^\n:|\t]{0,200}+(?:\n|$))")
_END = re.compile(
    r"""[.!?。](?:(?<=。)|["')]{0,2}(?=[ \x00⁰¹²³⁴-⁹]|$)|(?<=[다요]\.)(?=[가-힣])|(?<=\.)(?=\[)"""
    r"|(?<=[a-z]{3}\.)(?=[A-Z][a-z]))"
    r"(?: {0,2}(?:\x00++|[⁰¹²³⁴-⁹]++|\[?\[[^\[\]\n]{1,80}\]\]?+|\((?:[Ss]ources?|출처) ?:[^()\n]{1,80}\))"
    r"(?![(,가-힣]| [a-z]{2,12} )){0,12}\.?"
)
_ABBREVIATION = re.compile(
    r"(?:\b(?:[A-Z]|Mr|Mrs|Ms|Dr|Prof|St|Inc|Corp|Co|Ltd|No|Fig|Rs|vs|approx|e\.g|i\.e|[ap]\.m|et al|Jan|Feb|Aug|Sept?"
    r"|Oct|Nov|Dec|Mar|Apr|Jun|Jul)(?<![°/]\w)|\d{4}\. \d\d?|\d{4}(?=\. \d\d?\.))\."
)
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
    """Fold full-width forms, odd spaces, Markdown emphasis, wrapped lines and decomposed Hangul."""
    if len(given) > SIZE_LIMIT:
        raise HarnessError(
            f"a text of {len(given):,} characters is over the scorer's limit of {SIZE_LIMIT:,}. Split the case."
        )
    text, starts, ends = given, None, None
    if not given.isascii() or _MARKED.search(given):
        text, starts, ends = _compose(given)
        text = _THIN_GROUP.sub(",", text)
    if "...." in text:
        text = _LEADER.sub(lambda dots: " " * len(dots[0]), text)
    return Plain(_WRAP.sub(" ", _FOLDED.sub(lambda match: match[0].translate(_FOLD), text)), given, starts, ends)


def _compose(given: str) -> tuple[str, list[int] | None, list[int] | None]:
    """Drop marks that show nothing and join decomposed letters, noting where each character that is left came from."""
    composed = unicodedata.is_normalized("NFC", given)
    if composed and not _MAY_BE_UNSEEN.search(given):
        return given, None, None
    pieces: list[str] = []
    starts: list[int] = []
    ends: list[int] = []
    at = 0
    for match in (_UNSEEN if composed else _UNSEEN_OR_APART).finditer(given):
        joined = unicodedata.normalize("NFC", match[0]) if match.lastgroup else ""
        pieces += [given[at : match.start()], joined]
        starts += [*range(at, match.start()), *[match.start()] * len(joined)]
        ends += [*range(at + 1, match.start() + 1), *[match.end()] * len(joined)]
        at = match.end()
    if not pieces:
        return given, None, None
    return "".join(pieces) + given[at:], [*starts, *range(at, len(given) + 1)], [*ends, *range(at + 1, len(given) + 1)]


def blank(text: str, spans: list[tuple[int, int]]) -> str:
    """The text with these spans blanked out, at the same length."""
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
    if last in ("%", "다") or (stop - start > 7 and last != "x" and text[stop - 6 : stop - 1].isalpha()):
        return False
    return any(short.end() == stop for short in _ABBREVIATION.finditer(text, max(start, stop - 9), min(end, stop + 4)))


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
