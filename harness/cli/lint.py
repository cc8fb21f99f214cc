"""`harness lint`: find training rows that teach fabrication."""

import json
from pathlib import Path

import click

from harness.cli.options import (
    CASES,
    column_option,
    marker_option,
    overwrite_option,
    ungrounded_option,
    vocabulary_option,
)


@click.command()
@click.argument("data", type=CASES)
@click.option("--by", multiple=True, metavar="FIELD", help="Also show shares by this field, as meta.type. Repeatable.")
@ungrounded_option
@click.option(
    "--eval", "evaluation", multiple=True, type=CASES, metavar="FILE", help="Look for overlap with these cases."
)
@click.option("--model", metavar="NAME", help="Look for rows too long for this model, with its tokenizer.")
@click.option(
    "--max-length", type=click.IntRange(min=1), metavar="N", help="The limit in tokens.  [default: the model's]"
)
@click.option("--examples", type=click.IntRange(min=0), default=5, show_default=True, metavar="N", help="Rows to show.")
@click.option("--fix", type=click.Path(path_type=Path), metavar="OUT", help="Write a copy without what is faulty.")
@click.option(
    "--unsupported",
    type=click.Choice(["trim", "drop"]),
    default="trim",
    show_default=True,
    help="Whether --fix removes the unsupported sentences, or their whole rows.",
)
@click.option(
    "--restraint",
    multiple=True,
    type=click.Choice(["withhold", "change"]),
    help="With --fix, add copies of clean rows with a figure withheld, or with the figures changed. Repeatable.",
)
@click.option("--seed", type=int, default=0, show_default=True, metavar="N", help="Seeds the restraint examples.")
@click.option("--gate", is_flag=True, help="Exit with 1 where surely over 5% of the targets invent numbers.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each row.")
@column_option
@marker_option
@vocabulary_option
@overwrite_option
def command(
    data: Path,
    by: tuple[str, ...],
    ungrounded: bool,
    evaluation: tuple[Path, ...],
    model: str | None,
    max_length: int | None,
    examples: int,
    fix: Path | None,
    unsupported: str,
    restraint: tuple[str, ...],
    seed: int,
    gate: bool,
    as_json: bool,
    columns: dict[str, str],
    markers: tuple[str, ...],
    vocabularies: tuple[Path, ...],
    overwrite: bool,
) -> None:
    """Check the training targets in DATA against their evidence.

    DATA is JSONL, JSON, CSV, TSV, an mlx-lm data folder, a folder of notes, a task, a recipe, or - for standard
    input. Duplicates, empty targets and a lack of rows without figures are reported too.

    \b
    Example:
      harness lint train.jsonl --by subtask --fix clean.jsonl
    """
    from harness.api.lint import lint_data
    from harness.data.fixing import fix_rows, write_fixed
    from harness.data.notes.folder import is_notes_folder
    from harness.data.rows.writing import check_free, part_files
    from harness.progress import printable, say
    from harness.report.lint import describe_lint

    if (restraint and not fix) or (max_length and not model):
        raise click.UsageError("--restraint needs --fix OUT." if restraint else "--max-length needs --model NAME.")
    is_data_folder = data.is_dir() and not is_notes_folder(data)
    if fix:
        check_free(part_files(fix) if is_data_folder else [fix], [data, *evaluation], overwrite)
    lint = lint_data(
        data,
        evaluation=evaluation,
        by=by,
        ungrounded=ungrounded,
        unsupported=unsupported,
        model=model,
        max_length=max_length,
        columns=columns,
        markers=markers,
        vocabularies=vocabularies,
    )
    if as_json:
        for record in lint.to_records():
            click.echo(json.dumps(record, ensure_ascii=False).encode())
        say("\n".join([*lint.advice, lint.conclusion]))
    else:
        click.echo(printable("\n".join(describe_lint(lint.rows, lint.removed, lint.remarks, by, examples))))
    if fix:
        kept, notices = fix_rows(lint.records, lint.rows, lint.removed, lint.remarks, by)
        added = None
        if restraint:
            from harness.synthesis.restraint import restraint_examples

            clean = [case for case, _ in kept if case.id in lint.trained]
            added = restraint_examples(clean, restraint, lint.vocabulary, seed)
        write_fixed(fix, kept, added, as_folder=is_data_folder)
        extra = "" if added is None else f", and {len(added):,} restraint examples"
        say("\n".join([f"Wrote {fix}: {len(kept):,} of {len(lint.records):,} rows{extra}.", *notices]))
    if gate and not lint.passed:
        raise click.exceptions.Exit(1)
