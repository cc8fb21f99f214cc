"""Train one arm's adapters, and have them answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from harness.backends.adapters import check_base
from harness.data.case import Case
from harness.data.dataset import Split
from harness.data.rows import case_to_row
from harness.experiment.folder import Rows, RunFolder
from harness.experiment.planning import Plan
from harness.files import code_digest, digest
from harness.generation.answering import answer_cases
from harness.generation.batches import Speaker
from harness.progress import say
from harness.recipe import Recipe
from harness.runs import Arm, Training
from harness.scoring import Vocabulary
from harness.training.shelf import Taught, numbered_rows

Adapters = dict[tuple[int | None, int | None], Taught]
"""By seed and fold, each None where the one adapter serves them all."""


@dataclass(frozen=True)
class Turn:
    """One adapter, or the base model, and the cases that it answers."""

    plan: Plan
    speaker: Speaker
    cases: Sequence[Case]

    def answer(self, vocabulary: Vocabulary) -> list[Case]:
        return answer_cases(self.speaker, self.cases, self.plan.arm.system, self.plan.arm.guards, vocabulary)


def train_arm(plan: Plan, recipe: Recipe, earlier: dict[str, Adapters]) -> Adapters:
    if plan.given:
        for notice in check_base(plan.given.adapter, plan.base, plan.arm.any_base):
            say(notice)
        return {(None, None): plan.given}
    if plan.arm.adapter_of:
        return earlier[plan.arm.adapter_of]
    parents = earlier.get(plan.arm.parent or "", {})
    shared = len(plan.lessons) * recipe.seeds > 1
    adapters: Adapters = {}
    for seed in range(recipe.seed, recipe.seed + recipe.seeds):
        for index, lesson in enumerate(plan.lessons):
            fold = index if recipe.folds else None
            name = (
                f"{recipe.name}-{plan.name}"
                + f"-fold{fold}" * bool(recipe.folds)
                + f"-seed{seed}" * (seed != recipe.seed)
            )
            parent = parents.get((seed, fold)) or parents.get((None, None))
            adapters[seed, fold] = lesson.teach(
                lesson.place(recipe.adapters / name, seed, parent), seed, parent, shared=shared
            )
    return adapters


def turns_by_file(plan: Plan, adapters: Adapters, splits: Sequence[Split], recipe: Recipe) -> dict[str, list[Turn]]:
    """Who answers what, for each of the arm's files: one file a seed, and in it one turn a fold."""
    everything = [case for split in splits for case in split.evaluation]
    first = next((arm.train for arm in recipe.arms.values() if arm.train), recipe.train)
    plain = Speaker(plan.name, plan.base, recipe.generate, depth=first.first_layer(plan.base.layers))
    files: dict[str, list[Turn]] = {}
    for (seed, fold), taught in adapters.items():
        title = plan.name if seed in (None, recipe.seed) else f"{plan.name}.seed-{seed}"
        speaker = plain.under(taught.adapter.lora, taught.targets)
        speaker = replace(speaker, title=title if fold is None else f"{title}, fold {fold}")
        files.setdefault(f"{title}.jsonl", []).append(
            Turn(plan, speaker, everything if fold is None else splits[fold].evaluation)
        )
    return files or {f"{plan.name}.jsonl": [Turn(plan, plain, everything)]}


def answer_arm(
    plan: Plan,
    adapters: Adapters,
    files: dict[str, list[Turn]],
    recipe: Recipe,
    vocabulary: Vocabulary,
    folder: RunFolder,
) -> Arm:
    """Write the arm's answers and what it was trained on, and describe it for the manifest."""
    guards = plan.arm.guards
    words = [vocabulary.key, code_digest("scoring")] if guards.consult_scorer else []

    def answer(turns: list[Turn]) -> tuple[Rows, object]:
        rows = [case_to_row(case) for turn in turns for case in turn.answer(vocabulary)]
        return rows, [batch for turn in turns for batch in turn.speaker.batches]

    batches = []
    for name, turns in files.items():
        inputs = [(turn.speaker.key, [case_to_row(case) for case in turn.cases]) for turn in turns]
        key = digest(inputs, plan.arm.system, guards.model_dump(mode="json"), words)
        batches.append(folder.stage(name, key, partial(answer, turns)))
    trainings = [_training(taught, seed, fold, folder) for (seed, fold), taught in adapters.items()]
    verified = all(taught.complete for taught in adapters.values())
    return Arm(list(files), plan.base.name, trainings, guards.names, guards.consult_scorer, verified, batches[0])


def _training(taught: Taught, seed: int | None, fold: int | None, folder: RunFolder) -> Training:
    name = None
    if rows := list(numbered_rows(taught.rows)):
        key = digest(rows)
        name = f"data/train-{key[:8]}.jsonl"
        folder.stage(name, key, lambda: (rows, None))
    record = taught.adapter.record
    curves = record.get("losses", []), record.get("validation", [])
    return Training(folder.refer(taught.adapter.folder.resolve()), fold, seed, name, *curves)
