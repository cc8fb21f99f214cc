"""What machine this is."""

import platform
import sys
from pathlib import Path


def apple_silicon() -> bool:
    return sys.platform == "darwin" and platform.machine() == "arm64"


def processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), platform.machine())
