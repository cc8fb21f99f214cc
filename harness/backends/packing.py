"""Where sequences lie when they are laid end to end in one pass."""

from collections.abc import Sequence
from itertools import accumulate

FAMILIES = {"llama", "mistral", "qwen2", "qwen3"}
"""The architectures whose layers the backends can run one at a time."""


class Layout:
    """Sequences of these lengths go on from these offsets. A layer produces the last `wanted` positions of each."""

    def __init__(self, lengths: Sequence[int], offsets: Sequence[int], wanted: Sequence[int] | None = None) -> None:
        self.lengths, self.offsets, self.wanted = list(lengths), list(offsets), list(wanted or lengths)
        self.ends = list(accumulate(lengths))
        self.positions = [at for start, n in zip(offsets, lengths, strict=True) for at in range(start, start + n)]
        self.rows = wanted and [row for end, n in zip(self.ends, wanted, strict=True) for row in range(end - n, end)]
        """The rows of the pass that are wanted, unless all are."""
