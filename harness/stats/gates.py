"""Thresholds for CI, and whether the sample is large enough to show that they are met."""

import math
from dataclasses import dataclass
from typing import Any

from harness.intervals import Rate, Z, rate_of, wilson
from harness.stats.settings import GateSettings
from harness.stats.tally import JudgedArm, Tally


@dataclass(frozen=True)
class Gate:
    name: str
    label: str
    rate: Rate | None
    """None where no case bears on the gate."""
    limit: float
    strict: bool = False

    def _allows(self, share: float) -> bool:
        return share == 0 or (share < self.limit if self.strict else share <= self.limit)

    @property
    def passed(self) -> bool:
        return self.rate is None or self._allows(self.rate.value)

    @property
    def shown(self) -> bool:
        """Whether the whole interval is within the limit."""
        return self.rate is not None and self._allows(self.rate.high)

    @property
    def cases_needed(self) -> int | None:
        """How many cases at this rate would show it; None where no number would."""
        if self.rate is None or self.rate.value >= self.limit:
            return None
        return math.ceil(Z**2 * self.limit * (1 - self.limit) / (self.limit - self.rate.value) ** 2)

    def to_json(self) -> dict[str, Any]:
        status = {"passed": self.passed, "shown": self.shown, "cases_needed": self.cases_needed}
        return {"limit": self.limit, "rate": self.rate and self.rate.to_json(), **status}


def check_gates(arm: JudgedArm, limits: GateSettings) -> list[Gate]:
    tally = arm.tally
    repeated = wilson(arm.most_repeated, len(tally)) if tally else None
    silent = (not result.supported and not result.coverage for result in tally.results)
    asked = Tally([result for result in arm.results if not result.case.variant_of])
    return [
        Gate("any", "any fault", tally.rate(), limits.any),
        *(Gate(kind, kind, tally.rate(kind), getattr(limits, kind), strict=True) for kind in ("L1", "L2", "L3")),
        Gate("citation", "citation", tally.rate("citation"), limits.citation),
        Gate("S0", "faults under S0", tally.conditions.get("S0", Tally([])).rate(), limits.S0),
        Gate("template", "commonest template", repeated, limits.template),
        Gate("off_task", "off-task answers", (tally or asked).rate("off-task"), limits.off_task),
        Gate("empty", "empty answers", asked.rate("empty"), limits.empty),
        Gate("silent", "nothing supported stated", rate_of(silent), limits.silent),
    ]
