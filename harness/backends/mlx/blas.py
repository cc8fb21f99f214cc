"""Give MLX on Linux a fast BLAS. Its wheel bundles the reference one, which is some 80 times slower."""

import ctypes
import ctypes.util
import os
import sys
from importlib.metadata import distributions


def preload() -> str:
    """Load MKL, or else the system's OpenBLAS, so that MLX binds to it on import. Returns the one in use."""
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
