"""The figure of what separates two classes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.typing import Array
from mark1.experiments.sources import Source
from mark1.explanation import classes
from mark1.explanation.classes import ClassDifference
from mark1.plotting.canvas import Box, Canvas
from mark1.plotting.evidence import (
    COMPACT_BOXES,
    HEIGHT,
    MAX_NAME_LENGTH,
    SIGNS,
    add_omitted_map,
    add_panel_heading,
    add_picture,
    add_title,
    draw_compact_maps,
    draw_evidence,
    draw_unit_rows,
    format_volts,
)
from mark1.plotting.formatting import format_count
from mark1.plotting.style import shorten_label
from mark1.plotting.themes import DASHES, ThemeName
from mark1.stimuli.slides import Label, Slides

_SIDE_BIN_COUNT = 15  # on each side of a central bin, which holds only ties


def compare_classes(
    source: Source,
    first: Label,
    second: Label,
    slides: Slides | None = None,
    *,
    ax: Axes | None = None,
    theme: ThemeName | None = None,
) -> Figure:
    """Draw the regions of the retina and the A-units that separate two classes, from `mark1.compare_classes`.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    first, second : str or int
        The classes.
    slides : Slides, optional
        Slides that include both classes; by default, the test slides of a result.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default, those of a new figure.
    theme : {"dark", "light"}, optional
        By default, dark, or the one that suits the figure of `ax`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If the machine is untrained, the classes are equal, or one is unknown to the machine or has no slide.

    Examples
    --------
    >>> import mark1
    >>> slides, machine = mark1.letters("EFL", "dejavu-sans"), mark1.Machine(mark1.random_board())
    >>> _ = mark1.train(machine, slides)
    >>> figure = mark1.figures.compare_classes(machine, "E", "F", slides)
    """
    difference = classes.compare_classes(source, first, second, slides)
    canvas = Canvas(ax, HEIGHT, theme)
    names = [shorten_label(label, MAX_NAME_LENGTH) for label in difference.pair]
    if canvas.is_compact:
        _draw_compact(canvas, difference, names)
        return canvas.figure
    add_title(canvas, "What separates {} from {}".format(*names), " ".join(_list_findings(difference)))
    _draw_mean_slides(canvas, difference, names)
    _draw_regions(canvas, difference, names)
    _draw_margins(canvas, difference, names)
    excess = difference.activity[0] - difference.activity[1]
    draw_unit_rows(
        canvas,
        difference.board,
        [f"A-units that detect {name}" for name in names],
        [np.maximum(difference.contributions, 0) * (sign * excess > 0) for sign in SIGNS],
        [excess, -excess],
        list(difference.pictures),
        lambda unit: "{:.0%} : {:.0%}".format(*difference.activity[:, unit]),
    )
    note = "%: slides that close it, {} : {}".format(*names)
    if opposing_volts := np.minimum(difference.contributions, 0).sum():
        note += f"; other units: {format_volts(opposing_volts)}"
    canvas.add_note(156, 87, note, "right", max_width=62)
    return canvas.figure


def _draw_compact(canvas: Canvas, difference: ClassDifference, names: list[str]) -> None:
    """Draw the regions and the margins, without the A-units."""
    canvas.add_compact_title("{} versus {}", *difference.pair)
    draw_compact_maps(canvas, COMPACT_BOXES[:2], names, list(difference.pictures), difference.regions)
    add_panel_heading(canvas, 108, 14.5, "Margins", 50)
    limit = _draw_histograms(canvas, COMPACT_BOXES[2], 22, difference)
    canvas.add_note(133, 73.5, f"±{format_volts(limit)}", "center", 50)
    separation, _ = _list_findings(difference)
    legend = "" if difference.regions is None else "● light that counts for the class"
    canvas.add_footnotes(82, separation, legend, "Margins: {} above, {} below".format(*names))


def _list_findings(difference: ClassDifference) -> tuple[str, str]:
    first, second = difference.margins
    qualifier = f" ({difference.qualifier})" if difference.qualifier else ""
    separated_count = np.count_nonzero(first > 0) + np.count_nonzero(second < 0)
    return (
        f"The right class of the two leads on {separated_count:,} of {len(first) + len(second):,} slides{qualifier}.",
        f"Mean margins differ by {format_volts(first.mean() - second.mean())}.",
    )


def _draw_mean_slides(canvas: Canvas, difference: ClassDifference, names: list[str]) -> None:
    for name, sign, picture in zip(names, SIGNS, difference.pictures, strict=True):
        top = 17.5 if sign > 0 else 33
        add_picture(canvas, (4, top, 14.5, 14.5), picture, canvas.theme.text)
        color, _ = canvas.theme.get_sign_style(sign)
        canvas.add_text(20, top + 5.5, name, 13, 15, ha="left", bold=True, color=color)
        canvas.add_note(20, top + 9, format_count(len(difference.margins[sign < 0]), "slide"), max_width=15)
    add_panel_heading(canvas, 4, 15, "Mean slides", 30)
    if difference.pictures.ndim == 4:
        canvas.add_note(4, 50, "all frames, overlaid", max_width=31)


def _draw_regions(canvas: Canvas, difference: ClassDifference, names: list[str]) -> None:
    if difference.regions is None:
        add_omitted_map(canvas, "too many flips to simulate on this board")
        return
    for left, name, sign, picture in zip((36, 68), names, SIGNS, difference.pictures, strict=True):
        add_panel_heading(canvas, left, 15, f"Light that counts for {name}", 30, sign)
        draw_evidence(canvas, (left, 17.5, 30, 30), picture, difference.regions, sign)
    canvas.add_note(36, 50, "● effect on the margin × difference between the classes", max_width=64)
    scale = f"up to {format_volts(abs(difference.regions).max())}, from flips on {difference.flipped_count} slides"
    canvas.add_note(36, 53, scale, max_width=64)


def _count_margins(margins: Array) -> Array:
    """Return a histogram of `margins` in [-1, 1], in which a tie counts for neither side."""
    offsets = np.sign(margins) * np.ceil(abs(margins) * _SIDE_BIN_COUNT)
    return np.bincount(offsets.astype(int) + _SIDE_BIN_COUNT, minlength=2 * _SIDE_BIN_COUNT + 1)


def _draw_margins(canvas: Canvas, difference: ClassDifference, names: list[str]) -> None:
    add_panel_heading(canvas, 101, 15, "Margin on each slide", 54)
    limit = _draw_histograms(canvas, (101, 17.5, 55, 30), 10.5, difference)
    for name, sign in zip(names, SIGNS, strict=True):
        color, _ = canvas.theme.get_sign_style(sign)
        canvas.add_text(103, 32.5 - 12.7 * sign, f"slides of {name}", 11, 25, ha="left", color=color)
        x, alignment = (156, "right") if sign > 0 else (101, "left")
        canvas.add_note(x, 50, format_volts(sign * limit), alignment)
        canvas.add_note(x, 53, f"{name} leads", alignment, max_width=27)
    canvas.add_note(128.5, 50, "0", "center")


def _draw_histograms(canvas: Canvas, box: Box, max_height: float, difference: ClassDifference) -> float:
    """Draw the first class's margins above the axis and the second's below it, and return its limit in volts."""
    canvas.add_box(box)
    left, top, width, height = box[0] + 2, box[1] + 0.5, box[2] - 4, box[3] - 1
    zero_x, axis_y = left + width / 2, top + height / 2
    limit = max(abs(margins).max() for margins in difference.margins) or 1
    counts = np.array([_count_margins(margins / limit) for margins in difference.margins])
    pitch = width / counts.shape[1]
    for sign, class_counts in zip(SIGNS, counts, strict=True):
        color, _ = canvas.theme.get_sign_style(sign)
        bins = np.flatnonzero(class_counts)
        heights = -sign * np.maximum(0.3, max_height * class_counts[bins] / counts.max())
        canvas.ax.bar(left + (bins + 0.5) * pitch, heights, 0.85 * pitch, axis_y, color=color, linewidth=0, zorder=2)
    canvas.add_lines([[(left, axis_y), (left + width, axis_y)]], canvas.theme.faint, 0.8)
    canvas.add_lines([[(zero_x, top), (zero_x, top + height)]], canvas.theme.faint, 0.8, linestyles=DASHES)
    return float(limit)
