"""The weights that a torch model computes with, for exports."""

from collections.abc import Callable
from functools import partial

import numpy as np
from bitsandbytes.nn import Params4bit
from torch import Tensor

from harness.backends.torch.loading import dense
from harness.backends.torch.model import TorchModel


def dense_weights(model: TorchModel) -> dict[str, Callable[[], np.ndarray]]:
    """For each tensor of the unadapted model, a function that expands it to float32."""
    return {name: partial(_array, tensor) for name, tensor in model.network.named_parameters()}


def affine_weights(model: TorchModel) -> dict[str, Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """None: NF4's levels are not evenly spaced."""
    return {}


def _array(tensor: Tensor) -> np.ndarray:
    return (dense(tensor) if isinstance(tensor, Params4bit) else tensor).float().cpu().numpy()
