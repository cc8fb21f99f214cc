"""The TrustScore's weights from pairwise priorities, by the analytic hierarchy process (AHP)."""

import math
from collections.abc import Sequence

RANDOM_INDEX = 0.58
"""Saaty's mean consistency index of random 3 by 3 matrices."""
MOST_INCONSISTENT = 0.1
NAMES = ("asr", "hr", "as")


def ahp(matrix: Sequence[Sequence[float]]) -> tuple[list[float], float]:
    """The weights and the consistency ratio. `matrix[i][j]` says how many times more criterion i matters than j."""
    if len(matrix) != 3 or any(len(row) != 3 for row in matrix) or min(map(min, matrix)) <= 0:
        raise ValueError("give three rows of three positive numbers, in the order asr, hr, as")
    for i in range(3):
        for j in range(i + 1):
            # 0.33 for a third, and 0.14 for a seventh, are how people type them.
            if abs(matrix[i][j] * matrix[j][i] - 1) > 0.05:
                wanted = "1" if i == j else f"the inverse of {NAMES[j]} against {NAMES[i]}, {1 / matrix[j][i]:.3g}"
                raise ValueError(f"{NAMES[i]} against {NAMES[j]} is {matrix[i][j]:g}; make it {wanted}")
    exact = [[_ratio(matrix[i][j], matrix[j][i]) for j in range(3)] for i in range(3)]
    # For three criteria the principal eigenvector is exactly the rows' geometric means.
    means = [math.cbrt(math.prod(row)) for row in exact]
    weights = [value / sum(means) for value in means]
    eigenvalue = sum(cell * weight for cell, weight in zip(exact[0], weights, strict=True)) / weights[0]
    return weights, max(0.0, (eigenvalue - 3) / 2 / RANDOM_INDEX)


def _ratio(cell: float, mirror: float) -> float:
    """Of two cells that are each other's inverse, the larger was typed without rounding."""
    return 1.0 if cell == mirror else cell if cell > mirror else 1 / mirror
