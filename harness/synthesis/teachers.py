"""Targets for requests that have none, from the best teacher at hand. Only usable ones are kept."""

from collections.abc import Sequence
from dataclasses import replace

from harness.data.case import Case
from harness.data.score import score_case
from harness.data.splits.holdout import at_most
from harness.data.trimming import trim
from harness.distributed import ranks
from harness.generation.local import LocalGenerator
from harness.generation.protocol import Generator
from harness.generation.served import open_server
from harness.guards.pipeline import answer_cases
from harness.guards.settings import GuardSettings
from harness.progress import say
from harness.scoring import Vocabulary
from harness.synthesis.examples import is_usable
from harness.synthesis.settings import TeachSettings

TRIAL = 8
"""How many requests the base model answers to show that it can teach."""
ENOUGH = 0.6
SENTENCES = "sentences selected from the evidence"


def base_can_teach(bare: Sequence[Case], settings: TeachSettings, base: LocalGenerator, vocabulary: Vocabulary) -> bool:
    """Whether the base model is to write the targets. Left open, that depends on whether it does the task at all."""
    trial = at_most(bare, TRIAL, 0)
    if not trial or settings.teacher != "auto" or settings.server:
        return bool(trial) and settings.teacher == "base"
    # Without grounded decoding, which cannot mend an answer that is off-task, and would spend long on it.
    on_task = sum(not score_case(case, vocabulary).off_task for case in base.generate(trial))
    if on_task < ENOUGH * len(trial):
        say(f"The base model does the task in {on_task} of {len(trial)} trials, so it cannot be its own teacher.")
    return on_task >= ENOUGH * len(trial)


def with_targets(
    written: Sequence[Case],
    bare: Sequence[Case],
    settings: TeachSettings,
    most: int,
    base: LocalGenerator,
    by_base: bool,
    vocabulary: Vocabulary,
) -> tuple[list[Case], str]:
    """The requests to make rows from, and who wrote their targets, in words.

    `bare` are those for which nobody wrote one. A model answers at most `most` of them, and those that it fails are
    left out, so that the targets have one style. Without a model they are returned as they are, for selected sentences.
    """
    teachers = ["the rows' own targets"] * bool(written)
    if bare and (by_base or (settings.server and settings.teacher == "auto")):
        name = "the base model under grounded decoding" if by_base else f"{settings.model} on a server"
        asked = at_most(bare, most, 0)
        if by_base:
            targets = _usable(replace(base, title="targets"), asked, True, vocabulary)
        else:
            targets = ranks().lead(
                lambda: _usable(open_server(settings, base.settings, title="targets"), asked, False, vocabulary)
            )
        answered = [replace(asked[index], output=None, reference=target) for index, target in targets]
        say(f"{len(answered):,} of {len(asked):,} answers by {name} are usable.")
        if settings.teacher == "base" or len(answered) >= ENOUGH / 2 * len(asked):
            return [*written, *answered], " and ".join([*teachers, name])
    return [*written, *bare], " and ".join(teachers + [SENTENCES] * bool(bare))


def _usable(teacher: Generator, cases: Sequence[Case], grounded: bool, vocabulary: Vocabulary) -> list[tuple[int, str]]:
    """The teacher's usable answers, if need be with a faulty sentence taken out, each after the index of its case."""
    kept, guards = [], GuardSettings.model_validate({"grounded": grounded})
    for index, (case, answer) in enumerate(
        zip(cases, answer_cases(teacher, cases, None, guards, vocabulary), strict=True)
    ):
        score = score_case(answer, vocabulary)
        sound = trim(answer, score, vocabulary).trimmed if score.faulty else answer
        if sound and not (score.off_task or score.abstains) and is_usable(case, sound.output, vocabulary):
            kept.append((index, (sound.output or "").strip()))
    return kept
