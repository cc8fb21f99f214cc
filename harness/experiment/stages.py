"""Training and generation on their own, outside a run."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.backends.adapters import check_base
from harness.cache import default_folder
from harness.data.case import Case
from harness.data.leaks import check_holdout
from harness.data.rows import tested_part
from harness.errors import HarnessError
from harness.experiment.planning import make_lesson, open_base, split_cases
from harness.generation.answering import answer_cases
from harness.generation.batches import Speaker
from harness.progress import say
from harness.recipe import ArmSettings, Recipe, load_recipe
from harness.scoring import load_vocabulary
from harness.training.shelf import Taught, open_adapter


def train_adapter(recipe: Recipe, folder: Path, *, overwrite: bool = False) -> Path:
    """Train one adapter with the recipe's [train] on its training split."""
    if recipe.folds or recipe.seeds > 1:
        raise HarnessError("Folds and seeds make several adapters. Train them with `harness run`.")
    (split,) = split_cases(recipe)
    if not (recipe.data and split.train):
        raise HarnessError("There are no rows to train on. Give rows that each have a prompt and its answer.")
    vocabulary = load_vocabulary(recipe.vocabulary)
    with open_base(recipe, recipe.model, default_folder()) as base:
        lesson = make_lesson(
            base, ArmSettings(train=recipe.train), recipe.data, split.train, split.validation, vocabulary, recipe.seed
        )
        lesson.teach(folder, recipe.seed, overwrite=overwrite)
    return folder


def recipe_with_adapter(
    path: Path | None, overrides: Mapping[str, Any], adapter: Path | None
) -> tuple[Recipe, Taught | None]:
    """The settings to answer with. Where neither a recipe nor a flag names the model, it is the adapter's base."""
    taught = open_adapter(adapter.resolve()) if adapter else None
    own = {"model": taught.adapter.base} if taught and taught.adapter.base and not path else {}
    return load_recipe(path, own | dict(overrides)), taught


def generate_answers(
    recipe: Recipe,
    cases: Sequence[Case],
    taught: Taught | None,
    arm: ArmSettings | None = None,
    *,
    any_base: bool = False,
) -> list[Case]:
    """Answer the cases; of a data folder, the test part."""
    tested = tested_part(cases)
    if len(tested) < len(cases):
        say(f"Answering the {len(tested):,} held-out rows of {len(cases):,}.")
    cases = [replace(case, output=None, reference=case.target) for case in tested]
    with open_base(recipe, recipe.model, default_folder()) as base:
        speaker = Speaker("answers", base, recipe.generate, depth=recipe.train.first_layer(base.layers))
        if taught:
            check_holdout(taught.rows, cases)
            for notice in check_base(taught.adapter, base, any_base):
                say(notice)
            speaker = speaker.under(taught.adapter.lora, taught.targets)
        arm = arm or ArmSettings()
        return answer_cases(speaker, cases, arm.system, arm.guards, load_vocabulary(recipe.vocabulary))
