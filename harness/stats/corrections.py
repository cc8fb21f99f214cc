"""What people's labels did to a comparison, and the fault rate corrected for the scorer's errors."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from harness.intervals import Estimate, Rate, paired_change

FEWEST_LABELS = 10
"""Fewer say too little about the scorer to correct a rate, or to pass judgement on it."""


@dataclass(frozen=True)
class Corrections:
    arms: Mapping[str, int]
    """How many of each arm's answers have a label."""
    overruled: int
    """The answers whose findings or outcome a label changed."""
    unused: int
    """The labels that describe none of these answers."""
    notes: Mapping[tuple[str, int, str], Mapping[str, Any]]
    """The row of the label that counts for each answer, by (arm, seed, case id)."""
    estimates: Mapping[str, tuple[Estimate, int]]
    """For each arm with enough randomly drawn labels, its corrected fault rate and their number."""
    rows: Sequence[Mapping[str, Any]] = ()
    """Every label that was given, used or not."""

    @property
    def applied(self) -> int:
        return sum(self.arms.values())

    def to_json(self) -> dict[str, Any]:
        estimates = {name: rate.to_json() | {"labels": size} for name, (rate, size) in self.estimates.items()}
        return {"applied": self.applied, "overruled": self.overruled, "unused": self.unused, "estimates": estimates}


def prediction_powered(scorer: Rate, sample: Sequence[tuple[bool, bool]]) -> Estimate:
    """The scorer's rate on all answers, plus its mean error on a random sample of (flagged, truly faulty).

    The two intervals are added in quadrature, side by side. That of the error is Bonett and Price's, which keeps
    its width where the sample shows no error at all.
    """
    alarms, misses = sample.count((True, False)), sample.count((False, True))
    error = paired_change(alarms, misses, len(sample))
    value = scorer.value + error.value
    below = math.hypot(scorer.value - scorer.low, error.value - error.low)
    above = math.hypot(scorer.high - scorer.value, error.high - error.value)
    return Estimate(*(min(1.0, max(0.0, share)) for share in (value, value - below, value + above)))
