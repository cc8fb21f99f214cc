"""One small protocol, and the tensor code behind it for MLX and torch."""

import importlib
import os
from importlib.util import find_spec
from typing import TYPE_CHECKING, cast

from harness.backends.machine import apple_silicon
from harness.errors import HarnessError

if TYPE_CHECKING:
    from harness.backends.model import Backend

os.environ.setdefault(
    "TRANSFORMERS_NO_ADVISORY_WARNINGS", "1"
)  # Or it says that PyTorch, which is optional, is missing.

NAMES = ("auto", "mlx", "torch", "cuda")
NEEDS = {
    "mlx": (("mlx", "mlx_lm"), "pip install ."),
    "torch": (("torch", "peft", "bitsandbytes", "accelerate"), "pip install '.[cuda]'"),
}


def installed(name: str) -> bool:
    return all(find_spec(module) for module in NEEDS[name][0])


def select(name: str) -> "Backend":
    """`auto` is MLX on Apple Silicon, torch where it is installed and sees a GPU, and otherwise MLX on the CPU."""
    if name == "auto":
        gpu = not apple_silicon() and installed("torch") and importlib.import_module("torch").cuda.is_available()
        name = "torch" if gpu else "mlx"
    name = "torch" if name == "cuda" else name
    if not installed(name):
        raise HarnessError(f"The {name} backend is not installed. In the harness checkout, run: {NEEDS[name][1]}")
    return cast("Backend", importlib.import_module(f"harness.backends.{name}"))
