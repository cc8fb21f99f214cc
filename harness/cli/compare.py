"""`harness compare`, and the options that `harness report` shares with it."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli.options import CASES, column_option, marker_option, vocabulary_option
from harness.errors import HarnessError
from harness.files import write_text

if TYPE_CHECKING:
    from harness.stats.comparison import Comparison

OUTPUT = click.Path(dir_okay=False, path_type=Path)


def _limits(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, float]:
    pairs = [value.partition("=") for value in values]
    try:
        return {name.strip(): float(n[:-1]) / 100 if n.endswith("%") else float(n) for name, _, n in pairs}
    except ValueError:
        raise click.BadParameter("write GATE=SHARE, as in L1=0.02 or L1=2%.") from None


def comparison_options(function: Callable[..., None]) -> Callable[..., None]:
    """The arguments of `load_comparison`."""
    options = [
        click.argument("paths", nargs=-1, required=True, metavar="RUN | BASE TUNED [MORE]...", type=CASES),
        click.option(
            "--trained-on",
            multiple=True,
            metavar="FILE",
            type=CASES,
            help="The adapters' training data, to check `unseen` against. For files; a run knows its own. Repeatable.",
        ),
        click.option("--primary", nargs=2, metavar="BASE TUNED", help="The verdict's pair. [default: the first two]"),
        click.option("--correction", type=click.Choice(["holm", "bonferroni"]), help="For many tests. [default: holm]"),
        click.option(
            "--limit",
            "limits",
            multiple=True,
            metavar="GATE=SHARE",
            callback=_limits,
            help="Set a gate (L1, L2, L3, S0, template, empty, silent), as in L1=2%. Repeatable.",
        ),
        column_option,
        marker_option,
        vocabulary_option,
    ]
    for option in reversed(options):
        function = option(function)
    return function


def load_comparison(
    paths: Sequence[Path],
    trained_on: Sequence[Path],
    primary: Sequence[str] | None,
    correction: str | None,
    limits: Mapping[str, float],
    columns: Mapping[str, str],
    markers: Sequence[str],
    vocabularies: Sequence[Path],
) -> "Comparison":
    from harness.experiment.judging import compare_files, judge_run

    given = {"primary": primary and list(primary), "correction": correction}
    shared: dict[str, Any] = {"vocabulary": vocabularies, "gates": limits}
    shared["compare"] = {key: value for key, value in given.items() if value}
    folder = next((path for path in paths if path.is_dir()), None)
    if folder is None:
        return compare_files(paths, columns=columns, markers=markers, trained_on=trained_on, **shared)
    if len(paths) > 1:
        raise HarnessError(f"{folder}: a folder. Give one run alone, or arms' files, as in {folder / 'tuned.jsonl'}.")
    if trained_on or columns or markers:
        raise HarnessError("--trained-on, --column and --marker are for files. A run records these itself.")
    return judge_run(folder, **shared)


def protect_inputs(outputs: Sequence[Path | None], arguments: Mapping[str, Any]) -> None:
    """Refuse to write a result over a file that it is made from."""
    inputs = [*arguments["paths"], *arguments["trained_on"], *arguments["vocabularies"]]
    inputs += [file for path in inputs if path.is_dir() for file in (*path.rglob("*.jsonl"), path / "run.json")]
    for output in outputs:
        if output and output.exists() and any(path.exists() and path.samefile(output) for path in inputs):
            raise HarnessError(f"{output}: this is an input. Write the result to another file.")


@click.command("compare")
@comparison_options
@click.option(
    "--gate",
    is_flag=True,
    help="Show the gates, and exit 1 if the tuned arm (or the only arm) fails one. --limit implies it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, as in a run's summary.json.")
@click.option("--markdown", type=OUTPUT, help="Also write the verdict and tables as Markdown.")
@click.option("--csv", type=OUTPUT, help="Also write a row for each answer as CSV.")
def command(gate: bool, as_json: bool, markdown: Path | None, csv: Path | None, **arguments: Any) -> None:
    """Pair two or more arms by id, and give the verdict. Needs no model, and changes nothing in a run.

    \b
    Examples:
      harness compare runs/demo
      harness compare base.jsonl tuned.jsonl --trained-on train.jsonl
      harness compare tuned.jsonl --gate --limit L1=2%
    """
    from harness.report.exports import to_csv, to_markdown
    from harness.report.terminal import show_comparison

    paths, gate = arguments["paths"], gate or bool(arguments["limits"])
    if len(paths) == 1 and paths[0].is_file() and not gate:
        raise HarnessError(f"{paths[0]}: one file is one arm. Add the other arm's file, or check this one with --gate.")
    protect_inputs([markdown, csv], arguments)
    comparison = load_comparison(**arguments)
    for path, render in ((markdown, to_markdown), (csv, to_csv)):
        if path:
            write_text(path, render(comparison))
    if as_json:
        click.echo(json.dumps(comparison.to_json(), ensure_ascii=False, allow_nan=False))
    else:
        show_comparison(comparison, gates=gate)
    if gate and not comparison.passed:
        failed = [gate.label for gate in comparison.gates[comparison.candidate.name] if not gate.passed]
        click.echo(f"Failed gates: {', '.join(failed)}.", err=True)
        raise SystemExit(1)
