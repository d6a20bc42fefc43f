"""The axes styling that every figure shares.

Styles are set on each artist, so that matplotlib's global settings and back end are never changed. The face color of
an axes identifies its theme.
"""

import io
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.text import Text
from matplotlib.ticker import Formatter, FuncFormatter, MaxNLocator
from matplotlib.transforms import Bbox

from mark1._utils.errors import InputError, check_type
from mark1._utils.files import AnyPath, open_atomic
from mark1.plotting.font_embedding import enable_real_text
from mark1.plotting.fonts import escape_missing_glyphs, select_font
from mark1.plotting.raster import OutlineCanvas
from mark1.plotting.themes import DARK_THEME, Theme, ThemeName, match_theme, parse_theme

MAX_LABEL_LENGTH = 18
_FULL_SCALE_INCHES = (6.5, 4)  # the smallest plot with fonts of full size
_MIN_LEGEND_SCALE = 0.7
_MIN_SCALE = 7 / 11  # journals ask for 7 points or more


class NotebookFigure(Figure):
    """A figure that a notebook displays, with or without pyplot."""

    has_default_size = False  # the size that its plot chose, which leaves room for all labels

    def _repr_png_(self) -> bytes:
        return render_png(self)


def render_png(figure: Figure, dpi: float = 110) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, pil_kwargs={"compress_level": 3})
    return buffer.getvalue()


def get_figure_format(path: AnyPath) -> str:
    file_format = Path(path).suffix.lower().removeprefix(".")
    if file_format not in ("png", "svg", "pdf"):
        raise InputError(f"{path}: a figure is PNG, SVG or PDF; the file name must end with .png, .svg or .pdf")
    return file_format


def save_figure(figure: Figure, path: AnyPath) -> None:
    file_format = get_figure_format(path)
    with open_atomic(path) as file:
        figure.savefig(file, format=file_format, dpi=150)


def create_figure(
    size: tuple[float, float], constrained: bool = True, theme: ThemeName | None = None
) -> NotebookFigure:
    """Create an empty figure; `size` is in inches."""
    layout = ConstrainedLayoutEngine(w_pad=0.2, h_pad=0.14) if constrained else None
    colors = DARK_THEME if theme is None else parse_theme(theme)
    figure = NotebookFigure(figsize=size, facecolor=colors.background, layout=layout)
    OutlineCanvas(figure)
    return figure


def prepare_axes(
    ax: Axes | None, size: tuple[float, float], frameless: bool = False, theme: ThemeName | None = None
) -> Axes:
    """Style `ax`, or the axes of a new figure of `size` inches. Frameless axes have no spines, ticks or margins.

    Without a `theme`, a new figure is dark, and `ax` matches the background of its figure.
    """
    if ax is None:
        figure = create_figure(size, constrained=not frameless, theme=theme)
        figure.has_default_size = True
        ax = figure.add_axes((0, 0, 1, 1)) if frameless else figure.add_subplot()
    check_type(ax, Axes, "`ax` takes one matplotlib Axes")
    enable_real_text(get_figure(ax))
    colors = _get_margin_theme(ax) if theme is None else parse_theme(theme)
    ax.set_facecolor(colors.background if frameless else colors.surface)
    ax.grid(visible=False)  # a user's style may have one, which would cross the cells of a matrix
    ax.spines[:].set_color(colors.rule)
    ax.spines[:].set_visible(not frameless)
    ax.tick_params(which="both", colors=colors.rule, labelcolor=get_label_color(ax), labelsize=11 * compute_scale(ax))
    if frameless:
        ax.set(xticks=[], yticks=[])
    return ax


def get_figure(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure
    return figure


def has_default_size(ax: Axes) -> bool:
    figure = get_figure(ax)
    return isinstance(figure, NotebookFigure) and figure.has_default_size


def get_axes_size(ax: Axes) -> tuple[float, float]:
    """Return the width and height of the axes in points."""
    width, height = ax.get_position(original=True).size * get_figure(ax).get_size_inches() * 72
    return float(width), float(height)


def get_cell(ax: Axes) -> Bbox | None:
    """Return in pixels the part of the figure that belongs to a subplot and its labels, or None for other axes."""
    spec = ax.get_subplotspec()
    if spec is None:
        return None
    parent: Any = ax.figure
    grid = spec.get_gridspec()
    bottoms, tops, lefts, rights = grid.get_grid_positions(parent)
    # The margins of the figure do not belong to a nested grid.
    outer = (
        Bbox.unit()
        if spec.get_topmost_subplotspec() == spec
        else Bbox.from_extents(lefts[0], bottoms[-1], rights[-1], tops[0])
    )
    # The gaps go mostly to the left and bottom of the axes, where their labels are.
    x = [outer.x0, *(0.8 * rights[:-1] + 0.2 * lefts[1:]), outer.x1]
    y = [outer.y1, *(0.3 * bottoms[:-1] + 0.7 * tops[1:]), outer.y0]
    columns, rows = spec.colspan, spec.rowspan
    cell = Bbox.from_extents(x[columns.start], y[rows.stop], x[columns.stop], y[rows.start])
    return cell.transformed(parent.transSubfigure)


def compute_scale(ax: Axes) -> float:
    """Return the factor for a plot's fonts, which is below 1 on a user's small axes."""
    figure = get_figure(ax)
    if isinstance(figure, NotebookFigure):
        return 1
    inches = np.divide((get_cell(ax) or ax.bbox).size, figure.dpi)
    return max(_MIN_SCALE, min(1.0, *(inches / _FULL_SCALE_INCHES)))


def get_theme(ax: Axes) -> Theme:
    """Return the theme that `prepare_axes` gave `ax`."""
    return match_theme(ax.get_facecolor())


def _get_margin_theme(ax: Axes) -> Theme:
    """Return the theme that suits the figure around `ax`, which may differ from its own in a user's figure."""
    parent: Any = ax.figure
    is_opaque = parent.get_frameon() and parent.get_facecolor()[3] > 0  # a subfigure is transparent by default
    return match_theme((parent if is_opaque else get_figure(ax)).get_facecolor())


def get_label_color(ax: Axes) -> str:
    """Return the color for text outside the axes."""
    return _get_margin_theme(ax).text


def set_titles(ax: Axes, title: str, x: str = "", y: str = "", note: str = "") -> None:
    """Set the title at the top left, the labels of both axes, and a note at the top right."""
    color, scale = get_label_color(ax), compute_scale(ax)
    if note:
        ax.set_title(note, loc="right", color=_get_margin_theme(ax).faint, fontsize=11 * scale)
    ax.set_title(
        title, loc="left", color=color, fontsize=13 * scale, fontweight="bold", parse_math=False, pad=10 * scale**2
    )
    ax.set_xlabel(x, color=color, fontsize=11 * scale, parse_math=False)
    ax.set_ylabel(y, color=color, fontsize=11 * scale, parse_math=False)


def add_text(ax: Axes, x: float, y: float, text: str, font_size: float, bold: bool = False, **properties: Any) -> Text:
    """Add literal text, centered by default. Dollar signs in a label do not start mathtext."""
    properties = {"color": get_theme(ax).text, "ha": "center", "va": "center", **select_font(text, bold), **properties}
    return ax.text(x, y, text, fontsize=font_size, parse_math=False, **properties)


def add_footnote(figure: Figure, text: str) -> None:
    """Add a line of small text in the margin at the bottom right."""
    color = match_theme(figure.get_facecolor()).faint
    figure.text(0.995, 0.003, text, color=color, fontsize=9, ha="right", va="bottom", parse_math=False)


def shorten_label(label: object, max_length: int = MAX_LABEL_LENGTH) -> str:
    """Format a label on one line. A long one is elided in the middle, since labels often differ only at the end."""
    text = escape_missing_glyphs(" ".join(str(label).splitlines()))
    if len(text) <= max_length:
        return text
    suffix_length = max_length // 3
    return f"{text[: max_length - suffix_length - 1]}…{text[-suffix_length:]}"


def add_grid(ax: Axes, **options: Any) -> None:
    ax.grid(color=get_theme(ax).rule, linewidth=0.6, **options)


def add_legend(ax: Axes, *entries: Any, **options: Any) -> Legend:
    """Call `Axes.legend` with the shared style, and with literal labels."""
    theme = get_theme(ax)
    colors: dict[str, Any] = {"facecolor": theme.background, "edgecolor": theme.rule}
    font_size = 11 * compute_scale(ax)
    recreate = partial(add_legend, ax, *entries, **options)  # for a figure that is resized

    def create_legend(font_size: float) -> Legend:
        legend = ax.legend(
            *entries, fontsize=font_size, title_fontsize=font_size * 10 / 11, framealpha=1, **colors, **options
        )
        for text in (legend.get_title(), *legend.get_texts()):
            text.set(color=theme.text, parse_math=False, **select_font(text.get_text()))
        vars(legend)["recreate"] = recreate
        return legend

    legend = create_legend(font_size)
    if has_default_size(ax):
        return legend
    max_width = 0.9 * (ax.bbox.width - _measure_left_overflow(ax))
    if legend.get_window_extent().width > max_width:
        options["ncols"] = 1
        legend = create_legend(font_size)
    size = legend.get_window_extent().size
    ratio = max_width / size[0]
    is_inside = "bbox_to_anchor" not in options
    max_size = np.multiply((0.6, 0.3) if is_inside else (1, 0.45), ax.bbox.size)  # to leave room for the data
    ratio = min(ratio, max(_MIN_LEGEND_SCALE, min(max_size / size)))
    return create_legend(font_size * ratio) if ratio < 1 else legend


def _measure_left_overflow(ax: Axes) -> float:
    """Return the pixels that the axes will lose to the y labels that do not yet fit in their cell."""
    cell, labels = get_cell(ax), ax.yaxis.get_tightbbox()
    return float(np.clip(cell.x0 - labels.x0, 0, ax.bbox.width / 2)) if cell and labels else 0


def add_legend_below(ax: Axes, *entries: Any, **options: Any) -> Legend:
    """Add a legend of up to two columns under the axes. `fit_axes` moves it clear of the x label."""
    anchor: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (0, -0.1), "borderaxespad": 0}
    return add_legend(ax, *entries, ncols=2, columnspacing=1, labelspacing=0.3, **anchor, **options)


def create_percent_formatter() -> Formatter:
    """Format fractions as percentages, without trailing zeros."""
    return FuncFormatter(lambda fraction, _: f"{round(100 * fraction, 6):g}%")


def add_colorbar(ax: Axes, image: AxesImage, label: str, width: float, percent: bool = True) -> None:
    """Add a colorbar to the right of the axes; `width` is a fraction of theirs."""
    formatter = create_percent_formatter() if percent else None
    colorbar = get_figure(ax).colorbar(image, cax=ax.inset_axes((1.02, 0, width, 1)), format=formatter)
    colorbar.set_ticks(MaxNLocator(6, steps=[1, 2, 5, 10]))
    colorbar.set_label(label, color=get_label_color(ax), fontsize=11 * compute_scale(ax))
    colorbar.ax.tick_params(colors=get_theme(ax).rule, labelcolor=get_label_color(ax), labelsize=11 * compute_scale(ax))
    colorbar.ax.spines[:].set_color(get_theme(ax).rule)
