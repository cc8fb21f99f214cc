"""Encode cases, and name the ones that are too long instead of cutting them."""

from collections.abc import Sequence

from harness.backends.base import Base
from harness.backends.encoding import Encoder
from harness.data.case import Case
from harness.errors import HarnessError

SHOWN = 20


def encode_prompt(encoder: Encoder, case: Case) -> list[int]:
    try:
        return encoder.prompt(case.messages)
    except HarnessError as error:
        raise HarnessError(f"{case.place}: {error}") from None


def encode_prompts(base: Base, cases: Sequence[Case]) -> list[list[int]]:
    prompts = [encode_prompt(base.encoder, case) for case in cases]
    refuse_overlong(cases, [len(prompt) for prompt in prompts], base.planner.context - 1, "Shorten their evidence")
    return prompts


def refuse_overlong(cases: Sequence[Case], lengths: Sequence[int], limit: int, remedy: str) -> None:
    pairs = zip(cases, lengths, strict=True)
    if lines := [f"{case.origin}: '{case.id}' has {length:,} tokens" for case, length in pairs if length > limit]:
        more = [f"and {len(lines) - SHOWN:,} more"] * (len(lines) > SHOWN)
        heading = f"{len(lines):,} of {len(cases):,} rows are over {limit:,} tokens, and no row is ever cut. {remedy}."
        raise HarnessError("\n".join([heading, *lines[:SHOWN], *more]))
