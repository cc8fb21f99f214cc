"""The MLX backend: Metal on Apple Silicon, the CPU elsewhere."""

import ctypes
import ctypes.util
import os
import sys
from importlib.metadata import distributions, version
from pathlib import Path

import psutil

from harness.backends.machine import processor
from harness.backends.model import Model
from harness.backends.protocol import Precision


def _preload_blas() -> str:
    """Load MKL, or else the system's OpenBLAS, so that MLX binds to it on import. Returns the one in use.

    On Linux, its wheel bundles the reference BLAS, which is some 80 times slower.
    """
    if sys.platform != "linux":
        return "accelerate"
    files = [file for package in distributions(name="mkl") for file in package.files or ()]
    mkl = next((str(file.locate()) for file in files if file.name.startswith("libmkl_rt.so")), None)
    library = mkl or ctypes.util.find_library("openblas")
    if library is None or ("mlx.core" in sys.modules and not hasattr(ctypes.CDLL(None), "cblas_sgemm")):
        return "reference"
    os.environ.setdefault("KMP_BLOCKTIME", "0")  # Or MKL's threads spin between products, on cores that others need.
    ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
    return "mkl" if mkl else "openblas"


BLAS = _preload_blas()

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
