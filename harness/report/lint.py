"""What `harness lint` found, as text for people and as a record a row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from harness.data.lint import Linted, Remark, advice, inventing, recurring, remaining, surely_too_many, too_little_left
from harness.data.problems import about, name_places
from harness.data.rows.shapes import carried_fields, field_value
from harness.data.trimming import Removal
from harness.notebook import shortened
from harness.scoring.findings import FAULTS, KINDS
from harness.wording import counted

MOST_GROUPS = 15
TEMPLATES_OF_A_KIND = 3
REMARKS = {
    "duplicate": "Duplicates",
    "near-duplicate": "Near-duplicates",
    "overlap": "Overlap with the evaluation data",
    "too-long": "Too long for the model",
}


def lint_records(rows: Sequence[Linted], remarks: Sequence[Remark]) -> Iterator[dict[str, Any]]:
    by_id: dict[str, list[dict[str, str]]] = {}
    for remark in remarks:
        by_id.setdefault(remark.case.id, []).append({"kind": remark.kind, "reason": remark.reason})
    for row in rows:
        case, findings = row.case, [finding.to_json() for finding in row.findings]
        fields: dict[str, object] = {"id": case.id, "findings": findings, "remarks": by_id.get(case.id, [])}
        fields |= {
            "condition": row.score.condition,
            "topic": case.topic,
            "grounded": case.grounded,
            "origin": case.origin,
        }
        yield fields | {key: value for key, value in carried_fields(case).items() if key not in fields}


def describe_lint(
    rows: Sequence[Linted], removed: Sequence[Removal], remarks: Sequence[Remark], by: Sequence[str], examples: int
) -> list[str]:
    """The report's lines, with the conclusion last, where the eye ends."""
    grounded = [row for row in rows if row.case.grounded]
    kinds = Counter(kind for row in rows for kind in {finding.kind for finding in row.findings})
    shares = [(kind, kinds[kind], len(grounded if kind in FAULTS else rows)) for kind in KINDS if kinds[kind]]
    sections = [
        [_overview(rows, grounded)],
        _table("Rows by kind of finding", shares),
        *(_by_field(grounded, name) for name in dict.fromkeys(("topic", *by))),
        _templates(rows),
        _examples(rows, examples),
        _remarks(rows, remarks),
        advice(rows),
        [conclusion(rows, removed)],
    ]
    return [line for section in sections if section for line in (*section, "")][:-1]


def conclusion(rows: Sequence[Linted], removed: Sequence[Removal]) -> str:
    """What training would do with the rows."""
    count, total = inventing(rows)
    if not removed:
        return "No target has an unsupported number, date, trend or citation." if total else "No target was checked."
    sentences = []
    if surely_too_many(count, total):
        sentences.append(
            f"{count:,} of {total:,} targets ({count / total:.0%}) state numbers that their evidence lacks, which "
            "teaches a model to invent them."
        )
    trimmed, left = sum(bool(removal.trimmed) for removal in removed), len(remaining(rows, removed))
    then = f"stop, with only {left:,} left" if too_little_left(rows, removed) else f"go on with {left:,}"
    sentences.append(
        f"Training would trim {counted(trimmed, 'row')}, drop {len(removed) - trimmed:,} and {then}. --fix OUT writes "
        "what is left; --unsupported keep trains on all of them knowingly."
    )
    return " ".join(sentences)


def _overview(rows: Sequence[Linted], grounded: Sequence[Linted]) -> str:
    text = f"{counted(len(rows), 'row')}"
    if len(grounded) < len(rows):
        text += f", {len(rows) - len(grounded):,} of them declared ungrounded"
    if not grounded:
        return f"{text}."
    faulty, bare = sum(bool(row.faults) for row in grounded), sum(row.score.condition == "S0" for row in grounded)
    return f"{text}: {faulty:,} with unsupported content ({faulty / len(grounded):.1%}), {bare:,} with S0 evidence."


def _table(title: str, entries: Sequence[tuple[str, int, int]]) -> list[str]:
    names = [shortened(name, 40) for name, _, _ in entries]
    width = max(map(len, names), default=0)
    lines = [
        f"  {name:<{width}}  {count:>7,} of {total:<7,} {count / total:>6.1%}"
        for name, (_, count, total) in zip(names, entries, strict=True)
    ]
    return [title, *lines] if lines else []


def _by_field(rows: Sequence[Linted], name: str) -> list[str]:
    values = ["(none)" if (value := field_value(row.case, name)) in (None, "") else str(value) for row in rows]
    totals = Counter(values)
    faulty = Counter(value for value, row in zip(values, rows, strict=True) if row.faults)
    if set(totals) <= {"(none)"} or not faulty:
        return []
    order = sorted(totals, key=lambda value: (-faulty[value], -totals[value], value))
    entries = [(value, faulty[value], totals[value]) for value in order[:MOST_GROUPS]]
    if rest := order[MOST_GROUPS:]:
        entries.append(
            (f"({len(rest):,} more)", sum(map(faulty.__getitem__, rest)), sum(map(totals.__getitem__, rest)))
        )
    return _table(f"Unsupported content by {name}", entries)


def _templates(rows: Sequence[Linted]) -> list[str]:
    lines = [
        f"  {shortened(text, 60)!r} in {counted(len(cases), 'row')}: {name_places([case.place for case in cases], 3)}"
        for text, cases in recurring(rows, TEMPLATES_OF_A_KIND)
    ]
    return ["Most likely to become templates", *lines] if lines else []


def _examples(rows: Sequence[Linted], count: int) -> list[str]:
    """Faulty rows before others, and first one for each combination of kinds."""
    met: Counter[frozenset[str | None]] = Counter()
    ranked = []
    for index, row in enumerate(rows):
        if row.findings and not row.is_empty:
            kinds = frozenset(finding.kind for finding in row.findings)
            ranked.append((not row.faults, met[kinds], index))
            met[kinds] += 1
    lines = []
    for index in sorted(index for *_, index in sorted(ranked)[:count]):
        row = rows[index]
        lines.append(f"  {row.case.place}  {row.case.id}")
        lines += [f"    {f.kind:<10} {shortened(f.text, 60)!r}: {shortened(f.reason, 160)}" for f in row.findings[:5]]
    return [f"Examples ({min(count, len(ranked)):,} of {len(ranked):,}; --json gives all)", *lines] if lines else []


def _remarks(rows: Sequence[Linted], remarks: Sequence[Remark]) -> list[str]:
    empty = [row.case for row in rows if row.is_empty]
    lines = [about("Empty targets", empty)] if empty else []
    for kind, title in REMARKS.items():
        if found := [remark for remark in remarks if remark.kind == kind]:
            lines.append(f"{about(title, [remark.case for remark in found])} The first {found[0].reason}.")
    return lines
