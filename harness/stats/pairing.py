"""Line up files of answers by id, and refuse any that did not answer the same cases."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from harness.data.case import Case
from harness.data.topics import Spellings, topic_key
from harness.errors import HarnessError

SHOWN = 5
LABELS = ("topic", "split", "reference", "sections")
"""Fields that describe the case, not the answer. A file that lacks one takes it from the others."""


def align(files: Sequence[tuple[str, Sequence[Case]]]) -> list[list[Case]]:
    """For each case of the first (name, cases), that case as it stands in every file, with the same labels in all."""
    indexed = [(name, _index(name, cases)) for name, cases in files]
    for other in indexed[1:]:
        _require_ids(indexed[0], other)
        _require_ids(other, indexed[0])
    spelling = Spellings()
    rows = [_agree([cases[key] for _, cases in indexed], spelling) for key in indexed[0][1]]
    _require_whole_topics([row[0] for row in rows])
    return rows


def _index(name: str, cases: Sequence[Case]) -> dict[str, Case]:
    if not cases:
        raise HarnessError(f"{name}: no rows. Give a file with one answer a line.")
    for case in cases:
        if case.output is None:
            raise HarnessError(f"{case.origin}: no answer to judge. Add an `output`, or run `harness generate` first.")
    return {case.id: case for case in cases}


def _require_ids(have: tuple[str, Mapping[str, Case]], lack: tuple[str, Mapping[str, Case]]) -> None:
    missing = [case for key, case in have[1].items() if key not in lack[1]]
    lines = [f"{case.origin}: id '{case.id}' is not in {lack[0]}." for case in missing[:SHOWN]]
    if len(missing) > SHOWN:
        lines.append(f"... and {len(missing) - SHOWN:,} more.")
    if missing:
        raise HarnessError("\n".join([*lines, "Arms are compared case by case: give every file the same ids."]))


def _agree(cases: Sequence[Case], spelling: Spellings) -> list[Case]:
    first = cases[0]
    for case in cases[1:]:
        if case.evidence != first.evidence and _words(case.evidence) != _words(first.evidence):
            raise _differs("evidence", first, case)
        if case.grounded != first.grounded:
            raise _differs("`grounded`", first, case)
    labels: dict[str, Any] = {}
    for label in LABELS:
        holders = [case for case in cases if getattr(case, label)]
        for case in holders[1:]:
            if _meaning(case, label) != _meaning(holders[0], label):
                raise _differs(f"`{label}`", holders[0], case)
        if holders:
            labels[label] = getattr(holders[0], label)
    if "topic" in labels:
        labels["topic"] = spelling(labels["topic"])
    return [replace(case, **labels) for case in cases]


def _meaning(case: Case, label: str) -> object:
    value = getattr(case, label)
    return topic_key(value) if label == "topic" else _words(value) if label == "reference" else value


def _words(text: str) -> list[str]:
    return unicodedata.normalize("NFC", text).split()


def _differs(what: str, first: Case, other: Case) -> HarnessError:
    return HarnessError(
        f"{other.origin}: the {what} of '{other.id}' differs from that at {first.origin}. "
        "Generate every arm from the same cases."
    )


def _require_whole_topics(cases: Sequence[Case]) -> None:
    seen = {case.topic: case for case in cases if case.split == "seen" and case.topic}
    for case in cases:
        if case.split == "unseen" and case.topic in seen:
            raise HarnessError(
                f"{case.origin}: topic '{case.topic}' is unseen here but seen at {seen[case.topic].origin}. "
                "A topic is held out whole or not at all: mark all of its cases `seen`."
            )
