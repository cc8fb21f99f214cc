"""The ranks that `mlx.launch` started, over whichever of MLX's transports it chose."""

import mlx.core as mx
import numpy as np


class MlxLink:
    def __init__(self) -> None:
        try:
            self._group = mx.distributed.init()
        except RuntimeError as error:
            raise ConnectionError(error) from None
        self.rank, self.size = self._group.rank(), self._group.size()
        self._sums = 0

    def all_sum(self, vector: np.ndarray) -> np.ndarray:
        """When a peer is gone, the ring returns a partial sum and raises nothing, so a roll call follows each sum."""
        total = self._sum(vector)
        self._sums += 1
        call = np.array([self._sums, self._sums**2], np.int64)
        if not np.array_equal(self._sum(call), self.size * call):
            raise ConnectionError("a peer did not answer")
        return total

    def close(self) -> None:
        """The ring notices an ended peer only when it is used."""

    def _sum(self, vector: np.ndarray) -> np.ndarray:
        stream = mx.default_device() if mx.cuda.is_available() else mx.cpu  # NCCL needs the GPU, and the rest the CPU.
        try:
            total = mx.distributed.all_sum(mx.array(vector), group=self._group, stream=stream)
            mx.eval(total)
        except RuntimeError as error:
            raise ConnectionError(error) from None
        return np.array(total)
