"""Grounded decoding: take back an unsupported number, date or citation before it reaches the answer."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import Field

from harness.data.case import GuardTrace
from harness.files import code_digest
from harness.generation.decoding import Completion, DecodeJob
from harness.generation.local import LocalGenerator
from harness.guards.grounded.decoding import GroundedSampler
from harness.guards.protocol import Draft, TokenGuard
from harness.guards.tokens import TokenText
from harness.guards.verifier import Verifier


class Grounded(TokenGuard):
    grounded: bool = Field(
        default=False, description="Let only supported numbers, dates and citations stand while decoding."
    )

    @property
    def consults_scorer(self) -> bool:
        return True

    def steer(self, job: DecodeJob, verifier: Verifier, generator: LocalGenerator, spelling: TokenText) -> DecodeJob:
        return replace(job, sampler=GroundedSampler(verifier, spelling, generator.settings.max_tokens))

    def cache_key(self, verifiers: Sequence[Verifier]) -> object:
        cases = [[one.vocabulary.key, one.case.grounded, one.case.evidence, one.case.markers] for one in verifiers]
        return [code_digest("scoring"), cases]

    def record(self, draft: Draft, completion: Completion, spelling: TokenText) -> GuardTrace:
        withdrawn = tuple(spelling.encoder.decode(tokens).strip() for tokens in completion.withdrawn)
        return replace(draft.trace, withdrawn=withdrawn)
