"""What machine this is."""

import os
import platform
import sys
from pathlib import Path

RESUME = "The same command goes on from the last checkpoint, on any number of ranks."


def launcher() -> str | None:
    """What started this process as one rank of several, if anything did."""
    if "TORCHELASTIC_RUN_ID" in os.environ:
        return "torchrun" if os.environ.get("WORLD_SIZE") != "1" else None
    return "mlx.launch" if "MLX_RANK" in os.environ else None


def launched_rank() -> str:
    return os.environ["RANK" if launcher() == "torchrun" else "MLX_RANK"]


def apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
