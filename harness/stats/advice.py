"""What to do next, as a sentence with a command for this very run or these files."""

import math
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from harness.intervals import ALPHA, Z, mean
from harness.runs import Run
from harness.scoring import FAULTS, OFF_TASK
from harness.stats import inference
from harness.stats.contrasts import TopicContrast
from harness.stats.pairs import Pair
from harness.stats.says_less import grown_reason, says_half

FEWEST = 6
"""The fewest cases or topics that can give p < 0.05: 2 / 2**6 is 0.031."""
Z_POWER = 0.8416212335729143
"""The normal quantile for 80% power."""


@dataclass(frozen=True)
class Advice:
    pair: Pair
    run: Run | None = None
    flags: Sequence[str] = ()
    """The flags with which the cases were read and scored."""
    failed: Sequence[str] = ()
    """The names of the gates that the tuned arm fails."""

    def for_collapse(self) -> str | None:
        """Whatever the verdict, an arm that mostly does not do the task needs that mended first."""
        return self.for_off_task() if self.pair.tuned.tally.share("idle") > 0.5 else None

    def for_off_task(self, *, grown: bool = False) -> str:
        """About the commonest reason, or the one that has grown most."""
        base, tuned = self.pair.tallies("all")
        reason = grown_reason(base, tuned) if grown else next(iter(tuned.reasons))
        see = f"See why answers {OFF_TASK[reason].description} with {self._explain(f'off-task:{reason}')}"
        if reason == "truncated":
            longest = self.run and (self.run.recipe.get("generate") or {}).get("max_tokens")
            again = _again(f"--max-tokens {2 * (longest or 512)}", "run" if self.run else "generate")
            return f"{see}. To allow longer ones, {again}."
        if base.share("idle") >= tuned.share("idle") > 0.5:
            return f"{see}. {self.pair.base.name} does no better, so train for longer, or name a larger model."
        if reason in ("empty", "repetition", "echo", "not-prose"):
            return f"{see}. Training too hard does this: check the targets with {self._lint()}, and {self._gentler()}."
        return f"{see}, and check with {self._lint()} that the training targets do not."

    def for_faults(self) -> str:
        tuned, base = self.pair.tuned.tally, self.pair.base.tally
        risen = [kind for kind in FAULTS if tuned.share(kind) > base.share(kind)] if self._invents_more else []
        kinds = risen or [kind for kind in FAULTS if kind in self.failed] or FAULTS
        kind = max(kinds, key=lambda kind: (max(tuned.share(kind) - base.share(kind), 0), tuned.share(kind)))
        taught = any(training.selection for training in self.pair.tuned.record.trainings)
        teach = f" To train it on its corrected mistakes, {_again('--teach')}." if self._trains and not taught else ""
        return (
            f"See a fault of kind {kind} with {self._explain(kind)}, and look for the same in the training targets "
            f"with {self._lint()}.{teach}"
        )

    def for_content(self) -> str:
        pairs = zip(self.pair.base.tally.results, self.pair.tuned.tally.results, strict=True)
        _, poorest = min(pairs, key=lambda both: (not says_half(*both), both[1].supported - both[0].supported))
        command = self._explain_case(poorest.case.id)
        return f"See what was left out with {command}, and get it back before counting this as a gain."

    def for_win(self) -> str:
        if self.failed:
            return self._for_failures()
        once = self._trains and len(self.pair.tuned.record.files) == 1
        luck = f". To see how much is luck, {_again('--seeds 3')}" if once else ""
        return f"Check the scorer on these answers with {self._command('audit', '--review', '30', '--random')}{luck}."

    def for_memorising(self) -> str:
        return f"Train on more topics, or {self._gentler()}, and judge again on unseen topics."

    def for_easy_cases(self) -> str:
        if self.failed:
            return self._for_failures()
        return (
            f"Add harder cases: {self.pair.base.name} makes no fault on these to remove. "
            f"{self._command('audit')} shows whether the scorer would catch one."
        )

    def for_more_data(self) -> str:
        topics = self.pair.unusable_topics
        split = (
            f"{_again('--folds 4')}, which holds out every topic once"
            if self._trains
            else "`harness split` holds out whole topics"
        )
        if not topics:
            return f"Evaluate on at least {FEWEST} topics kept out of training, in rows with a `topic`: {split}."
        have = len(topics.changes)
        if topics.change.value >= 0:
            if have < FEWEST:
                return f"Hold out at least {FEWEST} topics, not {have}, or no gain can be confirmed: {split}."
            return f"Unseen topics show no gain to confirm. {self._for_failures()}"
        if topics.fell:
            return (
                f"Add cases to each unseen topic, whose means suggest a gain that the cases do not yet show: {split}."
            )
        if topics.fold_p is not None and topics.topic_p < ALPHA <= topics.fold_p:
            more = min(max(topics.folds + 2, 5), have)
            return f"To let training luck average out, {_again(f'--folds {more}')}, or with more `--seeds`."
        need = topics_needed(topics, self.pair.family)
        if need > 20 * max(have, FEWEST):
            return f"A gain this small would take a great many topics to confirm. {self._for_failures()}"
        how = f": {split}" if topics.folds == 1 else ""
        return f"Hold out about {need} topics ({need - have} more) to confirm a gain of this size{how}."

    def _for_failures(self) -> str:
        tally = self.pair.tuned.tally
        if self.failed and {*self.failed} <= {"silent", "says_less"}:
            return self.for_content()
        if not tally.share("unusable"):
            return f"Every answer is usable: check that with {self._command('audit')}."
        of_form = {name in ("off_task", "empty") for name in self.failed}
        idle = of_form == {True} if len(of_form) == 1 else tally.share("idle") > tally.share("invents")
        return self.for_off_task() if tally.share("idle") and (idle or not tally.share("any")) else self.for_faults()

    @property
    def _invents_more(self) -> bool:
        return any(test.rose for test in self.pair.answered.values())

    @property
    def _trains(self) -> bool:
        """Whether a recipe trained the tuned arm. One that came ready-made has no seed, and no use for folds."""
        return any(training.seed is not None for training in self.pair.tuned.record.trainings)

    def _gentler(self) -> str:
        losses = [training.losses for training in self.pair.tuned.record.trainings if training.losses]
        steps = f" ({_again(f'--steps {max(1, losses[0][-1][0] // 2)}')})" if self._trains and losses else ""
        return f"train for fewer steps{steps}"

    def _lint(self) -> str:
        rows = next((training.rows for training in self.pair.tuned.record.trainings if training.rows), None)
        known = self.pair.tuned.trained_rows
        if self.run and rows:
            return f"`harness lint {shlex.quote(str(self.run.folder / rows))}`"
        return f"`harness lint {shlex.quote(known[0].origin.rpartition(':')[0]) if known else 'TRAINING_ROWS'}`"

    def _explain(self, metric: str) -> str:
        return self._explain_case(max(self.pair.tuned.tally.results, key=lambda result: result.share(metric)).case.id)

    def _explain_case(self, name: str) -> str:
        arm = ["--arm", self.pair.tuned.name] if self.run else []
        return self._command("explain", *arm, last=["--", name] if name.startswith("-") else [name])

    def _command(self, name: str, *flags: str, last: Sequence[str] = ()) -> str:
        place = str(self.run.folder) if self.run else self.pair.tuned.record.files[0]
        words = [*flags, *self.flags, *last] if len(last) > 1 else [*last, *flags, *self.flags]
        return f"`{shlex.join(['harness', name, place, *words])}`"


def _again(flag: str, command: str = "run") -> str:
    """A run does not record its command line, so this names only what to add to it."""
    return f"repeat `harness {command}` with `{flag}`"


def topics_needed(topics: TopicContrast, family: int = 1) -> int:
    """Roughly how many topics like these would give 80% power, and enough that differ for the sign-flip test."""
    changes = list(topics.changes.values())
    differing = math.ceil(math.log2(2 * family / ALPHA)) * len(changes) / (topics.improved + topics.worsened)
    spread = inference.standard_error(changes) * math.sqrt(len(changes))
    powered = ((Z + Z_POWER) * spread / mean(changes)) ** 2 + Z**2 / 2
    return math.ceil(max(differing, powered, len(changes) + 1))
