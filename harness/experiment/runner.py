"""The whole pipeline: cases, split, lint, train, generate, score, compare, report."""

import platform
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from harness.audit.judge import consult_judge
from harness.cache import default_folder
from harness.data.case import Case
from harness.data.rows.shapes import case_to_row
from harness.data.splits.split import Split
from harness.distributed import ranks
from harness.experiment.arms import Adapters, answer_arms, check_again, jobs_by_file, train_arm, write_cards
from harness.experiment.budget import Budget
from harness.experiment.folder import PLAN, SET_ASIDE, TASK, claim
from harness.experiment.inputs import with_trained_precision
from harness.experiment.judging import publish
from harness.experiment.preflight import Plan, Preflight
from harness.experiment.ranks import require_same_run, share_task
from harness.experiment.recipe import Recipe
from harness.experiment.served import ServedArm, describe_servers, open_served
from harness.files import digest
from harness.progress import command_started, say
from harness.runs import Run
from harness.scoring import load_vocabulary
from harness.stats.comparison import Comparison


def run_recipe(recipe: Recipe, out: Path, *, cache: Path | None = None, check_determinism: bool = False) -> Comparison:
    """Do whatever of the recipe is not yet done in `out`, and judge the result."""
    started, vocabulary, cache = command_started(), load_vocabulary(recipe.vocabulary), cache or default_folder()
    with claim(out, recipe.arms) as folder:
        recipe = with_trained_precision(recipe)
        preflight = Preflight(recipe, vocabulary, cache)
        served: list[ServedArm] = []
        trained_rows: list[Case] = []
        with preflight.check():
            served, trained_rows = open_served(recipe, cache)
        share_task(recipe, folder.path / TASK)
        preflight.run(folder.path / TASK, trained_rows)
        chips = require_same_run(preflight, check_determinism)
        if preflight.set_aside:
            folder.stage(SET_ASIDE, digest(preflight.set_aside), lambda: (preflight.set_aside, None))
            say(f"{out / SET_ASIDE} lists what was trimmed or left out.")
        plans = preflight.plans
        budget = Budget(recipe, plans, preflight.splits, folder.path / PLAN, started)
        splits = budget.fit_cases()
        cases = [case for split in splits for case in split.evaluation]
        arms = {arm.name: arm.answer(cases, vocabulary, folder) for arm in served}
        adapters: dict[str, Adapters] = {}
        answer = partial(
            answer_arms, adapters=adapters, splits=splits, recipe=recipe, vocabulary=vocabulary, folder=folder
        )
        determinism = None
        for arm in served if check_determinism else ():
            determinism = arm.check_again(cases, vocabulary, folder, determinism)
        for base in dict.fromkeys(plan.base for plan in plans):
            own = [plan for plan in plans if plan.base is base]
            with base:
                budget.announce(own)
                for plan in own:
                    if recipe.budget and plan.train_jobs:  # What they take is then known, and not a guess.
                        arms |= answer([each for each in own if each.name in adapters.keys() - arms.keys()])
                    fitted = budget.fit_training(plan, [each for each in plans if each.name not in arms])
                    adapters[plan.name] = train_arm(fitted, recipe, adapters)
                arms |= answer([plan for plan in own if plan.name not in arms])
                if check_determinism:
                    jobs = [jobs_by_file(plan, adapters[plan.name], splits, recipe) for plan in own]
                    determinism = check_again(jobs, folder.path, vocabulary, determinism)
        ranks().dismiss()
        arms = {name: arms[name] for name in recipe.arms}
        provenance = _provenance(plans, splits) | ({"servers": describe_servers(served)} if served else {})
        provenance |= {"ranks": chips} if chips else {}
        folder.finish(Run(folder.path, recipe.model_dump(mode="json"), arms, provenance, determinism))
        comparison = publish(out)
        write_cards(comparison, {plan.name: adapters[plan.name] for plan in plans if plan.train_jobs})
        if recipe.judge:  # After the report, which a judge that cannot be reached must not hold back.
            consult_judge(recipe.judge, comparison, recipe.seed, cache)
            comparison = publish(out)
    return comparison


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
