"""The data behind the page's case browser."""

import base64
import gzip
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from harness.data.case import Case
from harness.data.score import task_of
from harness.files import digest
from harness.scoring import KINDS, OFF_TASK, OUTCOMES, Score
from harness.stats.comparison import Comparison
from harness.stats.tally import Answer, CaseResult, JudgedArm, is_graded, topic_of

BLOCK = 2_000
"""Cases that are packed together. A browser limits the length of one string, so there is no single block."""
PLAIN = 500_000
"""Characters up to which a block stays plain JSON, which `grep` can search."""
FILTERED = frozenset(("any", "unusable", *OUTCOMES, *KINDS, *(f"off-task:{reason}" for reason in OFF_TASK)))
_MARKER_LINE = re.compile(r"^\[[^]\n]*]$\n?", re.MULTILINE)


def address(**filters: str) -> str:
    """The link to the cases that pass these filters, which are named as the fields of the browser's form."""
    return f"#cases?{urlencode(filters)}"


def browser_data(comparison: Comparison) -> dict[str, Any]:
    names = list(comparison.arms)
    return {
        "arms": [_arm(comparison, arm) for arm in comparison.arms.values()],
        "pairs": [[names.index(pair.base.name), names.index(pair.tuned.name)] for pair in comparison.pairs],
        "kinds": {kind: {"group": info.group, "label": info.label} for kind, info in KINDS.items()},
        "labels": comparison.labels.rows if comparison.labels else [],
        # Marks are kept under this key, so they outlive the page and never reach other cases with the same ids.
        "key": digest(sorted(digest(each.case.id, each.case.evidence) for each in comparison.candidate.results)),
        "blocks": list(_blocks(comparison)),
    }


def _arm(comparison: Comparison, arm: JudgedArm) -> dict[str, Any]:
    """Each seed has its name in a label, and the words before and after an id in `harness explain`."""
    run, seeds = comparison.run, []
    for seed, file in enumerate(arm.record.files):
        place, flags = (run.folder if run else Path()) / file, list(comparison.flags)
        if run and seed == 0:
            place, flags = run.folder, ["--arm", arm.name, *flags]
        name = Path(file).stem if seed else arm.name
        seeds.append({"name": name, "place": shlex.quote(str(place.absolute())), "flags": shlex.join(flags)})
    return {"name": arm.name, "seeds": seeds, "templates": {each.text: each.ids for each in arm.templates}}


def _blocks(comparison: Comparison) -> Iterator[list[dict[str, Any]] | str]:
    """The cases in order. A large block is JSON under gzip and base64."""
    size = len(comparison.candidate.results)
    for start in range(0, size, BLOCK):
        cases = [_case(comparison, at) for at in range(start, min(start + BLOCK, size))]
        text = json.dumps(cases, ensure_ascii=False, separators=(",", ":"))
        yield cases if len(text) <= PLAIN else base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _case(comparison: Comparison, at: int) -> dict[str, Any]:
    result = comparison.candidate.results[at]
    case, folds = result.case, (arm.results[at].case.fold for arm in comparison.arms.values())
    shared = {"evidence": case.evidence, "prompt": _prompt(case)}
    return shared | {
        "id": case.id,
        "topic": topic_of(case),
        "split": case.split or "unlabelled",
        "fold": next((str(fold) for fold in folds if fold is not None), None),
        "condition": result.condition,
        "graded": is_graded(case),
        "repeats": comparison.candidate.units.repeats.get(case.id),
        "request": _MARKER_LINE.sub("", task_of(case).request).strip(),
        "reference": case.reference,
        "arms": [_result(comparison, arm, at, shared) for arm in comparison.arms.values()],
    }


def _prompt(case: Case) -> str:
    prompt = "\n\n".join(f"{message['role']}: {message['content']}" for message in case.messages)
    return prompt.replace(case.evidence, "⟨the evidence⟩") if len(case.evidence) > 200 else prompt


def _result(comparison: Comparison, arm: JudgedArm, at: int, shared: dict[str, str]) -> dict[str, Any]:
    """The shares have the labels' corrections. The answers have the scorer's own findings, with the labels beside."""
    result: CaseResult = arm.results[at]
    labels = comparison.labels.notes if comparison.labels else {}
    answers = []
    for seed, answer in enumerate((comparison.uncorrected or comparison).arms[arm.name].results[at].answers):
        own = {"evidence": answer.case.evidence, "prompt": _prompt(answer.case)}
        differing = {key: text for key, text in own.items() if text != shared[key]}
        label = labels.get((arm.name, seed, result.case.id))
        answers.append(_answer(answer) | differing | ({"label": label} if label else {}))
    return {
        "shares": {metric: share for metric, share in result.shares.items() if metric in FILTERED},
        "notes": [
            note for section in comparison.sections for note in section.notes.get((arm.name, result.case.id), ())
        ],
        "answers": answers,
    }


def _answer(answer: Answer) -> dict[str, Any]:
    text, coverage = answer.case.output or "", answer.score.coverage
    return {"text": text, "hash": digest(text), "coverage": coverage, "checks": list(_checks(answer.score))}


def _checks(score: Score) -> Iterator[Sequence[Any]]:
    """Each as (start, end, kind, reason, source). What is held against the whole answer has an empty span."""
    for check in score.checks:
        if check.kind or check.subject != "form":
            source = check.source and (check.source.start, check.source.end)
            yield check.start, check.end, check.kind, check.reason, source
    if score.labelled_faulty:
        yield 0, 0, "any", "a label says so", None
    if score.lapses:
        yield (
            0,
            0,
            "off-task",
            f"among the answers that {', or '.join(OFF_TASK[each].description for each in score.lapses)}",
            None,
        )
