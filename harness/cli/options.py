"""Options that several commands share, so that each has one name and one meaning."""

from pathlib import Path

import click


def _pairs(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    pairs = [value.partition("=") for value in values]
    if not all(field.strip() and column.strip() for field, _, column in pairs):
        raise click.BadParameter("write FIELD=COLUMN, as in topic=category.")
    columns: dict[str, str] = {}
    for field, column in ((field.strip().lower(), column.strip()) for field, _, column in pairs):
        columns[field] = f"{columns[field]},{column}" if field == "ignore" and field in columns else column
    return columns


CASES = click.Path(allow_dash=True, path_type=Path)
"""The type of an argument that goes to the reader, which has its own messages for a bad path."""
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

column_option = click.option(
    "--column",
    "columns",
    multiple=True,
    metavar="FIELD=COLUMN",
    callback=_pairs,
    help="Read a field from a column, as in topic=category; ignore=COLUMN leaves one unused. Repeatable.",
)
marker_option = click.option(
    "--marker",
    "markers",
    multiple=True,
    metavar="TEXT",
    help="A block marker in place of [evidence] and [computed]; the evidence's first. Repeatable.",
)
vocabulary_option = click.option(
    "--vocabulary",
    "vocabularies",
    multiple=True,
    metavar="FILE",
    type=FILE,
    help="A file of your field's words for the scorer. Repeatable.",
)
ungrounded_option = click.option(
    "--ungrounded", is_flag=True, help="The rows are calculations or knowledge questions, not answers from evidence."
)
overwrite_option = click.option("--overwrite", is_flag=True, help="Replace what is there already.")
adapter_option = click.option(
    "--adapter", type=click.Path(path_type=Path), help="Ours, mlx-lm's or PEFT's. Its base is the default model."
)
any_base_option = click.option(
    "--any-base", is_flag=True, help="Accept the adapter although it names another base model."
)
