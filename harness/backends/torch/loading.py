"""Load a transformers network, with its layers' linear modules in NF4."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from bitsandbytes.functional import dequantize_4bit
from bitsandbytes.nn import Linear4bit, Params4bit
from safetensors import SafetensorError
from torch import nn
from transformers import AutoModelForCausalLM, BitsAndBytesConfig
from transformers.utils import logging

from harness.backends.protocol import Precision
from harness.backends.torch.device import computing
from harness.errors import HarnessError


@computing()
def load_network(folder: Path, precision: Precision, *, expand: bool, trust_remote_code: bool) -> tuple[nn.Module, str]:
    """The frozen network, and how it is quantized."""
    options: dict[str, Any] = {"dtype": torch.float32 if expand else _number_type()}
    if not _stored_in_4_bits(folder) and precision == "4bit":
        options["quantization_config"] = BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_quant_type="nf4")
    network = _read(folder, trust_remote_code=trust_remote_code, **options)
    quantization = "none"
    for name in [name for name, module in network.named_modules() if isinstance(module, Linear4bit)]:
        module = network.get_submodule(name)
        quantization = module.weight.quant_state.quant_type
        module.compute_dtype = network.get_input_embeddings().weight.dtype
        # Or else its first pass in eval mode repacks the weights for a kernel that has no gradient.
        module.support_avx512bf16_for_cpu = False
        if expand:
            plain = nn.Linear(module.in_features, module.out_features, device="meta")
            plain.weight, plain.bias = nn.Parameter(dense(module.weight)), module.bias
            network.set_submodule(name, plain)
    network.is_loaded_in_4bit = quantization != "none" and not expand  # PEFT picks its layers by this.
    return network.requires_grad_(False).eval(), quantization


def dense(weight: Params4bit) -> torch.Tensor:
    return dequantize_4bit(weight.data, weight.quant_state).reshape(weight.quant_state.shape).float()


def _number_type() -> torch.dtype | str:
    """Half precision on a GPU; on a CPU, the type that the weights are stored in."""
    if not torch.cuda.is_available():
        return "auto"
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


def _stored_in_4_bits(folder: Path) -> bool:
    config = json.loads((folder / "config.json").read_bytes())
    packing = config.get("quantization") or config.get("quantization_config") or {}
    if packing and not packing.get("load_in_4bit"):
        remedy = "Name the unquantized model" + (", or use --backend mlx" if "quantization" in config else "")
        method = packing.get("quant_method", "MLX")
        raise HarnessError(f"{folder}: the torch backend cannot load these quantized weights ({method}). {remedy}.")
    return bool(packing)


def _read(folder: Path, **options: Any) -> nn.Module:
    device = torch.cuda.current_device() if torch.cuda.is_available() else "cpu"
    try:
        with _quiet():
            network, report = AutoModelForCausalLM.from_pretrained(
                folder, device_map={"": device}, use_safetensors=True, output_loading_info=True, **options
            )
    except torch.OutOfMemoryError:
        raise
    except (OSError, ValueError, RuntimeError, TypeError, KeyError, SafetensorError) as error:
        cause = str(error).split("\n")[0].rstrip(".: ")
    else:
        if not (missing := report["missing_keys"]):
            return network
        cause = f"it lacks {min(missing)}"  # transformers would go on, with random weights in its place.
    raise HarnessError(f"{folder}: transformers cannot load this model ({cause}). Download it again, or name another.")


@contextmanager
def _quiet() -> Iterator[None]:
    bars, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
