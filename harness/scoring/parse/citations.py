"""The documents of the evidence, and the citations of an answer."""

import difflib
import re
from collections.abc import Collection, Sequence
from itertools import islice
from typing import NamedTuple

_MARKERS = ("[evidence]", "[computed]", "[근거]", "[계산 결과]", "[계산결과]")
_DOCUMENT = re.compile(r"^[ \t]{0,8}(?:[-*#]{1,4} )?\[([^\[\]\n]{1,80})\](?!\()", re.MULTILINE)
_CITATION = re.compile(
    r"\[([^\[\]\n]{1,200}+)\](?!\((?:https?:|www\.|[./#]|[^()\s]{1,80}\.[a-z]{2,4}\)))"
    r"|\((?:(?P<said>(?i:sources?|refs?\.?|citation|출처|근거) ?:) ?)?([^()\[\]\n]{1,200}+)\)"
)
_PREFIX = re.compile(r"(?i)\^|(?:sources?|refs?\.?|see|출처|근거) ?[: ] ?")
_SEPARATOR = re.compile(r" ?(?:[,;·]| and | 및 ) ?")
_ID = re.compile(
    r"[0-9]{1,3}|(?=.*[0-9])[^\W\d][\w./#:-]*|(?i:doc|document|passage|note|문서|자료) [0-9]+"
    r"|[A-Z]{2,}[-_][A-Z_-]+|[A-Z][a-z]+(?: et al\.)? [12][0-9]{3}"
)
_RANGE = re.compile(r"([0-9]{1,2}) ?[-~] ?([0-9]{1,2})")
_LOCATOR = re.compile(r"(?i)(?:pp?\.|page|section|table|§) ?[0-9.-]+")
_INTERVAL = re.compile(r"(?i)(?:\bCI|IQR|range|interval|구간|범위)[ :=,]{0,3}$")
_QUOTATION = re.compile(r'"([^"\n]{8,600})"|「([^」\n]{4,600})」')


class Document(NamedTuple):
    id: str | None
    """None for text that belongs to no document, such as the computed block."""
    start: int
    end: int
    """Where its `[ID]` or marker ends."""


class Citation(NamedTuple):
    id: str
    start: int
    end: int
    group: tuple[int, int]
    """The span of its brackets."""


def read_documents(text: str, markers: Sequence[str]) -> list[Document]:
    """Where each document, and each block that follows the documents, begins."""
    names = "|".join(re.escape(marker) for marker in (*markers, *_MARKERS))
    blocks = {m.end(): m.start() for m in re.finditer(rf"^[ \t#]{{0,8}}(?:{names})", text, re.MULTILINE | re.I)}
    found = [Document(None, start, end) for end, start in blocks.items()]
    for match in _DOCUMENT.finditer(text):
        if match.end() not in blocks and match[1].strip() not in ("", "x"):
            found.append(Document(match[1].strip(), *match.span()))
    return sorted(found, key=lambda document: document.start)


def read_citations(text: str, known: Collection[str]) -> list[Citation]:
    """The ids that an answer cites, whether or not they were supplied."""
    found: list[Citation] = []
    for match in _CITATION.finditer(text):
        group = 1 if match[1] else 3
        prefix = _PREFIX.match(match[group])
        said = bool(match["said"] or (prefix and prefix[0].lower().strip() not in ("^", "see")))
        start = match.start(group) + (prefix.end() if prefix else 0)
        content = text[start : match.end(group)]
        ids = [content.strip()] if content.strip() in known else [p.strip() for p in _SEPARATOR.split(content)]
        ids = ids[:1] + [name for name in ids[1:] if not _LOCATOR.fullmatch(name)]
        if not _cites(match, ids, known, said):
            continue
        for name in filter(None, ids):
            at = text.find(name, start)
            start = at + len(name)
            span = match.span() if len(ids) == 1 else (at, start)
            ends = _RANGE.fullmatch(name) if name not in known else None
            names = [str(n) for n in range(int(ends[1]), int(ends[2]) + 1)] if ends else [name]
            found += [Citation(each, *span, match.span()) for each in names]
    return found


def _cites(match: re.Match[str], ids: list[str], known: Collection[str], said: bool) -> bool:
    """Whether brackets hold ids, and not an interval, a remark, a checkbox or an isotope."""
    if match[0][0] == "(" and not said:
        return all(name in known and not name.isdigit() for name in ids)
    numeric = all(name.isdigit() or _RANGE.fullmatch(name) for name in ids)
    if numeric and not said:
        before = match.string[max(0, match.start() - 12) : match.start()]
        interval = len(ids) == 2 or not ids[0].isdigit()
        if _INTERVAL.search(before) or (interval and known and "1" not in known and ids[0] not in known):
            return False
        return all(len(name) < 4 or name in known or not name.isdigit() for name in ids)
    if any(name in known for name in ids) or (said and known):
        return True
    if match.string[match.end() : match.end() + 1] == "-":
        return False
    wordlike = any(name.isalpha() for name in islice(known, 8))
    return all(
        _ID.fullmatch(name)
        or nearest(name, known, 0.8)
        or (wordlike and name.isalpha() and name not in ("sic", "x", "X"))
        for name in ids
    )


def nearest(name: str, known: Collection[str], cutoff: float = 0.5) -> str | None:
    """The supplied id that is most like this one."""
    if len(known) > 200:
        return None
    lowered = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), lowered, 1, cutoff)
    return lowered[close[0]] if close else None


def quotations(sentence: str) -> list[str]:
    return [match[1] or match[2] for match in _QUOTATION.finditer(sentence)]
