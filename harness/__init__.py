"""Did this fine-tune make the model invent less, on topics it has never seen?

`score` checks answers, `lint` checks training rows, `compare` gives the verdict on arms of answers, `reward` is the
verifier for GRPO trainers, and `run` goes from a recipe to a verdict. Each imports what it needs when it is called,
and raises `HarnessError` on bad input.
"""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.api.lint import Lint
    from harness.api.scoring import Scores
    from harness.scoring import Score
    from harness.stats.comparison import Comparison

__all__ = ["HarnessError", "compare", "lint", "reward", "run", "score"]

File = str | PathLike[str]
Files = File | Sequence[File]
Data = Any
"""A path, or rows of any shape that files may have: dicts, a data frame, an Arrow table or a `datasets.Dataset`."""


@overload
def score(output: str | None, source: str | Sequence[Any], **options: Any) -> "Score": ...
@overload
def score(output: Mapping[str, Any], **options: Any) -> "Score": ...  # type: ignore[overload-overlap]
@overload
def score(output: Data, **options: Any) -> "Scores": ...
def score(  # type: ignore[misc]
    output: Data,
    source: str | Sequence[Any] | None = None,
    *,
    reference: str | None = None,
    sections: Sequence[str] = (),
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    vocabulary: Files = (),
) -> "Score | Scores":
    """Check an answer against its `source`: the evidence, a list of passages, or a whole prompt with its markers.

    Without a source, `output` is one row, which gives a `Score`, or a path or many rows, which give `Scores`.
    """
    from harness.api.arguments import as_list, python_errors
    from harness.api.scoring import score_row, score_rows

    if source is not None:
        if isinstance(output, list | tuple):
            raise HarnessError('Give many answers as rows, as in [{"output": "...", "source": "..."}].')
        output = {"source": source, "output": output, "reference": reference, "sections": as_list(sections)}
    elif reference is not None or sections:
        raise HarnessError("`reference` and `sections` go with a `source`. Rows have their own fields of those names.")
    with python_errors():
        is_one = isinstance(output, Mapping) and not hasattr(output, "with_format")
        return (score_row if is_one else score_rows)(output, columns, markers, vocabulary)


def lint(
    data: Data,
    *,
    evaluation: Data = None,
    by: str | Sequence[str] = (),
    ungrounded: bool = False,
    unsupported: Literal["trim", "drop"] = "trim",
    model: str | None = None,
    max_length: int | None = None,
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    vocabulary: Files = (),
) -> "Lint":
    """Check training targets against their evidence. The keywords are the flags of `harness lint`."""
    from harness.api.arguments import as_input, as_inputs, as_list, as_paths, python_errors
    from harness.api.lint import lint_data

    if unsupported not in ("trim", "drop"):
        raise HarnessError(f'`unsupported` is {unsupported!r}. Write "trim" or "drop".')
    if max_length and not model:
        raise HarnessError("`max_length` needs a `model`, whose tokenizer counts.")
    with python_errors():
        return lint_data(
            as_input(data, "rows"),
            evaluation=as_inputs(evaluation, "evaluation"),
            by=as_list(by),
            ungrounded=ungrounded,
            unsupported=unsupported,
            model=model,
            max_length=max_length,
            columns=columns or {},
            markers=as_list(markers),
            vocabularies=as_paths(vocabulary),
        )


def compare(
    *arms: Data,
    trained_on: Data = None,
    labels: Files = (),
    columns: Mapping[str, str] | None = None,
    markers: Sequence[str] = (),
    vocabulary: Files = (),
) -> "Comparison":
    """Judge a run's folder, two runs, or each arm's answers with the base first. One dict of arms names them.

    `trained_on` is the training data, against which the holdout is checked. `labels` overrule the scorer.
    """
    from harness.api.arguments import as_inputs, as_list, as_paths, python_errors
    from harness.api.scoring import named_arms
    from harness.experiment.judging import compare_files, compare_paths

    inputs, names = named_arms(arms)
    options: dict[str, Any] = {"trained_on": as_inputs(trained_on, "trained_on"), "labels": as_paths(labels)}
    options |= {"columns": columns, "markers": as_list(markers), "vocabulary": as_paths(vocabulary)}
    with python_errors():
        return compare_files(inputs, names=names, **options) if names else compare_paths(inputs, **options)


def reward(
    prompts: Sequence[Any],
    completions: Sequence[Any],
    answer: Sequence[Any] | None = None,
    types: Sequence[Any] | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    vocabulary: Files = (),
    **fields: Any,
) -> list[float | None]:
    """A reward for each completion, in the signature of TRL's and mlx-lm-lora's GRPO trainers.

    A usable answer earns 0.5 to 1, by how full it is. Every other earns less: no attempt earns 0, and each
    fault takes something off. `answer` and `fields` are the data set's other columns, read as in any row. A row that
    is declared ungrounded gets None, which both trainers take for "does not apply".
    """
    from harness.api.arguments import as_paths, python_errors
    from harness.api.reward import rewards

    if answer is not None:  # mlx-lm-lora, the trainer that passes `types`, passes a null as "None".
        fields["answer"] = [None if types is not None and each == "None" else each for each in answer]
    with python_errors():
        return rewards(prompts, completions, fields, columns or {}, as_paths(vocabulary))


def run(
    recipe: File, out: File, overrides: Mapping[str, Any] | None = None, *, check_determinism: bool = False
) -> "Comparison":
    """Run a recipe, a task or rows into the folder `out`. `overrides` has dotted keys, as in {"train.steps": 60}."""
    from harness.experiment.recipe import recipe_for
    from harness.experiment.runner import run_recipe

    return run_recipe(recipe_for(Path(recipe), overrides or {}), Path(out), check_determinism=check_determinism)
