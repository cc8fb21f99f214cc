"""What `harness train`, `generate` and `write` do, outside a run."""

import difflib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.adapters.compatibility import check_base
from harness.cache import default_folder
from harness.data.case import Case
from harness.data.notes.retrieval import retrieve
from harness.data.notes.tasks import Request, load_task, make_case, read_notes
from harness.data.rows.shapes import tested_part
from harness.data.score import score_case
from harness.data.splits.leaks import check_holdout
from harness.distributed import ranks
from harness.errors import HarnessError
from harness.experiment.budget import Budget
from harness.experiment.inputs import open_base, with_trained_precision
from harness.experiment.preflight import Preflight
from harness.experiment.ranks import require_same_run
from harness.experiment.recipe import ArmSettings, Recipe, load_recipe
from harness.files import write_rows
from harness.generation.local import LocalGenerator
from harness.generation.served import open_server
from harness.guards.pipeline import answer_cases
from harness.guards.settings import GuardSettings
from harness.progress import command_started, say
from harness.scoring import Score, load_vocabulary
from harness.settings import validate
from harness.synthesis.requests import make_task
from harness.training.adapter_store import TrainedAdapter, open_adapter


def train_adapter(recipe: Recipe, folder: Path, *, overwrite: bool = False) -> Path:
    """Train one adapter with the recipe's [train] on its training split."""
    if recipe.folds or recipe.seeds > 1:
        raise HarnessError("Folds and seeds make several adapters. Train them with `harness run`.")
    started, preflight = command_started(), Preflight(recipe, load_vocabulary(recipe.vocabulary), default_folder())
    preflight.run(None, evaluates=False)
    require_same_run(preflight)
    (plan,) = preflight.plans
    with plan.base:
        budget = Budget(recipe, [plan], preflight.splits, folder.with_name(f".{folder.name}.plan.json"), started)
        budget.announce([plan])
        budget.fit_training(plan, []).train_jobs[0].run(folder, recipe.seed, overwrite=overwrite)
    ranks().dismiss()
    if preflight.set_aside:
        write_rows(listing := folder.with_name(f"{folder.name}.set-aside.jsonl"), preflight.set_aside)
        say(f"{listing} lists what was trimmed or left out.")
    return folder


def recipe_with_adapter(
    path: Path | None, overrides: Mapping[str, Any], adapter: Path | None
) -> tuple[Recipe, TrainedAdapter | None]:
    """The settings to answer with. Where neither a recipe nor a flag names the model, it is the adapter's base."""
    trained = open_adapter(adapter.resolve()) if adapter else None
    own = {"model": trained.adapter.base} if trained and trained.adapter.base and not path else {}
    recipe = load_recipe(path, own | dict(overrides) | {"arms": {"base": {}}, "compare": {}})
    return with_trained_precision(recipe, [adapter] if adapter else []), trained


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


GUARDS = {"grounded": True, "verify": "withhold", "confidence": True}


def request_case(path: Path, subject: str, names: Sequence[str] = ()) -> Case:
    """The case for a subject, over the named notes or else the retrieved ones. `path` is a task or a folder."""
    if not subject.strip():
        raise HarnessError("The request is empty. Say what the report is about.")
    task = make_task(path)[0].task if path.is_dir() else load_task(path)
    vault = read_notes(task)
    for name in names:
        if name not in vault:
            close = difflib.get_close_matches(name, vault, 1)
            raise HarnessError(
                f"{task.vault}: no note '{name}'. " + (f"Did you mean '{close[0]}'?" if close else "Name it by its id.")
            )
    notes = [vault[name] for name in dict.fromkeys(names)] or retrieve(subject, vault.values(), task.retrieve)
    if not notes:
        raise HarnessError(
            f"{task.vault}: no note shares a word with the request. Reword it, or name notes with --note."
        )
    return make_case(task, Request(id="report", subject=subject), notes)


def write_report(
    recipe: Recipe, case: Case, trained: TrainedAdapter | None, guards: Mapping[str, Any], *, any_base: bool = False
) -> tuple[Case, Score]:
    """Answer under GUARDS, as far as `guards` leaves them, and verify what comes out."""
    settings = validate(GuardSettings, GUARDS | dict(guards))
    if settings.consult_base and not trained:
        raise HarnessError("Routing and the hybrid set the base model beside an adapter. Give one with --adapter.")
    assert case.request
    say(f"Notes: {', '.join(case.request.notes)}. Guards: {', '.join(settings.names) or 'none'}.")
    if not trained:
        say("No adapter was given, so the base model writes.")
    (answer,) = generate_answers(recipe, [case], trained, any_base=any_base, arm=ArmSettings(guards=settings))
    return answer, score_case(answer, load_vocabulary(recipe.vocabulary))
