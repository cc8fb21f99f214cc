"""The torch backend: QLoRA with transformers, PEFT and bitsandbytes, on a CUDA GPU or else on the CPU."""

import importlib
import logging
import sys
from importlib.metadata import version
from pathlib import Path

import psutil
import torch

from harness.backends.machine import processor
from harness.backends.model import Model
from harness.backends.names import original
from harness.backends.protocol import Precision

LIBRARIES = ("torch", "transformers", "peft", "bitsandbytes")


def describe() -> dict[str, str]:
    versions = {name: version(name) for name in LIBRARIES}
    if not torch.cuda.is_available():
        return {"backend": "torch", "device": "cpu", "chip": processor()} | versions
    chip = torch.cuda.get_device_name()
    return {"backend": "torch", "device": "cuda", "chip": chip, "cuda": str(torch.version.cuda)} | versions


def memory() -> int:
    """A share of the total and not what is free, so that batches do not depend on what else is running."""
    if torch.cuda.is_available():
        return int(0.9 * torch.cuda.get_device_properties(torch.cuda.current_device()).total_memory)
    return int(0.85 * psutil.virtual_memory().total)


def repository(name: str) -> str:
    return original(name)


def load(folder: Path, precision: Precision, cache: Path, *, expand: bool, trust_remote_code: bool) -> Model:
    """bitsandbytes quantizes as it loads, so nothing is kept in `cache`."""
    _import_bitsandbytes()
    from harness.backends.torch.loading import load_network
    from harness.backends.torch.model import TorchModel

    return TorchModel(*load_network(folder, precision, expand=expand, trust_remote_code=trust_remote_code))


def _import_bitsandbytes() -> None:
    """On some CPUs its import asks the hub for a kernel to run, through `kernels`. That kernel is never needed here."""
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    kernels = sys.modules.get("kernels")
    sys.modules["kernels"] = None  # type: ignore[assignment]
    try:
        importlib.import_module("bitsandbytes")
    finally:
        del sys.modules["kernels"]
        if kernels:
            sys.modules["kernels"] = kernels
