"""The backend protocol on a transformers network."""

from torch import nn

from harness.backends.torch.inference import TorchInference
from harness.backends.torch.layers import fits
from harness.backends.torch.training import TorchTraining


class TorchModel(TorchTraining, TorchInference):
    def __init__(self, network: nn.Module, quantization: str) -> None:
        super().__init__(network, quantization)
        self.sliceable = fits(network) and self._slices_agree()
