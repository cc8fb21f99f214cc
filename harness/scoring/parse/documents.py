"""The documents of the evidence: where each begins and ends, and the names by which it can be cited."""

import difflib
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

from harness.scoring.findings import Span
from harness.scoring.languages import any_of
from harness.scoring.parse.text import Plain, fold

LABEL = any_of("document_words")
_HEADER = f"(?:{LABEL}|{any_of('header_words')})"
NUMBERED = re.compile(
    rf"(?i)(?:(?:{_HEADER}|{any_of('citing_words')})[ _.:#=-]{{0,3}}){{0,2}}#?([0-9]{{1,6}})번?(?: ?{LABEL}| begin)?"
)
"""An id that is only a number, whatever it is called: 3, doc_3, ID: 3."""
AUTHOR_YEAR = re.compile(
    r"([^\W\d_][^\W\d]*+(?:['-][^\W\d]++)?)(?: (?:et al\.?|(?:and|&) [^\W\d]++|외|등))?[, (]{0,3}((?:1[89]"
    r"|20)[0-9]{2}[a-z]?)\)?"
)

_BLOCKS = ("[evidence]", "[computed]", "[근거]", "[계산 결과]", "[계산결과]")
_BRACKETED = re.compile(
    r"^[ \t]{0,8}(?P<mark>[-*#]{1,4} )?(?P<wiki>\[)?\[(?P<id>[^\[\]\n]{1,200})\](?(wiki)\])(?!\(|: ?http)", re.MULTILINE
)
_LABELLED = re.compile(
    rf"(?i)[ \t#=\[-]{{0,12}}(?:(?:{LABEL}|{_HEADER}(?= [0-9]+:))[ _]?(?:id|no\.?|번호)?|id)(?:"
    r"[ :=#_-]{0,3}[\[(]?(?P<number>[0-9]{1,6})[\])]?(?:(?= ?\()|[ =-]{0,12}$| ?[:)>]|\. | [-—|] |(?<=\]))"
    r"|(?: ?: ?| \[| (?=[\w-]*[0-9][\w-]*:))(?P<name>(?:[^\s\]:,|]|:/| (?=[^\n:.]{1,60}$"
    r"|[^\n:.]{1,60}\.\w{2,4}$)){1,200}+)(?:[\]:,|]|$))",
    re.MULTILINE,
)
_LABEL_LINE = re.compile(rf"(?i)\n[ \t#=\[-]{{0,12}}(?:{_HEADER}|id)")
_NAMED = re.compile(
    rf"^[ #]{{0,6}}(?:(?i:{any_of('title_keys')}) ?: ?([^\n]{{1,200}}+)"
    rf"|([\w/#=. -]{{1,80}}\.[a-z]{{2,4}}(?:#[\w=]+)?|{AUTHOR_YEAR.pattern}): )",
    re.MULTILINE,
)
_CONSTRUCTOR = re.compile(r"\bDocument\((?=[a-z_]+=)")
_ARGUMENT = re.compile(r"""(\w++)'?(?:=|: )(?:'([^'\n]{1,200}+)'|([0-9]++))""")
_RUN_IN = re.compile(rf"(?i)(?<=[.!?:] )(?:\[([0-9]{{1,3}})\](?= \w)|{LABEL} ([0-9]{{1,3}}):)")
_TITLE = re.compile(rf"(?i)[ \n(]{{0,4}}{any_of('title_keys')} ?: ?([^\n)]{{1,200}})|\s?\(([^\n()]{{1,200}})\)")
_ELEMENT = re.compile(
    rf"(?i)<((?!\w+s\b){_HEADER}|search_result|item|page|record|hit)[_-]?([0-9]{{1,4}})?((?: [^<>]{{0,600}})?)>"
)
_TAG = re.compile(r"</?[A-Za-z][\w:-]{0,40}(?: [^<>]{0,600})?>")
_XML_FIELD = re.compile(
    r"""\b([\w-]{1,20}) ?= ?(?:"([^"<>]{1,200})"|'([^'<>]{1,200})'|([\w.-]+))|<(\w+)>([^<>]{1,200})</"""
)
_JSON_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_JSON_TOKEN = re.compile(rf"[{{}}]|({_JSON_STRING})(?: ?: {{0,3}}({_JSON_STRING}|[0-9]++)?)?")
_JSON_TEXT = re.compile(rf"""["']{any_of("text_keys")}["'] ?:""")
_JSON_BARE = re.compile(r"""\s*(?:\[\s*["']|\{\s*["'][\w-]{0,20}[0-9]["']: ?["'][^"']{20})""")
_LIST_ITEM = re.compile(r"^\(?([0-9]{1,3})[.)] ", re.MULTILINE)
_ID_KEYS = re.compile(r"(?i)(?:(?:doc|document|source|chunk|passage|note)?[_-]?id|index|idx|number|num|n|key|ref)")
_NAME_KEYS = re.compile(any_of("title_keys"), re.IGNORECASE)
_TITLE_ID = re.compile(" |^[0-9]{4}-[0-9]{2}-")
_EXTENSION = re.compile(r"\.(?:md|txt|pdf|html?|docx?)$")


class Document(NamedTuple):
    id: str | None
    """None for text that belongs to no document, such as the computed block."""
    start: int
    body: int
    """Where its header ends."""
    end: int = 0
    names: tuple[str, ...] = ()
    """Its title, file name and the like."""

    @property
    def titled(self) -> bool:
        """Whether its id is a title, which says something as a heading does: 'Results for 2023'."""
        return (
            self.body > self.start and bool(_TITLE_ID.search(self.id or "")) and not NUMBERED.fullmatch(self.id or "")
        )


@dataclass
class Documents:
    """The documents of a folded text. `markers` are a task's own block markers."""

    plain: Plain
    markers: Sequence[str] = ()
    markup: list[tuple[int, int]] = field(default_factory=list)
    """Spans that are ids or tags, and state nothing."""

    def __post_init__(self) -> None:
        text = self.plain.text
        names = "|".join(map(re.escape, (*self.markers, *_BLOCKS)))
        marks = re.finditer(rf"(?im)^[ \t#]{{0,8}}(?:{names})", text) if "[" in text or self.markers else ()
        blocks = [Document(None, *match.span()) for match in marks]
        taken = {block.body for block in blocks}
        styles = [[each for each in style(text) if each.body not in taken] for style in _STYLES]
        styles = sorted(filter(None, styles), key=lambda style: style[0].start)
        found = styles[0] if styles else _listed(text) or _named(text)
        if len(found) == 1 and len(styles) > 1 and len(styles[1]) > 1 and not re.search("[0-9]", found[0].id or ""):
            found = found + styles[1]
        found = sorted([*blocks, *_with_run_in(text, found)], key=lambda each: each.start)
        ends = [*(each.start for each in found[1:]), len(text)]
        self.found = [each._replace(end=end) for each, end in zip(found, ends, strict=False)]
        self.by_id = {each.id: each for each in reversed(self.found) if each.id}
        self.by_id = dict(sorted(self.by_id.items(), key=lambda item: item[1].start))
        self.markup = [span for each in self.found for span in _markup(text, each)]

    def is_block(self, marker: str) -> bool:
        """Whether this is the marker of a block, such as '[computed]', which is no document."""
        return any(marker.casefold() == each.casefold() for each in (*self.markers, *_BLOCKS))

    def resolve(self, name: str) -> str | None:
        """The id that a name stands for. Only a number's label, a title's case and an author's punctuation may vary."""
        return name if name in self.by_id else next(iter(self.all_named(name)), None)

    def all_named(self, name: str) -> list[str]:
        """Every id that a name stands for: the chunks of one file share its name."""
        return [name] if name in self.by_id else self._keys.get(_key(name), []) if self.by_id else []

    def at(self, offset: int) -> str | None:
        """The id of the document that holds an offset."""
        before = bisect_right(self.found, offset, key=lambda each: each.start)
        return self.found[before - 1].id if before else None

    def nearest(self, name: str, cutoff: float = 0.5) -> str | None:
        """The supplied id that is most like this name."""
        lowered = {each.lower(): each for each in self.by_id} if len(self.by_id) <= 200 else {}
        close = difflib.get_close_matches(name.lower(), lowered, 1, cutoff)
        return lowered[close[0]] if close else None

    def mentions(self, name: str) -> bool:
        """Whether the text has this id somewhere, though it heads no document."""
        named = re.escape(name.lower())
        pattern = rf"(?:\[|{LABEL} ?){named}(?![0-9])" if name.isdecimal() else rf"(?<!\w){named}(?![\w-])"
        return name.lower() in self.lowered and bool(re.search(pattern, self.lowered))

    def opening(self, name: str) -> Span:
        """A document's header, or its first words where it has none."""
        document = self.by_id[name]
        header = self.plain.text[document.start : document.body] or self.plain.text[document.start : document.end][:40]
        return self.plain.span(document.start + len(header) - len(header.lstrip()), document.start + len(header))

    @cached_property
    def lowered(self) -> str:
        return self.plain.text.lower()

    @cached_property
    def shapes(self) -> frozenset[str]:
        return frozenset(map(shape, self.by_id))

    @cached_property
    def numbered(self) -> bool:
        return any(map(NUMBERED.fullmatch, self.by_id))

    @cached_property
    def papers(self) -> bool:
        """Whether some document goes by an author and a year."""
        return any(map(AUTHOR_YEAR.fullmatch, (name for name in self.by_id if " " in name)))

    @cached_property
    def titled(self) -> bool:
        """Whether some document goes by words, so that any words in brackets may be meant as an id."""
        return any(
            each.names or each.titled or not re.search("[0-9]", name.split("#")[0]) for name, each in self.by_id.items()
        )

    @cached_property
    def _keys(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for name, document in self.by_id.items():
            for alias in (name, *document.names):
                whole = alias.partition("#")[0]
                for key in dict.fromkeys(filter(None, map(_key, (alias, whole, whole.rpartition("/")[2])))):
                    keys[key].append(name)
        return {**keys, **{_key(name): [name] for name in reversed(self.by_id)}}


def shape(name: str) -> str:
    """An id without its number, its case and its separators."""
    return re.sub("[0-9]+", "0", re.sub("[ _-]", "", name.upper()))


def _key(name: str) -> str:
    if number := NUMBERED.fullmatch(name):
        return number[1].lstrip("0") or "0"
    if paper := AUTHOR_YEAR.fullmatch(name):
        return f"{paper[1].casefold()} {paper[2]}"
    if " " not in name and "." not in name and re.search("[0-9]", name):
        return name
    return _EXTENSION.sub("", " ".join(name.casefold().split()))


def _markup(text: str, document: Document) -> Iterator[tuple[int, int]]:
    """Ids and tags. A title stays readable, as does a record's long number, which an answer may well repeat."""
    header = text[document.start : document.body]
    if re.fullmatch("[0-9]{3,}", document.id or "") and "[" not in header and "<" not in header:
        return
    if header.startswith("<"):
        yield from (tag.span() for tag in _TAG.finditer(text, document.start, document.end))
        ids = _XML_FIELD.finditer(text, document.body, min(document.end, document.body + 400))
        yield from (match.span(6) for match in ids if match[5] and _ID_KEYS.fullmatch(match[5]))
    elif text.startswith("{", document.start):
        ids = _JSON_TOKEN.finditer(text, document.start, document.end)
        yield from (match.span() for match in ids if match[2] and _ID_KEYS.fullmatch(match[1][1:-1]))
    elif document.id and document.titled and (at := header.find(document.id)) >= 0:
        yield document.start, document.start + at
        yield document.start + at + len(re.sub(r" ?(?:#[0-9]+|\([0-9]{1,2}\))$", "", document.id)), document.body
    else:
        yield document.start, document.body


def _bracketed(text: str) -> list[Document]:
    """Lines that open with [ID] or [[Title]]. In a note, a link to another note opens no document."""
    matches = _BRACKETED.finditer(text) if "[" in text else ()
    found = [match for match in matches if match["id"].strip() not in ("", "x", "X") and match["id"][0] not in "\"'{"]
    found = [match for match in found if not _CONSTRUCTOR.match(match["id"])]
    first = next((match for match in found if match[0].lower() not in _BLOCKS), None)
    return [
        Document(match["id"].strip().removeprefix("^"), *match.span(), names=_title(text, match.end(), keyed=True))
        for match in found
        if first
        and (match["id"][0] != "^" or first["id"][0] == "^")
        and (not match["wiki"] or (first["wiki"] and match["mark"] == first["mark"]))
    ]


def _labelled(text: str) -> list[Document]:
    """Lines that open with 'Source 1:', 'ID: 0' or 'Source: a.md'. Such a line may also close its document."""
    starts = [0, *(line.start() + 1 for line in _LABEL_LINE.finditer(text))]
    found = [match for start in starts if (match := _LABELLED.match(text, start)) and match[0].lstrip()[0] != "["]
    found = [match for match in found if match["number"]] or [
        match for match in found if not match[0].lower().lstrip().startswith(("note", "context", "evidence"))
    ]
    documents = [Document((m["number"] or m["name"]).strip(), *m.span(), names=_title(text, m.end())) for m in found]
    if found and not text[found[-1].end() :].strip() and text[: found[0].start()].strip():
        starts = [0, *(match.end() + 1 for match in found)]
        return [each._replace(start=start, body=start) for each, start in zip(documents, starts, strict=False)]
    return documents


def _title(text: str, at: int, *, keyed: bool = False) -> tuple[str, ...]:
    match = _TITLE.match(text, at)
    return ((match[1] or match[2]).strip(),) if match and (match[1] or not keyed) else ()


def _with_run_in(text: str, found: list[Document]) -> list[Document]:
    """Add documents whose headers stand inside a line, where they count up from the first: '[1] One. [2] Two.'"""
    if len(found) > 1 or not ("[2] " in text or " 2:" in text):
        return found
    more = list(found)
    for match in _RUN_IN.finditer(text):
        if (match[1] or match[2]) == str(len(more) + 1) and (more or text[match.start() - 2] == ":" or match[2]):
            more.append(Document(match[1] or match[2], *match.span()))
    return more if len(more) > 1 and _key(more[0].id or "") == "1" else found


def _record(fields: list[tuple[str, str]], position: int, start: int, body: int) -> Document:
    """A document with these keys and values. Without an id it goes by its position."""
    name = next((value for key, value in fields if _ID_KEYS.fullmatch(key)), str(position))
    names = tuple(value.strip() for key, value in fields if _NAME_KEYS.fullmatch(key))
    return Document(name.strip(), start, body, names=names)


def _elements(text: str) -> list[Document]:
    """XML: the first kind of element that has attributes or a number, or that recurs."""
    tags = list(_ELEMENT.finditer(text)) if "</" in text else []
    kinds = [tag[1] for tag in tags[:50]]
    kind = next((tag[1] for tag in tags[:50] if tag[2] or "=" in tag[3] or kinds.count(tag[1]) > 1), None)
    tags = [tag for tag in tags if tag[1] == kind]
    found = []
    for position, tag in enumerate(tags, 1):
        limit = tags[position].start() if position < len(tags) else len(text)
        head = _XML_FIELD.finditer(text, tag.start(), min(limit, tag.end() + 400))
        fields = [(match[1] or match[5], match[2] or match[3] or match[4] or match[6]) for match in head]
        found.append(_record(fields, int(tag[2] or position), *tag.span()))
        if (close := text.rfind(f"</{kind}", tag.end(), limit)) >= 0:
            found.append(Document(None, close, close + 2))
    return found


def _objects(text: str) -> list[Document]:
    """JSON, or Python's spelling of it: objects with a text, a list of strings, or an object of texts by id."""
    if not ("{" in text and _JSON_TEXT.search(text)):
        tokens = [token for token in _JSON_TOKEN.finditer(text) if token[1]] if _JSON_BARE.match(text) else []
        return [
            Document(token[1][1:-1] if token[2] else str(position), token.start(), token.start(2 if token[2] else 1))
            for position, token in enumerate(tokens, 1)
        ]
    found: list[Document] = []
    stack: list[tuple[int, list[tuple[str, str]]]] = []
    for token in _JSON_TOKEN.finditer(text, text.index("{")):
        if token[0] == "{":
            stack.append((token.start(), []))
        elif token[0] == "}" and stack:
            start, fields = stack.pop()
            if any(_JSON_TEXT.match(f'"{key}":') for key, _ in fields):
                found += [_record(fields, len(found) // 2 + 1, start, start), Document(None, token.end(), token.end())]
            elif stack:
                stack[-1][1].extend(fields[:8])
        elif token[2] and stack:
            stack[-1][1].append((token[1][1:-1], token[2].strip("\"'")))
    return found


def _listed(text: str) -> list[Document]:
    """Evidence that is nothing but a numbered list, under one heading at most."""
    items = list(_LIST_ITEM.finditer(text)) if "\n2" in text or "\n(2" in text else []
    lead = text[: items[0].start()].strip() if items else "."
    counted = all(item[1] == str(position) for position, item in enumerate(items, 1))
    bare = not lead or (lead.endswith((":", "]")) and "\n" not in lead)
    return [Document(item[1], *item.span()) for item in items] if counted and bare else []


def _named(text: str) -> list[Document]:
    """Evidence that opens with 'Title: Leave', 'leave.md:' or 'Okafor (2018):', and goes on in the same way."""
    if not (first := _NAMED.match(text, len(text) - len(text.lstrip("\n")))):
        return []
    key = first[0].partition(":")[0] if first[1] else ""
    found = [match for match in _NAMED.finditer(text) if (match[0].startswith(key) if key else match[2])]
    return (
        [Document((m[1] or m[2]).strip(), *m.span(), names=_title(text, m.end())) for m in found] if found[1:] else []
    )


def _constructors(text: str) -> list[Document]:
    """LangChain's documents as Python prints them."""
    starts = [match.start() for match in _CONSTRUCTOR.finditer(text)] if "Document(" in text else []
    return [
        _record([(m[1], m[2] or m[3]) for m in _ARGUMENT.finditer(text, start, end)], position, start, start)
        for position, (start, end) in enumerate(pairwise([*starts, len(text)]), 1)
    ]


_STYLES = (_bracketed, _labelled, _elements, _objects, _constructors)


@lru_cache(maxsize=16)
def documents_of(evidence: str, markers: tuple[str, ...] = ()) -> Documents:
    return Documents(fold(evidence), markers)


def read_documents(evidence: str, markers: Sequence[str] = ()) -> list[Document]:
    """The documents of a text, and with the id None the blocks between them. Offsets index the text as given."""
    documents = documents_of(evidence, tuple(markers))

    def given(offset: int) -> int:
        return documents.plain.span(offset, offset).start if offset else 0

    return [
        each._replace(start=given(each.start), body=given(each.body), end=given(each.end)) for each in documents.found
    ]


def header_end(line: str) -> int:
    """Where the document header that opens a line ends, such as '[K-1]' or 'Source 2:'; 0 where it has none."""
    match = _BRACKETED.match(line) or _LABELLED.match(line)
    return match.end() if match and (match.re is _BRACKETED or match["number"]) else 0
