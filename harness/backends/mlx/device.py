"""Metal's failures for want of memory, as an error that a caller can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import mlx.core as mx

from harness.backends.memory import OutOfMemory

FULL = re.compile(r"malloc\]|Insufficient Memory|OutOfMemory|out of memory|bad_alloc")
"""MLX raises a plain RuntimeError for everything, so only its text tells."""


@contextmanager
def computing() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, MemoryError) as error:
        if isinstance(error, RuntimeError) and not FULL.search(str(error)):
            raise
        mx.clear_cache()
        raise OutOfMemory from None
