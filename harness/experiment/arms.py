"""Train one arm's adapters, have them answer, and check that they answer the same again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from harness.adapters import check_base
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.data.splits.split import Split
from harness.experiment.folder import Rows, RunFolder
from harness.experiment.planning import Plan
from harness.experiment.recipe import ArmSettings, Recipe
from harness.files import code_digest, digest
from harness.generation.local import LocalGenerator
from harness.guards.pipeline import answer_cases
from harness.progress import say
from harness.runs import Arm, Training
from harness.scoring import Vocabulary
from harness.training.adapter_store import TrainedAdapter, numbered_rows

Adapters = dict[tuple[int | None, int | None], TrainedAdapter]
"""By seed and fold, each None where the one adapter serves them all."""


@dataclass(frozen=True)
class GenerationJob:
    """One adapter, or the base model, and the cases that it answers."""

    plan: Plan
    generator: LocalGenerator
    cases: Sequence[Case]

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
    shared = len(plan.train_jobs) * recipe.seeds > 1
    adapters: Adapters = {}
    for seed in range(recipe.seed, recipe.seed + recipe.seeds):
        for index, job in enumerate(plan.train_jobs):
            fold = index if recipe.folds else None
            name = (
                f"{recipe.name}-{plan.name}"
                + f"-fold{fold}" * bool(recipe.folds)
                + f"-seed{seed}" * (seed != recipe.seed)
            )
            parent = parents.get((seed, fold)) or parents.get((None, None))
            adapters[seed, fold] = job.run(job.place(recipe.adapters / name, seed, parent), seed, parent, shared=shared)
    return adapters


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


def answer_arm(
    plan: Plan,
    adapters: Adapters,
    files: dict[str, list[GenerationJob]],
    recipe: Recipe,
    vocabulary: Vocabulary,
    folder: RunFolder,
) -> Arm:
    """Write the arm's answers and what it was trained on, and describe it for the manifest."""
    guards = plan.arm.guards

    def answer(jobs: list[GenerationJob]) -> tuple[Rows, object]:
        rows = [case_to_row(case) for job in jobs for case in job.answer(vocabulary)]
        return rows, [batch for job in jobs for batch in job.generator.batches]

    batches = []
    for name, jobs in files.items():
        inputs = [(job.generator.key, [case_to_row(case) for case in job.cases]) for job in jobs]
        batches.append(folder.stage(name, answer_key(inputs, plan.arm, vocabulary), partial(answer, jobs)))
    trainings = [_training(trained, seed, fold, folder) for (seed, fold), trained in adapters.items()]
    verified = all(trained.complete for trained in adapters.values())
    return Arm(list(files), plan.base.name, trainings, guards.names, guards.consult_scorer, verified, batches[0])


def answer_key(inputs: object, arm: ArmSettings, vocabulary: Vocabulary) -> str:
    """The key of a file of answers. `inputs` names its generators and their cases."""
    words = [vocabulary.key, code_digest("scoring")] if arm.guards.consult_scorer else []
    return digest(inputs, arm.system, arm.guards.model_dump(mode="json"), words)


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
    return Training(folder.refer(trained.adapter.folder.resolve()), fold, seed, name, *curves)


ALONE = 4
"""How many cases of each arm are also decoded one at a time, without drafts."""


def check_again(
    job: GenerationJob, file: Path, batch: list[str], vocabulary: Vocabulary, found: dict[str, Any] | None
) -> dict[str, Any]:
    """Add one arm to what was `found` so far. The sample is its first batch, whole, as a batch can matter on Metal."""
    found = found or {"cases": 0, "repeat": [], "batch_size_1": []}
    stored = {case.id: case.output for case in read_cases(file)}
    settings = job.generator.settings
    sample = [case for case in job.cases if case.id in batch]
    alone = settings.model_copy(update={"batch_size": 1, "drafts": False})
    for check, cases, own in (("repeat", sample, settings), ("batch_size_1", sample[:ALONE], alone)):
        generator = replace(job.generator, title=f"{job.plan.name} again", settings=own, cached=False, batches=[])
        again = GenerationJob(job.plan, generator, cases).answer(vocabulary)
        found[check] += [f"{job.plan.name}/{case.id}" for case in again if case.output != stored[case.id]]
    return found | {"cases": found["cases"] + len(sample)}
