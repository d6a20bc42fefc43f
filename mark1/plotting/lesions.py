"""The figure of accuracy against A-units removed."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.errors import check_type
from mark1.experiments.lesions import LesionCurve, score_lesions
from mark1.experiments.result import Result
from mark1.plotting import style
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import DASHES, ThemeName


def lesion_curve(source: Result | LesionCurve, *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Plot the accuracy as A-units are removed: least important first, at random, and most important first.

    A band shows the range of the random orders.

    Parameters
    ----------
    source : Result or LesionCurve
        What `run` or `score_lesions` returns.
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
        If `source` has another type.

    Examples
    --------
    >>> import mark1
    >>> figure = mark1.figures.lesion_curve(mark1.score_lesions(mark1.run("bars"), shares=[0, 0.5, 0.9]))
    """
    curve = score_lesions(source) if isinstance(source, Result) else source
    check_type(curve, LesionCurve, "pass what mark1.run or mark1.score_lesions returns")
    ax = style.prepare_axes(ax, (10, 5.6), theme=theme)
    colors = style.get_theme(ax)
    repeats = curve.random_accuracies
    ax.fill_between(curve.shares, repeats.min(axis=0), repeats.max(axis=0), color=colors.text, alpha=0.15, linewidth=0)
    for order, label, color, linestyle, marker in (
        ("least-important", "least important first", colors.positive, "-", "^"),
        ("random", f"at random (mean of {len(repeats):,})" if len(repeats) > 1 else "at random", colors.text, ":", "o"),
        ("most-important", "most important first", colors.negative, DASHES, "v"),
    ):
        accuracy = curve.accuracy[order]
        ax.plot(curve.shares, accuracy, color=color, linestyle=linestyle, marker=marker, linewidth=2.4, label=label)
    ax.set_ylim(-0.02, 1.04)
    ax.xaxis.set_major_formatter(style.create_percent_formatter())
    ax.yaxis.set_major_formatter(style.create_percent_formatter())
    style.add_grid(ax)
    caveats = [f"test slides: {curve.qualifier}"] if curve.qualifier else []
    caveats += ["importance measured on the test slides"] if curve.is_ranked_on_test else []
    x_label = "\n".join([f"A-units removed, of {len(curve.units['random']):,}", *caveats])
    style.set_titles(ax, "LESIONS", x_label, "accuracy", note=f"{curve.count:,} test slides")
    style.add_legend(ax, loc="best")
    return fit_axes(ax)
