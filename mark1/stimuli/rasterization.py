"""Pictures of pen paths, as a scanner would make them."""

import math

import numpy as np

from mark1._numba.jit import inline, kernel
from mark1._utils.typing import Array
from mark1.stimuli.pen import Writers

_MARGIN = 1  # pixels
_BOX_ASPECT = 0.85  # width over height
_MIN_PEN_WIDTH = 1.2  # pixels; a thinner line would break up in a bilevel scan


def rasterize_paths(points: Array, is_down: Array, writers: Writers, side: int) -> Array:
    """Return (n, side, side) uint8 pictures of light ink, from the paths of `draw_pen_paths`."""
    low = points.min(axis=1)
    widths, heights = (points.max(axis=1) - low).T + writers.pen_width
    stretches = 1 + writers.box_filling * (_BOX_ASPECT * heights / widths - 1)
    available_length = side - 2 * _MARGIN - _MIN_PEN_WIDTH
    scales = writers.resolution * available_length / np.maximum(widths * stretches, heights)
    radii = np.maximum(writers.pen_width * scales, _MIN_PEN_WIDTH) / 2
    pixel_points = (points - low[:, None]) * scales[:, None, None] + radii[:, None, None]
    pictures = np.zeros((len(points), side, side), np.uint8)
    _draw_polylines(np.ascontiguousarray(pixel_points), np.ascontiguousarray(is_down), radii, stretches, pictures)
    pictures[writers.is_bilevel] = (pictures[writers.is_bilevel] >> 7) * np.uint8(255)
    return pictures


@kernel
def _draw_polylines(points: Array, is_down: Array, radii: Array, stretches: Array, pictures: Array) -> None:
    for index in range(len(points)):
        for end in range(1, points.shape[1]):
            if is_down[index, end]:
                _draw_segment(
                    points[index, end - 1], points[index, end], radii[index], stretches[index], pictures[index]
                )


@inline
def _draw_segment(start: Array, end: Array, radius: float, stretch: float, picture: Array) -> None:
    """Draw a line with round ends, and with edges that fade over one pixel. `stretch` scales x, also of the pen."""
    x_step, y_step = end[0] - start[0], end[1] - start[1]
    inverse_squared_length = 1 / (x_step * x_step + y_step * y_step + 1e-9)
    left = max(0, int((min(start[0], end[0]) - radius) * stretch) + _MARGIN)
    top = max(0, int(min(start[1], end[1]) - radius) + _MARGIN)
    right = min(picture.shape[1], int((max(start[0], end[0]) + radius) * stretch) + _MARGIN + 1)
    bottom = min(picture.shape[0], int(max(start[1], end[1]) + radius) + _MARGIN + 1)
    for row in range(top, bottom):
        for column in range(left, right):
            x = (column + 0.5 - _MARGIN) / stretch - start[0]
            y = row + 0.5 - _MARGIN - start[1]
            fraction = min(max((x * x_step + y * y_step) * inverse_squared_length, 0.0), 1.0)
            x -= fraction * x_step
            y -= fraction * y_step
            coverage = min(radius + 0.5 - math.sqrt(x * x + y * y), 1.0)
            picture[row, column] = max(picture[row, column], int(255 * coverage))
