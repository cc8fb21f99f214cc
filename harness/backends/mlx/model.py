"""The backend protocol on an mlx-lm network."""

import mlx.core as mx
from mlx import nn

from harness.backends.mlx.inference import MlxInference
from harness.backends.mlx.layers import fits
from harness.backends.mlx.training import MlxTraining


class MlxModel(MlxTraining, MlxInference):
    def __init__(self, network: nn.Module, quantization: str) -> None:
        super().__init__(network, quantization)
        self.sliceable = fits(network) and self._slices_agree()
        if not self.sliceable:  # A shapeless compiled function that is first traced under a gradient keeps that shape.
            network(mx.array([[0, 0]]))
