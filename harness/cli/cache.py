"""`harness cache`."""

from pathlib import Path

import click

from harness.cache import SHELVES, clear, default_folder, usage


@click.command("cache")
@click.option("--clear", "shelves", type=click.Choice([*SHELVES, "all"]), multiple=True, help="Empty this cache.")
@click.option(
    "--folder", type=click.Path(file_okay=False, path_type=Path), help="[default: $HARNESS_CACHE, or ~/.cache/harness]"
)
def command(shelves: tuple[str, ...], folder: Path | None) -> None:
    """List or clear the caches. Clearing them loses no run and no adapter, only time.

    \b
    Example:
      harness cache --clear frozen
    """
    folder = folder or default_folder()
    for shelf in SHELVES if "all" in shelves else shelves:
        clear(folder, shelf)
    click.echo(folder)
    for shelf, (files, size) in usage(folder).items():
        click.echo(f"{shelf:8} {size / 1e6:10,.1f} MB {files:8,} files   {SHELVES[shelf]}")
