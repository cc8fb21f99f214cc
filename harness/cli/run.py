"""`harness run`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli.options import CASES, FOLDER
from harness.cli.overrides import data_options, data_overrides, training_options
from harness.cli.supervisor import on_all_ranks
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.stats.comparison import Comparison

run_overrides = training_options("seeds", "folds")
determinism_option = click.option(
    "--check-determinism", is_flag=True, help="Generate a sample again past every cache, also at batch size 1."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


@click.command("run")
@click.argument("data", type=CASES, metavar="RECIPE|DATA")
@click.option("--out", type=FOLDER, help="The run's folder. [default: runs/NAME]")
@click.option(
    "--adapter", type=FOLDER, help="Judge this adapter on DATA, and train none. Its base is the default model."
)
@click.option(
    "--trained-on",
    multiple=True,
    metavar="FILE",
    type=CASES,
    help="What it was trained on, to verify the holdout. Repeatable.",
)
@run_overrides
@data_options
@determinism_option
@click.option("--gate", is_flag=True, help="Exit 1 unless the recipe's gates are met.")
@json_option
@on_all_ranks
def command(
    data: Path,
    out: Path | None,
    adapter: Path | None,
    trained_on: tuple[Path, ...],
    overrides: dict[str, Any],
    recipe: Path | None,
    ungrounded: bool,
    columns: dict[str, str],
    markers: tuple[str, ...],
    vocabularies: tuple[Path, ...],
    check_determinism: bool,
    gate: bool,
    as_json: bool,
) -> None:
    """Go from a recipe or data to a verdict: split, lint, train, generate, score, compare, report.

    DATA is a folder of notes, a file of rows, an mlx-lm data folder, a hub data set or a task. The same
    command goes on after an interruption. After a change it redoes only what depends on it, and keeps the earlier
    results and adapters.

    \b
    Examples:
      harness run notes/ --budget 2h
      harness run recipe.toml --out runs/first
      harness run rows.csv --column topic=company
      harness run test.jsonl --adapter adapters/mine --trained-on train.jsonl
    """
    from harness.adapters.store import read_adapter
    from harness.experiment.recipe import is_recipe, located, recipe_for
    from harness.experiment.runner import run_recipe

    given = data_overrides(columns, markers, vocabularies)
    if trained_on and not adapter:
        raise HarnessError("--trained-on describes an adapter. Name that with --adapter.")
    if adapter:
        tuned = {"adapter": adapter.resolve(), "trained_on": list(map(located, trained_on))}
        given |= {"arms": {"base": {}, "tuned": tuned}, "compare.primary": None}
        if not (recipe or is_recipe(data)) and (base := read_adapter(adapter).base):
            given["model"] = base
    settings = recipe_for(data, given | overrides, "eval" if adapter else "cases", recipe, grounded=not ungrounded)
    out = out or Path("runs", settings.name)
    comparison = run_recipe(settings, out, check_determinism=check_determinism)
    close(comparison, out, as_json)
    if gate and not comparison.passed:
        raise SystemExit(1)


def close(comparison: "Comparison", out: Path, as_json: bool) -> None:
    from harness.experiment.judging import PAGE
    from harness.progress import say
    from harness.report.terminal import show_comparison

    if as_json:
        click.echo(json.dumps(comparison.to_json(), ensure_ascii=False))
    else:
        show_comparison(comparison)
    say(f"Open {out / PAGE} to read every case.")
