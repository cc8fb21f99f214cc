"""The local arms of a run: train their adapters, generate their answers, check determinism, and write model cards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.adapters.card import Evaluation, Result, write_card
from harness.adapters.compatibility import check_base
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.data.splits.split import Split
from harness.distributed import alone, ranks
from harness.experiment.folder import Rows, RunFolder
from harness.experiment.preflight import Plan
from harness.experiment.recipe import ArmSettings, Recipe
from harness.files import code_digest, digest
from harness.generation.local import LocalGenerator, Request, decode_together, repeat_first_rounds
from harness.guards.pipeline import answer_cases, decoding_request
from harness.intervals import rate_of
from harness.progress import say
from harness.runs import Arm, Training
from harness.scoring import Vocabulary
from harness.stats.comparison import Comparison
from harness.stats.pairs import Pair
from harness.training.adapter_store import AdapterTask, TrainedAdapter, numbered_rows, train_all
from harness.wording import counted

Adapters = dict[tuple[int | None, int | None], TrainedAdapter]
"""By seed and fold, each None where the one adapter serves them all."""


@dataclass(frozen=True)
class GenerationJob:
    """One adapter, or the base model, and the cases that it answers."""

    plan: Plan
    generator: LocalGenerator
    cases: Sequence[Case]

    def request(self, vocabulary: Vocabulary) -> Request:
        return decoding_request(self.generator, self.cases, self.plan.arm.system, self.plan.arm.guards, vocabulary)

    def answer(self, vocabulary: Vocabulary) -> list[Case]:
        return answer_cases(self.generator, self.cases, self.plan.arm.system, self.plan.arm.guards, vocabulary)


def train_arm(plan: Plan, recipe: Recipe, earlier: dict[str, Adapters]) -> Adapters:
    if plan.given:
        for notice in check_base(plan.given.adapter, plan.base, plan.arm.any_base):
            say(notice)
        return {(None, None): plan.given}
    if plan.arm.adapter_of:
        return earlier[plan.arm.adapter_of]
    parents = earlier.get(plan.arm.parent or "", {})
    tasks: dict[tuple[int | None, int | None], AdapterTask] = {}
    for seed in range(recipe.seed, recipe.seed + recipe.seeds):
        for index, job in enumerate(plan.train_jobs):
            fold = index if recipe.folds else None
            name = (
                f"{recipe.name}-{plan.name}"
                + f"-fold{fold}" * bool(recipe.folds)
                + f"-seed{seed}" * (seed != recipe.seed)
            )
            parent = parents.get((seed, fold)) or parents.get((None, None))
            tasks[seed, fold] = AdapterTask(job, job.place(recipe.adapters / name, seed, parent), seed, parent)
    return dict(zip(tasks, train_all(list(tasks.values()), shared=len(tasks) > 1), strict=True))


def jobs_by_file(
    plan: Plan, adapters: Adapters, splits: Sequence[Split], recipe: Recipe
) -> dict[str, list[GenerationJob]]:
    """Who answers what, for each of the arm's files: one file a seed, and in it one job a fold."""
    everything = [case for split in splits for case in split.evaluation]
    first = next((arm.train for arm in recipe.arms.values() if arm.train), recipe.train)
    plain = LocalGenerator(plan.name, plan.base, recipe.generate, depth=first.first_layer(plan.base.layers))
    files: dict[str, list[GenerationJob]] = {}
    for (seed, fold), trained in adapters.items():
        title = plan.name if seed in (None, recipe.seed) else f"{plan.name}.seed-{seed}"
        generator = plain.with_adapter(trained.adapter.lora, trained.targets)
        generator = replace(generator, title=title if fold is None else f"{title}, fold {fold}")
        files.setdefault(f"{title}.jsonl", []).append(
            GenerationJob(plan, generator, everything if fold is None else splits[fold].evaluation)
        )
    return files or {f"{plan.name}.jsonl": [GenerationJob(plan, plain, everything)]}


def answer_arms(
    plans: Sequence[Plan],
    adapters: Mapping[str, Adapters],
    splits: Sequence[Split],
    recipe: Recipe,
    vocabulary: Vocabulary,
    folder: RunFolder,
) -> dict[str, Arm]:
    """Write the arms' answers, decoded in the same passes, and their training rows. Returns the manifest's entries."""
    files = {plan.name: jobs_by_file(plan, adapters[plan.name], splits, recipe) for plan in plans}
    keys = {name: _file_key(jobs, vocabulary) for own in files.values() for name, jobs in own.items()}
    done = ranks().lead(lambda: [name for name, key in keys.items() if folder.done(name, key)])
    waiting = [job for own in files.values() for name, jobs in own.items() if name not in done for job in jobs]
    decode_together([job.request(vocabulary) for job in waiting])

    def answer(jobs: list[GenerationJob]) -> tuple[Rows, object]:
        rows = [case_to_row(case) for job in jobs for case in job.answer(vocabulary)]
        return rows, [batch for job in jobs for batch in job.generator.batches]

    arms = {}
    for plan in plans:
        own, guards = adapters[plan.name], plan.arm.guards
        batches = [folder.stage(name, keys[name], partial(answer, jobs)) for name, jobs in files[plan.name].items()]
        trainings = [_training(trained, seed, fold, folder) for (seed, fold), trained in own.items()]
        verified = all(trained.complete for trained in own.values())
        arms[plan.name] = Arm(
            list(files[plan.name]), plan.base.name, trainings, guards.names, guards.consult_scorer, verified, batches[0]
        )
    return arms


def _file_key(jobs: Sequence[GenerationJob], vocabulary: Vocabulary) -> str:
    inputs = [(job.generator.key, [case_to_row(case) for case in job.cases]) for job in jobs]
    return answer_key(inputs, jobs[0].plan.arm, vocabulary)


def answer_key(inputs: object, arm: ArmSettings, vocabulary: Vocabulary) -> str:
    """The key of a file of answers. `inputs` names its generators and their cases."""
    code = [vocabulary.key, code_digest("scoring", "guards")] if arm.guards.active else []
    return digest(inputs, arm.system, arm.guards.model_dump(mode="json"), code)


def stage_rows(cases: Sequence[Case], folder: RunFolder) -> str:
    """Keep training rows in the run, and give the file's name."""
    rows = list(numbered_rows(cases))
    key = digest(rows)
    name = f"data/train-{key[:8]}.jsonl"
    folder.stage(name, key, lambda: (rows, None))
    return name


def _training(trained: TrainedAdapter, seed: int | None, fold: int | None, folder: RunFolder) -> Training:
    name = stage_rows(trained.rows, folder) if trained.rows else None
    record = trained.adapter.record
    curves = record.get("losses", []), record.get("validation", [])
    return Training(folder.refer(trained.adapter.folder.resolve()), fold, seed, name, *curves, record.get("selection"))


ALONE = 4
"""How many cases of each arm are also decoded one at a time, without drafts."""


def check_again(
    arms: Sequence[dict[str, list[GenerationJob]]], folder: Path, vocabulary: Vocabulary, found: dict[str, Any] | None
) -> dict[str, Any]:
    """Add the arms of one model to what was `found` so far.

    Their first round is decoded again in the same company, which can matter on Metal, and a few cases one at a time.
    """
    found = found or {"cases": 0, "repeat": [], "batch_size_1": []}
    jobs = [(name, job) for files in arms for name, own in files.items() for job in own]
    requests = [job.request(vocabulary) for _, job in jobs]
    decode_together(requests)  # From the cache, unless that was cleared.
    repeated = repeat_first_rounds(requests)
    firsts = {id(next(iter(files.values()))[0]) for files in arms}
    for (name, job), same in zip(jobs, repeated, strict=True) if ranks().leads else ():
        stored = {case.id: case.output for case in read_cases(folder / name)}
        with alone():
            answers, singly = job.answer(vocabulary), _one_at_a_time(job, vocabulary) if id(job) in firsts else []
        differing = [case.id for case in answers if case.output != stored[case.id]]
        differing += [key for key, equal in same.items() if not equal and key not in differing]
        found["cases"] += len(same)
        found["repeat"] += [f"{job.plan.name}/{key}" for key in differing]
        found["batch_size_1"] += [f"{job.plan.name}/{case.id}" for case in singly if case.output != stored[case.id]]
    return found


def _one_at_a_time(job: GenerationJob, vocabulary: Vocabulary) -> list[Case]:
    settings = job.generator.settings.model_copy(update={"batch_size": 1, "drafts": False})
    generator = replace(job.generator, title=f"{job.plan.name} again", settings=settings, cached=False, batches=[])
    return GenerationJob(job.plan, generator, job.cases[:ALONE]).answer(vocabulary)


SPLITS = {"unseen": "on topics that it never saw", "seen": "on its training topics", "unlabelled": "with no holdout"}
OUTCOMES = ("faulty", "off-task", "usable")


def write_cards(comparison: Comparison, arms: Mapping[str, Adapters]) -> None:
    judged = {pair.tuned.name: at for at, pair in reversed(list(enumerate(comparison.pairs)))}
    for name, adapters in arms.items():
        verdict = comparison.verdicts[judged[name]].name if name in judged else None
        evaluation = _evaluation(comparison.pairs[judged[name]]) if name in judged else None
        for trained in adapters.values():
            write_card(trained.adapter.folder, verdict, evaluation, trained.rows)


def _evaluation(pair: Pair) -> Evaluation:
    """Counts and fixed words only: a caveat of the report can quote a topic or an answer."""
    results = []
    for split in (split for split in SPLITS if split in pair.splits):
        for outcome in OUTCOMES:
            base, tuned = (rate_of(one.share(outcome) for one in tally.results) for tally in pair.tallies(split))
            if base and tuned:
                results.append(Result(SPLITS[split], outcome, base, tuned))
    record, limits = pair.tuned.record, []
    if unseen := pair.tuned.tally.splits.get("unseen"):
        topics = counted(len(unseen.topics), "topic")
        limits.append(f"The unseen cases span {topics}. The intervals take the cases of a topic for independent.")
    if len(record.trainings) > 1:
        limits.append(f"The rates are those of {len(record.trainings)} adapters trained alike, of which this is one.")
    if record.guards:
        limits.append(
            f"The rates were measured under guards that are no part of these files: {', '.join(record.guards)}."
        )
    return Evaluation(pair.base.name, results, limits)
