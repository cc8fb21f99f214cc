"""Generate a sample again, past every cache, and see whether the text stays the same."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.data.reader import read_cases
from harness.experiment.arms import Turn
from harness.scoring import Vocabulary

ALONE = 4
"""How many cases of each arm are also decoded one at a time, without drafts."""


def check_again(
    turn: Turn, file: Path, batch: list[str], vocabulary: Vocabulary, found: dict[str, Any] | None
) -> dict[str, Any]:
    """Add one arm to what was `found` so far. The sample is its first batch, whole, as a batch can matter on Metal."""
    found = found or {"cases": 0, "repeat": [], "batch_size_1": []}
    stored = {case.id: case.output for case in read_cases(file)}
    settings = turn.speaker.settings
    sample = [case for case in turn.cases if case.id in batch]
    alone = settings.model_copy(update={"batch_size": 1, "drafts": False})
    for check, cases, own in (("repeat", sample, settings), ("batch_size_1", sample[:ALONE], alone)):
        speaker = replace(turn.speaker, title=f"{turn.plan.name} again", settings=own, cached=False, batches=[])
        again = Turn(turn.plan, speaker, cases).answer(vocabulary)
        found[check] += [f"{turn.plan.name}/{case.id}" for case in again if case.output != stored[case.id]]
    return found | {"cases": found["cases"] + len(sample)}
