"""What a decoding pass costs by its number of rows, which decides how many tokens are worth drafting."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from harness.backends.handle import ModelHandle
from harness.backends.inference import Layout
from harness.cache import Records
from harness.files import digest

ROWS = (1, 2, 4, 6, 8, 10, 16, 32, 33, 64)
REPEATS = 5


@dataclass(frozen=True)
class PassCosts:
    table: Sequence[float]
    """For each of `ROWS`, as a multiple of one row's time."""
    padded: int = 0
    """Where attention pads every feed to the longest: the most queries that drafts may lead to."""

    def of(self, rows: np.ndarray) -> np.ndarray:
        slope = (self.table[-1] - self.table[ROWS.index(32)]) / (ROWS[-1] - 32)
        return np.interp(rows, ROWS, self.table) + slope * np.maximum(rows - ROWS[-1], 0)


ASSUMED = {
    "cpu": PassCosts([(12 + rows) / 13 for rows in ROWS]),
    "cuda": PassCosts([(256 + rows) / 257 for rows in ROWS], padded=512),
    "metal": PassCosts([1, 1.2, 1.5, 2.1, 2.7, 4.5, 4.5, 4.5, 9, 9], padded=80),
}


def costs_of(base: ModelHandle) -> PassCosts:
    """As measured for this model on this machine, or else as assumed for its kind of device."""
    stored = _records(base).get(_key(base))
    return PassCosts(**stored) if stored else ASSUMED[base.machine["device"]]


def measure_costs(base: ModelHandle) -> PassCosts:
    """The least of a few timings, since whatever else the machine does can only add to one."""
    batch, seconds = base.model.batch(1, [None]), np.full(len(ROWS), np.inf)
    for _ in range(REPEATS):
        for index, rows in enumerate(ROWS):
            started = time.perf_counter()
            batch.step(Layout([rows], [0], [0]), [0] * rows).read()
            seconds[index] = min(seconds[index], time.perf_counter() - started)
    table = np.maximum.accumulate(seconds) / seconds[0]
    return replace(ASSUMED[base.machine["device"]], table=table.round(2).tolist())


def calibrate(base: ModelHandle) -> PassCosts:
    """Measure the costs, unless that was done before. Timings never repeat, and the schedule must."""
    if not _records(base).get(_key(base)):
        _records(base).put(_key(base), asdict(measure_costs(base)))
    return costs_of(base)


def _records(base: ModelHandle) -> Records:
    return Records(base.cache / "costs")


def _key(base: ModelHandle) -> str:
    return digest(base.weights_key, base.machine, base.expand, ROWS)
