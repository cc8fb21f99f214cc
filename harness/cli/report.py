"""`harness report`."""

from pathlib import Path
from typing import Any

import click

from harness.cli.compare import OUTPUT, comparison_options, load_comparison, protect_files
from harness.errors import HarnessError


@click.command("report")
@comparison_options
@click.option("--out", type=OUTPUT, help="The page. [default: report.html, in the run or else here]")
@click.option("--open", "show", is_flag=True, help="Open the page in the browser.")
def command(out: Path | None, show: bool, **arguments: Any) -> None:
    """Score the answers again, write one HTML page that works offline, and print its path.

    For a run, and without --out, summary.json is rewritten too, so that the two agree.

    \b
    Examples:
      harness report runs/demo --open
      harness report base.jsonl tuned.jsonl --out report.html
    """
    from harness.experiment.judging import PAGE, write_results
    from harness.report.page import write_page

    paths = arguments["paths"]
    protect_files({"page": out or (paths[0] if len(paths) == 1 and paths[0].is_dir() else Path()) / PAGE}, arguments)
    comparison = load_comparison(**arguments)
    if not comparison.paired:
        raise HarnessError("These runs answered different cases, so they share no page. Use `harness compare`.")
    if comparison.run and not out:
        write_results(comparison, comparison.run.folder)
        out = comparison.run.folder / PAGE
    else:
        out = out or Path(PAGE)
        write_page(comparison, out)
    click.echo(out)
    if show:
        click.launch(str(out))
