"""mlx-lm's adapter files: block-relative `keys`, on the last `num_layers` layers."""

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
from harness.backends import installed
from harness.backends.handle import ModelHandle
from harness.backends.inference import FAMILIES
from harness.backends.protocol import STEM, Lora, layer_of
from harness.files import write_json

WEIGHTS = "adapters.safetensors"


def read(folder: Path, config: dict[str, Any]) -> Adapter:
    if (kind := config.get("fine_tune_type", "lora")) != "lora":
        names = {"dora": "DoRA", "full": "full fine-tuning"}
        raise unsupported(folder / CONFIG, f"{names.get(kind, kind)} (fine_tune_type)")
    settings, count = config["lora_parameters"], max(int(config["num_layers"]), 0)
    path, keys = folder / WEIGHTS, settings.get("keys")
    scale, dropout = float(settings["scale"]), float(settings.get("dropout", 0))
    lora = checked_lora(path, read_tensors(path), int(settings["rank"]), scale, dropout)

    def targets(modules: Collection[str]) -> set[str]:
        places = {module: layer_of(module) for module in modules}
        first = max(index for index, _ in places.values()) + 1 - count if count else 0
        return {
            module
            for module, (index, key) in places.items()
            if (keys is not None and module in keys) or (index >= first and (keys is None or key in keys))
        }

    return Adapter(folder, lora, str(config.get("model") or ""), targets, four_bit=bool(config.get("load_in_4bits")))


def modules_of(base: ModelHandle, lora: Lora) -> tuple[str, dict[str, tuple[int, int]]]:
    """What mlx-lm calls this model's layers, and their linear modules. No weights are loaded."""
    if base.checkpoint.config.get("model_type") not in FAMILIES and installed("mlx"):
        from harness.backends.mlx.loading import empty_network
        from harness.backends.mlx.network import linears_of, shapes_of

        if (network := empty_network(base.checkpoint.folder, base.checkpoint.trust_remote_code)) is not None:
            stem, linears = linears_of(network)
            if set(lora.modules) <= set(linears):
                return stem, shapes_of(linears)
    return STEM, grid(lora, range(base.layers))


def write(folder: Path, lora: Lora, base: ModelHandle, name: str = "") -> None:
    """The layout has no gaps, so a module that was left out gets zeros. `name` is the base's, if not its own."""
    stem, modules = modules_of(base, lora)
    keys, first, rank = sorted({layer_of(module)[1] for module in lora.modules}), lora.first_layer, rank_of(lora)
    zeros = {
        f"{module}.lora_{half}": np.zeros(shape, np.float32)
        for module, (inputs, outputs) in modules.items()
        if layer_of(module)[0] >= first and layer_of(module)[1] in keys
        for half, shape in (("a", (inputs, rank)), ("b", (rank, outputs)))
    }
    write_tensors(folder / WEIGHTS, Lora(zeros | lora.weights, lora.scale).under(stem).weights)
    config = {
        "model": name or base.name,
        "fine_tune_type": "lora",
        "num_layers": base.layers - first,
        "lora_parameters": {"rank": rank, "scale": lora.scale, "dropout": lora.dropout, "keys": keys},
    }
    write_json(folder / CONFIG, config)
