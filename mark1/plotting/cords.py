"""Cords in diagrams: one retina for each delay, arrows between units, and weights traced back to the retina."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.plotting.canvas import LINE_PITCH, Box, Canvas
from mark1.plotting.fonts import measure_text_width
from mark1.plotting.formatting import format_delays

_MAX_DELAY_GROUPS = 4
_LABEL_FONT_SIZE = 9
_LABEL_HEIGHT = 2.4
_LABEL_POSITIONS = np.array([0.5, 0.3, 0.7, 0.15])  # fractions of an arrow's length, in order of preference


class Cord(NamedTuple):
    source: int  # as in `Board.sources`
    target: int  # numbered likewise, so `board.cells` more than the A-unit's index
    sign: int
    delay: int  # microseconds


def get_cord_range(board: Board, unit_index: int) -> slice:
    return slice(board.starts[unit_index], board.starts[unit_index + 1])


def list_cords(board: Board, unit_index: int, mask: Array | slice = slice(None)) -> list[Cord]:
    """List the cords into an A-unit, or those of them that `mask` selects."""
    cords = get_cord_range(board, unit_index)
    rows = np.column_stack([board.sources[cords], board.signs[cords], board.cord_delays[cords]])[mask]
    return [Cord(source, board.cells + int(unit_index), sign, delay) for source, sign, delay in rows.tolist()]


class DelayGroups:
    """The distinct delays of some cords in at most four ranges, the longest first, like the frames that they see."""

    def __init__(self, delays: Array) -> None:
        distinct = np.unique(delays) if delays.any() else np.zeros(1, int)
        ranges = np.array_split(distinct[::-1], min(len(distinct), _MAX_DELAY_GROUPS))
        self.shortest = np.array([values[-1] for values in ranges])
        self.names = [f"delay {format_delays(values)}" if values.any() else "no delay" for values in ranges]
        self.short_names = [("≥" if len(values) > 1 else "") + format_delays(values.min()) for values in ranges]
        self.has_delays = bool(distinct.any())

    def __len__(self) -> int:
        return len(self.names)

    def find_indices(self, delays: Array) -> Array:
        return np.searchsorted(-self.shortest, -delays)

    def sum_weights(self, board: Board, cord_weights: Array) -> Array:
        """Sum (cords,) weights over the cords of each S-cell, to (groups, cells)."""
        cords = np.flatnonzero((board.sources < board.cells) & (cord_weights != 0))
        bins = self.find_indices(board.cord_delays[cords]) * board.cells + board.sources[cords]
        return np.bincount(bins, cord_weights[cords], len(self) * board.cells).reshape(len(self), board.cells)


class RetinaColumn:
    """One retina for each group of delays, stacked in `box`. Without delays, one retina fills `single_box`."""

    def __init__(self, canvas: Canvas, board: Board, groups: DelayGroups, box: Box, single_box: Box) -> None:
        self._groups = groups
        boxes = [single_box]
        if groups.has_delays:
            left, top, width, height = box
            pitch = (height + 1) / len(groups)
            names, label_width, line_offset = groups.names, 14.0, 1.4
            if canvas.is_compact:
                names, line_offset = [f"delay {name}" for name in groups.short_names], LINE_PITCH / 2
                label_width = min(35, 7 * max(map(measure_text_width, ["delay", *groups.short_names])))
            side = min(pitch - 1, width - label_width)
            tops = top + pitch * np.arange(len(groups)) + (pitch - 1 - side) / 2
            boxes = [(left + label_width, retina_top, side, side) for retina_top in tops]
            for name, retina_top in zip(names, tops, strict=True):
                for offset, line in zip((-line_offset, line_offset), name.split(" ", 1), strict=True):
                    canvas.add_note(left, retina_top + side / 2 + offset, line, max_width=label_width)
        grids = [canvas.add_grid_box(retina_box, (board.rows, board.columns)) for retina_box in boxes]
        self.centers = np.array([centers for centers, _ in grids])  # (groups, cells, 2)
        self.diameter = grids[0][1]

    def find_centers(self, cords: Iterable[Cord]) -> Array:
        """Return the (cords, 2) points at which cords from S-cells start."""
        sources, _, _, delays = np.array(list(cords), int).reshape(-1, 4).T
        return self.centers[self._groups.find_indices(delays), sources]


def draw_arrows(
    canvas: Canvas,
    board: Board,
    cords: Iterable[Cord],
    unit_boxes: Mapping[int, Box],
    lamp_points: Mapping[int, tuple[float, float]],
) -> list[Cord]:
    """Draw A→A cords left of a column of A-units, and R→A cords to its right. Return those whose source is absent.

    The keys of both mappings are sources. An arrow is labelled with its delay where that covers no other label,
    except in a compact layout.
    """
    omitted = []
    delays_by_arrow = defaultdict(list)
    for cord in cords:
        if cord.source in unit_boxes or cord.source in lamp_points:
            delays_by_arrow[cord.source, cord.target, cord.sign].append(cord.delay)
        else:
            omitted.append(cord)
    labels: list[tuple[Array, float]] = []
    for (source, target, sign), delays in delays_by_arrow.items():
        left, top, width, height = unit_boxes[target]
        end_y = top + height / 2
        if source in lamp_points:
            start, end, curvature = lamp_points[source], (left + width, end_y - height / 4), 0.2
        elif source == target:
            start, end, curvature = (left, top), (left, top + height), 7 / height
        else:
            start_y = unit_boxes[source][1] + height / 2
            direction = np.sign(end_y - start_y)
            start, end = (left, start_y + direction), (left, end_y - direction)
            curvature = direction * min(0.9, 16 / abs(end_y - start_y))
            if board.has_loops and direction < 0:
                curvature -= 15 / abs(end[1] - start[1])  # clears the opposite cord and its label
        if sign < 0 and (source, target, 1) in delays_by_arrow:
            curvature *= 1.3
        canvas.add_arrow(start, end, curvature, sign)
        if any(delays) and not canvas.is_compact:
            _add_label(canvas, format_delays(delays), _trace_arc(start, end, curvature), sign, labels)
    return omitted


def _trace_arc(start: tuple[float, float], end: tuple[float, float], curvature: float) -> Array:
    """Return points at `_LABEL_POSITIONS` on matplotlib's "arc3", a quadratic Bézier curve; y points down."""
    dx, dy = chord = np.subtract(end, start)
    t = _LABEL_POSITIONS[:, None]
    return start + t * chord + 2 * t * (1 - t) * curvature * np.array([-dy, dx])


def _add_label(canvas: Canvas, text: str, points: Array, sign: int, labels: list[tuple[Array, float]]) -> None:
    """Add `text` left of the first free one of `points`, if any, and append its center and width to `labels`."""
    width = 1.7 * measure_text_width(text) + 0.8
    for point in points - (width / 2 + 0.3, 0):
        if not any((abs(point - center) < ((width + other) / 2, _LABEL_HEIGHT)).all() for center, other in labels):
            bbox = {"facecolor": canvas.theme.background, "edgecolor": "none", "pad": canvas.scale}
            canvas.add_text(
                point[0], point[1], text, _LABEL_FONT_SIZE, color=canvas.theme.get_sign_style(sign)[0], bbox=bbox
            )
            labels.append((point, width))
            return


def trace_weights(board: Board, unit_weights: Array) -> Array:
    """Return each cord's weight in a linear approximation of the sum of (A,) `unit_weights` over closed relays.

    A cord has its sign × its target's weight. An A→A cord passes that on to its source, divided by the threshold of
    its target; cords on loops and from lamps pass nothing on.
    """
    weights, targets = unit_weights.astype(float), board.targets
    is_between_units = board.sources >= board.cells
    is_between_units[board.loop_cords] = False
    between_units = np.flatnonzero(is_between_units)
    target_layers = board.layers[targets[between_units]]
    for layer in range(board.depth, 1, -1):
        cords = between_units[target_layers == layer]
        shares = board.signs[cords] * weights[targets[cords]] / np.maximum(1, board.thresholds[targets[cords]])
        weights += np.bincount(board.sources[cords] - board.cells, shares, board.a_units)
    return weights[targets] * board.signs


def is_pooled(board: Board) -> bool:
    """Return whether the A-units with potentiometers see the retina only through other A-units."""
    return board.depth > 1 and not board.links[np.unique(board.targets[board.sources < board.cells])].any()


def list_omissions(board: Board) -> list[str]:
    """List what a map of `trace_weights` on the retina ignores, besides thresholds."""
    omissions = ["loops"] if board.has_loops else []
    if board.has_delays and board.depth > 1 and board.cord_delays[board.sources >= board.cells].any():
        omissions.append("delays between A-units")
    return omissions
