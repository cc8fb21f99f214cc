"""Take the unsupported sentences out of a training target, where what is left still teaches the task."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from harness.data.case import Case
from harness.data.score import score_case
from harness.scoring import FAULTS, Check, Score, Vocabulary

_CUT = "\x00"
_NUMBERED = re.compile(r"(\d{1,3})([.)] )")
_MARK_ONLY = re.compile(r"[\s>*•+-]*(?:\d{1,3}[.)])?[\s*_]*")


@dataclass(frozen=True, slots=True)
class Removal:
    """What was taken out of one row, and why."""

    case: Case
    faults: tuple[Check, ...]
    sentences: tuple[str, ...] = ()
    """The sentences that hold the faults."""
    trimmed: Case | None = None
    """The row without them, or None where the whole row went."""
    why_dropped: str | None = None

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.case.id,
            "origin": self.case.origin,
            "action": "trimmed" if self.trimmed else "dropped",
            "why_dropped": self.why_dropped,
            "sentences": list(self.sentences),
            "findings": [fault.to_json() for fault in self.faults],
            "target": self.case.target,
            "trained_target": self.trimmed and self.trimmed.target,
        }


def score_target(case: Case, vocabulary: Vocabulary | None = None) -> Score:
    """Judge a row's target. Where it is declared ungrounded, only its form is judged."""
    return score_case(replace(case, output=case.target or "", reference=None), vocabulary)


def trim(case: Case, score: Score, vocabulary: Vocabulary | None = None) -> Removal:
    """Remove the sentences that `score` faults, or the whole row where the rest would teach a model to say less."""
    target = case.target or ""
    faults = tuple(check for check in score.findings if check.kind in FAULTS)
    spans = sorted({_sentence_at(target, score, fault) for fault in faults})
    sentences = tuple(target[start:end] for start, end in spans)

    def dropped(why: str) -> Removal:
        return Removal(case, faults, sentences, None, why)

    if _is_structured(target):
        return dropped("the target is JSON or code, which trimming would break")
    if _loses_figures(score, spans):
        return dropped("trimming would lose supported figures")
    text = _without(target, spans)
    if 2 * len(text) < len(target.strip()):
        return dropped("trimming would lose most of the text")
    trimmed = replace(case, output=text) if case.reference is None else replace(case, reference=text)
    again = score_target(trimmed, vocabulary)
    if again.faulty or again.kinds - score.kinds or not again.statements:
        return dropped("what is left does not stand alone")
    return Removal(case, faults, sentences, trimmed)


def _sentence_at(target: str, score: Score, fault: Check) -> tuple[int, int]:
    """The span of the sentence that holds a fault. A heading is no sentence, and goes as a whole line."""
    if held := [each for each in score.statements if each.start < fault.end and fault.start < each.end]:
        return held[0].start, held[-1].end
    return target.rfind("\n", 0, fault.start) + 1, f"{target}\n".index("\n", fault.end)


def _is_structured(target: str) -> bool:
    try:
        return "```" in target or isinstance(json.loads(target), dict | list)
    except (ValueError, RecursionError):
        return False


def _loses_figures(score: Score, spans: Sequence[tuple[int, int]]) -> bool:
    """Whether a figure that the evidence supports stands only inside the spans."""
    supported = [check for check in score.checks if check.subject == "number" and not check.kind]
    kept = {check.reading for check in supported if not any(start <= check.start < end for start, end in spans)}
    return any(check.reading not in kept for check in supported)


def _without(target: str, spans: Sequence[tuple[int, int]]) -> str:
    """The text less the spans. A line that held nothing else goes too, and a numbered list closes its gap."""
    pieces, done = [], 0
    for start, end in spans:
        pieces.append(target[done:start])
        done = max(done, end)
    lines: list[str] = []
    gap = 0
    for line in _CUT.join([*pieces, target[done:]]).split("\n"):
        if _CUT in line:
            line = re.sub(f"{_CUT} *", "", line).rstrip()
            if _MARK_ONLY.fullmatch(line):
                gap += 1
                continue
        if numbered := _NUMBERED.match(line):
            earlier = next((found for other in reversed(lines) if (found := _NUMBERED.match(other))), None)
            number = int(numbered[1])
            if gap and number > 1:
                number = min(number, int(earlier[1]) + 1 if earlier else 1)
            line = f"{number}{line[numbered.end(1) :]}"
        lines.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip()
