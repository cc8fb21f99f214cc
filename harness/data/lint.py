"""Run the scorer over training targets, to catch data that teaches fabrication before it is trained on."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from harness.data.case import Case
from harness.data.problems import about, name_places
from harness.data.rows.shapes import field_value
from harness.data.score import score_case
from harness.errors import HarnessError
from harness.intervals import wilson
from harness.scoring import FAULTS, Check, Score, Vocabulary, find_templates
from harness.wording import counted

if TYPE_CHECKING:
    from harness.data.settings import DataSettings

TOLERATED = 0.05
"""The share of grounded targets with unsupported numbers above which training stops."""
DECLARE = 'with --ungrounded, with {path = "FILE", grounded = false} in the recipe, or with "grounded": false in a row'

_BARE_NUMBER = re.compile(r"[\s(~≈+−$€£¥₩-]*(?:[A-Z]{3} ?)?\d[\d,. ]{0,30}[^\d\n]{0,20}")
_QUESTION = re.compile(r"[^\n?？]{1,300}[?？]")
_FULL_STOP = re.compile(r"\w\w[.!] +[A-Z가-힣]")


@dataclass(frozen=True, slots=True)
class Linted:
    """A row, and what the scorer found in its target."""

    case: Case
    score: Score

    @property
    def findings(self) -> tuple[Check, ...]:
        return self.score.findings

    @property
    def faults(self) -> list[Check]:
        return [finding for finding in self.findings if finding.kind in FAULTS]

    @property
    def invents_numbers(self) -> bool:
        return any(fault.subject in ("number", "date") for fault in self.faults)

    @property
    def is_empty(self) -> bool:
        return not (self.case.target or "").strip()


def lint_case(case: Case, vocabulary: Vocabulary | None = None) -> Linted:
    """Judge a row's target. Where it is declared ungrounded, only its form is judged."""
    return Linted(case, score_case(replace(case, output=case.target or "", reference=None), vocabulary))


def inventing(rows: Iterable[Linted]) -> tuple[int, int]:
    """How many grounded targets state unsupported numbers, and how many grounded targets there are."""
    grounded = [row for row in rows if row.case.grounded and not row.is_empty]
    return sum(row.invents_numbers for row in grounded), len(grounded)


def surely_too_many(count: int, total: int) -> bool:
    """Whether the lower 95% Wilson bound of the share is over the limit."""
    return total > 0 and wilson(count, total).low > TOLERATED


def recurring(rows: Sequence[Linted], each: int) -> list[tuple[str, list[Case]]]:
    """The unsupported values and phrases that most targets state, with their rows: up to `each` of a kind."""
    faulty = {row.case.id: row for row in rows if row.faults}
    kinds = {fault.reading: fault.kind for row in faulty.values() for fault in row.faults}
    by_kind: dict[str | None, list[tuple[str, list[Case]]]] = {kind: [] for kind in (*FAULTS, None)}
    for template in find_templates(((name, row.case.evidence, row.score) for name, row in faulty.items()), share=0):
        by_kind[kinds.get(template.reading)].append((template.text, [faulty[name].case for name in template.ids]))
    return [entry for entries in by_kind.values() for entry in entries[:each]]


def advice(rows: Sequence[Linted]) -> list[str]:
    """What the set as a whole lacks or should declare."""
    grounded = [row for row in rows if row.case.grounded and not row.is_empty]
    calculations = [row for row in grounded if _BARE_NUMBER.fullmatch((row.case.target or "").strip())]
    questions = [row for row in grounded if _is_only_a_question(row.case)]
    sentences = []
    for found, kind, sign in (
        (calculations, "calculations", "The target is a bare number"),
        (questions, "knowledge questions", "The input is only a question"),
    ):
        if found:
            sentences.append(
                f"{sign} in {counted(len(found), 'row')} ({name_places([row.case.place for row in found], 3)}). "
                f"If these are {kind}, whose answers are not meant to stand in the input, declare that {DECLARE}."
            )
    if len(grounded) > len(calculations) and all(row.score.condition == "S1" for row in grounded):
        sentences.append(
            "No S0 examples: the evidence of every row holds a quantity, so nothing shows when to give no number. "
            "Add rows whose evidence has none, and whose target gives none."
        )
    return sentences


def _is_only_a_question(case: Case) -> bool:
    asked = [message["content"] for message in case.messages if message["role"] == "user"]
    text = (asked[0] if len(asked) == 1 and case.evidence.endswith(asked[0]) else case.evidence).strip()
    return bool(_QUESTION.fullmatch(text)) and not _FULL_STOP.search(text)


def losses(before: Sequence[Case], after: Sequence[Case], by: Sequence[str] = ()) -> list[str]:
    """Warn of each topic, subtask or other class of rows that is gone, or all but gone."""
    sentences = []
    for name in dict.fromkeys(("topic", "task", "subtask", *by)):
        had, has = (Counter(str(field_value(case, name) or "") for case in cases) for cases in (before, after))
        gone = [repr(value) for value in had if value and not has[value]]
        if gone:
            more = f" and {len(gone) - 10:,} more" if len(gone) > 10 else ""
            sentences.append(f"No row is left of the {name} {', '.join(gone[:10])}{more}: the model will not learn it.")
        sentences += [
            f"The {name} {value!r} is all but gone: {has[value]:,} of its {count:,} rows are left."
            for value, count in had.items()
            if value and 0 < has[value] <= count / 10
        ]
    return sentences


def screen(
    cases: Sequence[Case], data: "DataSettings", vocabulary: Vocabulary | None = None
) -> tuple[list[Case], list[str]]:
    """The check before training: the rows to train on, and what to tell the user. Raises where training should stop."""
    rows = [lint_case(case, vocabulary) for case in cases]
    if data.unsupported == "stop" and surely_too_many(*inventing(rows)):
        raise HarnessError(_case_against(rows))
    notices = advice(rows)
    if empty := [row.case for row in rows if row.is_empty]:
        notices.append(about("Not trained on, for having no target", empty))
    if faulty := [row.case for row in rows if row.faults]:
        done = "Dropped, for stating" if data.unsupported == "drop" else "Trained on, though the target states"
        notices.append(about(f"{done} what the evidence lacks (see `harness lint`)", faulty))
    kept = [row.case for row in rows if not (row.is_empty or (row.faults and data.unsupported == "drop"))]
    if cases and not kept:
        raise HarnessError("\n".join([*notices, "No row is left to train on. Give rows whose targets are supported."]))
    notices += losses(cases, kept) if len(kept) < len(cases) else []
    return kept, notices


def _case_against(rows: Sequence[Linted]) -> str:
    count, total = inventing(rows)
    lines = [
        f"Stopped before training: {count:,} of {total:,} targets ({count / total:.0%}) state numbers that their "
        "evidence lacks, which teaches a model to invent them."
    ]
    for row in [row for row in rows if row.invents_numbers][:3]:
        lines.append(f"  {row.case.place}: {', '.join(repr(fault.text) for fault in row.faults[:4])}")
    if templates := recurring(rows, 2)[:4]:
        named = ", ".join(f"{text!r} ({counted(len(cases), 'row')})" for text, cases in templates)
        lines.append(f"Most likely to become templates: {named}.")
    lines += advice(rows)
    lines += [
        "`harness lint` shows every finding. Two ways on, as a flag or under [data]:",
        '  --unsupported drop   unsupported = "drop"   train without those rows',
        '  --unsupported keep   unsupported = "keep"   train on them knowingly',
    ]
    return "\n".join(lines)
