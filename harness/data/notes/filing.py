"""A topic for each note: from how its author filed it, and where that is too coarse, from its words."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from harness.data.clustering import cluster
from harness.data.notes.folder import Page
from harness.data.topics import ENOUGH_TO_SPLIT, INFERRED, topic_key

CHARACTERS_READ = 1200
"""How much of a note decides its topic."""


def file_under_topics(pages: Sequence[Page]) -> dict[str, str]:
    """The topic of each note, by its file's stem.

    A declared topic is never divided, or its notes would stand on both sides of a split. Of the other notes,
    the widest labels serve if there are enough and none has over a quarter of the notes. Otherwise each large group is
    divided: by subfolder, then by tag, then by wording. A tag that only one note has groups nothing.
    """
    uses = Counter(topic_key(label) for page in pages for label in page.labels)
    pages = [
        replace(page, labels=tuple(each for each in page.labels if each[0] != "#" or uses[topic_key(each)] > 1))
        for page in pages
    ]
    finer = len(pages) / (1.25 * ENOUGH_TO_SPLIT)
    limit = len(pages) / 4
    topics = {page.file.stem: page.topic for page in pages if page.topic}
    pages = [page for page in pages if not page.topic]
    if len(groups := list(_by_labels(pages, (), limit))) + len(set(topics.values())) < ENOUGH_TO_SPLIT:
        limit, groups = finer, list(_by_labels(pages, (), finer))
    for labels, group in groups:
        if labels and (len(group) <= limit or len(group) == 1):
            names = ["/".join(labels)] * len(group)
        else:
            names = ["/".join((*labels, name)) + INFERRED for name in _by_wording(group, math.ceil(len(group) / finer))]
        topics |= {page.file.stem: name for page, name in zip(group, names, strict=True)}
    return topics


def _by_labels(
    pages: Sequence[Page], labels: tuple[str, ...], limit: float
) -> Iterator[tuple[tuple[str, ...], list[Page]]]:
    """Groups with the labels that they share, each within the limit or else with no further label to part it."""
    if labels and len(pages) <= max(limit, 1):
        yield labels, list(pages)
        return
    groups = defaultdict(list)
    for page in pages:
        groups[
            topic_key(page.labels[len(labels)]) if len(page.labels) > len(labels) and len(labels) < 20 else None
        ].append(page)
    for key, group in groups.items():
        yield from (
            [(labels, group)] if key is None else _by_labels(group, (*labels, group[0].labels[len(labels)]), limit)
        )


def _by_wording(pages: Sequence[Page], count: int) -> list[str]:
    """The name of each note's group. A note that is alone in its group gives it its title."""
    texts = [
        " ".join((page.title, *(line for block in page.blocks[:30] for line in block.lines[:30]))) for page in pages
    ]
    names = cluster([text[:CHARACTERS_READ] for text in texts], count)
    sizes = Counter(names)
    return [name if sizes[name] > 1 else page.title[:60] for page, name in zip(pages, names, strict=True)]
