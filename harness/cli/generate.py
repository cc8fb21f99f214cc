"""`harness generate`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import CASES, FILE, adapter_option, any_base_option, column_option, marker_option
from harness.cli.overrides import override_options, toml_pairs
from harness.errors import HarnessError


@click.command("generate")
@click.argument("cases", type=CASES)
@adapter_option
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), help="[default: standard output]")
@click.option("--recipe", type=FILE, help="Take the model and [generate] from this recipe.")
@override_options("model", "backend", "generate.max_tokens", "generate.batch_size")
@any_base_option
@click.option("--server", metavar="URL", help="Ask --model on this OpenAI-compatible server, and load no model.")
@click.option("--api-key-env", metavar="NAME", help="The environment variable that holds that server's key.")
@click.option(
    "--server-option",
    "server_options",
    multiple=True,
    metavar="KEY=VALUE",
    callback=toml_pairs,
    help="Set another of a server's keys, as in concurrency=1 or timeout=900. Repeatable.",
)
@column_option
@marker_option
@click.option("--overwrite", is_flag=True, help="Replace a file of other answers.")
def command(
    cases: Path,
    adapter: Path | None,
    out: Path | None,
    recipe: Path | None,
    overrides: dict[str, Any],
    any_base: bool,
    server: str | None,
    api_key_env: str | None,
    server_options: dict[str, object],
    columns: dict[str, str],
    markers: tuple[str, ...],
    overwrite: bool,
) -> None:
    """Answer CASES greedily, as rows that `score` and `compare` read. A row's own answer becomes its reference.

    The same command gives the same bytes, also after an interruption.

    \b
    Examples:
      harness generate data/test.jsonl --adapter adapters/reports --out tuned.jsonl
      harness generate data/test.jsonl --server http://localhost:11434/v1 --model reports --out shipped.jsonl
    """
    import json

    from harness.data.rows.reader import read_cases
    from harness.data.rows.shapes import case_to_row
    from harness.data.rows.writing import check_free
    from harness.experiment.recipe import ArmSettings
    from harness.experiment.stages import generate_answers, recipe_with_adapter
    from harness.files import write_text
    from harness.generation.server import ServerSettings
    from harness.settings import validate

    check_free([out] if out else [], [cases], overwrite=True)
    served = {"server": server, "model": server and overrides.get("model"), "api_key_env": api_key_env} | server_options
    arm = validate(ArmSettings, dict(validate(ServerSettings, served)) | {"adapter": adapter})
    settings, trained = recipe_with_adapter(recipe, overrides, adapter)
    answers = generate_answers(settings, list(read_cases(cases, columns, markers)), trained, arm, any_base=any_base)
    text = "".join(json.dumps(case_to_row(case), ensure_ascii=False) + "\n" for case in answers)
    if out is None:
        click.echo(text, nl=False)
    elif out.exists() and not overwrite and out.read_bytes() != text.encode():
        raise HarnessError(
            f"{out}: holds other answers. Choose another file, or pass --overwrite; the new ones are cached."
        )
    else:
        write_text(out, text)
