"""Seeded choices for a split: which topics are held out, which rows are held back, and which part is used."""

import difflib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal

from harness.data.case import Case
from harness.data.topics import topic_key
from harness.errors import HarnessError
from harness.files import digest
from harness.sequences import round_robin
from harness.wording import counted

ENOUGH_TOPICS = 6
"""With fewer, a two-sided test over whole topics cannot reach p < 0.05."""
MOST_HELD_BACK = 200


def shuffled(names: Iterable[str], seed: int) -> list[str]:
    """An order that depends on the seed and the names alone, so adding a row leaves the others as they were."""
    return sorted(names, key=lambda name: digest(seed, name))


def topic_sizes(cases: Iterable[Case]) -> Counter[str]:
    return Counter(topic_key(case.topic) for case in cases if case.topic)


def side_of(case: Case, trained: Collection[str]) -> Literal["seen", "unseen"] | None:
    """A case's own label, or else what its topic says, given the keys of the trained topics."""
    if case.split or not (case.topic and trained):
        return case.split
    return "seen" if topic_key(case.topic) in trained else "unseen"


def choose_topics(cases: Sequence[Case], wanted: Sequence[str] | float | None, seed: int) -> set[str]:
    """The keys of the topics to hold out."""
    sizes = topic_sizes(cases)
    if wanted and not sizes:
        raise HarnessError("No row has a topic, so none can be held out. Add `topic`, or map it: --column topic=NAME.")
    order = shuffled(sizes, seed)
    if wanted is None:
        return _default_topics(order, sizes, len(cases))
    if isinstance(wanted, int | float):
        chosen = set(order[: wanted if isinstance(wanted, int) else max(1, round(wanted * len(order)))])
    else:
        chosen = {_known_topic(name, cases) for name in wanted}
    if chosen and sum(sizes[topic] for topic in chosen) == len(cases):
        raise HarnessError(f"Holding out {counted(len(chosen), 'topic')} leaves none to train on. Hold out fewer.")
    return chosen


def _default_topics(order: Sequence[str], sizes: Counter[str], rows: int) -> set[str]:
    """A quarter of the topics, and 8 or 6 where as many are left to train on, but never most of the rows."""
    count = max(1, len(order) // 3) if len(order) < 2 * ENOUGH_TOPICS else max(min(8, len(order) // 2), len(order) // 4)
    chosen, room = set[str](), 0.6 * rows
    for topic in order:
        if len(chosen) < count and sizes[topic] <= room:
            chosen.add(topic)
            room -= sizes[topic]
    return chosen


def _known_topic(name: str, cases: Sequence[Case]) -> str:
    topics = {topic_key(case.topic): case.topic for case in cases if case.topic}
    if topic_key(name) not in topics:
        close = difflib.get_close_matches(topic_key(name), topics, 1)
        remedy = f"Did you mean {topics[close[0]]!r}?" if close else f"There are {', '.join([*topics.values()][:30])}."
        raise HarnessError(f"No row has the topic {name!r}. {remedy}")
    return topic_key(name)


def fold_topics(cases: Sequence[Case], folds: int, seed: int) -> list[set[str]]:
    """Deal the topics into folds of like size."""
    sizes = topic_sizes(cases)
    if not 2 <= folds <= len(sizes):
        remedy = f"Set folds from 2 to {len(sizes)}." if len(sizes) > 1 else "Give the rows a `topic`, or drop folds."
        raise HarnessError(f"{counted(len(sizes), 'topic')} cannot make {counted(folds, 'fold')}. {remedy}")
    dealt: list[set[str]] = [set() for _ in range(folds)]
    rows = [0] * folds
    for topic in sorted(shuffled(sizes, seed), key=lambda topic: -sizes[topic]):
        smallest = rows.index(min(rows))
        dealt[smallest].add(topic)
        rows[smallest] += sizes[topic]
    return dealt


def hold_back(cases: Sequence[Case], count: int, unit: Callable[[Case], str], seed: int) -> set[str]:
    """The ids of about `count` cases, spread over the topics. A unit stays whole, and each topic keeps one."""
    units: dict[str, list[Case]] = {}
    for case in cases:
        units.setdefault(unit(case), []).append(case)
    left = Counter(case.topic for case in cases)
    chosen: set[str] = set()
    by_first = {members[0].id: members for members in units.values()}
    for first in _taking_turns([members[0] for members in units.values()], seed):
        members = by_first[first.id]
        taken = Counter(case.topic for case in members)
        fits = len(chosen) < count and len(chosen) + len(members) <= max(count, len(cases) // 2)
        if fits and all(left[topic] > number for topic, number in taken.items()):
            chosen.update(case.id for case in members)
            left.subtract(taken)
    return chosen


def at_most(cases: Sequence[Case], limit: int | None, seed: int) -> list[Case]:
    """Up to `limit` of the cases, in their order, from as many topics as possible."""
    if limit is None or limit >= len(cases):
        return list(cases)
    kept = {case.id for case in _taking_turns(cases, seed)[:limit]}
    return [case for case in cases if case.id in kept]


def _taking_turns(cases: Sequence[Case], seed: int) -> list[Case]:
    """The cases in a seeded order in which the topics take turns."""
    by_id = {case.id: case for case in cases}
    topics: dict[str | None, list[Case]] = {}
    for name in shuffled(by_id, seed):
        topics.setdefault(by_id[name].topic, []).append(by_id[name])
    return list(round_robin(map(reversed, topics.values())))
