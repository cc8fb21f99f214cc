"""Faults of a training set that no single row shows: duplicates, and overlap with evaluation data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from harness.data.case import Case
from harness.data.splits.leaks import find_leaks
from harness.data.splits.similar import NearIndex, plain, plain_prompt


@dataclass(frozen=True, slots=True)
class Remark:
    case: Case
    kind: Literal["duplicate", "near-duplicate", "overlap", "too-long"]
    reason: str


def duplicates(cases: Sequence[Case]) -> Iterator[Remark]:
    """Rows whose prompt and target repeat an earlier row's, or nearly."""
    firsts: dict[str, Case] = {}
    similar: NearIndex[Case] = NearIndex()
    for case in cases:
        asked = plain("\n".join(message["content"] for message in case.messages if message["role"] != "system"))
        text = f"{asked} {plain(case.target or '')}"
        if (first := firsts.setdefault(text, case)) is not case:
            yield Remark(case, "duplicate", f"is the same as {first.place}")
        elif other := similar.find(text):
            yield Remark(case, "near-duplicate", f"is nearly the same as {other.place}")
        else:
            similar.add(text, case)


def overlaps(cases: Sequence[Case], evaluation: Sequence[Case]) -> Iterator[Remark]:
    """Rows that give away an evaluation case. A `seen` case may share topic and notes, but not its prompt."""
    unseen = [case for case in evaluation if case.split == "unseen"]
    unlabelled = [case for case in evaluation if case.split is None]
    leaks = [*find_leaks(cases, unlabelled, near=True, by_topic=False), *find_leaks(cases, unseen, near=True)]
    reasons = {leak.row.id: str(leak) for leak in leaks}
    prompts = {plain_prompt(case): case for case in evaluation}
    for case in cases if evaluation else ():
        if twin := prompts.get(plain_prompt(case)):
            yield Remark(case, "overlap", f"has the prompt of {twin.id!r} ({twin.place})")
        elif case.id in reasons:
            yield Remark(case, "overlap", reasons[case.id])
