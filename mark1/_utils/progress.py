"""The type of progress callbacks."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], object]  # takes the completed count and the maximum count
