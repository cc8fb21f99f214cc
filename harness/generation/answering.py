"""Answer cases as one arm does."""

from collections.abc import Sequence
from dataclasses import replace

from harness.backends.lengths import encode_prompts
from harness.data.case import Case, Message
from harness.generation.batches import Speaker
from harness.generation.decoding import Job
from harness.generation.guards.settings import GuardSettings
from harness.scoring import Vocabulary


def with_system(messages: Sequence[Message], system: str | None) -> tuple[Message, ...]:
    if system is None:
        return tuple(messages)
    rest = tuple(turn for turn in messages if turn["role"] != "system")
    return (Message(role="system", content=system), *rest) if system else rest


def answer_cases(
    speaker: Speaker,
    cases: Sequence[Case],
    system: str | None = None,
    guards: GuardSettings | None = None,
    vocabulary: Vocabulary | None = None,
) -> list[Case]:
    """The cases with their `output` and `finish_reason`. Their messages stay as given, whatever the model was shown."""
    shown = [replace(case, messages=with_system(case.messages, system)) for case in cases]
    answers = speaker.decode([Job([prompt]) for prompt in encode_prompts(speaker.base, shown)])
    decode = speaker.base.encoder.decode
    return [
        replace(case, output=decode(answer.tokens), finish_reason=answer.finish_reason)
        for case, answer in zip(cases, answers, strict=True)
    ]
