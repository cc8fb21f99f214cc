"""Greedy decoding of one batch. Drafted tokens are kept only where they equal the greedy choice."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from harness.backends.inference import State
from harness.backends.model import Model
from harness.errors import HarnessError
from harness.generation.speculation import Ngrams, PromptLookup

LogitsProcessor = Callable[[Sequence[int], Sequence[np.ndarray]], Sequence[np.ndarray]]
"""From the answer so far and the logits under each prompt to new logits. It must not change its arguments."""


@dataclass(frozen=True)
class Backtrack:
    """A sampler's request to remove the last `count` tokens of the answer."""

    count: int


Sampler = Callable[[Sequence[int], np.ndarray], int | Backtrack]
"""Picks the next token from the answer so far and the processed logits. It never sees a rejected draft token."""


def greedy(_: Sequence[int], logits: np.ndarray) -> int:
    return int(logits.argmax())


@dataclass(frozen=True)
class DecodeJob:
    prompts: Sequence[Sequence[int]]
    """The prompt, then any others that the same answer is fed to (contrastive decoding has one)."""
    processors: Sequence[LogitsProcessor] = ()
    sampler: Sampler = greedy
    probabilities: bool = False
    """Whether to record the probability of each chosen token under the first prompt."""
    name: str = ""


@dataclass
class Completion:
    tokens: list[int] = field(default_factory=list)
    """Without the stop token."""
    finish_reason: Literal["stop", "length"] | None = None
    probabilities: list[float] = field(default_factory=list)
    withdrawn: list[list[int]] = field(default_factory=list)
    """Each run of tokens that the sampler took back."""


def decode(
    model: Model,
    prefill: Callable[[Sequence[int]], State],
    jobs: Sequence[DecodeJob],
    stops: frozenset[int],
    max_tokens: int,
    corpus: Ngrams | None,
    on_progress: Callable[[float], None],
) -> list[Completion]:
    """Answer the jobs together. Without a corpus nothing is drafted. `on_progress` gets about how many are done."""
    states: dict[int, list[State]] = {}
    for index, job in enumerate(jobs):
        states[index] = [prefill(prompt[:-1]) for prompt in job.prompts]
        on_progress(len(states) / 3)
    drafter = PromptLookup([job.prompts[0] for job in jobs], corpus) if corpus and model.sliceable else None
    answers = [Completion() for _ in jobs]
    while states:
        drafts: dict[int, list[int]] = {index: [] for index in states}
        if drafter:
            room = {index: max_tokens - len(answers[index].tokens) - 1 for index in states}
            drafts = drafter.propose(room, {index: len(own) for index, own in states.items()}, model.pass_cost)
        feeds = [
            [(answers[index].tokens or prompt)[-1], *drafts[index]]
            for index in states
            for prompt in jobs[index].prompts
        ]
        logits = model.advance([state for own in states.values() for state in own], feeds)
        blocks = iter(np.split(logits, np.cumsum([len(feed) for feed in feeds[:-1]], dtype=int)))
        for index, own in list(states.items()):
            answer, before = answers[index], len(answers[index].tokens)
            _extend(answer, jobs[index], [next(blocks) for _ in own], drafts[index], stops, max_tokens)
            if answer.finish_reason:
                del states[index]
                continue
            if drafter:
                drafter.follow(index, answer.tokens, before)
            surplus = len(drafts[index]) + 1 - (len(answer.tokens) - before)
            if model.sliceable:
                for state in own:
                    state.rewind(surplus)
            elif surplus:
                states[index] = [prefill([*prompt, *answer.tokens][:-1]) for prompt in jobs[index].prompts]
        on_progress(len(jobs) - sum(1 - len(answers[index].tokens) / max_tokens for index in states) * 2 / 3)
    return answers


def _extend(
    answer: Completion,
    job: DecodeJob,
    blocks: list[np.ndarray],
    draft: list[int],
    stops: frozenset[int],
    max_tokens: int,
) -> None:
    """Take a token from each row of logits for as long as the rows rest on the tokens taken."""
    for logits, drafted in zip(zip(*blocks, strict=True), [*draft, None], strict=True):
        processed: Sequence[np.ndarray] = logits
        for processor in job.processors:
            processed = processor(answer.tokens, processed)
        token = job.sampler(answer.tokens, processed[0])
        if isinstance(token, Backtrack):
            answer.withdrawn.append(answer.tokens[-token.count :])
            del answer.tokens[-token.count :], answer.probabilities[-token.count :]
            return
        if not np.isfinite(logits[0][token]):
            raise HarnessError(
                "The model's logits are not finite. Its weights or its adapter are damaged; make them anew."
            )
        if token in stops:
            answer.finish_reason = "stop"
            return
        answer.tokens.append(token)
        if job.probabilities:
            weights = np.exp(logits[0] - logits[0].max())
            answer.probabilities.append(round(float(weights[token] / weights.sum()), 4))
        if len(answer.tokens) == max_tokens:
            answer.finish_reason = "length"
        if answer.finish_reason or token != drafted:
            return
