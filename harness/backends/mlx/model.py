"""The backend protocol on an mlx-lm network, and its weights as exports read them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import mlx.core as mx
import numpy as np
from mlx import nn
from mlx.utils import tree_flatten

from harness.backends.mlx.inference import MlxInference
from harness.backends.mlx.layers import fits
from harness.backends.mlx.training import MlxTraining


class MlxModel(MlxTraining, MlxInference):
    def __init__(self, network: nn.Module, quantization: str) -> None:
        super().__init__(network, quantization)
        self.sliceable = fits(network) and self._slices_agree()
        if not self.sliceable:  # A shapeless compiled function that is first traced under a gradient keeps that shape.
            network(mx.array([[0, 0]]))


def dense_weights(model: MlxModel) -> dict[str, Callable[[], np.ndarray]]:
    """For each tensor of the unadapted model, a function that expands it to float32."""
    modules = dict(model.network.named_modules())

    def dense(owner: str, kind: str) -> np.ndarray:
        module = modules[owner]
        tensor = module[kind]
        if kind == "weight" and "scales" in module:
            steps = [module[part].astype(mx.float32) for part in ("scales", "biases") if module.mode == "affine"]
            packing = {"group_size": module.group_size, "bits": module.bits, "mode": module.mode}
            tensor = mx.dequantize(tensor, *(steps or [module.scales]), **packing)
        return np.asarray(tensor.astype(mx.float32))

    names = [name for name, _ in tree_flatten(model.network.parameters()) if not name.endswith((".scales", ".biases"))]
    return {name: partial(dense, *name.rpartition(".")[::2]) for name in names}


def affine_weights(model: MlxModel) -> dict[str, Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """For each matrix in affine 4 bits, a function that gives its levels, and its groups' scales and biases."""

    def unpack(module: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        pairs = np.asarray(module.weight).view(np.uint8)
        scales, biases = (np.asarray(module[part].astype(mx.float32)) for part in ("scales", "biases"))
        return np.stack([pairs & 15, pairs >> 4], -1).reshape(len(pairs), -1), scales, biases

    packed = [(name, module) for name, module in model.network.named_modules() if "scales" in module]
    return {f"{name}.weight": partial(unpack, own) for name, own in packed if (own.mode, own.bits) == ("affine", 4)}
