"""Common prefixes and round-robin order, for texts, tokens and rows alike."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from os.path import commonprefix
from typing import Any, TypeVar

T = TypeVar("T")


def common_prefix_length(sequences: Iterable[Sequence[Any]]) -> int:
    """How many leading items all of the sequences have in common; 0 where there are no sequences."""
    return len(commonprefix([list(sequence) for sequence in sequences]))  # noqa: RUF071


def round_robin(iterables: Iterable[Iterable[T]]) -> Iterator[T]:
    """The first item of each, then the second of each, and so on. None is taken before it is asked for."""
    queues = [iter(iterable) for iterable in iterables]
    while queues:
        going = []
        for queue in queues:
            for item in islice(queue, 1):
                yield item
                going.append(queue)
        queues = going
