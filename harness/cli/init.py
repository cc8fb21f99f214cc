"""`harness init`."""

import shlex
import shutil
from pathlib import Path

import click

from harness.backends.machine import apple_silicon
from harness.cli.options import FOLDER
from harness.experiment.workspace import SMALL_MODEL, lay_out, starter_recipe
from harness.progress import say


@click.command("init")
@click.argument("folder", type=FOLDER)
@click.option("--model", metavar="NAME", help="The recipe's model. [default: Qwen2.5-7B; without a GPU, SmolLM2-135M]")
def command(folder: Path, model: str | None) -> None:
    """Lay out a workspace: recipe.toml, the sample vaults, prompts/ and adapters/. Existing files stay as they are.

    \b
    Example:
      harness init study && harness run study/recipe.toml
    """
    from harness.experiment.recipe import Recipe

    recipe = folder / "recipe.toml"
    if model and Path(model).is_dir():
        model = str(Path(model).resolve())
    model = model or (
        Recipe.model_fields["model"].default if apple_silicon() or shutil.which("nvidia-smi") else SMALL_MODEL
    )
    say(f"{recipe} is already there, and stays as it is." if recipe.exists() else f"{recipe} will train {model}.")
    lay_out(folder, {recipe.name: starter_recipe(model), "adapters/README.md": "Trained adapters land here.\n"})
    say(f"Next: harness run {shlex.quote(str(recipe))}")
