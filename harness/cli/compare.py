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
    pairs = [(name.strip().replace("-", "_"), n) for name, _, n in (value.partition("=") for value in values)]
    try:
        return {name: float(n[:-1]) / 100 if n.endswith("%") else float(n) for name, n in pairs}
    except ValueError:
        raise click.BadParameter("write GATE=SHARE, as in L1=0.02 or L1=2%.") from None


def comparison_options(function: Callable[..., None]) -> Callable[..., None]:
    """The arguments of `load_comparison`."""
    options = [
        click.argument("paths", nargs=-1, required=True, metavar="RUN [RUN] | BASE TUNED [MORE]...", type=CASES),
        click.option(
            "--trained-on",
            multiple=True,
            metavar="FILE",
            type=CASES,
            help="The adapters' training data, to check `unseen` against. For files; a run knows its own. Repeatable.",
        ),
        click.option(
            "--labels",
            multiple=True,
            metavar="FILE",
            type=click.Path(dir_okay=False, path_type=Path),
            help="Labels, in `harness audit`'s format, that overrule the scorer. A run reads its own. Repeatable.",
        ),
        click.option("--primary", nargs=2, metavar="BASE TUNED", help="The verdict's pair. [default: the first two]"),
        click.option("--correction", type=click.Choice(["holm", "bonferroni"]), help="For many tests. [default: holm]"),
        click.option(
            "--limit",
            "limits",
            multiple=True,
            metavar="GATE=SHARE",
            callback=_limits,
            help="A limit, as in L1=2%: any, L1, L2, L3, citation, S0, template, off-task, empty, silent, says-less.",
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
    labels: Sequence[Path],
    primary: Sequence[str] | None,
    correction: str | None,
    limits: Mapping[str, float],
    columns: Mapping[str, str],
    markers: Sequence[str],
    vocabularies: Sequence[Path],
) -> "Comparison":
    from harness.experiment.judging import compare_paths

    given = {"primary": primary and list(primary), "correction": correction}
    return compare_paths(
        paths,
        trained_on=trained_on,
        columns=columns,
        markers=markers,
        labels=labels,
        vocabulary=vocabularies,
        gates=limits,
        compare={key: value for key, value in given.items() if value},
    )


def protect_files(outputs: Mapping[str, Path | None], arguments: Mapping[str, Any]) -> None:
    """Refuse to write a result over an input, or over any file but an earlier result of its kind."""
    from harness.report.exports import is_ours
    from harness.report.page import flattened
    from harness.runs import is_run, open_run

    inputs = [path for key in ("paths", "trained_on", "labels", "vocabularies") for path in arguments[key]]
    for folder in filter(is_run, arguments["paths"]):
        values = [value for _, value in flattened(open_run(folder).recipe)]
        named = [each for value in values for each in (value if isinstance(value, list) else [value])]
        inputs += [*folder.rglob("*.jsonl"), folder / "run.json", *(each for each in named if isinstance(each, str))]
    given = {kind: path for kind, path in outputs.items() if path}
    if len({path.resolve() for path in given.values()}) < len(given):
        raise HarnessError(f"{next(iter(given.values()))}: named for two results. Give each a file of its own.")
    for kind, output in given.items():
        if output.exists() and any(_same_file(output, path) for path in inputs):
            raise HarnessError(f"{output}: this is an input. Write the result to another file.")
        if output.is_file() and output.stat().st_size and not is_ours(output, kind):
            raise HarnessError(
                f"{output}: exists, and is no {kind} that harness wrote. Name another file, or delete this one."
            )


def _same_file(output: Path, other: Path | str) -> bool:
    try:
        return output.samefile(other)
    except (OSError, ValueError):  # Most of a recipe's strings are no paths.
        return False


@click.command("compare")
@comparison_options
@click.option(
    "--gate",
    is_flag=True,
    help="Show the gates, and exit 1 if the tuned arm (or the only arm) fails one or is worse. --limit implies it.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object, as in a run's summary.json.")
@click.option("--markdown", type=OUTPUT, help="Also write the verdict and tables as Markdown.")
@click.option("--csv", type=OUTPUT, help="Also write a row for each answer as CSV.")
def command(gate: bool, as_json: bool, markdown: Path | None, csv: Path | None, **arguments: Any) -> None:
    """Pair two or more arms by id, and give the verdict. Needs no model, and changes nothing in a run.

    \b
    Examples:
      harness compare runs/demo
      harness compare runs/monday runs/tuesday
      harness compare base.jsonl tuned.jsonl --trained-on train.jsonl
      harness compare tuned.jsonl --gate --limit L1=2%
    """
    from harness.report.exports import to_csv, to_markdown
    from harness.report.terminal import show_comparison

    paths, gate = arguments["paths"], gate or bool(arguments["limits"])
    if len(paths) == 1 and paths[0].is_file() and not gate:
        raise HarnessError(f"{paths[0]}: one file is one arm. Add the other arm's file, or check this one with --gate.")
    protect_files({"Markdown report": markdown, "CSV table": csv}, arguments)
    comparison = load_comparison(**arguments)
    for path, render in ((markdown, to_markdown), (csv, to_csv)):
        if path:
            write_text(path, render(comparison))
    if as_json:
        click.echo(json.dumps(comparison.to_json(), ensure_ascii=False, allow_nan=False))
    else:
        show_comparison(comparison, gates=gate)
    if gate and not comparison.passed:
        click.echo(f"Failed gates: {', '.join(comparison.failures)}.", err=True)
        raise SystemExit(1)
