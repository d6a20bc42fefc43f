"""The choice of the crop, the resolution and the threshold at which a page's components are labelled."""

import numpy as np
from PIL import Image

from mark1._utils.typing import Array
from mark1.io.pages.components import MIN_RELATIVE_CONTRAST, Components, label_components
from mark1.io.pages.filters import average_blocks, subtract_clipped
from mark1.io.pages.paper import Darkness

_WORKING_HEIGHT = 30  # pixels; text is resampled to between about one and two times this height
_MAX_ENLARGED_PIXELS = 3_000_000
_MAX_SURVEY_PIXELS = 600_000


def find_components(darkness: Darkness) -> Components | None:
    """Survey the text's size and contrast, then label it at a resolution that suits it. None if there is no text."""
    levels = darkness.levels
    factor = max(1, round(np.sqrt(levels.size / _MAX_SURVEY_PIXELS)))
    reduced = average_blocks(levels, factor)
    survey = label_components(darkness, reduced, (0, 0), factor, 2 * darkness.threshold / np.sqrt(factor), 2)
    if survey is None or not survey.votes.any():
        return None
    contrast = survey.estimate_typical(survey.contrasts)
    height = survey.estimate_typical(survey.heights) * factor
    stroke_width = survey.estimate_typical(survey.stroke_widths) * factor

    is_text = (survey.votes > 0) & (survey.contrasts > MIN_RELATIVE_CONTRAST * contrast)
    is_text &= survey.heights * factor > 0.2 * height
    is_text &= survey.is_trusted | (survey.heights * factor < 3 * height)
    left, top, right, bottom = factor * survey.pixels.compute_boxes()[:, is_text]
    margin = 0.7 * max(height, (bottom - top).max() / 2) + 2
    left, top = (max(0, int(ends.min() - margin)) for ends in (left, top))
    right, bottom = (int(ends.max() + margin) for ends in (right, bottom))
    crop = np.ascontiguousarray(levels[top:bottom, left:right])
    scale: float = max(1, int(min(height / _WORKING_HEIGHT, stroke_width / 2.5)))
    crop = average_blocks(crop, int(scale))
    zoom = min(round(_WORKING_HEIGHT / height), int(np.sqrt(_MAX_ENLARGED_PIXELS / crop.size)))
    if zoom > 1:
        crop = np.asarray(
            Image.fromarray(crop).resize((crop.shape[1] * zoom, crop.shape[0] * zoom), Image.Resampling.BICUBIC)
        )
        scale = 1 / zoom
    min_peak = max(2 * darkness.threshold, 0.55 * contrast)
    radius = max(2, round(1.5 / scale))
    components = label_components(darkness, crop, (left, top), scale, min_peak, radius)
    if components is not None and components.is_fragmented:
        crop = _raise_hairlines(crop, max(2, zoom), max(0.7 * darkness.threshold, 0.13 * contrast), 0.6 * contrast)
        components = label_components(darkness, crop, (left, top), scale, min_peak, radius)
    return components if components is not None and components.votes.any() else None


def _raise_hairlines(levels: Array, radius: int, min_depth: float, level: float) -> Array:
    """Raise to `level` the ridges that are `min_depth` above the paper at `radius` on both sides.

    Blur leaves a hairline of a serif typeface far fainter than the stems that it joins.
    """
    padded = np.pad(levels, radius)
    inner, before, after = slice(radius, -radius), slice(-2 * radius), slice(2 * radius, None)
    sides = np.minimum(
        np.maximum(padded[before, inner], padded[after, inner]), np.maximum(padded[inner, before], padded[inner, after])
    )
    return np.maximum(levels, (subtract_clipped(levels, sides) > int(min_depth)) * np.uint8(level))
