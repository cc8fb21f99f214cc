"""The prose of a Markdown note: what a reader sees of it, less code, images and embeds."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal
from urllib.parse import unquote

import pyromark
from lxml import etree

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_WIKILINKS
    | pyromark.Options.ENABLE_MATH
)
_TILDE, _DOLLAR, _LINK, _QUERY = "\ue000", "\ue001", "\ue002", "\ue003"
"""Stand-ins for a lone ~ and $, which the parser would take for strikethrough and a formula in '~5 to 10~' and
'$5-$6'; for the ends of a link; and for a Dataview query, whose value only Obsidian knows."""
_CONTROL = re.compile("\x1b\\[[\\d;]*m|[\x00-\x08\x0b-\x1f\x7f\ue000-\ue003\ufeff\ufffe\uffff]")
_UNSHOWN = re.compile(
    r"""(?:^|(?=[`%<{]))(?:
        (?P<code>^[ \t>]*+(?P<fence>`{3,}+(?=[^`\n]*$)|~{3,}+).*?(?:^[ \t>]*+(?P=fence)|\Z)|`[^`\n]++`)
      | %%.*?(?:%%|\Z)
      | (?P<placeholder><%(?:[-_*+=]|\s|tp\.).*?(?:%>|\Z)
          | \{\{[ ]?(?i:date|time|title|value|yesterday|tomorrow)\b[^{}\n]*+\}\})
      | \{%[^%{]*+%\} | \{\{[<%][^{}]*+\}\} | \{:[^{}\n]*+\} | \{\#[\w-]++\}
      | ^:::[^\n]*+ | ^(?:import[ ][^\n]*[ ]from[ ]['"]|export[ ](?:const|default)[ ])[^\n]*+)""",
    re.VERBOSE | re.MULTILINE | re.DOTALL,
)
_ADMONITION = re.compile(r"^(?:!!!|\?\?\?\+?) \w.*\n((?:(?: {4}|\t).*\n?|\n)*)", re.MULTILINE)
_TAG = re.compile(r"(?<!\S)#((?=[\w/-]*[^\W\d])[\w/-]++)")
_DECORATION = re.compile(
    r"^\[![\w-]+\][+-]?|(?<!\S)\^[\w-]+$|\^\[[^\[\]]*\]|\[\^[^\[\]]*\]|(?<=\S) ?\[\d{1,3}\]|==(?=\S)|(?<=\S)==|\*\*"
    r"|(?<!\S)(?:https?://|www\.)\S*[^\s.,;)]"
)
_MAY_BE_MARKED = re.compile(rf"[\[\]【】［］^*{_TILDE}{_DOLLAR}]|==|::|://|www\.")
_BRACKETS = str.maketrans({"[": "(", "]": ")", "【": "(", "】": ")", "［": "(", "］": ")", _TILDE: "~", _DOLLAR: "$"})
_SKIPPED = frozenset(("pre", "script", "style", "img", "svg", "iframe", "video", "audio", "del", "s", "nav", "head"))
_CONTAINERS = frozenset(("p", "div", "blockquote", "details", "summary", "section", "center", "dl", "dt", "dd", "li"))
_HEADINGS = {f"h{level}": level for level in range(1, 7)}
_BLOCKS = _CONTAINERS | {"ul", "ol", "table", "hr", "pre", *_HEADINGS}
_NAVIGATION = re.compile(
    r"(?i)^\W*(?:up|down|parent|prev(?:ious)?|next|related|see also|tags?|(?:back)?links?|sources?|references?"
    r"|관련(?: ?노트| ?문서)?|태그|링크|참고|출처|상위|이전|다음) ?:"
)
_ENDS = ".!?:。"
_SENTENCE_GAP = re.compile(r"(?<=[.!?。]) ")
_WRAPPED = 50
"""A line this long that ends no sentence was wrapped by its editor."""


@dataclass(frozen=True, slots=True)
class Block:
    kind: Literal["heading", "text", "table"]
    lines: tuple[str, ...]
    """A table's first two are its header and rule."""
    level: int = 0


@dataclass(frozen=True, slots=True)
class Prose:
    blocks: list[Block]
    tags: list[str]
    placeholders: int
    """How many fields of a note template it holds, such as {{date}} and Templater's <% %>."""


def read_prose(text: str) -> Prose:
    """Parse Markdown as Obsidian and the usual site generators write it.

    Square brackets become round ones, so that nothing in a note can pass for an id or a block marker.
    """
    placeholders = 0

    def shown(found: re.Match[str]) -> str:
        nonlocal placeholders
        placeholders += bool(found["placeholder"])
        return found["code"] or ""

    text = _UNSHOWN.sub(shown, _CONTROL.sub("", text))
    if "!!! " in text or "???" in text:
        text = _ADMONITION.sub(lambda found: f"\n{textwrap.dedent(found[1])}\n", text)
    text = re.sub(r"\$(?<!\$\$)(?!\$)", _DOLLAR, re.sub(r"~(?<!~~)(?!~)", _TILDE, text))
    page = etree.HTML(f"<body>{pyromark.html(text, options=_OPTIONS)}</body>".encode(), _PARSER)
    reader = _Reader()
    blocks = [block for body in page.iter("body") for block in reader.blocks(body) if block.lines]
    return Prose(blocks, reader.tags, placeholders)


_PARSER = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)


class _Reader:
    """Turns the rendered page into blocks, so that Markdown and HTML in a note are read alike."""

    def __init__(self) -> None:
        self.tags: list[str] = []

    def blocks(self, element: Any, depth: int = 0) -> Iterator[Block]:
        run = [element.text or ""]
        for child in element:
            if child.tag in _BLOCKS or (len(child) and any(inner.tag in _BLOCKS for inner in child)):
                yield Block("text", self._lines("".join(run)))
                yield from self._block(child, depth + 1)
                run = []
            else:
                run.append(_inline(child))
            run.append(child.tail or "")
        yield Block("text", self._lines("".join(run)))

    def _block(self, element: Any, depth: int) -> Iterator[Block]:
        if element.tag in _SKIPPED:
            return
        if element.tag in _HEADINGS:
            title = self._clean(_inline(element))
            yield Block("heading", (title,) if title else (), _HEADINGS[element.tag])
        elif depth > 40:  # Python's stack is finite, and no reader follows so deep.
            yield Block("text", self._lines("".join(element.itertext())))
        elif element.tag == "table":
            yield self._table(element)
        elif element.tag in ("ul", "ol"):
            yield from self._list(element, depth)
        else:
            yield from self.blocks(element, depth)

    def _list(self, element: Any, depth: int) -> Iterator[Block]:
        """One line an item, with what belongs to the item indented under it."""
        start = element.get("start", "1")
        lines: list[str] = []
        for number, item in enumerate(element, int(start) if start.isdecimal() and len(start) < 10 else 1):
            mark = f"{number}. " if element.tag == "ol" else "- "
            for block in self.blocks(item, depth):
                if block.kind == "table":
                    yield from (Block("text", tuple(lines)), block)
                    lines = []
                    continue
                for line in block.lines:
                    lines.append(line if mark != "  " and line.startswith("- ") else mark + line)
                    mark = "  "
        yield Block("text", tuple(lines))

    def _table(self, element: Any) -> Block:
        """A table with a header stays one. Without, each row becomes an item of a list."""
        rows = [[cell for cell in row if cell.tag in ("td", "th")] for row in element.iter("tr")]
        texts = [[self._clean(_inline(cell)).replace("|", "/") for cell in row] for row in rows]
        if texts and any(texts[0]) and all(cell.tag == "th" for cell in rows[0]) and any(map(any, texts[1:])):
            lines = [f"| {' | '.join(row)} |" for row in texts if any(row)]
            return Block("table", (lines[0], "|" + "---|" * len(texts[0]), *lines[1:]))
        filled = [cells for row in texts if (cells := list(filter(None, row)))]
        return Block("text", tuple(f"- {name}: {', '.join(rest)}" if rest else f"- {name}" for name, *rest in filled))

    def _lines(self, text: str) -> tuple[str, ...]:
        """The lines that say something. One of links or tags alone does not."""
        if not text or text.isspace():
            return ()
        lines: list[list[str]] = []
        wrapped = False
        for raw in text.split("\n"):
            if _QUERY in raw:
                raw = " ".join(sentence for sentence in _SENTENCE_GAP.split(raw) if _QUERY not in sentence)
            line = self._clean(raw)
            if not re.search(r"\w", line) or (not wrapped and _only_navigates(raw)):
                continue
            if wrapped or (lines and line[0].islower() and lines[-1][-1][-1] not in _ENDS and ":" not in line):
                lines[-1].append(line)
            else:
                lines.append([line])
            wrapped = len(line) >= _WRAPPED and line[-1] not in _ENDS and not raw.startswith("[!")
        return tuple(map(" ".join, lines))

    def _clean(self, text: str) -> str:
        words = text.replace(_LINK, "").replace(_QUERY, "").split()
        if "#" in text:
            self.tags += _TAG.findall(" ".join(words))
            end = len(words)
            while end and _TAG.fullmatch(words[end - 1]):
                end -= 1
            if end < len(words) - 1 or not (end and words[end - 1][-1].isascii() and words[end - 1][-1].isalnum()):
                del words[end:]  # One tag after an English word may be part of the sentence: 'post it in #updates'.
            words[:1] = [word[1:] if _TAG.match(word) else word for word in words[:1]]
        text = " ".join(words)
        if _MAY_BE_MARKED.search(text):
            text = " ".join(_DECORATION.sub("", text).replace(":: ", ": ").translate(_BRACKETS).split())
        return text


def _only_navigates(line: str) -> bool:
    """Whether a line holds nothing but links and tags, maybe after a label such as 'Related:'."""
    if _LINK not in line and "#" not in line:
        return False
    rest = _TAG.sub("", " ".join(line.split(_LINK)[::2]))
    return not re.search(r"\w", _NAVIGATION.sub("", rest))


def _inline(element: Any, depth: int = 0) -> str:
    """The text of an element. That of a link stands between two `_LINK` marks."""
    tag, kind = element.tag, element.get("class", "")
    if tag in _SKIPPED or kind.startswith(("footnote-", "math")) or depth > 40:
        return ""
    if tag == "br":
        return "\n"
    if tag == "input":
        element.tail = (element.tail or "").lstrip()
        return "TODO: " if element.get("checked") is None else "DONE: "
    text = (element.text or "") + "".join(_inline(child, depth + 1) + (child.tail or "") for child in element)
    if tag == "a":
        if text == unquote(element.get("href", "")) and "://" not in text:  # A wikilink with no alias.
            note, *headings = text.split("#")
            names = (note.rpartition("/")[2].removesuffix(".md"), *(each for each in headings if each[:1] != "^"))
            text = ", ".join(filter(None, names))
        return _LINK + " ".join(text.split()) + _LINK
    if tag == "code" and re.match(rf"{_DOLLAR}?= ?[a-z]+[.(]", text):
        return _QUERY
    if tag == "sup" and text.lstrip("-−").isdecimal():
        return f"^{text}"
    return f" {text} " if tag in _BLOCKS else text
