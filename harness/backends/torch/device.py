"""The conditions that all tensor work runs under. They end with the call, so a host program keeps its own."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from harness.backends.memory import OutOfMemory

KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's, which builds a plan for each new length, and here nearly every length is new."""


@contextmanager
def computing(*, gradients: bool = False) -> Iterator[None]:
    """Deterministic algorithms, and a sentence for a full GPU."""
    settings = torch.utils.deterministic
    strict, lenient = (
        torch.are_deterministic_algorithms_enabled(),
        torch.is_deterministic_algorithms_warn_only_enabled(),
    )
    fill, settings.fill_uninitialized_memory = settings.fill_uninitialized_memory, False
    torch.use_deterministic_algorithms(True)
    try:
        with torch.set_grad_enabled(gradients), sdpa_kernel(KERNELS):
            yield
    except torch.OutOfMemoryError:
        raise OutOfMemory from None
    finally:
        torch.use_deterministic_algorithms(strict, warn_only=lenient)
        settings.fill_uninitialized_memory = fill
