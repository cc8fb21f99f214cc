"""The adapter that training starts from."""

import numpy as np

from harness.backends.protocol import Arrays, Lora, Model, layer_of
from harness.errors import HarnessError
from harness.training.settings import TrainSettings


def initial_lora(model: Model, settings: TrainSettings, seed: int, parent: Lora | None = None) -> Lora:
    """A seeded adapter that changes nothing yet, or else the parent, which must have the same form."""
    first = settings.first_layer(model.layers)
    linears = {name: shape for name, shape in sorted(model.linears().items()) if layer_of(name)[0] >= first}
    for module in settings.modules:
        if not any(name.endswith(f".{module}") for name in linears):
            known = ", ".join(sorted({name.rpartition(".")[2] for name in linears}))
            raise HarnessError(f"train.modules names '{module}', which this model lacks. Choose from {known}.")
    random = np.random.default_rng(seed)
    weights: Arrays = {}
    for name, (inputs, outputs) in linears.items():
        if name.endswith(tuple(f".{module}" for module in settings.modules)):
            weights[f"{name}.lora_a"] = (random.uniform(-1, 1, (inputs, settings.rank)) * inputs**-0.5).astype(
                np.float32
            )
            weights[f"{name}.lora_b"] = np.zeros((settings.rank, outputs), np.float32)
    if parent and (_shapes(parent.weights), parent.scale) != (_shapes(weights), settings.multiplier):
        raise HarnessError("An arm that goes on from a parent must have the parent's rank, scale, layers and modules.")
    return Lora(parent.weights if parent else weights, settings.multiplier, settings.dropout)


def _shapes(weights: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: weight.shape for name, weight in weights.items()}
