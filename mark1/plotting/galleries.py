"""Figures made of images of the retina: one A-unit, the R-units' projections, and misread slides."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from mark1._utils.errors import format_list
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.unit_edits import DISABLED_THRESHOLD
from mark1.experiments.sources import Source, get_machine, get_score, get_slides, sample_for_activity
from mark1.facade.machine import Machine
from mark1.plotting.canvas import LINE_PITCH, Box, Canvas, layout_boxes
from mark1.plotting.cords import DelayGroups, get_cord_range, is_pooled, list_cords, list_omissions, trace_weights
from mark1.plotting.figure_inputs import find_unit_index
from mark1.plotting.fonts import measure_text_width
from mark1.plotting.formatting import format_count, format_delays, format_signed, format_source, format_subset
from mark1.plotting.response import compute_response, is_timed, list_active_cords
from mark1.plotting.style import shorten_label
from mark1.plotting.themes import ThemeName
from mark1.simulation.presentation import is_reading_timed
from mark1.stimuli.slides import Label, Slides

_WEIGHT_SYMBOLS = {1: "+", -1: "−", 0: "±"}
_MAX_ANNOTATED_CELLS = 200
_MAX_CLOSING_SLIDES = 15
_MAX_MISREAD_SLIDES = 24
_MAX_COMPACT_CLOSING_SLIDES = 6
_MAX_COMPACT_MISREAD_SLIDES = 10
_MAX_PROJECTED_R_UNITS = 32
_MAX_DELAYED_PROJECTIONS = 36  # R-units × groups of delays


def a_unit(
    source: Source,
    unit: int | str | None = None,
    slides: Slides | None = None,
    *,
    ax: Axes | None = None,
    theme: ThemeName | None = None,
) -> Figure:
    """Draw an A-unit's cords on the retina, and up to 15 slides that close its relay.

    The retina is drawn once for each delay of those cords. Cells that reach the A-unit through other A-units are
    grey. The slides come first from the classes that close it most often.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    unit : int or str, optional
        The A-unit's number or name, such as 17 or "A17". By default, the first with a potentiometer that 15 or more
        slides close, but not all; if there is none, the most active.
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
        If the board has no such A-unit, or the slides are missing, empty or of another size than the retina.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board(a_units=32))
    >>> figure = mark1.figures.a_unit(machine, "A17", mark1.shapes())
    """
    machine = get_machine(source)
    board = machine.board
    slides = sample_for_activity(machine, get_slides(source, slides))
    activity = machine.activity(slides)
    unit_index = _select_active_unit(board, activity) if unit is None else find_unit_index(board, unit)
    is_closed = activity[:, unit_index]
    canvas = Canvas(ax, 82, theme)
    _draw_receptive_field(canvas, board, unit_index)
    _draw_closing_slides(canvas, machine, unit_index, slides, is_closed)
    return canvas.figure


def _select_active_unit(board: Board, activity: Array) -> int:
    """Return the index of the first A-unit whose slides in (slides, A) `activity` fill the gallery, or come closest."""
    counts = activity.sum(axis=0, dtype=np.int32)
    ranks = np.where(counts < len(activity), np.minimum(counts, _MAX_CLOSING_SLIDES), 0.5)  # always closed says little
    is_connected = (np.diff(board.starts) > 0) & board.links.any(axis=1)
    return int(np.where(is_connected, ranks, -1).argmax())


def _draw_receptive_field(canvas: Canvas, board: Board, unit_index: int) -> None:
    theme = canvas.theme
    threshold = board.thresholds[unit_index]
    condition = "knocked out" if threshold == DISABLED_THRESHOLD else f"threshold {threshold}"
    cord_weights = trace_weights(board, np.arange(board.a_units) == unit_index)
    groups = DelayGroups(board.cord_delays[(cord_weights != 0) & (board.sources < board.cells)])
    is_direct = board.targets == unit_index
    direct_weights = groups.sum_weights(board, cord_weights * is_direct).astype(int)
    direct_counts = groups.sum_weights(board, is_direct)
    # Signs would mislead here: those of a pooled detector's copies cancel out.
    is_indirect = groups.sum_weights(board, abs(cord_weights) * ~is_direct) > 0
    boxes = _layout_receptive_fields(canvas, groups)
    names = groups.short_names if canvas.is_compact else groups.names
    for box, name, weights, counts, is_dim in zip(
        boxes, names, direct_weights, direct_counts, is_indirect, strict=True
    ):
        centers, diameter = canvas.add_grid_box(box, (board.rows, board.columns))
        colors = np.select(
            [weights > 0, weights < 0, is_dim], [theme.positive, theme.negative, theme.muted], theme.unlit
        )
        canvas.add_circles(centers, diameter, facecolors=colors)
        if canvas.is_compact:
            canvas.add_minus_signs(centers[weights < 0], diameter)
        elif diameter > 1.2 and np.count_nonzero(counts) <= _MAX_ANNOTATED_CELLS:
            for (x, y), weight in zip(centers[counts > 0], weights[counts > 0], strict=True):
                text = _WEIGHT_SYMBOLS.get(weight) or format_signed(weight, 0)
                text_color = theme.surface if weight else theme.text
                canvas.add_text(x, y, text, 4.2 * diameter, 0.9 * diameter, color=text_color, bold=True)
        if groups.has_delays:
            _add_caption(canvas, box, name)
    if canvas.is_compact:
        canvas.add_compact_title(f"A{board.numbers[unit_index]}, {condition}")
        canvas.add_heading(2, 14.5, "CORDS BY DELAY" if groups.has_delays else "CORDS")
        signs = board.signs[get_cord_range(board, unit_index)]
        legend = f"● {(signs > 0).sum():,} excitatory  ⊖ {(signs < 0).sum():,} inhibitory"
        canvas.add_footnotes(113.6, legend + ("; grey: indirect" if is_indirect.any() else ""))
    else:
        canvas.add_heading(4, 5, f"CORDS OF A{board.numbers[unit_index]}")
        canvas.add_note(66, 5, condition, "right")
        _add_cord_notes(canvas, board, unit_index, bool(is_indirect.any()))


def _layout_receptive_fields(canvas: Canvas, groups: DelayGroups) -> list[Box]:
    count, columns = len(groups), min(2, len(groups))
    if canvas.is_compact:
        return layout_boxes(count, columns, left=2, top=19, width=66, caption_height=10)
    if not groups.has_delays:
        return [(4, 8, 62, 62)]
    top, width = (22, 62) if count == 2 else (8, 57)
    return layout_boxes(count, columns, left=4, top=top, width=width, caption_height=4.5)


def _add_cord_notes(canvas: Canvas, board: Board, unit_index: int, has_indirect_cells: bool) -> None:
    signs = board.signs[get_cord_range(board, unit_index)]
    canvas.add_text(4, 74, f"+ {(signs > 0).sum()} excitatory", color=canvas.theme.positive, ha="left")
    canvas.add_text(30, 74, f"− {(signs < 0).sum()} inhibitory", color=canvas.theme.negative, ha="left")
    names = [
        format_source(board, cord.source) + (f" ({format_delays(cord.delay)})" if cord.delay else "")
        for cord in list_cords(board, unit_index)
        if cord.source >= board.cells
    ]
    if names:
        canvas.add_note(4, 77.2, f"with cords from {format_list(names, 3)}", max_width=66)
    if has_indirect_cells:
        note = "grey: cells that reach it through those"
        if omissions := list_omissions(board):
            note += f", ignoring {' and '.join(omissions)}"
        canvas.add_note(4, 80.2, note, max_width=66)


def _draw_closing_slides(canvas: Canvas, machine: Machine, unit_index: int, slides: Slides, is_closed: Array) -> None:
    count = f"{is_closed.sum():,} of {format_count(len(slides), 'slide')}"
    if canvas.is_compact:
        canvas.add_heading(76, 14.5, "SLIDES THAT CLOSE IT")
        canvas.add_note(2, 106, f"Closed by {count}; %: of class", max_width=157)
        boxes = layout_boxes(_MAX_COMPACT_CLOSING_SLIDES, columns=3, left=76, top=19, width=79, caption_height=17)
    else:
        canvas.add_heading(70, 5, "SLIDES THAT CLOSE IT")
        canvas.add_note(156, 5, count, "right")
        boxes = layout_boxes(_MAX_CLOSING_SLIDES, columns=5, left=70, top=8, width=86, caption_height=7)
    if not is_closed.any():
        instant = " at the reading" if is_reading_timed(machine.state, slides) else ""
        note = "none" if canvas.is_compact else f"None of these slides closes this relay{instant}."
        canvas.add_note(113, 39, note, "center")
        return
    class_rates = np.bincount(slides.targets, is_closed) / np.bincount(slides.targets)
    indices = np.flatnonzero(is_closed)
    order = np.lexsort((-class_rates[slides.targets[indices]], slides[indices].compute_class_ranks()))
    for box, index in zip(boxes, indices[order], strict=False):
        picture = slides[index].pictures[0]
        target = slides.targets[index]
        colors = canvas.paint_cells(_trim_blank_frames(picture), canvas.theme.muted, canvas.theme.surface)
        weights = _sum_lit_cords(machine, unit_index, picture)
        colors[weights > 0] = to_rgba_array(canvas.theme.positive)
        colors[weights < 0] = to_rgba_array(canvas.theme.negative)
        canvas.add_image(box, colors.reshape(slides.rows, slides.columns, 4))
        _add_caption(canvas, box, shorten_label(slides.classes[target], 14), f"{class_rates[target]:.0%}")
    if canvas.is_compact:
        return
    subject = "Each trail" if slides.frames > 1 else "Each"
    cords = "its inputs' lit cords" if machine.board.layers[unit_index] > 1 else "its lit cords"
    canvas.add_note(70, 78, f"{subject} with {cords}, and the share of its class that closes the relay.", max_width=86)


def _trim_blank_frames(picture: Array) -> Array:
    """Drop the blank frames at the end of a moving `picture`, after which a flash would be only a faint trail."""
    if picture.ndim == 2:
        return picture
    return picture[: np.flatnonzero(picture.any(axis=(1, 2))).max(initial=0) + 1]


def _sum_lit_cords(machine: Machine, unit_index: int, picture: Array) -> Array:
    """Return (cells,) the sum of the signs of each cell's lit cords to an A-unit, and to the A-units that drive it."""
    board = machine.board
    if board.depth == 1 and not is_timed(machine, picture):  # as drawn, without a new draw of the retina's noise
        cords = get_cord_range(board, unit_index)
        return np.bincount(board.sources[cords], board.signs[cords], board.cells) * picture.ravel()
    response = compute_response(machine, picture)
    weights = np.zeros(board.cells)
    units = [unit_index]
    for unit in units:
        for source, _, sign, _ in list_active_cords(board, unit, response):
            if source < board.cells:
                weights[source] += sign
            elif unit == unit_index and source - board.cells not in units and source < board.cells + board.a_units:
                units.append(source - board.cells)
    return weights


def projection(source: Source, *, ax: Axes | None = None, theme: ThemeName | None = None) -> Figure:
    """Draw each R-unit's potentiometers projected onto the retina, for the first 32 R-units.

    This is a linear approximation: it sums sign × volts over each cell's cords, through any layers, and ignores
    thresholds and loops. With delayed cords from the retina, each R-unit has a map for each delay, and fewer are shown.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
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
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> figure = mark1.figures.projection(result)
    """
    machine = get_machine(source)
    board = machine.board
    groups = DelayGroups(board.cord_delays[board.sources < board.cells])
    strips = _layout_strips(board.r_units, len(groups)) if groups.has_delays else _layout_projections(board.r_units)
    bottom = _get_bottom(strips[-1])
    canvas = Canvas(ax, bottom + 13, theme)
    if canvas.is_compact:
        _draw_compact_projections(canvas, machine, groups)
        return canvas.figure
    canvas.add_heading(4, 5, "POTENTIOMETERS PROJECTED ONTO THE RETINA")
    canvas.add_note(156, 5, format_subset(len(strips), board.r_units, "R-unit"), "right")
    cords = "cords, through every layer" if board.depth > 1 else "cords"
    omissions = " and ".join(", ".join(["the thresholds", *list_omissions(board)]).rsplit(", ", 1))
    subtitle = f"A linear approximation: it sums sign × volts over each cell's {cords}, and ignores {omissions}."
    if is_pooled(board):
        subtitle += " Pooled detectors leave only edges."
    canvas.add_note(4, 8.7, subtitle, max_width=152)
    for r_unit, strip in enumerate(strips):
        left, top, width, side = strip
        maps = _project_potentiometers(machine, groups, r_unit)
        for index, name in enumerate(groups.names):
            canvas.add_signed_map((left + index * side, top, side, side), maps[index])
            if groups.has_delays:
                canvas.add_note(left + (index + 0.5) * side, top - 1.7, name, "center", max_width=side)
        _add_caption(canvas, strip, f"R{r_unit}", _format_lit_classes(machine, r_unit, max_ems=width / 2))
    canvas.add_signed_map_legend(4, bottom + 10, 3)
    canvas.add_note(12, bottom + 10, "light here raises or lowers the meter")
    note = "each to its own scale"
    if machine.code:
        note += "; under it, the classes that light it"
    canvas.add_note(156, bottom + 10, note, "right")
    return canvas.figure


def _project_potentiometers(machine: Machine, groups: DelayGroups, r_unit: int) -> Array:
    """Return (groups, rows, columns) maps in [-1, 1]."""
    board = machine.board
    maps = groups.sum_weights(board, trace_weights(board, machine.state.get_volts(np.s_[:, r_unit])))
    return maps.reshape(-1, board.rows, board.columns) / (abs(maps).max() or 1)


def _draw_compact_projections(canvas: Canvas, machine: Machine, groups: DelayGroups) -> None:
    """Draw up to 27 maps. Only the larger ones of up to 8 have the classes that light each R-unit."""
    r_unit_count, map_count = machine.board.r_units, len(groups)
    is_large = r_unit_count <= 2 * (4 // map_count)
    columns = min(r_unit_count, (4 if is_large else 9) // map_count)
    count = min(r_unit_count, 3 * columns)
    pitch, row_pitch = 158 / columns, 92 / -(-count // columns)
    side = min(row_pitch - (17 if is_large else 9), (pitch - 2) / map_count)
    canvas.add_compact_title(f"Projections of {format_subset(count, r_unit_count, 'R-unit', prefix='')}")
    for r_unit in range(count):
        row, column = divmod(r_unit, columns)
        left, top = 1 + (column + 0.5) * pitch - map_count * side / 2, 10 + row * row_pitch
        for index, values in enumerate(_project_potentiometers(machine, groups, r_unit)):
            canvas.add_signed_map((left + index * side, top, side, side), values)
        class_list = _format_lit_classes(machine, r_unit, max_ems=pitch / 7.5) if is_large else ""
        _add_caption(canvas, (1 + column * pitch + 1, top, pitch - 2, side), f"R{r_unit}", class_list)
    delays = ", ".join(groups.short_names)
    note = f"Delays: {delays}" if groups.has_delays else "A linear approximation"
    canvas.add_signed_map_legend(2, 106, 7)
    canvas.add_note(19, 106, "light raises or lowers the meter")
    canvas.add_footnotes(106 + LINE_PITCH, note)


def _layout_strips(r_unit_count: int, map_count: int) -> list[Box]:
    """Arrange a strip of `map_count` square maps for each R-unit that fits, with space for names above them."""
    columns = min(r_unit_count, 8 // map_count)
    side = min(37, (156 / columns - 4) / map_count)
    pitch = map_count * side + 4
    left = 82 - columns * pitch / 2
    positions = (divmod(index, columns) for index in range(min(r_unit_count, _MAX_DELAYED_PROJECTIONS // map_count)))
    return [(left + column * pitch, 15 + row * (side + 12), map_count * side, side) for row, column in positions]


def _layout_projections(r_unit_count: int) -> list[Box]:
    """Arrange a box for each R-unit that fits, in centered rows; they are smaller when there are more."""
    count = min(r_unit_count, _MAX_PROJECTED_R_UNITS)
    if count <= 3:
        max_columns = 3
    elif count <= 8:
        max_columns = 4
    elif count <= 18:
        max_columns = 6
    else:
        max_columns = 8
    columns = min(count, max_columns)
    width = 154 / max_columns * columns - 2
    return layout_boxes(count, columns, left=80 - width / 2, top=12, width=width, caption_height=8)


def _format_lit_classes(machine: Machine, r_unit: int, max_ems: float) -> str:
    """Join the names of as many classes that light `r_unit` as fit in `max_ems`, and count the rest."""
    code = machine.code
    if not code:
        return ""
    names = [shorten_label(code.classes[index], 12) for index in np.flatnonzero(code.lamps[:, r_unit])]
    separator = " " if all(len(name) == 1 for name in names) else ", "
    for count in range(min(len(names), 30), 0, -1):
        text = separator.join(names[:count])
        if count < len(names):
            text += f" +{len(names) - count}"
        if count == 1 or measure_text_width(text) <= max_ems:
            return text
    return "no class"


def misread(
    source: Source, slides: Slides | None = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Draw up to 24 slides that a trained machine reads wrongly, spread over the classes.

    Each has its number, which `explain_slide` takes. A moving slide is drawn as a trail, strongest in its last frame.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slides : Slides, optional
        By default, the test slides of a result.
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
        If the machine is untrained, or the slides are missing, empty or do not fit it.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> figure = mark1.figures.misread(result)
    """
    test = get_score(source, slides)
    slides = get_slides(source, slides)
    indices = np.flatnonzero(test.reading.choices != test.targets)
    error_count = len(indices)
    if error_count:
        indices = indices[np.argsort(slides[indices].compute_class_ranks(), kind="stable")[:_MAX_MISREAD_SLIDES]]
    boxes = layout_boxes(len(indices), columns=8, left=4, top=10.5, width=152, caption_height=10.5)
    canvas = Canvas(ax, _get_bottom(boxes[-1]) + 9 if boxes else 20, theme)
    if canvas.is_compact:
        indices = indices[:_MAX_COMPACT_MISREAD_SLIDES]
        boxes = [(5.3 + 31.6 * (rank % 5), 16 + 47 * (rank // 5), 23, 23) for rank in range(len(indices))]
    indices = indices[np.argsort(test.targets[indices], kind="stable")]
    note = f"{error_count:,} of {format_count(len(slides), 'slide')}"
    if test.qualifier:
        note += f" ({test.qualifier})"
    if len(indices) < error_count:
        note += f"; {len(indices)} shown"
    if error_count and slides.frames > 1:
        note += "; earlier frames are fainter"
    if canvas.is_compact:
        canvas.add_compact_title(f"Misread: {error_count:,} of {format_count(len(slides), 'slide')}")
        canvas.add_footnotes(106, test.qualifier, f"{len(indices)} shown" if len(indices) < error_count else "")
    else:
        canvas.add_heading(4, 5, "MISREAD SLIDES")
        canvas.add_note(156, 5, note, "right", max_width=130)
    if not error_count:
        canvas.add_text(
            80, 59 if canvas.is_compact else 13, "Every slide is read right.", 14, color=canvas.theme.positive
        )
    for box, index in zip(boxes, indices, strict=True):
        slide = slides[index]
        canvas.add_image(
            box,
            canvas.paint_cells(slide.pictures[0], canvas.theme.positive, canvas.theme.surface).reshape(
                slides.rows, slides.columns, 4
            ),
        )
        prediction = _format_prediction(test.reading.labels[index], canvas.is_compact)
        left, top, side, _ = box
        caption_box = (left - 3.5, top, side + 7, side) if canvas.is_compact else box
        _add_caption(canvas, caption_box, shorten_label(slide.classes[0], 14), prediction, canvas.theme.negative)
        canvas.add_note(left + 0.5, top - (3.6 if canvas.is_compact else 1.4), f"#{index}", max_width=caption_box[2])
    return canvas.figure


def _format_prediction(label: Label | None, is_compact: bool) -> str:
    if label is None:
        return "tie" if is_compact else "undecided"
    name = shorten_label(label, 14)
    return f"read as {name}" if len(name) < 7 and not is_compact else f"→ {name}"


def _add_caption(canvas: Canvas, box: Box, title: str, detail: str = "", detail_color: str | None = None) -> None:
    """Add two lines of text under `box`."""
    left, _, width, _ = box
    offset, line_pitch = (4.2, LINE_PITCH) if canvas.is_compact else (2, 3)
    x, y = left + width / 2, _get_bottom(box) + offset
    canvas.add_text(x, y, title, max_width=width + 1)
    canvas.add_text(x, y + line_pitch, detail, max_width=width + 1, color=detail_color or canvas.theme.faint)


def _get_bottom(box: Box) -> float:
    _, top, _, height = box
    return top + height
