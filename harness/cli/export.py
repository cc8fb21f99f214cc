"""`harness export`."""

from pathlib import Path
from typing import Any

import click

from harness.backends import NAMES
from harness.progress import printable, say


@click.command()
@click.argument("adapter", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--format", type=click.Choice(["mlx", "peft", "fused"]), required=True, help="What to write.")
@click.option("--out", type=click.Path(path_type=Path), required=True, help="A new or empty folder.")
@click.option("--model", metavar="NAME", help="The base, where it is not found under the name in the adapter.")
@click.option("--any-base", is_flag=True, help="Accept a --model that the adapter does not name.")
@click.option("--backend", type=click.Choice(NAMES), default="auto", help="Where to fuse; auto is where it trained.")
@click.option("--float32", is_flag=True, help="Fuse in float32, even where float16 would hold the adapter.")
@click.option("--trust-remote-code", is_flag=True, help="Let the model's repository run its own code.")
def command(adapter: Path, out: Path, **options: Any) -> None:
    """Convert an adapter (ours, mlx-lm's or PEFT's) for mlx-lm or PEFT, or fuse it into its base.

    A fused model is not quantized, and is checked against the unfused one before it is kept.

    \b
    Example:
      harness export adapters/drug-en-tuned --format peft --out exports/drug-en-peft
    """
    from harness.adapters.export import export_adapter

    for notice in export_adapter(adapter, out=out, **options):
        say(notice)
    click.echo(printable(str(out)))
