"""The verdict on a pair: the first rule that matches, with why and what to do next."""

from dataclasses import dataclass, replace
from typing import Literal

from harness.intervals import ALPHA
from harness.scoring import OFF_TASK
from harness.stats.advice import FEWEST, Advice
from harness.stats.contrasts import CaseContrast, Tested, TopicContrast
from harness.stats.pairs import Pair
from harness.stats.says_less import SEVERAL, lost_content, lost_form, thin_fixes
from harness.wording import count, counted, p_equals, p_value, percent, points

Name = Literal["worse", "says-less", "generalises", "promising", "seen-only", "inconclusive"]
NOISE = 0.02
"""A rise in faults of no more than this, if not significant, does not stand in the way of a win."""


@dataclass(frozen=True)
class Verdict:
    name: Name
    why: str
    next_step: str


def decide(pair: Pair, advice: Advice | None = None) -> Verdict:
    if not pair.splits:
        why = "No answer has to rest on evidence, so there are no fault rates to compare."
        return Verdict("inconclusive", why, "Add cases whose answers must rest on their evidence.")
    advice = advice or Advice(pair)
    rules = (_worse, _says_less, _invents_more, _generalises, _promising, _seen_only)
    verdict = next(filter(None, (rule(pair, advice) for rule in rules)), None) or _inconclusive(pair, advice)
    return replace(verdict, why=verdict.why + _idle_base(pair), next_step=advice.for_collapse() or verdict.next_step)


def _idle_base(pair: Pair) -> str:
    base = pair.base.tally
    if (share := base.share("idle")) <= 0.5:
        return ""
    reason = OFF_TASK[next(iter(base.reasons))].description
    faulty = round(share - base.share("off-task"), 6)
    aside = f"; the rates count {percent(faulty / share)} of those as faulty, since they have a fault too" * (
        faulty > 0
    )
    return (
        f" {pair.base.name} does not do the task: {percent(share)} of its answers are off-task, "
        f"chiefly ones that {reason}{aside}."
    )


def _worse(pair: Pair, advice: Advice) -> Verdict | None:
    for split in ("unseen", "all", "seen"):
        contrast = pair.answered.get(split)
        if contrast and contrast.rose:
            # The seen cases are a third chance of a false alarm, so they need more to show.
            if split == "seen" and (contrast.p_adjusted > ALPHA / 10 or pair.answered["all"].change.value <= 0):
                continue
            why = f"{_answered(pair, split)} ({_p(pair, contrast)})"
            if (topics := pair.topics) and contrast.base.total == pair.splits[split].base.total:
                why += f"; of the unseen topics, {_moves(topics)} ({p_equals(topics.p_adjusted)})"
            return Verdict("worse", f"{why}.", advice.for_faults())
    return None


def _says_less(pair: Pair, advice: Advice) -> Verdict | None:
    splits = _present(pair, "unseen", "all")
    gains = {split: -_more_inventing(pair, split) for split in splits}
    better = [split for split in splits if gains[split] > 0 or pair.unusable[split].change.value < 0]
    for split in splits:
        tallies = pair.tallies(split)
        form = lost_form(*tallies, gains[split])
        content = better and (lost_content(*tallies) or thin_fixes(*tallies))
        if loss := ", and ".join(str(each) for each in (form, content) if each):
            shown = split if split in better or not better else better[0]
            where = "" if shown == split else f" on {_cases(pair, split)}"
            why = f"{_change(pair, shown)}, {'but' if better else 'and'} {loss}{where}."
            return Verdict("says-less", why, advice.for_off_task(grown=True) if form else advice.for_content())
    return None


def _invents_more(pair: Pair, advice: Advice) -> Verdict | None:
    """More usable answers are no win if faults rose where the base answered, or rose by as many."""
    tests: list[Tested | None] = [*pair.unusable.values(), pair.unusable_topics]
    if not any(test and test.fell for test in tests):
        return None
    for split in _present(pair, "unseen", "all"):
        faults, answered = pair.splits[split], pair.answered.get(split)
        if answered and answered.change.value > NOISE:
            rise = answered.tuned.count - answered.base.count
            if rise >= SEVERAL or 2 * answered.base.total >= faults.base.total:
                doubt = _answered(pair, split)
                why = (
                    f"{_usable(pair, split)}, but that is no win: {doubt[0].lower()}{doubt[1:]} ({_p(pair, answered)})."
                )
                return Verdict("inconclusive", why, advice.for_faults())
        more, unusable = _more_inventing(pair, split), pair.unusable[split]
        if more > 0 and more >= unusable.base.count - unusable.tuned.count:
            why = f"{_usable(pair, split)}, but that is no win: attempts with a fault rose by {count(more)}."
            return Verdict("inconclusive", why, advice.for_faults())
    return None


def _more_inventing(pair: Pair, split: str) -> float:
    """How many more real attempts are faulty. A fault in an echo or a copy is an accident."""
    base, tuned = pair.tallies(split)
    return round((tuned.share("invents") - base.share("invents")) * len(base), 6)


def _generalises(pair: Pair, advice: Advice) -> Verdict | None:
    topics = pair.unusable_topics
    if not (topics and topics.fell):
        return None
    # An average over seeds moves in smaller steps than one base answer, which skews the differences that the
    # sign-flip test takes to be symmetric. So with seeds, the cases must show the gain too.
    cases = pair.unusable["unseen"]
    if cases.change.value >= 0 or (_has_seeds(pair) and cases.mcnemar_p >= ALPHA / pair.family):
        return None
    why = f"{_change(pair, 'unseen')}, and the gain holds over whole topics: {_moves(topics)} ({_p(pair, topics)})."
    return Verdict("generalises", why, advice.for_win())


def _promising(pair: Pair, advice: Advice) -> Verdict | None:
    for split in _present(pair, "unseen", "unlabelled"):
        if not (contrast := pair.unusable[split]).fell:
            continue
        topics = pair.unusable_topics
        if split == "unlabelled" or not topics:
            doubt = "they are not marked as held-out topics, so memorisation cannot be ruled out"
        elif len(topics.changes) < FEWEST:
            floor = p_value(2 / 2 ** len(topics.changes))
            few = counted(len(topics.changes), "topic")
            doubt = f"{few} can never give p below {floor} for the claim that it generalises"
        elif topics.fell or topics.rose:
            doubt = f"the topics point the other way: {_moves(topics)}"
        else:
            doubt = _luck(pair) or f"over whole topics it could be chance: {_moves(topics)} ({_p(pair, topics)})"
        why = f"{_change(pair, split)} ({_p(pair, contrast)}), but {doubt}."
        return Verdict("promising", why, advice.for_more_data())
    return None


def _luck(pair: Pair) -> str:
    topics = pair.unusable_topics
    if not (topics and topics.fold_p is not None and topics.topic_p < ALPHA <= topics.fold_p):
        return ""
    return f"the {topics.folds} folds' adapters are too few or too unlike to rule out luck ({_p(pair, topics)})"


def _seen_only(pair: Pair, advice: Advice) -> Verdict | None:
    seen, unseen = pair.unusable.get("seen"), pair.unusable.get("unseen")
    if not (seen and unseen and seen.fell and unseen.base.total >= FEWEST and unseen.change.low > seen.change.value):
        return None
    why = (
        f"{_change(pair, 'seen')} ({_p(pair, seen)}), but the unseen cases ({_from_to(unseen)}) "
        f"rule out a gain that large, so it may be memorised."
    )
    return Verdict("seen-only", why, advice.for_memorising())


def _inconclusive(pair: Pair, advice: Advice) -> Verdict:
    split = _present(pair, "unseen", "unlabelled", "seen")[0]
    contrast, seen = pair.unusable[split], pair.unusable.get("seen")
    span = (
        f"the usable share may have changed by {points(-contrast.change.high)} to {points(-contrast.change.low)} points"
    )
    if seen and seen.fell:
        others = f"{_cases(pair, split)} ({_from_to(contrast)}) can neither confirm that gain nor rule it out"
        others = "no case is from an unseen topic" if split == "seen" else others
        why = f"{_change(pair, 'seen')} ({_p(pair, seen)}), but {others}."
    elif contrast.mcnemar_p < ALPHA <= contrast.p:
        unlike = f"the topics are too few or too unlike to rule out chance ({_p(pair, contrast)})"
        why = f"{_change(pair, split)}, but {_luck(pair) or unlike}; {span}."
    elif contrast.change.value and not (contrast.rose or contrast.fell):
        why = f"{_change(pair, split)}, which could be chance ({_p(pair, contrast)}; {span})."
    else:
        why = f"{_change(pair, split)}; {span}."
    if pair.splits[split].change.value > 0:
        return Verdict("inconclusive", why, advice.for_faults())
    if split != "seen" and not contrast.base.count and not contrast.tuned.count:
        return Verdict("inconclusive", why, advice.for_easy_cases())
    return Verdict("inconclusive", why, advice.for_more_data())


def _has_seeds(pair: Pair) -> bool:
    return len(pair.base.record.files) > 1 or len(pair.tuned.record.files) > 1


def _present(pair: Pair, *splits: str) -> list[str]:
    return [split for split in splits if split in pair.splits]


def _cases(pair: Pair, split: str, total: int | None = None) -> str:
    total = total or pair.splits[split].base.total
    if split in ("seen", "unseen"):
        return counted(total, f"{split} case")
    return counted(total, "case" if split == "all" or len(pair.splits) == 2 else "unlabelled case")


def _move(contrast: CaseContrast, *, complement: bool = False) -> str:
    before, after = (rate.total - rate.count if complement else rate.count for rate in (contrast.base, contrast.tuned))
    if not contrast.change.value:
        return f"stayed at {count(before)}"
    return f"{'fell' if after < before else 'rose'} from {count(before)} to {count(after)}"


def _on(pair: Pair, split: str) -> str:
    return f"on {_cases(pair, split)}{', averaged over seeds' if _has_seeds(pair) else ''}"


def _usable(pair: Pair, split: str) -> str:
    return f"Usable answers {_move(pair.unusable[split], complement=True)} {_on(pair, split)}"


def _change(pair: Pair, split: str) -> str:
    """What happened to faulty answers, and to usable ones where that does not follow from it."""
    faults, unusable = pair.splits[split], pair.unusable[split]
    if (faults.base.count, faults.tuned.count) == (unusable.base.count, unusable.tuned.count):
        return f"Faulty answers {_move(faults)} {_on(pair, split)}"
    if faults.change.value < 0:
        return f"Faulty answers {_move(faults)} and usable ones {_move(unusable, complement=True)} {_on(pair, split)}"
    return f"Usable answers {_move(unusable, complement=True)} and faulty ones {_move(faults)} {_on(pair, split)}"


def _answered(pair: Pair, split: str) -> str:
    contrast = pair.answered[split]
    if contrast.base.total == pair.splits[split].base.total:
        return f"Faulty answers {_move(contrast)} {_on(pair, split)}"
    cases = _cases(pair, split, contrast.base.total)
    return f"Faulty answers {_move(contrast)} on the {cases} that {pair.base.name} really answered"


def _from_to(unusable: CaseContrast) -> str:
    return f"{percent(1 - unusable.base.value)} to {percent(1 - unusable.tuned.value)} usable"


def _moves(topics: TopicContrast) -> str:
    return f"{topics.improved or 'none'} of {len(topics.changes)} improved and {topics.worsened or 'none'} got worse"


def _p(pair: Pair, test: Tested) -> str:
    return p_equals(test.p_adjusted) + (f", corrected for {pair.family} pairs" if pair.family > 1 else "")
