"""The similarity of glyphs to the characters of a transcription.

It only decides which ink belongs to which transcribed character. No machine's answer depends on it.
"""

from functools import lru_cache

import numpy as np
from scipy import ndimage

from mark1._numba.streams import derive_stream_key
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.stimuli.fonts import find_fonts
from mark1.stimuli.handprint import draw_handprint
from mark1.stimuli.letters import draw_letters
from mark1.stimuli.optics import Optics

_OPTICS = Optics(frame="upright", size=0.9, stroke=2.5)
_FONT_NAMES = "dejavu-sans-regular", "dejavu-sans-bold", "dejavu-serif-regular", "stix-bold", "stix-italic"
_WRITER_COUNT = 60
_DIRECTION_COUNT = 8
_POOLING_SIGMA = 1.8  # cells
_POOLING_SLICE = slice(2, None, 3)
# On correctly transcribed sheets, no character of 1,500 exceeded both; 93% of wrong labels did.
_MIN_SUBSTITUTE_SIMILARITY = 0.88
_MIN_SUBSTITUTE_ADVANTAGE = 0.12


def find_substitutions(pictures: Array, labels: list[str]) -> dict[int, str]:
    """Return, by index, the pictures that clearly resemble another of `labels` more than their own, with that label."""
    classes, targets = np.unique(labels, return_inverse=True)
    similarities = measure_similarities(pictures, classes.tolist())
    own = similarities[np.arange(len(labels)), targets]  # NaN without a template, which compares as false
    similarities = np.nan_to_num(similarities)
    best = similarities.max(axis=1)
    is_substituted = (best > _MIN_SUBSTITUTE_SIMILARITY) & (best - own > _MIN_SUBSTITUTE_ADVANTAGE)
    return {int(index): str(classes[similarities[index].argmax()]) for index in np.flatnonzero(is_substituted)}


def measure_similarities(pictures: Array, characters: list[str]) -> Array:
    """Return (pictures, characters) cosines to the nearest template; NaN for a character that no font has.

    `pictures` are (n, height, width) uint8, dark on white.
    """
    features = _compute_features(_OPTICS.project_pictures(pictures, light=False))
    similarities = np.full((len(pictures), len(characters)), np.nan)
    for index, character in enumerate(characters):
        if (templates := _compute_templates(character)) is not None:
            similarities[:, index] = (features @ templates.T).max(axis=1)
    return similarities


@lru_cache(512)
def _compute_templates(character: str) -> Array | None:
    fonts = [font for font in find_fonts(_FONT_NAMES) if not font.find_missing_letters([character])]
    if not fonts:
        return None
    try:
        printed = draw_letters((character,), fonts, _OPTICS)
    except InputError:  # a blank glyph
        return None
    written = draw_handprint((character,), fonts, _OPTICS, _WRITER_COUNT, 1, derive_stream_key(0, "templates"))
    return _compute_features(np.concatenate([printed.shades, written.shades]))


def _compute_features(shades: Array) -> Array:
    """Return (n, features) unit vectors: local histograms of the directions of the edges."""
    smoothed = ndimage.gaussian_filter(shades.astype(np.float32), 0.6, mode="constant", axes=(1, 2))
    row_gradients, column_gradients = np.gradient(smoothed, axis=(1, 2))
    angles = np.arange(_DIRECTION_COUNT, dtype=np.float32) * (2 * np.pi / _DIRECTION_COUNT)
    along = row_gradients[..., None] * np.sin(angles) + column_gradients[..., None] * np.cos(angles)
    magnitudes = np.hypot(row_gradients, column_gradients)[..., None]
    responses = np.maximum(0, along - 0.7 * magnitudes)  # of the directions within 45°
    pooled = ndimage.gaussian_filter(responses, _POOLING_SIGMA, mode="constant", axes=(1, 2))
    features = np.sqrt(pooled[:, _POOLING_SLICE, _POOLING_SLICE]).reshape(len(shades), -1)
    features -= features.mean(axis=1, keepdims=True)
    return features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-9)
