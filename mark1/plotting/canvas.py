"""A drawing surface for diagrams: boxes, circles, lines, images and text on one axes, all scaled with it."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import to_hex, to_rgba_array
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch, FancyBboxPatch
from matplotlib.text import Text

from mark1._utils.typing import Array
from mark1.plotting import style
from mark1.plotting.fonts import measure_text_width, select_font
from mark1.plotting.layout import DrawCallback
from mark1.plotting.raster import CellImage
from mark1.plotting.themes import SIGNED_COLORS, ThemeName

_WIDTH_UNITS = 160
_WIDTH_INCHES = 12
_MIN_FULL_INCHES = 7.7  # at which a 9.4-point label, the smallest in most full layouts, has 6 points
_MIN_SMALL_LABEL_INCHES = 9.25  # the same for a 7.8-point label
_COMPACT_INCHES = 4  # so that those of a compact layout have 6 points in a 2×2 grid on a default figure
_COMPACT_HEIGHT = 118
_COMPACT_FONT_SIZE = 11
_LINE_WIDTH = 157  # of a compact title or footnote
LINE_PITCH = 7.6  # of the text in a compact layout
_TRAIL_LEVELS = 0.55, 0.28  # the opacity of the newest and of the oldest frame in a trail
_ArtistT = TypeVar("_ArtistT", bound=Artist)
Box = tuple[float, float, float, float]  # left, top, width, height


class Canvas:
    """Coordinates are in 1/160 of the width, from the top left.

    Font sizes and line widths are in points at a width of 12 inches; `scale` is the actual width over that.

    On small axes, `is_compact` asks the diagram for its compact layout, which is 118 high. Its sizes are in points at a
    width of 4 inches or more, and its text is elided where it would need a font under 11 points. A diagram that
    `has_small_labels` needs wider axes for its full layout.
    """

    def __init__(
        self, ax: Axes | None, height: float, theme: ThemeName | None = None, has_small_labels: bool = False
    ) -> None:
        self.ax = style.prepare_axes(
            ax, (_WIDTH_INCHES, _WIDTH_INCHES * height / _WIDTH_UNITS), frameless=True, theme=theme
        )
        self.theme = style.get_theme(self.ax)
        self.figure = style.get_figure(self.ax)
        # Constrained layout will expand axes without labels to their cell.
        cell = style.get_cell(self.ax) if self.figure.get_constrained_layout() else None
        max_width, max_height = np.multiply(cell.size, 72 / self.figure.dpi) if cell else style.get_axes_size(self.ax)
        min_inches = _MIN_SMALL_LABEL_INCHES if has_small_labels else _MIN_FULL_INCHES
        self.is_compact = bool(min(max_width, max_height * _WIDTH_UNITS / height) < 72 * min_inches)
        self._inches, height = (_COMPACT_INCHES, _COMPACT_HEIGHT) if self.is_compact else (_WIDTH_INCHES, height)
        self.ax.set(xlim=(0, _WIDTH_UNITS), ylim=(height, 0), aspect="equal", autoscale_on=False)
        self.ax.apply_aspect()
        self.scale = self._measure_scale()
        self._artists: list[Any] = []
        self.ax.add_artist(DrawCallback(self._rescale_artists))

    def _measure_scale(self) -> float:
        scale = round(self.ax.bbox.width / self.figure.dpi / self._inches, 9)
        return min(1, scale) if self.is_compact else scale

    def _rescale_artists(self) -> None:
        """Scale fonts and lines with the axes, which a layout engine or the user may have resized."""
        ratio = self._measure_scale() / self.scale
        if ratio == 1:
            return
        self.scale = self._measure_scale()
        for artist in self._artists:
            if isinstance(artist, Text):
                artist.set_fontsize(ratio * artist.get_fontproperties().get_size_in_points())
            else:
                artist.set_linewidth(np.multiply(ratio, artist.get_linewidth()))
            if isinstance(artist, Line2D):
                artist.set(markersize=ratio * artist.get_markersize(), mew=ratio * artist.get_markeredgewidth())
            if isinstance(artist, FancyArrowPatch):
                artist.set_mutation_scale(ratio * artist.get_mutation_scale())

    def track_artist(self, artist: _ArtistT) -> _ArtistT:
        """Scale a text, line, patch or collection with the axes. It lies inside them, so it needs no margin."""
        artist.set_in_layout(False)
        self._artists.append(artist)
        return artist

    def add_text(
        self, x: float, y: float, text: str, font_size: float = 11, max_width: float | None = None, **properties: Any
    ) -> Text:
        """Add text, in a smaller font if it would be wider than `max_width`."""
        text, font_size = self._fit_text(text, font_size, max_width, properties.get("bold", False))
        return self.track_artist(style.add_text(self.ax, x, y, text, font_size, zorder=5, **properties))

    def update_text(self, artist: Text, text: str, font_size: float, max_width: float, bold: bool = False) -> None:
        text, font_size = self._fit_text(text, font_size, max_width, bold)
        artist.set(text=text, fontsize=font_size, **select_font(text, bold))

    def _fit_text(self, text: str, font_size: float, max_width: float | None, bold: bool) -> tuple[str, float]:
        if max_width and text:
            font_size = min(font_size, self._compute_max_font_size(text, max_width, bold))
        if self.is_compact and font_size < _COMPACT_FONT_SIZE:
            font_size = _COMPACT_FONT_SIZE
            candidates = (style.shorten_label(text, length) for length in range(len(text), 2, -1))
            text = next((short for short in candidates if self.has_room(short, max_width or np.inf, bold)), "…")
        return text, font_size * self.scale

    def _compute_max_font_size(self, text: str, max_width: float, bold: bool) -> float:
        fill = 0.88 if self.is_compact else 0.95  # hinting widens a small font by up to 13%
        return fill * max_width * 72 * self._inches / _WIDTH_UNITS / max(0.1, measure_text_width(text, bold))

    def has_room(self, text: str, max_width: float, bold: bool = False) -> bool:
        """Return whether `text` fits `max_width` in the smallest font of a compact layout."""
        return self._compute_max_font_size(text, max_width, bold) >= _COMPACT_FONT_SIZE

    def format_labels(self, template: str, labels: Sequence[object], max_width: float, bold: bool = False) -> str:
        """Fill `template` with `labels`, which are elided until it fits `max_width` in a compact layout."""
        for length in range(style.MAX_LABEL_LENGTH, 2, -1):
            text = template.format(*(style.shorten_label(label, length) for label in labels))
            if self.has_room(text, max_width, bold):
                break
        return text

    def add_compact_title(self, template: str, *labels: object) -> None:
        text = self.format_labels(template, labels, _LINE_WIDTH, bold=True)
        self.add_text(2, 4.5, text, 12, _LINE_WIDTH, ha="left", bold=True)

    def add_footnotes(self, y: float, *notes: str) -> None:
        """Wrap `notes`, the most important first, into the lines from `y` to the bottom of a compact layout."""
        lines: list[str] = []
        max_count = int((_COMPACT_HEIGHT + LINE_PITCH / 2 - y) / LINE_PITCH)
        for note in filter(None, notes):
            wrapped = self._wrap_text(note)
            if lines and len(lines) + len(wrapped) > max_count:
                break
            lines += wrapped
        lines[max_count - 1 :] = [" ".join(lines[max_count - 1 :])]  # elided if the first note alone is too long
        for row, line in enumerate(lines):
            self.add_note(2, y + row * LINE_PITCH, line, max_width=_LINE_WIDTH)

    def _wrap_text(self, text: str) -> list[str]:
        first_word, *words = text.split(" ")
        lines = [first_word]
        for word in words:
            if self.has_room(f"{lines[-1]} {word}", _LINE_WIDTH):
                lines[-1] += f" {word}"
            else:
                lines.append(word)
        return lines

    def add_heading(self, x: float, y: float, text: str) -> None:
        self.add_text(x, y, text, 11 if self.is_compact else 12, ha="left", bold=True)

    def add_note(self, x: float, y: float, text: str, ha: str = "left", max_width: float | None = None) -> Text:
        return self.add_text(x, y, text, 11, max_width, ha=ha, color=self.theme.faint)

    def add_box(self, box: Box, color: str | None = None, zorder: float = 0.5) -> None:
        left, top, width, height = box
        patch = FancyBboxPatch((left, top), width, height, "round,pad=0,rounding_size=1")
        patch.set(facecolor=color or self.theme.surface, edgecolor=self.theme.rule, linewidth=self.scale, zorder=zorder)
        self.ax.add_artist(self.track_artist(patch))

    def add_circles(self, centers: Array, diameter: float, **properties: Any) -> EllipseCollection:
        properties = {"zorder": 2, "linewidth": self.scale, "offset_transform": self.ax.transData, **properties}
        circles = EllipseCollection(diameter, diameter, 0, units="xy", offsets=centers.reshape(-1, 2), **properties)
        self.ax.add_collection(circles, autolim=False)
        return self.track_artist(circles)

    def add_lines(self, segments: Any, colors: Any, widths: Any, **properties: Any) -> LineCollection:
        lines = LineCollection(segments, colors=colors, linewidths=np.multiply(widths, self.scale), **properties)
        self.ax.add_collection(lines, autolim=False)
        return self.track_artist(lines)

    def add_arrow(self, start: tuple[float, float], end: tuple[float, float], curvature: float, sign: int) -> None:
        """Add a curved cord. With a positive `curvature`, one that points down bulges to the left."""
        color, linestyle = self.theme.get_sign_style(sign)
        arrow = FancyArrowPatch(start, end, connectionstyle=f"arc3,rad={curvature}", shrinkA=0, shrinkB=0, zorder=4)
        scale = self.scale / 2 if self.is_compact else self.scale
        arrow.set(arrowstyle="-|>", mutation_scale=14 * scale, linewidth=1.6 * scale)
        arrow.set(color=color, linestyle=linestyle)
        self.ax.add_artist(self.track_artist(arrow))

    def add_grid_box(self, box: Box, shape: tuple[int, int], count: int | None = None) -> tuple[Array, float]:
        """Add the box for a grid of lamps, and return their (count, 2) centers and their diameter."""
        self.add_box(box)
        left, top, width, height = box
        rows, columns = shape
        pitch = min((width - 1.5) / columns, (height - 1.5) / rows, 9)
        row, column = np.divmod(np.arange(count or rows * columns), columns)
        offsets = np.column_stack([column - (columns - 1) / 2, row - (rows - 1) / 2]) * pitch
        return offsets + np.array([left + width / 2, top + height / 2]), 0.84 * pitch

    def add_image(self, box: Box, rgba: Array) -> AxesImage:
        """Add a box that contains a (rows, columns, 4) image with square pixels."""
        self.add_box(box)
        left, top, width, height = box
        rows, columns, _ = rgba.shape
        pitch = min((width - 1) / columns, (height - 1) / rows)
        x, y = left + width / 2, top + height / 2
        half_width, half_height = pitch * columns / 2, pitch * rows / 2
        extent = (x - half_width, x + half_width, y + half_height, y - half_height)
        image = CellImage(self.ax, extent=extent, interpolation="nearest", origin="upper", zorder=2)
        image.set_data(rgba)
        return self.ax.add_image(image)

    def add_signed_map(self, box: Box, values: Array) -> AxesImage:
        """Add an image of (rows, columns) `values` in [-1, 1]."""
        return self.add_image(box, SIGNED_COLORS(0.5 + 0.45 * values))

    def add_signed_map_legend(self, x: float, y: float, side: float) -> None:
        """Add two swatches of `SIGNED_COLORS`, marked + and −."""
        for left, symbol, level in ((x, "+", 0.8), (x + 1.1 * side, "−", 0.2)):
            color = to_hex(SIGNED_COLORS(level))
            self.add_box((left, y - side / 2, side, side), color)
            self.add_text(left + side / 2, y, symbol, bold=True, color=self.theme.select_text_color(color))

    def add_minus_signs(self, centers: Array, pitch: float) -> None:
        segments = centers.reshape(-1, 1, 2) + pitch * np.array([(-0.27, 0), (0.27, 0)])
        width = min(1.5, 0.9 * pitch * self._inches / _WIDTH_INCHES)
        self.add_lines(segments, self.theme.surface, width, zorder=2.1, snap=False)

    def add_sign_legend(self, x: float, y: float, positive_label: str, negative_label: str) -> None:
        """Add a legend for the solid amber lines and the dashed blue ones."""
        zoom = _WIDTH_INCHES / self._inches
        for sign, label in ((1, positive_label), (-1, negative_label)):
            color, linestyle = self.theme.get_sign_style(sign)
            self.add_lines([[(x, y), (x + 4 * zoom, y)]], color, 2, linestyles=linestyle)
            self.add_note(x + 5 * zoom, y, label)
            x += zoom * (9 + 2.05 * measure_text_width(label))

    def get_lamp_colors(self, is_lit: Array) -> Any:
        """Map (n,) booleans to an (n, 4) array of colors, which matplotlib accepts but its type stubs do not."""
        return to_rgba_array([self.theme.unlit, self.theme.positive])[is_lit.astype(int)]

    def paint_cells(self, picture: Array, lit_color: str, unlit_color: str, cells: Array | None = None) -> Any:
        """Return (cells, 4) colors for a ([frames,] rows, columns) `picture`. Earlier frames leave a fading trail.

        `cells` are the booleans to paint in `lit_color`; by default, the last frame.
        """
        *earlier_frames, last_frame = picture.reshape(-1, picture.shape[-2] * picture.shape[-1])
        surface, lit, unlit = to_rgba_array([self.theme.surface, lit_color, unlit_color])
        colors = np.tile(unlit, (len(last_frame), 1))
        earlier_frames = [frame for frame in earlier_frames if frame.any()]
        for frame, level in zip(earlier_frames, np.linspace(*_TRAIL_LEVELS, len(earlier_frames))[::-1], strict=True):
            colors[frame] = surface + level * (lit - surface)
        colors[last_frame if cells is None else cells] = lit
        return colors


def layout_boxes(count: int, columns: int, left: float, top: float, width: float, caption_height: float) -> list[Box]:
    """Arrange square boxes in rows that span `width`, with space for a caption under each."""
    pitch = (width + 2) / columns
    side = pitch - 2
    positions = (divmod(index, columns) for index in range(count))
    return [(left + column * pitch, top + row * (side + caption_height), side, side) for row, column in positions]


def layout_column(count: int, top: float, bottom: float, max_pitch: float) -> Array:
    """Return (count,) evenly spaced y coordinates, centered between `top` and `bottom`."""
    pitch = min(max_pitch, (bottom - top) / max(1, count))
    return (top + bottom) / 2 + (np.arange(count) - (count - 1) / 2) * pitch
