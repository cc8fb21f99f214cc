"""What a backend provides for inference."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from harness.backends.protocol import Arrays, Network, Segment


class State(Protocol):
    """The attention cache of one sequence."""

    def rewind(self, count: int) -> None:
        """Forget the last `count` tokens."""


class InferenceModel(Network, Protocol):
    def pass_cost(self, rows: int) -> float:
        """The relative time of a decoding pass with this many rows, which decides how many tokens are drafted."""

    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        """Run the lowest `depth` layers, which no adapter in use touches, after the frozen prefix `before`.

        Returns `hidden` (tokens by width) and the layers' `keys` and `values`, for these tokens alone and bit
        for bit (a type that numpy lacks travels as unsigned integers).
        """

    def prefill(self, segment: Segment, after: State | None = None) -> State:
        """A new state that holds `after`, which stays as it is, and then the segment (which may be empty)."""

    def advance(self, states: Sequence[State], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        """Append each feed to its state in one pass. Returns float32 logits, a row for each token fed, in order."""
