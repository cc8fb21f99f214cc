"""What a notebook shows of a result. Every string is shown as it is: no tag, formula or control code acts."""

from collections.abc import Iterable, Sequence
from html import escape

from harness.progress import printable

MOST_ROWS = 20
LONGEST_CELL = 300


def notebook_view(title: str, lines: Iterable[str], header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """A title, the first rows of a table, and paragraphs. The classes keep MathJax from typesetting '$5 to $6'."""
    parts = [f"<p><b>{_text(title)}</b></p>"]
    if rows:
        body = "".join(_row("td", row) for row in rows[:MOST_ROWS])
        parts.append(f"<table><thead>{_row('th', header)}</thead><tbody>{body}</tbody></table>")
    if len(rows) > MOST_ROWS:
        parts.append(f"<p>The first {MOST_ROWS} of {len(rows):,}. to_records() gives all.</p>")
    parts += [f"<p>{_text(line)}</p>" for line in lines]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def shortened(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 3] + "..."


def _row(tag: str, cells: Iterable[object]) -> str:
    texts = (_text(shortened("" if cell is None else str(cell), LONGEST_CELL)) for cell in cells)
    return "<tr>" + "".join(f'<{tag} style="text-align: left">{text}</{tag}>' for text in texts) + "</tr>"


def _text(text: str) -> str:
    return escape(printable(text))
