"""Run the layers below every adapter once for each text, and once in all for the prefix that texts share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from harness.backends.handle import ModelHandle
from harness.backends.protocol import Arrays, Segment
from harness.files import digest
from harness.sequences import common_prefix_length

SHORTEST_PREFIX = 8


class FrozenLayers:
    """The lowest `depth` layers of a base model. No adapter in use may touch them, so none is part of a key."""

    def __init__(
        self, base: ModelHandle, depth: int, prompts: Sequence[Sequence[int]], cache: Literal["keep", "read", "off"]
    ) -> None:
        self.base, self.cache = base, cache
        self.depth = depth if base.model.sliceable else 0
        shared = common_prefix_length(prompt[:-2] for prompt in prompts)
        worthwhile = base.model.sliceable and len(prompts) > 1 and shared >= SHORTEST_PREFIX
        self.prefix: list[int] = list(prompts[0][:shared]) if worthwhile else []

    def for_training(self, sequences: Sequence[Sequence[int]]) -> list[Segment]:
        """The sequences go on from one of the prompts. What they all start with is run once."""
        if not self.depth:
            return [Segment(tokens) for tokens in sequences]
        fork = common_prefix_length(sequences)
        stem, forked = list(sequences[0][:fork]), any(len(tokens) > fork for tokens in sequences)
        parts = ["hidden", "keys", "values"] if forked else ["hidden"]
        pieces = [piece for piece in (self.opening.frozen, self._rest(stem, parts)) if piece]
        before = {part: np.concatenate([piece[part] for piece in pieces], axis=-2) for part in parts}
        tails = [
            [self._frozen(stem, tokens[fork:], before, ["hidden"])["hidden"]] if len(tokens) > fork else []
            for tokens in sequences
        ]
        return [
            Segment(tokens, self.depth, {"hidden": np.concatenate([before["hidden"], *tail])})
            for tokens, tail in zip(sequences, tails, strict=True)
        ]

    def for_prefill(self, tokens: Sequence[int]) -> Segment:
        """What follows the prefix in `tokens`, with its keys and values."""
        rest = tokens[len(self.prefix) :]
        if not (self.depth and rest):
            return Segment(rest)
        return Segment(rest, self.depth, self._rest(tokens, ["hidden", "keys", "values"]))

    @cached_property
    def opening(self) -> Segment:
        if not (self.depth and self.prefix):
            return Segment(self.prefix)
        return Segment(self.prefix, self.depth, self._frozen([], self.prefix, None, ["hidden", "keys", "values"]))

    def _rest(self, tokens: Sequence[int], parts: list[str]) -> Arrays:
        return self._frozen(self.prefix, tokens[len(self.prefix) :], self.opening.frozen, parts)

    def _frozen(self, prefix: list[int], tokens: Sequence[int], before: Arrays | None, parts: list[str]) -> Arrays:
        key = digest(self.base.key, self.depth, prefix, list(tokens), parts)
        if self.cache != "off" and (arrays := self.base.frozen.get(key)) and list(arrays) == parts:
            return arrays
        computed = self.base.model.freeze(tokens, self.depth, before)
        arrays = {part: computed[part] for part in parts}
        if self.cache == "keep":
            self.base.frozen.put(key, arrays)
        return arrays
