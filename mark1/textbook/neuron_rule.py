"""The perceptron learning rule, on integers.

Decimals are scaled to Python's integers, which never round. For large sets, numba compiles the same function.
"""

from typing import Any


def train_epoch(points: Any, targets: Any, weights: Any, rate: int, sums: Any) -> int:
    """Present each point in turn, updating `weights` and filling `sums`. Return the number of wrong outputs."""
    error_count = 0
    for row in range(len(points)):
        point = points[row]
        total = 0
        for index in range(len(weights)):
            total += weights[index] * point[index]
        sums[row] = total
        error = targets[row] - (1 if total > 0 else 0)
        if error:
            error_count += 1
            for index in range(len(weights)):
                weights[index] += rate * error * point[index]
    return error_count
