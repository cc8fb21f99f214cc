"""`harness split`: hold out whole topics."""

from pathlib import Path

import click

from harness.cli.options import CASES, column_option, force_option, marker_option


def _unseen(values: tuple[str, ...]) -> list[str] | float | None:
    """One number is a count or a share; anything else names topics."""
    if len(values) == 1 and values[0].replace(".", "", 1).isdecimal():
        return float(values[0]) if "." in values[0] else int(values[0])
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


@click.command()
@click.argument("data", type=CASES)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder to write. Without it, only show the split.",
)
@click.option(
    "--unseen",
    multiple=True,
    metavar="TOPICS|N|SHARE",
    help="The topics to hold out, with commas between, or how many, or what share.  [default: suits the data]",
)
@click.option("--seen", metavar="SHARE|phrasings", help="How much of the trained topics to hold back.  [default: 0.2]")
@click.option("--folds", type=int, default=0, metavar="K", help="Make K splits, so that each topic is unseen once.")
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="Seeds every choice.")
@column_option
@marker_option
@force_option
def command(
    data: Path,
    out: Path | None,
    unseen: tuple[str, ...],
    seen: str | None,
    folds: int,
    seed: int,
    columns: dict[str, str],
    markers: tuple[str, ...],
    force: bool,
) -> None:
    """Split DATA, a file of cases or a task, into training rows and seen and unseen cases.

    It proves that no unseen topic, note or text is in training, and writes an mlx-lm data folder: train.jsonl,
    valid.jsonl, and the cases to answer in test.jsonl.

    \b
    Example:
      harness split cases.jsonl --unseen 8 --out data
    """
    from harness.data.dataset import make_splits
    from harness.data.settings import DataSettings, Source, SplitSettings
    from harness.data.writing import check_free, part_files, write_folder
    from harness.progress import say
    from harness.report.split import describe_split
    from harness.settings import validate

    names = [f"fold-{number}" for number in range(1, folds + 1)] or [""]
    if out:
        check_free([file for name in names for file in part_files(out / name)], [data], force)
    origin = {"task": data} if data.suffix == ".toml" else {"cases": Source.model_construct(path=data)}  # Keeps "-".
    choices = {"unseen": _unseen(unseen)} | ({"seen": _share(seen)} if seen else {})
    splits = make_splits(
        validate(DataSettings, origin | {"columns": columns, "markers": list(markers)}),
        validate(SplitSettings, choices),
        seed,
        folds,
    )
    for name, split in zip(names, splits, strict=True):
        if out:
            write_folder(out / name, split.train, split.validation, split.evaluation)
        click.echo("\n".join([name] * bool(name) + describe_split(split)))
    for notice in dict.fromkeys(notice for split in splits for notice in split.notices):
        say(notice)
    say(f"Wrote {out}." if out else "Nothing was written: name a folder with --out.")


def _share(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text
