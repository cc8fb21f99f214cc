"""Adam on one flat float32 vector. An adapter is small, so one optimizer in numpy serves every backend alike."""

import math

import numpy as np

from harness.backends.protocol import Arrays
from harness.training.settings import TrainSettings

BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


def learning_rate(settings: TrainSettings, step: int, total: int) -> float:
    """The rate of update number `step`, counted from 0."""
    if step < settings.warmup:
        return settings.learning_rate * (step + 1) / settings.warmup
    done = (step - settings.warmup) / max(total - settings.warmup, 1)
    share = {"constant": 1.0, "linear": 1 - done, "cosine": (1 + math.cos(math.pi * done)) / 2}[settings.schedule]
    return settings.learning_rate * share


def flatten(arrays: Arrays) -> np.ndarray:
    return np.concatenate([arrays[name].ravel() for name in sorted(arrays)], dtype=np.float32)


class Adam:
    def __init__(self, weights: Arrays, settings: TrainSettings, total: int) -> None:
        self.settings, self.total = settings, total
        self.shapes = {name: weights[name].shape for name in sorted(weights)}
        self.vector = flatten(weights)
        self.m, self.v = np.zeros_like(self.vector), np.zeros_like(self.vector)

    @property
    def weights(self) -> Arrays:
        parts = np.split(self.vector, np.cumsum([math.prod(shape) for shape in self.shapes.values()])[:-1])
        return {name: part.reshape(shape) for (name, shape), part in zip(self.shapes.items(), parts, strict=True)}

    def update(self, gradient: np.ndarray, step: int) -> None:
        settings, rate = self.settings, learning_rate(self.settings, step, self.total)
        if settings.clip:
            norm = math.sqrt(np.square(gradient).sum(dtype=np.float64))
            gradient = gradient * min(1.0, settings.clip / (norm + 1e-6))
        self.m += (1 - BETA1) * (gradient - self.m)
        self.v += (1 - BETA2) * (np.square(gradient) - self.v)
        first, second = (1 - BETA1 ** (step + 1), 1 - BETA2 ** (step + 1)) if settings.bias_correction else (1.0, 1.0)
        change = rate / first * self.m / (np.sqrt(self.v / second) + EPSILON)
        self.vector = self.vector * (1 - rate * settings.weight_decay) - change
