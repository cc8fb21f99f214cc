"""`harness split`: hold out whole topics."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from harness.cli.options import CASES, FOLDER, column_option, marker_option, overwrite_option
from harness.progress import printable, say
from harness.wording import counted

if TYPE_CHECKING:
    from harness.data.splits.split import Split

MOST_NAMED = 20


def _unseen(values: tuple[str, ...]) -> list[str] | float | None:
    """One number is a count or a share; anything else names topics."""
    if len(values) == 1 and values[0].replace(".", "", 1).isdecimal():
        return float(values[0]) if "." in values[0] else int(values[0])
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


@click.command()
@click.argument("data", type=CASES)
@click.option("--out", type=FOLDER, help="The folder to write. Without it, only show the split.")
@click.option(
    "--unseen",
    multiple=True,
    metavar="TOPICS|N|SHARE",
    help="The topics to hold out, with commas between, or how many, or what share.  [default: suits the data]",
)
@click.option("--seen", metavar="SHARE|phrasings", help="How much of the trained topics to hold back.  [default: 0.2]")
@click.option("--folds", type=int, metavar="K", help="Make K splits, so that each topic is unseen once.")
@click.option("--seed", type=int, metavar="N", help="Seeds every choice.  [default: 0]")
@column_option
@marker_option
@overwrite_option
def command(
    data: Path,
    out: Path | None,
    unseen: tuple[str, ...],
    seen: str | None,
    folds: int | None,
    seed: int | None,
    columns: dict[str, str],
    markers: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Split DATA, a file of cases, a folder of notes, a task or a recipe, into training rows and seen and unseen cases.

    It proves that no unseen topic, note or text is in training, and writes an mlx-lm data folder: train.jsonl,
    valid.jsonl, and the cases to answer in test.jsonl.

    \b
    Example:
      harness split cases.jsonl --unseen 8 --out data
    """
    from harness.cli.overrides import data_overrides, toml_value
    from harness.data.rows.writing import check_free, part_files, write_folder
    from harness.experiment.inputs import open_builder, recipe_splits
    from harness.experiment.recipe import recipe_for
    from harness.scoring import load_vocabulary

    choices = {"split.unseen": _unseen(unseen), "split.seen": seen and toml_value(seen), "seed": seed, "folds": folds}
    given = {key: value for key, value in choices.items() if value is not None}
    recipe = recipe_for(data, data_overrides(columns, markers) | given)
    names = [f"fold-{number}" for number in range(recipe.folds)] or [""]
    if out and (settings := recipe.data):
        named = (*settings.cases, *settings.train, *settings.validation, *settings.eval)
        inputs = [source.path for source in named if source.path]
        check_free([file for name in names for file in part_files(out / name)], inputs, overwrite)
    builder, notices = open_builder(recipe, None, load_vocabulary(recipe.vocabulary))
    splits = recipe_splits(recipe, builder)
    for name, split in zip(names, splits, strict=True):
        if out:
            write_folder(out / name, split.train, split.validation, split.evaluation)
        click.echo("\n".join([name] * bool(name) + _describe(split)))
    for notice in dict.fromkeys([*notices, *(notice for split in splits for notice in split.notices)]):
        say(notice)
    say(f"Wrote {out}." if out else "Nothing was written: name a folder with --out.")


def _describe(split: "Split") -> list[str]:
    """A split in a few lines of text."""
    parts = {"train": split.train} | {
        label or "unlabelled": [case for case in split.evaluation if case.split == label]
        for label in ("seen", "unseen", None)
    }
    lines = []
    for name, cases in parts.items():
        topics = sorted({case.topic for case in cases if case.topic})
        line = f"{name:<10} {counted(len(cases), 'row'):>10}" + f"  {counted(len(topics), 'topic')}" * bool(topics)
        if name == "unseen" and topics:
            line += f": {', '.join(topics[:MOST_NAMED])}{', ...' * (len(topics) > MOST_NAMED)}"
        if cases:
            lines.append(printable(line))
    if parts["train"] and parts["unseen"]:
        lines.append("Proved: no unseen topic, note or text is in training.")
    return lines
