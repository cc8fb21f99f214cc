"""Let people's labels overrule the scorer."""

import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness.audit.labels import Label
from harness.files import digest
from harness.scoring import FAULTS, FORM, KINDS, Check, Score
from harness.stats.corrections import FEWEST_LABELS, Corrections, prediction_powered
from harness.stats.tally import Answer, JudgedArm, case_result, is_graded


def overrule(arms: Mapping[str, JudgedArm], labels: Sequence[Label]) -> tuple[dict[str, JudgedArm], Corrections]:
    """The arms with each labelled answer scored as its label says, and an account of what that changed."""
    by_id = defaultdict(list)
    for label in labels:
        by_id[label.id].append(label)
    corrected, counts, estimates, used, overruled = {}, dict.fromkeys(arms, 0), {}, set[int](), 0
    notes: dict[tuple[str, int, str], Mapping[str, Any]] = {}
    for name, arm in arms.items():
        results, sample = list(arm.results), []
        for at, result in enumerate(arm.results):
            rivals, answers = by_id.get(unicodedata.normalize("NFC", result.case.id), []), list(result.answers)
            for seed, answer in enumerate(result.answers if rivals else ()):
                names = {Path(arm.record.files[seed]).stem, *([name] if seed == 0 else [])}
                if not (found := _describing(rivals, names, answer)):
                    continue
                label = found[-1]
                used.update(map(id, found))
                answers[seed] = Answer(answer.case, labelled_score(answer.score, label, answer.case.output or ""))
                counts[name] += 1
                overruled += _ruling(answers[seed].score) != _ruling(answer.score)
                notes[name, seed, result.case.id] = label.to_json()
                drawn = any(each.random and each.arm in (None, *names) for each in found)
                if drawn and "any" in label.labels and is_graded(answer.case):
                    sample.append((answer.score.faulty, label.labels["any"]))
            if rivals:
                results[at] = case_result(answers)
        corrected[name] = replace(arm, results=results)
        if len(sample) >= FEWEST_LABELS and (rate := arm.tally.rate()):
            estimates[name] = prediction_powered(rate, sample), len(sample)
    unused = sum(id(label) not in used for label in labels)
    return corrected, Corrections(counts, overruled, unused, notes, estimates, [each.to_json() for each in labels])


def _describing(labels: Sequence[Label], names: set[str], answer: Answer) -> list[Label]:
    """An answer's labels, the one that counts last. Another arm's label holds too, if it is of this very text."""
    text = answer.case.output or ""
    borrowed = [label for label in labels if label.arm not in (None, *names) and label.answer == digest(text)]
    shared = [label for label in labels if label.arm is None and label.describes(text)]
    return [*borrowed, *shared, *(label for label in labels if label.arm in names and label.describes(text))]


def _ruling(score: Score) -> tuple[object, ...]:
    return score.outcome, score.kinds


def labelled_score(score: Score, label: Label, output: str) -> Score:
    """Drop the findings that a label denies, and add those that it asserts. What it leaves unsaid stands."""
    said = label.labels
    groups = {"any": FAULTS, "off-task": FORM}
    denied = {kind for key, found in said.items() if not found for kind in groups.get(key, (key,))}
    checks = [
        replace(check, kind=None, reason=f"a label overrules the scorer, which said: {check.reason}")
        if (check.kind in denied and not said.get(check.kind)) or (check.kind, check.start, check.end) in label.wrong
        else check
        for check in score.checks
    ]
    span = next((span for span in label.spans if span in output), "")
    start, reason = output.find(span), label.note or "a label says so"
    for kind in KINDS:
        if said.get(kind) and all(check.kind != kind for check in checks):
            subject: Any = "form" if kind in FORM else "claim"
            checks.append(Check(subject, kind, start, start + len(span), span, span, reason, None))
    lapses = {None: score.lapses, True: (*score.lapses, "labelled"), False: ()}[said.get("off-task")]
    checks.sort(key=lambda check: (check.start, check.end))
    faulty, on_task = said.get("any", False), said.get("off-task") is False
    return replace(score, checks=tuple(checks), lapses=lapses, labelled_faulty=faulty, labelled_on_task=on_task)
