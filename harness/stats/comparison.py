"""Arms judged on the same cases: the one result that the summary, the terminal and the page all show."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from harness.errors import HarnessError
from harness.notebook import notebook_view
from harness.progress import printable
from harness.runs import Run
from harness.scoring import OUTCOMES
from harness.stats.advice import Advice
from harness.stats.caveats import caveats, holdout
from harness.stats.corrections import Corrections
from harness.stats.gates import Gate, check_gates
from harness.stats.pairs import Pair, pair_arms
from harness.stats.sections import Section
from harness.stats.settings import CompareSettings, GateSettings
from harness.stats.tally import JudgedArm
from harness.stats.verdict import Name, Verdict, decide
from harness.wording import count, counted, percent, with_interval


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
    labels: Corrections | None = None
    """What people's labels changed. `arms` has those changes."""
    uncorrected: "Comparison | None" = None
    """With labels, the same comparison by the scorer alone."""
    paired: bool = True
    """False for runs that answered different cases, which can only stand side by side."""

    @cached_property
    def pairs(self) -> list[Pair]:
        """The primary pair, then every other arm against the first."""
        first, *others = self.arms
        if not self.paired:
            return []
        names = [(first, other) for other in others]
        if self.settings.primary:
            base, tuned = check_primary(self.settings.primary, list(self.arms))
            names = [(base, tuned), *(pair for pair in names if set(pair) != {base, tuned})]
        return pair_arms([(self.arms[base], self.arms[tuned]) for base, tuned in names], self.settings.correction)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        """One for each of `pairs`. Each `why` ends by saying whether the pair's tuned arm is ready."""
        verdicts = [
            decide(pair, Advice(pair, self.run, self.flags, self._failed_gates(pair.tuned))) for pair in self.pairs
        ]
        return [
            replace(verdict, why=f"{verdict.why} {self._readiness(pair.tuned, verdict.name)}")
            for pair, verdict in zip(self.pairs, verdicts, strict=True)
        ]

    @property
    def verdict(self) -> Name | None:
        """The primary pair's verdict; None for a single arm."""
        return self.verdicts[0].name if self.pairs else None

    @property
    def candidate(self) -> JudgedArm:
        """The arm that gates apply to: the primary pair's tuned arm, or the only one."""
        return self.pairs[0].tuned if self.pairs else list(self.arms.values())[-1]

    @cached_property
    def gates(self) -> dict[str, list[Gate]]:
        bases = {pair.tuned.name: pair.base.tally for pair in reversed(self.pairs)}
        return {name: check_gates(arm, self.limits, bases.get(name)) for name, arm in self.arms.items()}

    def _failed_gates(self, arm: JudgedArm) -> list[str]:
        return [gate.name for gate in self.gates[arm.name] if not gate.passed]

    @property
    def failures(self) -> list[str]:
        """Why the candidate is not ready: the labels of the gates that it fails, and a `worse` verdict."""
        failed = [gate.label for gate in self.gates[self.candidate.name] if not gate.passed]
        return failed + ["no worse than the base"] * (self.verdict == "worse")

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def readiness(self) -> str:
        """One sentence on whether the candidate is ready."""
        return self._readiness(self.candidate, self.verdict)

    def _readiness(self, arm: JudgedArm, verdict: Name | None) -> str:
        failed = [
            f"{gate.label} {percent(gate.rate.value)} (limit {percent(gate.limit)})"
            for gate in self.gates[arm.name]
            if gate.rate and not gate.passed
        ]
        if failed:
            more = f", and {counted(len(failed) - 3, 'more gate')}" if len(failed) > 3 else ""
            return f"{arm.name} is not ready: {', '.join(failed[:3])}{more}."
        if verdict == "worse":
            return f"{arm.name} is not ready: it is within the gates' limits, but worse than the base."
        shown = all(gate.shown for gate in self.gates[arm.name] if gate.rate)
        return f"{arm.name} is ready by the gates{'' if shown else ', though on too few cases to be sure'}."

    @cached_property
    def caveats(self) -> list[str]:
        headlines = [section.headline for section in self.sections if section.headline]
        if not self.paired:
            return headlines
        return headlines + list(self._about_labels()) + caveats(list(self.arms.values()), self.pairs, self.run)

    def _about_labels(self) -> Iterator[str]:
        if not (self.labels and (alone := self.uncorrected)):
            return
        if self.labels.applied:
            result = f"the verdict is {alone.verdict}, and " if alone.pairs else ""
            yield (
                f"Labels on {counted(self.labels.applied, 'answer')} overrule the scorer on "
                f"{count(self.labels.overruled)}. By the scorer alone {result}{alone.candidate.name} "
                f"{'passes' if alone.passed else 'fails'} the gates."
            )
        unread = [name for name in self.arms if not self.labels.arms.get(name)]
        if self.labels.overruled and unread:
            yield f"No answer of {', '.join(unread)} has a label. Correcting one arm alone tilts the comparison."
        if self.labels.unused:
            yield f"Left unused: {counted(self.labels.unused, 'label')} of another arm, id or text than these answers'."

    def to_json(self) -> dict[str, Any]:
        pairs = [self._pair_json(pair, verdict) for pair, verdict in zip(self.pairs, self.verdicts, strict=True)]
        primary = pairs[0] if pairs else {}
        return {
            **{key: primary.get(key) for key in ("verdict", "why", "next", "base", "tuned", "holdout")},
            "ready": self.passed,
            "caveats": self.caveats,
            "arms": {name: self._arm_json(arm) for name, arm in self.arms.items()},
            "correction": self.settings.correction,
            "pairs": pairs,
            "gate": {"arm": self.candidate.name, "passed": self.passed, "failed": self.failures},
            "labels": self._labels_json(),
            "determinism": self.run and self.run.determinism,
            "audit": self.audit,
            **{section.name: section.summary for section in self.sections if section.summary is not None},
        }

    def to_records(self) -> list[dict[str, Any]]:
        """A flat record for each answer: of each arm, to each case, with each seed."""
        return [
            {"arm": arm.name, "seed": seed, **answer.to_record()}
            for arm in self.arms.values()
            for result in arm.results
            for seed, answer in enumerate(result.answers, 1)
        ]

    def _headline(self) -> str:
        if not self.pairs:
            return f"no verdict ({', '.join(self.arms)})"
        return f"{self.verdict} ({self.pairs[0].tuned.name} against {self.pairs[0].base.name})"

    def __repr__(self) -> str:
        ready = "ready" if self.passed else "not ready"
        return printable(f"<Comparison: {self._headline()}, {counted(len(self.candidate.tally), 'case')}, {ready}>")

    def _repr_html_(self) -> str:
        rows = [
            [name, split, len(tally), *(with_interval(tally.rate(outcome)) for outcome in OUTCOMES)]
            for name, arm in self.arms.items()
            for split, tally in arm.tally.splits.items()
        ]
        lines = [self.verdicts[0].why, f"Next: {self.verdicts[0].next_step}"] if self.pairs else [self.readiness]
        lines += [f"Note: {caveat}" for caveat in self.caveats]
        return notebook_view(self._headline(), lines, ("arm", "split", "cases", *OUTCOMES), rows)

    def _labels_json(self) -> dict[str, Any] | None:
        if not (self.labels and (alone := self.uncorrected)):
            return None
        arms = {name: arm.tally.to_json() for name, arm in alone.arms.items()}
        why = alone.verdicts[0].why if alone.pairs else None
        scorer = {"verdict": alone.verdict, "why": why, "ready": alone.passed, "arms": arms}
        return self.labels.to_json() | {"scorer": scorer}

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
