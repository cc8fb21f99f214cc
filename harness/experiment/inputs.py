"""Open what a recipe names: its models, its existing adapters and its cases."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from harness.adapters.compatibility import trained_precision
from harness.adapters.store import read_adapter
from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.data.case import Case
from harness.data.notes.tasks import Builder, open_task
from harness.data.rows.shapes import trained_part
from harness.data.rows.sources import read_sources
from harness.data.settings import DataSettings, Source, SplitSettings
from harness.data.splits.split import Split, make_splits
from harness.errors import HarnessError
from harness.experiment.recipe import Recipe
from harness.experiment.studies import row_generators, study_cases
from harness.progress import say
from harness.scoring import Vocabulary
from harness.synthesis.requests import make_task, write_task
from harness.training.adapter_store import TrainedAdapter, open_adapter


def with_trained_precision(recipe: Recipe, adapters: Sequence[Path] = ()) -> Recipe:
    """Unless the recipe says otherwise, existing adapters that were trained on an unquantized base are judged on it."""
    folders = [*adapters, *(arm.adapter for arm in recipe.arms.values() if arm.adapter)]
    with suppress(HarnessError):  # The preflight reports an adapter that cannot be read.
        found = {trained_precision(read_adapter(folder)) for folder in folders}
        if found == {"full"} and "precision" not in recipe.model_fields_set:
            say('The adapter was trained on an unquantized base, so that is used. precision = "4bit" overrules this.')
            return recipe.model_copy(update={"precision": "full"})
    return recipe


def open_base(recipe: Recipe, model: str, cache: Path) -> ModelHandle:
    options = {"trust_remote_code": recipe.trust_remote_code, "frozen_gb": recipe.frozen_cache_gb}
    base = ModelHandle(model, select(recipe.backend), cache, recipe.precision, **options)  # type: ignore[arg-type]
    say(f"{base.name} on {base.machine['backend']} ({base.machine['device']}, {base.machine['chip']}).")
    if base.machine.get("blas") == "reference":
        say("MLX has only its slow reference BLAS here. Install OpenBLAS, and import harness before mlx.")
    return base


def open_given(recipe: Recipe) -> dict[str, TrainedAdapter]:
    """The existing adapters that arms name, each with what it is known to have been trained on."""
    given = {}
    for name, arm in recipe.arms.items():
        if arm.adapter:
            given[name] = open_adapter(arm.adapter)
            if rows := trained_on_rows(name, arm.trained_on or [], recipe):
                given[name] = replace(given[name], rows=[*given[name].rows, *rows], complete=True)
    return given


def trained_on_rows(name: str, sources: Sequence[Source], recipe: Recipe) -> list[Case]:
    """The training rows in the sources that an arm's `trained_on` names."""
    data = recipe.data or DataSettings()
    rows = trained_part(read_sources(sources, data.columns, recipe.seed, data.markers, row_generators()))
    if sources and not rows:
        raise HarnessError(f"The `trained_on` of the arm '{name}' has no training row. Name the training file.")
    return rows


def own_training_rows(sources: list[Source], recipe: Recipe) -> list[Case]:
    """The rows of an arm's own sources, less those that they mark as validation, test or unseen."""
    data = recipe.data or DataSettings()
    own = DataSettings(train=sources, columns=data.columns, markers=data.markers)
    return make_splits(own, SplitSettings(), recipe.seed, generators=row_generators())[0].train


def open_builder(recipe: Recipe, task: Path | None, vocabulary: Vocabulary) -> tuple[Builder | None, list[str]]:
    """The recipe's task, and what to tell the user. A folder of notes gets one, saved as `task` where that is given."""
    data = recipe.data
    if data and data.task:
        return open_task(data.task), []
    if not (data and data.notes):
        return None, []
    if task is None:
        return make_task(data.notes, vocabulary)
    notices = write_task(data.notes, task, vocabulary)
    return open_task(task), notices


def recipe_splits(recipe: Recipe, builder: Builder | None, trained_rows: Sequence[Case] = ()) -> list[Split]:
    """The recipe's split, or one for each of its folds."""
    if recipe.data is None:
        raise HarnessError('The recipe has no [data] table. Add one, with notes = "FOLDER" or cases = "FILE".')
    taught = any(arm.teach for arm in recipe.arms.values())
    return make_splits(
        recipe.data, recipe.split, recipe.seed, recipe.folds, trained_rows, row_generators(), builder, taught=taught
    )


def split_cases(recipe: Recipe, builder: Builder | None = None, trained_rows: Sequence[Case] = ()) -> list[Split]:
    """The same, with each case's fold, and with the cases that the recipe's studies add."""
    splits = recipe_splits(recipe, builder, trained_rows)
    if recipe.folds:
        splits = [
            replace(split, evaluation=[replace(case, fold=fold) for case in split.evaluation])
            for fold, split in enumerate(splits)
        ]
    return [replace(split, evaluation=study_cases(split.evaluation, dict(recipe), recipe.seed)) for split in splits]
