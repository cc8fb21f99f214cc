"""The whole pipeline: cases, split, lint, train, generate, score, compare, report."""

import platform
from collections.abc import Sequence
from importlib.metadata import version
from itertools import groupby
from pathlib import Path
from typing import Any

from harness.adapters import write_card
from harness.cache import default_folder
from harness.data.rows.shapes import case_to_row
from harness.data.splits.split import Split
from harness.errors import HarnessError
from harness.experiment.arms import Adapters, answer_arm, check_again, jobs_by_file, train_arm
from harness.experiment.folder import claim
from harness.experiment.judging import publish
from harness.experiment.planning import Plan, open_given, plan_arms, split_cases
from harness.experiment.recipe import Recipe
from harness.experiment.served import describe_servers, open_served
from harness.files import digest
from harness.runs import Run
from harness.scoring import load_vocabulary
from harness.stats.comparison import Comparison


def run_recipe(recipe: Recipe, out: Path, *, cache: Path | None = None, check_determinism: bool = False) -> Comparison:
    """Do whatever of the recipe is not yet done in `out`, and judge the result."""
    vocabulary = load_vocabulary(recipe.vocabulary)
    with claim(out, recipe.arms) as folder:
        given = open_given(recipe)
        served = open_served(recipe, cache or default_folder())
        trained_rows = [row for adapter in given.values() for row in adapter.rows]
        splits = split_cases(recipe, [*trained_rows, *(row for arm in served for row in arm.rows)])
        if not all(split.evaluation for split in splits):
            raise HarnessError("There are no cases to evaluate on. Give [data] an `eval` file, or `cases` to be split.")
        plans = plan_arms(recipe, splits, given, vocabulary, cache or default_folder())
        adapters: dict[str, Adapters] = {}
        arms, determinism = {}, None
        cases = [case for split in splits for case in split.evaluation]
        for arm in served:
            arms[arm.name] = arm.answer(cases, vocabulary, folder)
            if check_determinism:
                determinism = arm.check_again(cases, vocabulary, folder, determinism)
        for base, its_plans in groupby(plans, lambda plan: plan.base):
            with base:
                for plan in its_plans:
                    adapters[plan.name] = train_arm(plan, recipe, adapters)
                    files = jobs_by_file(plan, adapters[plan.name], splits, recipe)
                    arms[plan.name] = answer_arm(plan, adapters[plan.name], files, recipe, vocabulary, folder)
                    if check_determinism:
                        name, jobs = next(iter(files.items()))
                        batch = arms[plan.name].batches[0]
                        determinism = check_again(jobs[0], folder.path / name, batch, vocabulary, determinism)
        arms = {name: arms[name] for name in recipe.arms}
        provenance = _provenance(plans, splits) | ({"servers": describe_servers(served)} if served else {})
        folder.finish(Run(folder.path, recipe.model_dump(mode="json"), arms, provenance, determinism))
        comparison = publish(out)
        _note_verdicts(comparison, {plan.name: adapters[plan.name] for plan in plans if plan.train_jobs})
    return comparison


def _note_verdicts(comparison: Comparison, arms: dict[str, Adapters]) -> None:
    """Put each trained arm's verdict on its adapters' model cards."""
    verdicts = {
        pair.tuned.name: verdict.name
        for pair, verdict in zip(comparison.pairs[::-1], comparison.verdicts[::-1], strict=True)
    }
    for name, adapters in arms.items():
        for trained in adapters.values():
            write_card(trained.adapter.folder, verdicts.get(name))


def _provenance(plans: Sequence[Plan], splits: Sequence[Split]) -> dict[str, Any]:
    parts = ("train", "validation", "evaluation")
    return (plans[0].base.machine if plans else {}) | {
        "harness": version("grounding-harness"),
        "python": platform.python_version(),
        "decoding": "greedy, thinking off" if plans else "temperature 0",
        "models": {plan.base.name: plan.base.revision for plan in plans},
        "data": {
            part: digest([case_to_row(case) for split in splits for case in getattr(split, part)]) for part in parts
        },
    }
