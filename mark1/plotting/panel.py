"""The front panel: retina, relays, potentiometers, meters and lamps, for one slide."""

import math

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.text import Text

from mark1._utils.typing import Array
from mark1.experiments.sources import SlideLike, Source, get_machine
from mark1.facade.machine import Machine
from mark1.plotting.canvas import Box, Canvas
from mark1.plotting.figure_inputs import find_panel_units, format_panel_units, resolve_slide
from mark1.plotting.formatting import format_signed
from mark1.plotting.response import compute_response
from mark1.plotting.style import shorten_label
from mark1.plotting.themes import SIGNED_COLORS, ThemeName
from mark1.stimuli.slides import Label

_MAX_A_UNITS = 2048
_MAX_METERS_PER_ROW = 13
MAX_R_UNITS = 2 * _MAX_METERS_PER_ROW
_MAX_NEEDLE_ANGLE = math.radians(48)
_METER_TICKS = np.linspace(-1, 1, 11)
_POTENTIOMETER_ROW_PITCH = 12
_METER_ROW_PITCH = 24
_MAX_COMPACT_NAMES = 8


def front_panel(
    source: Source, slide: SlideLike = None, *, ax: Axes | None = None, theme: ThemeName | None = None
) -> Figure:
    """Draw the machine as it reads one slide: retina, relays, potentiometers, meters and lamps.

    A moving slide leaves a trail on the retina. Up to 2,048 A-units, from the first that has a potentiometer if not
    all fit, and 26 R-units are shown.

    Parameters
    ----------
    source : Result or Machine
        What `run` returns, or a machine.
    slide : Slides, array_like, PIL.Image.Image, Path, int or str, optional
        Slides (the first is shown), (rows, columns) cells, an image or its path, or a test slide's index or label.
        By default, a result's first test slide, or a dark retina for a machine.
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
        If the slide does not exist or is of another size than the retina.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> mark1.figures.front_panel(result, "vertical").savefig("panel.png")
    """
    machine = get_machine(source)
    picture = label = None
    if slide is not None or source is not machine:
        picture, label = resolve_slide(source, slide)
    panel = FrontPanel(machine, ax, theme=theme)
    panel.show_picture(picture, label)
    return panel.figure


def select_meter_range(volts: float) -> float:
    """Return the lowest of 1, 2, 5, 10, 20 and so on that is at least `volts`."""
    decade = 10.0 ** math.floor(math.log10(max(volts, 1)))
    return next(step * decade for step in (1, 2, 5, 10) if step * decade >= volts)


def compute_potentiometer_range(machine: Machine) -> float:
    """Return the 95th percentile of the nonzero potentiometers' magnitudes, in volts."""
    volts = machine.state.get_volts(find_panel_units(machine.board, _MAX_A_UNITS))
    return float(np.quantile(abs(volts[volts != 0]), 0.95)) if volts.any() else 1.0


def _compute_grid_shape(count: int) -> tuple[int, int]:
    """Return the rows and columns for `count` lamps, about twice as wide as high."""
    columns = min(count, math.ceil(math.sqrt(2 * count)))
    return math.ceil(count / columns), columns


class ReadingBox:
    """A box that shows the class that the machine read, and whether it is the slide's label."""

    def __init__(self, canvas: Canvas, left: float, top: float, width: float) -> None:
        canvas.add_box((left, top, width, 38))
        offsets = (12, 26, 33.5) if canvas.is_compact else (16, 31, 34.5)
        self._canvas = canvas
        self._max_width = width - 2
        self.texts = [canvas.add_note(left + width / 2, top + offset, "", "center") for offset in offsets]

    def show_reading(self, machine: Machine, picture: Array | None, label: Label | None) -> None:
        theme = self._canvas.theme
        predicted = None
        if picture is None:
            text = "no slide"
        elif not machine.code:
            text = "untrained"
        else:
            predicted = machine.read(picture[None]).labels[0]
            text = "undecided" if predicted is None else shorten_label(predicted)

        if label is None:
            color = theme.faint if picture is None else theme.positive
            caption_lines = ["", ""]
        elif predicted is not None and str(predicted) == str(label):
            color = theme.positive
            # Among directions of motion, "right" would read as a class.
            is_ambiguous = "right" in map(str, machine.state.require_code().classes)
            caption_lines = ["", "correct" if is_ambiguous else "right"]
        else:
            color = theme.negative
            caption_lines = ["should be", shorten_label(label)]

        headline, *captions = self.texts
        font_size = 18 if predicted is None else 28 if self._canvas.is_compact else 60
        self._canvas.update_text(headline, text, font_size, self._max_width, bold=True)
        headline.set_color(color)
        for caption, line in zip(captions, caption_lines, strict=True):
            self._canvas.update_text(caption, line, 12, self._max_width)


class FrontPanel(Canvas):
    """A canvas with `extra_height` free below the panel.

    `show_picture` updates only `a_layer_artists` and `r_layer_artists`, so that an animation can redraw just those.
    """

    def __init__(
        self, machine: Machine, ax: Axes | None = None, extra_height: float = 0, theme: ThemeName | None = None
    ) -> None:
        board = machine.board
        self._machine = machine
        self._a_units = len(find_panel_units(board, _MAX_A_UNITS))
        self._r_units = min(board.r_units, MAX_R_UNITS)
        self._grid_shape = _compute_grid_shape(self._a_units)
        row_count = math.ceil(self._r_units / _MAX_METERS_PER_ROW)
        self.height = 96 + (row_count - 1) * (_POTENTIOMETER_ROW_PITCH + _METER_ROW_PITCH)
        column_count = math.ceil(self._r_units / row_count)
        super().__init__(ax, self.height + extra_height, theme, has_small_labels=column_count > 10)

        self._potentiometer_images: list[AxesImage] = []
        self._meter_texts: list[Text] = []
        draw_parts = self._draw_compact if self.is_compact else self._draw_full
        draw_parts(row_count, column_count)

        self.a_layer_artists: list[Artist] = [
            self._cells,
            self._retina_note,
            self._relays,
            self._relay_note,
            self._meter_note,
        ]
        self.r_layer_artists: list[Artist] = [
            self._lamps,
            *self._reading_box.texts,
            *self._meter_texts,
            *self._potentiometer_images,
            self._needles,
        ]

    def _draw_full(self, row_count: int, column_count: int) -> None:
        self.add_heading(4, 5, "RETINA")
        self._retina_note = self.add_note(42, 5, "", "right")
        self.add_heading(46, 5, "A-UNITS")
        self._relay_note = self.add_note(122, 5, "", "right")
        self._add_lamp_grids((4, 8, 38, 38), (46, 8, 76, 38))
        self.add_heading(126, 5, "READING")
        self._reading_box = ReadingBox(self, left=126, top=8, width=30)
        self.add_heading(4, 51.5, "POTENTIOMETERS")
        self.add_signed_map_legend(32, 51.5, 3)
        self.add_note(39.5, 51.5, "laid out as the A-units; strong behind a closed relay")
        heading_y = 69.5 + (row_count - 1) * _POTENTIOMETER_ROW_PITCH
        self.add_heading(4, heading_y, "R-UNITS")
        self._meter_note = self.add_note(156, heading_y, "", "right")
        self._draw_r_units(column_count, heading_y + 3)

    def _draw_compact(self, row_count: int, column_count: int) -> None:
        """Draw every part, without the meters' volts, and without the names of more than 8 R-units."""
        relay_heading = "A-UNITS" if self._a_units == self._machine.board.a_units else "SOME A-UNITS"
        for x, heading in ((2, "RETINA"), (42, relay_heading), (114, "READING")):
            self.add_heading(x, 4.5, heading)
        self._retina_note, self._relay_note = (self.add_note(x, 51.5, "") for x in (2, 42))
        self._add_lamp_grids((2, 9, 38, 38), (42, 9, 70, 38))
        self._reading_box = ReadingBox(self, left=114, top=9, width=44)
        self.add_heading(2, 61, "POTENTIOMETERS")
        self.add_signed_map_legend(72, 61, 7)
        self.add_heading(2, 86.5, "R-UNITS")
        self._meter_note = self.add_note(158, 86.5, "", "right")
        pitch = 157 / max(6, column_count)
        rows, columns = np.divmod(np.arange(self._r_units), column_count)
        lefts, tops = 2 + pitch * columns, 91 + 13.5 * rows
        meter_height = 15 if row_count == 1 else 7.5
        lamp_centers = np.column_stack([lefts + (pitch - 1) / 2, tops + meter_height + (6 if row_count == 1 else 2.8)])
        for r_unit, (left, top, row) in enumerate(zip(lefts, tops, rows, strict=True)):
            self._add_potentiometer_image((left, 65.5 + 8 * row, pitch - 1, 16 / row_count - 0.5))
            self.add_box((left, top, pitch - 1, meter_height), self.theme.plate)
            if self._r_units <= _MAX_COMPACT_NAMES:
                self.add_text(left, 112.5, f"R{r_unit}", ha="left")
                lamp_centers[r_unit, 0] = left + 13
        self._needle_length = min(meter_height - 1.8, 0.6 * pitch)
        self._add_needles(np.column_stack([lefts + (pitch - 1) / 2, tops + meter_height - 1]))
        self._lamps = self.add_circles(lamp_centers, 7 if row_count == 1 else 4, edgecolor=self.theme.faint)

    def _add_lamp_grids(self, retina_box: Box, relay_box: Box) -> None:
        board = self._machine.board
        self._cells = self.add_circles(*self.add_grid_box(retina_box, (board.rows, board.columns)))
        self._relays = self.add_circles(*self.add_grid_box(relay_box, self._grid_shape, self._a_units))

    def _add_potentiometer_image(self, box: Box) -> None:
        self._potentiometer_images.append(self.add_image(box, np.zeros((*self._grid_shape, 4))))

    def _add_needles(self, pivots: Array) -> None:
        self._pivots = pivots
        tick_pivots = np.repeat(pivots, len(_METER_TICKS), axis=0)
        tick_deflections = np.tile(_METER_TICKS, self._r_units)
        tick_width, needle_width = (0.6, 1.5) if self.is_compact else (1, 2)
        ticks = self._compute_radial_segments(tick_pivots, tick_deflections, 0.88, 1.02)
        self.add_lines(ticks, self.theme.rule, tick_width)
        self._needles = self.add_lines([], self.theme.ink, needle_width, capstyle="round", zorder=3)

    def show_picture(
        self,
        picture: Array | None,
        label: Label | None = None,
        meter_range: float | None = None,
        potentiometer_range: float | None = None,
    ) -> None:
        """Show the response to `picture`, or to a dark retina. The ranges are in volts, and fit the data by default."""
        machine = self._machine
        board = machine.board
        light = np.zeros((board.rows, board.columns), bool) if picture is None else picture
        cells, relays, meters, _ = compute_response(machine, light)
        self._cells.set_facecolor(self.paint_cells(light, self.theme.positive, self.theme.unlit, cells))
        prefix, max_width = ("", 40) if self.is_compact else ("trail of ", 27)
        self.update_text(self._retina_note, f"{prefix}{len(light):,} frames" if light.ndim == 3 else "", 11, max_width)
        units = find_panel_units(board, _MAX_A_UNITS)[: self._a_units]
        is_closed = np.pad(relays[units], (0, self._a_units - len(units)))  # an event may have removed A-units
        self._relays.set_facecolor(self.get_lamp_colors(is_closed))
        note = f"{relays.sum():,} of {board.a_units:,} closed"
        if not self.is_compact:
            note += (" at the reading" if board.has_loops else "") + format_panel_units(board, units)
        self.update_text(self._relay_note, note, 11, max_width=122 if self.is_compact else 62)
        is_bright = relays[units] | (picture is None)
        self._show_potentiometers(units, is_bright, potentiometer_range or compute_potentiometer_range(machine))
        meters = meters[: self._r_units]
        self._show_meters(meters, meter_range or select_meter_range(abs(meters).max()))
        self._reading_box.show_reading(machine, picture, label)

    def _show_potentiometers(self, units: range, is_bright: Array, volt_range: float) -> None:
        rows, columns = self._grid_shape
        volts = self._machine.state.get_volts(units)
        links = self._machine.board.links[units]
        levels = np.clip(0.3 * volts / volt_range, -0.5, 0.5) * np.where(is_bright, 1, 0.3)[:, None] * links
        for r_unit, image in enumerate(self._potentiometer_images):
            cell_levels = np.pad(levels[:, r_unit], (0, rows * columns - len(units)))
            image.set_data(SIGNED_COLORS(0.5 + cell_levels.reshape(rows, columns)))

    def _show_meters(self, meters: Array, volt_range: float) -> None:
        note = f"meters ±{volt_range:,.0f} V"
        if self._r_units < self._machine.board.r_units:
            note = f"the first {self._r_units} of {self._machine.board.r_units}; {note}"
        self._meter_note.set_text(note)
        deflections = np.clip(meters / volt_range, -1, 1)
        self._needles.set_segments(self._compute_radial_segments(self._pivots, deflections, 0, 1))
        self._lamps.set_facecolor(self.get_lamp_colors(meters > 0))
        for text, volts in zip(self._meter_texts, meters, strict=False):
            text.set_text(format_signed(volts, 2 if volt_range < 100 else 0))

    def _draw_r_units(self, column_count: int, first_top: float) -> None:
        pitch = 154 / max(8, column_count)
        width = pitch - 2
        rows, columns = np.divmod(np.arange(self._r_units), column_count)
        centers = 4 + width / 2 + pitch * columns
        tops = first_top + _METER_ROW_PITCH * rows
        self._needle_length = min(9.0, pitch * 0.5)
        for r_unit, (center, top, row) in enumerate(zip(centers, tops, rows, strict=True)):
            left = center - width / 2
            self._add_potentiometer_image((left, 54.5 + _POTENTIOMETER_ROW_PITCH * row, width, 10))
            self.add_box((left, top, width, 12), self.theme.plate)
            self.add_text(center - width * 0.37, top + 9.9, "−", color=self.theme.ink)
            self.add_text(center + width * 0.37, top + 9.9, "+", color=self.theme.ink)
            self.add_text(left, top + 16.4, f"R{r_unit}", min(11, pitch * 0.66), ha="left")
            self._meter_texts.append(self.add_text(center, top + 20.8, "", 10, color=self.theme.faint))
        self._add_needles(np.column_stack([centers, tops + 11]))
        lamp_offset = max(0, 16 - pitch) / 3  # clears the R-unit's name where meters are narrow
        lamp_centers = np.column_stack([centers + lamp_offset, tops + 16.2])
        self._lamps = self.add_circles(
            lamp_centers, min(5.4, pitch / 3.2), edgecolor=self.theme.faint, linewidth=1.5 * self.scale
        )

    def _compute_radial_segments(self, pivots: Array, deflections: Array, inner: float, outer: float) -> list[Array]:
        """Return a segment for each deflection in [-1, 1], between two fractions of the needle's length."""
        angles = deflections * _MAX_NEEDLE_ANGLE
        vectors = self._needle_length * np.column_stack([np.sin(angles), -np.cos(angles)])
        return list(np.stack([pivots + inner * vectors, pivots + outer * vectors], axis=1))
