"""Cases as tokens. Loss falls on the answer and its one stop token, and a case that is too long is never cut."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from harness.backends.encoding import Encoder
from harness.backends.handle import ModelHandle
from harness.backends.hub import locate
from harness.data.case import Case
from harness.errors import HarnessError

SHOWN = 20


def encode_prompt(encoder: Encoder, case: Case) -> list[int]:
    with _naming(case):
        return encoder.prompt(case.messages, case.tools)


@contextmanager
def _naming(case: Case) -> Iterator[None]:
    try:
        yield
    except HarnessError as error:
        raise HarnessError(f"{case.place}: {error}") from None


def encode_prompts(base: ModelHandle, cases: Sequence[Case]) -> list[list[int]]:
    prompts = [encode_prompt(base.encoder, case) for case in cases]
    refuse_overlong(cases, [len(prompt) for prompt in prompts], base.planner.context - 1, "Shorten their evidence")
    return prompts


def refuse_overlong(cases: Sequence[Case], lengths: Sequence[int], limit: int, remedy: str) -> None:
    pairs = zip(cases, lengths, strict=True)
    if lines := [f"{case.origin}: '{case.id}' has {length:,} tokens" for case, length in pairs if length > limit]:
        more = [f"and {len(lines) - SHOWN:,} more"] * (len(lines) > SHOWN)
        heading = f"{len(lines):,} of {len(cases):,} rows are over {limit:,} tokens, and no row is ever cut. {remedy}."
        raise HarnessError("\n".join([heading, *lines[:SHOWN], *more]))


@dataclass(frozen=True)
class Example:
    prompt: list[int]
    answer: list[int]

    def __len__(self) -> int:
        return len(self.prompt) + len(self.answer)

    @property
    def inputs(self) -> list[int]:
        return self.prompt + self.answer[:-1]


def encode(encoder: Encoder, case: Case) -> Example:
    prompt, text = encode_prompt(encoder, case), case.target or ""
    if not (case.tools or case.tool_calls):
        return Example(prompt, encoder.answer(text))
    with _naming(case):
        return Example(prompt, encoder.answer_with_tools(case.messages, case.tools, text, case.tool_calls))


def too_long(cases: Sequence[Case], model: str, max_length: int) -> list[tuple[Case, int]]:
    """The rows over the limit, with their lengths. Only the model's tokenizer is loaded."""
    encoder = Encoder(locate(model))
    return [(case, length) for case in cases if (length := len(encode(encoder, case))) > max_length]
