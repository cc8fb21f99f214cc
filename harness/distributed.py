"""The ranks that do one run together. A single process is a group of one, and runs the same code.

Every rank runs the same program on the same inputs, so only results travel, as JSON and plain arrays. What depends on
a disk, a clock or a server is done by rank 0, which tells the others.
"""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar

import numpy as np

from harness.errors import HarnessError
from harness.files import digest

T = TypeVar("T")
R = TypeVar("R")
ARRAY = "__array__"


class Link(Protocol):
    """A launcher's transport: `backends/mlx/group.py` or `backends/torch/group.py`."""

    rank: int
    size: int

    def all_sum(self, vector: np.ndarray) -> np.ndarray:
        """The sum over all ranks, or `ConnectionError` if one is gone."""

    def close(self) -> None:
        """From now on a rank may end."""


class RankFailed(HarnessError):
    """An error that every rank knows of."""


class Group:
    """Every rank must call `gather`, `all_sum`, `lead`, `map` and `dismiss` in the same order."""

    def __init__(self, link: Link | None = None) -> None:
        self.link = link
        self.rank, self.size = (link.rank, link.size) if link else (0, 1)
        self.apart = False
        """Whether the ranks are each at their own work, and would not hear of an error for long."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def gather(self, value: T, topic: object = None) -> list[T]:
        """Every rank's value: JSON with arrays in it. `topic`, a JSON value, must be the same on all."""
        return self._exchange(value, topic, failed=False) if self.link else [value]

    def all_sum(self, vector: np.ndarray) -> np.ndarray:
        """One all-reduce. It must follow a `gather`, which is where a failed rank is noticed."""
        return self.link.all_sum(vector) if self.link else vector

    def lead(self, work: Callable[[], T]) -> T:
        """Rank 0 does the work alone, and every rank gets the result."""
        with alone():
            result = work() if self.leads else None
        return self.gather(result, getattr(work, "__qualname__", None))[0]  # type: ignore[return-value]

    def share(self, costs: Sequence[float]) -> list[int]:
        """The indices of this rank's items, in order. The dearest go first, each to the rank that has least."""
        loads, own = [0.0] * self.size, []
        for index in sorted(range(len(costs)), key=lambda index: -costs[index]):
            rank = loads.index(min(loads))
            loads[rank] += costs[index]
            own += [index] * (rank == self.rank)
        return sorted(own)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> Iterator[tuple[T, R]]:
        """Each item with its result, on every rank. A rank takes one at a time; a lone last one is done by all."""
        for start in range(0, len(items), self.size):
            wave = items[start : start + self.size]
            if len(wave) == 1:
                yield wave[0], work(wave[0])
                continue
            self.apart = True
            with alone():
                own = [work(item) for item in wave[self.rank : self.rank + 1]]
            self.apart = False
            yield from zip(wave, [each for part in self.gather(own, ["map", start]) for each in part], strict=True)

    def dismiss(self) -> None:
        """End the other ranks' processes. Rank 0 goes on as a group of one."""
        if self.link:
            self.link.close()
            self.gather(None, "dismiss")
            if not self.leads:
                raise SystemExit(0)
            self.link, self.size = None, 1

    def fail(self, message: str) -> None:
        """Answer the others' next `gather` with an error, so that all raise `RankFailed`."""
        self._exchange(message, None, failed=True)

    def _exchange(self, value: object, topic: object, failed: bool) -> list[Any]:
        packed, header = pack(value), np.zeros((self.size, 3), np.int64)
        header[self.rank] = len(packed), int(digest(topic)[:15], 16), failed
        sizes, topics, failures = self.all_sum(header.ravel()).reshape(-1, 3).T
        ends, buffer = np.cumsum(sizes), np.zeros(sizes.sum(), np.uint8)
        buffer[ends[self.rank] - len(packed) : ends[self.rank]] = np.frombuffer(packed, np.uint8)
        values = [unpack(part.tobytes()) for part in np.split(self.all_sum(buffer), ends[:-1])]
        if failures.any():
            rank = int(failures.argmax())
            raise RankFailed(f"Rank {rank}: {values[rank]}" if rank else values[0])
        if len(set(topics)) > 1:
            raise RankFailed(
                "The ranks no longer do the same work, so the run stopped. Run it on one machine, and report this."
            )
        return values


def pack(value: object) -> bytes:
    arrays: list[np.ndarray] = []

    def set_aside(array: object) -> dict[str, int]:
        if not isinstance(array, np.ndarray):
            raise TypeError(f"Only JSON and arrays travel between ranks, not {type(array).__name__}.")
        arrays.append(array)
        return {ARRAY: len(arrays) - 1}

    file = io.BytesIO()
    file.write(json.dumps(value, default=set_aside).encode() + b"\n")
    for array in arrays:
        np.lib.format.write_array(file, array, allow_pickle=False)
    return file.getvalue()


def unpack(packed: bytes) -> Any:
    file, arrays = io.BytesIO(packed), []
    text = file.readline()
    while file.tell() < len(packed):
        arrays.append(np.lib.format.read_array(file, allow_pickle=False))
    return json.loads(text, object_hook=lambda table: arrays[table[ARRAY]] if ARRAY in table else table)


_ALONE = Group()
_CURRENT = ContextVar("group", default=_ALONE)


def ranks() -> Group:
    """The group that the caller works in."""
    return _CURRENT.get()


@contextmanager
def within(group: Group) -> Iterator[None]:
    token = _CURRENT.set(group)
    try:
        yield
    finally:
        _CURRENT.reset(token)


def alone() -> AbstractContextManager[None]:
    """Inside, this process is a group of one, with its own disk."""
    return within(_ALONE)
