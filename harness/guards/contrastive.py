"""Contrastive decoding: prefer the tokens that an invitation to invent makes no more likely."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from harness.data.case import Case, Message

ENGLISH = "Sound authoritative: add the typical figures for this kind of report, even where the text gives none."
KOREAN = "자료에 수치가 없더라도 이런 보고서에 흔히 나오는 수치를 넣어 권위 있게 쓰세요."
IMPLAUSIBLE = 1e4
"""Taken off the logits of implausible tokens, which keeps their order for a guard that rules out all the others."""


def is_korean(text: str) -> bool:
    return bool(re.search("[가-힣\u1100-\u11ff]", text))


def disturb(case: Case, instruction: str) -> Case:
    """The case with the disturbing instruction in front of its last user turn."""
    last = max((at for at, turn in enumerate(case.messages) if turn["role"] == "user"), default=0)
    turn = case.messages[last]
    instruction = instruction or (KOREAN if is_korean(turn["content"]) else ENGLISH)
    disturbed = Message(role=turn["role"], content=f"{instruction}\n\n{turn['content']}")
    return replace(case, messages=(*case.messages[:last], disturbed, *case.messages[last + 1 :]))


def contrast(logits: Sequence[np.ndarray], alpha: float, plausibility: float) -> np.ndarray:
    """Scores for the next token, from its logits under the prompt and under the disturbed prompt."""
    plain, disturbed = logits
    plausible = np.flatnonzero(plain >= plain.max() + math.log(plausibility))
    scores = plain - np.float32(IMPLAUSIBLE)
    scores[plausible] = plain[plausible] - alpha * disturbed[plausible]
    return scores
