"""Arms judged on the same cases: the one result that the summary, the terminal and the page all show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from harness.errors import HarnessError
from harness.runs import Run
from harness.stats.caveats import caveats, holdout
from harness.stats.gates import Gate, check_gates
from harness.stats.pairs import Pair, pair_arms
from harness.stats.sections import Section
from harness.stats.settings import CompareSettings, GateSettings
from harness.stats.tally import JudgedArm
from harness.stats.verdict import Name, Verdict, decide


@dataclass(frozen=True)
class Comparison:
    arms: Mapping[str, JudgedArm]
    settings: CompareSettings = field(default_factory=CompareSettings)
    limits: GateSettings = field(default_factory=GateSettings)
    run: Run | None = None
    audit: Mapping[str, Any] | None = None
    """What `harness audit` stored in the run."""
    flags: Sequence[str] = ()
    """The flags with which `harness explain` reads and scores the cases as they were here."""
    sections: Sequence[Section] = ()

    @cached_property
    def pairs(self) -> list[Pair]:
        """The primary pair, then every other arm against the first."""
        first, *others = self.arms
        names = [(first, other) for other in others]
        if self.settings.primary:
            base, tuned = check_primary(self.settings.primary, list(self.arms))
            names = [(base, tuned), *(pair for pair in names if set(pair) != {base, tuned})]
        return pair_arms([(self.arms[base], self.arms[tuned]) for base, tuned in names], self.settings.correction)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """One for each of `pairs`."""
        return [decide(pair) for pair in self.pairs]

    @property
    def verdict(self) -> Name | None:
        """The primary pair's verdict; None for a single arm."""
        return self.verdicts[0].name if self.pairs else None

    @property
    def candidate(self) -> JudgedArm:
        """The arm that gates apply to: the primary pair's tuned arm, or the only one."""
        return self.pairs[0].tuned if self.pairs else next(iter(self.arms.values()))

    @cached_property
    def gates(self) -> dict[str, list[Gate]]:
        return {name: check_gates(arm, self.limits) for name, arm in self.arms.items()}

    @property
    def passed(self) -> bool:
        return all(gate.passed for gate in self.gates[self.candidate.name])

    @cached_property
    def caveats(self) -> list[str]:
        headlines = [section.headline for section in self.sections if section.headline]
        return headlines + caveats(list(self.arms.values()), self.pairs, self.run)

    def to_json(self) -> dict[str, Any]:
        pairs = [self._pair_json(pair, verdict) for pair, verdict in zip(self.pairs, self.verdicts, strict=True)]
        primary = pairs[0] if pairs else {}
        return {
            **{key: primary.get(key) for key in ("verdict", "why", "next", "base", "tuned", "holdout")},
            "caveats": self.caveats,
            "arms": {name: self._arm_json(arm) for name, arm in self.arms.items()},
            "correction": self.settings.correction,
            "pairs": pairs,
            "gate": {"arm": self.candidate.name, "passed": self.passed},
            "determinism": self.run and self.run.determinism,
            "audit": self.audit,
        }

    def _pair_json(self, pair: Pair, verdict: Verdict) -> dict[str, Any]:
        key = pair.base.name, pair.tuned.name
        result = {"verdict": verdict.name, "why": verdict.why, "next": verdict.next_step, "holdout": holdout(pair)}
        return result | pair.to_json() | {s.name: s.pairs[key] for s in self.sections if key in s.pairs}

    def _arm_json(self, arm: JudgedArm) -> dict[str, Any]:
        tally, adapters = arm.tally, [training.adapter for training in arm.record.trainings]
        own = next((index for index, pair in enumerate(self.pairs) if pair.tuned is arm), None)
        groups = {"splits": tally.splits, "conditions": tally.conditions, "topics": tally.topics}
        return {
            **tally.to_json(),
            "cases": len(arm.results),
            "graded_cases": len(tally),
            "adapter": adapters[0] if adapters else None,
            "adapters": adapters,
            "verdict": None if own is None else self.verdicts[own].name,
            "against": None if own is None else self.pairs[own].base.name,
            "self_graded": arm.record.self_graded,
            "seeds": [(rate := seed.rate()) and rate.value for seed in arm.seeds],
            **{key: {name: part.to_json() for name, part in parts.items()} for key, parts in groups.items()},
            "templates": [template.to_json() for template in arm.templates],
            "gates": {gate.name: gate.to_json() for gate in self.gates[arm.name]},
            **{section.name: section.arms[arm.name] for section in self.sections if arm.name in section.arms},
        }


def check_primary(primary: Sequence[str], arms: Sequence[str]) -> Sequence[str]:
    for name in primary:
        if name not in arms:
            raise HarnessError(f"The primary pair names '{name}', which is no arm. Choose from: {', '.join(arms)}.")
    return primary
