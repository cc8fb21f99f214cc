"""Records read as table rows: JSON objects, and lines such as `home: PTS 79, REB 42` or `dose=5, n=40, p=0.2`."""

import re
from dataclasses import dataclass, field

from harness.scoring.parse.tables import Cell, Row

_STRING = r""""(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+'"""
_JSON = re.compile(
    rf"""["'](?P<key>[^"'\n]{{1,60}}+)["'] ?: ?"""
    rf"""(?:(?P<text>{_STRING})|(?P<value>[-+.\w]++|\[[-+.,0-9 ]++\])|(?=[\[{{]))|[{{}}]"""
)
_LONGEST_VALUE = 48
"""A longer string is prose."""
_PAIR = re.compile(r" ?(?:([A-Za-z_]\w{0,40}+) ?= ?|([A-Z][A-Z0-9_]{1,40}+|\w++(?<=_.)) )([^,;=\n]{1,40}+)(?:[,;]|$)")
_LINE_LABEL = re.compile(r"(?:([\w ]{1,40}+):)?")
_FEWEST_PAIRS = 3


@dataclass
class _Object:
    label: list[Cell]
    """The key that it stands under. Its values that are words are added when its cells are read."""
    key: list[Cell] = field(default_factory=list)
    """The key of the object or list that it is in the middle of."""


def json_rows(text: str) -> list[Row]:
    """A row for each run of short values in the text's JSON objects. The runs of one object share their label."""
    rows: list[Row] = []
    if '":' not in text and "':" not in text:
        return rows
    open_objects = [_Object([])]
    for match in _JSON.finditer(text):
        inner = open_objects[-1]
        if match[0] == "{":
            open_objects.append(_Object(list(inner.key)))
        elif match[0] == "}":
            open_objects = open_objects[:-1] or open_objects
        elif not (match["text"] or match["value"]):
            inner.key = [match.span("key")]
        elif len(open_objects) > 1 and len(match["text"] or "") <= _LONGEST_VALUE:
            value = (match.start("text") + 1, match.end() - 1) if match["text"] else match.span("value")
            last = rows[-1] if rows and rows[-1].label is inner.label else None
            if last is None or text[last.end : match.start()].strip(", "):
                rows.append(last := Row(match.start(), match.end(), [], [], inner.label))
            last.end = match.end()
            last.cells.append(value)
            last.columns.append([match.span("key")])
    return rows


def line_row(text: str, start: int, end: int) -> Row | None:
    """The row of a line that is nothing but keys with their values."""
    label = _LINE_LABEL.match(text, start, end)
    row, at = Row(start, end, [], [], [label.span(1)] if label and label[1] else []), label.end() if label else start
    while pair := _PAIR.match(text, at, end):
        row.cells.append(pair.span(3))
        row.columns.append([pair.span(1 if pair[1] else 2)])
        at = pair.end()
    return row if at == end and len(row.cells) >= _FEWEST_PAIRS else None
