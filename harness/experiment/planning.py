"""What each arm will be trained on. All of it is checked before any weights are loaded."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.adapters.compatibility import check_name
from harness.backends import select
from harness.backends.handle import ModelHandle
from harness.data.case import Case
from harness.data.lint import screen
from harness.data.rows.shapes import trained_part
from harness.data.rows.sources import read_sources
from harness.data.settings import DataSettings, Source, SplitSettings
from harness.data.splits.leaks import check_holdout
from harness.data.splits.split import Split, make_splits
from harness.data.topics import topic_key
from harness.errors import HarnessError
from harness.experiment.recipe import ArmSettings, Recipe
from harness.experiment.studies import row_generators, study_cases
from harness.guards.pipeline import with_system
from harness.progress import say
from harness.scoring import Vocabulary
from harness.synthesis.restraint import restraint_examples
from harness.training.adapter_store import TrainedAdapter, TrainJob, holds, open_adapter
from harness.wording import counted


@dataclass(frozen=True)
class Plan:
    name: str
    arm: ArmSettings
    base: ModelHandle
    train_jobs: list[TrainJob] = field(default_factory=list)
    """One for each split, where the arm trains."""
    given: TrainedAdapter | None = None
    """The adapter that the arm names, where it does."""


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


def split_cases(recipe: Recipe, trained_rows: Sequence[Case] = ()) -> list[Split]:
    """The recipe's split, or its folds, with any probes planted in the evaluation cases."""
    if recipe.data is None:
        raise HarnessError('The recipe has no [data] table. Add one, with task = "FILE" or cases = "FILE".')
    splits = make_splits(recipe.data, recipe.split, recipe.seed, recipe.folds, trained_rows, row_generators())
    for notice in dict.fromkeys(notice for split in splits for notice in split.notices):
        say(notice)
    if recipe.folds:
        splits = [
            replace(split, evaluation=[replace(case, fold=fold) for case in split.evaluation])
            for fold, split in enumerate(splits)
        ]
    return [replace(split, evaluation=study_cases(split.evaluation, dict(recipe), recipe.seed)) for split in splits]


def plan_arms(
    recipe: Recipe, splits: Sequence[Split], given: Mapping[str, TrainedAdapter], vocabulary: Vocabulary, cache: Path
) -> list[Plan]:
    """The local arms, with those of one model side by side, so that each model is loaded once."""
    assert recipe.data
    local = {name: arm for name, arm in recipe.arms.items() if not arm.server}
    models = dict.fromkeys(arm.model or recipe.model for arm in local.values())
    plans = []
    for model in models:
        base = open_base(recipe, model, cache)
        for name, arm in local.items():
            if (arm.model or recipe.model) == model:
                train_jobs = _train_jobs(name, arm, base, recipe.data, splits, recipe.seed, vocabulary)
                if name in given:
                    _check_given(given[name], arm, base, splits)
                plans.append(Plan(name, arm, base, train_jobs, given.get(name)))
    for job in (job for plan in plans for job in plan.train_jobs):
        key = job.key(recipe.seed, None)
        if not any(holds(folder, key) for folder in recipe.adapters.glob("*")):
            _ = job.trainer  # Making it checks the rows' lengths and the memory.
    return plans


def make_train_job(
    base: ModelHandle,
    arm: ArmSettings,
    data: DataSettings,
    train: Sequence[Case],
    validation: Sequence[Case],
    vocabulary: Vocabulary,
    seed: int,
    tell: Callable[[str], None] = say,
) -> TrainJob:
    """Lint the rows, and put the arm's system prompt on them."""
    assert arm.train
    if arm.unsupported:
        data = data.model_copy(update={"unsupported": arm.unsupported})
    kept, notices, _ = screen(train, data, vocabulary)
    if data.restraint:
        added = restraint_examples(kept, data.restraint, vocabulary, seed)
        notices.append(f"Added {counted(len(added), 'restraint example')}.")
        kept += added
    for notice in notices:
        tell(notice)
    shown = [
        [replace(case, messages=with_system(case.messages, arm.system)) for case in cases]
        for cases in (kept, validation)
    ]
    return TrainJob(base, arm.train, *shown)


def _training_rows(sources: list[Source], data: DataSettings, seed: int) -> list[Case]:
    """The rows of the sources, less those that they mark as validation, test or unseen."""
    own = DataSettings(train=sources, columns=data.columns, markers=data.markers)
    return make_splits(own, SplitSettings(), seed, generators=row_generators())[0].train


def _train_jobs(
    name: str,
    arm: ArmSettings,
    base: ModelHandle,
    data: DataSettings,
    splits: Sequence[Split],
    seed: int,
    vocabulary: Vocabulary,
) -> list[TrainJob]:
    if not arm.train:
        return []
    own = _training_rows(arm.data, data, seed) if arm.data else None
    train_jobs, say_once = [], functools.cache(say)
    for split in splits:
        train = split.train if own is None else own
        if own and len(splits) > 1:
            unseen = {topic_key(case.topic) for case in split.evaluation if case.topic}
            train = [case for case in own if not case.topic or topic_key(case.topic) not in unseen]
        if not train:
            raise HarnessError(
                f"The arm '{name}' has no rows to train on. Give [data] or the arm some, or remove `train`."
            )
        check_holdout(train, split.evaluation)
        train_jobs.append(make_train_job(base, arm, data, train, split.validation, vocabulary, seed, say_once))
    return train_jobs


def _check_given(given: TrainedAdapter, arm: ArmSettings, base: ModelHandle, splits: Sequence[Split]) -> None:
    check_name(given.adapter, base, arm.any_base)
    unseen = [case for split in splits for case in split.evaluation if case.split == "unseen"]
    if unseen and splits[0].drawn and not given.complete:
        raise HarnessError(
            f"{arm.adapter}: its training data is unknown, so topics drawn at random cannot be called unseen. Give the "
            "cases as `eval` under [data] and its training rows as the arm's `trained_on`, or name the topics that it "
            "never saw as `unseen` under [split]."
        )
    check_holdout(given.rows, unseen)
