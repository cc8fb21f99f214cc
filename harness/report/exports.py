"""A comparison for other programs: Markdown for a pull request, CSV for a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

from harness.report.tables import main_tables
from harness.stats.comparison import Comparison
from harness.stats.sections import Table

_OURS = {
    "CSV table": r"arm,seed,id,topic,split,condition,graded,",
    "Markdown report": r"(?:## [^\n]* against [^\n]*: [a-z-]+\n|\*\*Note:\*\* |### ).*### Gates for (?:(?!\n#).)*$",
    "page": r"\s*<!doctype html>.{0,2000}<title>[^<]* · harness</title>",
}


def is_ours(path: Path, kind: str) -> bool:
    """Whether a file is an earlier result of this kind, which a new one may replace."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        return bool(re.match(_OURS[kind], file.read(2_000_000), re.DOTALL))


def to_markdown(comparison: Comparison) -> str:
    blocks = []
    if comparison.pairs:
        pair, verdict = comparison.pairs[0], comparison.verdicts[0]
        title = _literal(f"{pair.tuned.name} against {pair.base.name}")
        blocks += [f"## {title}: {verdict.name}", _literal(verdict.why), f"**Next:** {_with_code(verdict.next_step)}"]
    blocks += [f"**Note:** {_literal(caveat)}" for caveat in comparison.caveats]
    for table in main_tables(comparison, gates=True):
        blocks += [f"### {_literal(table.title)}", _grid(table), _literal(table.note)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _grid(table: Table) -> str:
    def line(cells: Iterable[str]) -> str:
        return f"| {' | '.join(cells)} |"

    rule = line("---" if index < table.labels else "--:" for index in range(len(table.header)))
    header, *rows = (line(map(_literal, cells)) for cells in (table.header, *table.rows))
    return "\n".join([header, rule, *rows])


def _literal(text: str) -> str:
    """Text that starts no link, tag, emphasis, formula or table cell."""
    return re.sub(r"[\\`*_<|&~$]|\](?=[(\[:])", r"\\\g<0>", " ".join(text.split()))


def _with_code(text: str) -> str:
    """Literal text that keeps the commands and keys named in it as `code`."""
    return re.sub(r"\\`([^`]+)\\`", lambda code: "`" + re.sub(r"\\(.)", r"\1", code[1]) + "`", _literal(text))


def to_csv(comparison: Comparison) -> str:
    """A row for each answer. It starts with a byte-order mark, without which Excel misreads Korean."""
    file = io.StringIO()
    writer, records = csv.writer(file), comparison.to_records()
    writer.writerow(records[0])
    writer.writerows(map(_cell, record.values()) for record in records)
    return "\ufeff" + file.getvalue()


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running a text as a formula."""
    if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", value):
        return f"'{value}"
    return int(value) if isinstance(value, bool) else value
