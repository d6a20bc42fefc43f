"""mark1 show and trace."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import mark1
from mark1._utils.errors import InputError, prefix_errors
from mark1.cli.options import ChangesOption, Force, SeedOption, ThemeOption, parse_changes, parse_theme_option
from mark1.cli.outputs import check_figure, check_file, check_film, find_unused_path, print_written_paths
from mark1.cli.terminal import print_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from mark1.experiments.distorted_tests import DistortionChanges
    from mark1.experiments.result import Result
    from mark1.experiments.sources import Source
    from mark1.plotting.scores import CurveAxis
    from mark1.plotting.themes import ThemeName
    from mark1.stimuli.slides import Slides


@dataclass(frozen=True)
class _Inputs:
    """The arguments of `mark1 show`, loaded."""

    source: "Source"
    slides: "Slides | None"  # from --slide, --label, --image or --slides
    slides_path: Path | None
    units: list[str] | None
    slide_index: int | None
    labels: list[str]
    before: str | None
    theme: "ThemeName"
    x_axis: "CurveAxis"

    @property
    def result(self) -> "Result":
        from mark1.experiments.sources import check_result

        return check_result(self.source)

    @property
    def unit(self) -> str | None:
        return self.units[0] if self.units else None


@dataclass(frozen=True)
class _FigureSpec:
    draw: Callable[[_Inputs], "Figure"]
    options: Collection[str] = ()  # that apply to the figure
    machine_only: bool = False  # it needs no slides or scores
    needs_training_slides: bool = False  # even with --slides
    selects_slides: bool = False  # it applies --slide and --label itself, to the whole set


def _draw_confusion(inputs: _Inputs) -> "Figure":
    from mark1.experiments.sources import get_machine

    if inputs.slides is None:
        return mark1.figures.confusion(inputs.result, theme=inputs.theme)
    with prefix_errors(inputs.slides_path):
        score = mark1.score(get_machine(inputs.source), inputs.slides)
    return mark1.figures.confusion(score, theme=inputs.theme)


def _draw_lesions(inputs: _Inputs) -> "Figure":
    from mark1.cli.printing import show_progress

    with show_progress("Scoring lesions") as progress:
        curve = mark1.score_lesions(inputs.result, inputs.slides, progress=progress)
    return mark1.figures.lesion_curve(curve, theme=inputs.theme)


def _draw_explanation(inputs: _Inputs) -> "Figure":
    from mark1.experiments.sources import find_slide_index, get_slides

    if inputs.slides is not None and inputs.slides_path is None:  # from --image
        return mark1.figures.explain_slide(inputs.source, inputs.slides, theme=inputs.theme)
    index = inputs.slide_index
    if inputs.labels:
        index = find_slide_index(get_slides(inputs.source, inputs.slides), index or 0, inputs.labels[0])
    return mark1.figures.explain_slide(inputs.source, index, inputs.slides, theme=inputs.theme)


def _draw_difference(inputs: _Inputs) -> "Figure":
    first, second = inputs.labels
    return mark1.figures.compare_classes(inputs.source, first, second, inputs.slides, theme=inputs.theme)


def _draw_changes(inputs: _Inputs) -> "Figure":
    from mark1.explanation.machines import check_same_optics

    assert inputs.before is not None
    with prefix_errors("--before"):
        before = _load_source(inputs.before, {}, machine_only=True)
    check_same_optics(before, inputs.source)  # the pictures of --slides pass through those of SOURCE
    return mark1.figures.compare_machines(before, inputs.source, inputs.slides, theme=inputs.theme)


_ONE_SLIDE = ("--slide", "--label", "--image")
# `mark1.figures` is imported on first access, so the lambdas keep matplotlib and NumPy out of `mark1 --help`.
_FIGURES = {
    "panel": _FigureSpec(
        lambda inputs: mark1.figures.front_panel(inputs.source, inputs.slides, theme=inputs.theme), _ONE_SLIDE
    ),
    "path": _FigureSpec(
        lambda inputs: mark1.figures.signal_path(inputs.source, inputs.slides, theme=inputs.theme), _ONE_SLIDE
    ),
    "timing": _FigureSpec(
        lambda inputs: mark1.figures.timing_diagram(inputs.source, inputs.slides, theme=inputs.theme), _ONE_SLIDE
    ),
    "unit": _FigureSpec(
        lambda inputs: mark1.figures.a_unit(inputs.source, inputs.unit, inputs.slides, theme=inputs.theme),
        ["--unit", "--slides"],
    ),
    "raster": _FigureSpec(
        lambda inputs: mark1.figures.raster(inputs.source, inputs.slides, theme=inputs.theme), ["--slides"]
    ),
    "activity": _FigureSpec(
        lambda inputs: mark1.figures.class_activity(inputs.source, inputs.slides, theme=inputs.theme), ["--slides"]
    ),
    "overlap": _FigureSpec(
        lambda inputs: mark1.figures.class_overlap(inputs.source, inputs.slides, theme=inputs.theme), ["--slides"]
    ),
    "misread": _FigureSpec(
        lambda inputs: mark1.figures.misread(inputs.source, inputs.slides, theme=inputs.theme), ["--slides"]
    ),
    "explain": _FigureSpec(_draw_explanation, [*_ONE_SLIDE, "--slides"], selects_slides=True),
    "difference": _FigureSpec(_draw_difference, ["--label", "--slides"], selects_slides=True),
    "changes": _FigureSpec(_draw_changes, ["--before", "--slides"]),
    "confusion": _FigureSpec(_draw_confusion, ["--slides"]),
    "lesions": _FigureSpec(_draw_lesions, ["--slides"], needs_training_slides=True),
    "projection": _FigureSpec(
        lambda inputs: mark1.figures.projection(inputs.source, theme=inputs.theme), machine_only=True
    ),
    "potentiometers": _FigureSpec(
        lambda inputs: mark1.figures.potentiometer_history(inputs.source, theme=inputs.theme)
    ),
    "curve": _FigureSpec(
        lambda inputs: mark1.figures.learning_curve(inputs.result, x_axis=inputs.x_axis, theme=inputs.theme),
        ["--x-axis"],
    ),
    "board": _FigureSpec(
        lambda inputs: mark1.figures.patchboard(inputs.source, inputs.units, theme=inputs.theme),
        ["--unit"],
        machine_only=True,
    ),
}
_OPTIONS_BY_FIGURE = {name: spec.options for name, spec in _FIGURES.items()} | {"film": ["--frames"]}
SourceName = Annotated[
    str, typer.Argument(metavar="SOURCE", help="A run's directory, a machine.npz, or a scenario to run first.")
]


def show_figure(
    source: SourceName,
    figure: Annotated[
        str, typer.Argument(metavar="[FIGURE]", help=f"One of {', '.join(_OPTIONS_BY_FIGURE)}.")
    ] = "panel",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png, .svg or .pdf, or a film's .gif; by default, a new PNG.")
    ] = None,
    slide: Annotated[int | None, typer.Option(min=0, metavar="N", help="Show this test slide, from 0.")] = None,
    labels: Annotated[
        list[str] | None,
        typer.Option(
            "--label",
            metavar="CLASS",
            help="Take the slide from this class, or give --image its class; give two for difference.",
        ),
    ] = None,
    image: Annotated[Path | None, typer.Option(metavar="FILE", help="Show this image.")] = None,
    slides: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Use this set of pictures, not the test slides.")
    ] = None,
    before: Annotated[
        str | None,
        typer.Option(metavar="OTHER", help="The run, machine or scenario that changes compares SOURCE with."),
    ] = None,
    units: Annotated[
        list[str] | None, typer.Option("--unit", metavar="N", help="The A-unit; repeat it for the board.")
    ] = None,
    frames: Annotated[
        int | None, typer.Option(metavar="N", help="The number of frames in the film; by default, 100.")
    ] = None,
    x_axis: Annotated[
        str | None, typer.Option(metavar="NAME", help="The curve's axis: time (the default) or presentations.")
    ] = None,
    theme: ThemeOption = None,
    changes: ChangesOption = None,
    seed: SeedOption = None,
    force: Force = False,
) -> None:
    """Draw a figure of a run, or film its training."""
    from mark1._utils.config import parse_choice

    name = parse_choice(figure, tuple(_OPTIONS_BY_FIGURE), "figure")
    options = {
        "--slide": slide,
        "--label": labels,
        "--before": before,
        "--image": image,
        "--slides": slides,
        "--unit": units,
        "--frames": frames,
        "--x-axis": x_axis,
    }
    _check_options(name, [option for option, value in options.items() if value is not None])
    if name == "unit" and units and len(units) > 1:
        raise InputError(f"--unit must be given once for this figure, got {len(units)} values")
    labels = labels or []
    _check_label_count(name, len(labels))
    if name == "changes" and before is None:
        raise InputError("changes needs --before, with the run, machine.npz or scenario to compare SOURCE with")

    from mark1.cli import printing
    from mark1.experiments.sources import check_result
    from mark1.plotting import film, style
    from mark1.plotting.scores import parse_curve_axis

    axis_name = parse_curve_axis("time" if x_axis is None else x_axis, "--x-axis")
    theme_name = parse_theme_option(theme)
    if name == "film":
        out = out or find_unused_path(name, "gif")
        check_film(out, force)
        with printing.report_compilation():
            result = check_result(_load_source(source, parse_changes(changes, seed)))
            film.write_film(result, out, frames=film.DEFAULT_FRAMES if frames is None else frames, theme=theme_name)
    else:
        spec = _FIGURES[name]
        out = out or find_unused_path(name, "png")
        check_figure(out, force)
        with printing.report_compilation():
            machine_only = (
                spec.machine_only or image is not None or (slides is not None and not spec.needs_training_slides)
            )
            overrides = parse_changes(changes, seed)
            distortion = _parse_distortion(source, name, overrides)
            loaded_source = _load_source(source, {} if distortion else overrides, machine_only)
            index, label = (None, None) if spec.selects_slides and not image else (slide, next(iter(labels), None))
            loaded_source, loaded_slides, footnote = _load_distorted_slides(
                loaded_source, distortion, index, label, image, slides
            )
            inputs = _Inputs(loaded_source, loaded_slides, slides, units, slide, labels, before, theme_name, axis_name)
            drawing = spec.draw(inputs)
            if footnote:
                style.add_footnote(drawing, footnote)
            style.save_figure(drawing, out)
        if footnote:
            print_line(footnote)
    print_written_paths(out)


def _check_options(figure: str, given_options: list[str]) -> None:
    for option in given_options:
        if option not in _OPTIONS_BY_FIGURE[figure]:
            figures = [name for name, options in _OPTIONS_BY_FIGURE.items() if option in options]
            raise InputError(f"{option} does not apply to {figure}; it applies to {', '.join(figures)}")
    for option in ("--slide", "--slides"):
        if "--image" in given_options and option in given_options:
            raise InputError(f"--image and {option} are mutually exclusive; give one of them")


def _check_label_count(figure: str, count: int) -> None:
    if figure == "difference" and count != 2:
        raise InputError(f"--label must be given twice for difference, as in --label E --label F, got {count}")
    if figure != "difference" and count > 1:
        raise InputError(f"--label must be given once for this figure, got {count} values")


def _parse_distortion(source: str, figure: str, changes: dict[str, Any]) -> "DistortionChanges | None":
    """Return the distortions that `changes` give a saved machine's slides. For a scenario, they change the run."""
    from mark1.experiments.distorted_tests import DistortionChanges
    from mark1.experiments.run import find_machine_file

    if not (changes and find_machine_file(source, {})):
        return None
    distortion = DistortionChanges.from_changes(changes)
    if not {"--slide", "--slides"} & set(_OPTIONS_BY_FIGURE[figure]):
        raise InputError(f"this machine is trained, so --set and --seed distort test slides, but {figure} shows none")
    return distortion


def _load_distorted_slides(
    source: "Source",
    distortion: "DistortionChanges | None",
    index: int | None,
    label: str | None,
    image_path: Path | None,
    slides_path: Path | None,
) -> tuple["Source", "Slides | None", str]:
    """Apply any `distortion` to the source's test slides or the user's pictures, and describe it."""
    from mark1.experiments.distorted_tests import replace_test_slides
    from mark1.experiments.sources import check_result, get_machine

    description = ""
    if distortion and not (image_path or slides_path):
        distorted = distortion.distort_test(check_result(source))
        source, description = replace_test_slides(check_result(source), distorted.slides), distorted.description
    slides = _load_slides(source, index, label, image_path, slides_path)
    if distortion and slides and (image_path or slides_path):
        distorted = distortion.distort_pictures(get_machine(source), slides)
        slides, description = distorted.slides, distorted.description
    return source, slides, description


def _load_slides(
    source: "Source", index: int | None, label: str | None, image_path: Path | None, slides_path: Path | None
) -> "Slides | None":
    """Return the slides that the options select, or None for the figure's default."""
    from mark1.experiments.given_slides import load_machine_slides
    from mark1.experiments.sources import get_machine, get_slides, select_slide

    if slides_path:
        return load_machine_slides(slides_path, get_machine(source))
    if image_path:
        return mark1.images([image_path], [label or ""], like=get_machine(source))
    if index is not None or label is not None:
        return select_slide(get_slides(source, None), index or 0, label)
    return None


def trace_signals(
    source: SourceName,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .vcd or .csv; by default, a new VCD.")] = None,
    signals: Annotated[
        list[str] | None,
        typer.Option("--signal", metavar="NAME", help="events, cells, a_units, meters, lamps or potentiometers."),
    ] = None,
    start: Annotated[str | None, typer.Option(metavar="TIME", help="Begin at this time, as in 20min.")] = None,
    length: Annotated[
        str | None, typer.Option(metavar="TIME", help="By default 10s, or the whole run with --every.")
    ] = None,
    every: Annotated[
        str | None, typer.Option(metavar="TIME", help="Sample at this interval, not at each change.")
    ] = None,
    changes: ChangesOption = None,
    seed: SeedOption = None,
    force: Force = False,
) -> None:
    """Write the signals of a run's training as VCD or CSV."""
    from mark1.cli import printing
    from mark1.reports.traces import write_trace

    out = out or find_unused_path("trace", "vcd")
    check_file(out, force)
    with printing.report_compilation():
        result = _load_source(source, parse_changes(changes, seed))
        write_trace(result, out, signals, start=start, length=length, every=every)
    print_written_paths(out)


def _load_source(source: str, changes: dict[str, Any], machine_only: bool = False) -> "Source":
    """Load a saved run, or run a scenario. `machine_only` skips a saved run's slides, whose files may be missing."""
    from mark1.experiments.replay import load_result
    from mark1.experiments.run import find_machine_file, run
    from mark1.facade.storage import load

    if path := find_machine_file(source, changes):
        return load(path) if machine_only else load_result(path)
    return run(source, changes)
