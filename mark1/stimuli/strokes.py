"""Projection of pen strokes onto the retina."""

from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw

from mark1._utils.typing import Array
from mark1.stimuli.optics import Optics

# Each stroke is a polyline of (x, y) points, from (0, 0) at the retina's top left to (1, 1) at its bottom right.
Strokes = Sequence[Sequence[tuple[float, float]]]

_PIXELS_PER_CELL = 6
_STROKE_WIDTH_FRACTION = 0.14  # of the retina's shorter side, which matches a bold font
_MAX_STROKE_WIDTH = 16  # cells


def project_strokes(strokes: Strokes, optics: Optics, fit: bool) -> Array:
    """Return the (rows, columns) uint8 shades of `strokes`.

    If `fit` is true, `optics` frames the drawing like any picture; otherwise it keeps its position and size.
    """
    width = optics.columns * _PIXELS_PER_CELL
    height = optics.rows * _PIXELS_PER_CELL
    image = Image.new("L", (width, height), 255)
    image_draw = ImageDraw.Draw(image)
    for stroke in strokes:
        points = [(x * (width - 1), y * (height - 1)) for x, y in stroke]
        image_draw.line(points, fill=0, width=3, joint="curve")
        image_draw.circle(points[0], radius=2, fill=0)  # a stroke may be a single point

    stroke_width = max(optics.stroke, _STROKE_WIDTH_FRACTION * min(optics.rows, optics.columns))
    overrides: dict[str, float | str] = {"stroke": min(stroke_width, _MAX_STROKE_WIDTH)}
    if not fit:
        overrides.update(frame="whole", size=1)
    return optics.model_copy(update=overrides).project_pictures(np.asarray(image)[None], light=False)[0]
