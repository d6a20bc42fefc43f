"""report.html: one self-contained page about a run."""

import base64
import io
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from mark1._numba.processes import run_long_jobs
from mark1._utils.durations import format_duration, serialize_duration
from mark1._utils.files import AnyPath, write_text
from mark1._utils.version import VERSION
from mark1.board.board import Board
from mark1.experiments.command_line import format_setting
from mark1.experiments.replay import ReplayError
from mark1.experiments.result import Result
from mark1.experiments.sources import check_result
from mark1.experiments.stimuli import StimuliConfig
from mark1.plotting import style
from mark1.plotting.classes import class_overlap
from mark1.plotting.cords import is_pooled
from mark1.plotting.curve_events import count_event_labels
from mark1.plotting.explanation import compute_explanation, draw_explanation, explain_slide
from mark1.plotting.formatting import format_count, format_machine, format_training, list_wiring_features
from mark1.plotting.galleries import misread, projection
from mark1.plotting.panel import front_panel
from mark1.plotting.potentiometer_history import potentiometer_history
from mark1.plotting.raster import OutlineCanvas
from mark1.plotting.scores import confusion, learning_curve
from mark1.plotting.signal_path import signal_path
from mark1.plotting.themes import ThemeName, parse_theme
from mark1.plotting.waveforms import timing_diagram
from mark1.stimuli.alphabets import parse_alphabet
from mark1.stimuli.distortion import DistortionConfig

_FigureFunction = Callable[..., Figure]  # of a `Result` and `theme`

# The report's figures, in order.
_CAPTIONS: dict[_FigureFunction, str] = {
    front_panel: "The front panel with the first test slide. Lit cells close relays; each meter sums the "
    "potentiometers behind closed relays; a lamp lights above zero.",
    signal_path: "The same slide, followed through a few of the relays.",
    learning_curve: "Each training slide is scored before it is corrected. The dot and the cross are the test.",
    confusion: "The test slides of each class, by what the machine read.",
    misread: "Test slides that the machine read wrongly.",
    explain_slide: "The first misread test slide: what decided the wrong answer. "
    "For any slide, with its evidence map, use mark1 show SOURCE explain --slide N.",
    class_overlap: "Classes that close the same relays are hard to tell apart. This depends on the board, "
    "and training does not change it.",
    projection: "Roughly where each R-unit looks for light. The machine itself is not linear.",
    potentiometer_history: "Some potentiometers during training, from the lowest at the end to the highest.",
    timing_diagram: "One more presentation, event by event. The motors run if a lamp is wrong or in doubt.",
}
_LOOP_CAPTIONS: dict[_FigureFunction, str] = {
    front_panel: "The front panel at the reading of the first test slide, shown to a machine at rest. This board has "
    "loops, so in the test a slide could also depend on those before it.",
    timing_diagram: "One more presentation, event by event. The loops can keep relays closed, or switching, after the "
    "shutter closes.",
}
_DPI = 120
_CSS_PIXELS_PER_INCH = 88
_MIN_CSS_PIXELS_PER_INCH = 66  # at which an 11 pt label has 10 CSS pixels
# Plots are drawn once, at a width that suits both a phone and half of a wide page.
_PLOT_INCHES = 5.6
_MATRICES = (confusion, class_overlap)
_SLOW_FIGURES = (front_panel, signal_path, explain_slide, class_overlap, potentiometer_history, timing_diagram)
_MAX_NARROW_CLASSES = 33  # the Cyrillic alphabet
_COMPACT_SIZE = (4.8, 3.6)  # inches, for the copy of a diagram that a phone shows
# The "Machine" and "Board" lines give these machine settings.
_SUMMARIZED_KEYS = ("preset", "rows", "columns", "r_units")
# Past these limits, the figures that simulate the machine again would be slow, and are omitted.
_MAX_SIMULATED_A_UNITS = 50_000
_MAX_REPLAY_COST = 10**9  # presentations × A-units
_MAX_FLIP_COST = 2**32  # flipped cells × cords; about a second
_STEPWISE_COST_FACTOR = 2000  # of a flipped slide that is simulated event by event


def write_report(result: Result, path: AnyPath, *, theme: ThemeName = "dark") -> None:
    """Write a self-contained HTML page with a run's scores, figures, set-up, response code and command.

    If the machine has changed since its test, the page has only the figures of the recorded scores.

    Parameters
    ----------
    result : Result
        What `run` returns.
    path : str or Path
        The file to write or replace.
    theme : {"dark", "light"}
        The colors of the page and its figures.

    Raises
    ------
    InputError
        If `result` has another type, `theme` is unknown, or `path` cannot be written.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.run("bars", {"training.epochs": 2})
    >>> mark1.write_report(result, "report.html")
    """
    check_result(result)
    write_text(path, render_report(result, theme))


def render_report(result: Result, theme: ThemeName, in_processes: bool = False) -> str:
    """Return the page. `in_processes` forks, which is for commands: a user's process may not survive a fork."""
    colors = parse_theme(theme)
    machine_changed = result.machine_changed
    setup = _describe_setup(result)
    if machine_changed:
        setup["Machine"] = "changed since the test, so this page does not show it"
        del setup["Board"]
    return load_template("report.html").render(
        result=result,
        version=VERSION,
        theme=colors,
        simulated_time=format_duration(result.training.seconds),
        wall_time=format_duration(result.wall_seconds),
        setup=setup,
        code=result.machine.state.require_code().to_strings(),
        figures=_render_figures(result, machine_changed, colors.name, in_processes),
    )


def load_template(name: str) -> Template:
    """Load an HTML template from this package."""
    environment = Environment(loader=PackageLoader("mark1.reports", "."), autoescape=True, undefined=StrictUndefined)
    return environment.get_template(name)


def embed_figure(figure: Figure, caption: str) -> dict[str, Any]:
    """Return an inline image for a template: base64 `png`, `caption`, and `width` and `min_width` in CSS pixels."""
    # `savefig` would draw a figure with a layout engine twice.
    figure.set_dpi(_DPI)
    canvas = figure.canvas if isinstance(figure.canvas, OutlineCanvas) else OutlineCanvas(figure)
    canvas.draw()
    png = encode_png(canvas.to_image())
    inches = figure.get_figwidth()
    return {
        "png": png,
        "caption": caption,
        "width": round(inches * _CSS_PIXELS_PER_INCH),
        "min_width": round(inches * _MIN_CSS_PIXELS_PER_INCH),
    }


def encode_png(image: Image.Image) -> str:
    """Return `image` as a PNG file in base64."""
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=2)
    return base64.b64encode(buffer.getvalue()).decode()


def _describe_setup(result: Result) -> dict[str, str]:
    """Map each heading of the set-up table to its text, omitting empty ones."""
    machine = result.machine
    board = machine.board
    slides = result.slides
    scenario = result.scenario
    stimuli = scenario.stimuli
    hardware = {key: value for key, value in scenario.machine.dump_explicit().items() if key not in _SUMMARIZED_KEYS}
    distortion = DistortionConfig.extract_from(slides.fresh or stimuli)
    distortions = _format_settings(distortion.model_dump(exclude_defaults=True))
    if slides.fresh:
        distortions += ", drawn afresh at each presentation"
    cords = f"{format_count(len(board.sources), 'cord')} from a {board.rows}×{board.columns} retina"
    timing = machine.model.timing.model_dump(exclude={"frame"})
    reinforcement = scenario.training.model_dump(include={"mode", "system", "margin"})
    frames = ""
    if (frame_count := slides.train.frames) > 1:
        timing["frame"] = serialize_duration(machine.model.timing.compute_frame_duration(frame_count))
        frames = f" of {frame_count:,} frames"
    setup = {
        "Machine": format_machine(machine),
        "Cabinet": _format_settings(hardware),
        "Board": ", ".join([cords, *list_wiring_features(board)]),
        "Slides": f"{len(slides.train):,}{frames} in {len(slides.train.classes)} classes to train on",
        "Motion": _describe_motion(stimuli),
        "Distortions": distortions,
        "Test letters": _describe_test_letters(stimuli),
        "Test distortions": _format_settings(stimuli.test_distortion.dump_explicit()),
        "Timing": _format_settings(timing),
        "Imperfections": _format_settings(machine.model.imperfections.model_dump(exclude_defaults=True)),
        **{f"Event {index}": _format_settings(event.dump_explicit()) for index, event in enumerate(scenario.events)},
        "Reinforcement": scenario.training.rule or _format_settings(reinforcement),
        "Training": format_training(result.training),
        "Measures": ", ".join(f"{name} {value}" for name, value in result.measures.items()),
        "State digest": result.state_digest,
    }
    return {heading: text for heading, text in setup.items() if text}


def _describe_motion(stimuli: StimuliConfig) -> str:
    if stimuli.directions:
        return f"{', '.join(stimuli.directions)}; step {', '.join(map(str, stimuli.step))}"
    return f"flashes {stimuli.flashes}" if stimuli.flashes else ""


def _describe_test_letters(stimuli: StimuliConfig) -> str:
    if not stimuli.test_letters or stimuli.test:
        return ""
    return f"{' '.join(parse_alphabet(stimuli.test_letters))}; held out of training"


def _format_settings(settings: dict[str, Any]) -> str:
    return ", ".join(f"{key} {format_setting(value)}" for key, value in settings.items())


def _select_figures(result: Result, machine_changed: bool) -> list[_FigureFunction]:
    if machine_changed:
        return [learning_curve, confusion, misread]
    functions = list(_CAPTIONS)
    a_units = result.machine.board.a_units
    replay_cost = result.training.presentations * a_units
    if a_units > _MAX_SIMULATED_A_UNITS:
        functions.remove(timing_diagram)
    if a_units > _MAX_SIMULATED_A_UNITS or not 0 < replay_cost <= _MAX_REPLAY_COST:
        functions.remove(potentiometer_history)
    if is_pooled(result.machine.board):
        functions.remove(projection)  # of a pooling board, it shows only the edges
    if result.test.accuracy == 1:
        functions.remove(explain_slide)
    return functions


def _estimate_flip_cost(result: Result) -> int:
    state, frames = result.machine.state, result.slides.test.frames
    board = state.model.board
    cost = frames * int(np.count_nonzero(board.outlet_use)) * len(board.sources)
    is_stepwise = not (state.model.settles_in_gap and state.get_timed_association(frames))
    return cost * _STEPWISE_COST_FACTOR if is_stepwise else cost


def _render_figures(
    result: Result, machine_changed: bool, theme: ThemeName, in_processes: bool
) -> list[dict[str, Any]]:
    functions = _select_figures(result, machine_changed)
    schedule = sorted(functions, key=lambda function: function not in _SLOW_FIGURES)  # so that workers end together
    jobs = [partial(_render_figure, function, result, theme) for function in schedule]
    figures = dict(zip(schedule, run_long_jobs(jobs) if in_processes else [job() for job in jobs], strict=True))
    return [figure for function in functions if (figure := figures[function])]


def _render_figure(function: _FigureFunction, result: Result, theme: ThemeName) -> dict[str, Any] | None:
    """Return the images of one figure, or None if it needs a replay that fails."""
    caption = _select_caption(function, result.machine.board)
    draw_figure = partial(function, result, theme=theme)
    if function is explain_slide:  # computed once for both layouts
        evidence = _estimate_flip_cost(result) <= _MAX_FLIP_COST
        explanation = compute_explanation(result, evidence=evidence)
        draw_figure = partial(draw_explanation, result.machine, explanation, evidence=evidence, theme=theme)
    # No plot here has ticks on top, which matplotlib would measure at each layout to place the title.
    with suppress(ReplayError), rc_context({"axes.titley": 1}):
        if height := _compute_plot_height(function, result):
            ax = _create_axes((_PLOT_INCHES, height), theme)
            return embed_figure(draw_figure(ax=ax), caption) | {"is_narrow": True}
        figure = embed_figure(draw_figure(ax=None), caption)
        if function not in _MATRICES:
            figure["compact"] = embed_figure(draw_figure(ax=_create_axes(_COMPACT_SIZE, theme)), "")
        return figure
    return None


def _select_caption(function: _FigureFunction, board: Board) -> str:
    if function is class_overlap and board.is_back_coupled:
        return "Classes that close the same relays are hard to tell apart."
    return (_CAPTIONS | (_LOOP_CAPTIONS if board.has_loops else {}))[function]


def _create_axes(size: tuple[float, float], theme: ThemeName) -> Axes:
    """Create axes that fill a figure of `size` inches. A plot then makes room for its own labels."""
    figure = style.create_figure(size, constrained=False, theme=theme)
    figure.set_dpi(_DPI)
    ax: Axes = figure.subplots(gridspec_kw={"left": 0.015, "right": 0.975, "bottom": 0.01, "top": 0.99})
    ax.spines[:].set_in_layout(False)  # slow to measure, and inside the labels
    return ax


def _compute_plot_height(function: _FigureFunction, result: Result) -> float | None:
    """Return the inches for a plot of a phone's width, or None for a figure that needs its default size."""
    if function is learning_curve:
        label_count = count_event_labels(result.training.curve)
        return 5.4 + 0.22 * (label_count + 2 if label_count else 0)
    if function in _MATRICES:
        class_count = len(result.test.reading.code.classes)
        return max(5.4, 1.8 + 0.165 * class_count) if class_count <= _MAX_NARROW_CLASSES else None
    return {potentiometer_history: 5.6, timing_diagram: 5.8}.get(function)
