"""`harness write`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.options import FILE, adapter_option, any_base_option
from harness.cli.overrides import override_options, toml_pairs
from harness.errors import HarnessError

WORKSPACE_RECIPE = Path("recipe.toml")


@click.command("write")
@click.argument("request")
@adapter_option
@click.option(
    "--task", type=click.Path(exists=True, path_type=Path), help="A task, or a folder of notes. [default: the recipe's]"
)
@click.option(
    "--recipe", type=FILE, help="Gives the notes, model and vocabulary. [default without --task: recipe.toml]"
)
@click.option("--note", "notes", multiple=True, metavar="ID", help="Use this note, and retrieve none. Repeatable.")
@click.option(
    "--guard",
    "guards",
    multiple=True,
    metavar="KEY[=VALUE]",
    callback=toml_pairs,
    help="Set a guard, as in route=fallback. Repeatable. [default: grounded, verify=withhold, confidence]",
)
@override_options("model", "backend", "generate.max_tokens")
@any_base_option
@click.option("--json", "as_json", is_flag=True, help="Print one row, which `score` reads, with its findings.")
def command(
    request: str,
    adapter: Path | None,
    task: Path | None,
    recipe: Path | None,
    notes: tuple[str, ...],
    guards: dict[str, object],
    overrides: dict[str, Any],
    any_base: bool,
    as_json: bool,
) -> None:
    """Write a report on REQUEST, a subject, from the notes that match it best, under guards, and verify it.

    The report goes to standard output. What the scorer found and what the guards did goes to standard error.

    \b
    Example:
      harness write "liver findings in the dog study" --task notes --adapter adapters/notes-tuned
    """
    from harness.cli.score import echo_json
    from harness.data.rows.shapes import case_to_row
    from harness.experiment.stages import recipe_with_adapter, request_case, write_report
    from harness.progress import printable, say
    from harness.report.guards import traces
    from harness.stats.tally import Answer
    from harness.wording import counted

    if not (task or recipe) and WORKSPACE_RECIPE.is_file():
        recipe = WORKSPACE_RECIPE
    settings, trained = recipe_with_adapter(recipe, overrides, adapter)
    if not (task := task or (settings.data.task or settings.data.notes if settings.data else None)):
        raise HarnessError("There are no notes to write from. Pass their folder, or a task file, as --task.")
    case, score = write_report(settings, request_case(task, request, notes), trained, guards, any_base=any_base)
    if as_json:
        echo_json(case_to_row(case) | score.to_json())
        return
    click.echo(printable((case.output or "").strip()))
    for line in traces(Answer(case, score)):
        say(line)
    for finding in score.findings:
        say(f"{finding.kind}: {' '.join(finding.text.split())[:60]} ({finding.reason})")
    checked = sum(check.subject != "form" for check in score.checks)
    say(f"Verdict: {score.outcome}. {counted(len(score.findings), 'finding')} in {counted(checked, 'check')}.")
