"""Topics for rows that have none, inferred from the words of their evidence."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from harness.data.case import Case
from harness.data.splits.holdout import ENOUGH_TOPICS
from harness.data.splits.leaks import recognisable_texts
from harness.data.splits.similar import plain
from harness.data.topics import ENOUGH_TO_SPLIT, INFERRED
from harness.files import digest

MOST_TOPICS = 64
CHARACTERS_READ = 8000
"""How much of one body of evidence decides its topic."""


def infer_topics(cases: Sequence[Case]) -> list[Case]:
    """The cases, each with a topic. They stay as they are if any has one, or if their evidence is too much alike."""
    if any(case.topic for case in cases):
        return list(cases)
    groups = _sharing(cases)
    texts = ["\n".join(sorted({cases[index].evidence for index in group}))[:CHARACTERS_READ] for group in groups]
    if len(groups) < 2 * ENOUGH_TOPICS or _from_one_stock(texts):
        return list(cases)
    from harness.data.clustering import cluster

    names = cluster(texts, min(max(ENOUGH_TO_SPLIT, round(2 * math.sqrt(len(groups)))), MOST_TOPICS))
    topics = {index: name + INFERRED for group, name in zip(groups, names, strict=True) for index in group}
    return [replace(case, topic=topics[index]) for index, case in enumerate(cases)]


def _sharing(cases: Sequence[Case]) -> list[list[int]]:
    """The indices of the rows that must stay together: they share a text, or their evidence differs only in numbers."""
    from scipy.cluster.hierarchy import DisjointSet

    groups = DisjointSet(range(len(cases)))
    firsts: dict[str, int] = {}
    for index, case in enumerate(cases):
        for key in (digest(sorted(_wording(case.evidence))), *(digest(text) for _, text in recognisable_texts(case))):
            groups.merge(firsts.setdefault(key, index), index)
    return [sorted(group) for group in groups.subsets()]


def _from_one_stock(texts: Sequence[str]) -> bool:
    """Whether most texts have only words that very many have, as when a script shuffles a few set phrases."""
    wordings = [_wording(text) for text in texts]
    holders = Counter(word for wording in wordings for word in wording)
    common = max(3, len(texts) / 8)
    return 2 * sum(all(holders[word] > common for word in wording) for wording in wordings) > len(texts)


def _wording(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]+", plain(text)))
