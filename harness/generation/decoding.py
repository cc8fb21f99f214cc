"""Continuous batching: answer jobs in shared passes, and give the slot of an answer that ends to the next job.

What goes into each pass depends on tokens alone, never on time, so the same jobs always meet the same kernels.
"""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from harness.backends.inference import Batch, Layout, Prediction, State, Step
from harness.errors import HarnessError
from harness.generation.speculation import Ngrams, PromptLookup

LOOP_CHECK = 8
"""An answer is tested for a loop at multiples of this length, so that drafts do not change where it ends."""
LOOP_TAIL = 32
"""A loop is still going on if this many last tokens have been said before."""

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
    stop_loops: bool = False
    """Whether a loop may end the answer although the sampler is not `greedy`. Not for one that takes tokens back."""

    @property
    def needs_logits(self) -> bool:
        return bool(self.processors) or self.sampler is not greedy or self.probabilities


@dataclass
class Completion:
    tokens: list[int] = field(default_factory=list)
    """Without the stop token."""
    finish_reason: Literal["stop", "length", "loop"] | None = None
    probabilities: list[float] = field(default_factory=list)
    withdrawn: list[list[int]] = field(default_factory=list)
    """Each run of tokens that the sampler took back."""


@dataclass
class Task:
    """A job, and what the arm that it belongs to brings."""

    job: DecodeJob
    prefill: Callable[[Sequence[int]], State]
    adapter: int = 0
    """Its index among the batch's adapters."""
    corpus: Ngrams = field(default_factory=Ngrams)
    answer: Completion = field(default_factory=Completion)


@dataclass(frozen=True)
class Endings:
    stops: frozenset[int]
    max_tokens: int
    is_looping: Callable[[Sequence[int]], bool] | None = None

    def loops(self, tokens: list[int]) -> bool:
        """Whether the scorer would call the answer looping, and the loop is still going on."""
        if not self.is_looping or len(tokens) % LOOP_CHECK:
            return False
        tail = tokens[-LOOP_TAIL:]
        earlier = (at for at in range(len(tokens) - LOOP_TAIL) if tokens[at] == tail[0])
        return any(tokens[at : at + LOOP_TAIL] == tail for at in earlier) and self.is_looping(tokens)


@dataclass(frozen=True)
class _Pass:
    step: Step
    layout: Layout
    drafts: dict[int, list[int]]
    wanted: list[int]


class Scheduler:
    """Fills in the answers of tasks, in their order. A drafted token is kept only where the sampler chooses it too."""

    def __init__(
        self,
        batch: Batch,
        size: int,
        tasks: Sequence[Task],
        endings: Endings,
        drafter: PromptLookup | None = None,
        *,
        serial: bool = False,
    ) -> None:
        """The batch has `size` slots. A `serial` one can neither run ahead nor forget tokens."""
        self.batch, self.size, self.tasks, self.endings = batch, size, tasks, endings
        self.drafter, self.serial = None if serial else drafter, serial
        self.waiting = deque(range(len(tasks)))
        self.slots: list[tuple[int, int]] = []
        """The task in each slot, and which of its prompts."""
        self.running: dict[int, list[int]] = {}
        """The slots of each task that is not finished."""

    def run(self, on_progress: Callable[[float], None] = lambda _: None) -> list[Completion]:
        """`on_progress` gets about how many are done."""
        while self._refill(on_progress):
            current: _Pass | None = self._start(self._drafts())
            while current:  # The device works on the next pass while the host reads this one.
                ahead = self._start(current.drafts, current.step) if self._can_run_ahead(current) else None
                self._read(current)
                on_progress(self._done())
                current = ahead
        return [task.answer for task in self.tasks]

    def _done(self) -> float:
        left = sum(1 - len(self.tasks[index].answer.tokens) / self.endings.max_tokens for index in self.running)
        return len(self.tasks) - len(self.waiting) - left * 2 / 3

    def _refill(self, on_progress: Callable[[float], None]) -> bool:
        """Give the slots of finished answers to waiting tasks, and close the gaps that remain. False at the end."""
        held = {slot: owner for slot, owner in enumerate(self.slots) if owner[0] in self.running}
        free = deque(slot for slot in range(self.size) if slot not in held)
        while self.waiting and len((task := self.tasks[self.waiting[0]]).job.prompts) <= len(free):
            index = self.waiting.popleft()
            self.running[index] = [free.popleft() for _ in task.job.prompts]
            held |= {slot: (index, which) for which, slot in enumerate(self.running[index])}
            self._prefill(index)
            if self.drafter:
                self.drafter.open(index, task.job.prompts[0], task.corpus, task.adapter)
            on_progress(self._done())
        while held and free and free[0] < (last := max(held)):
            gap = free.popleft()
            self.batch.move(last, gap)
            index, which = held[gap] = held.pop(last)
            self.running[index][which] = gap
        self.slots = [held[slot] for slot in range(len(held))]
        return bool(held)

    def _prefill(self, index: int) -> None:
        """Put all but the last token into the task's slots. That one is fed by the next pass."""
        task = self.tasks[index]
        for slot, prompt in zip(self.running[index], task.job.prompts, strict=True):
            self.batch.put(slot, task.prefill([*prompt, *task.answer.tokens][:-1]))

    def _room(self, index: int) -> int:
        """How many tokens an answer may gain after its next one."""
        return self.endings.max_tokens - len(self.tasks[index].answer.tokens) - 1

    def _drafts(self) -> dict[int, list[int]]:
        if not self.drafter:
            return {index: [] for index in self.running}
        rows = {index: len(slots) for index, slots in self.running.items()}
        return self.drafter.propose({index: self._room(index) for index in rows}, rows)

    def _can_run_ahead(self, current: _Pass) -> bool:
        """Whether the next pass can be fed this one's tokens unseen: all go on greedily, and no draft would pay."""
        return not (
            self.serial
            or current.wanted
            or any(current.drafts.values())
            or any(index not in self.running or not self._room(index) for index in current.drafts)
            or any(self._drafts().values())
        )

    def _start(self, drafts: dict[int, list[int]], after: Step | None = None) -> _Pass:
        tokens: list[int] = []
        lengths, offsets, adapters, wanted = [], [], [], list[int]()
        for index, which in self.slots:
            task = self.tasks[index]
            prompt, said = task.job.prompts[which], task.answer.tokens
            feed = [(said or prompt)[-1], *drafts[index]]
            if task.job.needs_logits:
                wanted += range(len(tokens), len(tokens) + len(feed))
            tokens += feed
            lengths.append(len(feed))
            offsets.append(len(prompt) + len(said) - (0 if after else 1))
            adapters.append(task.adapter)
        layout = Layout(lengths, offsets, adapters)
        return _Pass(self.batch.step(layout, after or tokens, wanted), layout, drafts, wanted)

    def _read(self, current: _Pass) -> None:
        prediction = current.step.read()
        if not prediction.finite:
            raise HarnessError(
                "The model's logits are not finite. Its weights or its adapter are damaged; make them anew."
            )
        logits = dict(zip(current.wanted, prediction.logits, strict=True))
        for index, slots in list(self.running.items()):
            task = self.tasks[index]
            answer, before = task.answer, len(task.answer.tokens)
            self._extend(task, current.layout.starts[slots].tolist(), current.drafts[index], prediction, logits)
            if self.drafter:
                self.drafter.follow(index, answer.tokens, before)
            if answer.finish_reason:
                del self.running[index]
                if self.drafter:
                    self.drafter.close(index)
            elif self.serial and len(answer.tokens) <= before:
                self._prefill(index)

    def _extend(
        self, task: Task, starts: list[int], draft: list[int], prediction: Prediction, logits: dict[int, np.ndarray]
    ) -> None:
        """Take a token from each of the task's rows for as long as the rows rest on the tokens taken."""
        job, answer = task.job, task.answer
        for column, drafted in enumerate([*draft, None]):
            row = starts[0] + column
            token: int | Backtrack = prediction.tokens[row]
            if job.needs_logits:
                processed: Sequence[np.ndarray] = [logits[start + column] for start in starts]
                for processor in job.processors:
                    processed = processor(answer.tokens, processed)
                token = job.sampler(answer.tokens, processed[0])
            if isinstance(token, Backtrack):
                answer.withdrawn.append(answer.tokens[-token.count :])
                del answer.tokens[-token.count :], answer.probabilities[-token.count :]
                return
            if token in self.endings.stops:
                answer.finish_reason = "stop"
                return
            answer.tokens.append(token)
            if job.probabilities:
                weights = np.exp(logits[row] - logits[row].max())
                answer.probabilities.append(round(float(weights[token] / weights.sum()), 4))
            if len(answer.tokens) == self.endings.max_tokens:
                answer.finish_reason = "length"
            elif (job.stop_loops or job.sampler is greedy) and self.endings.loops(answer.tokens):
                answer.finish_reason = "loop"
            if answer.finish_reason or token != drafted:
                return
