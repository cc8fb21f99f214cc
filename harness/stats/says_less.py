"""Whether an arm got rid of its faults by saying less. Silence has no faults."""

from typing import NamedTuple

from harness.intervals import exact_sum, mean
from harness.stats.contrasts import contrast_metric
from harness.stats.tally import Tally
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
    """What fell by over ten points, if anything did."""
    before, after = base.coverage, tuned.coverage
    if before is not None and after is not None and exact_sum([before, -after]) > FALL:
        return Loss("coverage", percent(before), percent(after))
    if exact_sum([base.cited, -tuned.cited]) > FALL:
        return Loss("the share of cited sentences", percent(base.cited), percent(tuned.cited))
    return _lost_claims(base, tuned)


def _lost_claims(base: Tally, tuned: Tally) -> Loss | None:
    """Where a case has no numbers to cover, the arm with more supported claims stands for full coverage."""
    claims = [
        (before.supported, after.supported)
        for before, after in zip(base.results, tuned.results, strict=True)
        if before.coverage is None and (before.supported or after.supported)
    ]
    measured = len(claims) + sum(result.coverage is not None for result in base.results)
    if not claims or exact_sum((before - after) / max(before, after) / measured for before, after in claims) <= FALL:
        return None
    before, after = (percent(mean([pair[arm] / max(pair) for pair in claims])) for arm in (0, 1))
    return Loss("coverage of supported claims (on cases without numbers)", before, after)


def lost_form(base: Tally, tuned: Tally, gain: float) -> str | None:
    """A clause that says so if clearly more answers are degenerate. `gain` is how many faulty cases went.

    A rise is clear when it is significant, or is several answers and either over ten points or half the gain.
    """
    for metric, label in (("empty", "empty"), ("degenerate", "empty, looping, cut-off or incomplete")):
        contrast = contrast_metric(base, tuned, metric)
        rise = contrast.tuned.count - contrast.base.count
        if contrast.rose or (gain > 0 and rise >= SEVERAL and (contrast.change.value > FALL or 2 * rise >= gain)):
            return f"{label} answers rose from {count(contrast.base.count)} to {count(contrast.tuned.count)}"
    return None
