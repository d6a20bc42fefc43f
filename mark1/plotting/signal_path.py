"""The signal path: from lit cells, through cords and closed relays, to the lamps."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.unit_edits import DISABLED_THRESHOLD
from mark1.experiments.sources import SlideLike, Source, get_machine
from mark1.facade.machine import Machine
from mark1.plotting.canvas import LINE_PITCH, Box, Canvas, layout_column
from mark1.plotting.cords import Cord, DelayGroups, RetinaColumn, draw_arrows, get_cord_range
from mark1.plotting.figure_inputs import resolve_slide
from mark1.plotting.formatting import format_count, format_signed, format_subset
from mark1.plotting.panel import MAX_R_UNITS, ReadingBox
from mark1.plotting.response import Response, compute_response, is_timed, list_active_cords, sense_cells
from mark1.plotting.themes import ThemeName
from mark1.stimuli.slides import Label

_MAX_INPUT_RELAYS = 3  # for each relay with cords from other A-units
_MAX_CLOSED_CANDIDATES = 4096
_MAX_OPEN_CANDIDATES = 200
_MAX_CORDS_PER_SIGN = 100


class _Layout(NamedTuple):
    max_relays: int
    min_open_relays: int
    top: float
    bottom: float
    retina_boxes: tuple[Box, Box]  # with delays, and without
    relay_left: float
    relay_right: float
    relay_height: float
    lamp_x: float


_FULL_LAYOUT = _Layout(10, 3, 12, 80, ((4, 12, 46, 65), (4, 23, 46, 46)), 63, 92, 5, 113)
_COMPACT_LAYOUT = _Layout(7, 2, 21, 101, ((2, 20, 46, 80), (2, 39, 42, 42)), 57, 111, 8.5, 138)


def signal_path(
    source: Source, slide: SlideLike = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Draw one slide's signal from the lit cells, through ten relays, to the lamps.

    The relays are the closed ones that contribute most to the meters, and at least three that stay open.
    With delayed cords, the retina is drawn once for each delay, as those cords deliver it at the reading.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slide : Slides, array_like, PIL.Image.Image, Path, int or str, optional
        Slides (the first is shown), (rows, columns) cells, an image or its path, or a test slide's index or label.
        By default, a result's first test slide.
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
        If the slide is missing, does not exist or is of another size than the retina.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> figure = mark1.figures.signal_path(result, "vertical")
    """
    machine = get_machine(source)
    board = machine.board
    picture, label = resolve_slide(source, slide)
    response = compute_response(machine, picture)
    relays = response.relays
    canvas = Canvas(ax, 92, theme)
    layout = _COMPACT_LAYOUT if canvas.is_compact else _FULL_LAYOUT
    retinas = _draw_retinas(canvas, layout, machine, picture, response.cells)

    units = _sort_by_input_position(board, _select_units(machine, response, layout))
    relay_y = layout_column(len(units), layout.top, layout.bottom, max_pitch=12)
    boxes = {}
    coupling_cords = []
    for unit, y in zip(units.tolist(), relay_y, strict=True):
        cords = list_active_cords(board, unit, response)
        retina_cords = [cord for cord in cords if cord.source < board.cells]
        _draw_retina_cords(canvas, retina_cords, retinas, (layout.relay_left, y), relays[unit])
        boxes[board.cells + unit] = _draw_relay(canvas, layout, machine, unit, y, cords, relays[unit])
        coupling_cords += [cord for cord in cords if cord.source >= board.cells]

    contributions = machine.state.get_volts(units) * relays[units, None]
    lamp_y = _draw_lamps(canvas, layout, response.meters[:MAX_R_UNITS], contributions[:, :MAX_R_UNITS], relay_y)
    lamp_points = {board.cells + board.a_units + lamp: (layout.lamp_x - 1.5, y - 1) for lamp, y in enumerate(lamp_y)}
    omitted_count = len(draw_arrows(canvas, board, coupling_cords, boxes, lamp_points))
    relay_note = f"{relays.sum():,} of {board.a_units:,} closed; {len(units)} shown"
    if canvas.is_compact:
        _add_compact_notes(canvas, machine, picture, label, relay_note)
        return canvas.figure

    canvas.add_heading(4, 5, "LIT CELLS")
    canvas.add_note(4, 8.5, _format_cell_note(machine, picture, response.cells), max_width=58)
    canvas.add_heading(layout.relay_left, 5, "RELAYS")
    canvas.add_note(layout.relay_left, 8.5, relay_note, max_width=46)
    canvas.add_heading(layout.lamp_x - 2.5, 5, "LAMPS")
    canvas.add_note(layout.lamp_x - 2.5, 8.5, format_subset(len(lamp_y), board.r_units, "R-unit"), max_width=45)
    canvas.add_heading(133, 5, "READING")
    ReadingBox(canvas, left=133, top=27, width=23).show_reading(machine, picture, label)

    canvas.add_sign_legend(
        4, 84.5, "excitatory cord, or positive potentiometer", "inhibitory cord, or negative potentiometer"
    )
    if omitted_count:
        canvas.add_note(4, 79, f"Not drawn: {format_count(omitted_count, 'lit cord')} from other relays.", max_width=56)
    footnote = "A relay closes when its lit cords, + less −, reach its threshold. "
    if board.has_loops:
        footnote += "This is the instant of the reading: relays and meters may still be changing."
    else:
        linked_count = int(board.links[relays].any(axis=1).sum())
        footnote += f"Each meter sums the potentiometers of {format_count(linked_count, 'closed relay')}."
    canvas.add_note(4, 88.3, footnote, max_width=152)
    return canvas.figure


def _add_compact_notes(canvas: Canvas, machine: Machine, picture: Array, label: Label | None, relay_note: str) -> None:
    predicted = machine.read(picture[None]).labels[0] if machine.code else None
    if predicted is None:
        canvas.add_compact_title("Undecided" if machine.code else "Untrained")
    elif label is None or str(predicted) == str(label):
        canvas.add_compact_title("Read as {}", predicted)
    else:
        canvas.add_compact_title("Read as {}; should be {}", predicted, label)
    canvas.add_heading(2, 14.5, "LIT CELLS")
    canvas.add_heading(_COMPACT_LAYOUT.relay_left, 14.5, "RELAYS")
    lamps = f"FIRST {MAX_R_UNITS} LAMPS" if machine.board.r_units > MAX_R_UNITS else "LAMPS"
    canvas.add_text(158, 14.5, lamps, ha="right", bold=True)
    canvas.add_sign_legend(2, 106, "excitatory, +", "inhibitory, −")
    canvas.add_footnotes(113.6, relay_note)


def _format_cell_note(machine: Machine, picture: Array, cells: Array) -> str:
    board = machine.board
    note = f"{cells.sum():,} of {board.cells:,}"
    if board.cord_delays[board.sources < board.cells].any():
        return "as they were one delay before the reading" if is_timed(machine, picture) else note
    return f"{note}; trail of {len(picture):,} frames" if picture.ndim == 3 else note


def _draw_retinas(canvas: Canvas, layout: _Layout, machine: Machine, picture: Array, cells: Array) -> RetinaColumn:
    board = machine.board
    groups = DelayGroups(board.cord_delays[board.sources < board.cells])
    retinas = RetinaColumn(canvas, board, groups, *layout.retina_boxes)
    if groups.has_delays:
        for centers, delay in zip(retinas.centers, groups.shortest.tolist(), strict=True):
            colors = np.where(sense_cells(machine, picture, delay), canvas.theme.neutral, canvas.theme.unlit)
            canvas.add_circles(centers, retinas.diameter, facecolors=colors)
    else:
        colors = canvas.paint_cells(picture, canvas.theme.neutral, canvas.theme.unlit, cells)
        canvas.add_circles(retinas.centers, retinas.diameter, facecolors=colors)
    return retinas


def _select_units(machine: Machine, response: Response, layout: _Layout) -> Array:
    """Return the indices of the A-units to draw, closed ones first."""
    board, relays = machine.board, response.relays
    candidates = np.flatnonzero(relays & board.links.any(axis=1))[:_MAX_CLOSED_CANDIDATES]
    magnitudes = abs(machine.state.get_volts(candidates)).sum(axis=1)
    ranked_units = []
    for unit in candidates[np.argsort(-magnitudes, kind="stable")][: layout.max_relays]:
        inputs = (cord.source - board.cells for cord in list_active_cords(board, unit, response))
        ranked_units += [unit, *[index for index in inputs if 0 <= index < board.a_units][:_MAX_INPUT_RELAYS]]
    ranked_units += np.flatnonzero(relays)[: layout.max_relays].tolist()
    # Behind a delayed cord, an input may have opened again.
    contributors = np.array(list(dict.fromkeys(ranked_units)), int)

    # The most informative open relays have lit excitatory cords, and stay open through inhibition.
    open_units = np.setdiff1d(np.flatnonzero(~relays)[:_MAX_OPEN_CANDIDATES], contributors)
    cord_ranges = (get_cord_range(board, unit) for unit in open_units)
    excitation = np.array([(board.signs[cords][response.read_cords(cords)] > 0).sum() for cords in cord_ranges])
    open_count = max(layout.min_open_relays, layout.max_relays - len(contributors))
    open_units = open_units[np.argsort(-excitation, kind="stable")][:open_count]
    return np.concatenate([contributors[: layout.max_relays - len(open_units)], open_units])


def _sort_by_input_position(board: Board, units: Array) -> Array:
    """Sort A-units by the mean index of their S-cells, so that few cords cross."""
    positions = []
    for unit in units:
        sources = board.sources[get_cord_range(board, unit)]
        positions.append(sources[sources < board.cells].sum() / max(1, len(sources)))
    return units[np.argsort(positions, kind="stable")]


def _draw_retina_cords(
    canvas: Canvas, cords: list[Cord], retinas: RetinaColumn, end: tuple[float, float], is_closed: bool
) -> None:
    for sign in (1, -1):
        color, linestyle = canvas.theme.get_sign_style(sign)
        centers = retinas.find_centers(cord for cord in cords if cord.sign == sign)[:_MAX_CORDS_PER_SIGN]
        segments = [[center, end] for center in centers]
        canvas.add_lines(
            segments,
            color,
            0.8 if canvas.is_compact else 1.2,
            linestyles=linestyle,
            alpha=0.85 if is_closed else 0.55,
            zorder=3,
        )
        canvas.add_circles(
            centers,
            retinas.diameter,
            facecolor=color,
            edgecolor=canvas.theme.surface,
            linewidth=0.5 * canvas.scale,
            zorder=4,
        )


def _draw_relay(
    canvas: Canvas, layout: _Layout, machine: Machine, unit: int, y: float, cords: list[Cord], is_closed: bool
) -> Box:
    """Draw a relay, and the comparison of its active `cords` with its threshold."""
    left, right, height = layout.relay_left, layout.relay_right, layout.relay_height
    number, threshold = machine.board.numbers[unit], machine.board.thresholds[unit]
    box = (left, y - height / 2, right - left, height)
    canvas.add_box(box, canvas.theme.positive if is_closed else canvas.theme.unlit)
    text_color = canvas.theme.surface if is_closed else canvas.theme.text
    excitation = sum(cord.sign > 0 for cord in cords)
    inhibition = len(cords) - excitation
    should_close = excitation - inhibition >= threshold
    comparison = f"{excitation} − {inhibition} {'≥' if should_close else '<'} {threshold}".replace("-", "−")
    if threshold == DISABLED_THRESHOLD:
        comparison = "knocked out"
    if should_close != is_closed:
        is_faulty = any(
            fault.kind.endswith("relays") and number in fault.parts for fault in machine.state.faults.active
        )
        comparison += ", fault" if is_faulty else ", lags"
    if canvas.is_compact:
        text = f"A{number}: {comparison.replace(' ', '')}"
        if not canvas.has_room(text, right - left):
            text = f"A{number}"
        canvas.add_text(left + 1, y, text, ha="left", color=text_color)
    else:
        canvas.add_text(left + 1, y, f"A{number}", max_width=10, ha="left", color=text_color, bold=True)
        canvas.add_text(right - 1, y, comparison, max_width=16, ha="right", color=text_color)
    return box


def _draw_lamps(canvas: Canvas, layout: _Layout, meters: Array, contributions: Array, relay_y: Array) -> Array:
    """Draw the lamps, and a line for each of the (relays, lamps) `contributions` in volts. Return the lamps' y."""
    lamp_y = layout_column(len(meters), layout.top, layout.bottom, max_pitch=9)
    pitch = min(9, (layout.bottom - layout.top) / len(meters))
    for sign in (-1, 1):
        color, linestyle = canvas.theme.get_sign_style(sign)
        mask = sign * contributions > 0
        if mask.any():
            segments = [
                [(layout.relay_right, relay_y[row]), (layout.lamp_x, lamp_y[lamp])] for row, lamp in np.argwhere(mask)
            ]
            weights = abs(contributions[mask]) / abs(contributions).max() * min(1, 8 / len(meters))
            alphas = 0.15 + 0.8 * weights
            canvas.add_lines(segments, color, 0.4 + 2 * weights, linestyles=linestyle, alpha=alphas, zorder=1)
    centers = np.column_stack([np.full(len(meters), layout.lamp_x), lamp_y])
    canvas.add_circles(
        centers, min(5, 0.85 * pitch), facecolors=canvas.get_lamp_colors(meters > 0), edgecolor=canvas.theme.faint
    )
    for lamp, (y, volts) in enumerate(zip(lamp_y, meters, strict=True)):
        if not canvas.is_compact:
            text = f"R{lamp}  {_format_meter(volts)} V"
            canvas.add_text(layout.lamp_x + 3.3, y, text, min(10, 3.6 * pitch), max_width=16, ha="left")
        elif lamp % math.ceil(LINE_PITCH / pitch) == 0:
            canvas.add_text(layout.lamp_x + 4, y, f"R{lamp}", ha="left")
    return lamp_y


def _format_meter(volts: float) -> str:
    if abs(volts) < 10:
        return format_signed(volts, 2)
    return format_signed(volts, 1 if abs(volts) < 100 else 0)
