"""The backend protocol on a transformers network, and its weights as exports read them."""

from collections.abc import Callable
from functools import partial

import numpy as np
from bitsandbytes.nn import Params4bit
from torch import Tensor, nn

from harness.backends.torch.inference import TorchInference
from harness.backends.torch.layers import fits
from harness.backends.torch.loading import dense
from harness.backends.torch.training import TorchTraining


class TorchModel(TorchTraining, TorchInference):
    def __init__(self, network: nn.Module, quantization: str) -> None:
        super().__init__(network, quantization)
        self.sliceable = fits(network) and self._slices_agree()


def dense_weights(model: TorchModel) -> dict[str, Callable[[], np.ndarray]]:
    """For each tensor of the unadapted model, a function that expands it to float32."""
    return {name: partial(_array, tensor) for name, tensor in model.network.named_parameters()}


def affine_weights(model: TorchModel) -> dict[str, Callable[[], tuple[np.ndarray, np.ndarray, np.ndarray]]]:
    """None: NF4's levels are not evenly spaced."""
    return {}


def _array(tensor: Tensor) -> np.ndarray:
    return (dense(tensor) if isinstance(tensor, Params4bit) else tensor).float().cpu().numpy()
