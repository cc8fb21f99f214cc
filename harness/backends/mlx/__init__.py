"""The MLX backend: Metal on Apple Silicon, the CPU elsewhere."""

from importlib.metadata import version
from pathlib import Path

import psutil

from harness.backends.machine import processor
from harness.backends.mlx.blas import preload
from harness.backends.model import Model
from harness.backends.protocol import Precision

BLAS = preload()

import mlx.core as mx  # noqa: E402  (the BLAS must be loaded first)


def describe() -> dict[str, str]:
    versions = {name: version(name) for name in ("mlx", "mlx-lm", "transformers")}
    if mx.default_device() == mx.cpu:
        return {"backend": "mlx", "device": "cpu", "chip": processor(), "blas": BLAS} | versions
    device = "metal" if mx.metal.is_available() else "cuda"
    return {"backend": "mlx", "device": device, "chip": str(mx.device_info()["device_name"])} | versions


def memory() -> int:
    recommended = mx.device_info().get("max_recommended_working_set_size")
    return int(recommended or 0.85 * psutil.virtual_memory().total)


def repository(name: str) -> str:
    return name


def load(folder: Path, precision: Precision, cache: Path, *, expand: bool, trust_remote_code: bool) -> Model:
    from harness.backends.mlx.loading import load_network
    from harness.backends.mlx.model import MlxModel

    return MlxModel(*load_network(folder, precision, cache, expand=expand, trust_remote_code=trust_remote_code))
