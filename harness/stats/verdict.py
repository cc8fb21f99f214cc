"""The verdict on a pair: the first rule that matches, with one sentence of why and one of what to do next."""

import math
from dataclasses import dataclass
from typing import Literal

from harness.intervals import ALPHA, Z, mean
from harness.scoring.findings import FAULTS
from harness.stats import inference
from harness.stats.contrasts import CaseContrast, Tested, TopicContrast
from harness.stats.pairs import Pair
from harness.stats.says_less import lost_content, lost_form
from harness.wording import count, counted, p_equals, p_value, percent, points

Name = Literal["worse", "says-less", "generalises", "promising", "seen-only", "inconclusive"]
FEWEST = 6
"""The fewest cases or topics that can give p < 0.05: 2 / 2**6 is 0.031."""
Z_POWER = 0.8416212335729143
"""The normal quantile for 80% power."""


@dataclass(frozen=True)
class Verdict:
    name: Name
    why: str
    next_step: str


def decide(pair: Pair) -> Verdict:
    if not pair.splits:
        why = "Every case is a calculation or a knowledge question, so there are no fault rates to compare."
        return Verdict("inconclusive", why, "Add cases whose answers must rest on their evidence.")
    for rule in (_worse, _says_less, _generalises, _promising, _seen_only):
        if verdict := rule(pair):
            return verdict
    return _inconclusive(pair)


def _worse(pair: Pair) -> Verdict | None:
    for split in _present(pair, "unseen", "all"):
        if (contrast := pair.splits[split]).rose:
            kind = max(FAULTS, key=lambda k: pair.kinds[k].change.value)
            step = f"Read the broken cases ({kind} rose most), and run `harness lint` on any training data behind them."
            why = f"{_faults(pair, split)} ({_p(pair, contrast)})"
            if topics := pair.topics:
                why += f"; of the unseen topics, {_moves(topics)} ({p_equals(topics.p_adjusted)})"
            return Verdict("worse", f"{why}.", step)
    return None


def _says_less(pair: Pair) -> Verdict | None:
    splits = _present(pair, "unseen", "all")
    gains = {split: pair.splits[split].base.count - pair.splits[split].tuned.count for split in splits}
    fewer = [split for split in splits if gains[split] > 0]
    for split in splits:
        tallies = pair.tallies(split)
        if loss := (fewer and lost_content(*tallies)) or lost_form(*tallies, gains[split]):
            shown = split if split in fewer or not fewer else fewer[0]
            where = "" if shown == split else f" on {_cases(pair, split)}"
            step = "Read the fixed cases to see what was left out, and get it back before counting this as a gain."
            return Verdict("says-less", f"{_faults(pair, shown)}, {'but' if fewer else 'and'} {loss}{where}.", step)
    return None


def _generalises(pair: Pair) -> Verdict | None:
    topics = pair.topics
    if not (topics and topics.fell):
        return None
    # An average over seeds moves in smaller steps than one base answer, which skews the differences that the
    # sign-flip test takes to be symmetric. So with seeds, the cases must show the gain too.
    cases = pair.splits["unseen"]
    if not (cases.change.value < 0 if cases.whole else cases.fell):
        return None
    why = f"{_faults(pair, 'unseen')}, and the gain holds over whole topics: {_moves(topics)} ({_p(pair, topics)})."
    luck = ", and set `seeds = 3` to see how much is luck" if _trains(pair) and len(pair.tuned.seeds) == 1 else ""
    return Verdict("generalises", why, f"Check the scorer on these answers with `harness audit`{luck}.")


def _promising(pair: Pair) -> Verdict | None:
    for split in _present(pair, "unseen", "unlabelled"):
        if not (contrast := pair.splits[split]).fell:
            continue
        topics = pair.topics
        if split == "unlabelled" or not topics:
            doubt = "they are not marked as held-out topics, so memorisation cannot be ruled out"
        elif len(topics.changes) < FEWEST:
            floor = p_value(2 / 2 ** len(topics.changes))
            few = counted(len(topics.changes), "topic")
            doubt = f"{few} can never give p below {floor} for the claim that it generalises"
        elif topics.fold_p is not None and topics.topic_p < ALPHA <= topics.fold_p:
            doubt = (
                f"the {topics.folds} folds' adapters are too few or too unlike to rule out luck ({_p(pair, topics)})"
            )
        elif topics.fell or topics.rose:
            doubt = f"the topics point the other way: {_moves(topics)}"
        else:
            doubt = f"over whole topics it could be chance: {_moves(topics)} ({_p(pair, topics)})"
        return Verdict("promising", f"{_faults(pair, split)} ({_p(pair, contrast)}), but {doubt}.", _more_data(pair))
    return None


def _seen_only(pair: Pair) -> Verdict | None:
    seen, unseen = pair.splits.get("seen"), pair.splits.get("unseen")
    if not (seen and unseen and seen.fell and unseen.base.total >= FEWEST and unseen.change.low > seen.change.value):
        return None
    why = (
        f"{_faults(pair, 'seen')} ({_p(pair, seen)}), but the unseen cases ({_from_to(unseen)}) "
        f"rule out a gain that large, so it may be memorised."
    )
    return Verdict("seen-only", why, "Train on more topics, or for fewer steps, and judge again on unseen topics.")


def _inconclusive(pair: Pair) -> Verdict:
    split = _present(pair, "unseen", "unlabelled", "seen")[0]
    contrast, seen = pair.splits[split], pair.splits.get("seen")
    span = f"{points(contrast.change.low)} to {points(contrast.change.high)} points"
    if seen and seen.fell:
        others = (
            "no case is from an unseen topic"
            if split == "seen"
            else (f"{_cases(pair, split)} ({_from_to(contrast)}) can neither confirm that gain nor rule it out")
        )
        why = f"{_faults(pair, 'seen')} ({_p(pair, seen)}), but {others}."
    elif contrast.change.value:
        why = f"{_faults(pair, split)}, which could be chance ({_p(pair, contrast)}; the change may be {span})."
    else:
        why = f"{_faults(pair, split)}; the true change may be {span}."
    if split != "seen" and not contrast.base.count:
        return Verdict("inconclusive", why, f"Add harder cases: {pair.base.name} makes no fault on these to remove.")
    return Verdict("inconclusive", why, _more_data(pair))


def _more_data(pair: Pair) -> str:
    topics = pair.topics
    if not topics:
        return (
            f"Evaluate on at least {FEWEST} topics kept out of training, in rows with a `topic` and `split` = unseen."
        )
    have = len(topics.changes)
    if topics.change.value >= 0:
        if have < FEWEST:
            return f"Hold out at least {FEWEST} topics, not {have}: with fewer, no gain can be confirmed."
        return (
            "Read the cases that still fail and change the data or the recipe: unseen topics show no gain to confirm."
        )
    if topics.fell:
        return "Add cases to each unseen topic: the topics' means suggest a gain that the cases do not yet show."
    if topics.fold_p is not None and topics.topic_p < ALPHA <= topics.fold_p:
        more = min(max(topics.folds + 2, 5), have)
        return f"Run it again with `folds = {more}`, or with more `seeds`, so that training luck averages out."
    need = topics_needed(topics, pair.family)
    if need > 20 * max(have, FEWEST):
        return "Change the data or the recipe: a gain this small would take a great many topics to confirm."
    folds = ", or set `folds` so that every topic is held out once" if _trains(pair) and topics.folds == 1 else ""
    return f"Hold out about {need} topics ({need - have} more) to confirm a gain of this size{folds}."


def topics_needed(topics: TopicContrast, family: int = 1) -> int:
    """Roughly how many topics like these would give 80% power, and enough that differ for the sign-flip test."""
    changes = list(topics.changes.values())
    differing = math.ceil(math.log2(2 * family / ALPHA)) * len(changes) / (topics.improved + topics.worsened)
    spread = inference.standard_error(changes) * math.sqrt(len(changes))
    powered = ((Z + Z_POWER) * spread / mean(changes)) ** 2 + Z**2 / 2
    return math.ceil(max(differing, powered, len(changes) + 1))


def _trains(pair: Pair) -> bool:
    """Whether a recipe trained the tuned arm. An adapter that came ready-made has no seed, and no use for folds."""
    return any(training.seed is not None for training in pair.tuned.record.trainings)


def _present(pair: Pair, *splits: str) -> list[str]:
    return [split for split in splits if split in pair.splits]


def _cases(pair: Pair, split: str) -> str:
    total = pair.splits[split].base.total
    if split in ("seen", "unseen"):
        return counted(total, f"{split} case")
    return counted(total, "case" if split == "all" or len(pair.splits) == 2 else "unlabelled case")


def _faults(pair: Pair, split: str) -> str:
    contrast = pair.splits[split]
    before, after = count(contrast.base.count), count(contrast.tuned.count)
    verb = "fell" if contrast.change.value < 0 else "rose"
    move = f"{verb} from {before} to {after}" if contrast.change.value else f"stayed at {before}"
    return f"Faulty answers {move} on {_cases(pair, split)}{'' if contrast.whole else ', averaged over seeds'}"


def _from_to(contrast: CaseContrast) -> str:
    return f"{percent(contrast.base.value)} to {percent(contrast.tuned.value)}"


def _moves(topics: TopicContrast) -> str:
    return f"{topics.improved or 'none'} of {len(topics.changes)} improved and {topics.worsened or 'none'} got worse"


def _p(pair: Pair, test: Tested) -> str:
    return p_equals(test.p_adjusted) + (f", corrected for {pair.family} pairs" if pair.family > 1 else "")
