"""harness explain"""

import difflib
from collections.abc import Iterable
from pathlib import Path

import click

from harness.cli.options import CASES, column_option, marker_option, vocabulary_option
from harness.data.case import Case
from harness.errors import HarnessError


@click.command("explain")
@click.argument("place", metavar="[RUN_OR_FILE]", type=CASES, required=False)
@click.argument("name", metavar="[ID]", required=False)
@click.option("--arm", help="Of a run, show only this arm's answer.")
@click.option("--source", metavar="TEXT", help="Evidence, or a whole prompt, in place of a stored case.")
@click.option("--output", metavar="TEXT", help="The answer to judge against --source.")
@column_option
@marker_option
@vocabulary_option
def command(
    place: Path | None,
    name: str | None,
    arm: str | None,
    source: str | None,
    output: str | None,
    columns: dict[str, str],
    markers: tuple[str, ...],
    vocabularies: tuple[Path, ...],
) -> None:
    """Show why one answer passed or was flagged.

    Prints the evidence as it was parsed, then every number, date, claim and citation with its reading, the rule that
    decided, and the source that supports it or the nearest that does not.

    \b
    Example:
      harness explain runs/demo api-quality-1 --arm tuned
      harness explain answers.jsonl row-12
      harness explain --source "Sales were 3,827 million." --output "Sales were 3.9 billion."
    """
    from harness.data.rows.reader import read_cases
    from harness.data.rows.shapes import case_from_row
    from harness.data.score import answer_files, score_case, vocabulary_for
    from harness.report.explain import show_answer, show_prompt
    from harness.scoring import load_vocabulary

    answers: list[tuple[str | None, Case]]
    if place and name is not None and source is None and output is None:
        vocabulary = vocabulary_for(place, vocabularies)
        files = answer_files(place, arm)
        answers = [(title, _find(read_cases(file, columns, markers), name, file)) for title, file in files]
    elif source is not None and output is not None and not (place or arm):
        vocabulary = load_vocabulary(vocabularies)
        answers = [(None, case_from_row({"source": source, "output": output}, "--source", markers=markers))]
    else:
        raise click.UsageError("Give a run or a file and a case's id, or else both --source and --output.")
    scores = [score_case(case, vocabulary) for _, case in answers]
    shown = None
    for (title, case), score in zip(answers, scores, strict=True):
        if case.evidence != shown:
            show_prompt(case, vocabulary)
            shown = case.evidence
        show_answer(case, score, f"Answer of {title}" if title else "Answer", vocabulary)
    if any(score.faulty for score in scores):
        click.echo("\nIf a unit, synonym or direction was misread, teach it with --vocabulary FILE.", err=True)


def _find(cases: Iterable[Case], name: str, file: Path) -> Case:
    others = []
    for case in cases:
        if case.id == name:
            return case
        others.append(case.id)
    close = difflib.get_close_matches(name, others[:5000], 3)
    remedy = f"Did you mean {' or '.join(map(repr, close))}?" if close else f"The first is {others[0]!r}."
    raise HarnessError(f"{file}: no case has the id {name!r}. {remedy}")
