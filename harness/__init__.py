"""Did this fine-tune make the model invent less, on topics it has never seen?

`score` checks one answer, `compare` gives the verdict on files of answers, and `run` goes from a recipe to a verdict.
Each imports what it needs when it is called, and raises `HarnessError` on bad input.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.scoring import Score
    from harness.stats.comparison import Comparison

__all__ = ["HarnessError", "compare", "run", "score"]

File = str | PathLike[str]


def score(
    output: str,
    source: str,
    *,
    reference: str | None = None,
    sections: Sequence[str] = (),
    vocabulary: Sequence[File] = (),
) -> "Score":
    """Check an answer against its source, which is the evidence or a whole prompt with its block markers."""
    from harness.data.rows.shapes import case_from_row
    from harness.data.score import score_case
    from harness.scoring import load_vocabulary

    case = case_from_row({"source": source, "output": output, "reference": reference, "sections": list(sections)})
    return score_case(case, load_vocabulary([Path(path) for path in vocabulary]))


def compare(
    *paths: File, trained_on: Sequence[File] = (), vocabulary: Sequence[File] = (), labels: File | Sequence[File] = ()
) -> "Comparison":
    """Judge a run's folder, two runs, or files of answers with the base arm first. `labels` overrule the scorer."""
    from harness.experiment.judging import compare_paths

    return compare_paths(
        [Path(path) for path in paths],
        trained_on=[Path(path) for path in trained_on],
        vocabulary=[Path(path) for path in vocabulary],
        labels=[Path(path) for path in ([labels] if isinstance(labels, str | PathLike) else labels)],
    )


def run(
    recipe: File, out: File, overrides: Mapping[str, Any] | None = None, *, check_determinism: bool = False
) -> "Comparison":
    """Run a recipe, a task or rows into the folder `out`. `overrides` has dotted keys, as in {"train.steps": 60}."""
    from harness.experiment.recipe import recipe_for
    from harness.experiment.runner import run_recipe

    return run_recipe(recipe_for(Path(recipe), overrides or {}), Path(out), check_determinism=check_determinism)
