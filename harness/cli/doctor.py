"""`harness doctor`."""

from pathlib import Path

import click

from harness.backends import NAMES
from harness.cli.options import FILE
from harness.progress import printable


@click.command("doctor")
@click.argument("recipe", type=FILE, required=False)
@click.option("--backend", type=click.Choice(NAMES), help="Check this backend, not the recipe's.")
@click.option("--model", metavar="NAME", help="Check this model, not the recipe's.")
@click.pass_context
def command(context: click.Context, recipe: Path | None, **flags: str | None) -> None:
    """Describe this machine, say whether the recipe's model is cached and fits, and test training and generation.

    With no recipe it checks the default one. It downloads no weights. Where they are cached, it times
    the model's decoding passes, once, and later runs draft tokens by those times. It exits 1 if a test fails.

    \b
    Example:
      harness doctor prompts/recipes/drug-en.toml
    """
    from harness.experiment.doctor import examine
    from harness.experiment.recipe import load_recipe

    failed, home = False, f"{Path.home()}/"
    for check in examine(load_recipe(recipe, {key: value for key, value in flags.items() if value})):
        click.echo(printable(f"{check.name:<10} {check.text}".replace(f" {home}", " ~/")))
        failed |= check.failed
    context.exit(int(failed))
