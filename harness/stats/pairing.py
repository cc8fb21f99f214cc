"""Line up files of answers by id, refuse any that did not answer the same cases, and find the independent ones."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from harness.data.case import Case
from harness.data.score import task_of
from harness.data.splits.similar import NearIndex, plain
from harness.data.topics import Spellings, topic_key
from harness.errors import HarnessError
from harness.scoring import read_documents

SHOWN = 5
LABELS = ("topic", "split", "reference", "sections")
"""Fields that describe the case, not the answer. A file that lacks one takes it from the others."""


@dataclass(frozen=True)
class Units:
    """What counts as one observation, by case id."""

    repeats: Mapping[str, str] = field(default_factory=dict)
    """For a case that asks what an earlier one asks, of the same evidence or nearly, that one's id."""
    clusters: Mapping[str, str] = field(default_factory=dict)
    """Where it is not the case's own topic: the topic, or else the case, whose evidence it shares."""


class _Firsts:
    """The first case of each evidence, among those with one request and the same numbers."""

    def __init__(self) -> None:
        self.exact: dict[str, str] = {}
        self._index: NearIndex[str] = NearIndex()
        self._indexed = 0

    def near(self, evidence: str) -> str | None:
        """Most cases have no rival, so texts are indexed only once there is one."""
        for text in islice(reversed(self.exact), len(self.exact) - self._indexed):
            self._index.add(text, self.exact[text])
        self._indexed = len(self.exact)
        return self._index.find(evidence) if self.exact else None


def find_units(rows: Sequence[Sequence[Case]]) -> Units:
    """From `align`'s rows. Two requests of the same evidence that every arm answers alike are one request reworded."""
    cases, alike = [row[0] for row in rows], dict[tuple[str | None, ...], str]()
    repeats, sharers, joined = {}, dict[tuple[str | None, str], str](), dict[str, str]()
    outputs = {row[0].id: [each.output for each in row] for row in rows}
    firsts: dict[tuple[str | None, str, frozenset[str]], _Firsts] = defaultdict(_Firsts)

    def root(cluster: str) -> str:
        while cluster in joined:
            cluster = joined[cluster]
        return cluster

    for case in cases:
        evidence = plain(_without_ids(case))
        turns = [turn["content"] for turn in case.messages if turn["role"] != "system"]
        asked = plain("\n".join([*turns[:-1], task_of(case).request]))
        rivals = firsts[case.split, asked, frozenset(re.findall(r"\d+", evidence))]
        if not (first := rivals.exact.get(evidence)) and (near := rivals.near(evidence)):
            # Where no request could be told from the evidence, a small difference may be the question itself.
            first = near if asked or outputs[near] == outputs[case.id] else None
        first = first or alike.setdefault((case.split, evidence, *outputs[case.id]), case.id)
        if first != case.id:
            repeats[case.id] = first
            continue
        rivals.exact[evidence] = case.id
        own = case.topic or case.id
        if (other := root(sharers.setdefault((case.split, evidence), own))) != root(own):
            joined[root(own)] = other
    return Units(repeats, {case.id: root(own) for case in cases if (own := case.topic or case.id) in joined})


def _without_ids(case: Case) -> str:
    """The evidence, whatever its notes are called and in whatever order they stand."""
    documents = read_documents(case.evidence, case.markers)
    bodies = sorted(case.evidence[each.body : each.end].strip().casefold() for each in documents)
    return "\n".join([case.evidence[: documents[0].start], *bodies]) if documents else case.evidence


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
        if case.variant_of != first.variant_of:
            raise _differs("original", first, case)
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
