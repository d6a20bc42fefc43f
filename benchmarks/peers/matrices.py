"""The machine as NumPy arrays."""

import os
from typing import NamedTuple

import numpy as np

BLOCK_SIZE = 512  # slides; the intermediate arrays of a block stay in the cache


class Board(NamedTuple):
    """Cords as cell indices. Gathering rows of bytes is much faster than a product with a (cells, A) matrix."""

    sources: np.ndarray  # (cords, A)
    signs: np.ndarray  # (cords,) float32, the same for every A-unit
    thresholds: np.ndarray  # (A,) int8


def convert_graph(graph):
    """The board of a graph whose A-units all have the same numbers of excitatory and inhibitory cords."""
    cords = {node: [] for node in graph if node[0] == "A"}
    for source, target, sign in graph.edges(data="sign"):
        if source[0] == "S":
            cords[target].append((sign, int(source[1:])))
    signs, sources = np.array([sorted(unit_cords) for unit_cords in cords.values()]).T
    thresholds = np.array([graph.nodes[unit]["threshold"] for unit in cords], np.int8)
    return Board(sources.copy(), signs[:, 0].astype(np.float32), thresholds)


def sample_local_cords(random, a_units):
    """(A, 6) different cells of a random 7×7 window for each A-unit. The first three excite, and the rest inhibit."""
    row_offsets, column_offsets = np.divmod(random.random((a_units, 49)).argsort(axis=1)[:, :6], 7)
    top, left = random.integers(14, size=(2, a_units, 1))
    return (top + row_offsets) * 20 + left + column_offsets


def build_board(cords, excitatory, threshold):
    """The board on which the first `excitatory` cords of each A-unit are excitatory."""
    signs = np.where(np.arange(cords.shape[1]) < excitatory, 1, -1).astype(np.float32)
    return Board(cords.T.copy(), signs, np.full(len(cords), threshold, np.int8))


def build_code_matrix(lamps):
    """A (classes, R) code of lit lamps as an (R, classes) matrix of signs."""
    return np.where(lamps, 1, -1).T.astype(np.float32)


def iterate_relay_blocks(board, pictures):
    """Yield the closed relays of (slides, cells) booleans, as (A, slides) booleans for each block of slides."""
    for start in range(0, len(pictures), BLOCK_SIZE):
        cells = np.ascontiguousarray(pictures[start : start + BLOCK_SIZE].T).view(np.int8)
        sums = np.zeros((len(board.thresholds), cells.shape[1]), np.int8)
        for sources, sign in zip(board.sources, board.signs, strict=True):
            (np.add if sign > 0 else np.subtract)(sums, cells[sources], out=sums)
        yield sums >= board.thresholds[:, None]


def compute_activity(board, pictures, dtype=bool):
    """The A-layer's output, (slides, A) in C order."""
    activity = np.empty((len(pictures), len(board.thresholds)), dtype)
    for index, block in enumerate(iterate_relay_blocks(board, pictures)):
        activity[index * BLOCK_SIZE : (index + 1) * BLOCK_SIZE] = np.ascontiguousarray(block.T)
    return activity


def recognise_slides(board, weights, code_matrix, pictures):
    """The index of the best-matching code word for each slide."""
    meters = (block.astype(np.float32).T @ weights for block in iterate_relay_blocks(board, pictures))
    return np.concatenate([(block @ code_matrix).argmax(axis=1) for block in meters])


def recognise_in_threads(board, weights, code_matrix, pictures):
    """`recognise_slides`, with one part of the slides on each core."""
    from concurrent.futures import ThreadPoolExecutor

    from threadpoolctl import threadpool_limits

    parts = np.array_split(pictures, os.cpu_count())
    with threadpool_limits(1), ThreadPoolExecutor(len(parts)) as pool:
        return np.concatenate(list(pool.map(lambda part: recognise_slides(board, weights, code_matrix, part), parts)))


def recognise_singly(board, weights, code_matrix, pictures):
    """`recognise_slides`, for slides that arrive one at a time."""
    sources, signs, thresholds = board
    thresholds = thresholds.astype(np.float32)
    weights = np.ascontiguousarray(weights.T)
    relays = (signs.dot(picture.astype(np.float32).take(sources)) >= thresholds for picture in pictures)
    return [weights.dot(closed.astype(np.float32)).dot(code_matrix).argmax() for closed in relays]
