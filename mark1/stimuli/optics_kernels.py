"""The kernels of the optics: from a picture's brightness levels to the shades of the retina's cells.

"Ink" is the foreground and "paper" the background, whichever is darker.
"""

import math
from typing import NamedTuple

import numpy as np

from mark1._numba.jit import inline, kernel, subroutine
from mark1._utils.typing import Array

FRAMES = ("ink", "whole", "upright")
_WHOLE_FRAME = FRAMES.index("whole")
_UPRIGHT_FRAME = FRAMES.index("upright")
_MIN_CONTRAST = 20  # levels of 255 between ink and paper; a picture with less is blank
_MIN_CONTRAST_TO_NOISE = 5  # standard deviations of the paper's level
_OUTLIER_FRACTION = 0.004  # of the ink, which may lie outside the frame on each side, such as dust
_MIN_RIDGE_COVERAGE = 0.2  # of a cell
_RIDGE_COVERAGE = 0.75  # to which a cell on a ridge is raised


class ProjectionParameters(NamedTuple):
    """The fields of `Optics` that the kernels read."""

    frame: int  # an index into FRAMES
    size: float
    stroke: float
    threshold: float
    is_photograph: bool  # the picture has no paper, so its levels are ranked


class _Viewport(NamedTuple):
    """The position of the retina on a picture, in pixels."""

    center_y: float
    center_x: float
    cell_height: float
    cell_width: float
    shear: float  # pixels to the right for each pixel down


class ProjectionBuffers(NamedTuple):
    """One thread's work buffers, for pictures of one size."""

    histogram: Array  # (256,) the number of pixels at each level
    ink_table: Array  # (256,) the amount of ink at each level, 0 to 1
    y_sums: Array  # (height + 1,) cumulative sums of ink
    x_sums: Array  # (width + 1,)
    strip_sums: Array  # (height + 1, columns) cumulative sums of the ink in each column's window
    coverage: Array  # (rows + 2, columns + 2) the ink in each cell, padded with zeros


def allocate_buffers(height: int, width: int, rows: int, columns: int) -> ProjectionBuffers:
    return ProjectionBuffers(
        histogram=np.empty(256, np.int64),
        ink_table=np.empty(256),
        y_sums=np.empty(height + 1),
        x_sums=np.empty(width + 1),
        strip_sums=np.zeros((height + 1, columns)),
        coverage=np.zeros((rows + 2, columns + 2)),
    )


@kernel
def fill_dark_fractions(pictures: Array, histogram: Array, fractions: Array) -> None:
    """Fill (n, 2) `fractions` with the dark fraction of each picture's border and area; NaN if it is uniform."""
    height, width = pictures.shape[1:]
    for index in range(len(pictures)):
        picture = pictures[index]
        threshold = _compute_otsu_threshold(picture, histogram)
        border_count = 0
        for x in range(width):
            border_count += int(picture[0, x] <= threshold) + int(picture[height - 1, x] <= threshold)
        for y in range(height):
            border_count += int(picture[y, 0] <= threshold) + int(picture[y, width - 1] <= threshold)
        dark_count = 0
        for level in range(threshold + 1):
            dark_count += histogram[level]
        fractions[index, 0] = border_count / (2 * (height + width)) if dark_count else np.nan
        fractions[index, 1] = dark_count / picture.size if dark_count else np.nan


@subroutine
def _compute_otsu_threshold(picture: Array, histogram: Array) -> int:
    """Fill `histogram`, and return the highest dark level, or −1 if the picture is uniform."""
    histogram[:] = 0
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            histogram[picture[y, x]] += 1
    level_sum = 0.0
    for level in range(256):
        level_sum += level * histogram[level]
    threshold = -1
    max_variance = dark_count = dark_sum = 0.0
    for level in range(255):
        dark_count += histogram[level]
        dark_sum += level * histogram[level]
        if histogram[level] and dark_count < picture.size:
            # Proportional to the variance between the dark and the light class.
            separation = level_sum * dark_count - dark_sum * picture.size
            variance = _square(separation) / (dark_count * (picture.size - dark_count))
            if variance > max_variance:
                threshold = level
                max_variance = variance
    return threshold


@inline
def _find_quantile(histogram: Array, first: int, last: int, fraction: float) -> int:
    """Return a quantile of the pixels with levels from `first` to `last`, counted from `first` in either direction."""
    step = 1 if last >= first else -1
    total_count = 0
    for level in range(first, last + step, step):
        total_count += histogram[level]
    cumulative_count = 0
    for level in range(first, last + step, step):
        cumulative_count += histogram[level]
        if cumulative_count >= fraction * total_count and cumulative_count:
            return level
    return last


@subroutine
def _fill_ink_table(picture: Array, is_light_ink: bool, threshold: float, buffers: ProjectionBuffers) -> bool:
    """Fill `buffers.ink_table`, and return whether the picture has any ink."""
    histogram = buffers.histogram
    last_dark_level = _compute_otsu_threshold(picture, histogram)
    if last_dark_level < 0:
        return False
    ink_extreme = 255 if is_light_ink else 0
    paper_extreme = 255 - ink_extreme
    ink_boundary = last_dark_level + 1 if is_light_ink else last_dark_level
    paper_boundary = last_dark_level if is_light_ink else last_dark_level + 1
    ink_level = _find_quantile(histogram, ink_boundary, ink_extreme, 0.9)
    paper_level = _find_quantile(histogram, paper_extreme, paper_boundary, 0.5)
    # One standard deviation, from the half of the paper's distribution that ink cannot overlap.
    paper_noise = abs(paper_level - _find_quantile(histogram, paper_extreme, paper_level, 0.32))
    if abs(ink_level - paper_level) < max(_MIN_CONTRAST, _MIN_CONTRAST_TO_NOISE * paper_noise):
        # On noisy paper, Otsu's threshold can split the noise and miss a thin stroke.
        contrast = max(_MIN_CONTRAST, (_MIN_CONTRAST_TO_NOISE + 4) * paper_noise)
        ink_boundary = paper_level + contrast if is_light_ink else paper_level - contrast
        if not 0 <= ink_boundary <= 255:
            return False
        ink_level = _find_quantile(histogram, ink_boundary, ink_extreme, 0.9)
        if not histogram[ink_level]:
            return False
    for level in range(256):
        buffers.ink_table[level] = _apply_soft_threshold((level - paper_level) / (ink_level - paper_level), threshold)
    return True


@subroutine
def _fill_rank_table(picture: Array, threshold: float, buffers: ProjectionBuffers) -> bool:
    """Fill `buffers.ink_table` from the ranks of the levels, and return whether the picture has more than one."""
    histogram = buffers.histogram
    if _compute_otsu_threshold(picture, histogram) < 0:
        return False
    # The pixels of one level share their middle rank.
    lowest_rank = histogram[_find_quantile(histogram, 0, 255, 0.0)] / 2
    highest_rank = picture.size - histogram[_find_quantile(histogram, 255, 0, 0.0)] / 2
    darker_count = 0
    for level in range(256):
        rank = (darker_count + histogram[level] / 2 - lowest_rank) / (highest_rank - lowest_rank)
        buffers.ink_table[level] = _apply_soft_threshold(rank, threshold)
        darker_count += histogram[level]
    return True


@inline
def _apply_soft_threshold(value: float, threshold: float) -> float:
    ramp_width = 1.2 * min(threshold, 1 - threshold)
    return min(1.0, max(0.0, 0.5 + (value - threshold) / ramp_width))


@kernel
def fill_shades(
    pictures: Array,
    overlays: Array,
    is_light_ink: Array,
    parameters: ProjectionParameters,
    buffers: ProjectionBuffers,
    shades: Array,
) -> None:
    """Project (n, frames × height, width) `pictures` onto (n, frames, rows, columns) `shades`.

    All frames of a picture share one viewport, which is fitted to its (height, width) item of `overlays`: the ink of
    all its frames. `is_light_ink` has shape (n,).
    """
    height, width = overlays.shape[1:]
    frames, rows, columns = shades.shape[1:]
    for index in range(len(pictures)):
        all_frames = pictures[index]
        if parameters.is_photograph:
            has_ink = _fill_rank_table(all_frames, parameters.threshold, buffers)
        else:
            has_ink = _fill_ink_table(all_frames, is_light_ink[index], parameters.threshold, buffers)
        if not has_ink:
            shades[index] = 0
            continue
        overlay = overlays[index]
        stroke_width = _measure_ink(overlay, buffers)
        if parameters.frame == _UPRIGHT_FRAME:
            viewport = _fit_upright_viewport(
                overlay, buffers.ink_table, rows * parameters.size, columns * parameters.size
            )
        else:
            top, bottom = (0.0, float(height)) if parameters.frame == _WHOLE_FRAME else _find_extent(buffers.y_sums)
            left, right = (0.0, float(width)) if parameters.frame == _WHOLE_FRAME else _find_extent(buffers.x_sums)
            cell_size = max((bottom - top) / rows, (right - left) / columns) / parameters.size
            viewport = _Viewport((top + bottom) / 2, (left + right) / 2, cell_size, cell_size, 0.0)
        window_height = parameters.stroke * viewport.cell_height
        window_width = parameters.stroke * viewport.cell_width
        for frame in range(frames):
            picture = all_frames[frame * height : (frame + 1) * height]
            if frames > 1:  # motion widens the strokes of the overlay
                stroke_width = max(_measure_ink(picture, buffers), 1e-9)
            # A box filter with this gain makes a thinner stroke as wide as the filter's window.
            gain = max(1.0, math.sqrt(window_height * window_width) / stroke_width)
            if parameters.is_photograph:  # its grain would count as thin strokes, and light every cell
                gain = 1.0
            _resample_picture(picture, viewport, window_height, window_width, gain, buffers)
            _quantize_coverage(buffers.coverage, not parameters.is_photograph, shades[index, frame])


@inline
def _measure_ink(picture: Array, buffers: ProjectionBuffers) -> float:
    """Fill `y_sums` and `x_sums`, and return the mean stroke width in pixels: twice the area over the perimeter."""
    height, width = picture.shape
    ink_table = buffers.ink_table
    perimeter = 0.0
    buffers.y_sums[0] = 0
    buffers.x_sums[:] = 0
    for y in range(height):
        row_sum = 0.0
        for x in range(width):
            ink = ink_table[picture[y, x]]
            row_sum += ink
            buffers.x_sums[x + 1] += row_sum
            # The gradient's magnitude, by the Roberts cross.
            left = ink_table[picture[y, max(x - 1, 0)]]
            above = ink_table[picture[max(y - 1, 0), x]]
            diagonal = ink_table[picture[max(y - 1, 0), max(x - 1, 0)]]
            if ink != diagonal or left != above:
                perimeter += math.sqrt((_square(ink - diagonal) + _square(left - above)) / 2)
        buffers.y_sums[y + 1] = buffers.y_sums[y] + row_sum
    return float(2 * buffers.y_sums[height] / max(perimeter, 1e-9))


@inline
def _find_extent(sums: Array) -> tuple[float, float]:
    """Return the first and last coordinate of the ink along one axis, without outliers."""
    return _find_crossing(sums, _OUTLIER_FRACTION * sums[-1]), _find_crossing(sums, (1 - _OUTLIER_FRACTION) * sums[-1])


@inline
def _find_crossing(sums: Array, value: float) -> float:
    """Return the fractional index at which the cumulative `sums` reach `value`."""
    index = 1
    while sums[index] < value:
        index += 1
    return float(index - (sums[index] - value) / (sums[index] - sums[index - 1]))


@subroutine
def _fit_upright_viewport(picture: Array, ink_table: Array, rows: float, columns: float) -> _Viewport:
    """Fit four standard deviations around the ink's centroid into `rows` × `columns` cells, and remove its shear."""
    mass = sum_y = sum_x = sum_yy = sum_xx = sum_xy = 0.0
    for y in range(picture.shape[0]):
        for x in range(picture.shape[1]):
            ink = ink_table[picture[y, x]]
            mass += ink
            sum_y += ink * y
            sum_x += ink * x
            sum_yy += ink * (y * y)
            sum_xx += ink * (x * x)
            sum_xy += ink * y * x
    mean_y = sum_y / mass
    mean_x = sum_x / mass
    # A pixel has a variance of its own, 1/12.
    variance_y = sum_yy / mass - _square(mean_y) + 1 / 12
    variance_x = sum_xx / mass - _square(mean_x) + 1 / 12
    covariance = sum_xy / mass - mean_x * mean_y
    shear = min(max(covariance / variance_y, -1.0), 1.0)  # beyond 45°, a stroke is not a slanted vertical
    cell_height = 4 * math.sqrt(variance_y) / rows
    cell_width = 4 * math.sqrt(variance_x - 2 * shear * covariance + _square(shear) * variance_y) / columns
    # The narrower axis is stretched only halfway to a square, so that 1 and 0 still differ in width.
    cell_size = max(cell_height, cell_width)
    return _Viewport(
        mean_y + 0.5, mean_x + 0.5, math.sqrt(cell_height * cell_size), math.sqrt(cell_width * cell_size), shear
    )


@inline
def _resample_picture(
    picture: Array,
    viewport: _Viewport,
    window_height: float,
    window_width: float,
    gain: float,
    buffers: ProjectionBuffers,
) -> None:
    """Fill `coverage` with `gain` × the mean ink in a window around each cell, by a separable box filter."""
    height, width = picture.shape
    rows = buffers.coverage.shape[0] - 2
    columns = buffers.coverage.shape[1] - 2
    row_sums = buffers.x_sums
    strip_sums = buffers.strip_sums
    for y in range(height):
        for x in range(width):
            row_sums[x + 1] = row_sums[x] + buffers.ink_table[picture[y, x]]
        row_center = viewport.center_x + (y + 0.5 - viewport.center_y) * viewport.shear
        for column in range(columns):
            center = row_center + (column + 0.5 - columns / 2) * viewport.cell_width
            strip_sums[y + 1, column] = strip_sums[y, column] + _sum_window(row_sums, center, window_width)
    for row in range(rows):
        center = viewport.center_y + (row + 0.5 - rows / 2) * viewport.cell_height
        for column in range(columns):
            ink = _sum_window(strip_sums[:, column], center, window_height)
            buffers.coverage[row + 1, column + 1] = ink * gain / (window_height * window_width)


@inline
def _sum_window(sums: Array, center: float, length: float) -> float:
    return _interpolate_sum(sums, center + length / 2) - _interpolate_sum(sums, center - length / 2)


@inline
def _interpolate_sum(sums: Array, position: float) -> float:
    position = min(max(position, 0.0), len(sums) - 1.0)
    index = np.uint64(min(int(position), len(sums) - 2))
    return float(sums[index] + (position - index) * (sums[index + np.uint64(1)] - sums[index]))


@inline
def _quantize_coverage(coverage: Array, raise_ridges: bool, shades: Array) -> None:
    """Round `coverage` to shades. With `raise_ridges`, a hairline beside thicker strokes still lights cells."""
    for row in range(shades.shape[0]):
        for column in range(shades.shape[1]):
            value = coverage[row + 1, column + 1]
            if raise_ridges and _MIN_RIDGE_COVERAGE < value < _RIDGE_COVERAGE:
                is_vertical_ridge = _is_ridge(coverage[row + 1, column], value, coverage[row + 1, column + 2])
                if is_vertical_ridge or _is_ridge(coverage[row, column + 1], value, coverage[row + 2, column + 1]):
                    value = _RIDGE_COVERAGE
            shades[row, column] = min(255, int(255 * value + 0.5))


@inline
def _square(value: float) -> float:
    return value * value  # for `**`, numba compiles a general power function


@inline
def _is_ridge(previous: float, value: float, following: float) -> bool:
    return previous < value >= following and previous + following < 1.2 * value
