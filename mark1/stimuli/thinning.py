"""The skeleton of a font's glyph, for a character that skeletons.toml lacks."""

from itertools import pairwise

import networkx as nx
import numpy as np

from mark1._utils.typing import Array
from mark1.stimuli.skeletons import Skeleton, Stroke

# (row, column) offsets, clockwise from north.
_NEIGHBOR_OFFSETS = (-1, 0), (-1, 1), (0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1)
_POINT_SPACING = 0.22  # of the glyph's longer side
_MIN_BRANCH_LENGTH = 0.12  # of the same; a shorter branch is a serif or an artefact of thinning

Pixel = tuple[int, int]


def trace_glyph(glyph: Array) -> Skeleton:
    """Return the centre lines of a (height, width) uint8 picture of light ink, with a margin of paper."""
    ink = glyph > glyph.max() // 2
    size = max(glyph.shape)
    pixels = {(int(row), int(column)) for row, column in np.argwhere(_thin_ink(ink))}
    strokes = []
    for path in _trace_paths(pixels, round(_MIN_BRANCH_LENGTH * size)) or [[tuple(np.argwhere(ink)[0])]]:
        point_count = 1 + max(1, round(len(path) / (_POINT_SPACING * size)))
        indices = np.rint(np.linspace(0, len(path) - 1, point_count)).astype(int)
        is_smooth = np.ones(point_count, bool)
        is_smooth[[0, -1]] = False
        strokes.append(Stroke(np.array(path)[indices, ::-1] / size, is_smooth))
    return tuple(strokes)


def _thin_ink(ink: Array) -> Array:
    """Reduce a mask to lines of one pixel, by the parallel algorithm A1 of Guo and Hall (1989)."""
    ink = ink.copy()
    previous_count = -1
    while ink.sum() != previous_count:
        previous_count = int(ink.sum())
        for rotation in (0, 4):
            offsets = _NEIGHBOR_OFFSETS[rotation:] + _NEIGHBOR_OFFSETS[:rotation]
            ring = np.array([np.roll(ink, (-row, -column), (0, 1)) for row, column in offsets])
            sides, corners = ring[0::2], ring[1::2]
            next_sides = np.roll(sides, -1, 0)
            is_simple = (~sides & (corners | next_sides)).sum(axis=0) == 1
            neighbor_count = np.minimum((sides | corners).sum(axis=0), (corners | next_sides).sum(axis=0))
            is_protected = (ring[4] | ring[5] | ~ring[7]) & ring[6]
            ink &= ~(is_simple & (neighbor_count >= 2) & (neighbor_count <= 3) & ~is_protected)
    return ink


def _trace_paths(pixels: set[Pixel], min_branch_length: int) -> list[list[Pixel]]:
    """Cover the pixels with paths, longest first, so that a path continues through a junction as a pen does."""
    graph = nx.Graph()
    graph.add_nodes_from(sorted(pixels))
    for row, column in sorted(pixels):
        for row_step, column_step in _NEIGHBOR_OFFSETS[2:6]:
            has_detour = row_step and column_step and {(row + row_step, column), (row, column + column_step)} & pixels
            if (row + row_step, column + column_step) in pixels and not has_detour:
                graph.add_edge((row, column), (row + row_step, column + column_step))
    paths = []
    pending = [(component, True) for component in nx.connected_components(graph)]
    while pending:
        component, is_whole_shape = pending.pop()
        start = _find_longest_path(graph, min(component))[-1]
        path = _find_longest_path(graph, start)
        if is_whole_shape or len(path) >= min_branch_length:
            paths.append(path)
        graph.remove_edges_from(pairwise(path))
        remainder = graph.subgraph(pixel for pixel in component if graph.degree(pixel))
        pending += [(branch, False) for branch in sorted(nx.connected_components(remainder), key=min)]
    return paths


def _find_longest_path(graph: nx.Graph, start: Pixel) -> list[Pixel]:
    """Return the shortest path to the pixel that is farthest from `start`."""
    return max(nx.single_source_shortest_path(graph, start).values(), key=len)
