"""The figure of the potentiometers during training."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.experiments.replay import Replay
from mark1.experiments.result import Result
from mark1.experiments.sources import Source, get_machine
from mark1.facade.machine import Machine
from mark1.plotting import style
from mark1.plotting.figure_inputs import get_probe_samples
from mark1.plotting.formatting import format_signed, format_subset
from mark1.plotting.layout import fit_axes
from mark1.plotting.themes import DASHES, ThemeName
from mark1.plotting.time_axis import select_time_unit
from mark1.simulation.probes import Probe

_MAX_POTENTIOMETERS = 48
_REPLAY_SAMPLES = 200


def potentiometer_history(
    source: Source, probe: Probe | None = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Plot up to 48 potentiometers during training, in volts, with the end stops.

    They are evenly spaced in rank, from the one that ends lowest to the one that ends highest.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    probe : Probe, optional
        The machine's probe of "potentiometers". Without it, `source` must be a result, whose training is replayed.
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
        If the probe is missing, empty or of another signal or board, or the replay does not reproduce the machine.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> probe = machine.probe("potentiometers", every="1s")
    >>> _ = mark1.train(machine, mark1.shapes(), epochs=2)
    >>> figure = mark1.figures.potentiometer_history(machine, probe)
    """
    machine = get_machine(source)
    if probe is not None:
        times, volts = _read_history(machine, probe)
    elif isinstance(source, Result):
        times, volts = _replay_history(source)
    else:
        raise InputError(
            '`source` is a Machine, which stores no history; pass its probe("potentiometers", every="1min") too, '
            "or pass what mark1.run returns"
        )
    ax = style.prepare_axes(ax, (12, 5), theme=theme)
    colors = style.get_theme(ax)
    unit_name, unit_seconds = select_time_unit(times[-1])
    lines = [np.column_stack([times / unit_seconds, history]) for history in volts.T]
    line_colors = np.select([volts[-1] > 0, volts[-1] < 0], [colors.positive, colors.negative], colors.faint)
    ax.add_collection(LineCollection(lines, colors=line_colors, linewidths=1.2, alpha=0.8))
    _draw_end_stops(ax, machine.model.hardware.end_stop, abs(volts).max())
    ax.set_xlim(times[0] / unit_seconds, max(times[-1], times[0] + 0.001) / unit_seconds)
    ax.yaxis.set_major_locator(MaxNLocator(7, symmetric=True, steps=[1, 2, 5, 10]))
    style.add_grid(ax)
    subset = format_subset(len(lines), int(machine.board.links.sum()), "potentiometer", prefix="")
    note = f"{subset}; {machine.state.count_saturated_potentiometers():,} at a stop"
    style.set_titles(ax, "POTENTIOMETERS OVER TIME", f"simulated {unit_name}", "volts", note)
    return fit_axes(ax)


def _draw_end_stops(ax: Axes, end_stop: float, max_volts: float) -> None:
    """Set the y limits and label the end stops, which are left off the scale if they are far beyond `max_volts`."""
    colors = style.get_theme(ax)
    scale = style.compute_scale(ax)
    is_visible = max_volts == 0 or max_volts > end_stop / 2.5
    limit = end_stop if is_visible else 1.08 * max_volts
    for sign, arrow in ((1, "↑"), (-1, "↓")):
        text = f"end stop, {format_signed(sign * end_stop, 3).rstrip('0').rstrip('.')} V"
        if is_visible:
            y = sign * end_stop
            ax.axhline(y, color=colors.text, linestyle=DASHES, linewidth=1.5)
            ax.axhspan(y, 2 * y, facecolor=colors.background, edgecolor=colors.rule, hatch="//", linewidth=0)
        else:
            text = f"{arrow} {text}, is off the scale"
        bbox = {"facecolor": colors.background, "edgecolor": colors.rule, "pad": 3 * scale}
        transform = ax.get_yaxis_transform()
        style.add_text(ax, 0.012, sign * 1.11 * limit, text, 11 * scale, ha="left", transform=transform, bbox=bbox)
    ax.set_ylim(-1.22 * limit, 1.22 * limit)


def _select_potentiometers(machine: Machine, final_volts: Array) -> tuple[Array, ...]:
    """Return the A-unit and R-unit indices of the potentiometers to plot."""
    linked = np.flatnonzero(machine.board.links)
    order = linked[np.argsort(final_volts.ravel()[linked])]
    ranks = np.unique(np.linspace(0, len(order) - 1, _MAX_POTENTIOMETERS).round().astype(int))
    return np.unravel_index(order[ranks], final_volts.shape)


def _read_history(machine: Machine, probe: Probe) -> tuple[Array, Array]:
    """Return (samples,) seconds and (samples, potentiometers) volts from a probe."""
    times, volts = get_probe_samples(probe, "potentiometers")
    if volts.shape[1:] != machine.board.links.shape:
        raise InputError(
            f"`probe` must have samples of shape {machine.board.links.shape}, got {volts.shape[1:]}; "
            "pass the machine that it recorded"
        )
    a_units, r_units = _select_potentiometers(machine, volts[-1])
    return times, volts[:, a_units, r_units]


def _replay_history(result: Result) -> tuple[Array, Array]:
    """Return (samples,) seconds and (samples, potentiometers) volts from a replay of the training."""
    replay = Replay(result)
    a_units, r_units = _select_potentiometers(result.machine, result.machine.potentiometers)
    numbers = result.machine.board.numbers[a_units]
    timestamps = np.linspace(0, replay.end, _REPLAY_SAMPLES).round()
    volts = np.zeros((len(timestamps), len(a_units)))
    for row, timestamp in enumerate(timestamps):
        replay.run_until(timestamp)
        current_numbers = replay.machine.board.numbers  # an event may add or remove A-units
        indices = np.minimum(np.searchsorted(current_numbers, numbers), len(current_numbers) - 1)
        is_present = current_numbers[indices] == numbers
        volts[row] = np.where(is_present, replay.machine.state.get_volts((indices, r_units)), 0)
    replay.run_to_end()
    return timestamps / SECOND, volts
