"""The patchboard, drawn with networkx."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.graph import as_board
from mark1.board.unit_edits import DISABLED_THRESHOLD
from mark1.experiments.result import Result
from mark1.experiments.sources import Source, get_machine
from mark1.facade.machine import Machine
from mark1.plotting.canvas import LINE_PITCH, Box, Canvas, layout_column
from mark1.plotting.cords import Cord, DelayGroups, RetinaColumn, draw_arrows, get_cord_range, list_cords
from mark1.plotting.figure_inputs import find_unit_index
from mark1.plotting.formatting import format_count, format_source, format_subset, list_wiring_features
from mark1.plotting.panel import MAX_R_UNITS
from mark1.plotting.themes import ThemeName

_DEFAULT_UNIT_COUNT = 12
_MAX_UNITS = 32
_MAX_CORDS_PER_UNIT = 200


class _Layout(NamedTuple):
    retina_box: Box  # whose top and height are also those of the units' columns
    a_unit_column: tuple[float, float]  # x and width
    r_unit_column: tuple[float, float]


_FULL_LAYOUT = _Layout((4, 12, 70, 70), (100, 17), (146, 9))
_COMPACT_LAYOUT = _Layout((2, 11, 64, 96), (84, 40), (143, 15))


def patchboard(
    source: "Source | nx.DiGraph | Board",
    units: Iterable[int | str] | None = None,
    *,
    ax: Axes | None = None,
    theme: ThemeName | None = None,
) -> Figure:
    """Draw the cords of some A-units, from the retina, each other and the lamps, and their links to the R-units.

    With delayed cords, the retina is drawn once for each delay, or for each of four ranges of them.

    Parameters
    ----------
    source : Result, Machine or networkx.DiGraph
        What `run` returns, a machine, or a board.
    units : iterable of int or str, optional
        The numbers or names of 1 to 32 A-units; by default, the first 12, or 12 that feed each other.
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
        If the graph is not a valid board, or `units` has too few, too many or unknown A-units.

    Examples
    --------
    >>> import mark1
    >>> figure = mark1.figures.patchboard(mark1.random_board(a_units=32), ["A3", "A17"])
    """
    board = get_machine(source).board if isinstance(source, Result | Machine) else as_board(source)
    unit_indices = _find_unit_indices(board, units)
    cords_by_unit = [list_cords(board, unit) for unit in unit_indices]
    retina_cords_by_unit = [[cord for cord in cords if cord.source < board.cells] for cords in cords_by_unit]
    retina_cords = [cord for cords in retina_cords_by_unit for cord in cords[:_MAX_CORDS_PER_UNIT]]
    coupling_cords = [cord for cords in cords_by_unit for cord in cords if cord.source >= board.cells]
    canvas = Canvas(ax, 90, theme)
    groups = DelayGroups(np.array([cord.delay for cord in retina_cords]))
    layout = _COMPACT_LAYOUT if canvas.is_compact else _FULL_LAYOUT
    left, top, width, height = layout.retina_box
    retinas = RetinaColumn(canvas, board, groups, layout.retina_box, (left, top + (height - width) / 2, width, width))
    canvas.add_circles(retinas.centers, retinas.diameter, facecolor=canvas.theme.unlit)

    # Nodes are numbered as in `board.sources`.
    a_nodes = sorted(
        (board.cells + unit_indices).tolist(), key=lambda node: _compute_mean_y(retina_cords, node, retinas)
    )
    r_nodes = range(board.cells + board.a_units, board.source_count)[:MAX_R_UNITS]
    a_labels = {node: _format_a_unit(board, node - board.cells) for node in a_nodes}
    a_boxes = _draw_nodes(canvas, layout, a_labels, *layout.a_unit_column)
    r_boxes = _draw_nodes(canvas, layout, {node: format_source(board, node) for node in r_nodes}, *layout.r_unit_column)

    _draw_links(canvas, board, a_boxes, r_boxes)
    _draw_retina_cords(canvas, retina_cords, retinas, a_boxes)
    lamp_points = {node: (left, top + height / 4) for node, (left, top, _, height) in r_boxes.items()}
    omitted = draw_arrows(canvas, board, coupling_cords, a_boxes, lamp_points)
    if canvas.is_compact:
        canvas.add_compact_title(f"Cords of {format_subset(len(unit_indices), board.a_units, 'A-unit', prefix='')}")
        canvas.add_sign_legend(2, 113.6, "excitatory", "inhibitory")
        if len(r_nodes) < board.r_units:
            canvas.add_note(158, 113.6, f"{len(r_nodes)} of {board.r_units}", "right")
        return canvas.figure
    is_truncated = max(map(len, retina_cords_by_unit)) > _MAX_CORDS_PER_UNIT
    _add_notes(canvas, board, unit_indices, len(r_nodes), len(omitted), is_truncated)
    return canvas.figure


def _find_unit_indices(board: Board, units: Iterable[int | str] | None) -> Array:
    if units is None:
        return _select_default_units(board)
    is_single = isinstance(units, str) or not isinstance(units, Iterable)
    unit_list = [units] if is_single else list(units)
    if not 0 < len(unit_list) <= _MAX_UNITS:
        raise InputError(f"`units` must list 1 to {_MAX_UNITS} A-units, got {len(unit_list):,}")
    return np.unique([find_unit_index(board, unit) for unit in unit_list])


def _select_default_units(board: Board) -> Array:
    """Search breadth first against the cords, from an A-unit on a loop or else in the deepest layer."""
    units = [int(board.targets[board.loop_cords[0]] if board.has_loops else board.layers.argmax())]
    cord_counts = np.diff(board.starts)
    for unit in units:
        inputs = board.sources[get_cord_range(board, unit)] - board.cells
        inputs = np.setdiff1d(inputs[(inputs >= 0) & (inputs < board.a_units)], units)
        inputs = inputs[cord_counts[inputs] <= _MAX_CORDS_PER_UNIT]  # more would hide the others
        count = min(len(inputs), _DEFAULT_UNIT_COUNT - len(units))
        units += inputs[np.linspace(0, len(inputs) - 1, count, dtype=int)].tolist()
    first_units = range(min(board.a_units, _DEFAULT_UNIT_COUNT))
    return np.sort(list(dict.fromkeys([*units, *first_units]))[:_DEFAULT_UNIT_COUNT])


def _compute_mean_y(retina_cords: list[Cord], node: int, retinas: RetinaColumn) -> float:
    """Return the mean y of an A-unit's S-cells. Sorting by it reduces crossings."""
    centers = np.unique(retinas.find_centers(cord for cord in retina_cords if cord.target == node), axis=0)
    return float(centers[:, 1].mean()) if len(centers) else 0.0


def _format_a_unit(board: Board, unit_index: int) -> str:
    threshold = board.thresholds[unit_index]
    condition = "knocked out" if threshold == DISABLED_THRESHOLD else f"≥ {threshold}".replace("-", "−")
    return f"A{board.numbers[unit_index]} {condition}"


def _draw_nodes(canvas: Canvas, layout: _Layout, labels: dict[int, str], x: float, width: float) -> dict[int, Box]:
    """Draw a column of boxes. If a compact layout has no room for every label, they merge and only some have one."""
    _, top, _, column_height = layout.retina_box
    pitch = column_height / max(1, len(labels))
    height = min(LINE_PITCH if canvas.is_compact else 4.6, 0.88 * pitch)
    stride = math.ceil(LINE_PITCH / pitch) if canvas.is_compact else 1
    boxes = {}
    ys = layout_column(len(labels), top, top + column_height, max_pitch=12)
    for index, ((node, label), y) in enumerate(zip(labels.items(), ys, strict=True)):
        boxes[node] = (x - 0.5, y - height / 2, width, height)
        if stride == 1:
            canvas.add_box(boxes[node], canvas.theme.plate, zorder=4)
        if index % stride == stride // 2:
            text = label if not canvas.is_compact or canvas.has_room(label, width - 1) else label.split()[0]
            canvas.add_text(x + width / 2 - 0.5, y, text, min(11, 4 * height), width - 1, color=canvas.theme.ink)
    if stride > 1:
        canvas.add_box((x - 0.5, top - 1.5, width, column_height + 3), canvas.theme.plate, zorder=4)
    return boxes


def _get_terminal(box: Box, is_output: bool = False) -> tuple[float, float]:
    """Return the point just inside a node's left or right edge where its lines end."""
    left, top, width, height = box
    return left + (width - 0.5 if is_output else 0.5), top + height / 2


def _draw_links(canvas: Canvas, board: Board, a_boxes: dict[int, Box], r_boxes: dict[int, Box]) -> None:
    positions = {node: _get_terminal(box, node in a_boxes) for node, box in (a_boxes | r_boxes).items()}
    edges = [
        (a_node, r_node)
        for a_node in sorted(a_boxes)
        for r_node, is_linked in zip(r_boxes, board.links[a_node - board.cells], strict=False)
        if is_linked
    ]
    _draw_straight_edges(canvas, positions, edges, canvas.theme.faint, "-", 0.7)


def _draw_retina_cords(canvas: Canvas, cords: list[Cord], retinas: RetinaColumn, a_boxes: dict[int, Box]) -> None:
    terminals = {node: _get_terminal(box) for node, box in a_boxes.items()}
    for sign in (-1, 1):
        color, linestyle = canvas.theme.get_sign_style(sign)
        signed_cords = [cord for cord in cords if cord.sign == sign]
        centers = retinas.find_centers(signed_cords)
        positions = terminals | dict(zip(signed_cords, centers, strict=True))
        _draw_straight_edges(canvas, positions, [(cord, cord.target) for cord in signed_cords], color, linestyle, 1.1)
        canvas.add_circles(centers, retinas.diameter, facecolor=color, zorder=3.5)


def _draw_straight_edges(
    canvas: Canvas, positions: dict[Any, Any], edges: list[tuple[Any, int]], color: str, linestyle: object, width: float
) -> None:
    if edges:
        width *= 0.6 if canvas.is_compact else 1
        properties = {"edge_color": color, "style": linestyle, "width": width * canvas.scale, "alpha": 0.7}
        lines = nx.draw_networkx_edges(nx.DiGraph(edges), positions, edges, ax=canvas.ax, arrows=False, **properties)
        canvas.track_artist(lines).set_zorder(3)


def _add_notes(
    canvas: Canvas, board: Board, unit_indices: Array, r_unit_count: int, omitted_count: int, is_truncated: bool
) -> None:
    canvas.add_heading(4, 5, "PATCHBOARD")
    cord_notes = [f"{format_count(len(board.sources), 'cord')} in all", *list_wiring_features(board)]
    canvas.add_note(4, 8.5, f"{board.rows}×{board.columns} S-cells; {', '.join(cord_notes)}", max_width=79)
    if omitted_count:
        canvas.add_note(156, 5, f"Not drawn: {format_count(omitted_count, 'cord')} from other units.", "right")
    a_unit_note = format_subset(len(unit_indices), board.a_units, "A-unit", prefix="")
    canvas.add_note(108, 8.5, f"{a_unit_note}, with thresholds", "center", max_width=56)
    if r_unit_count:
        r_unit_note = format_subset(r_unit_count, board.r_units, "R-unit", prefix="")
        canvas.add_note(156, 8.5, r_unit_note, "right", max_width=19)
    canvas.add_sign_legend(4, 86, "excitatory cord", "inhibitory cord")
    footnote = "a grey line is a potentiometer" if board.links.any() else "the preset adds the potentiometers"
    if is_truncated:
        footnote = f"an A-unit's first {_MAX_CORDS_PER_UNIT} cords; {footnote}"
    canvas.add_note(156, 86, footnote, "right", max_width=90)
