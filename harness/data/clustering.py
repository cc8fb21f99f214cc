"""Topics for rows and notes that have none: group the texts by their words, and name each group."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from harness.data.case import Case
from harness.data.splits.holdout import ENOUGH_TOPICS
from harness.data.splits.leaks import recognisable_texts
from harness.data.splits.similar import plain
from harness.data.topics import ENOUGH_TO_SPLIT, INFERRED
from harness.files import digest
from harness.scoring.vocabulary import built_in

MOST_TOPICS = 64
CHARACTERS_READ = 8000
"""How much of one body of evidence decides its topic."""
MOST_MERGED = 1500
"""Clustering is quadratic, so more texts than this are sampled, and each then joins the nearest group."""
NAME_WORDS = 3

_WORD = re.compile(r"[가-힣]{2,}|[^\W\d_가-힣]{2,}")


def infer_topics(cases: Sequence[Case]) -> list[Case]:
    """The cases, each with a topic. They stay as they are if any has one, or if their evidence is too much alike."""
    if any(case.topic for case in cases):
        return list(cases)
    groups = _sharing(cases)
    texts = ["\n".join(sorted({cases[index].evidence for index in group}))[:CHARACTERS_READ] for group in groups]
    if len(groups) < 2 * ENOUGH_TOPICS or _from_one_stock(texts):
        return list(cases)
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


def cluster(texts: Sequence[str], count: int) -> list[str]:
    """For each text, the name of its group, of which there are at most `count`. Their order does not matter.

    The groups come from Ward's method over TF-IDF vectors, and are named by the words that weigh most in them.
    """
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    order = sorted(range(len(texts)), key=lambda index: digest(texts[index]))
    vectors, words = _tf_idf([texts[index] for index in order])
    sample = vectors[:MOST_MERGED]
    labels = np.zeros(sample.shape[0], int)
    if count > 1 and len(texts) > 1:
        # Rounded, so that a machine's last bit breaks no tie.
        similarity = (sample @ sample.T).toarray().round(6)
        distances = np.sqrt(np.maximum(2 - 2 * squareform(similarity, checks=False), 0))
        labels = _cut(linkage(distances, "ward"), count)
    centres = _centres(sample, labels)
    if len(texts) > MOST_MERGED:
        labels = (vectors @ centres.T).toarray().round(6).argmax(axis=1)
    names = _names(centres, words)
    named = dict(zip(order, labels.tolist(), strict=True))
    return [names[named[index]] for index in range(len(texts))]


def _tf_idf(texts: Sequence[str]) -> tuple[Any, list[str]]:
    """A sparse unit vector for each text, and the word that each column stands for."""
    from scipy.sparse import csr_array

    counts = [Counter(_WORD.findall(unicodedata.normalize("NFKC", text).lower())) for text in texts]
    columns: dict[str, int] = {}
    column_of: dict[str, int] = {}
    words: list[str] = []
    for text, _ in Counter(text for own in counts for text in own).most_common():
        if (word := built_in().word(text)).terms:
            column_of[text] = columns.setdefault(word.terms[-1], len(columns))
            words += [word.key if "가" <= text[0] <= "힣" else text] * (len(columns) > len(words))
    entries = [
        (row, column_of[text], n) for row, own in enumerate(counts) for text, n in own.items() if text in column_of
    ]
    rows, cols, values = np.array(entries, int).reshape(-1, 3).T
    matrix = csr_array((values.astype(float), (rows, cols)), shape=(len(texts), max(len(words), 1)))
    holders = np.bincount(matrix.indices, minlength=matrix.shape[1])[matrix.indices]
    matrix.data = (1 + np.log(matrix.data)) * np.log((1 + len(texts)) / holders)
    return _unit(matrix), words


def _unit(matrix: Any) -> Any:
    lengths = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    matrix.data /= np.repeat(lengths, np.diff(matrix.indptr))
    return matrix


def _cut(merges: Any, count: int) -> Any:
    """Each leaf's group once all but `count` are merged. A cut at a height would give too few where distances tie."""
    leaves = len(merges) + 1
    roots = np.arange(2 * leaves - 1)
    for step in reversed(range(max(leaves - count, 0))):
        roots[merges[step, :2].astype(int)] = roots[leaves + step]
    return np.unique(roots[:leaves], return_inverse=True)[1]


def _centres(vectors: Any, labels: Any) -> Any:
    from scipy.sparse import csr_array

    members = csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    return _unit((members @ vectors).tocsr())


def _names(centres: Any, words: Sequence[str]) -> list[str]:
    """Each group's heaviest words, with a number where another group has the same."""
    names, met = [], Counter[str]()
    for row in range(centres.shape[0]):
        own = centres[[row]]
        heaviest = sorted(zip((-own.data).round(6), (words[column] for column in own.indices), strict=True))
        name = " ".join(word for _, word in heaviest[:NAME_WORDS]) or "other"
        met[name] += 1
        names.append(name if met[name] == 1 else f"{name} {met[name]}")
    return names
