"""Connected-component labelling. Importing `scipy.ndimage` for it takes longer than reading a page."""

import numpy as np

from mark1._utils.typing import Array


def label_mask(mask: Array, diagonal: bool = False) -> tuple[Array, int]:
    """Return the labels and the count of the components of a 2-D boolean `mask`, as `scipy.ndimage.label` does.

    Pixels that share only a corner are connected if `diagonal` is true.
    """
    pixel_labels = label_pixels(mask, diagonal)
    labels = np.zeros(mask.shape, np.intp)
    labels[mask] = pixel_labels
    return labels, int(pixel_labels.max(initial=0))


def label_pixels(mask: Array, diagonal: bool) -> Array:
    """Return the label of each true pixel of `mask`, in row-major order. Labels count from 1 in that order."""
    stride = mask.shape[1] + 1  # a false column separates the rows
    padded = np.zeros((len(mask), stride), bool)
    padded[:, :-1] = mask
    starts, stops = np.flatnonzero(np.diff(padded.ravel(), prepend=False)).reshape(-1, 2).T
    # Each run of true pixels touches a range of the runs in the next row.
    first = np.searchsorted(stops, starts + stride - diagonal, side="right")
    counts = np.searchsorted(starts, stops + stride + diagonal) - first
    upper = np.repeat(np.arange(len(starts)), counts)
    lower = np.arange(len(upper)) + np.repeat(first - (np.cumsum(counts) - counts), counts)
    roots = _find_roots(len(starts), upper, lower)
    return np.repeat(np.cumsum(roots == np.arange(len(roots)))[roots], stops - starts)


def _find_roots(node_count: int, first: Array, second: Array) -> Array:
    """Return the lowest node that the edges (`first`, `second`) connect to each node, by union-find."""
    roots = np.arange(node_count)
    while len(first):
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(ancestors := roots[roots], roots):
            roots = ancestors
        first, second = roots[first], roots[second]
        is_pending = first != second
        first, second = first[is_pending], second[is_pending]
    return roots
