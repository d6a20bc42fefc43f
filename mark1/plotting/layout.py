"""Fitting a plot or a diagram to axes of any size, such as one cell of a user's grid."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox, ScaledTranslation

from mark1.plotting import style

_PADDING_POINTS = 3
_MIN_AXES_FRACTION = 0.3  # of their cell, however much the labels need
_MIN_TICK_PITCH = 1.15  # over the size of the labels
_MAX_LINE_WIDTH = 2.4
_MAX_MARKER_SIZE = 12
_RESIZE_TOLERANCE_INCHES = 0.05  # a window rounds the size to pixels


class DrawCallback(Artist):
    """An invisible artist that calls a function before its siblings are drawn, and after any layout engine."""

    zorder = -np.inf

    def __init__(self, callback: Callable[[], None]) -> None:
        super().__init__()
        self._callback = callback
        self.set_in_layout(False)

    def draw(self, renderer: RendererBase) -> None:
        self._callback()


def fit_axes(ax: Axes) -> Figure:
    """Finish a plot, so that its labels overlap neither each other nor other axes, and return its figure."""
    figure = style.get_figure(ax)
    ax.add_artist(DrawCallback(partial(_shrink_crowded_text, ax)))
    vars(figure).setdefault("set_size_inches", partial(_resize_and_refit, figure))
    if style.has_default_size(ax):
        _move_legends_below_labels(ax)
    else:
        _fit_to_cell(ax)
    return figure


def _resize_and_refit(figure: Figure, *size: Any, **options: Any) -> None:
    """Call `set_size_inches`, for which matplotlib has no event, and fit the plots' legends and labels again."""
    previous_size = figure.get_size_inches()
    type(figure).set_size_inches(figure, *size, **options)
    if np.allclose(figure.get_size_inches(), previous_size, atol=_RESIZE_TOLERANCE_INCHES):
        return
    if isinstance(figure, style.NotebookFigure):
        figure.has_default_size = False
    for ax in figure.axes:
        if _has_callback(ax) and ax.get_aspect() == "auto":  # a diagram scales as a whole
            _recreate_legends(ax)
            _fit_to_cell(ax)


def _recreate_legends(ax: Axes) -> None:
    """Replace each legend of `style.add_legend` by one whose columns and font suit the current size."""
    primary = ax.get_legend()
    for legend in _list_legends(ax):
        if recreate := vars(legend).get("recreate"):
            if legend is primary:
                primary = recreate()
            else:
                legend.remove()
                ax.add_artist(recreate())
    ax.legend_ = primary


def _fit_to_cell(ax: Axes) -> None:
    figure = style.get_figure(ax)
    _thin_lines(ax)
    # On a user's figure the position is only tried here, since a later `tight_layout` needs the original one.
    position = ax.get_position(original=True)
    _shrink_to_cell(ax)
    _wrap_labels(ax)
    _move_legends_below_labels(ax)
    if not isinstance(figure, style.NotebookFigure):
        _set_position(ax, position)
    if not _has_callback(figure):
        figure.add_artist(DrawCallback(partial(_shrink_subplots, figure)))


def _has_callback(parent: Figure | Axes) -> bool:
    return any(isinstance(artist, DrawCallback) for artist in parent.artists)


def _list_legends(ax: Axes) -> list[Legend]:
    return [child for child in ax.get_children() if isinstance(child, Legend)]


def _thin_lines(ax: Axes) -> None:
    if (scale := style.compute_scale(ax)) < 1:
        lines = [*ax.lines, *(line for legend in _list_legends(ax) for line in legend.findobj(Line2D))]
        # Markers keep their proportions, so that one still shows behind a smaller one.
        ratio = _MAX_MARKER_SIZE * scale / max([_MAX_MARKER_SIZE * scale, *(line.get_markersize() for line in lines)])
        for line in lines:
            line.set_linewidth(min(line.get_linewidth(), _MAX_LINE_WIDTH * scale))
            line.set_markersize(ratio * line.get_markersize())


def _get_titles(ax: Any) -> tuple[Text, Text]:
    """Return the title and the note of `style.set_titles`, for which matplotlib has no getters."""
    return ax._left_title, ax._right_title


def _wrap_labels(ax: Axes) -> None:
    """Wrap the labels of both axes to their lengths. A note that does not fit beside the title joins the x label."""
    _, note = _get_titles(ax)
    if _measure_title_row(ax) > 0.9 * ax.bbox.width and note.get_text():
        ax.xaxis.label.set_text(f"{ax.get_xlabel()}\n{note.get_text()}".strip())
        note.set_text("")
    max_lengths = 1.15 * np.array(ax.bbox.size)
    if cell := style.get_cell(ax):  # the x label is centered, and has the least room on the right
        max_lengths[0] = min(max_lengths[0], ax.bbox.width + max(0, cell.x1 - ax.bbox.x1))
    for label, dimension in ((ax.xaxis.label, 0), (ax.yaxis.label, 1)):
        lines = label.get_text().splitlines()
        ratio = max_lengths[dimension] / max(1, label.get_window_extent().size[dimension])
        if ratio < 1:
            width = max(12, int(ratio * max(map(len, lines))))
            label.set_text("\n".join(textwrap.fill(line, width, break_long_words=False) for line in lines))


def _move_legends_below_labels(ax: Axes) -> None:
    """Anchor a legend under the axes at a fixed distance, which clears the x label at any height of the axes."""
    figure = style.get_figure(ax)
    for legend in _list_legends(ax):
        x, y = ax.transAxes.inverted().transform(legend.get_bbox_to_anchor().p0)
        if y < 0 and (labels := ax.xaxis.get_tightbbox()):
            inches = (labels.y0 - ax.bbox.y0) / figure.dpi - _PADDING_POINTS / 72
            legend.set_bbox_to_anchor((x, 0), ax.transAxes + ScaledTranslation(0, inches, figure.dpi_scale_trans))


def _shrink_subplots(figure: Figure) -> None:
    """Make room for the labels of the fitted plots, unless a layout engine has done so."""
    for ax in filter(_has_callback, figure.axes if figure.get_layout_engine() is None else []):
        initial_size = ax.bbox.size
        _shrink_to_cell(ax)
        _align_shared_axes(ax)
        # Annotations, which take no part in the layout, were sized for the initial axes.
        _scale_fonts(
            [text for text in ax.texts if not text.get_in_layout()], min(np.divide(ax.bbox.size, initial_size))
        )


def _align_shared_axes(ax: Axes) -> None:
    """Give the extent of `ax` to the subplots in its column that share its x axis, and in its row that share y."""
    spec = ax.get_subplotspec()
    for dimension, (group, span) in enumerate(
        [(ax.get_shared_x_axes(), "colspan"), (ax.get_shared_y_axes(), "rowspan")]
    ):
        for sibling in group.get_siblings(ax):
            other = sibling.get_subplotspec()
            if (
                spec
                and other
                and other.get_gridspec() is spec.get_gridspec()
                and getattr(other, span) == getattr(spec, span)
            ):
                points = sibling.get_position(original=True).get_points()
                points[:, dimension] = ax.get_position(original=True).get_points()[:, dimension]
                _set_position(sibling, Bbox(points))


def _set_position(ax: Axes, position: Bbox) -> None:
    is_in_layout = ax.get_in_layout()
    ax.set_position(position)
    ax.set_in_layout(is_in_layout)


def _shrink_to_cell(ax: Axes) -> None:
    """Make room for the labels inside the cell of a subplot."""
    cell = style.get_cell(ax)
    if cell is None or not ax.get_in_layout() or ax.get_aspect() != "auto":  # positioned by the user, or a diagram
        return
    cell = cell.padded(-_PADDING_POINTS * style.get_figure(ax).dpi / 72)
    for _ in range(2):  # ticks and colorbars change with the size
        extent = ax.get_tightbbox(for_layout_only=True)
        assert extent
        lower = ax.bbox.min + np.maximum(0, np.subtract(cell.min, extent.min))
        upper = ax.bbox.max - np.maximum(0, np.subtract(extent.max, cell.max))
        upper = np.maximum(upper, lower + np.multiply(_MIN_AXES_FRACTION, cell.size))
        if np.allclose([lower, upper], ax.bbox.get_points(), atol=0.5):
            return
        _set_position(ax, Bbox([lower, upper]).transformed(ax.figure.transSubfigure.inverted()))


def _measure_title_row(ax: Axes) -> float:
    """Return the width in pixels of the title, the note and a space between them."""
    widths = [text.get_window_extent().width for text in _get_titles(ax) if text.get_text()]
    return sum(widths) + (_PADDING_POINTS * style.get_figure(ax).dpi / 72 if len(widths) > 1 else 0)


def _shrink_crowded_text(ax: Axes) -> None:
    """Reduce the fonts of titles and tick labels until they fit. Smaller text cannot invalidate a layout."""
    if (width := _measure_title_row(ax)) > ax.bbox.width:
        _scale_fonts(list(_get_titles(ax)), 0.95 * ax.bbox.width / width)
    top_axes = [(child.xaxis, 0) for child in ax.child_axes]
    for axis, dimension in ((ax.xaxis, 0), (ax.yaxis, 1), *top_axes):
        labels = _list_tick_labels(axis)
        corners = np.reshape([label.get_window_extent().get_points() for label in labels], (-1, 2, 2))
        starts, ends = corners[:, :, dimension].T
        sizes = ends - starts
        pitches = abs(np.diff(starts + ends)) / (sizes[:-1] + sizes[1:])
        _scale_fonts(labels, pitches.min(initial=np.inf) / _MIN_TICK_PITCH)


def _list_tick_labels(axis: Axis) -> list[Text]:
    """List the labels that are in view and not slanted, in order."""
    low, high = sorted(axis.get_view_interval())
    ticks = sorted(zip(axis.get_majorticklocs(), axis.get_majorticklabels(), strict=False), key=lambda tick: tick[0])
    return [
        label for value, label in ticks if low <= value <= high and label.get_text() and not label.get_rotation() % 90
    ]


def _scale_fonts(texts: list[Text], ratio: float) -> None:
    for text in texts if 0 < ratio < 1 else []:
        text.set_fontsize(ratio * text.get_fontproperties().get_size_in_points())
