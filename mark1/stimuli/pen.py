"""Generated writers, and the paths that their pens take through a skeleton.

Arrays have a row for each sample. Lengths are in heights of a capital. Only arithmetic and square roots are used, which
every processor rounds alike.
"""

from dataclasses import dataclass

import numpy as np

from mark1._utils.typing import Array
from mark1.stimuli.sampling import RandomStream
from mark1.stimuli.skeletons import Skeleton, Stroke

_STEPS_PER_SEGMENT = 4

# Stored scenarios depend on every value in this module, in skeletons.toml and in font_variants.py.
# Standard deviations, at a sloppiness of 1.
_POINT_JITTER = 0.024
_STROKE_SHIFT = 0.024
_STROKE_DEFORMATION = 0.055
_END_OVERSHOOT = 0.05
_BOW = 0.12  # radians
_WARP = 0.13
_ROTATION = 0.08  # radians
_HOOK_LENGTH = 0.07
# Probabilities, at a sloppiness of 1.
_HOOK_PROBABILITY = 0.12  # of a flick at an end of a stroke
_DRAG_PROBABILITY = 0.08  # that the pen stays down between two strokes
_MAX_DRAG_LENGTH = 0.6


@dataclass(frozen=True, eq=False)
class Writers:
    """The habits that stay the same in all of a writer's letters. Each is an (n,) array."""

    sloppiness: Array
    slant: Array  # the shift to the right for each unit of height
    aspect: Array  # the factor on a letter's width
    roundness: Array  # how far each point moves towards the midpoint of its neighbours
    pen_width: Array
    resolution: Array  # of the scan, as a fraction of the finest
    is_bilevel: Array  # whether the scan has no grey levels
    box_filling: Array  # from 0 to 1: how far the scan stretches every letter to one shape of box


def draw_writers(key: int, indices: Array, sloppiness: float) -> Writers:
    random = RandomStream(key, indices)
    pen_draw = random.draw_uniform()
    roundness_draw = random.draw_uniform()
    return Writers(
        sloppiness=sloppiness * (0.3 + 1.4 * random.draw_uniform()),
        slant=0.05 + 0.2 * random.draw_normal(),
        aspect=random.draw_factor(0.28),
        roundness=0.6 * roundness_draw * roundness_draw,
        pen_width=0.03 + 0.22 * pen_draw * pen_draw,
        resolution=np.minimum(1, 0.25 + 1.5 * random.draw_uniform()),
        is_bilevel=random.draw_uniform() < 0.3,
        box_filling=np.clip(2 - 16 * random.draw_uniform(), 0, 1),  # above 0 for one writer in eight
    )


def draw_pen_paths(skeleton: Skeleton, writers: Writers, random: RandomStream) -> tuple[Array, Array]:
    """Return (n, points, 2) positions, and (n, points) whether the pen is down on its way to each."""
    paths = [_draw_stroke(stroke, writers, random) for stroke in skeleton]
    is_down = []
    for index, path in enumerate(paths):
        stroke_is_down = np.ones(path.shape[:2], bool)
        is_dragged = random.draw_uniform() < _DRAG_PROBABILITY * writers.sloppiness
        gap = _compute_lengths(path[:, 0] - paths[index - 1][:, -1])[:, 0]
        stroke_is_down[:, 0] = is_dragged & (gap < _MAX_DRAG_LENGTH) & (index > 0)
        is_down.append(stroke_is_down)
    return _warp_letter(np.concatenate(paths, axis=1), writers, random), np.concatenate(is_down, axis=1)


def _draw_stroke(stroke: Stroke, writers: Writers, random: RandomStream) -> Array:
    """Move, turn and stretch one stroke on its own, so that joints gape or overshoot."""
    sloppiness = writers.sloppiness[:, None, None]
    center = (stroke.points.min(axis=0) + stroke.points.max(axis=0)) / 2
    offsets = stroke.points - center
    size = min(1.0, 0.2 + 2 * abs(offsets).max())  # so that a dot stays a dot
    # Neighbouring points of a curve move less, or it would wobble.
    jitter = _POINT_JITTER * size * np.where(stroke.is_smooth, 0.6, 1.2)[:, None] * random.draw_normal(len(offsets), 2)
    deformation = offsets[:, :1] * random.draw_normal(1, 2) + offsets[:, 1:] * random.draw_normal(1, 2)
    shift = _STROKE_SHIFT * random.draw_normal(1, 2)
    points = stroke.points + sloppiness * (jitter + _STROKE_DEFORMATION * deformation + shift)
    for end, neighbor in ((0, 1), (-1, -2)):
        direction = _normalize_vectors(points[:, end] - points[:, neighbor])
        points[:, end] += direction * (_END_OVERSHOOT * size * sloppiness[:, 0] * random.draw_normal(1))
    path = _interpolate_spline(points, stroke.is_smooth, _BOW * sloppiness, random)
    path[:, 1:-1] += writers.roundness[:, None, None] * ((path[:, :-2] + path[:, 2:]) / 2 - path[:, 1:-1])
    has_hook = random.draw_uniform(2, 1) < _HOOK_PROBABILITY * sloppiness
    hooks = path[:, [0, -1]] + has_hook * _HOOK_LENGTH * size * random.draw_normal(2, 2)
    return np.concatenate([hooks[:, :1], path, hooks[:, 1:]], axis=1)


def _interpolate_spline(points: Array, is_smooth: Array, bow: Array, random: RandomStream) -> Array:
    """Sample a cubic Hermite spline. At a corner, the tangent deviates from the chord by about `bow` radians."""
    chords = np.diff(points, axis=1)
    lengths = _compute_lengths(chords)
    directions = _normalize_vectors(chords)
    padded = np.concatenate([directions[:, :1], directions, directions[:, -1:]], axis=1)
    smooth_tangents = _normalize_vectors(padded[:, :-1] + padded[:, 1:])
    normals = chords[..., ::-1] * [-1, 1]
    start_tangents, end_tangents = (
        np.where(
            is_smooth[ends, None],
            smooth_tangents[:, ends] * lengths,
            chords + normals * bow * random.draw_normal(len(is_smooth) - 1, 1),
        )
        for ends in (slice(None, -1), slice(1, None))
    )
    steps = [
        points[:, :-1] + t * t * (3 - 2 * t) * chords + t * (1 - t) * ((1 - t) * start_tangents - t * end_tangents)
        for t in np.arange(_STEPS_PER_SEGMENT) / _STEPS_PER_SEGMENT
    ]
    return np.concatenate([np.stack(steps, axis=2).reshape(len(points), -1, 2), points[:, -1:]], axis=1)


def _warp_letter(points: Array, writers: Writers, random: RandomStream) -> Array:
    """Apply a smooth random displacement, and then the writer's aspect and slant."""
    low, high = points.min(axis=1, keepdims=True), points.max(axis=1, keepdims=True)
    x, y = (points - (low + high) / 2).transpose(2, 0, 1)
    sloppiness = writers.sloppiness[:, None]
    # Quadratic terms move a crossbar, taper the letter and bend its stems.
    terms = x * x, x * y, y * y
    x, y = (axis + _WARP * sloppiness * sum(term * random.draw_normal(1) for term in terms) for axis in (x, y))
    x = x * (writers.aspect * random.draw_factor(0.1))[:, None]
    x = x - y * (writers.slant[:, None] + 0.05 * sloppiness * random.draw_normal(1))
    angle = _ROTATION * sloppiness * random.draw_normal(1)
    return np.stack([x - angle * y, y + angle * x], axis=2)


def _compute_lengths(vectors: Array) -> Array:
    x, y = vectors[..., :1], vectors[..., 1:]
    return np.sqrt(x * x + y * y)


def _normalize_vectors(vectors: Array) -> Array:
    return vectors / (_compute_lengths(vectors) + 1e-9)
