"""PEFT's adapter files. Its A and B are the transposes of ours, and our scale is its `lora_alpha / r`."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from harness.adapters.adapter import (
    CONFIG,
    Adapter,
    checked_lora,
    grid,
    rank_of,
    read_tensors,
    unsupported,
    write_tensors,
)
from harness.backends import protocol
from harness.backends.protocol import Lora, layer_of
from harness.files import write_json

WEIGHTS = "adapter_model.safetensors"
STEM = "base_model.model."
UNDERSTOOD = {
    *("peft_type", "r", "lora_alpha", "lora_dropout", "use_rslora", "bias", "init_lora_weights"),
    *("target_modules", "exclude_modules", "layers_to_transform", "layers_pattern", "base_model_name_or_path"),
    *("task_type", "revision", "auto_mapping", "peft_version", "inference_mode", "runtime_config"),
    *("megatron_core", "qalora_group_size", "eva_config", "ensure_weight_tying"),
}
"""Settings that are read here or change no output. Any other that is switched on is refused, future ones included."""
FEATURES = {
    "use_dora": "DoRA",
    "rank_pattern": "a rank pattern",
    "alpha_pattern": "an alpha pattern",
    "modules_to_save": "extra saved modules",
}
BASE_UNCHANGED = (True, False, "gaussian", "eva", "orthogonal")
"""The initialisations that leave the base's weights as they are. PiSSA, OLoRA and LoftQ rewrite them."""


def read(folder: Path, config: dict[str, Any]) -> Adapter:
    _refuse_variants(folder / CONFIG, config)
    path, rank = folder / WEIGHTS, int(config["r"])
    weights = {
        re.sub(r"lora_([AB])\.weight$", lambda found: f"lora_{found[1].lower()}", name.removeprefix(STEM)): (
            np.ascontiguousarray(tensor.T)
        )
        for name, tensor in read_tensors(path).items()
    }
    scale = float(config["lora_alpha"]) / (rank**0.5 if config.get("use_rslora") else rank)
    lora = checked_lora(path, weights, rank, scale, float(config.get("lora_dropout", 0)))
    wanted, excluded = config["target_modules"], config.get("exclude_modules") or []
    layers = config.get("layers_to_transform")
    layers = [layers] if isinstance(layers, int) else layers

    def targets(modules: Collection[str]) -> set[str]:
        return {
            module
            for module in modules
            if (wanted == "all-linear" or _matches(module, wanted))
            and not _matches(module, excluded)
            and (not layers or module in wanted or layer_of(module)[0] in layers)
        }

    card = folder / "README.md"  # Some versions of PEFT list the base's quantization there.
    four_bit = card.is_file() and b"load_in_4bit: True" in card.read_bytes()
    return Adapter(folder, lora, str(config.get("base_model_name_or_path") or ""), targets, four_bit=four_bit)


def stem_of(adapter: Adapter, model_type: str) -> str:
    """What AutoModelForCausalLM calls the layers. It loads most vision models whole, but only the text of Qwen3.5."""
    if "language_model" not in adapter.stem:
        return adapter.stem
    return protocol.STEM if model_type.startswith("qwen3_5") else "model.language_model.layers"


def write(folder: Path, lora: Lora, base: str, stem: str = protocol.STEM) -> None:
    named = lora.under(stem)
    tensors = {f"{STEM}{name[:-1]}{name[-1].upper()}.weight": weight.T for name, weight in named.weights.items()}
    write_tensors(folder / WEIGHTS, tensors)
    layers = sorted({layer_of(module)[0] for module in lora.modules})
    targets: dict[str, Any] = {"target_modules": named.modules}
    if stem == protocol.STEM and set(lora.modules) == {
        module for index in layers for module in grid(lora, range(index, index + 1))
    }:
        keys = sorted({module.rpartition(".")[2] for module in lora.modules})
        targets = {"target_modules": keys, "layers_to_transform": layers}
    alpha = lora.scale * rank_of(lora)
    config = {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "base_model_name_or_path": base,
        "r": rank_of(lora),
        "lora_alpha": int(alpha) if alpha == int(alpha) else alpha,
        "lora_dropout": lora.dropout,
        "bias": "none",
        "inference_mode": True,
    }
    write_json(folder / CONFIG, config | targets)


def _matches(module: str, names: str | list[str]) -> bool:
    if isinstance(names, str):
        return bool(re.fullmatch(names, module))
    return any(module == name or module.endswith(f".{name}") for name in names)


def _refuse_variants(path: Path, config: dict[str, Any]) -> None:
    allowed = {
        "peft_type": ("LORA",),
        "task_type": ("CAUSAL_LM", None),
        "bias": ("none",),
        "init_lora_weights": BASE_UNCHANGED,
    }
    for key, values in allowed.items():
        if config.get(key, values[0]) not in values:
            raise unsupported(path, f"{key} = {config[key]!r}")
    for key, value in config.items():
        if value and key not in UNDERSTOOD:
            raise unsupported(path, f"{FEATURES[key]} ({key})" if key in FEATURES else key)
