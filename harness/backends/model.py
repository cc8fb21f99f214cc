"""A backend, and the model that it loads."""

from pathlib import Path
from typing import Protocol

from harness.backends.inference import InferenceModel
from harness.backends.protocol import Precision, TrainingModel


class Model(TrainingModel, InferenceModel, Protocol):
    """One loaded base model, which both trains and answers."""


class Backend(Protocol):
    """A backend is a module: `harness.backends.mlx` or `harness.backends.torch`."""

    def describe(self) -> dict[str, str]:
        """Its `backend` name, its `device` ("metal", "cuda" or "cpu"), the `chip`, and its libraries' versions."""

    def memory(self) -> int:
        """The bytes that a model and its work may take on the device."""

    def repository(self, name: str) -> str:
        """The hub repository of this model that the backend can load."""

    def load(self, folder: Path, precision: Precision, cache: Path, *, expand: bool, trust_remote_code: bool) -> Model:
        """Load safetensors weights. `cache` is a folder for this model alone, to keep a quantized copy in.

        With `expand`, the same rounded weights are held and computed in float32, which a CPU does far faster.
        """
