"""What a backend provides. Arrays cross this boundary as numpy, so everything above it is written once."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

import numpy as np

from harness.files import digest

Arrays = dict[str, np.ndarray]
Precision = Literal["4bit", "full"]


@dataclass(frozen=True)
class Lora:
    """An adapter in MLX's layout: a module's output gains `scale * x @ lora_a @ lora_b`.

    The float32 weights are named like `model.layers.27.self_attn.q_proj.lora_a` (inputs by rank) and
    `...lora_b` (rank by outputs).
    """

    weights: Arrays
    scale: float
    dropout: float = 0.0

    @property
    def modules(self) -> list[str]:
        return sorted({name.rpartition(".")[0] for name in self.weights})

    @property
    def first_layer(self) -> int:
        return min(layer_of(module)[0] for module in self.modules)

    def digest(self) -> str:
        hashes = {name: hashlib.sha256(weight.tobytes()).hexdigest() for name, weight in self.weights.items()}
        return digest(hashes, self.scale)


def layer_of(module: str) -> tuple[int, str]:
    """`model.layers.27.self_attn.q_proj` is (27, "self_attn.q_proj")."""
    index, _, key = module.partition("layers.")[2].partition(".")
    return int(index), key


@dataclass(frozen=True)
class Segment:
    """Tokens, and what `Model.freeze` made of them in the lowest `depth` layers. At depth 0 there is nothing."""

    tokens: Sequence[int]
    depth: int = 0
    frozen: Arrays | None = None


@dataclass(frozen=True)
class Row:
    """A training example. The last `len(labels)` positions of the segment predict the labels."""

    segment: Segment
    labels: Sequence[int]


class State(Protocol):
    """The attention cache of one sequence."""

    def rewind(self, count: int) -> None:
        """Forget the last `count` tokens."""


class Model(Protocol):
    """One loaded base model. No sequence is ever padded: passes are packed, and attention is per sequence."""

    layers: int
    sliceable: bool
    """Whether running it layer by layer was checked against its full forward pass. If not, depth is always 0
    and states are never rewound."""
    quantization: str
    """How its weights are stored, as adapters record it: "mlx affine 4-bit, groups of 64", "nf4" or "none"."""

    def pass_cost(self, rows: int) -> float:
        """The relative time of a decoding pass with this many rows, which decides how many tokens are drafted."""

    def linears(self) -> dict[str, tuple[int, int]]:
        """The (inputs, outputs) of each linear module inside a layer, by its full name."""

    def use(self, lora: Lora | None) -> None:
        """Compute with this adapter from now on, or with none. Cheap when only the values of its weights changed."""

    def freeze(self, tokens: Sequence[int], depth: int, before: Arrays | None = None) -> Arrays:
        """Run the lowest `depth` layers, which no adapter in use touches, after the frozen prefix `before`.

        Returns `hidden` (tokens by width) and the layers' `keys` and `values`, for these tokens alone and bit
        for bit (a type that numpy lacks travels as unsigned integers).
        """

    def loss(self, rows: Sequence[Row]) -> float:
        """The cross-entropy summed over all labels, without dropout. Of `frozen`, only `hidden` is read."""

    def gradients(self, rows: Sequence[Row], seed: int, checkpointing: bool) -> tuple[float, Arrays]:
        """The summed cross-entropy and its float32 gradient for each weight of the adapter. `seed` drives dropout."""

    def prefill(self, segment: Segment, after: State | None = None) -> State:
        """A new state that holds `after`, which stays as it is, and then the segment (which may be empty)."""

    def advance(self, states: Sequence[State], feeds: Sequence[Sequence[int]]) -> np.ndarray:
        """Append each feed to its state in one pass. Returns float32 logits, a row for each token fed, in order."""

    def close(self) -> None:
        """Give its memory back."""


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
