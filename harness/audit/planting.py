"""Plant faults in clean answers, reword them harmlessly, and count what the scorer makes of each."""

import random
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from harness.audit import edits
from harness.audit.edits import Clean, Editor
from harness.data.case import Case
from harness.data.score import score_case
from harness.scoring import Vocabulary, read_evidence, read_quantities

_EXAMPLES = 3
_AROUND = 40


def clean_answer(case: Case, vocabulary: Vocabulary) -> tuple[Case, Clean] | None:
    """The case's reference or else its answer, if the scorer finds no fault in it."""
    for text in (case.reference, case.output) if case.grounded else ():
        candidate = replace(case, output=text, reference=None, finish_reason="stop")
        if text and not (score := score_case(candidate, vocabulary)).faulty:
            supported = [check for check in score.checks if not check.kind]
            starts = {check.start for check in supported if check.subject == "number"}
            quantities = [quantity for quantity in read_quantities(text, vocabulary) if quantity.start in starts]
            documents = list(read_evidence(case.evidence, vocabulary, case.markers).documents)
            return candidate, Clean(text, quantities, supported, documents)
    return None


def plant(cases: Iterable[Case], vocabulary: Vocabulary, seed: int) -> dict[str, Any]:
    """Make one edit of each kind in each clean text, where the text allows it."""
    faults, rewrites = _tallies(edits.FAULTS), _tallies(edits.REWRITES)
    chance = _tallies({"random": edits.random_number})
    seen = set()
    for case in cases:
        found = clean_answer(case, vocabulary)
        if found is None or (key := (case.evidence, found[1].text)) in seen:
            continue
        seen.add(key)
        for tallies, editors, faulty in (
            (faults, edits.FAULTS, True),
            (rewrites, edits.REWRITES, False),
            (chance, {"random": edits.random_number}, True),
        ):
            for name, editor in editors.items():
                _try(*found, editor, faulty, tallies[name], vocabulary, random.Random(f"{seed} {case.id} {name}"))
    planted, missed = (sum(tally[key] for tally in faults.values()) for key in ("made", "wrong"))
    return {
        "texts": len(seen),
        "planted": planted,
        "caught": planted - missed,
        "rewrites": sum(tally["made"] for tally in rewrites.values()),
        "false_alarms": sum(tally["wrong"] for tally in rewrites.values()),
        "random_numbers": chance["random"]["made"],
        "random_passed": chance["random"]["wrong"],
        "by_fault": faults,
        "by_rewrite": rewrites,
    }


def _tallies(editors: Mapping[str, Editor]) -> dict[str, dict[str, Any]]:
    return {name: {"made": 0, "wrong": 0, "examples": []} for name in editors}


def _try(
    case: Case,
    clean: Clean,
    editor: Editor,
    faulty: bool,
    tally: dict[str, Any],
    vocabulary: Vocabulary,
    rng: random.Random,
) -> None:
    if not (options := list(editor(clean, rng))):
        return
    chosen = rng.choice(options)
    edited = edits.apply(clean.text, chosen)
    tally["made"] += 1
    if score_case(replace(case, output=edited), vocabulary).faulty != faulty:
        tally["wrong"] += 1
        if len(tally["examples"]) < _EXAMPLES:
            start, end, text = min(chosen)
            shown = f"{edited[max(0, start - _AROUND) : start]}«{text}»{edited[start + len(text) :][:_AROUND]}"
            tally["examples"].append({"id": case.id, "was": clean.text[start:end], "text": shown})
