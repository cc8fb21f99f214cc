"""The geometry of the page's charts. Positions are percentages, so charts fit any width and text keeps its size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from harness.intervals import mean
from harness.runs import Training
from harness.scoring import OUTCOMES
from harness.stats.tally import Tally

Point = tuple[float, float]
MOST_POINTS = 120


@dataclass(frozen=True)
class Axis:
    """From zero to `end`."""

    ticks: Sequence[float]
    end: float

    def at(self, value: float) -> float:
        return round(100 * value / self.end, 2)


def axis_to(largest: float) -> Axis:
    """An axis that ends at `largest`, with at most seven round steps."""
    largest = largest or 1.0
    power = 10 ** math.floor(math.log10(largest / 7))
    step = next(power * factor for factor in (1, 2, 5, 10) if round(largest / (power * factor), 9) <= 7)
    return Axis([round(step * index, 9) for index in range(int(round(largest / step, 9)) + 1)], largest)


SHARES = Axis([0, 0.25, 0.5, 0.75, 1], 1)


def outcomes(tally: Tally) -> dict[str, float]:
    """The parts of an arm's bar."""
    return {outcome: tally.share(outcome) for outcome in OUTCOMES}


@dataclass(frozen=True)
class LossChart:
    x: Axis
    y: Axis
    training: list[list[Point]]
    validation: list[list[Point]]


def loss_chart(trainings: Sequence[Training]) -> LossChart | None:
    """One training and one validation line for each adapter that recorded them."""
    training = [_thinned(one.losses) for one in trainings if one.losses]
    validation = [_thinned(one.validation) for one in trainings if one.validation]
    points = [point for line in training + validation for point in line]
    if not points:
        return None
    steps, losses = zip(*points, strict=True)
    return LossChart(axis_to(max(*steps, 5)), axis_to(max(losses)), training, validation)


def _thinned(line: Sequence[Point]) -> list[Point]:
    size = math.ceil(len(line) / MOST_POINTS)
    runs = [line[start : start + size] for start in range(0, len(line), size)]
    return [(mean([step for step, _ in run]), mean([loss for _, loss in run])) for run in runs]
