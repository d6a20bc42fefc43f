"""Figures of the textbook methods: Bayesian trajectories, an MLP's loss, and the comparison of methods."""

import textwrap
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mark1._utils.durations import format_duration
from mark1._utils.errors import InputError, check_type, suggest_name
from mark1.plotting import style
from mark1.plotting.fonts import select_font
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import DASHES, ThemeName, match_theme
from mark1.textbook.bayes import Consultation

if TYPE_CHECKING:
    from mark1.experiments.comparison import Comparison
    from mark1.textbook.mlp_classifier import Network

_MAX_HYPOTHESES = 8
_MAX_LABELLED_ANSWERS = 12
_MAX_LOSS_POINTS = 400
_SCORE_EMS = 24  # the width of a method's scores
_SCORE_AND_COST_EMS = 42


def trajectories(
    consultation: Consultation, hypothesis: str | None = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Plot each hypothesis' probability after each answer, with its thresholds.

    Parameters
    ----------
    consultation : Consultation
        What `textbook.diagnose` returns.
    hypothesis : str, optional
        The name of the only hypothesis to plot; by default, all of them, or the 8 most probable.
    ax : matplotlib.axes.Axes, optional
        The axes to draw one hypothesis on; by default, a new figure has axes for each.
    theme : {"dark", "light"}, optional
        By default, dark, or the one that suits the figure of `ax`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If `hypothesis` is unknown, or `ax` is given for several hypotheses.

    Examples
    --------
    >>> import mark1
    >>> consultation = mark1.textbook.diagnose("misconceptions", ["no", "no", "yes"])
    >>> figure = mark1.figures.trajectories(consultation, "linear separability")
    """
    rows = check_type(consultation, Consultation, "pass what diagnose returns").summary()
    if hypothesis is not None:
        names = [row["hypothesis"] for row in rows]
        if hypothesis not in names:
            raise InputError(f"unknown hypothesis {hypothesis!r}; {suggest_name(hypothesis, names)}")
        rows = [row for row in rows if row["hypothesis"] == hypothesis]
    total_count = len(rows)
    if ax and total_count > 1:
        raise InputError(f"`ax` shows 1 hypothesis, got {total_count:,}; pass `hypothesis`, or omit `ax`")
    if total_count > _MAX_HYPOTHESES:
        rows = sorted(rows, key=lambda row: -row["probability"])[:_MAX_HYPOTHESES]
    subplots = [ax] if ax else _create_subplots(len(rows), total_count, theme)
    for row, subplot in zip(rows, subplots, strict=True):
        _draw_trajectory(style.prepare_axes(subplot, (0, 0), theme=theme), consultation, row)
    return style.get_figure(subplots[0])


def _create_subplots(count: int, total_count: int, theme: ThemeName | None) -> list[Axes]:
    figure = style.create_figure((12, 0.3 + 2.7 * count), theme=theme)
    if count < total_count:
        figure.suptitle(
            f"the {count} most probable of {total_count:,} hypotheses", color=match_theme(figure.get_facecolor()).faint
        )
    return list(figure.subplots(count, squeeze=False).flat)


def _draw_trajectory(ax: Axes, consultation: Consultation, row: dict[str, Any]) -> None:
    colors = style.get_theme(ax)
    probabilities = [row["prior"], *row["trajectory"]]
    ax.plot(probabilities, "o-" if len(probabilities) < 40 else "-", color=colors.text, linewidth=2.4, zorder=3)
    ax.axhspan(row["accept_above"], row["highest"], color=colors.positive, alpha=0.18, linewidth=0)
    ax.axhspan(0, row["reject_below"], color=colors.negative, alpha=0.18, linewidth=0)
    for key, color, linestyle in (
        ("highest", colors.faint, ":"),
        ("accept_above", colors.positive, "-"),
        ("reject_below", colors.negative, DASHES),
        ("lowest", colors.faint, ":"),
    ):
        ax.axhline(row[key], color=color, linestyle=linestyle, label=f"{key.replace('_', ' ')} {row[key]:.3g}")
    top = row["highest"] or 1
    ax.set(ylim=(-0.06 * top, 1.06 * top), xlim=(-0.4, max(1, len(probabilities) - 1) + 0.4))
    _set_answer_ticks(ax, consultation)
    style.set_titles(ax, "", y="probability", note=f"{row['probability']:.4g}: {row['verdict']}")
    # The title is a user's text, so it may need fallback fonts.
    title = style.shorten_label(row["hypothesis"], 36)
    font, scale = select_font(title, bold=True), style.compute_scale(ax)
    ax.set_title(
        title, font, loc="left", pad=10 * scale**2, color=style.get_label_color(ax), size=13 * scale, parse_math=False
    )
    style.add_legend(ax, loc="center left", bbox_to_anchor=(1, 0.5))
    fit_axes(ax)


def _set_answer_ticks(ax: Axes, consultation: Consultation) -> None:
    answers = consultation.answers
    if len(answers) > _MAX_LABELLED_ANSWERS:
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        return
    max_length = min(style.MAX_LABEL_LENGTH, 80 // (len(answers) + 1))
    labels = ["prior"]
    for symptom, answer in zip(consultation.symptoms, answers, strict=False):
        answer_text = f"{answer:g}".replace("-", "−")
        labels.append(f"{style.shorten_label(symptom.name, max_length)}\n{answer_text}")
    ax.set_xticks(range(len(labels)), labels, parse_math=False, **select_font("".join(labels).replace("\n", "")))


def mlp_loss(network: "Network", *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot a multilayer perceptron's cross-entropy for each training batch, averaged to at most 400 points.

    Parameters
    ----------
    network : Network
        What `textbook.train_mlp` returns.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default, those of a new figure.
    theme : {"dark", "light"}, optional
        By default, dark, or the one that suits the figure of `ax`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import mark1
    >>> figure = mark1.figures.mlp_loss(mark1.textbook.train_mlp("xor", hidden=4, epochs=20))
    """
    ax = style.prepare_axes(ax, (10, 4.4), theme=theme)
    colors = style.get_theme(ax)
    chunks = np.array_split(network.losses, min(_MAX_LOSS_POINTS, len(network.losses)))
    epochs = np.cumsum([len(chunk) for chunk in chunks]) * network.epochs / len(network.losses)
    ax.plot(
        epochs,
        [chunk.mean() for chunk in chunks],
        "-" if len(chunks) > 1 else "o",
        color=colors.positive,
        linewidth=2.4,
    )
    ax.set_ylim(bottom=0)
    style.add_grid(ax)
    style.set_titles(ax, "BACKPROPAGATION", "epoch", "loss", format_layer_sizes(network))
    return fit_axes(ax)


def format_layer_sizes(network: "Network") -> str:
    return f"{'-'.join(map(str, network.net.sizes))} net"


def side_by_side(comparison: "Comparison", *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot each method's fractions of right, wrong and undecided test slides, with its weight count and wall time.

    Parameters
    ----------
    comparison : Comparison
        What `compare` returns.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on; by default, those of a new figure.
    theme : {"dark", "light"}, optional
        By default, dark, or the one that suits the figure of `ax`.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import mark1
    >>> comparison = mark1.compare("bars", {"training.epochs": 1}, hidden=4, mlp_epochs=1)
    >>> figure = mark1.figures.side_by_side(comparison)
    """
    rows = comparison.rows
    ax = style.prepare_axes(ax, (12, 5.2), theme=theme)
    colors = style.get_theme(ax)
    positions = np.arange(len(rows))
    left_edges = np.zeros(len(rows))
    for key, color, hatch in (
        ("right", colors.positive, ""),
        ("wrong", colors.negative, "//"),
        ("undecided", colors.rule, ""),
    ):
        fractions = np.array([getattr(row, key) for row in rows])
        ax.barh(
            positions,
            fractions,
            height=0.42,
            left=left_edges,
            color=color,
            edgecolor=colors.surface,
            hatch=hatch,
            label=key,
        )
        left_edges += fractions
    width, height = style.get_axes_size(ax)
    is_wide = width >= 6 * _SCORE_AND_COST_EMS
    max_font_size = min(
        width / (_SCORE_AND_COST_EMS if is_wide else _SCORE_EMS), (0.3 if is_wide else 0.22) * height / len(rows)
    )
    font_size = min(11 * style.compute_scale(ax), max_font_size)
    for y, row in enumerate(rows):
        scores = f"{row.right:.1%} right, {row.wrong:.1%} wrong, {row.undecided:.1%} undecided"
        cost = f"{row.weights:,} weights, {format_duration(row.seconds)}"
        style.add_text(ax, 0.005, y - 0.37, scores, font_size, ha="left", in_layout=False)
        style.add_text(ax, 0.995, y + (-0.37 if is_wide else 0.33), cost, font_size, ha="right", in_layout=False)
    ax.set(xlim=(0, 1), ylim=(len(rows) - 0.6, -0.65))
    ax.set_yticks(positions, [row.method if is_wide else textwrap.fill(row.method, 10) for row in rows])
    ax.xaxis.set_major_formatter(style.create_percent_formatter())
    qualifier = f" ({comparison.qualifier})" if comparison.qualifier else ""
    style.set_titles(
        ax, "SIDE BY SIDE", note=f"{comparison.test:,} test {comparison.noun}{qualifier}, preset {comparison.preset}"
    )
    style.add_legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.1), ncols=3)
    return fit_axes(ax)
