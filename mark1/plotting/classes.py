"""Figures of the A-units' activity by class, which is independent of the potentiometers."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mark1._utils.typing import Array
from mark1.experiments.sources import Source, get_machine, get_slides, sample_for_activity
from mark1.plotting import style
from mark1.plotting.class_matrix import compute_figure_side, set_matrix_ticks, set_row_ticks
from mark1.plotting.figure_inputs import sample_active_units
from mark1.plotting.formatting import format_subset
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import ThemeName
from mark1.stimuli.slides import Slides

_MAX_ACTIVITY_UNITS = 1024
_MAX_OVERLAP_UNITS = 16_384
_MAX_ANNOTATED_CLASSES = 10
_MIN_OVERLAP_RANGE = 0.3  # a narrower color scale would exaggerate small differences


def class_activity(
    source: Source, slides: Slides | None = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Plot how often each class closes each relay.

    Up to 1,024 A-units are shown, sorted by the class that closes them most often. If most would never switch,
    those that do are shown.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slides : Slides, optional
        By default, the test slides of a result. At most 5,000 are sampled, or fewer on a large board.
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
        If the slides are missing, empty or of another size than the retina.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> figure = mark1.figures.class_activity(machine, mark1.shapes())
    """
    relays, sample, slide_note = _sample_relays(source, slides)
    units, unit_note = sample_active_units(get_machine(source).board, relays, _MAX_ACTIVITY_UNITS)
    activity, class_names = _average_by_class(relays[:, units], sample)
    height = float(np.clip(2.2 + 0.2 * len(class_names), 3.6, 12))
    ax = style.prepare_axes(ax, (12, height), theme=theme)
    order = np.lexsort((-activity.max(axis=0), activity.argmax(axis=0), ~activity.any(axis=0)))
    image = ax.imshow(activity[:, order], style.get_theme(ax).sequential, aspect="auto", interpolation="nearest")
    image.set_clim(0, activity.max() or 1)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    set_row_ticks(ax, class_names)
    style.add_colorbar(ax, image, "slides that close the relay", width=0.018)
    x_label = f"A-units, sorted by the class that closes them most\n({unit_note}; {slide_note})"
    style.set_titles(ax, "MEAN ACTIVITY BY CLASS", x_label)
    return fit_axes(ax)


def class_overlap(
    source: Source, slides: Slides | None = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Plot the fraction of the relays closed by a slide of one class that a slide of another class closes too.

    It is measured on the first 16,384 A-units that have a potentiometer.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slides : Slides, optional
        By default, the test slides of a result. At most 5,000 are sampled, or fewer on a large board.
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
        If the slides are missing, empty or of another size than the retina.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> figure = mark1.figures.class_overlap(machine, mark1.shapes())
    """
    board = get_machine(source).board
    units = np.flatnonzero(board.links.any(axis=1))  # the meters do not see the others, such as pooled detectors
    unit_note = format_subset(
        _MAX_OVERLAP_UNITS, len(units), "A-unit" if len(units) == board.a_units else "linked A-unit"
    )
    relays, sample, slide_note = _sample_relays(source, slides)
    activity, class_names = _average_by_class(relays[:, units[:_MAX_OVERLAP_UNITS]], sample)
    side = max(6.5, compute_figure_side(class_names))
    ax = style.prepare_axes(ax, (side + 1.2, side + 0.2), theme=theme)
    colors = style.get_theme(ax)
    overlaps = activity @ activity.T / np.maximum(activity.sum(axis=1, keepdims=True), 1e-9)
    vmax = max(overlaps.max(), _MIN_OVERLAP_RANGE)
    vmin = min(overlaps.min(), vmax - _MIN_OVERLAP_RANGE)
    image = ax.imshow(overlaps, colors.sequential, vmin=vmin, vmax=vmax, aspect="auto", interpolation="nearest")
    set_matrix_ticks(ax, class_names, class_names)
    if len(class_names) <= _MAX_ANNOTATED_CLASSES:
        font_size = min(12 * style.compute_scale(ax), 0.26 * min(style.get_axes_size(ax)) / len(class_names))
        for (row, column), overlap in np.ndenumerate(overlaps):
            color = colors.select_text_color(image.to_rgba(overlap))
            style.add_text(ax, column, row, f"{overlap:.0%}", font_size, color=color, in_layout=False)
    style.add_colorbar(ax, image, "share of the relays", width=0.03)
    x_label = f"…that a slide of this class closes too\n({unit_note}; {slide_note})"
    style.set_titles(ax, "OVERLAP BETWEEN CLASSES", x_label, "relays closed by a slide of this class…")
    return fit_axes(ax)


def _sample_relays(source: Source, slides: Slides | None) -> tuple[Array, Slides, str]:
    """Return the (slides, A) relays for a sample of the slides, the sample, and a note on its size."""
    machine = get_machine(source)
    slides = get_slides(source, slides)
    sample = sample_for_activity(machine, slides)
    return machine.activity(sample), sample, format_subset(len(sample), len(slides), "slide", prefix="")


def _average_by_class(relays: Array, slides: Slides) -> tuple[Array, list[str]]:
    """Return the (classes, A-units) mean of `relays`, and the class names."""
    activity = np.array([relays[slides.targets == target].mean(axis=0) for target in range(len(slides.classes))])
    return activity, [style.shorten_label(label) for label in slides.classes]
