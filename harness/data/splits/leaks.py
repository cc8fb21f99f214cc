"""The proof of a holdout: no unseen case's topic, note or text is in training."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from harness.data.case import Case
from harness.data.problems import Problems
from harness.data.splits.similar import NearIndex, plain
from harness.data.topics import topic_key
from harness.errors import HarnessError
from harness.scoring import read_documents

SHORTEST_NOTE = 20
SHORTEST_PASSAGE = 80
SHORTEST_ANSWER = 200
"""Shorter notes, paragraphs and answers, in characters, recur by chance: 'No findings.'"""


@dataclass(frozen=True, slots=True)
class Leak:
    row: Case
    held_out: Case
    shared: str
    """What the two have in common: 'the note [API-01]'."""
    is_exact: bool = True

    def __str__(self) -> str:
        place = f" ({self.held_out.origin})" if self.held_out.origin else ""
        return f"shares {self.shared} with {self.held_out.id!r}{place}"


def find_leaks(
    rows: Sequence[Case], held_out: Sequence[Case], *, near: bool = False, by_topic: bool = True
) -> list[Leak]:
    """For each row that gives away something of a held-out case, the first such thing."""
    if not held_out:
        return []
    topics = {topic_key(case.topic): case for case in reversed(held_out) if case.topic and by_topic}
    texts: dict[str, Case] = {}
    similar: NearIndex[Case] = NearIndex()
    for case in held_out:
        for _, text in recognisable_texts(case):
            if near and text not in texts:
                similar.add(text, case)
            texts.setdefault(text, case)
    passages = _telling_passages(rows, held_out) if near else {}

    def leaks(row: Case) -> Iterator[Leak]:
        for topic in (row.topic, *row.other_topics):
            if topic and topic_key(topic) in topics:
                yield Leak(row, topics[topic_key(topic)], f"the topic {topic!r}")
        own = list(recognisable_texts(row))
        yield from (Leak(row, texts[text], name) for name, text in own if text in texts)
        for name, text in own if near else ():
            if case := similar.find(text):
                yield Leak(row, case, f"nearly all of {name}", is_exact=False)
        for text in _passages(row) if passages else ():
            if text in passages:
                yield Leak(row, passages[text], "a paragraph", is_exact=False)

    return [leak for row in rows if (leak := next(leaks(row), None))]


def check_holdout(train: Sequence[Case], evaluation: Sequence[Case]) -> None:
    """Raise where the topic, a note or the text of an `unseen` case is in training."""
    refuse(find_leaks(train, [case for case in evaluation if case.split == "unseen"]))


def near_copies(train: Sequence[Case], evaluation: Sequence[Case]) -> list[Leak]:
    """Each `unseen` case (the leak's `row`) that nearly repeats a training row, by the test that `split` applies."""
    unseen = [case for case in evaluation if case.split == "unseen"]
    return find_leaks(unseen, train, near=True, by_topic=False) if unseen else []


def refuse(leaks: Sequence[Leak]) -> None:
    problems = Problems()
    for leak in leaks:
        problems.add(leak.row.place, f"this training row {leak}, which is unseen.")
    try:
        problems.raise_any()
    except HarnessError as error:
        remedy = "Take those rows out of training, mark those cases as seen, or give rows that share text one topic."
        raise HarnessError(f"The holdout leaks.\n{error}\n{remedy}") from None


def recognisable_texts(case: Case) -> Iterator[tuple[str, str]]:
    """The texts by which a case could be recognised, each with its name. A note's id is no part of its text."""
    for note in read_documents(case.evidence, case.markers):
        if note.id and len(text := plain(case.evidence[note.body : note.end])) >= SHORTEST_NOTE:
            yield f"the note [{note.id}]", text
    if text := plain(case.evidence):
        yield "its evidence", text
    if len(case.target or "") >= SHORTEST_ANSWER and len(text := plain(case.target or "")) >= SHORTEST_ANSWER:
        yield "its answer", text


def _passages(case: Case) -> list[str]:
    """The paragraphs of the evidence that hold a figure."""
    texts = (text for text in re.split(r"\n\s*\n", case.evidence) if len(text) >= SHORTEST_PASSAGE)
    return [plain(text) for text in texts if re.search(r"\d", text)]


def _telling_passages(rows: Sequence[Case], held_out: Sequence[Case]) -> dict[str, Case]:
    """The held-out paragraphs that are no boilerplate: one held-out topic has them, and few of the rows."""
    holders: dict[str, dict[str | None, Case]] = {}
    for case in held_out:
        for text in _passages(case):
            holders.setdefault(text, {}).setdefault(case.topic, case)
    counts = Counter(text for row in rows for text in set(_passages(row)) if len(holders.get(text, ())) == 1)
    return {text: next(iter(holders[text].values())) for text in counts if counts[text] <= max(3, len(rows) / 50)}
