"""Training rows as tokens. Loss falls on the answer and its one stop token."""

from collections.abc import Sequence
from dataclasses import dataclass

from harness.backends.encoding import Encoder
from harness.backends.hub import locate
from harness.backends.lengths import encode_prompt
from harness.data.case import Case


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
    return Example(encode_prompt(encoder, case), encoder.answer(case.target or ""))


def too_long(cases: Sequence[Case], model: str, max_length: int) -> list[tuple[Case, int]]:
    """The rows over the limit, with their lengths. Only the model's tokenizer is loaded."""
    encoder = Encoder(locate(model))
    return [(case, length) for case in cases if (length := len(encode(encoder, case))) > max_length]
