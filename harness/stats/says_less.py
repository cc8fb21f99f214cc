"""Whether an arm got rid of its faults by saying less. Silence has no faults."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.intervals import exact_sum, mean, mean_known
from harness.scoring import OFF_TASK
from harness.stats.contrasts import contrast_metric
from harness.stats.tally import CaseResult, Tally
from harness.wording import count, percent

FALL = 0.10
"""How far coverage, or the share of cited sentences, may fall."""
SEVERAL = 3
MANY_WORDS = 10
"""About the telling words of two sentences. Answers that differ by fewer say as much."""


class Loss(NamedTuple):
    measure: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.measure} fell from {self.before} to {self.after}"


def _sets_a_standard(before: CaseResult, after: CaseResult) -> bool:
    """A copy of the evidence covers everything, and an invented answer is no fuller than a right "not reported"."""
    return before.share("answered") >= 0.5 and not (after.share("abstains") and not before.share("usable"))


def says_half(before: CaseResult, after: CaseResult) -> bool:
    """Whether a usable answer has under half of the figures that the base's has, or else of the evidence's words."""
    had, has = before.asked_coverage or 0, after.asked_coverage or 0
    if has >= 0.5 or not after.share("usable") or after.share("approved") or not _sets_a_standard(before, after):
        return False
    fewer_words = before.told - after.told > max(after.told, MANY_WORDS)
    return had - has > max(has, FALL) or (fewer_words and has - had <= FALL)


def thin_fixes(base: Tally, tuned: Tally) -> str | None:
    """A clause that says so if most fixed answers say under half as much. A mean over all cases can hide that."""
    pairs = zip(base.results, tuned.results, strict=True)
    fixed = [says_half(before, after) for before, after in pairs if after.share("usable") > before.share("usable")]
    if sum(fixed) < SEVERAL or 2 * sum(fixed) <= len(fixed):
        return None
    return f"{count(sum(fixed))} of the {count(len(fixed))} fixed answers say under half as much as before"


def lost_content(base: Tally, tuned: Tally) -> Loss | None:
    """What fell by over ten points on the cases that the base really answered, if anything did.

    Where the base answered under half of the cases, the fall on those must be larger in proportion.
    """
    pairs = [pair for pair in zip(base.results, tuned.results, strict=True) if _sets_a_standard(*pair)]
    if not pairs:
        return None
    allowed = FALL * max(1, len(base) / 2 / len(pairs))
    base, tuned = map(Tally, zip(*pairs, strict=True))
    before, after = (mean_known(result.asked_coverage for result in own.results) for own in (base, tuned))
    if before is not None and after is not None and exact_sum([before, -after]) > allowed:
        measure = "coverage" if (before, after) == (base.coverage, tuned.coverage) else "coverage of what was asked"
        return Loss(measure, percent(before), percent(after))
    if exact_sum([base.cited, -tuned.cited]) > allowed:
        return Loss("the share of cited sentences", percent(base.cited), percent(tuned.cited))
    return _lost_claims(pairs, allowed)


def _lost_claims(pairs: Sequence[tuple[CaseResult, CaseResult]], allowed: float) -> Loss | None:
    """Where a case has no numbers to cover, the arm with more supported claims stands for full coverage."""
    claims = [(before.supported, after.supported) for before, after in pairs if before.asked_coverage is None]
    measured, claims = len(pairs) - claims.count((0, 0)), [each for each in claims if any(each)]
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
