"""`harness train`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import CASES, FOLDER
from harness.cli.overrides import data_options, data_overrides, training_options
from harness.cli.supervisor import on_all_ranks


@click.command("train")
@click.argument("data", type=CASES)
@click.option("--out", type=FOLDER, help="The adapter's folder. [default: adapters/NAME]")
@training_options()
@data_options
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

    DATA is a file of rows, an mlx-lm data folder or a hub data set; or a folder of notes, a task or a recipe, whose
    unseen topics are held out as in `harness run`. The same command goes on after an interruption.

    \b
    Example:
      harness train data --out adapters/reports --steps 200
    """
    from harness.experiment.recipe import data_key, recipe_for
    from harness.experiment.stages import train_adapter

    is_rows = data_key(data, "train") == "train"
    one_adapter = {"arms": {"tuned": {"train": True}}, "compare": {}}
    unsplit = {"split": {}, "folds": 0, "seeds": 1} if is_rows else {}
    given = one_adapter | unsplit | data_overrides(columns, markers, vocabularies) | overrides
    settings = recipe_for(data, given, "train", recipe, grounded=not ungrounded)
    name = (data.absolute().stem.strip("-") or "tuned") if is_rows and not recipe else settings.name
    click.echo(train_adapter(settings, (out or settings.adapters / name).resolve(), overwrite=overwrite))
