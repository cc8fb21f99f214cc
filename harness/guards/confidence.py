"""Confidence: how sure the model was of each number that it wrote."""

import re
from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from harness.data.case import GuardTrace, NumberConfidence
from harness.generation.decoding import Completion, DecodeJob
from harness.generation.local import LocalGenerator
from harness.guards.protocol import Draft, TokenGuard
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier, sentence_at
from harness.scoring import read_quantities


class Confidence(TokenGuard):
    confidence: bool = Field(default=False, description="Flag numbers that the model was unsure of.")
    threshold: float = Field(default=0.8, gt=0, le=1, description="A number with a less probable token is flagged.")

    def steer(self, job: DecodeJob, verifier: Verifier, generator: LocalGenerator, spelling: TokenText) -> DecodeJob:
        return replace(job, probabilities=True)

    def cache_key(self, verifiers: Sequence[Verifier]) -> object:
        return None

    def record(self, draft: Draft, completion: Completion, spelling: TokenText) -> GuardTrace:
        """Each number's span and the probability of its least probable token, from its first digit on."""
        numbers = []
        for quantity in read_quantities(draft.written):
            text = draft.written[quantity.start : quantity.end]
            digit = re.search(r"\d", text)
            first, _ = spelling.before(completion.tokens, quantity.start + (digit.start() if digit else 0))
            last, _ = spelling.before(completion.tokens, quantity.end - 1)
            least = min(completion.probabilities[first : last + 1])
            numbers.append(NumberConfidence(quantity.start, quantity.end, text, least, least < self.threshold))
        return replace(draft.trace, number_confidence=tuple(numbers))

    def after(self, draft: Draft) -> Draft:
        """Keep the numbers that earlier guards left in the text, with their spans in what is delivered."""
        if draft.text == draft.written:
            return draft
        kept, done = [], 0
        for number in draft.trace.number_confidence or ():
            opening = draft.written[sentence_at(draft.written, number.start).start : number.end]
            if (at := draft.text.find(opening, max(done - len(opening) + 1, 0))) >= 0:
                done = at + len(opening)
                kept.append(replace(number, start=done - len(number.text), end=done))
        return replace(draft, trace=replace(draft.trace, number_confidence=tuple(kept)))
