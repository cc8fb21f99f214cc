"""The data behind the page's case browser."""

import shlex
from pathlib import Path
from typing import Any

from harness.scoring.findings import FAULTS, Check
from harness.stats.comparison import Comparison
from harness.stats.tally import Answer, CaseResult, JudgedArm, is_graded, topic_of


def browser_data(comparison: Comparison) -> dict[str, Any]:
    names = list(comparison.arms)
    arms = comparison.arms.values()
    return {
        "arms": names,
        "faults": FAULTS,
        "views": [[names.index(p.base.name), names.index(p.tuned.name)] for p in comparison.pairs] or [[0]],
        "templates": [[template.ids for template in arm.templates] for arm in arms],
        "cases": [
            _case(results[0]) | {"arms": [_outcome(comparison, *each) for each in zip(arms, results, strict=True)]}
            for results in zip(*(arm.results for arm in arms), strict=True)
        ],
    }


def _case(result: CaseResult) -> dict[str, Any]:
    case = result.case
    prompt = "\n\n".join(f"{message['role']}: {message['content']}" for message in case.messages)
    return {
        "id": case.id,
        "topic": topic_of(case),
        "split": case.split or "unlabelled",
        "condition": result.condition,
        "graded": is_graded(case),
        "evidence": case.evidence,
        "prompt": prompt.replace(case.evidence, "⟨the evidence⟩") if len(case.evidence) > 200 else prompt,
        "reference": case.reference,
    }


def _outcome(comparison: Comparison, arm: JudgedArm, result: CaseResult) -> dict[str, Any]:
    key = arm.name, result.case.id
    return {
        "shares": result.shares,
        "notes": [note for section in comparison.sections for note in section.notes.get(key, ())],
        "answers": [
            _answer(answer, _explain(comparison, arm, seed, answer)) for seed, answer in enumerate(result.answers)
        ],
    }


def _answer(answer: Answer, command: str) -> dict[str, Any]:
    checks = [_check(check) for check in answer.score.checks if check.kind or check.subject != "form"]
    return {"text": answer.case.output, "coverage": answer.score.coverage, "checks": checks, "command": command}


def _check(check: Check) -> list[Any]:
    """A list, not an object: there are tens of thousands, and the names would double the page."""
    return [check.start, check.end, check.kind, check.reason, check.source and [check.source.start, check.source.end]]


def _explain(comparison: Comparison, arm: JudgedArm, seed: int, answer: Answer) -> str:
    """The command that shows this answer's checks, from any folder of the machine that made the page."""
    run, flags = comparison.run, list(comparison.flags)
    if run and seed == 0:
        place, flags = run.folder, ["--arm", arm.name, *flags]
    else:
        place = (run.folder if run else Path()) / arm.record.files[seed]
    target = [str(place.absolute()), answer.case.id]
    words = [*flags, "--", *target] if answer.case.id.startswith("-") else [*target, *flags]
    return shlex.join(["harness", "explain", *words])
