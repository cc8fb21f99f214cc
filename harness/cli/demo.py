"""`harness demo`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import FOLDER
from harness.cli.run import close, determinism_option, json_option, run_overrides
from harness.cli.supervisor import on_all_ranks
from harness.experiment.workspace import FIRST_DEMO, demos, lay_out


@click.command("demo")
@click.argument("name", type=click.Choice(demos()), default=FIRST_DEMO)
@click.option("--out", type=FOLDER, help="Holds the run, its workspace, adapters and caches. [default: runs/demo-NAME]")
@run_overrides
@determinism_option
@json_option
@on_all_ranks
def command(name: str, out: Path | None, overrides: dict[str, Any], check_determinism: bool, as_json: bool) -> None:
    """Run a sample study on SmolLM2-135M (a 270 MB download). A CPU is enough.

    `drug` teaches it from notes alone and tests on unseen topics; `finance` shows bad targets teaching a model to
    invent amounts, and the cures; `trust` plants instructions in the evidence.

    \b
    Example:
      harness demo --out runs/demo
    """
    from harness.experiment.recipe import load_recipe
    from harness.experiment.runner import run_recipe

    out = out or Path("runs", f"demo-{name}")
    lay_out(out / "workspace", {})
    path = out / "workspace" / "prompts" / "recipes" / f"demo-{name}.toml"
    recipe = load_recipe(path, {"adapters": (out / "adapters").resolve()} | overrides)
    close(run_recipe(recipe, out, cache=out / "cache", check_determinism=check_determinism), out, as_json)
