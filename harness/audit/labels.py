"""Labels that say whether an answer is really faulty, and how far the scorer agrees with them."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import jsonlines

from harness.data.problems import Problems
from harness.data.rows.formats import read_rows
from harness.errors import HarnessError
from harness.files import digest
from harness.intervals import wilson
from harness.scoring import FAULTS, KINDS, Score

Key = tuple[str | None, str]
"""An arm, or None for every arm, and a case's id."""
_KINDS = ("any", *KINDS, "off-task")


@dataclass(frozen=True, slots=True)
class Label:
    id: str
    arm: str | None
    labels: Mapping[str, bool]
    """Whether the answer has each kind of finding; `any` is any grounding fault. A missing kind is unknown."""
    spans: tuple[str, ...] = ()
    note: str = ""
    answer: str | None = None
    """A hash of the answer that was labelled, so that the label does not outlive it."""
    random: bool = False
    """Whether the answer was drawn at random, so that the label speaks for the unlabelled ones too."""
    wrong: tuple[tuple[str, int, int], ...] = ()
    """Single findings that are false alarms, as (kind, start, end), where others of their kind stand."""

    def describes(self, output: str) -> bool:
        return self.answer in (None, digest(output))

    def to_json(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value}


def read_kinds(labels: object, place: str) -> dict[str, bool]:
    """Check a row's `labels`, and fill in `any` where a fault implies it."""
    if not isinstance(labels, dict) or not labels or not all(isinstance(value, bool) for value in labels.values()):
        raise HarnessError(f'{place}: `labels` must give kinds as true or false, as in {{"any": true}}.')
    if unknown := [kind for kind in labels if kind not in _KINDS]:
        raise HarnessError(f"{place}: '{unknown[0]}' is not a kind of finding. The kinds are {', '.join(_KINDS)}.")
    if any(labels.get(kind) for kind in FAULTS):
        if labels.get("any") is False:
            raise HarnessError(f"{place}: `any` is false but a fault is true. Correct one of them.")
        return labels | {"any": True}
    return labels


def read_labels(path: Path) -> dict[Key, Label]:
    """Read a label file. Where a case is labelled twice, the later label counts."""
    return {(label.arm, label.id): label for label in list_labels(path)}


def list_labels(path: Path) -> list[Label]:
    if not path.is_file():
        raise HarnessError(f"{path}: no such file. Check the path, or make labels with `harness audit --review 15`.")
    problems = Problems()
    with path.open(encoding="utf-8-sig", errors="surrogateescape", newline="") as file:
        found = [_label(row, f"{path}:{line}") for line, row in read_rows(file, str(path), ["id", "labels"], problems)]
    problems.raise_any()
    return found


def _label(row: Any, place: str) -> Label:
    if not isinstance(row, dict) or not isinstance(row.get("id"), str | int):
        raise HarnessError(f'{place}: a label needs an id. Write {{"id": "...", "labels": {{"any": true}}}}.')
    spans, arm = row.get("spans") or [], row.get("arm")
    if not isinstance(spans, list) or not all(isinstance(span, str) for span in spans):
        raise HarnessError(f"{place}: `spans` must be a list of the faulty stretches of text.")
    wrong = row.get("wrong") or []
    if not isinstance(wrong, list) or not all(map(_is_finding, wrong)):
        raise HarnessError(f'{place}: `wrong` must list findings by kind, start and end, as in [["L1", 12, 27]].')
    name, kinds = unicodedata.normalize("NFC", str(row["id"]).strip()), read_kinds(row.get("labels"), place)
    note, drawn = str(row.get("note") or ""), row.get("random") is True
    findings = tuple(map(tuple, wrong))
    return Label(name, str(arm) if arm else None, kinds, tuple(spans), note, row.get("answer"), drawn, findings)


def _is_finding(value: object) -> bool:
    return isinstance(value, list) and list(map(type, value)) == [str, int, int] and value[0] in KINDS


def append_label(path: Path, label: Label) -> None:
    """Add one label, at once, so that none is lost when a review is cut short."""
    unfinished = path.is_file() and path.read_bytes()[-1:] not in (b"", b"\n")
    with path.open("ab") as file:
        file.write(b"\n" * unfinished)
        jsonlines.Writer(file).write(label.to_json())


def agreement(pairs: Iterable[tuple[Mapping[str, bool], Score]]) -> dict[str, Any] | None:
    """False-alarm rate, miss rate and Cohen's kappa for `any`, and the same under `kinds` for each labelled kind."""
    tables: dict[str, Counter[tuple[bool, bool]]] = {}
    for labels, score in pairs:
        for kind, truth in labels.items():
            flagged = {"any": score.faulty, "off-task": bool(score.off_task)}.get(kind, kind in score.kinds)
            tables.setdefault(kind, Counter())[truth, flagged] += 1
    if not tables:
        return None
    kinds = {kind: _agreement(tables[kind]) for kind in _KINDS if kind in tables}
    return _agreement(tables.get("any", Counter())) | {"kinds": kinds}


def _agreement(table: Counter[tuple[bool, bool]]) -> dict[str, Any]:
    cases, alarms, misses = table.total(), table[False, True], table[True, False]
    clean, faulty = alarms + table[False, False], misses + table[True, True]
    flagged = alarms + table[True, True]
    by_chance = faulty * (cases - flagged) + clean * flagged
    result: dict[str, Any] = {
        "cases": cases,
        "clean": clean,
        "faulty": faulty,
        "false_alarms": alarms,
        "misses": misses,
    }
    for name, count, total in (("false_alarm", alarms, clean), ("miss", misses, faulty)):
        rate = wilson(count, total) if total else None
        result |= {f"{name}_rate": rate and rate.value, f"{name}_interval": rate and [rate.low, rate.high]}
    return result | {"kappa": 1 - cases * (alarms + misses) / by_chance if by_chance else None}
