"""The figure of two machines side by side."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from mark1._utils.typing import Array
from mark1.experiments.sources import Source
from mark1.explanation import machines
from mark1.explanation.machines import MachineChanges
from mark1.plotting.canvas import LINE_PITCH, Box, Canvas
from mark1.plotting.evidence import HEIGHT, add_panel_heading, add_title
from mark1.plotting.fonts import measure_text_width
from mark1.plotting.formatting import format_count, format_subset
from mark1.plotting.style import shorten_label
from mark1.plotting.themes import DASHES, ThemeName
from mark1.stimuli.slides import Label, Slides, normalize_label
from mark1.training.scoring import Score

_MAX_CONFUSIONS = 8
_MAX_COMPACT_CONFUSIONS = 7
_MAX_NAMED_CLASSES = 33
_MAX_LABEL_POINTS = 36  # the width of a class's name beside a matrix
_MAX_UNITS = 4096  # of each kind
# For each kind of A-unit: matplotlib's marker, and the character that resembles it.
_MARKERS = {"kept": ("o", "●"), "rewired": ("D", "◆"), "removed": ("x", "×"), "added": ("+", "+")}
_Confusion = tuple[Label, Label | None]  # the expected class and the answer


def compare_machines(
    before: Source,
    after: Source,
    slides: Slides | None = None,
    *,
    ax: Axes | None = None,
    theme: ThemeName | None = None,
) -> Figure:
    """Draw two machines side by side, from `mark1.compare_machines`: their errors, and each A-unit's activity.

    Parameters
    ----------
    before, after : Result or Machine
        What `run` returns, or machines. Their boards and codes may differ.
    slides : Slides, optional
        By default, the test slides of `after`, or of `before` if only that is a result.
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
        If a machine is untrained, or the slides are missing or do not fit both.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> rewired = result.machine.clone()
    >>> rewired.replug(mark1.rewire(rewired.graph(), "remove", share=0.9))
    >>> figure = mark1.figures.compare_machines(result, rewired)
    """
    changes = machines.compare_machines(before, after, slides)
    canvas = Canvas(ax, HEIGHT, theme, has_small_labels=True)
    title = f"Accuracy {changes.before.accuracy:.1%} before, {changes.after.accuracy:.1%} after"
    if canvas.is_compact:
        _draw_compact(canvas, changes, title)
        return canvas.figure
    add_title(canvas, title, _format_subtitle(changes))
    _draw_error_matrices(canvas, changes)
    _draw_changed_confusions(canvas, changes)
    _draw_activity(canvas, changes)
    return canvas.figure


def _draw_compact(canvas: Canvas, changes: MachineChanges, title: str) -> None:
    """Draw the A-units' activity and the confusions that changed most, without the matrices."""
    canvas.add_compact_title(title)
    add_panel_heading(canvas, 2, 14.5, "Relay activity", 66)
    limit = _plot_activity(canvas, changes, left=14, bottom=69, side=50)
    canvas.add_note(5, 44, "after", "center").set_rotation(90)
    for x, text, alignment in ((12, "0", "left"), (33, "before", "center"), (64, f"{limit:.0%}", "right")):
        canvas.add_note(x, 77, text, alignment)
    add_panel_heading(canvas, 72, 14.5, "Changed confusions", 88)
    confusions = _list_changed_confusions(changes)
    if not confusions:
        canvas.add_note(72, 24, "none")
    for row, (pair, (before, after)) in enumerate(confusions[:_MAX_COMPACT_CONFUSIONS]):
        y, change = 24 + 1.1 * LINE_PITCH * row, _format_change(before, after)
        width = 85 - 7 * measure_text_width(change)
        canvas.add_text(72, y, canvas.format_labels(_get_template(pair), pair, width), max_width=width, ha="left")
        canvas.add_text(158, y, change, ha="right", color=canvas.theme.get_sign_style(before - after)[0])
    kinds = _classify_units(changes).items()
    legend = "  ".join(f"{_MARKERS[name][1]}\N{NBSP}{mask.sum():,}\N{NBSP}{name}" for name, mask in kinds if mask.any())
    canvas.add_footnotes(87, _format_subtitle(changes), legend)


def _format_subtitle(changes: MachineChanges) -> str:
    before, after = changes.before.qualifier, changes.after.qualifier
    qualifier = after if before == after else f"before: {before or 'unseen'}; after: {after or 'unseen'}"
    slides = format_count(changes.after.count, "slide") + (f" ({qualifier})" if qualifier else "")
    return f"Of {slides}, {len(changes.corrected):,} became right and {len(changes.regressed):,} wrong."


def _draw_error_matrices(canvas: Canvas, changes: MachineChanges) -> None:
    """Draw each machine's wrong answers by expected class, on one scale and with the classes of both."""
    tests = {"Errors before": changes.before, "Errors after": changes.after}
    names = list(dict.fromkeys(normalize_label(name) for test in tests.values() for name in test.reading.code.classes))
    matrices = np.array([_count_errors(test, names) for test in tests.values()])
    labels = [shorten_label(name, 8) for name in names]
    if matrices[..., -1].any():
        labels.append("tie")
    matrices = matrices[..., : len(labels)]
    for left, heading, counts in zip((10, 56), tests, matrices, strict=True):
        add_panel_heading(canvas, left, 15, f"{heading}: {counts.sum():,}", 38)
        # The square root makes a rare error visible beside a frequent one.
        levels = np.where(counts > 0, 0.15 + 0.85 * np.sqrt(counts / max(1, matrices.max())), 0)
        _draw_matrix(canvas, (left, 17.5, 38, 38), counts, canvas.theme.errors(0.6 * levels), labels)
    scale = f"; strongest shade: {format_count(int(matrices.max()), 'slide')}" if matrices.any() else ""
    canvas.add_note(10, 65.2, f"rows: the expected class; columns: the answer{scale}", max_width=84)


def _count_errors(test: Score, names: list[str]) -> Array:
    """Return `test.confusion` without its diagonal, for the classes `names`."""
    indices = [names.index(normalize_label(name)) for name in test.reading.code.classes]
    counts = np.zeros((len(names), len(names) + 1), int)
    counts[np.ix_(indices, [*indices, -1])] = test.confusion
    counts[indices, indices] = 0
    return counts


def _draw_matrix(canvas: Canvas, box: Box, counts: Array, colors: Array, labels: list[str]) -> None:
    left, right, bottom, top = canvas.add_image(box, colors).get_extent()
    row_count, pitch = len(counts), (right - left) / len(labels)
    diagonal = [(left, top), (left + row_count * pitch, bottom)]
    canvas.add_lines([diagonal], canvas.theme.rule, 0.6, zorder=2.1)
    if row_count > _MAX_NAMED_CLASSES:
        return
    label_width = max(map(measure_text_width, labels[:row_count]))  # in ems
    font_size = min(11, 4.6 * pitch, _MAX_LABEL_POINTS / max(1, label_width))
    is_rotated = [font_size * measure_text_width(label) > 5 * pitch for label in labels]
    for index, label in enumerate(labels):
        offset = (index + 0.5) * pitch
        if index < row_count:
            canvas.add_text(box[0] - 0.5, top + offset, label, font_size, ha="right")
        rotation = 90 if is_rotated[index] or any(is_rotated[:row_count]) else 0
        canvas.add_text(left + offset, box[1] + box[3] + 0.5, label, font_size, rotation=rotation, va="top")
    if pitch > 3:
        for row, column in np.argwhere(counts):
            x, y = left + (column + 0.5) * pitch, top + (row + 0.5) * pitch
            color = canvas.theme.select_text_color(colors[row, column])
            canvas.add_text(x, y, f"{counts[row, column]:,}", 11, pitch, color=color)


def _list_changed_confusions(changes: MachineChanges) -> list[tuple[_Confusion, tuple[int, int]]]:
    return [(pair, counts) for pair, counts in changes.confusions.items() if counts[0] != counts[1]]


def _get_template(pair: _Confusion) -> str:
    return "{} undecided" if pair[1] is None else "{} as {}"


def _format_change(before: int, after: int) -> str:
    return f"{before:,} {'↘' if after < before else '↗'} {after:,}"


def _draw_changed_confusions(canvas: Canvas, changes: MachineChanges) -> None:
    theme = canvas.theme
    changed = _list_changed_confusions(changes)
    add_panel_heading(canvas, 4, 69, "Confusions that changed most", 60)
    if not changed:
        canvas.add_note(4, 73, "No confusion changed.")
        return
    canvas.add_note(94, 69, format_subset(_MAX_CONFUSIONS, len(changed), "confusion", prefix=""), "right")
    max_change = max(abs(after - before) for _, (before, after) in changed)
    for index, (pair, (before, after)) in enumerate(changed[:_MAX_CONFUSIONS]):
        column, row = divmod(index, _MAX_CONFUSIONS // 2)
        x, y = 4 + 47 * column, 73 + 4.1 * row
        name = _get_template(pair).format(*(shorten_label(label, 10) for label in pair))
        canvas.add_text(x, y, name, max_width=19, ha="left")
        color = theme.positive if after < before else theme.negative
        canvas.add_text(x + 32, y, _format_change(before, after), 11, 13, ha="right")
        canvas.ax.barh(y, 10 * abs(after - before) / max_change, 2.2, x + 33, color=color, linewidth=0)


def _classify_units(changes: MachineChanges) -> dict[str, Array]:
    is_added, is_removed = np.isnan(changes.activity)
    is_kept = ~(is_added | is_removed | changes.is_rewired)
    return {"kept": is_kept, "rewired": changes.is_rewired, "removed": is_removed, "added": is_added}


def _add_markers(canvas: Canvas, points: Array, kind: str, size: float, alpha: float = 1) -> None:
    theme = canvas.theme
    color = {"kept": theme.faint, "removed": theme.negative}.get(kind, theme.positive)
    xs, ys = points.T
    (line,) = canvas.ax.plot(xs, ys, _MARKERS[kind][0], color=color, alpha=alpha)
    canvas.track_artist(line).set(markersize=size * canvas.scale, markeredgewidth=canvas.scale)


def _plot_activity(canvas: Canvas, changes: MachineChanges, left: float, bottom: float, side: float) -> float:
    """Plot each A-unit's activity after against before, and return the limit of both axes.

    An A-unit that a board lacks lies in a strip beside that axis.
    """
    canvas.add_box((left - 1, bottom - side, side + 1, side + 1))
    limit = min(1, np.ceil(10 * np.nanmax(changes.activity)) / 10) or 1
    offsets = np.nan_to_num(changes.activity / limit * (side - 1), nan=-2.5)
    points = np.column_stack([left + offsets[0], bottom - offsets[1]])
    canvas.add_lines([[(left, bottom), (left + side - 1, bottom - side + 1)]], canvas.theme.rule, 1, linestyles=DASHES)
    for kind, mask in _classify_units(changes).items():
        shown = points[mask][:: max(1, -(-int(mask.sum()) // _MAX_UNITS))]
        size = 3.5 if kind in ("kept", "rewired") else 6
        _add_markers(canvas, shown, kind, size / 2 if canvas.is_compact else size, alpha=0.7)
    return float(limit)


def _draw_activity(canvas: Canvas, changes: MachineChanges) -> None:
    left, bottom, side = 113, 59.5, 42
    add_panel_heading(canvas, 102, 15, "Slides that close each relay", 54)
    limit = _plot_activity(canvas, changes, left, bottom, side)
    counts = {kind: int(mask.sum()) for kind, mask in _classify_units(changes).items()}
    for index, (kind, count) in enumerate(counts.items()):
        key_x, key_y = 103 + 28 * (index % 2), 71.5 + 4.6 * (index // 2)
        _add_markers(canvas, np.array([(key_x, key_y)]), kind, 7)
        canvas.add_text(key_x + 2, key_y, f"{count:,} {kind}", max_width=24, ha="left")
    for fraction in (0, 1):
        text, offset = f"{fraction * limit:.0%}", fraction * (side - 1)
        canvas.add_note(left + offset, bottom + 5.3, text, "right" if fraction else "center")
        canvas.add_note(left - 4, bottom - offset, text, "right")
    canvas.add_text(left + side / 2, bottom + 5.3, "before")
    canvas.add_text(left - 6, bottom - side / 2, "after", rotation=90)
    closed = "closed relays on a slide: {:,.1f} before, {:,.1f} after".format(*np.nansum(changes.activity, axis=1))
    canvas.add_note(102, 81.5, closed, max_width=56)
    note = f"measured on {format_subset(changes.sample_count, changes.after.count, 'slide', prefix='')}"
    if max(counts.values()) > _MAX_UNITS:
        note += "; a sample of units drawn"
    canvas.add_note(102, 85.3, note, max_width=56)
