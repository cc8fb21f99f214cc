"""Two-sided tests, and corrections for making several. scipy.special loads in a third of scipy.stats' time."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from scipy import special

from harness.intervals import ALPHA, Estimate, Z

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
    """Fisher's exact p-value for two counts out of `total` each, as if the arms were not paired.

    The groups are of one size, so the hypergeometric distribution is symmetric and p is twice a tail.
    """

    def log_ways(size: int, chosen: Any) -> Any:
        return -math.log(size + 1) - special.betaln(size - chosen + 1, chosen + 1)

    both = first + second
    tail = np.arange(max(0, both - total), min(first, second) + 1)
    chances = np.exp(log_ways(total, tail) + log_ways(total, both - tail) - log_ways(2 * total, both))
    return min(1.0, 2 * float(chances.sum()))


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


def clustered_error(differences: Sequence[float], clusters: Sequence[object]) -> tuple[float, int]:
    """The cluster-robust standard error of the mean, and the number of clusters. One cluster gives no error."""
    centre, residuals = math.fsum(differences) / len(differences), defaultdict[object, float](float)
    for difference, cluster in zip(differences, clusters, strict=True):
        residuals[cluster] += difference - centre
    count = len(residuals)
    variance = count / max(count - 1, 1) * math.fsum(residual**2 for residual in residuals.values())
    return round(math.sqrt(variance) / len(differences), 9), count


def agreeing(change: Estimate, p: float) -> Estimate:
    """The interval, made to exclude zero exactly where `p` is significant.

    Where an approximate interval says otherwise, its end nearer zero moves to Miettinen's test-based limit.
    """
    if (change.low > 0 or change.high < 0) == (p < ALPHA) or not change.value:
        return change
    z = -float(special.ndtri(max(p, 1e-300) / 2))
    limit = change.value * (max(-1.0, 1 - Z / z) if z else -1.0)
    return replace(change, low=limit) if change.value > 0 else replace(change, high=limit)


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
