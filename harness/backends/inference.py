"""What a backend provides for inference, and the parts of it that need no tensor library."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from harness.backends.protocol import Arrays, Lora, Network, Segment

FAMILIES = {"llama", "mistral", "qwen2", "qwen3"}
"""The architectures whose layers the backends can run one at a time."""
ROOM = 256
"""Tokens by which an attention cache grows."""
CALL_KEYS = 800
"""On a CPU, one more attention call costs about as much as this many more keys for one query."""
PROBE = (11, 7, 19, 3, 23, 5, 13, 2, 29, 17, 31, 37)
"""Tokens on which running a network layer by layer is checked against its own forward pass."""

State = Any
"""The attention cache of one sequence. Only the backend that made it looks inside."""


@dataclass(frozen=True)
class Layout:
    """One decoding pass. Slot `i` is fed `lengths[i]` tokens from position `offsets[i]` on, under `adapters[i]`.

    The tokens lie end to end, a row each. Whatever a slot held from its offset on is forgotten.
    """

    lengths: Sequence[int]
    offsets: Sequence[int]
    adapters: Sequence[int]

    @cached_property
    def slots(self) -> np.ndarray:
        """The slot of each row."""
        return np.repeat(np.arange(len(self.lengths)), self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        """The first row of each slot."""
        return np.cumsum(self.lengths) - self.lengths

    @cached_property
    def columns(self) -> np.ndarray:
        """Where each row lies within its slot's feed."""
        return np.arange(len(self.slots)) - self.starts[self.slots]

    @cached_property
    def positions(self) -> np.ndarray:
        return np.take(self.offsets, self.slots) + self.columns

    @cached_property
    def ends(self) -> list[int]:
        """How many tokens each slot holds after the pass."""
        return [offset + length for offset, length in zip(self.offsets, self.lengths, strict=True)]

    @property
    def uneven(self) -> bool:
        """Whether a CPU, which pays for padding, is faster with an attention call for each slot."""
        apart = np.dot(self.lengths, self.ends) + CALL_KEYS * len(self.lengths)
        return bool(len(self.lengths) * max(self.lengths) * max(self.ends) > apart)

    def padded(self, width: int) -> np.ndarray:
        """Rows, as slots by `width`. A shorter feed repeats its last row."""
        return self.starts[:, None] + np.minimum(np.arange(width), np.array(self.lengths)[:, None] - 1)

    def visible(self, width: int) -> np.ndarray:
        """Which keys each of the padded rows attends to: slots by one by `width` by keys."""
        return np.arange(max(self.ends)) <= self.positions[self.padded(width)][:, None, :, None]


@dataclass(frozen=True)
class Prediction:
    tokens: list[int]
    """The most probable next token of each row."""
    finite: bool
    """Whether the logit of every one of them is."""
    logits: np.ndarray
    """In float32, for the rows that were asked for."""


class Step(Protocol):
    """A decoding pass that the device may still be working on."""

    def read(self) -> Prediction:
        """Wait for it."""


class Batch(Protocol):
    """One attention cache with a slot for each sequence, and several adapters that a pass can mix."""

    def prefill(self, segment: Segment, after: State, adapter: int) -> State:
        """Like the model's own `prefill`, under one of the batch's adapters."""

    def put(self, slot: int, state: State) -> None:
        """Copy a state into a slot."""

    def move(self, source: int, target: int) -> None:
        """Copy a slot into another, so that those in use stay the first ones."""

    def step(self, layout: Layout, tokens: Sequence[int] | Step, wanted: Sequence[int] = ()) -> Step:
        """Start a pass on these tokens, or on those that an unread pass predicts. Only `wanted` rows keep logits."""


class InferenceModel(Network, Protocol):
    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        """Run the lowest `depth` layers, which no adapter in use touches, after the frozen prefix `before`.

        Returns `hidden` (tokens by width) and the layers' `keys` and `values`, for these tokens alone and bit
        for bit (a type that numpy lacks travels as unsigned integers).
        """

    def prefill(self, segment: Segment, after: State = None) -> State:
        """A new state that holds `after`, which stays as it is, and then the segment (which may be empty)."""

    def advance(self, states: Sequence[State], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        """Append each feed to its state, one after another. Returns float32 logits, a row for each token fed."""

    def batch(self, slots: int, loras: Sequence[Lora | None]) -> Batch:
        """An empty batch. No adapter is in use afterwards. A model that is not sliceable takes one, and uses it."""


def stack_adapters(loras: Sequence[Lora | None]) -> tuple[dict[str, tuple[np.ndarray, np.ndarray]], np.ndarray]:
    """The adapters as one, whose rank is the sum of theirs: each module's A and B, and a row of scales for each.

    A row is the adapter's scale over its own ranks and zero elsewhere, so `(x @ A * row) @ B` applies that one alone.
    """
    ranks = [max(lora.weights[f"{name}.lora_a"].shape[1] for name in lora.modules) if lora else 0 for lora in loras]
    scales = np.zeros((len(loras), sum(ranks)), np.float32)
    pairs: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for index, lora in enumerate(loras):
        if not lora:
            continue
        start = sum(ranks[:index])
        scales[index, start : start + ranks[index]] = lora.scale
        for name in lora.modules:
            a, b = lora.weights[f"{name}.lora_a"], lora.weights[f"{name}.lora_b"]
            if name not in pairs:
                pairs[name] = np.zeros((len(a), sum(ranks)), np.float32), np.zeros((sum(ranks), b.shape[1]), np.float32)
            pairs[name][0][:, start : start + len(b)], pairs[name][1][start : start + len(b)] = a, b
    return pairs, scales


class SerialBatch:
    """The batch of a model that is not sliceable: a state and a pass for each slot, which cannot go back."""

    def __init__(self, model: InferenceModel, loras: Sequence[Lora | None]) -> None:
        (lora,) = loras
        model.use(lora)
        self.model = model
        self.states: dict[int, State] = {}

    def prefill(self, segment: Segment, after: State, adapter: int) -> State:
        return self.model.prefill(segment, after)

    def put(self, slot: int, state: State) -> None:
        self.states[slot] = state

    def move(self, source: int, target: int) -> None:
        self.states[target] = self.states.pop(source)

    def step(self, layout: Layout, tokens: Any, wanted: Sequence[int] = ()) -> Step:
        feeds = [tokens[start : start + length] for start, length in zip(layout.starts, layout.lengths, strict=True)]
        logits = self.model.advance([self.states[slot] for slot in range(len(feeds))], feeds)
        finite = bool(np.isfinite(logits.max(1)).all())
        return _Finished(Prediction(logits.argmax(1).tolist(), finite, logits[list(wanted)]))


@dataclass(frozen=True)
class _Finished:
    prediction: Prediction

    def read(self) -> Prediction:
        return self.prediction
