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
from harness.backends.protocol import Lora, layer_of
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

    return Adapter(folder, lora, str(config.get("model") or ""), targets)


def write(folder: Path, lora: Lora, base: str, layers: int) -> None:
    """The layout has no gaps, so a module that was left out gets zeros."""
    examples = {layer_of(name)[1]: weight for name, weight in lora.weights.items()}
    names = [f"{module}.lora_{half}" for module in grid(lora, range(lora.first_layer, layers)) for half in "ab"]
    weights = {name: np.zeros_like(examples[layer_of(name)[1]]) for name in names} | lora.weights
    write_tensors(folder / WEIGHTS, weights)
    keys = sorted({layer_of(module)[1] for module in lora.modules})
    config = {
        "model": base,
        "fine_tune_type": "lora",
        "num_layers": layers - lora.first_layer,
        "lora_parameters": {"rank": rank_of(lora), "scale": lora.scale, "dropout": lora.dropout, "keys": keys},
    }
    write_json(folder / CONFIG, config)
