"""What a decoding pass costs, which decides how many tokens are worth drafting."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from harness.backends.handle import ModelHandle
from harness.backends.inference import CALL_KEYS, Layout
from harness.cache import Records
from harness.files import digest

ROWS = (1, 2, 4, 6, 8, 10, 16, 32, 33, 64)
REPEATS = 5
ASSUMED = {
    "cpu": [(16 + rows) / 17 for rows in ROWS],
    "cuda": [(256 + rows) / 257 for rows in ROWS],
    "metal": [1, 1.2, 1.5, 2.1, 2.7, 4.5, 4.5, 4.5, 9, 9],
}
READING = 2
"""Reading a key costs about as much as this many queries' work on it."""


@dataclass(frozen=True)
class PassCosts:
    table: Sequence[float]
    """For each of `ROWS`, as a multiple of one row's time."""
    keys_per_row: float = math.inf
    """A query's attention to this many keys costs as much as one more row."""
    apart: bool = False
    """Whether the device attends to each slot apart where padding would cost more."""

    def of_rows(self, rows: np.ndarray) -> np.ndarray:
        return np.interp(rows, ROWS, self.table) + self._slope * np.maximum(rows - ROWS[-1], 0)

    def of_attention(self, keys: Sequence[int], drafted: np.ndarray, widths: np.ndarray) -> np.ndarray:
        """Slots hold `keys`. In each pass, the drafts attend to `drafted` keys, and the longest feed is `widths`."""
        work = widths * len(keys) * max(keys)
        if self.apart:
            work = np.minimum(work, sum(keys) + drafted + CALL_KEYS * len(keys))
        return (work + READING * sum(keys)) / self.keys_per_row * self._slope

    @property
    def _slope(self) -> float:
        return (self.table[-1] - self.table[ROWS.index(32)]) / (ROWS[-1] - 32)


def costs_of(base: ModelHandle) -> PassCosts:
    """With the table that was measured for this model on this machine, or else the one assumed for its device."""
    device, shape = base.machine["device"], base.planner
    weights = 2 * shape.width + 2 * shape.kv_width + 3 * shape.inner  # A layer's, for each unit of its width.
    keys = weights / 2 / 4  # As much arithmetic as a row, which attention does at about a quarter of the speed.
    return PassCosts(_records(base).get(_key(base)) or ASSUMED[device], keys, device == "cpu")


def measure_table(base: ModelHandle) -> list[float]:
    """The least of a few timings, since whatever else the machine does can only add to one."""
    batch, seconds = base.model.batch(1, [None]), np.full(len(ROWS), np.inf)
    for _ in range(REPEATS):
        for index, rows in enumerate(ROWS):
            started = time.perf_counter()
            batch.step(Layout([rows], [0], [0]), [0] * rows).read()
            seconds[index] = min(seconds[index], time.perf_counter() - started)
    return (np.maximum.accumulate(seconds) / seconds[0]).round(2).tolist()


def calibrate(base: ModelHandle) -> PassCosts:
    """Measure the table, unless that was done before. Timings never repeat, and the schedule must."""
    if not _records(base).get(_key(base)):
        _records(base).put(_key(base), measure_table(base))
    return costs_of(base)


def _records(base: ModelHandle) -> Records:
    return Records(base.cache / "costs")


def _key(base: ModelHandle) -> str:
    return digest(base.weights_key, base.machine, base.expand, list(ROWS), "table")
