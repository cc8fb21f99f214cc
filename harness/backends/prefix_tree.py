"""Where the rows of a training pass lie: end to end, with whatever starts several of them held once."""

from collections.abc import Callable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from harness.backends.protocol import Row, Segment, Weights


class Branch(NamedTuple):
    """The tokens that one row adds to a pass."""

    context: tuple[tuple[int, int], ...]
    """The (start, end) of each stretch of the pass that the row consists of. Its own tokens come last."""
    tokens: int
    labelled: int
    """How many of its last tokens predict a label."""


class PrefixTree:
    """Rows share a place in the pass for as long as they agree, on the tokens and on the labels."""

    def __init__(self, rows: Sequence[Row], share: bool = True) -> None:
        self.branches: list[Branch] = []
        self.segments: list[Segment] = []
        """The tokens of each branch, with their frozen input."""
        self.positions: list[int] = []
        """For each place in the pass, its position in its rows."""
        self.labels: list[int] = []
        self.labelled: list[int] = []
        """The places that predict the labels."""
        self._places: dict[tuple[int, int, int | None], int] = {}
        paths = [self._add(row, -1 if share else -1 - index) for index, row in enumerate(rows)]
        self._of_row = [
            np.searchsorted(self.labelled, path[-len(row.labels) :]) for row, path in zip(rows, paths, strict=True)
        ]

    def by_row(self, values: np.ndarray) -> list[np.ndarray]:
        """Hand each row the values of its labels."""
        return [values[own] for own in self._of_row]

    def weights(self, weights: Weights, log_probs: Callable[[], Any]) -> np.ndarray:
        """The weight of each label of the pass: the sum of what the rows that share it give it.

        `log_probs` waits for the device, so it is called only where the weights depend on them.
        """
        given = weights(self.by_row(np.asarray(log_probs()))) if callable(weights) else weights
        return np.bincount(np.concatenate(self._of_row), np.concatenate(given)).astype(np.float32)

    def _add(self, row: Row, place: int) -> list[int]:
        tokens, frozen, start = row.segment.tokens, row.segment.frozen, len(self.positions)
        path = []
        for position, pair in enumerate(
            zip(tokens, [*[None] * (len(tokens) - len(row.labels)), *row.labels], strict=True)
        ):
            place = self._places.setdefault((place, *pair), len(self.positions))
            path.append(place)
            if place == len(self.positions):
                self.positions.append(position)
                if pair[1] is not None:
                    self.labels.append(pair[1])
                    self.labelled.append(place)
        if own := len(self.positions) - start:
            stretches = [list(run) for _, run in groupby(enumerate(path), lambda step: step[1] - step[0])]
            context = tuple((run[0][1], run[-1][1] + 1) for run in stretches)
            self.branches.append(Branch(context, own, min(own, len(row.labels))))
            self.segments.append(
                Segment(tokens[-own:], row.segment.depth, frozen and {"hidden": frozen["hidden"][-own:]})
            )
        return path
