"""`harness export`."""

import shlex
from pathlib import Path
from typing import Any

import click

from harness.backends import NAMES
from harness.progress import printable, say


@click.command()
@click.argument("adapter", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--format", type=click.Choice(["mlx", "peft", "fused", "gguf"]), required=True, help="What to write.")
@click.option("--out", type=click.Path(path_type=Path), help="A new or empty folder. [default: exports/ADAPTER-FORMAT]")
@click.option("--model", metavar="NAME", help="The base, where it is not found under the name in the adapter.")
@click.option("--any-base", is_flag=True, help="Accept a --model that the adapter does not name.")
@click.option("--backend", type=click.Choice(NAMES), default="auto", help="Where to fuse; auto is where it trained.")
@click.option("--float32", is_flag=True, help="Fuse in float32, even where float16 would hold the adapter.")
@click.option(
    "--merge/--no-merge",
    default=None,
    help="With gguf: add a merged model for the Modelfile. [default: where your Ollama takes no adapter]",
)
@click.option("--system", metavar="TEXT", help="The Modelfile's system prompt. [default: that of the training rows]")
@click.option("--trust-remote-code", is_flag=True, help="Let the model's repository run its own code.")
def command(adapter: Path, out: Path | None, **options: Any) -> None:
    """Convert an adapter (ours, mlx-lm's or PEFT's) for mlx-lm, PEFT, or llama.cpp and Ollama, or fuse it.

    A fused model is not quantized, and is checked against the unfused one before it is kept. gguf writes
    the base as it was trained on, the adapter apart from it, and a Modelfile.

    \b
    Examples:
      harness export adapters/drug-en-tuned --format gguf
      harness export adapters/drug-en-tuned --format peft --out exports/drug-en-peft
    """
    from harness.adapters.export import export_adapter
    from harness.training.adapter_store import open_adapter

    out = out or Path("exports", f"{adapter.resolve().name}-{options['format']}")
    rows = open_adapter(adapter.resolve()).rows if options["format"] == "gguf" else ()
    for notice in export_adapter(adapter, out=out, rows=rows, **options):
        say(notice)
    if options["format"] == "gguf":
        say(f"Next: ollama create NAME -f {shlex.quote(str(out / 'Modelfile'))}")
    click.echo(printable(str(out)))
