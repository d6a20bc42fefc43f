"""The events and repluggings of a learning curve, on an axis of time or of presentations."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba

from mark1._utils.durations import format_duration
from mark1._utils.typing import Array
from mark1.plotting import style
from mark1.training.result import Curve

_MARKERS = "^sDvP"
_POINTS_PER_LABEL = 70  # of the height of the axes, for each event that the legend names


def count_event_labels(curve: Curve) -> int:
    """Return the maximum number of handles that `mark_events` returns."""
    return min(len(curve.events), len(_MARKERS) + 1) + bool(curve.repluggings)


def find_pause_indices(curve: Curve) -> Array:
    """Return the index of the first point after each replugging. The lines break there, since no slide is shown."""
    return np.searchsorted(curve.seconds, [start for start, _, _ in curve.repluggings], "right")


def mark_events(ax: Axes, curve: Curve, has_time_axis: bool) -> list[Artist]:
    """Draw the events and repluggings. Return handles for a legend, since they may be too close to label."""
    repluggings = np.reshape(curve.repluggings, (-1, 3))
    if has_time_axis:
        points, positions, spans = curve.seconds, np.array([time for time, _ in curve.events]), repluggings[:, :2]
    else:
        points, positions, spans = curve.presentations, _count_event_presentations(curve), repluggings[:, [2, 2]]
    # A log scale has no zero, so what happened at zero goes on the left edge.
    values = np.concatenate([points, positions, spans.ravel()])
    origin = values[values > 0].min() / 2
    handles = _draw_events(ax, curve, np.maximum(positions, origin), has_time_axis)
    if curve.repluggings:
        handles.append(_draw_repluggings(ax, curve, np.maximum(spans, origin), has_time_axis))
    if not values.all():
        ax.set_xlim(left=origin)
    return handles


def _count_event_presentations(curve: Curve) -> Array:
    """Return the presentations before each event.

    The operator finishes the current presentation before replugging, so an event during it counts it too.
    """
    counts = curve.event_presentations
    return counts + np.isin(counts + 1, [count for _, _, count in curve.repluggings])


def _draw_events(ax: Axes, curve: Curve, positions: Array, has_time_axis: bool) -> list[Artist]:
    colors = style.get_theme(ax)
    transform = ax.get_xaxis_transform()
    ax.vlines(positions, 0, 1, transform=transform, colors=colors.faint, linestyles=":", linewidths=1.2, zorder=1)
    handles: list[Artist] = []
    counts = _count_event_presentations(curve)
    max_count = max(1, int(style.get_axes_size(ax)[1] / _POINTS_PER_LABEL))
    # One more name takes no more room than the line that would count it.
    is_complete = style.has_default_size(ax) or len(positions) == max_count + 1
    markers = _MARKERS if is_complete else _MARKERS[:max_count]
    for index, (marker, (seconds, name)) in enumerate(zip(markers, curve.events, strict=False)):
        when = format_duration(seconds) if has_time_axis else f"after {counts[index]:,}"
        label = f"{when}: {style.shorten_label(name, 40)}"
        y = 0.04 + 0.07 * index
        handles += ax.plot(
            positions[index], y, marker, color=colors.text, mec=colors.surface, ms=10, label=label, clip_on=False
        )
    if len(positions) > len(handles):
        handles += ax.plot([], [], ":", color=colors.faint, label=f"and {len(positions) - len(handles):,} more")
    return handles


def _draw_repluggings(ax: Axes, curve: Curve, spans: Array, has_time_axis: bool) -> Artist:
    """Shade each of the (n, 2) `spans`, and return a legend handle. On an axis of presentations, they are lines."""
    color = style.get_theme(ax).faint
    start_seconds, end_seconds, presentations = curve.repluggings[0]
    if len(spans) > 1:
        duration = format_duration(sum(end - start for start, end, _ in curve.repluggings))
        label = f"{len(spans):,} repluggings, {duration} in all"
    elif has_time_axis:
        label = f"{format_duration(start_seconds)} to {format_duration(end_seconds)}: replugging"
    else:
        label = f"after {presentations:,}: replugging for {format_duration(end_seconds - start_seconds)}"
    if not has_time_axis:
        transform = ax.get_xaxis_transform()
        return ax.vlines(spans[:, 0], 0, 1, transform=transform, colors=color, linewidths=1, zorder=1, label=label)
    bands = [
        ax.axvspan(start, end, facecolor=to_rgba(color, 0.25), edgecolor=color, label=label) for start, end in spans
    ]
    return bands[0]
