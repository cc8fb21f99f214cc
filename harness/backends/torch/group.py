"""The ranks that `torchrun` started. Gradients reach the optimizer as numpy, so they travel by gloo on a GPU too."""

import os
import signal
import threading
from contextlib import suppress
from datetime import timedelta

import numpy as np
import torch
import torch.distributed as dist

PATIENCE = timedelta(days=30)
"""A rank may wait for as long as another's training takes."""


class TorchLink:
    def __init__(self) -> None:
        if torch.cuda.is_available():
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
        try:
            dist.init_process_group("gloo", timeout=timedelta(minutes=10))
            self._group, self._idle = dist.new_group(timeout=PATIENCE), dist.new_group(timeout=PATIENCE)
        except RuntimeError as error:
            raise ConnectionError(error) from None
        self.rank, self.size = dist.get_rank(), dist.get_world_size()
        self._open = True
        threading.Thread(target=self._watch, daemon=True).start()

    def all_sum(self, vector: np.ndarray) -> np.ndarray:
        total = torch.from_numpy(vector.copy())
        try:
            dist.all_reduce(total, group=self._group)
        except RuntimeError as error:
            raise ConnectionError(error) from None
        return total.numpy()

    def close(self) -> None:
        self._open = False

    def _watch(self) -> None:
        """torchrun stops only the ranks on a dead one's machine. Waiting for a message that never comes shows it."""
        with suppress(RuntimeError):
            dist.recv(torch.zeros(1), (self.rank - 1) % self.size, self._idle)
        if self._open:
            os.kill(os.getpid(), signal.SIGTERM)
