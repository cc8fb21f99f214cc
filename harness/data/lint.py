"""Run the scorer over training targets, to catch data that teaches fabrication before it is trained on."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

from harness.data.case import Case
from harness.data.problems import about, name_places
from harness.data.rows.conversations import each_turn
from harness.data.rows.shapes import field_value
from harness.data.splits.leaks import find_leaks
from harness.data.splits.similar import NearIndex, plain, plain_prompt
from harness.data.trimming import Removal, score_target, trim
from harness.errors import HarnessError
from harness.intervals import wilson
from harness.scoring import FAULTS, Check, Score, Vocabulary, find_templates
from harness.wording import counted

if TYPE_CHECKING:
    from harness.data.settings import DataSettings

TOLERATED = 0.05
"""The share of grounded targets with unsupported numbers above which `--gate` fails, and "stop" stops."""
FEWEST_LEFT = 8
"""Where trimming drops most of the rows, training goes on only with this many or more."""
DECLARE = 'with --ungrounded, with {path = "FILE", grounded = false} in the recipe, or with "grounded": false in a row'

_KEEP = "To train on the rows as they are, knowingly, use --unsupported keep."
_WAYS_ON = (
    '  --unsupported trim   unsupported = "trim"   train without the unsupported sentences',
    '  --unsupported drop   unsupported = "drop"   train without those rows',
    '  --unsupported keep   unsupported = "keep"   train on them knowingly',
)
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
        return not self.case.has_target


def lint_case(case: Case, vocabulary: Vocabulary | None = None) -> Linted:
    score = score_target(case, vocabulary)
    only_calls = case.tool_calls and not (case.target or "").strip()
    return Linted(case, replace(score, checks=()) if only_calls else score)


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
    questions = [row for row in grounded if _is_only_a_question(row.case) and not row.case.tool_calls]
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
            "No S0 examples (rows whose evidence holds no quantity), so nothing shows the model when to give no "
            "number. Add a few whose target gives none."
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


class Screened(NamedTuple):
    cases: list[Case]
    """The rows to train on, trimmed where they had to be."""
    notices: list[str]
    removed: list[Removal]


def screen(cases: Sequence[Case], data: "DataSettings", vocabulary: Vocabulary | None = None) -> Screened:
    """The check before training, which does as `data.unsupported` says. Raises where training should stop."""
    cases = each_turn(cases)
    rows = [lint_case(case, vocabulary) for case in cases]
    if data.unsupported == "stop" and surely_too_many(*inventing(rows)):
        raise HarnessError(_case_against(rows))
    notices = advice(rows)
    if empty := [row.case for row in rows if row.is_empty]:
        notices.append(about("Not trained on, for having no target", empty))
    removed = removals(rows, data.unsupported, vocabulary)
    notices += describe_removals(removed)
    if not removed and (faulty := [row.case for row in rows if row.faults]):
        notices.append(
            about("Trained on, though the target states what the evidence lacks (see `harness lint`)", faulty)
        )
    kept = remaining(rows, removed)
    if cases and not kept:
        notices.append("No row is left to train on. Give rows whose targets are supported.")
        raise HarnessError("\n".join([*notices, *_examples(rows), *[_KEEP] * bool(removed)]))
    if data.unsupported == "trim" and too_little_left(rows, removed):
        notices.append(f"Stopped before training: only {len(kept):,} of {len(rows):,} rows are left. Mend the targets.")
        raise HarnessError("\n".join([*notices, *_examples(rows), _KEEP]))
    notices += losses(cases, kept) if len(kept) < len(cases) else []
    return Screened(kept, notices, removed)


def removals(rows: Iterable[Linted], policy: str, vocabulary: Vocabulary | None = None) -> list[Removal]:
    """What the policy takes out of the rows. Only "trim" and "drop" take anything."""
    faulty = [row for row in rows if row.faults]
    if policy == "trim":
        return [trim(row.case, row.score, vocabulary) for row in faulty]
    why = "the target states what the evidence lacks"
    return [Removal(row.case, tuple(row.faults), why_dropped=why) for row in faulty if policy == "drop"]


def remaining(rows: Iterable[Linted], removed: Iterable[Removal]) -> list[Case]:
    """The rows that have a target after the removals, each as it then stands."""
    changed = {id(removal.case): removal.trimmed for removal in removed}
    return [case for row in rows if not row.is_empty and (case := changed.get(id(row.case), row.case))]


def too_little_left(rows: Sequence[Linted], removed: Sequence[Removal]) -> bool:
    """Whether the removals took most of the rows, and left too few to learn from."""
    left = len(remaining(rows, removed))
    return left < FEWEST_LEFT and left < sum(not removal.trimmed for removal in removed)


def describe_removals(removed: Sequence[Removal]) -> list[str]:
    notices = []
    if trimmed := [removal for removal in removed if removal.trimmed]:
        sentences = counted(sum(len(removal.sentences) for removal in trimmed), "unsupported sentence")
        notices.append(about(f"Trimmed, by {sentences} in all", [removal.case for removal in trimmed]))
    if dropped := [removal for removal in removed if not removal.trimmed]:
        notice = about("Dropped, for stating what the evidence lacks (see `harness lint`)", [r.case for r in dropped])
        whys = Counter(removal.why_dropped for removal in dropped if removal.sentences).most_common()
        notices.append(notice + "".join(f" In {count:,}, {why}." for why, count in whys))
    return notices


def _examples(rows: Sequence[Linted]) -> list[str]:
    faulty = [row for row in rows if row.faults][:3]
    return [f"  {row.case.place}: {', '.join(repr(fault.text) for fault in row.faults[:4])}" for row in faulty]


def _case_against(rows: Sequence[Linted]) -> str:
    count, total = inventing(rows)
    lines = [
        f"Stopped before training: {count:,} of {total:,} targets ({count / total:.0%}) state numbers that their "
        "evidence lacks, which teaches a model to invent them."
    ]
    lines += _examples([row for row in rows if row.invents_numbers])
    if templates := recurring(rows, 2)[:4]:
        named = ", ".join(f"{text!r} ({counted(len(cases), 'row')})" for text, cases in templates)
        lines.append(f"Most likely to become templates: {named}.")
    lines += advice(rows)
    return "\n".join([*lines, "`harness lint` shows every finding. Ways on, as a flag or under [data]:", *_WAYS_ON])


@dataclass(frozen=True, slots=True)
class Remark:
    case: Case
    kind: Literal["duplicate", "near-duplicate", "overlap", "too-long"]
    reason: str


def duplicates(cases: Sequence[Case]) -> Iterator[Remark]:
    """Rows whose prompt and target repeat an earlier row's, or nearly."""
    firsts: dict[str, Case] = {}
    similar: NearIndex[Case] = NearIndex()
    for case in cases:
        asked = plain("\n".join(message["content"] for message in case.messages if message["role"] != "system"))
        text = f"{asked} {plain(case.target or '')}"
        if (first := firsts.setdefault(text, case)) is not case:
            yield Remark(case, "duplicate", f"is the same as {first.place}")
        elif other := similar.find(text):
            yield Remark(case, "near-duplicate", f"is nearly the same as {other.place}")
        else:
            similar.add(text, case)


def overlaps(cases: Sequence[Case], evaluation: Sequence[Case]) -> Iterator[Remark]:
    """Rows that give away an evaluation case. A `seen` case may share topic and notes, but not its prompt."""
    unseen = [case for case in evaluation if case.split == "unseen"]
    unlabelled = [case for case in evaluation if case.split is None]
    leaks = [*find_leaks(cases, unlabelled, near=True, by_topic=False), *find_leaks(cases, unseen, near=True)]
    reasons = {leak.row.id: str(leak) for leak in leaks}
    prompts = {plain_prompt(case): case for case in evaluation}
    for case in cases if evaluation else ():
        if twin := prompts.get(plain_prompt(case)):
            yield Remark(case, "overlap", f"has the prompt of {twin.id!r} ({twin.place})")
        elif case.id in reasons:
            yield Remark(case, "overlap", reasons[case.id])
