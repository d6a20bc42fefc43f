"""Correction of uneven illumination in photographs of paper."""

import numpy as np

from mark1._utils.typing import Array

MIN_PHOTOGRAPH_SIDE = 128  # pixels; smaller pictures are taken to be evenly lit
_SAMPLES_PER_SIDE = 40
_FIT_ITERATIONS = 6
_MAX_BORDER_RESIDUAL = 12  # levels of 255; with more, the drawing extends into the border


def correct_illumination(pictures: Array) -> Array:
    """Return (n, height, width) uint8 pictures without the slow change of brightness across their paper."""
    if min(pictures.shape[1:]) < MIN_PHOTOGRAPH_SIDE:
        return pictures
    return np.array([_subtract_background(picture) for picture in pictures])


def _subtract_background(picture: Array) -> Array:
    border = np.concatenate([picture[0], picture[-1], picture[:, 0], picture[:, -1]])
    if np.mean(border == border[0]) > 0.9:  # a uniform border, so not a photograph
        return picture
    coefficients = _fit_background(picture)
    if coefficients is None:
        return picture
    _, c_y, c_yy, c_x, c_xx, c_xy = coefficients
    y = np.linspace(-1, 1, picture.shape[0])[:, None]
    x = np.linspace(-1, 1, picture.shape[1])
    background = c_y * y + c_yy * y * y + (c_x * x + c_xx * x * x) + c_xy * x * y
    return np.rint(picture - background).clip(0, 255).astype(np.uint8)


def _fit_background(picture: Array) -> Array | None:
    """Fit the paper's level to the terms 1, y, y², x, x² and xy over [−1, 1]². Return None if the fit is poor."""
    sample_indices = [np.linspace(0, length - 1, _SAMPLES_PER_SIDE).astype(int) for length in picture.shape]
    levels = picture[np.ix_(*sample_indices)].ravel().astype(float)
    coordinates = np.linspace(-1, 1, _SAMPLES_PER_SIDE)
    y = np.repeat(coordinates, _SAMPLES_PER_SIDE)
    x = np.tile(coordinates, _SAMPLES_PER_SIDE)
    terms = np.column_stack([np.ones_like(x), y, y * y, x, x * x, x * y])
    # The first fit uses the border, which is mostly paper; each later one uses the inliers of the previous fit.
    is_border = np.maximum(abs(x), abs(y)) > 0.8
    is_inlier = is_border
    for _ in range(_FIT_ITERATIONS):
        coefficients = np.linalg.lstsq(terms[is_inlier], levels[is_inlier], rcond=None)[0]
        residuals = abs(levels - terms @ coefficients)
        border_residual = np.median(residuals[is_border])
        is_inlier = residuals <= 3 * border_residual + 1
    return None if border_residual > _MAX_BORDER_RESIDUAL else coefficients
