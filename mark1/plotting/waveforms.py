"""Figures of signals over simulated time: the raster of relays, and the timing of one presentation."""

import math
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.durations import serialize_duration
from mark1._utils.typing import Array
from mark1.experiments.replay import probe_presentations
from mark1.experiments.result import Result
from mark1.experiments.sources import SlideLike, Source, get_machine, get_slides, sample_stratified
from mark1.plotting import style
from mark1.plotting.figure_inputs import get_probe_samples, resolve_slide, sample_active_units
from mark1.plotting.fonts import measure_text_width, select_font
from mark1.plotting.formatting import LEVEL_EVENTS, format_subset
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import ThemeName
from mark1.plotting.time_axis import select_time_unit
from mark1.simulation.presentation import is_reading_timed
from mark1.simulation.probes import Probe
from mark1.stimuli.slides import Slides
from mark1.training.config import TrainingConfig
from mark1.training.scoring import Score

_MAX_RASTER_UNITS = 128
_MAX_RASTER_SLIDES = 12
_MAX_TIMED_RASTER_SLIDES = 4  # so that frames and oscillations are wide enough to see
_MAX_MARKS = 100
_RASTER_COLUMNS = 2000
_AVERAGED_COLUMNS = 1000  # fewer than the pixels, so that none is skipped
_MAX_METERS = 32
# The events and the line style of each kind of vertical line.
_MARKS: dict[str, tuple[tuple[str, ...], Literal["-", "--"]]] = {
    "shutter opens or closes": (LEVEL_EVENTS["shutter"], "-"),
    "frame changes": (("frame changes",), "--"),
}


def raster(
    source: Source, shown: Slides | Probe | None = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Plot when each of up to 128 relays is closed, over simulated time.

    On a larger board where most relays never switch, they are chosen from those that do.

    For moving slides or a board with loops, lines mark the shutter and the frames. A relay that switches too fast to
    resolve is shaded by the fraction of the time that it is closed.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    shown : Slides or Probe, optional
        Slides, of which up to 12 are presented to a copy of the machine (4 if they move or the board has loops), or a
        probe of "a_units". By default, the test slides of a result.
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
        If the slides are missing or do not fit the retina, or the probe is empty or recorded another signal.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> figure = mark1.figures.raster(machine, mark1.shapes())
    """
    machine = get_machine(source)
    slide_labels = {}
    marks = {}
    is_timed = machine.board.has_loops
    if isinstance(shown, Probe):
        times, relays = get_probe_samples(shown, "a_units")
        end = times[-1]
    else:
        slides = get_slides(source, shown)
        is_timed = is_reading_timed(machine.state, slides)
        max_count = _MAX_TIMED_RASTER_SLIDES if is_timed else _MAX_RASTER_SLIDES
        if len(slides) > max_count:
            slides = sample_stratified(slides, max_count)
        (probe, events), end = probe_presentations(machine, slides.pictures, ("a_units", "events"))
        end -= machine.seconds
        times = probe.times - machine.seconds
        relays = probe.values
        reading_times = _find_event_times(events, "operator reads") - machine.seconds
        labelled_times = zip(reading_times[::-1], slides.labels[::-1], strict=False)  # a full probe drops the earliest
        slide_labels = {time: label for time, label in list(labelled_times)[::-1] if time >= times[0]}
        if is_timed:
            marks = {name: _find_event_times(events, *names) - machine.seconds for name, (names, _) in _MARKS.items()}
    end = max(end, times[0] + 0.001)
    unit_name, unit_seconds = select_time_unit(end)
    if relays.shape[1] == machine.board.a_units:
        units, unit_note = sample_active_units(machine.board, relays, _MAX_RASTER_UNITS)
    else:  # the board has changed since the probe was attached
        units = np.arange(min(relays.shape[1], _MAX_RASTER_UNITS))
        unit_note = format_subset(len(units), relays.shape[1], "A-unit")
    if is_timed:
        pixels = _average_over_time(times, relays[:, units], np.linspace(times[0], end, _AVERAGED_COLUMNS + 1))
    else:
        pixels = relays[:, units][np.searchsorted(times, np.linspace(times[0], end, _RASTER_COLUMNS), "right") - 1]

    ax = style.prepare_axes(ax, (12, 6), theme=theme)
    colormap = style.get_theme(ax).sequential
    extent = (times[0] / unit_seconds, end / unit_seconds, len(units) - 0.5, -0.5)
    ax.imshow(pixels.T, colormap, vmin=0, vmax=1.5, extent=extent, aspect="auto", interpolation="nearest")
    tick_rows = range(0, len(units), math.ceil(len(units) / 8))
    ax.set_yticks(tick_rows, [f"A{number}" for number in machine.board.numbers[units[tick_rows]]])
    for name, mark_times in marks.items():
        _mark_times(ax, mark_times[mark_times >= times[0]] / unit_seconds, name)
    if ax.collections:
        style.add_legend_below(ax)
    if slide_labels:
        labels = [style.shorten_label(label, 10) for label in slide_labels.values()]
        _add_top_ticks(ax, [time / unit_seconds for time in slide_labels], labels)
    note = f"amber while closed; {unit_note}"
    style.set_titles(ax, "RELAYS OVER TIME", f"simulated {unit_name}", note=note)
    return fit_axes(ax)


def _find_event_times(events: Probe, *names: str) -> Array:
    return events.times[np.isin(events.values, names)]


def _average_over_time(times: Array, relays: Array, edges: Array) -> Array:
    """Return the fraction of each interval between `edges` in which each of (samples, units) `relays` is closed."""
    closed_times = np.zeros(relays.shape)  # from the first sample to each
    closed_times[1:] = (relays[:-1] * np.diff(times)[:, None]).cumsum(axis=0)
    latest = np.searchsorted(times, edges, "right") - 1
    totals = closed_times[latest] + relays[latest] * (edges - times[latest])[:, None]
    return np.diff(totals, axis=0) / np.diff(edges)[:, None]


def _mark_times(ax: Axes, positions: Array, name: str) -> None:
    """Draw vertical lines in the style of `_MARKS[name]`, unless they are so many that they would hide the plot."""
    if 0 < len(positions) <= _MAX_MARKS:
        _, linestyle = _MARKS[name]
        color = style.get_theme(ax).negative
        ax.vlines(positions, 0, 1, color, linestyle, label=name, linewidths=1, transform=ax.get_xaxis_transform())


def _add_top_ticks(ax: Axes, positions: list[float], labels: list[str]) -> None:
    top_axis = ax.secondary_xaxis("top")
    top_axis.spines[:].set_visible(False)
    top_axis.tick_params(colors=style.get_theme(ax).rule, labelcolor=style.get_label_color(ax))
    width, _ = style.get_axes_size(ax)
    font_size = min(12 * style.compute_scale(ax), 0.8 * width / len(labels) / max(1, *map(measure_text_width, labels)))
    top_axis.set_xticks(positions, labels, fontsize=font_size, parse_math=False, **select_font("".join(labels)))


def timing_diagram(
    source: Source, slide: SlideLike = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Plot the shutter, cells, relays, meters, lamps and motors during one presentation to a copy of the machine.

    If the slide has a label and the machine is trained, the copy is corrected as in training. A moving slide adds a
    row for its frames, and a board with loops a row that marks each change of a relay.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slide : Slides, array_like, PIL.Image.Image, Path, int or str, optional
        Slides (the first is shown), (rows, columns) cells, an image or its path, or a test slide's index or label.
        By default, a result's first test slide with a wrong lamp, so that the motors run.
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
        If the slide is missing, does not exist or does not fit the machine.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> figure = mark1.figures.timing_diagram(machine, mark1.shapes("circle"))
    """
    machine = get_machine(source)
    if slide is None and isinstance(source, Result):
        slide = _find_first_inexact_slide(source.test)
    picture, label = resolve_slide(source, slide)
    correction = None
    if machine.code and label is not None:
        config = source.scenario.training if isinstance(source, Result) else TrainingConfig.from_mapping({})
        correction = (int(machine.code.find_indices([label])[0]), config)
    timing = machine.model.timing
    signals = ("events", "cells", "a_units", "meters")
    (events, cells, relays, meters), end = probe_presentations(machine, picture[None], signals, correction)
    duration = max(1000 * (end - machine.seconds), 1)

    def get_milliseconds(probe: Probe) -> Array:
        return 1000 * (probe.times - machine.seconds)

    def compute_levels(signal: str) -> tuple[Array, Array]:
        rising_event, falling_event = LEVEL_EVENTS[signal]
        is_edge = np.isin(events.values, [rising_event, falling_event])
        return np.append(0, get_milliseconds(events)[is_edge]), np.append(0, events.values[is_edge] == rising_event)

    def compute_frame_numbers() -> tuple[Array, Array]:
        times = 1000 * (_find_event_times(events, "frame changes", *LEVEL_EVENTS["shutter"]) - machine.seconds)
        return np.append(0, times), np.append(np.arange(len(times)), 0)

    def compute_switch_counts() -> tuple[Array, Array]:
        """Return a spike at each change, since the number of closed relays can stay constant in an oscillation."""
        counts = np.append(0, np.diff(relays.values, axis=0).sum(axis=1))
        return get_milliseconds(relays).repeat(2), np.column_stack([counts, np.zeros_like(counts)]).ravel()

    cell_counts = cells.values.sum(axis=(1, 2))
    relay_counts = relays.values.sum(axis=1)
    lamp_counts = (meters.values > 0).sum(axis=1)
    waveforms = {
        "shutter\nopen": compute_levels("shutter"),
        **({f"frame\n1 to {len(picture):,}": compute_frame_numbers()} if picture.ndim == 3 else {}),
        f"cells on\nup to {cell_counts.max():,}": (get_milliseconds(cells), cell_counts),
        f"relays closed\nup to {relay_counts.max():,}": (get_milliseconds(relays), relay_counts),
        **({"relays\nswitching": compute_switch_counts()} if machine.board.has_loops else {}),
        f"meters\n±{abs(meters.values).max():,.1f} V": (get_milliseconds(meters), meters.values),
        f"lamps lit\nup to {lamp_counts.max()}": (get_milliseconds(meters), lamp_counts),
        "motors\nrunning": compute_levels("motors"),
    }

    ax = style.prepare_axes(ax, (12, 6), theme=theme)
    for row, (times, values) in enumerate(waveforms.values()):
        _draw_waveform(ax, -row, np.append(times, duration), np.concatenate([values, values[-1:]]))
    ax.set_yticks(-np.arange(len(waveforms)), list(waveforms))
    ax.set(xlim=(0, duration), ylim=(0.4 - len(waveforms), 0.6))
    for reading_time in get_milliseconds(events)[events.values == "operator reads"][:1]:
        reading_label = f"the operator reads, at {reading_time:,.0f} ms"
        ax.axvline(reading_time, color=style.get_theme(ax).text, linestyle=":", linewidth=1.8, label=reading_label)
    _mark_times(ax, get_milliseconds(events)[events.values == "frame changes"], "frame changes")
    style.add_legend_below(ax)
    style.add_grid(ax, axis="x")
    phases = {"exposure": timing.exposure, "pulse": timing.pulse, "gap": timing.gap}
    if picture.ndim == 3:
        phases["frame"] = timing.compute_frame_duration(len(picture))
    note = ", ".join(f"{name} {serialize_duration(microseconds)}" for name, microseconds in phases.items())
    if isinstance(source, Result) and source.scenario.training.is_rule_missing:
        note += "; not corrected, since files store no rule"
    if relays.dropped or events.dropped:
        note += "; the earliest changes are omitted"
    style.set_titles(ax, "ONE PRESENTATION", "simulated milliseconds from the slide change", note=note)
    return fit_axes(ax)


def _find_first_inexact_slide(test: Score) -> int:
    """Return the index of the first slide with a wrong lamp, or 0 if there is none."""
    expected_lamps = test.reading.code.lamps[test.targets]
    return int((test.reading.lamps != expected_lamps).any(axis=1).argmax())


def _draw_waveform(ax: Axes, center_y: float, times: Array, values: Array) -> None:
    """Draw (samples,) counts as a filled step plot, or (samples, R) volts as one line for each meter."""
    colors = style.get_theme(ax)
    normalized = values / (abs(values).max() or 1)
    if values.ndim == 1:
        baseline = center_y - 0.33
        y = baseline + 0.66 * normalized
        ax.fill_between(times, baseline, y, step="post", color=colors.positive, alpha=0.2, linewidth=0)
        ax.step(times, y, where="post", color=colors.positive, linewidth=2)
        return
    for meter in normalized.T[:_MAX_METERS]:
        peak = meter[abs(meter).argmax()]
        ax.step(
            times,
            center_y + 0.45 * meter,
            where="post",
            color=colors.positive if peak > 0 else colors.negative,
            linewidth=1.2,
        )
