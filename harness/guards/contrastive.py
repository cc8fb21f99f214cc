"""Contrastive decoding: prefer the tokens that an invitation to invent makes no more likely."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pydantic import Field

from harness.backends.examples import encode_prompts
from harness.data.case import Case, Message
from harness.generation.decoding import DecodeJob
from harness.generation.local import LocalGenerator
from harness.guards.phrases import phrases_for
from harness.guards.protocol import TokenGuard
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier

IMPLAUSIBLE = 1e4
"""Taken off the logits of implausible tokens, which keeps their order for a guard that rules out all the others."""


class Contrastive(TokenGuard):
    contrastive: bool = Field(
        default=False, description="Steer away from what an invitation to use stock figures brings out."
    )
    alpha: float = Field(default=0.5, gt=0, le=1, description="How much of the disturbed logits is subtracted.")
    plausibility: float = Field(
        default=0.1,
        gt=0,
        le=1,
        description="Contrast only tokens with at least this share of the best token's probability.",
    )
    disturbance: str = Field(
        default="", description="The disturbing instruction; empty for the built-in English or Korean one."
    )

    def steer(self, job: DecodeJob, verifier: Verifier, generator: LocalGenerator, spelling: TokenText) -> DecodeJob:
        disturbed = encode_prompts(generator.base, [disturb(verifier.case, self.disturbance)])
        processors = [*job.processors, lambda _, logits: [contrast(logits, self.alpha, self.plausibility)]]
        return replace(job, prompts=[*job.prompts, *disturbed], processors=processors)


def disturb(case: Case, instruction: str) -> Case:
    """The case with the disturbing instruction in front of its last user turn."""
    last = max((at for at, turn in enumerate(case.messages) if turn["role"] == "user"), default=0)
    turn = case.messages[last]
    instruction = instruction or phrases_for(turn["content"]).disturbance
    disturbed: Message = {**turn, "content": f"{instruction}\n\n{turn['content']}"}
    return replace(case, messages=(*case.messages[:last], disturbed, *case.messages[last + 1 :]))


def contrast(logits: Sequence[np.ndarray], alpha: float, plausibility: float) -> np.ndarray:
    """Scores for the next token, from its logits under the prompt and under the disturbed prompt."""
    plain, disturbed = logits
    plausible = np.flatnonzero(plain >= plain.max() + math.log(plausibility))
    scores = plain - np.float32(IMPLAUSIBLE)
    scores[plausible] = plain[plausible] - alpha * disturbed[plausible]
    return scores
