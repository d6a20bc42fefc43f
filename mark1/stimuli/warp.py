"""Rotation, scaling and bending of a slide: all three move the knots of a bilinear mesh that covers it."""

import math
from typing import NamedTuple

import numpy as np

from mark1._numba.bits import pack_into
from mark1._numba.jit import inline, subroutine
from mark1._numba.simd import load_scalar
from mark1._numba.streams import draw_uniform
from mark1._utils.typing import Array
from mark1.stimuli.slides import SHADE_THRESHOLD

_KNOTS_PER_SIDE = 4
_KNOT_COUNT = _KNOTS_PER_SIDE**2
_STEPS_PER_CELL = 256  # coordinates are fixed-point numbers with 8 fractional bits


class Mesh(NamedTuple):
    """One thread's work buffers. Coordinates refer to the padded slide, in 1/256 of a cell."""

    weights: Array  # (knots, cells) the interpolation weight of each knot at each cell
    knot_coordinates: Array  # (2, knots) the source row and column of each knot
    cell_coordinates: Array  # (2, cells) the source row and column of each cell
    padded: Array  # (rows + 3, columns + 3) the input shades, padded with zeros
    corners: Array  # flat uint32: the 2×2 block of `padded` that starts at each index, one shade per byte
    shades: Array  # (1, cells) the output shades


def allocate_mesh(rows: int, columns: int) -> Mesh:
    cell_count = rows * columns
    return Mesh(
        weights=np.kron(_compute_linear_weights(rows), _compute_linear_weights(columns)).astype(np.float32),
        knot_coordinates=np.empty((2, _KNOT_COUNT), np.float32),
        cell_coordinates=np.empty((2, cell_count), np.int32),
        padded=np.zeros((rows + 3, columns + 3), np.uint8),
        corners=np.empty((rows + 2) * (columns + 3) - 1, np.uint32),
        shades=np.empty((1, cell_count), np.uint8),
    )


def _compute_linear_weights(length: int) -> Array:
    """Return the (knots per side, length) linear interpolation weights along one axis of `length` cells."""
    cell_centers = (np.arange(length) + 0.5) * (_KNOTS_PER_SIDE - 1) / length
    return np.maximum(0, 1 - abs(cell_centers - np.arange(_KNOTS_PER_SIDE)[:, None]))


@subroutine
def warp_slide(shades: Array, angle: float, scale: float, bend: float, key: int, mesh: Mesh, cells: Array) -> None:
    """Rotate by `angle` radians and scale about the centre, then move each knot by up to `bend` cells.

    The input `shades` is (rows, columns). The output `cells` is (1, words), packed.
    """
    rows, columns = shades.shape
    cosine = math.cos(angle) / scale
    sine = math.sin(angle) / scale
    for knot in range(_KNOT_COUNT):
        y_offset = rows * (knot // _KNOTS_PER_SIDE / (_KNOTS_PER_SIDE - 1) - 0.5)
        x_offset = columns * (knot % _KNOTS_PER_SIDE / (_KNOTS_PER_SIDE - 1) - 0.5)
        y = (rows + 1) / 2 + cosine * y_offset + sine * x_offset + bend * draw_signed_uniform(key, 2 * knot + 1)
        x = (columns + 1) / 2 - sine * y_offset + cosine * x_offset + bend * draw_signed_uniform(key, 2 * knot)
        mesh.knot_coordinates[0, knot] = y * _STEPS_PER_CELL
        mesh.knot_coordinates[1, knot] = x * _STEPS_PER_CELL
    cell_ys = mesh.cell_coordinates[0]
    cell_xs = mesh.cell_coordinates[1]
    _interpolate_coordinates(mesh.weights, mesh.knot_coordinates[0], (rows + 1) * _STEPS_PER_CELL, cell_ys)
    _interpolate_coordinates(mesh.weights, mesh.knot_coordinates[1], (columns + 1) * _STEPS_PER_CELL, cell_xs)
    _gather_corners(shades, mesh.padded, mesh.corners)
    _interpolate_shades(mesh.corners, columns + 3, cell_ys, cell_xs, mesh.shades[0])
    pack_into(mesh.shades, SHADE_THRESHOLD, cells)


@inline
def draw_signed_uniform(key: int, index: int) -> float:
    """Return draw `index` of the stream `key`, uniform in [−1, 1)."""
    return 2 * draw_uniform(key, index) - 1


@subroutine
def _interpolate_coordinates(weights: Array, knot_coordinates: Array, maximum: int, cell_coordinates: Array) -> None:
    cell_count = len(cell_coordinates)
    for cell in range(cell_count):
        coordinate = np.float32(0.5)  # so that truncation rounds
        for knot in range(_KNOT_COUNT):
            coordinate += load_scalar(weights, knot * cell_count + cell) * load_scalar(knot_coordinates, knot)
        cell_coordinates[cell] = min(max(np.int32(coordinate), np.int32(0)), np.int32(maximum))


@subroutine
def _gather_corners(shades: Array, padded: Array, corners: Array) -> None:
    rows, columns = shades.shape
    width = padded.shape[1]
    for row in range(rows):
        padded_row = padded[row + 1, 1:]
        for column in range(columns):
            padded_row[column] = load_scalar(shades, row * columns + column)
    for index in range(len(corners)):
        upper = load_scalar(padded, index) | load_scalar(padded, index + 1) << 8
        corners[index] = upper | load_scalar(padded, index + width) << 16 | load_scalar(padded, index + width + 1) << 24


@subroutine
def _interpolate_shades(corners: Array, width: int, ys: Array, xs: Array, shades: Array) -> None:
    for cell in range(len(shades)):
        y, x = np.int64(ys[cell]), np.int64(xs[cell])
        block = np.int64(load_scalar(corners, (y >> 8) * width + (x >> 8)))
        y_fraction, x_fraction = y & 255, x & 255
        # One multiplication interpolates both rows: the upper in the low 16 bits, and the lower above them.
        both_rows = (block & 0xFF00FF) * (_STEPS_PER_CELL - x_fraction) + (block >> 8 & 0xFF00FF) * x_fraction
        weighted_sum = (both_rows & 0xFFFF) * (_STEPS_PER_CELL - y_fraction) + (both_rows >> 16) * y_fraction
        shades[cell] = (weighted_sum + _STEPS_PER_CELL**2 // 2) >> 16
