"""`harness cache`."""

from pathlib import Path

import click

from harness.cache import CACHES, clear, default_folder, usage
from harness.cli.options import FOLDER


@click.command("cache")
@click.option("--clear", "caches", type=click.Choice([*CACHES, "all"]), multiple=True, help="Empty this cache.")
@click.option("--folder", type=FOLDER, help="[default: $HARNESS_CACHE, or ~/.cache/harness]")
def command(caches: tuple[str, ...], folder: Path | None) -> None:
    """List or clear the caches. Clearing them loses no run and no adapter, only time.

    \b
    Example:
      harness cache --clear frozen
    """
    folder = folder or default_folder()
    for cache in CACHES if "all" in caches else caches:
        clear(folder, cache)
    click.echo(folder)
    for cache, (files, size) in usage(folder).items():
        click.echo(f"{cache:8} {size / 1e6:10,.1f} MB {files:8,} files   {CACHES[cache]}")
