"""`harness train`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import CASES, column_option, marker_option, vocabulary_option
from harness.cli.overrides import RECIPE, data_overrides, training_options
from harness.cli.supervisor import on_all_ranks
from harness.errors import HarnessError


@click.command("train")
@click.argument("data", type=CASES)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="The adapter's folder. [default: adapters/NAME]"
)
@click.option("--recipe", type=RECIPE, help="Take the model and [train] from this recipe.")
@training_options("budget")
@click.option(
    "--ungrounded", is_flag=True, help="The rows are calculations or knowledge questions, so do not lint them."
)
@column_option
@marker_option
@vocabulary_option
@click.option("--overwrite", is_flag=True, help="Replace an adapter that was trained from other inputs.")
@on_all_ranks
def command(
    data: Path,
    out: Path | None,
    recipe: Path | None,
    overrides: dict[str, Any],
    ungrounded: bool,
    columns: dict[str, str],
    markers: tuple[str, ...],
    vocabularies: tuple[Path, ...],
    overwrite: bool,
) -> None:
    """Lint DATA, train a LoRA adapter on it, and print the adapter's folder.

    DATA is a file of rows, a folder of notes, a folder from `harness split` or for mlx-lm, a task or a recipe.
    The same command goes on after an interruption.

    \b
    Example:
      harness train data --out adapters/reports --steps 200
    """
    from harness.data.notes.folder import is_notes_folder
    from harness.experiment.recipe import load_recipe, recipe_for
    from harness.experiment.stages import train_adapter

    overrides = data_overrides(columns, markers, vocabularies) | overrides
    overrides = {"arms": {"tuned": {"train": True}}, "compare": {}} | overrides
    if data.suffix.lower() == ".toml" or is_notes_folder(data):
        if recipe or ungrounded:
            raise HarnessError(f"{data}: --recipe and --ungrounded go with a file of rows. Set them in a recipe.")
        settings = recipe_for(data, overrides)
        name = settings.name
    else:
        path = data if str(data) == "-" else data.resolve()
        rows = {"train": [{"path": path, "grounded": not ungrounded}]}
        settings = load_recipe(recipe, {"data": rows, "split": {}, "folds": 0, "seeds": 1} | overrides)
        name = settings.name if recipe else path.stem.strip("-") or "tuned"
    click.echo(train_adapter(settings, (out or settings.adapters / name).resolve(), overwrite=overwrite))
