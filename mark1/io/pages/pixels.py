"""Ink as lists of pixels, on which statistics take time in proportion to the ink rather than the paper."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mark1._utils.typing import Array


@dataclass(frozen=True, eq=False)
class PixelGroups:
    """Pixels of ink, sorted by the group that each belongs to. No group is empty."""

    x: Array
    y: Array
    ink: Array  # 0 to 1
    groups: Array  # indices from 0, without gaps

    @cached_property
    def starts(self) -> Array:
        """(groups + 1,) the index of each group's first pixel, and the number of pixels."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.groups))])

    @property
    def areas(self) -> Array:
        return np.diff(self.starts)

    def compute_ranges(self, coordinates: Array) -> tuple[Array, Array]:
        """Return each group's first and last (exclusive) value of per-pixel `coordinates`."""
        starts = self.starts[:-1]
        return np.minimum.reduceat(coordinates, starts), np.maximum.reduceat(coordinates, starts) + 1

    def compute_boxes(self) -> Array:
        """Return the (4, groups) left, top, right and bottom; the last two are exclusive."""
        (left, right), (top, bottom) = self.compute_ranges(self.x), self.compute_ranges(self.y)
        return np.array([left, top, right, bottom])

    def compute_means(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts[:-1], dtype=float) / self.areas

    def list_pixels(self, first_groups: Array, end_groups: Array) -> tuple[Array, Array]:
        """Return the pixel indices of ranges of groups, and the index of the range for each."""
        counts = self.starts[end_groups] - self.starts[first_groups]
        shifts = self.starts[first_groups] - (np.cumsum(counts) - counts)
        return np.arange(counts.sum()) + np.repeat(shifts, counts), np.repeat(np.arange(len(counts)), counts)

    def select_groups(self, indices: Array) -> "PixelGroups":
        pixels, groups = self.list_pixels(indices, indices + 1)
        return PixelGroups(self.x[pixels], self.y[pixels], self.ink[pixels], groups)

    def regroup_pixels(self, keys: Array) -> "PixelGroups":
        """Return groups of the pixels with equal non-negative `keys`, in ascending order of those."""
        groups = (np.cumsum(np.bincount(keys) > 0) - 1)[keys]
        order = np.argsort(groups.astype(np.min_scalar_type(groups.max())), kind="stable")  # a radix sort
        return PixelGroups(self.x[order], self.y[order], self.ink[order], groups[order])

    def rotate_back(self, angle: float) -> tuple[Array, Array]:
        """Return each pixel's x and y along and across lines at `angle`, in radians clockwise."""
        cosine, sine = np.float32(np.cos(angle)), np.float32(np.sin(angle))
        x, y = self.x.astype(np.float32), self.y.astype(np.float32)
        return x * cosine + y * sine, y * cosine - x * sine
