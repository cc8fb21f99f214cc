"""harness score"""

import json
from pathlib import Path
from typing import Literal

import click

from harness.cli.options import CASES, column_option, marker_option, vocabulary_option


@click.command("score")
@click.argument("file", type=CASES)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each case.")
@click.option(
    "--by",
    type=click.Choice(["day", "week", "month"]),
    help="Report a dated log by period; with --json, as one object.",
)
@click.option(
    "--date-field", metavar="NAME", help="With --by: the dates' column. [default: date, timestamp, created_at...]"
)
@click.option(
    "--flags",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="With --by: users' flags, as `harness audit` labels, to find templates that were missed.",
)
@click.option("--gate", is_flag=True, help="With --by: exit 1 if a period's fault rate jumped significantly.")
@column_option
@marker_option
@vocabulary_option
def command(
    file: Path,
    as_json: bool,
    by: Literal["day", "week", "month"] | None,
    date_field: str | None,
    flags: Path | None,
    gate: bool,
    columns: dict[str, str],
    markers: tuple[str, ...],
    vocabularies: tuple[Path, ...],
) -> None:
    """Check each answer's numbers, dates, claims and citations against its evidence.

    FILE holds rows with evidence and an `output`, such as a run's ARM.jsonl; - is standard input.

    \b
    Example:
      harness score answers.jsonl
      harness score runs/demo/tuned.jsonl --json
      harness score production.jsonl --by week --gate
    """
    if not by and (date_field or flags or gate):
        raise click.UsageError(
            "--date-field, --flags and --gate need --by. For fixed limits, use `harness compare --gate`."
        )
    from harness.data.rows.reader import read_cases
    from harness.data.score import score_cases, vocabulary_for
    from harness.report.explain import show_scores

    vocabulary = vocabulary_for(file, vocabularies)
    scored = score_cases(read_cases(file, columns, markers), vocabulary)
    if by:
        from harness.experiment.studies import monitor

        log = monitor(scored, by, date_field, flags)
        if as_json:
            echo_json(log.to_json())
        else:
            log.show()
        if gate and not log.passed:
            click.echo("Gate failed: a fault rate jumped.", err=True)
            raise SystemExit(1)
    elif as_json:
        for case, score in scored:
            echo_json({"id": case.id, **score.to_json()})
    else:
        show_scores(scored)


def echo_json(value: object) -> None:
    click.echo(json.dumps(value, ensure_ascii=False).translate(_LINE_BREAKS))


_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
"""JSON allows these as they are, but terminals and line verifiers act on them."""
