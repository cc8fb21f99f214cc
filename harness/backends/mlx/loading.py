"""Load an mlx-lm network at 4 bits, quantizing it once if it is not."""

import contextlib
import io
import shutil
import tempfile
from pathlib import Path
from typing import Any

import mlx.core as mx
from filelock import FileLock
from mlx import nn
from mlx_lm import utils

from harness.backends.mlx.device import computing
from harness.backends.protocol import Precision
from harness.errors import HarnessError

BITS, GROUP = 4, 64


@computing()
def load_network(
    folder: Path, precision: Precision, cache: Path, *, expand: bool, trust_remote_code: bool
) -> tuple[nn.Module, str]:
    """The frozen network, and how it is quantized."""
    network, config = _read(folder, trust_remote_code)
    if precision == "4bit" and config.get("quantization", {}).get("bits") != BITS:
        network, config = _quantized(network, config, folder, cache / "mlx-4bit", trust_remote_code)
    if expand:
        network.set_dtype(mx.float32)
        utils.dequantize_model(network)
    network.freeze()
    network.eval()
    for _, module in network.named_modules():  # One at a time, so that two copies of the weights never coexist.
        mx.eval([value for value in module.values() if isinstance(value, mx.array)])
    mx.clear_cache()
    if not (packing := config.get("quantization")):
        return network, "none"
    return network, f"mlx {packing.get('mode', 'affine')} {packing['bits']}-bit, groups of {packing['group_size']}"


def empty_network(folder: Path, trust_remote_code: bool) -> nn.Module | None:
    """The network that mlx-lm builds from this configuration, with weights that are never computed; or None."""
    with tempfile.TemporaryDirectory() as scratch:
        for file in [folder / "config.json", *folder.glob("*.py")]:
            shutil.copy(file, scratch)
        plain = {"quantization": None, "quantization_config": None}
        with contextlib.suppress(ValueError, TypeError, KeyError):
            return utils.load_model(Path(scratch), True, False, plain, trust_remote_code=trust_remote_code)[0]
    return None


def _read(folder: Path, trust_remote_code: bool) -> tuple[nn.Module, dict[str, Any]]:
    try:
        overrides = _rope(utils.load_config(folder))
        return utils.load_model(folder, lazy=True, model_config=overrides, trust_remote_code=trust_remote_code)
    except (ValueError, RuntimeError, TypeError, KeyError, FileNotFoundError) as error:
        cause = str(error).split("\n")[0].rstrip(".: ")
        raise HarnessError(
            f"{folder}: MLX cannot load this model ({cause}). Download it again, or name another."
        ) from None


def _rope(config: dict[str, Any]) -> dict[str, Any]:
    """transformers 5 saves `rope_parameters`, which mlx-lm's Llama and Qwen2 silently replace by their defaults."""
    rope = config.get("rope_parameters") or {}
    if "rope_theta" in config or "rope_theta" not in rope:
        return {}
    return {
        "rope_theta": rope["rope_theta"],
        "rope_scaling": None if rope.get("rope_type", "default") == "default" else rope,
    }


def _quantized(
    network: nn.Module, config: dict[str, Any], source: Path, copy: Path, trust_remote_code: bool
) -> tuple[nn.Module, dict[str, Any]]:
    with FileLock(copy.with_suffix(".lock")):
        with contextlib.suppress(HarnessError):  # Absent or damaged: make it anew.
            return _read(copy, trust_remote_code)
        shutil.rmtree(copy, ignore_errors=True)
        plain = {key: value for key, value in config.items() if not key.startswith("quantization")}
        with contextlib.redirect_stdout(io.StringIO()):
            network, config = utils.quantize_model(utils.dequantize_model(network), plain, GROUP, BITS)
        partial = copy.with_suffix(".partial")
        shutil.rmtree(partial, ignore_errors=True)
        try:
            utils.save_model(partial, network, donate_model=True)
        except RuntimeError:
            shutil.rmtree(partial)
            raise HarnessError(
                f"{copy}: cannot write the 4-bit copy. Free some disk space and run this again."
            ) from None
        utils.save_config(config, partial / "config.json")
        if code := config.get("model_file"):
            shutil.copy(source / code, partial)
        partial.rename(copy)
        return _read(copy, trust_remote_code)
