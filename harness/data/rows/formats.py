"""Split a JSONL, JSON, CSV or TSV file into rows, each with the line on which it starts."""

import csv
import json
import math
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain, islice
from typing import IO, Any

from harness.data.problems import Problems
from harness.data.rows.fields import field_name
from harness.wording import counted

Rows = Iterator[tuple[int, dict[str, Any]]]

NOT_UTF8 = "not UTF-8 text. Save the file as UTF-8 (in Excel, as 'CSV UTF-8')."
HOLDS_NUL = f"holds a NUL character, so it is damaged or {NOT_UTF8}"
HEADER_WITHIN = 20
_UNDECODED = re.compile("[\x00\udc80-\udcff]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_GAP = re.compile(r"[\s,]*")


def _finite(text: str) -> float | None:
    return number if math.isfinite(number := float(text)) else None


JSON = json.JSONDecoder(parse_constant=_finite, parse_float=_finite, strict=False)


def read_rows(file: IO[str], name: str, columns: Collection[str], problems: Problems) -> Rows:
    """The rows of a file that was opened with surrogateescape. A table's header is known by the given `columns`."""
    lines = _checked(file, name, problems)
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    first = head[-1].strip() if head else ""
    lines = chain(head, lines)
    suffix = name.rpartition(".")[2].lower()
    if not first:
        return iter(())
    if suffix in ("csv", "tsv") or not (first.startswith(("[", "{")) or suffix in ("jsonl", "ndjson", "json")):
        return _table(lines, name, columns, problems)
    values = _document("".join(lines), name, problems) if first == "{" or first[:1] == "[" else None
    return as_objects(values or _json_lines(lines, name, problems), name, problems)


def _checked(file: IO[str], name: str, problems: Problems) -> Iterator[str]:
    for number, line in enumerate(file, 1):
        if ("\x00" in line or not line.isascii()) and _UNDECODED.search(line):
            problems.add(f"{name}:{number}", HOLDS_NUL if "\x00" in line else NOT_UTF8)
            if "\x00" in line:
                return
            line = _UNDECODED.sub("?", line)
        yield line


def as_objects(values: Iterable[tuple[int, str, Any]], name: str, problems: Problems) -> Rows:
    for number, text, value in values:
        if not isinstance(value, dict):
            problems.add(f"{name}:{number}", 'the row is not an object. Write {"prompt": "...", "output": "..."}.')
        elif _SURROGATE.search(text) and re.search("[\ud800-\udfff]", json.dumps(value, ensure_ascii=False)):
            problems.add(f"{name}:{number}", r"the row holds half of a character (an escape like \ud83d). Remove it.")
        else:
            yield number, value


def _json_lines(lines: Iterable[str], name: str, problems: Problems) -> Iterator[tuple[int, str, Any]]:
    for number, line in enumerate(lines, 1):
        if text := line.lstrip("\ufeff").strip():
            try:
                yield number, text, JSON.decode(text.removesuffix(","))
            except (ValueError, RecursionError) as error:
                problems.add(f"{name}:{number}", _broken(error, "Keep each row on one line, as one JSON object."))


def _document(text: str, name: str, problems: Problems) -> Iterator[tuple[int, str, Any]]:
    """The items of a JSON array, or a series of objects that each take several lines."""
    is_array = text.lstrip().startswith("[")
    at, number, counted = text.index("[") + 1 if is_array else 0, 1, 0
    while True:
        at = gap.end() if (gap := _GAP.match(text, at)) else at
        number, counted = number + text.count("\n", counted, at), at
        if text.startswith("]", at) and is_array:
            if text[at + 1 :].strip():
                problems.add(f"{name}:{number}", "more follows the array. Give one array, or one object a line.")
            return
        if at == len(text) and not is_array:
            return
        try:
            value, end = JSON.raw_decode(text, at)
        except (ValueError, RecursionError) as error:
            problems.add(f"{name}:{getattr(error, 'lineno', number)}", _broken(error, "Mend the JSON there."))
            return
        yield number, text[at:end], value
        at = end


def _broken(error: Exception, remedy: str) -> str:
    if not isinstance(error, json.JSONDecodeError):
        return "the row is nested too deeply, or holds a number of thousands of digits. Remove it."
    if error.msg.startswith("Unterminated string"):
        return r"the row breaks off inside a string. Join it with the next line, and write a line break as \n."
    if error.doc.startswith(("#", "//", "```"), error.pos):
        return "a comment or a code fence, which JSON does not allow. Remove it."
    if re.match(r",\s*[]}]", error.doc[error.doc.rfind(",", 0, error.pos + 1) : error.pos + 20]):
        return "a comma stands before a closing bracket. Remove it."
    if error.doc[error.pos : error.pos + 1] in ("“", "”", "'"):
        return 'not valid JSON: names and texts need "straight double quotes". Replace the other quotes.'
    return f"not valid JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno}). {remedy}"


def _table(lines: Iterator[str], name: str, known: Collection[str], problems: Problems) -> Rows:
    """The header is the line, and the delimiter the one, that shows the most known columns. Titles may stand above."""
    csv.field_size_limit(2**31 - 1)
    head = list(islice(lines, HEADER_WITHIN))

    def merit(choice: tuple[int, str]) -> tuple[int, int, int]:
        cells = next(csv.reader([head[choice[0]].strip()], delimiter=choice[1], skipinitialspace=True), [])
        return known_columns(cells, known), -choice[0], len(cells)

    choices = [(index, delimiter) for index, line in enumerate(head) if line.strip() for delimiter in ",;\t|"]
    if not choices:
        return
    skipped, delimiter = max(choices, key=merit)
    spaced = f"{delimiter} " in head[skipped]
    reader = csv.reader(chain(head[skipped:], lines), delimiter=delimiter, skipinitialspace=spaced, strict=True)

    def records() -> Iterator[tuple[int, list[str]]]:
        while True:
            number = skipped + reader.line_num + 1
            try:
                yield number, next(reader)
            except StopIteration:
                return
            except csv.Error:
                problems.add(f"{name}:{number}", 'a quote is out of place. Put the cell in quotes, and write " as "".')
                if number == skipped + 1:
                    return

    yield from table_rows(records(), name, problems, f", in quotes where it holds {delimiter!r} or a line break")


def known_columns(cells: Iterable[str], known: Collection[str]) -> int:
    """How much a line looks like the header. One known name is no sign, since a title may be such a word."""
    return max(1, len({field_name(cell) for cell in cells if len(cell) < 200} & set(map(field_name, known))))


def table_rows(records: Iterator[tuple[int, list[str]]], name: str, problems: Problems, advice: str = "") -> Rows:
    """The rows of a table whose first record is its header."""
    number, cells = next(records, (0, [""]))
    header = [cell.strip() for cell in cells]
    if twice := sorted({column for column in header if column and header.count(column) > 1}):
        problems.add(f"{name}:{number}", f"two columns are named {twice[0]}. Rename one.")
        return
    named = max(index for index, column in enumerate(header, 1) if column or index == 1)
    for number, cells in records:
        if not any(cell.strip() for cell in cells) or [cell.strip() for cell in cells] == header:
            continue
        if len(cells) < named or any(cell.strip() for cell in cells[named:]):
            problems.add(
                f"{name}:{number}",
                f"the row has {counted(len(cells), 'cell')} and the header {named}. "
                f"Give one cell for each column{advice}.",
            )
        else:
            yield number, {column: cell for column, cell in zip(header, cells, strict=False) if column}
