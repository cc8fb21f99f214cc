"""harness score"""

import json
from pathlib import Path

import click

from harness.cli.options import CASES, column_option, marker_option, vocabulary_option


@click.command("score")
@click.argument("file", type=CASES)
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each case.")
@column_option
@marker_option
@vocabulary_option
def command(
    file: Path, as_json: bool, columns: dict[str, str], markers: tuple[str, ...], vocabularies: tuple[Path, ...]
) -> None:
    """Check each answer's numbers, dates, claims and citations against its evidence.

    FILE holds rows with evidence and an `output`, such as a run's ARM.jsonl; - is standard input.

    \b
    Example:
      harness score answers.jsonl
      harness score runs/demo/tuned.jsonl --json
    """
    from harness.data.judging import score_case, vocabulary_for
    from harness.data.reader import read_cases
    from harness.report.explain import show_scores

    vocabulary = vocabulary_for(file, vocabularies)
    scored = ((case, score_case(case, vocabulary)) for case in read_cases(file, columns, markers))
    if as_json:
        for case, score in scored:
            click.echo(json.dumps({"id": case.id, **score.to_json()}, ensure_ascii=False).translate(_LINE_BREAKS))
    else:
        show_scores(scored)


_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}
"""JSON allows these as they are, but terminals and line readers act on them."""
