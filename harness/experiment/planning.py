"""What each arm will be trained on. All of it is checked before any weights are loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.backends import select
from harness.backends.adapters.fit import check_name
from harness.backends.base import Base
from harness.data.case import Case
from harness.data.dataset import Split, make_splits
from harness.data.leaks import check_holdout
from harness.data.lint import screen
from harness.data.probes import plant
from harness.data.settings import DataSettings, Source, SplitSettings
from harness.data.topics import topic_key
from harness.errors import HarnessError
from harness.generation.answering import with_system
from harness.progress import say
from harness.recipe import ArmSettings, Recipe
from harness.scoring import Vocabulary
from harness.training.shelf import Lesson, Taught, open_adapter, stored_key


@dataclass(frozen=True)
class Plan:
    name: str
    arm: ArmSettings
    base: Base
    lessons: list[Lesson] = field(default_factory=list)
    """One for each split, where the arm trains."""
    given: Taught | None = None
    """The adapter that the arm names, where it does."""


def open_base(recipe: Recipe, model: str, cache: Path) -> Base:
    options = {"trust_remote_code": recipe.trust_remote_code, "frozen_gb": recipe.frozen_cache_gb}
    base = Base(model, select(recipe.backend), cache, recipe.precision, **options)  # type: ignore[arg-type]
    say(f"{base.name} on {base.machine['backend']} ({base.machine['device']}, {base.machine['chip']}).")
    if base.machine.get("blas") == "reference":
        say("MLX has only its slow reference BLAS here. Install OpenBLAS, and import harness before mlx.")
    return base


def split_cases(recipe: Recipe) -> list[Split]:
    """The recipe's split, or its folds, with any probes planted in the evaluation cases."""
    if recipe.data is None:
        raise HarnessError('The recipe has no [data] table. Add one, with task = "FILE" or cases = "FILE".')
    data = recipe.data
    if data.eval and not data.train:  # Then the arms' own data tells seen topics from unseen ones.
        known = [source for arm in recipe.arms.values() for source in arm.trained_on or ()]
        data = data.model_copy(update={"train": known})
    splits = make_splits(data, recipe.split, recipe.seed, recipe.folds)
    for notice in dict.fromkeys(notice for split in splits for notice in split.notices):
        say(notice)
    if recipe.folds:
        splits = [
            replace(split, evaluation=[replace(case, extra={**case.extra, "fold": fold}) for case in split.evaluation])
            for fold, split in enumerate(splits)
        ]
    if recipe.trust:
        splits = [replace(split, evaluation=plant(split.evaluation, recipe.trust, recipe.seed)) for split in splits]
    return splits


def plan_arms(recipe: Recipe, splits: Sequence[Split], vocabulary: Vocabulary, cache: Path) -> list[Plan]:
    """The arms, with those of one model side by side, so that each model is loaded once."""
    assert recipe.data
    models = dict.fromkeys(arm.model or recipe.model for arm in recipe.arms.values())
    plans = []
    for model in models:
        base = open_base(recipe, model, cache)
        for name, arm in recipe.arms.items():
            if (arm.model or recipe.model) == model:
                lessons = _lessons(name, arm, base, recipe.data, splits, recipe.seed, vocabulary)
                plans.append(Plan(name, arm, base, lessons, _given(arm, base, recipe.data, splits, recipe.seed)))
    trained = {stored_key(folder) for folder in recipe.adapters.glob("*")}
    for lesson in (lesson for plan in plans for lesson in plan.lessons):
        if lesson.key(recipe.seed, None) not in trained:
            _ = lesson.trainer
    return plans


def make_lesson(
    base: Base,
    arm: ArmSettings,
    data: DataSettings,
    train: Sequence[Case],
    validation: Sequence[Case],
    vocabulary: Vocabulary,
    seed: int,
) -> Lesson:
    """Lint the rows, and put the arm's system prompt on them."""
    assert arm.train
    if arm.unsupported:
        data = data.model_copy(update={"unsupported": arm.unsupported})
    kept, notices = screen(train, data, vocabulary, seed)
    for notice in notices:
        say(notice)
    shown = [
        [replace(case, messages=with_system(case.messages, arm.system)) for case in cases]
        for cases in (kept, validation)
    ]
    return Lesson(base, arm.train, *shown)


def _training_rows(sources: list[Source], data: DataSettings, seed: int) -> list[Case]:
    """The rows of the sources, less those that they mark as validation, test or unseen."""
    own = DataSettings(train=sources, columns=data.columns, markers=data.markers)
    return make_splits(own, SplitSettings(), seed)[0].train


def _lessons(
    name: str,
    arm: ArmSettings,
    base: Base,
    data: DataSettings,
    splits: Sequence[Split],
    seed: int,
    vocabulary: Vocabulary,
) -> list[Lesson]:
    if not arm.train:
        return []
    own = _training_rows(arm.data, data, seed) if arm.data else None
    lessons = []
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
        lessons.append(make_lesson(base, arm, data, train, split.validation, vocabulary, seed))
    return lessons


def _given(arm: ArmSettings, base: Base, data: DataSettings, splits: Sequence[Split], seed: int) -> Taught | None:
    if not arm.adapter:
        return None
    given = open_adapter(arm.adapter)
    check_name(given.adapter, base, arm.any_base)
    if arm.trained_on:
        given = replace(given, rows=[*given.rows, *_training_rows(arm.trained_on, data, seed)], complete=True)
    check_holdout(given.rows, [case for split in splits for case in split.evaluation])
    return given
