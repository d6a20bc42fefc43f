"""A GIF of training: the front panel reads test slides while the learning curve advances."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.colors import to_rgb
from matplotlib.patches import Rectangle
from PIL import Image
from pydantic import Field

from mark1._utils.config import Config
from mark1._utils.durations import SECOND, format_duration
from mark1._utils.errors import InputError
from mark1._utils.files import AnyPath
from mark1._utils.typing import Array
from mark1.experiments.replay import Replay
from mark1.experiments.result import Result
from mark1.experiments.sources import check_result, sample_stratified
from mark1.plotting.curve_events import find_pause_indices
from mark1.plotting.formatting import format_count
from mark1.plotting.gif import write_gif
from mark1.plotting.panel import FrontPanel, compute_potentiometer_range, select_meter_range
from mark1.plotting.raster import OutlineCanvas
from mark1.plotting.themes import DASHES, SIGNED_COLORS, Theme, ThemeName
from mark1.plotting.time_axis import select_log_ticks

DEFAULT_FRAMES = 100
_MAX_FRAMES = 500
_DPI = 75
_FRAME_MILLISECONDS = 160
_FRAMES_PER_SLIDE = 5


class _FilmConfig(Config):
    frames: int = Field(ge=2, le=_MAX_FRAMES)


def write_film(result: Result, path: AnyPath, *, frames: int = DEFAULT_FRAMES, theme: ThemeName = "dark") -> None:
    """Replay a run's training, and write a GIF of the front panel reading test slides as it learns.

    Time runs on a log scale, since most learning happens early. The replay takes at least as long as the training did.

    Parameters
    ----------
    result : Result
        What `run` returns.
    path : str or Path
        The .gif file to write or replace.
    frames : int
        The number of frames, from 2 to 500.
    theme : {"dark", "light"}
        The colors of the film.

    Raises
    ------
    InputError
        If an argument is invalid, the training took no time, or the replay does not reproduce the machine.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> mark1.write_film(result, "training.gif", frames=2)
    """
    check_result(result)
    config = _FilmConfig.from_mapping({"frames": frames})
    if not result.training.seconds:
        raise InputError("a film needs training that took simulated time, got 0 s; raise training.epochs")
    write_gif(_render_frames(result, config.frames, theme), path, _FRAME_MILLISECONDS)


def _render_frames(result: Result, frame_count: int, theme: ThemeName) -> Iterator[Image.Image]:
    """Render by blitting: the static artists once, the A-layer when it changes, and the rest for every frame."""
    replay = Replay(result)
    machine = replay.machine
    slides = sample_stratified(result.slides.test, _MAX_FRAMES)
    panel = FrontPanel(machine, extra_height=27, theme=theme)
    curve = _AnimatedCurve(panel, result)
    # The ranges come from the final state, so that needles and potentiometers visibly grow.
    meter_range = select_meter_range(float(np.quantile(abs(result.test.reading.meters), 0.7)))
    final_potentiometer_range = compute_potentiometer_range(result.machine)
    palette = _create_palette(panel.theme)

    frame_artists = panel.r_layer_artists + curve.animated_artists
    for artist in panel.a_layer_artists + frame_artists:
        artist.set_visible(False)
    panel.figure.set_dpi(_DPI)
    agg_canvas: Any = OutlineCanvas(panel.figure)
    agg_canvas.draw()
    static_background = agg_canvas.copy_from_bbox(panel.figure.bbox)
    a_layer_background = None
    previous_a_layer_key = None

    def blit_artists(background: object, artists: list[Artist]) -> None:
        agg_canvas.restore_region(background)
        for artist in artists:
            artist.set_visible(True)
            panel.ax.draw_artist(artist)

    for frame_index, seconds in enumerate(np.geomspace(curve.start_seconds, curve.end_seconds, frame_count)):
        replay.run_until(round(seconds * SECOND))
        slide = slides[frame_index // _FRAMES_PER_SLIDE % len(slides)]
        potentiometer_range = (final_potentiometer_range * compute_potentiometer_range(machine)) ** 0.5
        panel.show_picture(slide.pictures[0], slide.classes[0], meter_range, potentiometer_range)
        curve.show_progress(seconds, machine.training_state.presentation_count)
        # Hundreds of lamps are slow to draw, and change only with the slide or the board.
        a_layer_key = (slide.compute_digest(), machine.activity(slide).tobytes())
        if a_layer_key != previous_a_layer_key:
            blit_artists(static_background, panel.a_layer_artists)
            a_layer_background = agg_canvas.copy_from_bbox(panel.figure.bbox)
            previous_a_layer_key = a_layer_key
        blit_artists(a_layer_background, frame_artists)
        yield agg_canvas.to_image().quantize(palette=palette, dither=Image.Dither.NONE)
    replay.run_to_end()


class _AnimatedCurve:
    """The learning curve below the panel, clipped at the current time."""

    def __init__(self, panel: FrontPanel, result: Result) -> None:
        curve, theme = result.training.curve, panel.theme
        self._top = top = panel.height + 6
        self.end_seconds = result.training.seconds
        self.start_seconds = max(1 / SECOND / 2, min(curve.seconds[0], self.end_seconds) / 8)
        panel.add_heading(4, top - 3, "LEARNING")
        panel.add_text(24, top - 3, "━ accuracy", ha="left", color=theme.positive)
        panel.add_text(41, top - 3, "╍ exact", ha="left", color=theme.negative)
        panel.add_box((12, top, 144, 16))
        for label, y in (("100%", top + 1.5), ("0%", top + 14.5)):
            panel.add_note(11, y, label, "right")
            panel.add_lines([[(13, y), (155, y)]], theme.rule, 0.8)
        for label, seconds in select_log_ticks(self.start_seconds, self.end_seconds).items():
            panel.add_note(min(float(self._compute_x(seconds)), 151), top + 18.5, label, "center")
        self._clip_box = Rectangle((13, top), 0, 16, transform=panel.ax.transData)
        self._clipped_artists: list[Artist] = []
        for start, end, _ in curve.repluggings:
            left, right = self._compute_x(np.array([start, end]))
            band = Rectangle((left, top + 0.5), right - left, 15, facecolor=theme.unlit, edgecolor=theme.faint)
            self._clipped_artists.append(panel.ax.add_artist(panel.track_artist(band)))
        if curve.repluggings:
            panel.add_box((54, top - 4.2, 3, 2.4), theme.unlit)
            panel.add_note(58, top - 3, "replugging")
        for scores, color, linestyle in ((curve.accuracy, theme.positive, "-"), (curve.exact, theme.negative, DASHES)):
            points = np.column_stack([self._compute_x(curve.seconds), top + 14.5 - 13 * scores])
            segments = np.split(points, find_pause_indices(curve))
            self._clipped_artists.append(panel.add_lines(segments, color, 2.4, linestyle=linestyle))
        self._cursor = panel.add_lines([], theme.text, 1.5)
        self._progress_text = panel.add_text(156, top - 3, "", 12, ha="right")
        self.animated_artists: list[Artist] = [*self._clipped_artists, self._cursor, self._progress_text]

    def show_progress(self, seconds: float, presentation_count: int) -> None:
        x = float(self._compute_x(seconds))
        self._clip_box.set_width(x - 13)
        for artist in self._clipped_artists:
            artist.set_clip_path(self._clip_box)
        self._cursor.set_segments([[(x, self._top + 0.5), (x, self._top + 15.5)]])
        self._progress_text.set_text(f"{format_count(presentation_count, 'presentation')}, {format_duration(seconds)}")

    def _compute_x(self, seconds: Array | float) -> Array:
        start = self.start_seconds
        return 13 + 142 * np.log(np.maximum(seconds, start) / start) / np.log(self.end_seconds / start)


def _create_palette(theme: Theme) -> Image.Image:
    """Create one palette for all frames, so that unchanged pixels compress to nothing."""
    blended_colors = [  # by antialiasing
        *((theme.background, color) for color in (theme.text, theme.faint, theme.positive, theme.negative)),
        (theme.ink, theme.plate),
        (theme.surface, theme.unlit),
        (theme.rule, theme.surface),
    ]
    gradients = [np.linspace(to_rgb(start), to_rgb(end), 6) for start, end in blended_colors]
    gradients.append(SIGNED_COLORS(np.linspace(0, 1, 25))[:, :3])
    colors = np.rint(255 * np.concatenate(gradients)).astype(np.uint8)
    # Pillow matches only 6 bits of each channel, so that a color close to white would replace it.
    colors[colors.min(axis=1) >= 248] = 255
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.unique(colors, axis=0).tobytes())
    return palette
