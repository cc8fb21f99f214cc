"""What a reader must know to take a verdict at its true worth."""

import textwrap
from collections.abc import Iterator, Sequence

from harness.data.case import Case
from harness.data.splits.similar import plain
from harness.data.topics import is_inferred
from harness.runs import Run
from harness.stats.pairs import Pair
from harness.stats.says_less import lost_content
from harness.stats.tally import JudgedArm
from harness.wording import count, counted, percent

UNVERIFIED = "declared and not verified"
VOID = "void"


def holdout(pair: Pair) -> str | None:
    """Whether `unseen` was checked against the training data; None without unseen cases."""
    if pair.tuned.voided:
        return VOID if "unseen" not in pair.splits else f"{VOID} for some topics"
    if "unseen" not in pair.splits:
        return None
    return "verified" if pair.base.record.holdout_verified and pair.tuned.record.holdout_verified else UNVERIFIED


def caveats(arms: Sequence[JudgedArm], pairs: Sequence[Pair], run: Run | None) -> list[str]:
    found = list(_about_pairs(pairs, run)) if pairs else []
    found[:0] = _about_cases(arms)
    for arm in arms:
        if arm.record.self_graded:
            found.append(
                f"{arm.name} is graded by the same scorer that guards it, so it cannot show faults that the scorer "
                "misses: read its coverage and its answers."
            )
        rates = [rate.value for seed in arm.seeds if (rate := seed.rate())]
        if len(rates) > 1:
            found.append(
                f"Over {len(rates)} seeds, {arm.name}'s fault rate ran from {percent(min(rates))} to "
                f"{percent(max(rates))}. Seeds are averaged, and add no cases."
            )
        if (run or arm is not arms[0]) and (rehearsed := _rehearsed(arm)):  # --trained-on goes to every file.
            found.append(f"{arm.name} was trained on the very prompt of {counted(rehearsed, 'case')}, and may recite.")
    if ungrounded := sum(not result.case.grounded for result in arms[0].results):
        found.append(f"The fault rates leave out {counted(ungrounded, 'case')} that need not rest on evidence.")
    if variants := sum(bool(result.case.variant_of) for result in arms[0].results):
        found.append(f"The fault rates leave out {counted(variants, 'altered case')}, and go by the originals.")
    outputs: dict[tuple[str | None, ...], str] = {}
    for arm in arms:
        twin = outputs.setdefault(tuple(answer.case.output for answer in arm.answers), arm.name)
        adapters = [[own.adapter for own in one.record.trainings] for one in arms if one.name in (twin, arm.name)]
        if twin != arm.name and not (any(adapters[0]) and adapters[0] == adapters[1]):  # As a shipped copy should.
            found.append(f"{twin} and {arm.name} gave identical answers. Check the files, and that any adapter loaded.")
    return found


def _about_cases(arms: Sequence[JudgedArm]) -> Iterator[str]:
    first = arms[0]
    if voided := first.voided:
        leak = voided[0]
        yield (
            f"The holdout is void for {counted(len(voided), 'unseen case')} with a near-copy in training, so their "
            f"topics count as seen. The first, {leak.row.id!r}, {leak}."
        )
    if repeats := len(first.units.repeats):
        case, original = next(iter(first.units.repeats.items()))
        yield (
            f"Repeated cases are averaged into one observation: {count(repeats)} of {count(len(first.results))} "
            f"repeat another, as {case!r} does {original!r}."
        )
    if any(result.case.topic and result.case.id in first.units.clusters for result in first.results):
        yield "Some topics have the same evidence, and count as one topic."
    if any(result.case.split == "unseen" and is_inferred(result.case.topic) for result in first.results):
        yield "The unseen topics were inferred from the rows' wording. Give each row a `topic` for a firmer holdout."
    scores = (answer.score for arm in arms for answer in arm.answers)
    if unread := sorted({score.unread_language for score in scores if score.unread_language}):
        yield f"Some answers or evidence are in {', '.join(unread)}, of which the scorer reads only the digits."


def _rehearsed(arm: JudgedArm) -> int:
    """How many cases stand in the arm's training rows. Unseen ones were checked already, and fold by fold."""
    cases = [result.case for result in arm.results if result.case.split != "unseen"]
    taught = {_asked(row) for row in arm.trained_rows or ()} if cases else set()
    return sum(_asked(case) in taught for case in cases) if taught else 0


def _asked(case: Case) -> str:
    return plain("\n".join(turn["content"] for turn in case.messages if turn["role"] != "system"))


def _about_pairs(pairs: Sequence[Pair], run: Run | None) -> Iterator[str]:
    primary = pairs[0]
    if run is None and holdout(primary) == UNVERIFIED:
        yield f"The holdout was {UNVERIFIED}: name the training data with --trained-on to check it."
    elif unknown := {
        a.name: 0 for p in pairs if holdout(p) for a in (p.base, p.tuned) if not a.record.holdout_verified
    }:
        yield f"The holdout was {UNVERIFIED} for {', '.join(unknown)}, whose training data is not all known."
    elif holdout(primary) and any(row.grounded and not row.topic for row in primary.tuned.trained_rows or ()):
        yield "Some training rows have no topic, so the holdout was checked against their notes and text only."
    planned = run and ((run.recipe.get("compare") or {}).get("primary") or list(run.arms)[:2])
    if planned and planned != [primary.base.name, primary.tuned.name]:
        yield "This is not the recipe's primary pair. A pair picked after seeing the results overstates the evidence."
    if not primary.splits:
        return
    if primary.tuned.templates:
        template = primary.tuned.templates[0]
        text = textwrap.shorten(template.text, 80, placeholder="…")
        yield f"{primary.tuned.name} says “{text}” without support in {percent(template.share)} of its answers."
    base, tuned = primary.tallies("all")
    gained = primary.splits["all"].change.value < 0 or primary.unusable["all"].change.value < 0
    if not gained and (loss := lost_content(base, tuned)):
        yield f"{primary.tuned.name} also says less: {loss}."
    if primary.splits["all"].change.value > 0 and (loss := lost_content(tuned, base)):
        yield f"{primary.base.name} has less to get wrong: {loss.measure} is {loss.after}, against {loss.before}."
    unconfirmed = sum(result.share("abstains") for result in tuned.results if not result.case.reference)
    if 2 * unconfirmed > len(tuned):
        yield f"{primary.tuned.name} mostly says that the evidence does not tell. Only references can confirm that."
    if (length := tuned.length) and (wanted := tuned.reference_length) and length.words > 2 * wanted.words:
        times = length.words / (wanted.words or 1)
        yield f"{primary.tuned.name}'s answers are {times:.1f} times as long as the references."
    for kind, contrast in primary.kinds.items():
        if contrast.rose and not primary.splits["all"].rose:
            before, after = count(contrast.base.count), count(contrast.tuned.count)
            yield f"Answers with a finding of kind {kind} rose significantly, from {before} to {after}."
    if "seen" in primary.splits and primary.splits["seen"].rose and not primary.splits["all"].rose:
        yield "On the seen topics, faulty answers rose significantly."
