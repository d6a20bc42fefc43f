"""Figures of points in a plane: a neuron's dividing line, its film, and a multilayer perceptron's regions."""

import io
import math
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from PIL import Image

from mark1._utils.errors import InputError, check_type
from mark1._utils.files import AnyPath
from mark1._utils.typing import Array
from mark1.plotting import style
from mark1.plotting.gif import write_gif
from mark1.plotting.layout import fit_axes
from mark1.plotting.neuron_text import format_vector, list_negative_classes
from mark1.plotting.textbook import format_layer_sizes
from mark1.plotting.themes import DASHES, Theme, ThemeName
from mark1.textbook.examples import Examples
from mark1.textbook.neuron import Neuron, Step

if TYPE_CHECKING:
    from mark1.textbook.mlp_classifier import Network

_FIGURE_SIZE = (7.5, 6.6)
_MAX_CORRECTION_FRAMES = 40
_FRAME_MILLISECONDS = 700
_GRID_RESOLUTION = 400
_EXTRA_CLASS_COLORS = ("#cc79a7", "#009e73", "#d55e00")
_CLASS_MARKERS = "so^DvP"
_STOP_REASONS = {
    "tolerance": "within tolerance",
    "not_separable": "no line separates them",
    "epoch_limit": "epoch limit",
}


def dividing_line(neuron: Neuron, *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot a neuron's training points, with its final and initial dividing lines.

    Parameters
    ----------
    neuron : Neuron
        What `textbook.train_neuron` returns, with one or two inputs.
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
        If the neuron has more than two inputs.

    Examples
    --------
    >>> import mark1
    >>> figure = mark1.figures.dividing_line(mark1.textbook.train_neuron("and"))
    """
    check_type(neuron, Neuron, "pass what train_neuron returns")
    ax = _draw_neuron(ax, neuron, neuron.weights, theme)
    _draw_previous_line(ax, neuron.start, "at the start")
    _add_labels(ax, neuron.examples, "DIVIDING LINE", _format_last_epoch(neuron))
    return fit_axes(ax)


def write_neuron_film(neuron: Neuron, path: AnyPath, *, theme: ThemeName = "dark") -> None:
    """Write a GIF of a neuron's dividing line, with a frame for each correction, or for up to 40 evenly spaced ones.

    Parameters
    ----------
    neuron : Neuron
        What `textbook.train_neuron` returns, with one or two inputs.
    path : str or Path
        The .gif file to write or replace.
    theme : {"dark", "light"}
        The colors of the film.

    Raises
    ------
    InputError
        If the neuron has more than two inputs, or `path` is invalid.

    Examples
    --------
    >>> import mark1
    >>> neuron = mark1.textbook.train_neuron("and", weights=[-1, 1, 1.05])
    >>> mark1.write_neuron_film(neuron, "line.gif")
    """
    check_type(neuron, Neuron, "pass what train_neuron returns")
    write_gif(_render_frames(neuron, theme), path, _FRAME_MILLISECONDS)


def mlp_regions(network: "Network", *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot the class that a multilayer perceptron predicts at each point of the plane, with its training points.

    Parameters
    ----------
    network : Network
        What `textbook.train_mlp` returns for points with two inputs and at most six classes.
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
        If the network is discrete, or does not have two inputs and at most six classes.

    Examples
    --------
    >>> import mark1
    >>> figure = mark1.figures.mlp_regions(mark1.textbook.train_mlp("xor", hidden=4, epochs=20))
    """
    examples = network.examples
    if not has_regions(network) or not isinstance(examples, Examples):
        raise InputError(
            f"`network` must be an analogue net trained on points with 2 inputs and at most {len(_CLASS_MARKERS)} "
            f"classes, got {'a discrete' if network.net.discrete else 'an analogue'} {format_layer_sizes(network)} "
            f"with {len(network.classes)} classes; use mlp_loss"
        )
    ax = style.prepare_axes(ax, _FIGURE_SIZE, theme=theme)
    class_indices = {label: index for index, label in enumerate(network.classes)}
    _draw_points(ax, examples, [class_indices[label] for label in examples.labels], network.classes)
    x, y = np.meshgrid(np.linspace(*ax.get_xlim(), _GRID_RESOLUTION), np.linspace(*ax.get_ylim(), _GRID_RESOLUTION))
    predictions = network.predict(np.column_stack([x.flat, y.flat]))
    regions = np.reshape([class_indices[label] for label in predictions], x.shape)
    for index in np.unique(regions)[1:]:  # in greyscale, the tints are too alike to show the borders
        ax.contour(x, y, regions == index, [0.5], colors=style.get_theme(ax).faint, linewidths=1)
    ax.imshow(
        regions,
        ListedColormap(_list_class_colors(style.get_theme(ax))),
        vmin=-0.5,
        vmax=len(_CLASS_MARKERS) - 0.5,
        alpha=0.2,
        extent=(*ax.get_xlim(), *ax.get_ylim()),
        origin="lower",
        aspect="auto",
    )
    _add_labels(ax, examples, "REGIONS", f"{format_layer_sizes(network)}: {network.accuracy():.1%} right")
    return fit_axes(ax)


def has_regions(network: "Network") -> bool:
    """Test whether `mlp_regions` can plot the network."""
    is_planar = isinstance(network.examples, Examples) and len(network.examples.inputs) == 2
    return is_planar and not network.net.discrete and len(network.classes) <= len(_CLASS_MARKERS)


def _list_class_colors(theme: Theme) -> list[str]:
    return [theme.negative, theme.positive, theme.text, *_EXTRA_CLASS_COLORS]


def _format_last_epoch(neuron: Neuron) -> str:
    return f"epoch {neuron.epochs:,}: {_STOP_REASONS.get(neuron.stop_reason, neuron.stop_reason)}"


def _render_frames(neuron: Neuron, theme: ThemeName) -> Iterator[Image.Image]:
    yield _render_frame(neuron, theme, neuron.start, "at the start")
    stride = max(1, math.ceil(sum(neuron.errors) / _MAX_CORRECTION_FRAMES))
    corrections = (step for step in neuron.steps() if step.output != step.target)
    for step in islice(corrections, 0, None, stride):
        yield _render_frame(neuron, theme, step.after, f"epoch {step.epoch:,}, point {step.row + 1:,} was wrong", step)
    yield _render_frame(neuron, theme, neuron.weights, _format_last_epoch(neuron))


def _render_frame(
    neuron: Neuron, theme: ThemeName, weights: Sequence[Decimal], note: str, step: Step | None = None
) -> Image.Image:
    ax = _draw_neuron(None, neuron, weights, theme)
    if step:
        _draw_previous_line(ax, step.before, "before")
        x, y = _get_coordinates(neuron.examples)[step.row]
        ax.plot(x, y, "o", mfc="none", mec=style.get_theme(ax).text, mew=2, ms=24)
    _add_labels(ax, neuron.examples, "DIVIDING LINE", note)
    # Fixed margins keep the axes in one position while the legend changes.
    figure = style.get_figure(ax)
    figure.set_layout_engine("none")
    ax.set_position((0.14, 0.23, 0.82, 0.69))
    return Image.open(io.BytesIO(style.render_png(figure, 80))).convert("RGB")


def _draw_neuron(ax: Axes | None, neuron: Neuron, weights: Sequence[Decimal], theme: ThemeName | None) -> Axes:
    """Draw the neuron's points, and the line and half-planes of `weights`."""
    input_count = len(neuron.examples.inputs)
    if input_count > 2:
        raise InputError(f"a dividing line needs 1 or 2 inputs, got {input_count}; select two with --input")
    ax = style.prepare_axes(ax, _FIGURE_SIZE, theme=theme)
    negative_classes = list_negative_classes(neuron)
    negative_name = negative_classes[0] if len(negative_classes) == 1 else "the rest"
    class_names = [
        name if name == str(target) else f"{name} → {target}"
        for target, name in enumerate([negative_name, neuron.positive])
    ]
    _draw_points(ax, neuron.examples, neuron.targets, class_names)
    label = f"w = {style.shorten_label(format_vector(weights), 36)}"
    _draw_line(ax, weights, shaded=True, color=style.get_theme(ax).text, linewidth=2.4, label=label)
    return ax


def _draw_previous_line(ax: Axes, weights: Sequence[Decimal], label: str) -> None:
    _draw_line(ax, weights, shaded=False, color=style.get_theme(ax).faint, linewidth=1.4, linestyle=DASHES, label=label)


def _draw_line(ax: Axes, weights: Sequence[Decimal], shaded: bool, **properties: Any) -> None:
    """Contour the weighted sum at the corners of the axes. It is linear, so this is exact, even with zero weights."""
    colors = style.get_theme(ax)
    bias, x_weight = float(weights[0]), float(weights[1])
    y_weight = float(weights[2]) if len(weights) > 2 else 0.0
    x, y = np.meshgrid(ax.get_xlim(), ax.get_ylim())
    sums = bias + x_weight * x + y_weight * y
    if shaded:
        limit = 2 * abs(sums).max() or 1.0
        ax.contourf(x, y, sums, [-limit, 0, limit], colors=[colors.negative, colors.positive], alpha=0.16)
    segments = ax.contour(x, y, sums, [0], alpha=0).allsegs[0] if sums.min() < 0 < sums.max() else []
    # A line that is outside the axes still gets a legend entry.
    vertices = segments[0] if segments else np.empty((0, 2))
    ax.plot(*vertices.T, **properties)


def _get_coordinates(examples: Examples) -> Array:
    """Return the (n, 2) points, with y = 0 if they have one input."""
    return np.array([[*point, 0][:2] for point in examples.points], float)


def _draw_points(ax: Axes, examples: Examples, targets: list[int], class_names: Sequence[str]) -> None:
    colors = style.get_theme(ax)
    points = _get_coordinates(examples)
    size = 12 if len(points) < 50 else 6
    for target, name in enumerate(class_names):
        x, y = points[np.equal(targets, target)].T
        label = f" {style.shorten_label(name, 24)}"  # a legend drops a label that starts with an underscore
        ax.plot(
            x,
            y,
            _CLASS_MARKERS[target],
            color=_list_class_colors(colors)[target],
            mec=colors.surface,
            ms=size,
            label=label,
            zorder=3,
        )
    minimum, maximum = points.min(axis=0), points.max(axis=0)
    margin = np.where(maximum > minimum, 0.3 * (maximum - minimum), np.maximum(1, 0.1 * abs(maximum)))
    left, bottom = minimum - margin
    right, top = maximum + margin
    ax.set(xlim=(left, right), ylim=(bottom, top))
    style.add_grid(ax)
    if len(examples.inputs) == 1:
        ax.set_yticks([])


def _add_labels(ax: Axes, examples: Examples, title: str, note: str) -> None:
    input_names = [style.shorten_label(name, 40) for name in examples.inputs]
    y_label = input_names[1] if len(input_names) > 1 else ""
    style.set_titles(ax, title, input_names[0], y_label, note)
    style.add_legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=2)
