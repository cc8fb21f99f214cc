"""`lint --fix`: a copy of the data without its unsupported sentences and faulty rows."""

import csv
import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.lint import Linted, Remark, describe_removals, losses
from harness.data.problems import about
from harness.data.rows.conversations import each_turn
from harness.data.rows.reader import FOLDER_PARTS
from harness.data.rows.shapes import chat_row
from harness.data.rows.writing import write_parts
from harness.data.trimming import Removal
from harness.errors import HarnessError
from harness.files import write_json, write_rows, write_text

Row = Mapping[str, Any]


def fix_rows(
    records: Sequence[tuple[Case, Row]],
    rows: Sequence[Linted],
    removed: Sequence[Removal],
    remarks: Sequence[Remark],
    by: Sequence[str],
) -> tuple[list[tuple[Case, Row]], list[str]]:
    """The records that stay, trimmed where they must be, and sentences that say what went. Duplicates may be meant."""
    reasons = {
        "an empty target": [row.case for row in rows if row.is_empty],
        "overlap with the evaluation data": [remark.case for remark in remarks if remark.kind == "overlap"],
        "length": [remark.case for remark in remarks if remark.kind == "too-long"],
    }
    gone = {case.id for cases in reasons.values() for case in cases}
    removals = {removal.case.id: removal for removal in removed if removal.case.id not in gone}
    kept = []
    for case, row in records:
        *earlier, _ = each_turn([case])
        if faulty := [turn.id for turn in earlier if turn.id in removals]:
            why = "it is an earlier turn, so its whole conversation goes"
            removals |= {name: replace(removals[name], trimmed=None, why_dropped=why) for name in faulty}
            removals.pop(case.id, None)
        elif case.id not in removals:
            kept += [] if case.id in gone else [(case, row)]
        elif trimmed := removals[case.id].trimmed:
            if (rewritten := _retargeted(row, case.target or "", trimmed.target or "")) != row:
                kept.append((trimmed, rewritten))
            else:
                why = "the target is not one text of the row"
                removals[case.id] = replace(removals[case.id], trimmed=None, why_dropped=why)
    before = {row.case.id: row.case for row in rows}
    after = [case for case, _ in kept if case.id in before]
    if not after:
        raise HarnessError("No row would be left, so nothing was written. Mend the rows, or declare them --ungrounded.")
    notices = [about(f"Removed for {reason}", cases) for reason, cases in reasons.items() if cases]
    return kept, [*describe_removals([*removals.values()]), *notices, *losses([*before.values()], after, by)]


def _retargeted(value: Any, old: str, new: str) -> Any:
    """A row, or a part of one, with `new` wherever a text ends in the target `old`."""
    if isinstance(value, Mapping):
        return {key: _retargeted(item, old, new) for key, item in value.items()}
    if isinstance(value, list):
        return [_retargeted(item, old, new) for item in value]
    if isinstance(value, str) and value.rstrip().endswith(old.strip()):
        return value.rstrip().removesuffix(old.strip()) + new
    return value


def write_fixed(out: Path, kept: Sequence[tuple[Case, Row]], added: Sequence[Case] | None, *, as_folder: bool) -> None:
    """Write the rows as they were read. Where cases are added, every row takes the chat shape: a file has one."""
    if added is not None:
        kept = [(case, chat_row(case)) for case in (*(case for case, _ in kept), *added)]
    if as_folder:
        write_parts(out, {part: [row for case, row in kept if case.part == part] for part in FOLDER_PARTS})
    else:
        _write(out, [row for _, row in kept])


def _write(path: Path, rows: Sequence[Row]) -> None:
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_json(path, rows)
    elif suffix in (".parquet", ".xlsx", ".xls", ".arrow"):
        raise HarnessError(f"{path}: {suffix} files are not written. Write a .jsonl or .csv file.")
    elif suffix not in (".csv", ".tsv"):
        write_rows(path, rows)
    elif any(isinstance(value, list | dict) for row in rows for value in row.values()):
        raise HarnessError(f"{path}: these rows hold lists or tables, which do not fit in cells. Write a .jsonl file.")
    else:
        text = io.StringIO()
        header = list(dict.fromkeys(column for row in rows for column in row))
        writer = csv.DictWriter(text, header, delimiter="," if suffix == ".csv" else "\t")
        writer.writeheader()
        writer.writerows(rows)
        write_text(path, "\ufeff" + text.getvalue())  # Excel takes a file without the mark for another encoding.
