"""`harness run`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli.overrides import RECIPE, override_options

if TYPE_CHECKING:
    from harness.stats.comparison import Comparison

FOLDER = click.Path(file_okay=False, path_type=Path)
run_overrides = override_options(
    "model",
    "backend",
    "seed",
    "seeds",
    "folds",
    "train.steps",
    "generate.max_tokens",
    "data.unsupported",
    defaults=False,
)
determinism_option = click.option(
    "--check-determinism", is_flag=True, help="Generate a sample again past every cache, also at batch size 1."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the summary as JSON.")


@click.command("run")
@click.argument("recipe", type=RECIPE)
@click.option("--out", type=FOLDER, help="The run's folder. [default: runs/NAME]")
@run_overrides
@determinism_option
@click.option("--gate", is_flag=True, help="Exit 1 unless the recipe's gates are met.")
@json_option
def command(
    recipe: Path, out: Path | None, overrides: dict[str, Any], check_determinism: bool, gate: bool, as_json: bool
) -> None:
    """Go from a recipe to a verdict: split, lint, train, generate, score, compare, report.

    The same command goes on after an interruption. After a change it redoes only what depends on it, and keeps
    the earlier results and adapters.

    \b
    Example:
      harness run recipe.toml --out runs/first
    """
    from harness.experiment.runner import run_recipe
    from harness.recipe import load_recipe

    settings = load_recipe(recipe, overrides)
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
