"""Estimates with 95% intervals in closed form. This module needs no numerical library."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

ALPHA = 0.05
Z = 1.959963984540054


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float

    def to_json(self) -> dict[str, Any]:
        return {"value": self.value, "low": self.low, "high": self.high}


@dataclass(frozen=True, slots=True)
class Rate(Estimate):
    count: float
    """A fraction where it is an average over seeds."""
    total: int

    def to_json(self) -> dict[str, Any]:
        return Estimate.to_json(self) | {"count": self.count, "total": self.total}


def wilson(count: float, total: int) -> Rate:
    """`count` out of `total` (at least 1), with Wilson's score interval."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    half = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    low, high = 0.0 if count == 0 else centre - half, 1.0 if count == total else centre + half
    return Rate(count / total, low, high, count, total)


def rate_of(shares: Iterable[float]) -> Rate | None:
    """The rate over cases that each count 0, 1 or their share of the seeds; None where there are none."""
    shares = list(shares)
    return wilson(exact_sum(shares), len(shares)) if shares else None


def paired_change(fixed: float, broken: float, total: int) -> Estimate:
    """The change of a rate between paired arms, with Bonett and Price's interval. Negative means fewer."""
    down, up = (fixed + 1) / (total + 2), (broken + 1) / (total + 2)
    half = Z * math.sqrt((up + down - (up - down) ** 2) / (total + 2))
    return Estimate((broken - fixed) / total, max(-1.0, up - down - half), min(1.0, up - down + half))


def exact_sum(values: Iterable[float]) -> float:
    """A sum in which thirds that cancel give zero, so that a tie is a tie."""
    return round(math.fsum(values), 10)


def mean(values: Sequence[float]) -> float:
    return exact_sum(values) / len(values)


def mean_known(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return mean(known) if known else None
