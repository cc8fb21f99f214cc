"""`harness lint`: find training rows that teach fabrication."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from harness.cli.options import CASES, column_option, marker_option, overwrite_option, vocabulary_option
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.data.case import Case
    from harness.data.splits.duplicates import Remark


@click.command()
@click.argument("data", type=CASES)
@click.option("--by", multiple=True, metavar="FIELD", help="Also show shares by this field, as meta.type. Repeatable.")
@click.option("--ungrounded", is_flag=True, help="Declare the rows calculations or knowledge questions.")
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
    from harness.data import lint
    from harness.data.fixing import fix_rows, write_fixed
    from harness.data.notes.folder import is_notes_folder
    from harness.data.rows.conversations import each_turn
    from harness.data.rows.reader import read_cases
    from harness.data.rows.shapes import part_of
    from harness.data.rows.writing import check_free, part_files
    from harness.data.splits.duplicates import duplicates, overlaps
    from harness.progress import printable, say
    from harness.report.lint import conclusion, describe_lint, json_lines
    from harness.scoring import load_vocabulary
    from harness.wording import counted

    if (restraint and not fix) or (max_length and not model):
        raise click.UsageError("--restraint needs --fix OUT." if restraint else "--max-length needs --model NAME.")
    is_data_folder = data.is_dir() and not is_notes_folder(data)
    if fix:
        check_free(part_files(fix) if is_data_folder else [fix], [data, *evaluation], overwrite)
    records, own_vocabularies = _read(data, columns, markers)
    if ungrounded:
        records = [(replace(case, grounded=False), row) for case, row in records]
    everything = [case for case, _ in records]
    _check_fields(everything, by)
    cases = [case for case in everything if part_of(case) != "test"] or everything
    trained = [case for case in cases if part_of(case) != "valid"]
    held_out = [case for case in everything if part_of(case) == "test" and cases is not everything]
    if held_out:
        say(f"Marked for evaluation, so checked only for overlap with training: {counted(len(held_out), 'row')}.")
    held_out += [case for path in evaluation for case in read_cases(path, _prompt_columns(columns), markers)]
    remarks = [*duplicates(cases), *overlaps(trained, held_out)]
    remarks += _too_long(cases, model, max_length) if model else []
    vocabulary = load_vocabulary([*own_vocabularies, *vocabularies])
    linted = {
        case.id: [lint.lint_case(turn, vocabulary) for turn in each_turn([case])]
        for case in (everything if as_json else cases)
    }
    rows = [row for case in cases for row in linted[case.id]]
    removed = lint.removals(rows, unsupported, vocabulary)
    if as_json:
        for line in json_lines([row for turns in linted.values() for row in turns], remarks):
            click.echo(line.encode())
        say("\n".join([*lint.advice(rows), conclusion(rows, removed)]))
    else:
        click.echo(printable("\n".join(describe_lint(rows, removed, remarks, by, examples))))
    if fix:
        kept, notices = fix_rows(records, rows, removed, remarks, by)
        added = None
        if restraint:
            from harness.synthesis.restraint import restraint_examples

            names = {case.id for case in trained}
            added = restraint_examples([case for case, _ in kept if case.id in names], restraint, vocabulary, seed)
        write_fixed(fix, kept, added, as_folder=is_data_folder)
        extra = "" if added is None else f", and {len(added):,} restraint examples"
        say("\n".join([f"Wrote {fix}: {len(kept):,} of {len(records):,} rows{extra}.", *notices]))
    if gate and lint.surely_too_many(*lint.inventing(rows)):
        raise click.exceptions.Exit(1)


def _read(
    data: Path, columns: dict[str, str], markers: Sequence[str]
) -> tuple[list[tuple["Case", dict[str, Any]]], list[Path]]:
    """The cases with their rows, and the vocabulary files that a recipe names."""
    from harness.data.notes.folder import is_notes_folder
    from harness.data.rows.reader import read_records
    from harness.data.rows.shapes import chat_row
    from harness.progress import say
    from harness.synthesis.requests import make_task

    if is_notes_folder(data):
        builder, notices = make_task(data)
        say("\n".join(notices))
        return [(case, chat_row(case)) for case in builder.cases()], []
    if data.suffix.lower() != ".toml":
        return list(read_records(data, columns, markers)), []
    from harness.data.notes.tasks import is_task, open_task
    from harness.data.rows.sources import read_sources
    from harness.experiment.recipe import load_recipe
    from harness.experiment.studies import row_generators

    if is_task(data):
        return [(case, chat_row(case)) for case in open_task(data).cases()], []
    recipe = load_recipe(data)
    named = recipe.data
    sources = [
        *(named.cases + named.train if named else ()),
        *(s for arm in recipe.arms.values() for s in arm.data or ()),
    ]
    distinct = [source for index, source in enumerate(sources) if source not in sources[:index]]
    cases = read_sources(
        distinct, named.columns if named else {}, recipe.seed, named.markers if named else (), row_generators()
    )
    cases += open_task(named.task).cases() if named and named.task else []
    if not cases:
        raise HarnessError(f"{data}: names no training data. Under [data], give task, cases or train.")
    return [(case, chat_row(case)) for case in cases], recipe.vocabulary


def _prompt_columns(columns: dict[str, str]) -> dict[str, str]:
    """Evaluation files often have no answers, so their columns are not required."""
    from harness.data.rows.shapes import ANSWER_FIELDS

    unused = [column for name, column in columns.items() if name in (*ANSWER_FIELDS, "ignore")]
    return {name: column for name, column in columns.items() if name not in ANSWER_FIELDS} | {
        "ignore": ",".join(unused)
    }


def _check_fields(cases: Sequence["Case"], names: Sequence[str]) -> None:
    from harness.data.rows.shapes import carried_fields, field_value

    for name in names:
        if all(field_value(case, name) is None for case in cases):
            known = ", ".join(dict.fromkeys(key for case in cases for key in carried_fields(case))) or "no others"
            raise HarnessError(f"No row has a field {name!r} to group by. Beside their texts, the rows have: {known}.")


def _too_long(cases: Sequence["Case"], model: str, max_length: int | None) -> list["Remark"]:
    from harness.backends.examples import too_long
    from harness.backends.hub import locate
    from harness.backends.memory import context_of
    from harness.data.splits.duplicates import Remark

    limit = max_length or context_of(locate(model))
    return [
        Remark(case, "too-long", f"has {length:,} tokens, over {limit:,}")
        for case, length in too_long(cases, model, limit)
    ]
