"""Sizes and tick labels for a matrix with one row per class."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from mark1.plotting import style
from mark1.plotting.fonts import measure_text_width, select_font

_MAX_TICKS = 60
_MIN_FONT_SIZE = 10  # at full scale
_MAX_SHORT_LENGTH = 3  # of a name that is about as narrow as a number
_MAX_LABEL_FRACTION = 0.3  # of the width of the axes, for numbered row labels


def compute_figure_side(class_names: list[str]) -> float:
    """Return the side in inches of a figure for a square matrix and its tick labels."""
    return float(np.clip(2.5 + 0.28 * len(class_names), 5, 11)) + _measure_labels(class_names) / 72


def set_row_ticks(ax: Axes, names: list[str]) -> None:
    """Label the rows, or evenly spaced ones if there are many."""
    _set_ticks(ax.yaxis, names, style.get_axes_size(ax)[1])


def set_matrix_ticks(ax: Axes, row_names: list[str], column_names: list[str]) -> float:
    """Label the rows and columns, and return an estimate of the side in points that is left for the matrix.

    If long column names would leave too little of a given axes, the rows are numbered and the columns take those
    numbers. A column past the last row keeps its name.
    """
    width, height = style.get_axes_size(ax)
    side = max(min(width, height) / 2, min(width, height) - _measure_labels(row_names))
    is_crowded = _compute_font_size(ax, side, len(row_names)) < _MIN_FONT_SIZE * style.compute_scale(ax)
    if is_crowded and not style.has_default_size(ax) and max(map(len, row_names)) > _MAX_SHORT_LENGTH:
        max_ems = _MAX_LABEL_FRACTION * width / _compute_font_size(ax, height, len(row_names))
        labels = [f"{_elide_name(name, max_ems)} ({number})" for number, name in enumerate(row_names, 1)]
        _set_ticks(ax.yaxis, labels, height)
        side = min(height, (1 - _MAX_LABEL_FRACTION) * width)
        _set_column_numbers(ax, len(row_names), column_names[len(row_names) :], side)
        return side
    font_size, spacing = _set_ticks(ax.xaxis, column_names, side)
    for label in ax.get_xticklabels():
        is_too_wide = font_size * measure_text_width(label.get_text()) > 1.1 * spacing
        label.set_rotation(90 if is_too_wide and len(label.get_text()) > 1 else 0)
    _set_ticks(ax.yaxis, row_names, side)
    return side


def _set_column_numbers(ax: Axes, count: int, extra_names: list[str], length: float) -> None:
    font_size = 11 * style.compute_scale(ax)
    step = math.ceil(count * font_size * len(str(count)) / length)
    # A name ends at its column, in place of the last numbers.
    name_length = font_size * sum(measure_text_width(name) + 1.5 for name in extra_names)
    indices = range(0, math.ceil(count * (1 - name_length / length)), step)
    ax.set_xticks(
        [*indices, *range(count, count + len(extra_names))],
        [*(str(index + 1) for index in indices), *extra_names],
        fontsize=font_size,
    )
    for label in ax.get_xticklabels()[len(indices) :]:
        label.set_horizontalalignment("right")


def _elide_name(name: str, max_ems: float) -> str:
    candidates = (style.shorten_label(name, length) for length in range(len(name), _MAX_SHORT_LENGTH, -1))
    return next((text for text in candidates if measure_text_width(text) <= max_ems), name[:_MAX_SHORT_LENGTH])


def _compute_font_size(ax: Axes, length: float, label_count: int) -> float:
    return min(12 * style.compute_scale(ax), 0.85 * length / min(label_count, _MAX_TICKS))


def _set_ticks(axis: Axis, names: list[str], length: float) -> tuple[float, float]:
    """Label an axis of `length` points, and return the font size and the tick spacing in points."""
    step = math.ceil(len(names) / _MAX_TICKS)
    labels = names[::step]
    font_size = _compute_font_size(axis.axes, length, len(labels))
    font = select_font("".join(labels))
    axis.set_ticks(range(0, len(names), step), labels, parse_math=False, fontsize=font_size, **font)
    return font_size, length / len(labels)


def _measure_labels(names: list[str]) -> float:
    """Return the width in points of the widest tick label."""
    return 11 * max(map(measure_text_width, names))
