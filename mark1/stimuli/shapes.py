"""Slides of geometric shapes and of bars."""

from collections.abc import Callable, Sequence

import numpy as np

from mark1._utils.config import parse_choices
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides

_SUPERSAMPLING = 8  # samples along each side of a cell
_OUTLINE_WIDTH = 1.5  # cells
STYLES = ("filled", "outlined")


def _compute_bar_distance(along: Array, across: Array) -> Array:
    return np.minimum(1 - abs(along), 0.25 - abs(across))


# Signed distance from each shape's edge, positive inside, with x (rightwards) and y (downwards) from −1 to 1.
SHAPES: dict[str, Callable[[Array, Array], Array]] = {
    "circle": lambda x, y: 1 - np.hypot(x, y),
    "square": lambda x, y: 1 - np.maximum(abs(x), abs(y)),
    "triangle": lambda x, y: np.minimum(1 - y, (y + 1 - 2 * abs(x)) / 5**0.5),
    "diamond": lambda x, y: (1 - abs(x) - abs(y)) / 2**0.5,
    "cross": lambda x, y: np.maximum(_compute_bar_distance(x, y), _compute_bar_distance(y, x)),
    "horizontal-bar": _compute_bar_distance,
    "vertical-bar": lambda x, y: _compute_bar_distance(y, x),
}


def shapes(
    names: str | Sequence[str] = tuple(SHAPES),
    styles: str | Sequence[str] = "filled",
    *,
    rows: int = 20,
    columns: int = 20,
    size: float = 0.8,
) -> Slides:
    """Draw each geometric shape in each style, centred on the retina.

    Parameters
    ----------
    names : str or sequence of str
        The shapes, as a sequence or separated by commas; by default, all seven.
    styles : str or sequence of str
        "filled", "outlined" or both. An outline is 1.5 cells wide.
    rows, columns : int
        The size of the retina, in cells.
    size : float
        The fraction of the retina's shorter side that a shape spans, from 0.05 to 1.

    Returns
    -------
    Slides
        All the shapes in the first style, then in the second. Each is labelled with its name.

    Raises
    ------
    InputError
        If a shape or style is unknown, or a setting is out of range.

    Examples
    --------
    >>> import mark1
    >>> mark1.shapes(["circle", "square"], ["filled", "outlined"]).labels.tolist()
    ['circle', 'square', 'circle', 'square']
    """
    optics = Optics.from_mapping({"rows": rows, "columns": columns, "size": size})
    classes = parse_choices(names, tuple(SHAPES), "shape")
    styles = parse_choices(styles, STYLES, "style")
    shades = np.array([_rasterize_shape(name, style, optics) for style in styles for name in classes])
    targets = np.tile(np.arange(len(classes)), len(styles))
    return Slides.from_shades(shades, optics, classes, targets)


def _rasterize_shape(name: str, style: str, optics: Optics) -> Array:
    """Return (rows, columns) shades from 0 to 255."""
    radius = optics.size * min(optics.rows, optics.columns) / 2
    y = _compute_sample_offsets(optics.rows)[:, None] / radius
    x = _compute_sample_offsets(optics.columns)[None, :] / radius
    distance = SHAPES[name](x, y) * radius
    is_lit = distance > 0
    if style == "outlined":
        is_lit &= distance < _OUTLINE_WIDTH
    coverage = is_lit.reshape(optics.rows, _SUPERSAMPLING, optics.columns, _SUPERSAMPLING).mean(axis=(1, 3))
    return np.rint(coverage * 255).astype(np.uint8)


def _compute_sample_offsets(length: int) -> Array:
    """Return each sample's offset, in cells, from the centre of an axis of `length` cells."""
    return (np.arange(length * _SUPERSAMPLING) + 0.5) / _SUPERSAMPLING - length / 2


def bars(width: int = 4, *, rows: int = 20, columns: int = 20) -> Slides:
    """Draw horizontal and vertical bars at every position. Bars wrap around the retina's edges.

    Parameters
    ----------
    width : int
        Of a bar, in cells.
    rows, columns : int
        The size of the retina, in cells.

    Returns
    -------
    Slides
        `rows` slides labelled "horizontal", then `columns` labelled "vertical".

    Raises
    ------
    InputError
        If `width` is below 1, or is not less than both `rows` and `columns`.

    Examples
    --------
    >>> import mark1
    >>> mark1.bars(4)
    <Slides: 40 of 20×20 cells in 2 classes>
    """
    optics = Optics.from_mapping({"rows": rows, "columns": columns})
    rows, columns = optics.rows, optics.columns
    max_width = min(rows, columns) - 1
    if width not in range(1, max_width + 1):
        raise InputError(f"a bar's width must be 1 to {max_width} cells on a {rows}×{columns} retina, got {width!r}")
    y, x = np.indices((rows, columns))
    horizontal = [(y - top) % rows < width for top in range(rows)]
    vertical = [(x - left) % columns < width for left in range(columns)]
    return Slides(horizontal + vertical, ["horizontal"] * rows + ["vertical"] * columns)
