"""`fit_board`: the inputs of a fit, taken from a scenario. `mark1.optimization.fitting` has the algorithm."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from threadpoolctl import threadpool_limits

from mark1._numba.streams import derive_stream_key
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.progress import ProgressCallback
from mark1.board.board import Board
from mark1.board.graph import to_graph
from mark1.experiments.fitting_pictures import MAX_BLANK_FRACTION, MOVING_SLIDES_MESSAGE, TrainingPictures
from mark1.experiments.given_slides import is_given_slides
from mark1.experiments.run import build_machine
from mark1.experiments.scenario import Scenario, load_scenario
from mark1.experiments.stimuli import load_source, make_slides
from mark1.machine.slide_record import SlideRecord
from mark1.optimization.augmentation import Augmentation, Relabeler, keep_targets
from mark1.optimization.distillation import count_teacher_steps, train_teacher
from mark1.optimization.fitting import BoardFitter, build_reference_board
from mark1.optimization.pilots import PilotFitter
from mark1.optimization.settings_search import SettingsSearch, apply_changes, build_warp, plan_search
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.optics import FramingConfig, Optics
from mark1.stimuli.slides import Slides
from mark1.training.fitted import build_fitting_attributes

if TYPE_CHECKING:
    import networkx as nx

# Fitted cords can use finer strokes than random ones, and need the outlets of more cells.
_INITIAL_OPTICS = {"size": 0.9, "stroke": 3.0}
# Users' test pictures are never distorted, whereas generated ones always are.
_USER_PICTURE_DISTORTED_FRACTION = 7 / 8
_MAX_MIRROR_PILOT_STEPS = 600


def fit_board(
    scenario: AnyPath,
    changes: Mapping[str, object] | None = None,
    *,
    seed: int | None = None,
    progress: ProgressCallback | None = None,
) -> "nx.MultiDiGraph":
    """Fit a board's cords, thresholds and response code to a scenario's training slides.

    For your own pictures, short pilot fits first choose the optics and distortions that the scenario does not state.

    Parameters
    ----------
    scenario : str or path-like
        The name of a shipped scenario, or a TOML file. Its `[fitting]` section configures the fit.
    changes : mapping, optional
        Values by dotted scenario key, as after `--set`, such as {"fitting.steps": 100}.
    seed : int, optional
        Overrides the scenario's seed.
    progress : callable, optional
        Called with the number of completed steps and the total number, including those of preliminary fits.

    Returns
    -------
    networkx.MultiDiGraph
        A board with the dimensions of the scenario's board, no A→R edges, and the graph attributes `code`, `optics`
        and `fitted_on`. For your own pictures, `distortion` records the distortions and mirrors.

    Raises
    ------
    InputError
        If the scenario is not found or is invalid, or the board is too large to fit.

    Examples
    --------
    >>> import mark1
    >>> board = mark1.fit_board("e-vs-x", {"fitting.steps": 5, "wiring.a_units": 32}, seed=2)
    >>> mark1.board_stats(board)["a_units"], sorted(board.graph)
    (32, ['code', 'columns', 'fitted_on', 'optics', 'rows'])
    """
    config = load_scenario(scenario, changes, seed)
    # BLAS threads busy-wait against any other work on the cores, which can make a fit four times as slow.
    with prefix_errors(scenario), threadpool_limits(1, "blas"):
        return to_graph(_fit_scenario(config, progress))


def describe_choices(graph: "nx.MultiDiGraph") -> list[str]:
    """Return lines that state the optics and distortions of a board that was fitted to a user's pictures."""
    if "distortion" not in graph.graph:
        return []
    optics = json.loads(graph.graph["optics"])
    distortion = json.loads(graph.graph["distortion"])
    mirrors = distortion.pop("mirrors", [])
    return [
        f"Optics: {_format_settings({key: optics[key] for key in FramingConfig.model_fields})}.",
        f"Distortions: {_format_settings(distortion) or 'none'}. Mirrors: {', '.join(mirrors) or 'none'}.",
    ]


def _format_settings(settings: Mapping[str, object]) -> str:
    return ", ".join(f"{key} {value:{'' if isinstance(value, str) else 'g'}}" for key, value in settings.items())


class _StepCounter:
    def __init__(self, total: int, progress: ProgressCallback | None) -> None:
        self._total = total
        self._progress = progress
        self._completed = 0

    def add_steps(self, count: int = 1) -> None:
        self._completed += count
        if self._progress:
            self._progress(self._completed, self._total)

    def skip_to_last(self, remaining_count: int) -> None:
        self._completed = self._total - remaining_count


def _fit_scenario(scenario: Scenario, progress: ProgressCallback | None) -> Board:
    if is_given_slides(scenario.stimuli.train):
        raise InputError(
            "stimuli.train must be a path here, since a fit chooses the optics for the pictures, got Slides"
        )
    if scenario.stimuli.adds_motion or (scenario.stimuli.frames or 1) > 1:
        raise InputError(MOVING_SLIDES_MESSAGE)
    reference_board = build_reference_board(build_machine(scenario).board, scenario.machine, scenario.seed)
    with prefix_errors("wiring"):
        fitter = BoardFitter(reference_board, scenario.fitting.cords, scenario.machine.outlets, scenario.seed)
    optics = scenario.stimuli.build_optics(reference_board.rows, reference_board.columns)
    fit_source = _fit_user_pictures if scenario.stimuli.train else _fit_drawn_slides
    return fit_source(scenario, fitter, optics, progress)


def _fit_drawn_slides(
    scenario: Scenario, fitter: BoardFitter, optics: Optics, progress: ProgressCallback | None
) -> Board:
    stimuli = scenario.stimuli
    # No run can draw the writers of this seed, so their slides need no record in `fitted_on`.
    slide_seed = derive_stream_key(scenario.seed, "fitting writers") if stimuli.writers else scenario.seed
    slide_sets = make_slides(stimuli, optics, slide_seed)
    slides = slide_sets.originals
    augmentation = Augmentation(_get_stated_distortion(scenario, slides), distorted_fraction=1)
    code = fitter.choose_initial_code(slides, scenario.training.code, augmentation)
    counter = _StepCounter(scenario.fitting.steps, progress)
    learn_code = scenario.training.code == "fitted"
    board = fitter.fit_slides(slides, augmentation, code, learn_code, scenario.fitting.steps, counter.add_steps)
    if stimuli.writers:
        return _add_attributes(board, load_source(stimuli.model_copy(update={"writers": 0}), optics, slide_seed).train)
    return _add_attributes(board, slide_sets.train)


def _fit_user_pictures(
    scenario: Scenario, fitter: BoardFitter, optics: Optics, progress: ProgressCallback | None
) -> Board:
    stimuli, step_count, seed = scenario.stimuli, scenario.fitting.steps, scenario.seed
    stated_keys = stimuli.model_fields_set | scenario.fitting.model_fields_set
    pictures = TrainingPictures(stimuli, apply_changes(optics, _INITIAL_OPTICS, stated_keys), seed)
    optics = pictures.slides.optics
    distortion = _get_stated_distortion(scenario, pictures.slides)
    if stimuli.frame != "whole" and not stimuli.is_enabled:
        distortion = apply_changes(distortion, build_warp(1, optics), stated_keys)
    augmentation = Augmentation(distortion, _USER_PICTURE_DISTORTED_FRACTION)
    code = fitter.choose_initial_code(pictures.slides, scenario.training.code, augmentation)

    plan = plan_search(step_count)
    teacher_steps = count_teacher_steps(fitter.reference_board, step_count) if scenario.fitting.distill else 0
    counter = _StepCounter(step_count + teacher_steps + plan.pilot_count * plan.pilot_steps, progress)
    project_sample = pictures.draw_sample(plan.sample_size)
    search = SettingsSearch(
        PilotFitter(fitter.build_pilot_network, plan.pilot_steps, seed),
        project_sample,
        stated_keys,
        plan.pilot_count,
        counter.add_steps,
    )
    slides = pictures.project_all(search.choose_optics(optics, augmentation))
    # The sample of large pictures is reduced, which can reveal ink that their noise hides at full size.
    blank_excess = slides.blank.mean() - MAX_BLANK_FRACTION
    if blank_excess > 0 and blank_excess > project_sample(slides.optics).blank.mean():
        slides = pictures.slides
    if scenario.fitting.mirror:
        mirror_fitter = PilotFitter(fitter.build_pilot_network, min(step_count, _MAX_MIRROR_PILOT_STEPS), seed)
        augmentation = replace(augmentation, mirrors=mirror_fitter.find_mirrors(slides, augmentation))
    augmentation = replace(augmentation, distortion=search.choose_distortion(slides.optics, augmentation))
    counter.skip_to_last(teacher_steps + step_count)

    relabel: Relabeler = keep_targets
    if teacher_steps:
        teacher_seed = derive_stream_key(seed, "teacher")
        relabel = train_teacher(
            fitter.reference_board, slides, augmentation, teacher_steps, teacher_seed, counter.add_steps
        )
    learn_code = scenario.training.code == "fitted"
    board = fitter.fit_slides(slides, augmentation, code, learn_code, step_count, counter.add_steps, relabel)
    return _add_attributes(board, slides, distortion=json.dumps(augmentation.dump_settings()))


def _get_stated_distortion(scenario: Scenario, slides: Slides) -> DistortionConfig:
    """Return the distortions of [stimuli], overridden by those of [fitting]. Raise if one exceeds the retina."""
    settings = scenario.fitting.dump_explicit()
    overrides = {key: value for key, value in settings.items() if key in DistortionConfig.model_fields}
    stimuli_distortion = DistortionConfig.extract_from(scenario.stimuli)
    distortion = stimuli_distortion.model_copy(update=overrides)
    for section, section_distortion in {"stimuli": stimuli_distortion, "fitting": distortion}.items():
        with prefix_errors(section):
            Distorter(slides, section_distortion, key=0)
    return distortion


def _add_attributes(board: Board, recorded_slides: Slides, **attributes: str) -> Board:
    attributes |= build_fitting_attributes(SlideRecord((recorded_slides.hashes,)), recorded_slides.optics)
    return replace(board, fitting={**board.fitting, **attributes})
