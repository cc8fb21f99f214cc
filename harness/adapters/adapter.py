"""An adapter as it was read, and the checks that both layouts share."""

import json
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from harness.backends.protocol import IN_LAYER, STEM, Arrays, Lora, layer_of, renamed, text_layers
from harness.errors import HarnessError
from harness.files import atomic

CONFIG = "adapter_config.json"
FLOATS = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "BF16": "<u2"}


@dataclass(frozen=True)
class Adapter:
    folder: Path
    lora: Lora
    base: str
    """The model that it was trained on, as its files name it. Empty where they do not."""
    targets: Callable[[Collection[str]], set[str]]
    """Which of a model's linear modules its configuration says are adapted."""
    record: dict[str, Any] = field(default_factory=dict)
    """Its training.json. Adapters from other tools have none."""
    stem: str = STEM
    """What its files call the layers. `lora` has the usual names."""
    four_bit: bool = False
    """Whether its configuration says that the base was loaded in 4 bits."""

    @property
    def regular(self) -> bool:
        """Whether it has the usual names, and is complete on a base whose layers are all alike."""
        layers = range(max(layer_of(module)[0] for module in self.lora.modules) + 1)
        return self.stem == STEM and self.targets(grid(self.lora, layers)) == set(self.lora.modules)

    def require_complete(self, modules: Collection[str]) -> None:
        """Among `modules`, it must hold weights for exactly those that its configuration names."""
        expected, held = (
            self.targets([renamed(name, self.stem) for name in modules]),
            set(self.lora.under(self.stem).modules),
        )
        for names, fault in ((expected - held, "lacks weights for"), (held - expected, "has unexpected weights for")):
            if names:
                raise HarnessError(
                    f"{self.folder}: by its {CONFIG}, the adapter {fault} {listing(names)}. "
                    "Its files are incomplete or come from different trainings: save it again."
                )


def listing(names: Iterable[str]) -> str:
    first, *rest = sorted(names)
    return f"{first} and {len(rest)} more" if rest else first


def unsupported(place: Path, feature: str) -> HarnessError:
    return HarnessError(
        f"{place}: the adapter uses {feature}, which harness cannot represent. "
        'Merge it with the tool that made it, name the result as the arm\'s `model`, and set precision = "full".'
    )


def read_object(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise HarnessError(f"{path}: damaged (not a JSON object). Restore it, or train the adapter again.") from None


def read_tensors(path: Path) -> Arrays:
    """Every tensor as float32. numpy has no bfloat16, which is the upper half of a float32."""
    if not path.is_file():
        raise HarnessError(f"{path}: missing. Only safetensors are loaded; save the adapter in that format.")
    try:
        stored = safetensors.deserialize(path.read_bytes())
    except safetensors.SafetensorError:
        raise HarnessError(f"{path}: damaged or cut short. Restore it, or train the adapter again.") from None
    tensors = {}
    for name, tensor in sorted(stored):
        if tensor["dtype"] not in FLOATS:
            raise unsupported(path, f"a tensor of type {tensor['dtype']} ({name})")
        values = np.frombuffer(tensor["data"], FLOATS[tensor["dtype"]]).reshape(tensor["shape"])
        bfloat = tensor["dtype"] == "BF16"
        tensors[name] = (values.astype(np.uint32) << 16).view(np.float32) if bfloat else values.astype(np.float32)
    return tensors


def write_tensors(path: Path, tensors: Arrays) -> None:
    with atomic(path) as file:
        file.write(safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in tensors.items()}))


def checked_lora(path: Path, weights: Arrays, rank: int, scale: float, dropout: float) -> Lora:
    """The weights of the file `path`, which must be finite pairs of one rank, inside the model's layers."""
    if not weights:
        raise HarnessError(f"{path}: holds no weights, so the adapter would change nothing. Check its target modules.")
    stem = text_layers(weights)[0]
    inside = {name for name in weights if name.startswith(f"{stem}.") and IN_LAYER.fullmatch(name)}
    if foreign := [
        name
        for name, weight in weights.items()
        if name not in inside or not name.endswith((".lora_a", ".lora_b")) or weight.ndim != 2
    ]:
        raise unsupported(path, f"tensors that are not LoRA on a layer's linear module ({listing(foreign)})")
    if not 0 <= dropout < 1:
        raise ValueError(f"dropout is {dropout}")
    lora = Lora(weights, scale, dropout)
    for name, axis in ((f"{module}.lora_{half}", axis) for module in lora.modules for axis, half in enumerate("ba")):
        if name not in weights:
            raise HarnessError(f"{path}: lacks the tensor {name}. Save the adapter again.")
        if (found := weights[name].shape[axis]) != rank:
            raise HarnessError(f"{path}: {name} has rank {found}, but {CONFIG} says {rank}. Save the adapter again.")
        if not (np.isfinite(weights[name]).all() and np.isfinite(scale)):
            raise HarnessError(f"{path}: {name} or its scale is not finite. Train again with a lower learning rate.")
    return lora


def rank_of(lora: Lora) -> int:
    return lora.weights[f"{lora.modules[0]}.lora_a"].shape[1]


def grid(lora: Lora, layers: range) -> dict[str, tuple[int, int]]:
    """Each kind of module that the adapter touches in each of these layers, as if all were alike, with its shape."""
    kinds = {layer_of(name)[1]: shape_of(lora, name) for name in lora.modules}
    return {f"{STEM}.{index}.{key}": shape for index in layers for key, shape in kinds.items()}


def shape_of(lora: Lora, module: str) -> tuple[int, int]:
    return len(lora.weights[f"{module}.lora_a"]), lora.weights[f"{module}.lora_b"].shape[1]
