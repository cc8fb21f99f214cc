"""Say how long a run will take, from a short timing, and fit its cases and steps to a budget.

Each decision is recorded in the run as it is made, so a resume does the same work and ends with the same bytes.
Rank 0 times and decides, and takes the other ranks to be as fast.
"""

import json
import statistics
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import nullcontext, redirect_stderr
from dataclasses import dataclass, replace
from functools import cache, partial
from io import StringIO
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from harness.backends.examples import encode_prompt, encode_prompts
from harness.backends.handle import ModelHandle
from harness.data.case import Case
from harness.data.rows.shapes import case_to_row
from harness.data.splits.holdout import at_most, topic_sizes
from harness.data.splits.split import Split
from harness.distributed import alone, ranks
from harness.errors import HarnessError
from harness.experiment.preflight import Plan
from harness.experiment.recipe import Recipe
from harness.experiment.teaching import TeachJob
from harness.files import digest, write_json
from harness.generation.decoding import DecodeJob
from harness.generation.local import LocalGenerator
from harness.progress import say
from harness.sequences import round_robin
from harness.training.adapter_store import TrainJob
from harness.training.loop import TIMED_LENGTH, Timing
from harness.wording import counted, duration

ANSWERING = 0.35
"""The share of a budget that the evaluation may take, where there is training too."""
FEWEST_TOPICS = 8
"""No budget cuts the unseen cases to fewer than one for each of this many topics."""
UNTRAINED_TOKENS, TRAINED_TOKENS = 160, 50
"""What an answer is taken to be at least. An untrained model writes more than its references."""
MOST_SCALE = 6
"""How many times its default size a budget may make the teaching."""
WORTH_TIMING = 200
"""Without a budget, a run of fewer steps and answers than this is not timed: the timing would be a good part of it."""
TIMED_TOKENS, TIMED_ROWS = 6, 8
SHORTEST = " They are the shortest, so the verdict will say nothing of longer evidence."


@dataclass(frozen=True)
class AnswerCost:
    """Seconds for a unit of a prompt's `Planner.work`, for a decoding pass, and for each sequence in that pass."""

    prefill: float
    step: float
    row: float
    context: float
    """What a sequence adds to a pass for each token of its prompt."""
    batch_size: int

    def seconds(self, cases: int, tokens: float, length: float, work: float) -> float:
        """For prompts of this mean length and work. A batch goes on for about twice as long as its mean answer."""
        each = work * self.prefill + tokens * (self.row + length * self.context)
        return cases * each + 2 * tokens * self.step * -(-cases // self.batch_size)


def time_answers(generator: LocalGenerator, cases: Sequence[Case]) -> AnswerCost:
    """Decode a few tokens after the median prompt, and after short ones at two batch sizes."""
    prompts = sorted(encode_prompts(generator.base, at_most(cases, 64, 0)), key=len)
    settings = generator.settings.model_copy(update={"max_tokens": TIMED_TOKENS, "drafts": False})
    median = prompts[len(prompts) // 2][:TIMED_LENGTH]
    timed = replace(generator, settings=settings, cached=False, batches=[])

    def run(prompt: Sequence[int], rows: int) -> tuple[float, float]:
        """The seconds to the first token, and to each later one."""
        moments = {-1: time.perf_counter()}

        def sampler(tokens: Sequence[int], _: np.ndarray) -> int:
            moments.setdefault(len(tokens), time.perf_counter())
            return median[len(median) // 2]

        with redirect_stderr(StringIO()):
            timed.decode([DecodeJob([prompt], sampler=sampler)] * rows)
        first, *later = np.diff([*moments.values()]).tolist()
        return first, statistics.median(later or [0])

    (_, one), (_, many), (prefill, long) = run(median[:8], 1), run(median[:8], TIMED_ROWS), run(median, 1)
    row = max(many - one, 0) / (TIMED_ROWS - 1)
    prefill, context = prefill / generator.base.planner.work(len(median)), max(long - one, 0) / len(median)
    return AnswerCost(prefill, max(one - row, 0), row, context, generator.settings.batch_size)


class Budget:
    """Its decisions are kept in the file `record`. Those made for other inputs are made anew."""

    def __init__(
        self, recipe: Recipe, plans: Sequence[Plan], splits: Sequence[Split], record: Path, started: float
    ) -> None:
        self.recipe, self.plans, self.splits, self.path, self.started = recipe, plans, splits, record, started
        self.record = ranks().lead(self._recorded) if recipe.budget else {}
        self._ranks = ranks().size
        self._cases = [case for split in splits for case in split.evaluation]
        self._timed = self._cases or [case for split in splits for case in split.train]
        self._answer_cost = cache(self._time_answers)
        self._timings: dict[str, Timing] = {}
        self._lengths: dict[tuple[str, str], int] = {}

    def _recorded(self) -> dict[str, Any]:
        jobs = [job.key(self.recipe.seed, None) for plan in self.plans for job in plan.train_jobs]
        cases = [case_to_row(case) for split in self.splits for case in split.evaluation]
        recipe = self.recipe.model_dump(mode="json", exclude={"adapters", "compare", "gates", "judge"})
        recipe["arms"] = {plan.name: recipe["arms"][plan.name] for plan in self.plans}  # A served arm changes no plan.
        key = digest(recipe, jobs, cases)
        try:
            if self.path.exists() and (stored := json.loads(self.path.read_bytes()))["inputs"] == key:
                return dict(stored)
        except (ValueError, KeyError, TypeError):
            raise HarnessError(f"{self.path}: is damaged, or is not a run's plan. Move it away.") from None
        return {"inputs": key, "budget": self.recipe.budget, "arms": {}}

    def fit_cases(self) -> list[Split]:
        """The splits with as many cases as there is time to answer, the unseen ones first."""
        splits = self.splits
        if self.recipe.budget is None or not self.plans:
            return list(splits)
        if "cases" not in self.record:
            self.record = ranks().lead(self._decide_cases)
        kept = set(self.record["cases"])
        self._cases = [case for case in self._cases if (case.variant_of or case.id) in kept]
        ids = {case.id for case in self._cases}
        return [replace(split, evaluation=[case for case in split.evaluation if case.id in ids]) for split in splits]

    def fit_training(self, plan: Plan, unanswered: Sequence[Plan]) -> Plan:
        """The plan with as much training as the time that is left allows, shared among the arms still to be trained."""
        if self.recipe.budget is None or not plan.train_jobs:
            return plan
        if plan.name not in self.record["arms"]:
            self.record = ranks().lead(lambda: self._decide_steps(plan, unanswered))
        size = self.record["arms"][plan.name]
        return replace(plan, train_jobs=[_sized(job, **size) for job in plan.train_jobs])

    def announce(self, plans: Sequence[Plan]) -> None:
        """Say how long these arms will take, if any is still to be trained."""
        waiting = [plan for plan in plans if plan.pending]
        work = sum(job.steps for plan in waiting for job in plan.train_jobs) * self.recipe.seeds
        if self.recipe.budget is None and ranks().leads and waiting and work + len(self._cases) >= WORTH_TIMING:
            with alone():
                seconds = sum(self._training(plan, plan.train_jobs[0]) for plan in waiting)
                seconds += sum(self._answering(plan, len(self._cases), self._cases) for plan in plans)
            say(f"This will take about {duration(seconds)}. --budget fits a run to the time that you have.")

    def _decide_cases(self) -> dict[str, Any]:
        share = ANSWERING if any(plan.train_jobs for plan in self.plans) else 0.9
        originals = [case for case in self._cases if not case.variant_of]
        copies = len(self._cases) / len(originals)

        def fit(cases: Sequence[Case]) -> bool:
            seconds = sum(self._answering(plan, round(len(cases) * copies), cases) for plan in self.plans)
            return seconds <= share * self.recipe.seconds

        spread = partial(_spread, originals, seed=self.recipe.seed)
        chosen, which = spread(_largest(lambda count: fit(spread(count)), len(originals))), ""
        if not fit(chosen) and len(chosen) < len(originals):
            chosen, which = _shortest_like(chosen, originals, partial(self._length, self.plans[0].base)), SHORTEST
        say(f"The budget has time to answer {len(chosen):,} of {counted(len(originals), 'case')}.{which}")
        return self._decided(cases=[case.id for case in chosen])

    def _decide_steps(self, plan: Plan, unanswered: Sequence[Plan]) -> dict[str, Any]:
        waiting = [each for each in self.plans if each.train_jobs and each.name not in self.record["arms"]]
        answering = sum(self._answering(each, len(self._cases), self._cases) for each in unanswered)
        self._training(plan, plan.train_jobs[0])  # The timing is part of what is spent.
        left = 0.97 * self.recipe.seconds - (time.monotonic() - self.started) - answering
        job = plan.train_jobs[0]
        most = MOST_SCALE * job.steps if isinstance(job, TeachJob) and job.may_grow else job.steps

        def fits(rounds: bool, steps: int) -> bool:
            return self._training(plan, _sized(job, steps, rounds)) <= left / len(waiting)

        rounds = fits(True, job.steps)  # Corrections pay only once the first training has taught the task.
        steps = _largest(partial(fits, rounds), most)
        needed = self._training(plan, _sized(job, steps, rounds))
        lost = "" if rounds or job.without_rounds() is job else " There is no time for rounds of corrections."
        say(f"The budget gives {plan.name} {counted(steps, 'step')}, which take about {duration(needed)}.{lost}")
        if needed > max(left, 0) + 0.1 * self.recipe.seconds:
            say(f"Even so, the run will take longer than {self.recipe.budget}: that is the least that it can do.")
        return self._decided(arms=self.record["arms"] | {plan.name: {"steps": steps, "rounds": rounds}})

    def _decided(self, **decisions: object) -> dict[str, Any]:
        write_json(self.path, record := self.record | decisions)
        return record

    def _time_answers(self, name: str) -> AnswerCost:
        plan = next(plan for plan in self.plans if plan.base.name == name)
        with nullcontext() if plan.base is self.plans[0].base else plan.base:  # One model in memory at a time.
            return time_answers(LocalGenerator("timing", plan.base, self.recipe.generate), self._timed)

    def _length(self, base: ModelHandle, case: Case) -> int:
        if (key := (base.name, case.id)) not in self._lengths:
            self._lengths[key] = len(encode_prompt(base.encoder, case))
        return self._lengths[key]

    def _seconds_to_answer(self, plan: Plan, count: int, like: Sequence[Case] = ()) -> float:
        """For so many cases like these, or like any."""
        if not count:
            return 0
        base, sample = plan.base, at_most(like or self._timed, 64, 0)
        tokens = statistics.mean([len(base.encoder.answer(case.target)) for case in sample if case.target] or [0])
        least = TRAINED_TOKENS if plan.train_jobs else UNTRAINED_TOKENS
        tokens = min(max(tokens, least), self.recipe.generate.max_tokens)
        lengths = [self._length(base, case) for case in sample]
        work = statistics.mean(map(base.planner.work, lengths))
        return self._answer_cost(base.name).seconds(count, tokens, statistics.mean(lengths), work)

    def _answering(self, plan: Plan, count: int, like: Sequence[Case]) -> float:
        seconds = self._seconds_to_answer(plan, -(-count // self._ranks), like)
        return seconds * (self.recipe.seeds if plan.train_jobs else 1)

    def _training(self, plan: Plan, job: TrainJob) -> float:
        """The seconds for all of an arm's adapters, if each is like this one."""
        if plan.name not in self._timings:
            self._timings[plan.name] = job.trainer.time_steps(self.recipe.seed)
        seconds = job.seconds(self._timings[plan.name], partial(self._seconds_to_answer, plan))
        adapters, rows = len(plan.train_jobs) * self.recipe.seeds, job.settings.rows_per_step
        waves, left = divmod(adapters, self._ranks)
        together = -(-rows // self._ranks) / rows
        return seconds * (adapters * together if job.asks_server else waves + (together if left == 1 else bool(left)))


def _sized(job: TrainJob, steps: int, rounds: bool) -> TrainJob:
    return (job if rounds else job.without_rounds()).with_steps(steps)


def _largest(allowed: Callable[[int], bool], most: int) -> int:
    """The largest count up to `most` that is allowed, and at least 1."""
    return max(bisect_left(range(1, most + 1), True, key=lambda count: not allowed(count)), 1)


def _shortest_like(chosen: Sequence[Case], cases: Sequence[Case], length: Callable[[Case], int]) -> list[Case]:
    """As many cases of each fold and side as were chosen: the shortest, with the topics taking turns."""
    kept: list[Case] = []
    for side, count in Counter((case.fold, case.split) for case in chosen).items():
        topics: dict[str | None, list[Case]] = {}
        for case in sorted((case for case in cases if (case.fold, case.split) == side), key=length):
            topics.setdefault(case.topic, []).append(case)
        kept += islice(round_robin(topics.values()), count)
    return kept


def _spread(cases: Sequence[Case], count: int, seed: int) -> list[Case]:
    """About `count` cases over as many topics as possible. The verdict rests on the unseen ones, so they come first."""
    unseen = [case for case in cases if case.split == "unseen"]
    others = [case for case in cases if case.split != "unseen"]
    folds = len({case.fold for case in cases})
    if folds > 1:
        by_fold = [[case for case in cases if case.fold == fold] for fold in range(folds)]
        return [case for own in by_fold for case in at_most(own, max(count // folds, -(-FEWEST_TOPICS // folds)), seed)]
    spare = max(count - 3 * FEWEST_TOPICS, 0) // 4
    chosen = at_most(unseen, max(count - min(spare, len(others)), min(FEWEST_TOPICS, len(topic_sizes(unseen)))), seed)
    return chosen + at_most(others, max(count - len(chosen), 0), seed)
