"""The arms of a run that answer through a server. They load no model, and go first, so a fault shows early."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.adapters.adapter import CONFIG
from harness.data.case import Case
from harness.data.rows.reader import read_cases
from harness.data.rows.shapes import case_to_row
from harness.data.splits.leaks import check_holdout
from harness.distributed import ranks
from harness.experiment.arms import ALONE, answer_key, stage_rows
from harness.experiment.folder import RunFolder
from harness.experiment.inputs import trained_on_rows
from harness.experiment.recipe import ArmSettings, Recipe
from harness.generation.served import ServedGenerator, open_server
from harness.guards.pipeline import answer_cases
from harness.runs import Arm, Training
from harness.scoring import Vocabulary
from harness.training.adapter_store import open_adapter


@dataclass(frozen=True)
class ServedArm:
    name: str
    arm: ArmSettings
    generator: ServedGenerator
    rows: Sequence[Case]
    """What its `trained_on` says that the model was trained on."""
    complete: bool
    """Whether those rows are known to be all."""
    adapter: Path | None
    """The adapter that it was exported from, where `trained_on` names one."""

    def answer(self, cases: Sequence[Case], vocabulary: Vocabulary, folder: RunFolder) -> Arm:
        """Write the arm's answers and what it was trained on, and describe it for the manifest."""
        guards, file = self.arm.guards, f"{self.name}.jsonl"
        check_holdout(self.rows, [case for case in cases if case.split == "unseen"])
        key = answer_key([(self.generator.key, [case_to_row(case) for case in cases])], self.arm, vocabulary)
        folder.stage(file, key, lambda: (list(map(case_to_row, self._ask(self.generator, cases, vocabulary))), None))
        adapter = folder.refer(self.adapter) if self.adapter else ""
        trainings = [Training(adapter, rows=stage_rows(self.rows, folder))] if self.rows else []
        model = f"{self.arm.model} at {self.arm.server}"
        return Arm([file], model, trainings, guards.names, guards.consult_scorer, self.complete)

    def check_again(
        self, cases: Sequence[Case], vocabulary: Vocabulary, folder: RunFolder, found: dict[str, Any] | None
    ) -> dict[str, Any]:
        """Add the arm to what was `found` so far: a sample is asked again together, and one at a time."""
        found = found or {"cases": 0, "repeat": [], "batch_size_1": []}
        stored = {case.id: case.output for case in read_cases(folder.path / f"{self.name}.jsonl")}
        generator, sample = replace(self.generator, title=f"{self.name} again", answers=None), cases[: 2 * ALONE]
        for check, batches in (("repeat", [sample]), ("batch_size_1", [[case] for case in sample[:ALONE]])):
            again = [case for batch in batches for case in self._ask(generator, batch, vocabulary)]
            found[check] += [f"{self.name}/{case.id}" for case in again if case.output != stored[case.id]]
        return found | {"cases": found["cases"] + len(sample)}

    def _ask(self, generator: ServedGenerator, cases: Sequence[Case], vocabulary: Vocabulary) -> list[Case]:
        return answer_cases(generator, cases, self.arm.system, self.arm.guards, vocabulary)


def open_served(recipe: Recipe, cache: Path) -> tuple[list[ServedArm], list[Case]]:
    """The arms, on rank 0, which alone reaches their servers; and on every rank all the rows that they were trained on.

    A `trained_on` that names an adapter's folder stands for that adapter's rows.
    """
    served, trained = [], []
    for name, arm in recipe.arms.items():
        if arm.server:
            sources = arm.trained_on or []
            folders = [source.path for source in sources if source.path and (source.path / CONFIG).is_file()]
            adapters = [open_adapter(folder) for folder in folders]
            rows = [row for adapter in adapters for row in adapter.rows]
            rows += trained_on_rows(name, [source for source in sources if source.path not in folders], recipe)
            complete = arm.trained_on is not None and all(adapter.complete for adapter in adapters)
            trained += rows
            if ranks().leads:
                generator = open_server(arm, recipe.generate, name, cache)
                served.append(ServedArm(name, arm, generator, rows, complete, next(iter(folders), None)))
    return served, trained


def describe_servers(served: Sequence[ServedArm]) -> dict[str, str]:
    """For the provenance: where each arm's evidence went."""
    return {arm.name: f"{arm.arm.model} at {arm.generator.server.place}" for arm in served}
