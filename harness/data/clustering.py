"""Group texts by their words, and name each group: the topics of rows and notes that have none."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from harness.files import digest
from harness.scoring.vocabulary import built_in

MOST_MERGED = 1500
"""Clustering is quadratic, so more texts than this are sampled, and each then joins the nearest group."""
NAME_WORDS = 3

_WORD = re.compile(r"[가-힣]{2,}|[^\W\d_가-힣]{2,}")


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
