"""The report of `mark1 reproduce`: one self-contained page."""

from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from mark1._utils.files import AnyPath, write_text
from mark1._utils.version import VERSION
from mark1.plotting import style
from mark1.plotting.themes import DASHES, ThemeName, parse_theme
from mark1.reports.report import embed_figure, load_template
from mark1.reproductions.findings import Plot
from mark1.reproductions.suite import Reproduction, format_totals

# One for each color, to repeat it in greyscale.
_MARKERS = "os^v"
_THEORY_DASHES = DASHES, (0, (4, 1.5, 1, 1.5)), (0, (1.5, 1.5)), (0, (8, 1.5))
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "simulated": {"markersize": 5, "linewidth": 1.2},
    "scattered": {"markersize": 4, "linestyle": ""},
    "theory": {"linewidth": 2},
    "expected": {"marker": "D", "markersize": 12, "linestyle": "", "markerfacecolor": "none", "markeredgewidth": 1.5},
}


def write_reproductions(reproductions: list[Reproduction], path: AnyPath, *, theme: ThemeName = "dark") -> None:
    figures = {
        reproduction.number: [
            embed_figure(_draw_plot(plot, theme), f"{plot.title}: {plot.y_label} by {plot.x_label}")
            for plot in reproduction.findings.plots
        ]
        for reproduction in reproductions
    }
    page = load_template("reproductions.html").render(
        reproductions=reproductions,
        figures=figures,
        totals=format_totals(reproductions),
        theme=parse_theme(theme),
        version=VERSION,
    )
    write_text(path, page)


def _draw_plot(plot: Plot, theme_name: ThemeName) -> Figure:
    ax = style.prepare_axes(None, (5.6, 4.6), theme=theme_name)
    theme = style.get_theme(ax)
    colors = theme.positive, theme.negative, theme.text, "#c060a0"  # the last suits both themes
    for series in plot.series:
        color = colors[series.color_index]
        options = _LINE_STYLES[series.kind].copy()
        if series.kind == "theory":
            options["linestyle"] = _THEORY_DASHES[series.color_index]
        elif series.kind != "expected":
            options["marker"] = _MARKERS[series.color_index]
        ax.plot(series.x, series.y, color=color, label=series.label, **options)
    if plot.log_x:
        ax.set_xscale("log")
        x_min, x_max = ax.get_xlim()
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x_max < 50 * x_min else (1,)))
        ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    style.set_titles(ax, plot.title, plot.x_label, plot.y_label)
    style.add_legend(ax, loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, frameon=False)
    return style.get_figure(ax)
