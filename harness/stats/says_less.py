"""Whether an arm got rid of its faults by saying less. Silence has no faults."""

from typing import NamedTuple

from harness.intervals import exact_sum, mean
from harness.scoring import OFF_TASK
from harness.stats.contrasts import contrast_metric
from harness.stats.tally import Tally, answered_by
from harness.wording import count, percent

FALL = 0.10
"""How far coverage, or the share of cited sentences, may fall."""
SEVERAL = 3


class Loss(NamedTuple):
    measure: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.measure} fell from {self.before} to {self.after}"


def lost_content(base: Tally, tuned: Tally) -> Loss | None:
    """What fell by over ten points on the cases that the base really answered, if anything did.

    A copy of the evidence covers everything, and sets no standard. Where the base answered under half of the cases,
    the fall on those must be larger in proportion.
    """
    total, (base, tuned) = len(base), answered_by(base, tuned)
    if not base:
        return None
    allowed = FALL * max(1, total / 2 / len(base))
    before, after = base.asked_coverage, tuned.asked_coverage
    if before is not None and after is not None and exact_sum([before, -after]) > allowed:
        measure = "coverage" if (before, after) == (base.coverage, tuned.coverage) else "coverage of what was asked"
        return Loss(measure, percent(before), percent(after))
    if exact_sum([base.cited, -tuned.cited]) > allowed:
        return Loss("the share of cited sentences", percent(base.cited), percent(tuned.cited))
    return _lost_claims(base, tuned, allowed)


def _lost_claims(base: Tally, tuned: Tally, allowed: float) -> Loss | None:
    """Where a case has no numbers to cover, the arm with more supported claims stands for full coverage."""
    claims = [
        (before.supported, after.supported)
        for before, after in zip(base.results, tuned.results, strict=True)
        if before.coverage is None and (before.supported or after.supported)
    ]
    measured = len(claims) + sum(result.coverage is not None for result in base.results)
    if exact_sum((before - after) / max(before, after) / measured for before, after in claims) <= allowed:
        return None
    before, after = (percent(mean([pair[arm] / max(pair) for pair in claims])) for arm in (0, 1))
    return Loss("coverage of supported claims (on cases without numbers)", before, after)


def lost_form(base: Tally, tuned: Tally, gain: float) -> str | None:
    """A clause that says so if clearly more answers are off-task. `gain` is how many faulty cases went.

    A rise is clear when it is several answers and a third of the gain; or significant, and either over ten points
    or with no gain to show for it.
    """
    contrast = contrast_metric(base, tuned, "idle")
    rise = contrast.tuned.count - contrast.base.count
    significant = contrast.rose and (gain <= 0 or contrast.change.value > FALL)
    if not (significant or (rise >= SEVERAL and 0 < gain <= 3 * rise)):
        return None
    reason = OFF_TASK[grown_reason(base, tuned)].description
    return (
        f"off-task answers rose from {count(contrast.base.count)} to {count(contrast.tuned.count)}, "
        f"chiefly ones that {reason}"
    )


def grown_reason(base: Tally, tuned: Tally) -> str:
    """The reason for being off-task that rose most."""
    before, after = base.reasons, tuned.reasons
    return max(after, key=lambda reason: after[reason] - before.get(reason, 0))
