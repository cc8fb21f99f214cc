"""Check a training set, for `harness.lint` and `harness lint` alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from harness.data.case import Case
from harness.data.fixing import fix_rows
from harness.data.lint import (
    Linted,
    Remark,
    advice,
    duplicates,
    inventing,
    lint_case,
    overlaps,
    removals,
    surely_too_many,
)
from harness.data.notes.folder import is_notes_folder
from harness.data.rows.conversations import each_turn
from harness.data.rows.fields import ANSWER_FIELDS
from harness.data.rows.reader import read_cases, read_records
from harness.data.rows.shapes import carried_fields, chat_row, field_value, part_of
from harness.data.rows.tables import InMemory
from harness.data.trimming import Removal
from harness.errors import HarnessError
from harness.notebook import notebook_view
from harness.progress import printable, say
from harness.report.lint import conclusion, describe_lint, lint_records
from harness.scoring import Vocabulary, load_vocabulary
from harness.wording import counted


@dataclass(frozen=True, repr=False)
class Lint:
    """What is wrong with a training set. `print` gives the command's report."""

    rows: Sequence[Linted]
    """Each target that is not marked for evaluation. A conversation has one for each turn that is learned."""
    removed: Sequence[Removal]
    """What training would trim or drop."""
    remarks: Sequence[Remark]
    """Duplicates, overlap with the evaluation data, and rows that are too long."""
    records: Sequence[tuple[Case, dict[str, Any]]]
    """Every case, with its row as it was given."""
    trained: frozenset[str]
    """The ids of the cases that are for neither validation nor evaluation."""
    vocabulary: Vocabulary
    by: Sequence[str] = ()

    @property
    def faulty(self) -> list[Linted]:
        return [row for row in self.rows if row.faults]

    @property
    def passed(self) -> bool:
        """False where surely over 5% of the targets invent numbers."""
        return not surely_too_many(*inventing(self.rows))

    @property
    def advice(self) -> list[str]:
        return advice(self.rows)

    @property
    def conclusion(self) -> str:
        return conclusion(self.rows, self.removed)

    def fixed(self) -> list[dict[str, Any]] | dict[str, list[dict[str, Any]]]:
        """The rows in their own shape, without what is faulty. Splits that came apart stay apart, in a dict."""
        kept, notices = fix_rows(self.records, self.rows, self.removed, self.remarks, self.by)
        for notice in notices:
            say(notice)
        if len({case.origin.rpartition(":")[0] for case, _ in self.records if case.part}) < 2:
            return [dict(row) for _, row in kept]
        parts = dict.fromkeys(case.part or "train" for case, _ in self.records)
        return {part: [dict(row) for case, row in kept if (case.part or "train") == part] for part in parts}

    def to_records(self) -> list[dict[str, Any]]:
        """A record for each target, those marked for evaluation too."""
        known = {row.case.id: row for row in self.rows}
        turns = (turn for case, _ in self.records for turn in each_turn([case]))
        return list(lint_records([known.get(t.id) or lint_case(t, self.vocabulary) for t in turns], self.remarks))

    def _headline(self) -> str:
        return f"{counted(len(self.rows), 'row')}, {len(self.faulty):,} faulty, {counted(len(self.remarks), 'remark')}"

    def __repr__(self) -> str:
        return f"<Lint: {self._headline()}>"

    def __str__(self) -> str:
        return printable("\n".join(describe_lint(self.rows, self.removed, self.remarks, self.by, examples=5)))

    def _repr_html_(self) -> str:
        found = [(row.case.id, f.kind, f.text, f.reason) for row in self.rows for f in row.findings]
        found += [(remark.case.id, remark.kind, "", remark.reason) for remark in self.remarks]
        return notebook_view(self._headline(), [*self.advice, self.conclusion], ("id", "kind", "text", "reason"), found)


def lint_data(
    data: Path | InMemory,
    *,
    evaluation: Sequence[Path | InMemory],
    by: Sequence[str],
    ungrounded: bool,
    unsupported: str,
    model: str | None,
    max_length: int | None,
    columns: Mapping[str, str],
    markers: Sequence[str],
    vocabularies: Sequence[Path],
) -> Lint:
    """Check the targets of rows, a folder of notes, a task or a recipe."""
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
    rows = [lint_case(turn, vocabulary) for case in cases for turn in each_turn([case])]
    removed = removals(rows, unsupported, vocabulary)
    return Lint(rows, removed, remarks, records, frozenset(case.id for case in trained), vocabulary, by)


def _read(
    data: Path | InMemory, columns: Mapping[str, str], markers: Sequence[str]
) -> tuple[list[tuple[Case, dict[str, Any]]], list[Path]]:
    """The cases with their rows, and the vocabulary files that a recipe names."""
    if isinstance(data, Path) and is_notes_folder(data):
        from harness.synthesis.requests import make_task

        builder, notices = make_task(data)
        say("\n".join(notices))
        return [(case, chat_row(case)) for case in builder.cases()], []
    if isinstance(data, InMemory) or data.suffix.lower() != ".toml":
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


def _prompt_columns(columns: Mapping[str, str]) -> dict[str, str]:
    """Evaluation files often have no answers, so their columns are not required."""
    unused = [column for name, column in columns.items() if name in (*ANSWER_FIELDS, "ignore")]
    return {name: column for name, column in columns.items() if name not in ANSWER_FIELDS} | {
        "ignore": ",".join(unused)
    }


def _check_fields(cases: Sequence[Case], names: Sequence[str]) -> None:
    for name in names:
        if all(field_value(case, name) is None for case in cases):
            known = ", ".join(dict.fromkeys(key for case in cases for key in carried_fields(case))) or "no others"
            raise HarnessError(f"No row has a field {name!r} to group by. Beside their texts, the rows have: {known}.")


def _too_long(cases: Sequence[Case], model: str, max_length: int | None) -> list[Remark]:
    from harness.backends.examples import too_long
    from harness.backends.hub import locate
    from harness.backends.memory import context_of

    limit = max_length or context_of(locate(model))
    return [
        Remark(case, "too-long", f"has {length:,} tokens, over {limit:,}")
        for case, length in too_long(cases, model, limit)
    ]
