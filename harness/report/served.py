"""The section on served arms: where the evidence went, and whether a shipped model answers as its adapter does."""

from harness.intervals import rate_of
from harness.stats.comparison import Comparison
from harness.stats.sections import Section, Table
from harness.stats.tally import JudgedArm
from harness.wording import MISSING, fraction


def served_section(comparison: Comparison) -> Section | None:
    servers = comparison.run.provenance.get("servers", {}) if comparison.run else {}
    local = [arm for name, arm in comparison.arms.items() if name not in servers]
    rows, arms = [], {}
    for name, arm in comparison.arms.items():
        if name in servers:
            twin = next((other for other in local if _adapters(arm) and _adapters(other) == _adapters(arm)), None)
            pairs = zip(arm.answers, twin.answers, strict=False) if twin else ()
            same = rate_of((own.case.output or "").split() == (its.case.output or "").split() for own, its in pairs)
            training = "declared" if arm.record.holdout_verified else "unknown"
            rows.append(
                [name, servers[name], training, f"{fraction(same)} as {twin.name}" if twin and same else MISSING]
            )
            arms[name] = {"server": servers[name], "same_as": twin and twin.name, "same": same and same.to_json()}
    header = ["arm", "the evidence went to", "training data", "same answers"]
    return Section("served", "Served arms", [Table("Served arms", header, rows, labels=3)], arms) if rows else None


def _adapters(arm: JudgedArm) -> list[str]:
    return [training.adapter for training in arm.record.trainings if training.adapter]
