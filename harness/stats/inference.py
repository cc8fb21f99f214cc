"""Two-sided tests, and corrections for making several. scipy.special loads in a third of scipy.stats' time."""

import math
import statistics
from collections.abc import Sequence
from fractions import Fraction
from typing import Literal

import numpy as np
from scipy import special

from harness.intervals import ALPHA, Estimate

EXACT_UP_TO = 1000
"""With more differences than this, of unequal size, the sign-flip test takes its normal limit."""
GRID_WORK = 20_000_000


def mcnemar(fixed: float, broken: float) -> float:
    """The exact p-value for the discordant pairs. The counts may be averages over seeds."""
    fewer, more = sorted((fixed, broken))
    return min(1.0, 2 * float(special.betainc(more, fewer + 1, 0.5))) if fixed != broken else 1.0


def mcnemar_chi_square(fixed: int, broken: int) -> tuple[float, float]:
    """The statistic with continuity correction, as papers report it, and its p-value."""
    statistic = max(abs(fixed - broken) - 1, 0) ** 2 / max(fixed + broken, 1)
    return statistic, float(special.chdtrc(1, statistic))


def fisher(first: int, second: int, total: int) -> float:
    """Fisher's exact p-value for two counts out of `total` each, as if the arms were not paired."""
    both = first + second
    counts = np.arange(max(0, both - total), min(both, total) + 1)
    cells = (counts, total - counts, both - counts, total - both + counts)
    log_weights = -sum(special.gammaln(cell + 1) for cell in cells)
    # Equal arms make the distribution symmetric, so the less likely tables are the more lopsided ones.
    return min(1.0, float(special.softmax(log_weights)[abs(2 * counts - both) >= abs(first - second)].sum()))


def sign_flip(differences: Sequence[float]) -> float:
    """The share of all ways to flip the signs whose sum is as far from zero as the one observed.

    Zeros count for nothing. On differences of one size this is McNemar's exact test.
    """
    moved = [difference for difference in differences if difference]
    if len({abs(difference) for difference in moved}) <= 1:
        return mcnemar(sum(d < 0 for d in moved), sum(d > 0 for d in moved))
    if len(moved) > EXACT_UP_TO:
        excess = max(abs(math.fsum(moved)) - min(map(abs, moved)), 0)
        return 2 * float(special.ndtr(-excess / math.hypot(*moved)))
    weights = _whole_sizes(moved)
    rises = sum(weight for weight, difference in zip(weights, moved, strict=True) if difference > 0)
    chances = np.zeros(min(rises, sum(weights) - rises) + 1)
    chances[0] = 1.0
    for weight in weights:
        chances[weight:] += chances[:-weight]
        chances /= 2
    return min(1.0, 2 * float(chances.sum()))


def _whole_sizes(differences: Sequence[float]) -> list[int]:
    """Sizes as whole numbers. Where their common denominator is huge they are rounded, which ignores the signs and
    so leaves the test exact."""
    sizes = [Fraction(abs(difference)).limit_denominator(100_000) for difference in differences]
    scale = min(math.lcm(*(size.denominator for size in sizes)), GRID_WORK / len(sizes) / (float(sum(sizes)) or 1))
    return [max(1, round(size * scale)) for size in sizes]


def standard_error(values: Sequence[float]) -> float:
    """Of the mean; zero for one value, and for values that differ only by rounding."""
    return round(statistics.stdev(values) / math.sqrt(len(values)), 9) if len(values) > 1 else 0.0


def t_interval(centre: float, error: float, units: int) -> Estimate:
    """Student's interval for a change of a rate, measured on `units` (at least 2) independent units."""
    half = float(special.stdtrit(units - 1, 1 - ALPHA / 2)) * error
    return Estimate(centre, max(-1.0, centre - half), min(1.0, centre + half))


def t_test(centre: float, error: float, units: int) -> float:
    return 2 * float(special.stdtr(units - 1, -abs(centre) / error)) if error else float(centre == 0)


def adjust(p_values: Sequence[float], method: Literal["holm", "bonferroni"]) -> list[float]:
    """P-values that may each be held against 0.05, with at most that chance of any false claim in the family."""
    adjusted, floor = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        floor = max(floor, p_values[index] * (len(p_values) - (rank if method == "holm" else 0)))
        adjusted[index] = min(1.0, floor)
    return adjusted
