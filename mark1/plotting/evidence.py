"""The parts of the figures that weigh one class against another: maps of evidence, and rows of A-units."""

from collections.abc import Callable, Sequence

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.explanation.units import rank_units
from mark1.plotting.canvas import Box, Canvas, layout_boxes
from mark1.plotting.cords import get_cord_range
from mark1.plotting.formatting import format_count

HEIGHT = 90  # of the canvas, for a ratio of 16:9
SIGNS = 1, -1  # of the evidence for the first class, and for the second
COMPACT_BOXES: list[Box] = [(left, 19, 50, 50) for left in (2, 55, 108)]
MAX_NAME_LENGTH = 14
_MAX_FRAMES = 4
_MAX_UNITS = 4  # for each class
_MAX_DOTS = 1000  # in one map; more would cover it
_MIN_DIAMETER = 0.7  # of a cord's marker and of the largest dot, on a large retina


def add_title(canvas: Canvas, title: str, subtitle: str) -> None:
    canvas.add_text(4, 4.6, title, 17, 152, ha="left", bold=True)
    canvas.add_note(4, 9, subtitle, max_width=152)


def add_panel_heading(canvas: Canvas, x: float, y: float, text: str, max_width: float, sign: int = 0) -> None:
    """Add a heading, in the color of the class with this `sign` if it is not 0."""
    color = canvas.theme.get_sign_style(sign)[0] if sign else canvas.theme.text
    canvas.add_text(x, y, text, 12, max_width, ha="left", bold=True, color=color)


def add_omitted_map(canvas: Canvas, reason: str) -> None:
    """Fill the area of the two maps with the `reason` for their absence."""
    canvas.add_box((36, 17.5, 62, 30))
    canvas.add_text(67, 30.5, "No evidence map:", max_width=58)
    canvas.add_note(67, 34.5, reason, "center", 58)


def draw_compact_maps(
    canvas: Canvas, boxes: list[Box], names: list[str], pictures: Sequence[Array], volts: Array | None
) -> None:
    """Draw the evidence for each of two classes in its box, under its name."""
    for box, name, sign, picture in zip(boxes, names, SIGNS, pictures, strict=True):
        left, top, width, height = box
        heading = f"For {name}" if canvas.has_room(f"For {name}", width + 3, bold=True) else name
        add_panel_heading(canvas, left, top - 4.5, heading, width + 3, sign)
        if volts is None:
            canvas.add_box(box)
            canvas.add_note(left + width / 2, top + height / 2, "no map", "center")
        else:
            draw_evidence(canvas, box, picture, volts, sign)


def format_volts(volts: float, digits: int = 3) -> str:
    """Format at least this many significant `digits`, without an exponent."""
    digits = max(digits, len(str(int(abs(volts)))))
    return f"{np.format_float_positional(volts + 0.0, digits, fractional=False, trim='-')} V".replace("-", "−")


def add_picture(canvas: Canvas, box: Box, picture: Array, color: str) -> tuple[Array, float]:
    """Add a ([frames,] rows, columns) picture, and return the (cells, 2) centers of its cells and their pitch.

    Booleans are drawn as a trail of frames, and fractions as the maximum over the frames.
    """
    rows, columns = picture.shape[-2:]
    if picture.dtype == bool:
        colors = canvas.paint_cells(picture, color, canvas.theme.surface)
    else:
        colors = canvas.paint_cells(np.ones((rows, columns), bool), color, color)
        colors[:, 3] = picture.reshape(-1, rows * columns).max(axis=0)
    left, right, _, top = canvas.add_image(box, colors.reshape(rows, columns, 4)).get_extent()
    pitch = (right - left) / columns
    return (left, top) + (np.argwhere(np.ones((rows, columns)))[:, ::-1] + 0.5) * pitch, pitch


def add_dots(canvas: Canvas, centers: Array, diameters: Array | float, color: str, is_filled: bool = True) -> None:
    """Add discs or rings. Unlike `Canvas.add_circles`, each may have its own diameter."""
    if not len(centers):
        return
    line_width = 0 if is_filled else min(1.2, 0.9 * float(np.max(diameters))) * canvas.scale
    dots = canvas.add_circles(
        centers, 1, facecolors=color if is_filled else "none", edgecolors=color, linewidths=line_width, zorder=3
    )
    dots.set_widths(diameters)
    dots.set_heights(diameters)


def _select_frames(picture: Array, volts: Array, max_count: int) -> list[int]:
    """Return the ascending indices of the frames with the most `volts`. Those with a lit cell take precedence."""
    totals, is_lit = np.atleast_1d(abs(volts).sum(axis=(-2, -1)), picture.any(axis=(-2, -1)))
    frames = np.lexsort((-totals, ~is_lit))
    return sorted(frames[totals[frames] > 0][:max_count].tolist()) or [len(totals) - 1]


def draw_evidence(
    canvas: Canvas, box: Box, picture: Array, volts: Array, sign: int, is_circled: Array | None = None
) -> None:
    """Draw a dot on each cell of `picture` whose `volts` have this `sign`, with an area in proportion to them.

    The arrays are ([frames,] rows, columns). A moving picture has a map for each of up to four frames, or
    for one in a compact layout.
    """
    theme, boxes = canvas.theme, [box]
    if canvas.is_compact:
        frames = _select_frames(picture, np.maximum(sign * volts, 0), 1)
    else:
        frames = _select_frames(picture, volts, _MAX_FRAMES)
    left, top, width, _ = box
    if len(frames) > 1:
        side = width / 2 - 2.4
        origins = ((left + 1.2 + index % 2 * width / 2, top + 2.4 + index // 2 * width / 2) for index in range(4))
        boxes = [(x, y, side, side) for x, y in origins]
    for frame, frame_box in zip(frames, boxes, strict=False):
        index = np.s_[frame] if picture.ndim == 3 else np.s_[...]
        centers, pitch = add_picture(canvas, frame_box, picture[index], theme.unlit)
        fractions = np.maximum(sign * volts[index].ravel(), 0) / (abs(volts).max() or 1)
        cells = np.intersect1d(np.flatnonzero(fractions), np.argsort(-fractions)[:_MAX_DOTS])
        diameters = max(pitch, _MIN_DIAMETER) * np.sqrt(fractions[cells])
        add_dots(canvas, centers[cells], diameters, theme.get_sign_style(sign)[0])
        x, y, side, _ = frame_box
        if np.count_nonzero(fractions) > _MAX_DOTS:
            text, inset = (f"top {_MAX_DOTS:,}", 4.5) if canvas.is_compact else (f"the strongest {_MAX_DOTS:,}", 1.5)
            note = canvas.add_text(x + side / 2, y + side - inset, text, 9, side - 2)
            note.set_bbox({"facecolor": theme.surface, "linewidth": 0, "pad": canvas.scale})
        if is_circled is not None:
            add_dots(canvas, centers[is_circled[index].ravel()], pitch, theme.faint, is_filled=False)
        if picture.ndim == 3:
            text = f"frame {frame + 1} of {len(picture)}"
            offset = side + 4.5 if canvas.is_compact else -1.1 if len(frames) > 1 else 1.5
            canvas.add_text(x + side / 2, y + offset, text, 9, side, color=theme.faint)


def draw_unit_rows(
    canvas: Canvas,
    board: Board,
    headings: Sequence[str],
    volts: Sequence[Array],
    activities: Sequence[Array],
    pictures: Sequence[Array],
    describe_unit: Callable[[int], str],
) -> None:
    """Draw the cords of the A-units with the most `volts` for each of two classes, over a picture for that class.

    `volts` and `activities` hold an (A,) array for each class. `describe_unit` gives a caption from a unit's index.
    """
    theme, has_indirect_unit = canvas.theme, False
    for side, sign in enumerate(SIGNS):
        left, units = 4 + 79 * side, rank_units(volts[side])
        add_panel_heading(canvas, left, 58.5, headings[side], 42, sign)
        total = f"{format_count(len(units), 'unit')}, {format_volts(volts[side].sum())} in all"
        canvas.add_note(left + 73, 58.5, total if len(units) else "none", "right", max_width=31)
        for unit, box in zip(units, layout_boxes(_MAX_UNITS, _MAX_UNITS, left, 61, 73, 0), strict=False):
            centers, pitch = add_picture(canvas, box, pictures[side], theme.muted)
            detector = _find_detector(board, unit, activities[side])
            has_indirect_unit |= detector != unit
            cords = get_cord_range(board, detector)
            weights = np.bincount(board.sources[cords], board.signs[cords], board.cells)[: board.cells]
            diameter = np.clip(1.15 * pitch, _MIN_DIAMETER, 3)
            add_dots(canvas, centers[weights > 0], diameter, theme.get_sign_style(sign)[0])
            add_dots(canvas, centers[weights < 0], diameter, theme.text, is_filled=False)
            x, y, width, height = box
            title = f"A{board.numbers[unit]}: {format_volts(volts[side][unit])}"
            canvas.add_text(x + width / 2, y + height + 2, title, max_width=width + 1)
            details = [describe_unit(unit), "" if detector == unit else f"via A{board.numbers[detector]}"]
            canvas.add_note(x + width / 2, y + height + 4.8, ", ".join(filter(None, details)), "center", width)
    legend = "● excitatory cord    ○ inhibitory cord"
    if board.has_delays:
        legend += "    (of any delay)"
    if has_indirect_unit:
        legend += "    via: the cords of its most active input"
    canvas.add_note(4, 87, legend, max_width=92)


def _find_detector(board: Board, unit: int, activity: Array) -> int:
    """Return `unit` if it has cords from S-cells, and otherwise follow the most active excitatory inputs to one."""
    for _ in range(board.depth):
        cords = get_cord_range(board, unit)
        sources = board.sources[cords] - board.cells
        inputs = sources[(board.signs[cords] > 0) & (sources < board.a_units) & (sources != unit)]
        if (sources < 0).any() or not len(inputs):
            break
        unit = int(inputs[activity[inputs].argmax()])
    return unit
