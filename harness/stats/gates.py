"""Thresholds for CI, and whether the sample is large enough to show that they are met."""

import math
from dataclasses import dataclass, replace
from typing import Any

from harness.intervals import Rate, Z, rate_of, wilson
from harness.stats.says_less import SEVERAL, says_half
from harness.stats.settings import GateSettings
from harness.stats.tally import JudgedArm, Tally

_ORDER = ("any", "L1", "L2", "L3", "citation", "S0", "template", "off_task", "empty", "silent", "says_less")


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


def check_gates(arm: JudgedArm, limits: GateSettings, base: Tally | None = None) -> list[Gate]:
    """Each gate on all cases; or on the unseen ones, where several of those fail it and the others hide that."""
    gates = _gates(arm.tally, base, limits)
    if len(splits := arm.tally.splits) > 1 and "unseen" in splits:
        for name, gate in _gates(splits["unseen"], base and base.splits["unseen"], limits).items():
            if gates[name].passed and not gate.passed and gate.rate and gate.rate.count >= SEVERAL:
                gates[name] = replace(gate, label=f"{gate.label} on unseen topics")
    asked = Tally([result for result in arm.results if not result.case.variant_of])
    repeated = wilson(arm.most_repeated, len(arm.tally)) if arm.tally else None
    gates["template"] = Gate("template", "commonest template", repeated, limits.template)
    gates["empty"] = Gate("empty", "empty answers", asked.rate("empty"), limits.empty)
    if not arm.tally:
        gates["off_task"] = replace(gates["off_task"], rate=asked.rate("off-task"))
    return [gates[name] for name in _ORDER]


def _gates(tally: Tally, base: Tally | None, limits: GateSettings) -> dict[str, Gate]:
    silent = (not (each.supported or each.asked_coverage or each.share("approved")) for each in tally.results)
    thin = map(says_half, base.results, tally.results) if base else ()
    gates = [
        Gate("any", "any fault", tally.rate(), limits.any),
        *(Gate(kind, kind, tally.rate(kind), getattr(limits, kind), strict=True) for kind in ("L1", "L2", "L3")),
        Gate("citation", "citation", tally.rate("citation"), limits.citation),
        Gate("S0", "faults under S0", tally.conditions.get("S0", Tally([])).rate(), limits.S0),
        Gate("off_task", "off-task answers", tally.rate("off-task"), limits.off_task),
        Gate("silent", "nothing supported stated", rate_of(silent), limits.silent),
        Gate("says_less", "answers under half as full as the base's", rate_of(thin), limits.says_less),
    ]
    return {gate.name: gate for gate in gates}
