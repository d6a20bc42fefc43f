"""A sweep as curves or as a heat map.

The first varied key is the x axis. Each combination of the other keys is a series: a curve, or a row of the heat map.
"""

import itertools
import math
from typing import Any, NamedTuple, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patheffects import withStroke
from matplotlib.transforms import Transform, offset_copy

from mark1._utils.errors import check_type
from mark1._utils.typing import Array
from mark1.experiments.sweep_config import Measure
from mark1.plotting import style
from mark1.plotting.formatting import format_count
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import ThemeName
from mark1.sweeps.result import SweepResult


class _Mark(NamedTuple):
    symbol: str  # in text
    marker: Any  # the matplotlib marker that resembles it
    side: int  # 1 for the right of a point or cell, -1 for the left
    description: str


class _Table(NamedTuple):
    measure: str
    x_labels: list[str]
    series_labels: list[str]
    means: Array  # (series, x)
    half_widths: Array  # (series, x), of the 95% intervals


_PERCENT_MEASURES = ("accuracy", "exact", "unseen_accuracy")
_COLOR_COUNT = 3
_MARKERS = "osD^"
_LINESTYLES = ("-", "--", ":", "-.")
_MAX_CURVES = _COLOR_COUNT * len(_MARKERS)
_MAX_TICKS = 16
_MAX_DECIMALS = 8
_MAX_ANNOTATED_COLUMNS = 10
# By the key in a run's result that calls for the mark.
_MARKS = {
    "error": _Mark("×", "x", 1, "failed"),
    "overlap": _Mark("*", (5, 2, 0), -1, "tested on slides seen in training"),
}


def sweep_figure(result: SweepResult, *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot the mean over the seeds of the scenario's `sweep.measure` at each setting.

    The scenario's `sweep.figure` chooses between curves and a heat map. A setting is marked if any of its runs failed
    or was tested on training slides.

    Parameters
    ----------
    result : SweepResult
        What `sweep` returns.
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
        If `result` has another type.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.sweep("bars", {"wiring.a_units": [10, 20]}, {"training.epochs": 1}, seeds=1, workers=1)
    >>> figure = mark1.figures.sweep_figure(result)
    """
    plan = check_type(result, SweepResult, "pass what mark1.sweep returns").plan
    table = _build_table(result)
    series_count, x_count = table.means.shape
    x_name, *series_names = [style.shorten_label(axis.name, 80) for axis in plan.axes] or [""]
    series_title = ", ".join(series_names)
    mark_counts = {key: np.reshape(result.count_runs(key), (x_count, series_count)).T for key in _MARKS}
    kind = plan.options.figure
    if kind == "heat-map" or (kind == "auto" and series_count > 1) or series_count > _MAX_CURVES:
        ax = style.prepare_axes(ax, (9, 2.6 + 0.5 * min(series_count, 12)), theme=theme)
        _draw_heat_map(ax, table)
        _mark_cells(ax, mark_counts)
        y_label = series_title
    else:
        ax = style.prepare_axes(ax, (9, 5), theme=theme)
        positions = _draw_curves(ax, table, series_title)
        _mark_points(ax, mark_counts, positions, table.means)
        y_label = format_measure_name(table.measure)
        if len(plan.seeds) > 1:
            y_label += ", with 95% interval"
    mark_lines = [describe_mark(result, key) for key in _MARKS if mark_counts[key].any()]
    x_label = "\n".join([x_name, *mark_lines])
    style.set_titles(ax, style.shorten_label(plan.name, 30), x_label, y_label, format_sweep_size(result))
    return fit_axes(ax)


def describe_mark(result: SweepResult, key: str) -> str:
    """Return the legend line for the settings with runs that have `key`: "error" or "overlap"."""
    mark = _MARKS[key]
    return (
        f"{mark.symbol} {sum(result.count_runs(key)):,} of {format_count(len(result.plan), 'run')} {mark.description}"
    )


def format_sweep_size(result: SweepResult) -> str:
    text = f"{format_count(len(result.plan.settings), 'setting')} × {format_count(len(result.plan.seeds), 'seed')}"
    presets = dict.fromkeys(row["preset"] for row in result.rows if row["preset"])
    if presets:
        text += f", preset {', '.join(presets)}"
    return text


def format_measure_name(measure: str) -> str:
    return measure.replace("_", " ")


def format_measure(measure: str, value: float | None, high: float | None = None, sign: str = "") -> str:
    """Format a mean, with the half-width of its interval if the upper bound `high` is given."""
    if value is None:
        return "-"
    scale, unit = (100, "%") if measure in _PERCENT_MEASURES else (1, "")
    decimals = 1 if abs(value * scale) < 1000 else 0
    if measure not in get_args(Measure) and 0 < abs(value) < 10:  # a user's measure may be on any scale
        decimals = min(2 - math.floor(math.log10(abs(value))), _MAX_DECIMALS)
    text = f"{value * scale:{sign},.{decimals}f}{unit}"
    if high is not None:
        text += f" ± {(high - value) * scale:,.{decimals}f}"
    return text


def _build_table(result: SweepResult) -> _Table:
    plan = result.plan
    measure = plan.options.measure
    x_labels = list(plan.axes[0].choices) if plan.axes else [plan.name]
    combinations = itertools.product(*(axis.choices for axis in plan.axes[1:]))
    series_labels = [", ".join(map(style.shorten_label, combination)) for combination in combinations]
    values = np.array([[row["mean"], row["high"]] for row in result.summary_of(measure)], float)
    means, upper_bounds = values.reshape(len(x_labels), len(series_labels), 2).T
    return _Table(measure, x_labels, series_labels, means, upper_bounds - means)


def _draw_curves(ax: Axes, table: _Table, legend_title: str) -> Array:
    """Draw the curves, and return the (series, x) x coordinates of their points."""
    colors = style.get_theme(ax)
    series_count, x_count = table.means.shape
    x = _parse_numbers(table.x_labels)
    is_categorical = x is None
    offsets = np.zeros(series_count)
    if x is None:
        # Categories have no order, so their points are placed side by side and not joined.
        x = np.arange(x_count)
        offsets = (np.arange(series_count) - (series_count - 1) / 2) * 0.4 / series_count
    order = np.argsort(x)
    positions = x + offsets[:, None]
    ax.update_datalim(np.column_stack([x, x]), updatey=False)  # includes settings whose runs all failed
    for index, label in enumerate(table.series_labels):
        ax.errorbar(
            positions[index, order],
            table.means[index, order],
            table.half_widths[index, order],
            color=(colors.positive, colors.negative, colors.text)[index % _COLOR_COUNT],
            marker=_MARKERS[index % len(_MARKERS)],
            linestyle="none" if is_categorical else _LINESTYLES[index // _COLOR_COUNT],
            capsize=3,
            label=f" {label}",  # a legend drops a label that starts with an underscore
        )
    if is_categorical:
        ax.set_xlim(-0.5, x_count - 0.5)
    elif _is_geometric(x[order]):
        ax.set_xscale("log")
        ax.minorticks_off()
    if is_categorical or ax.get_xscale() == "log" or x_count <= _MAX_TICKS:
        _set_x_ticks(ax, x, table.x_labels)
    if table.measure in _PERCENT_MEASURES:
        ax.yaxis.set_major_formatter(style.create_percent_formatter())
        bottom, top = ax.get_ylim()
        ax.set_ylim(max(bottom, -0.01), min(top, 1 + (top - bottom) / 30))
    ax.grid(axis="y", color=colors.unlit)
    if series_count > 1:
        style.add_legend(ax, title=legend_title, loc="upper left", bbox_to_anchor=(1.01, 1))
    return positions


def _is_geometric(sorted_values: Array) -> bool:
    """Test for three or more positive values, each about twice the previous one or more."""
    if len(sorted_values) < 3 or sorted_values[0] <= 0:
        return False
    return bool((sorted_values[1:] / sorted_values[:-1]).min() >= 1.9)


def _mark_points(ax: Axes, mark_counts: dict[str, Array], positions: Array, means: Array) -> None:
    """Mark each affected mean at its upper right or left. A setting without a mean is marked on the x axis."""
    is_missing = np.isnan(means)
    for key, counts in mark_counts.items():
        is_marked = (counts > 0) & ~is_missing
        transform = offset_copy(ax.transData, style.get_figure(ax), 9 * _MARKS[key].side, 9, "points")
        _draw_marks(ax, key, positions[is_marked], means[is_marked], transform)
    _draw_marks(ax, "error", positions[is_missing], np.zeros(is_missing.sum()), ax.get_xaxis_transform())


def _mark_cells(ax: Axes, mark_counts: dict[str, Array]) -> None:
    """Mark each affected cell of the heat map in its upper right or left corner."""
    rows, columns = mark_counts["error"].shape
    width, height = style.get_axes_size(ax)
    size = min(8, width / columns / 3, height / rows / 2)
    for key, counts in mark_counts.items():
        side = _MARKS[key].side
        y, x = np.nonzero(counts)
        transform = offset_copy(ax.transData, style.get_figure(ax), -size * side, -size, "points")
        _draw_marks(ax, key, x + side / 2, y - 0.5, transform, size)


def _draw_marks(ax: Axes, key: str, x: Array, y: Array, transform: Transform, size: float = 8) -> None:
    colors = style.get_theme(ax)
    if len(x):
        outline = withStroke(linewidth=size / 2.2, foreground=colors.surface)  # visible on any cell
        marks = Line2D(x, y, linestyle="none", marker=_MARKS[key].marker, color=colors.warning, ms=size, mew=size / 4.5)
        marks.set(transform=transform, path_effects=[outline], gid=key, clip_on=False, in_layout=False, zorder=4)
        ax.add_artist(marks)


def _draw_heat_map(ax: Axes, table: _Table) -> None:
    colors = style.get_theme(ax)
    row_count, column_count = table.means.shape
    colormap = colors.sequential.with_extremes(bad=colors.rule)
    image = ax.imshow(table.means, colormap, aspect="auto", interpolation="nearest")
    _set_x_ticks(ax, np.arange(column_count), table.x_labels)
    step = math.ceil(row_count / _MAX_TICKS)
    ax.set_yticks(range(0, row_count, step), table.series_labels[::step], parse_math=False)
    if column_count <= _MAX_ANNOTATED_COLUMNS and step == 1:
        width, height = style.get_axes_size(ax)
        font_size = min(11 * style.compute_scale(ax), 0.2 * width / column_count, 0.8 * height / row_count)
        for (row, column), mean in np.ndenumerate(table.means):
            text = "no result" if np.isnan(mean) else format_measure(table.measure, mean)
            text_color = colors.select_text_color(image.to_rgba(mean))
            style.add_text(ax, column, row, text, font_size, color=text_color, in_layout=False)
    label = f"mean {format_measure_name(table.measure)}"
    style.add_colorbar(ax, image, label, width=0.025, percent=table.measure in _PERCENT_MEASURES)


def _set_x_ticks(ax: Axes, positions: Array, labels: list[str]) -> None:
    step = math.ceil(len(labels) / _MAX_TICKS)
    labels = [style.shorten_label(label) for label in labels[::step]]
    is_rotated = len(labels) * max(map(len, labels)) > 64
    rotation, alignment = (30, "right") if is_rotated else (0, "center")
    ax.set_xticks(positions[::step], labels, parse_math=False, rotation=rotation, ha=alignment)


def _parse_numbers(labels: list[str]) -> Array | None:
    """Return the labels as floats, or None unless all are finite numbers."""
    try:
        numbers = np.array(labels, float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None
