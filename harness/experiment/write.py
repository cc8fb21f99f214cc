"""One report from the vault, for everyday use of a finished adapter."""

import difflib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.notes.retrieval import retrieve
from harness.data.notes.tasks import Request, load_task, make_case, read_notes
from harness.data.score import score_case
from harness.errors import HarnessError
from harness.experiment.recipe import ArmSettings, Recipe
from harness.experiment.stages import generate_answers
from harness.guards.settings import GuardSettings
from harness.progress import say
from harness.scoring import Score, load_vocabulary
from harness.settings import validate
from harness.training.adapter_store import TrainedAdapter

GUARDS = {"grounded": True, "verify": "withhold", "confidence": True}


def request_case(task_path: Path, subject: str, names: Sequence[str] = ()) -> Case:
    """The task's case for a subject, over the named notes or else those that retrieval finds."""
    if not subject.strip():
        raise HarnessError("The request is empty. Say what the report is about.")
    task = load_task(task_path)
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
