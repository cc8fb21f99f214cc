"""Training and generation on their own, outside a run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.adapters import check_base
from harness.cache import default_folder
from harness.data.case import Case
from harness.data.rows.shapes import tested_part
from harness.data.splits.leaks import check_holdout
from harness.errors import HarnessError
from harness.experiment.planning import make_train_job, open_base, split_cases
from harness.experiment.recipe import ArmSettings, Recipe, load_recipe
from harness.generation.local import LocalGenerator
from harness.generation.served import open_server
from harness.guards.pipeline import answer_cases
from harness.progress import say
from harness.scoring import load_vocabulary
from harness.training.adapter_store import TrainedAdapter, open_adapter


def train_adapter(recipe: Recipe, folder: Path, *, overwrite: bool = False) -> Path:
    """Train one adapter with the recipe's [train] on its training split."""
    if recipe.folds or recipe.seeds > 1:
        raise HarnessError("Folds and seeds make several adapters. Train them with `harness run`.")
    (split,) = split_cases(recipe)
    if not (recipe.data and split.train):
        raise HarnessError("There are no rows to train on. Give rows that each have a prompt and its answer.")
    vocabulary = load_vocabulary(recipe.vocabulary)
    with open_base(recipe, recipe.model, default_folder()) as base:
        job = make_train_job(
            base, ArmSettings(train=recipe.train), recipe.data, split.train, split.validation, vocabulary, recipe.seed
        )
        job.run(folder, recipe.seed, overwrite=overwrite)
    return folder


def recipe_with_adapter(
    path: Path | None, overrides: Mapping[str, Any], adapter: Path | None
) -> tuple[Recipe, TrainedAdapter | None]:
    """The settings to answer with. Where neither a recipe nor a flag names the model, it is the adapter's base."""
    trained = open_adapter(adapter.resolve()) if adapter else None
    own = {"model": trained.adapter.base} if trained and trained.adapter.base and not path else {}
    return load_recipe(path, own | dict(overrides)), trained


def generate_answers(
    recipe: Recipe,
    cases: Sequence[Case],
    trained: TrainedAdapter | None,
    arm: ArmSettings | None = None,
    *,
    any_base: bool = False,
) -> list[Case]:
    """Answer the cases; of a data folder, the test part."""
    tested = tested_part(cases)
    if len(tested) < len(cases):
        say(f"Answering the {len(tested):,} held-out rows of {len(cases):,}.")
    cases = [replace(case, output=None, reference=case.target) for case in tested]
    arm, vocabulary = arm or ArmSettings(), load_vocabulary(recipe.vocabulary)
    if arm.server:
        return answer_cases(open_server(arm, recipe.generate), cases, arm.system, arm.guards, vocabulary)
    with open_base(recipe, recipe.model, default_folder()) as base:
        generator = LocalGenerator("answers", base, recipe.generate, depth=recipe.train.first_layer(base.layers))
        if trained:
            check_holdout(trained.rows, cases)
            for notice in check_base(trained.adapter, base, any_base):
                say(notice)
            generator = generator.with_adapter(trained.adapter.lora, trained.targets)
        return answer_cases(generator, cases, arm.system, arm.guards, vocabulary)
