"""What a backend provides. Arrays cross this boundary as numpy, so everything above it is written once."""

import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Protocol, TypeVar

import numpy as np

from harness.files import digest

STEM = "model.layers"
"""How the layers are named here, whatever a library or a file calls them (`transformer.h`, for one)."""
IN_LAYER = re.compile(r"((?:\w+\.)*?(?:layers|h|blocks))\.(\d+)\.([\w.]+)")
"""A name inside a layer: its stem, the layer's index, and its key."""

T = TypeVar("T")
Arrays = dict[str, np.ndarray]
Precision = Literal["4bit", "full"]
Weights = Sequence[np.ndarray] | Callable[[list[np.ndarray]], Sequence[np.ndarray]]
"""For each row, a weight for each label; or a function that gives them from the labels' log-probabilities."""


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

    def under(self, stem: str) -> "Lora":
        """The same weights, named for layers that go by this stem."""
        return replace(self, weights={renamed(name, stem): weight for name, weight in self.weights.items()})

    def digest(self) -> str:
        hashes = {name: hashlib.sha256(weight.tobytes()).hexdigest() for name, weight in self.weights.items()}
        return digest(hashes, self.scale)


def layer_of(module: str) -> tuple[int, str]:
    """`model.layers.27.self_attn.q_proj` is (27, "self_attn.q_proj")."""
    _, index, key = IN_LAYER.findall(module)[0]
    return int(index), key


def renamed(module: str, stem: str) -> str:
    return "{}.{}.{}".format(stem, *layer_of(module))


def text_layers(modules: Mapping[str, T]) -> tuple[str, dict[str, T]]:
    """The stem of a network's language layers, and those of its modules that lie in them, renamed to `STEM`."""
    stems = {name: found[1] for name in modules if (found := IN_LAYER.fullmatch(name))}
    stem = min(stems.values(), key=lambda stem: bool(re.search("vis|audio", stem)), default=STEM)
    return stem, {renamed(name, STEM): modules[name] for name in stems if stems[name] == stem}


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


class Network(Protocol):
    """One loaded base model."""

    layers: int
    stem: str
    """What its library calls the layers."""
    sliceable: bool
    """Whether running it layer by layer was checked against its full forward pass. If not, depth is always 0
    and states are never rewound."""
    quantization: str
    """How its weights are stored, as adapters record it: "mlx affine 4-bit, groups of 64", "nf4" or "none"."""

    def linears(self) -> dict[str, tuple[int, int]]:
        """The (inputs, outputs) of each linear module inside a layer, by its name under `STEM`."""

    def use(self, lora: Lora | None) -> None:
        """Compute with this adapter from now on, or with none. Cheap when only the values of its weights changed."""

    def close(self) -> None:
        """Give its memory back."""


class TrainingModel(Network, Protocol):
    """What rows of a pass start with is computed once, but under dropout. Of `frozen`, only `hidden` is read."""

    def log_probs(self, rows: Sequence[Row]) -> list[np.ndarray]:
        """For each row, the float32 log-probability of each label, without dropout."""

    def gradients(
        self, rows: Sequence[Row], weights: Weights, seed: int, checkpointing: bool
    ) -> tuple[list[np.ndarray], Arrays]:
        """The log-probabilities, and for the adapter the float32 gradient of the weighted sum of their negatives.

        `seed` drives dropout.
        """
