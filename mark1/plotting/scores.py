"""Figures of scores: the learning curve and the confusion matrix."""

import math
from collections.abc import Sequence
from typing import Any, Literal, cast, get_args

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from mark1._utils.config import parse_choice
from mark1._utils.errors import check_type
from mark1._utils.typing import Array
from mark1.experiments.result import Result
from mark1.plotting import style
from mark1.plotting.class_matrix import compute_figure_side, set_matrix_ticks
from mark1.plotting.curve_events import count_event_labels, find_pause_indices, mark_events
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import DASHES, ThemeName
from mark1.plotting.time_axis import select_log_ticks
from mark1.training.result import TrainingResult
from mark1.training.scoring import Score

CurveAxis = Literal["time", "presentations"]
_MIN_WIDE_CURVE_POINTS = 480  # the width of axes with room for a note beside the title, and legends in two columns
_TICK_POINTS = 60  # the least width for each tick label
_MIN_FONT_SIZE = 5


def learning_curve(
    training: Result | TrainingResult,
    test: Result | Score | None = None,
    *,
    x_axis: CurveAxis = "time",
    ax: Axes | None = None,
    theme: ThemeName | None = None,
) -> Figure:
    """Plot the accuracy and the exact score on the latest training slides, with any events.

    Over time, a band marks each replugging: no slide is shown during it, and the new board takes effect at its end.

    Parameters
    ----------
    training : Result or TrainingResult
        What `run` or `train` returns.
    test : Result or Score, optional
        Test scores to mark at the end of the curves; by default, those of `training` if it is a `Result`.
    x_axis : {"time", "presentations"}
        Simulated time, or the number of slides shown so far; either on a log scale.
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
        If an argument has another type, or `x_axis` another value.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> figure = mark1.figures.learning_curve(mark1.train(machine, mark1.shapes(), epochs=3))
    """
    if isinstance(training, Result):
        test = test or training.test
        training = training.training
    curve = check_type(training, TrainingResult, "pass what mark1.run or mark1.train returns").curve
    score = None if test is None else _get_score(test)
    # A log scale cannot show a time of zero.
    has_time_axis = parse_curve_axis(x_axis, "x_axis") == "time" and bool((curve.seconds > 0).all())
    ax = style.prepare_axes(ax, (12, 4.4 + 0.15 * count_event_labels(curve)), theme=theme)
    colors = style.get_theme(ax)
    x = curve.seconds if has_time_axis else curve.presentations
    pauses = curve.repluggings if has_time_axis else []
    breaks = find_pause_indices(curve)[: len(pauses)]
    line_x = np.insert(x.astype(float), breaks, np.nan)
    for metric, color, linestyle, marker, size in (
        ("accuracy", colors.positive, "-", "o", 13),  # larger, so that it shows behind an equal exact score
        ("exact", colors.negative, DASHES, "X", 9),
    ):
        line_y = np.insert(getattr(curve, metric), breaks, np.nan)
        ax.plot(line_x, line_y, color=color, linestyle=linestyle, linewidth=2.4, label=metric)
        if score and len(x):
            test_x, value = max([x[-1], *(end for _, end, _ in pauses)]), getattr(score, metric)
            ax.plot(test_x, value, marker, color=color, mec=colors.surface, ms=size, label=f"in the test, {value:.1%}")
    ax.set_ylim(-0.02, 1.04)
    ax.yaxis.set_major_formatter(style.create_percent_formatter())
    style.add_grid(ax)
    x_label = "simulated time (log scale)" if has_time_axis else "presentations (log scale)"
    note = _format_qualifier(score)
    is_narrow = style.get_axes_size(ax)[0] < _MIN_WIDE_CURVE_POINTS
    if is_narrow:
        x_label, note = "\n".join([x_label, *note.split(", ")]).strip(), ""
    style.set_titles(ax, "LEARNING CURVE", x_label, "latest training slides", note=note)
    if not len(x):
        ax.set_xticks([])
        style.add_text(ax, 0.5, 0.5, "No slide was shown in training.", 13, transform=ax.transAxes)
        return fit_axes(ax)

    ax.set_xscale("log")
    score_lines = list(ax.lines)
    _add_legends(ax, score_lines, mark_events(ax, curve, has_time_axis), is_narrow)
    _set_log_ticks(ax, x[0], ax.dataLim.x1, has_time_axis)
    return fit_axes(ax)


def _add_legends(ax: Axes, score_lines: Sequence[Line2D], event_handles: Sequence[Artist], is_narrow: bool) -> None:
    """Name the events below the axes, and the scores inside, unless their legend would cover events there."""
    handles: list[Any] = list(score_lines)
    labels = [str(line.get_label()) for line in score_lines]
    if is_narrow and len(handles) == 4:  # each curve shares a row with its test score
        handles = list(zip(handles[::2], handles[1::2], strict=True))
        labels = [f"{metric}; {test}" for metric, test in zip(labels[::2], labels[1::2], strict=True)]
    if not (is_narrow and event_handles):
        legend = style.add_legend(ax, handles, labels, loc="best", ncols=1 if is_narrow else len(handles) // 2)
        if not event_handles:
            return
        ax.add_artist(legend)  # or the events' legend would replace it
        handles, labels = [], []
    style.add_legend_below(ax, [*handles, *event_handles], [*labels, *(item.get_label() for item in event_handles)])


def parse_curve_axis(name: str, parameter: str) -> CurveAxis:
    return cast(CurveAxis, parse_choice(name, get_args(CurveAxis), parameter))


def _set_log_ticks(ax: Axes, start: float, end: float, has_time_axis: bool) -> None:
    left, right = ax.get_xlim()
    width = style.get_axes_size(ax)[0] * math.log(end / start) / math.log(right / left)
    max_count = max(2, int(width / _TICK_POINTS))
    if has_time_axis:
        ticks = select_log_ticks(start, end)
    else:
        counts = [digit * 10**power for power in range(16) for digit in (1, 2, 5) if start <= digit * 10**power <= end]
        if len(counts) > max_count:
            counts = [count for count in counts if str(count)[0] == "1"]
        ticks = {f"{count:,}": count for count in counts or [round(end)]}
    step = math.ceil(len(ticks) / max_count)
    ax.set_xticks(list(ticks.values())[::step], list(ticks)[::step])
    ax.xaxis.set_minor_locator(NullLocator())


def confusion(test: Result | Score, *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot the confusion matrix: the slides of each class by what they were read as.

    Right readings are amber and wrong ones blue. Undecided slides, if there are any, get a column of their own.

    Parameters
    ----------
    test : Result or Score
        What `run` or `score` returns.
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
        If `test` has another type.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> figure = mark1.figures.confusion(result)
    """
    score = _get_score(test)
    class_names = [style.shorten_label(label) for label in score.reading.code.classes]
    counts = score.confusion
    if counts[:, -1].any():
        column_names = [*class_names, "undecided"]
    else:
        column_names = class_names
        counts = counts[:, :-1]
    side = compute_figure_side(class_names)
    ax = style.prepare_axes(ax, (side, side), theme=theme)
    colors = style.get_theme(ax)
    fractions = counts / np.maximum(1, counts.sum(axis=1, keepdims=True))
    is_diagonal = np.eye(len(counts), counts.shape[1], dtype=bool)
    # The square root makes a rare error visible beside a full diagonal.
    error_colors = colors.errors(0.5 * np.where(counts > 0, 0.2 + 0.8 * np.sqrt(fractions), 0))
    cell_colors = np.where(is_diagonal[..., None], colors.sequential(fractions * 2 / 3), error_colors)
    ax.imshow(cell_colors, interpolation="nearest", aspect="auto")
    _annotate_counts(ax, counts, cell_colors, set_matrix_ticks(ax, class_names, column_names))
    # In a small figure the qualifier does not fit beside the title.
    x_label = "\n".join(["read as", *_format_qualifier(score).split(", ")]).strip()
    style.set_titles(ax, "CONFUSION", x_label, "slide shown")
    return fit_axes(ax)


def _annotate_counts(ax: Axes, counts: Array, cell_colors: Array, matrix_side: float) -> None:
    """Write the non-zero counts, unless the longest would be illegible. A longer count may have a smaller font."""
    digit_counts = np.maximum(2, np.char.str_len(counts.astype(str)))
    font_sizes = np.minimum(12 * style.compute_scale(ax), 1.45 * matrix_side / counts.shape[1] / digit_counts)
    if font_sizes.min() < _MIN_FONT_SIZE:
        return
    for row, column in np.argwhere(counts):
        font_size = font_sizes[row, column]
        text_color = style.get_theme(ax).select_text_color(cell_colors[row, column])
        style.add_text(ax, column, row, str(counts[row, column]), font_size, color=text_color, in_layout=False)


def _get_score(test: Result | Score) -> Score:
    score = test.test if isinstance(test, Result) else test
    return check_type(score, Score, "pass what mark1.run or mark1.score returns")


def _format_qualifier(score: Score | None) -> str:
    return f"test slides: {score.qualifier}" if score and score.qualifier else ""
