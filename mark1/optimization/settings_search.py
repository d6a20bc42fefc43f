"""A coordinate search for the optics and distortions of a fit, by pilot fits that are scored on held-out slides."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from mark1._numba.parallel import prefetch_results
from mark1._utils.config import Config
from mark1._utils.typing import Array
from mark1.optimization.augmentation import Augmentation
from mark1.optimization.pilots import PilotFitter
from mark1.stimuli.distortion import DistortionConfig
from mark1.stimuli.holdout import select_test_slides
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides

Settings = TypeVar("Settings", bound=Config)
Stage = Sequence[Mapping[str, object]]  # alternative changes to the best settings so far

PHOTOGRAPH_OPTICS = {"ink": "none", "frame": "whole", "size": 1.0, "stroke": 1.0}
# The keys interact, so the first stage has one combination each for handwriting, filled shapes and photographs.
_OPTICS_STAGES: Sequence[Stage] = (
    [
        {"ink": "auto", "frame": "upright", "size": 1.0, "stroke": 3.0},
        {"ink": "auto", "frame": "whole", "size": 1.0, "stroke": 1.0},
        PHOTOGRAPH_OPTICS,
    ],
    [{"stroke": stroke} for stroke in (1.0, 2.0, 3.0, 4.0)],
    [{"threshold": threshold} for threshold in (0.15, 0.3, 0.5, 0.7)],
    [{"frame": frame} for frame in ("ink", "whole", "upright")],
    [{"size": size} for size in (0.8, 0.9, 1.0)],
)
_WARP_STRENGTHS = 0, 0.5, 1, 1.5, 2.5
_MAX_PILOT_COUNT = 22  # the candidates of all stages
_PILOT_STEP_FRACTION = 1 / 48  # of the real fit's steps
_MIN_PILOT_STEPS = 100  # shorter pilots do not rank candidates
_MAX_PILOT_STEPS = 1000
_SAMPLE_SLIDES_PER_STEP = 20
_VALIDATION_FRACTION = 0.25
_MIN_VALIDATION_SLIDES = 25
# A pilot is too short to gain from distortions unless it repeats its slides often, as the real fit does.
_WARP_PILOT_SLIDES_PER_STEP = 10
# The gain that a candidate needs, in standard errors of the paired differences. Pilots rank distortions less reliably.
_MIN_OPTICS_GAIN = 1
_MIN_DISTORTION_GAIN = 2


class SearchPlan(NamedTuple):
    pilot_count: int  # the maximum
    pilot_steps: int
    sample_size: int  # pictures


def plan_search(step_count: int) -> SearchPlan:
    """Return a plan whose pilots take at most `step_count` steps in all."""
    pilot_steps = min(max(round(_PILOT_STEP_FRACTION * step_count), _MIN_PILOT_STEPS), _MAX_PILOT_STEPS)
    pilot_count = min(step_count // pilot_steps, _MAX_PILOT_COUNT)
    return SearchPlan(pilot_count, pilot_steps, _SAMPLE_SLIDES_PER_STEP * pilot_steps)


def build_warp(strength: float, optics: Optics) -> dict[str, float]:
    """Return distortions that at `strength` 1 move the edge of a slide by about a twentieth of the retina."""
    amounts = {"rotation": 8, "scale": 0.08, "bend": min(optics.rows, optics.columns) / 20}
    return {key: round(strength * amount, 3) for key, amount in amounts.items()}


def apply_changes(settings: Settings, changes: Mapping[str, object], fixed_keys: Collection[str]) -> Settings:
    free_changes = {key: value for key, value in changes.items() if key not in fixed_keys}
    return settings.from_mapping(settings.model_dump() | free_changes)


def select_stratified(slides: Slides, count: int) -> Array:
    """Return an (n,) mask of about `count` slides: the same fraction of each class from its start, and at least one."""
    class_limits = np.bincount(slides.targets) * count / len(slides)
    return slides.compute_class_ranks() < class_limits[slides.targets]


class SettingsSearch:
    """Changes the keys that are not in `fixed_keys`, in at most `pilot_count` pilot fits.

    `project_sample` returns the same sample of training pictures through any optics. A part of it is held out to score
    the pilots; if that part is too small, nothing is changed. `on_pilot` is called with the steps of each pilot.
    """

    def __init__(
        self,
        fitter: PilotFitter,
        project_sample: Callable[[Optics], Slides],
        fixed_keys: Collection[str],
        pilot_count: int,
        on_pilot: Callable[[int], None],
    ) -> None:
        self._fitter = fitter
        self._project_sample = project_sample
        self._fixed_keys = fixed_keys
        self._remaining_pilots = pilot_count
        self._on_pilot = on_pilot

    def choose_optics(self, optics: Optics, augmentation: Augmentation) -> Optics:
        if self._split_if_usable(optics) is None:
            return optics

        def measure_errors(candidate: Optics) -> Array:
            return self._fitter.measure_errors(*self._split_sample(candidate), augmentation)

        return self._run_stages(optics, _OPTICS_STAGES, measure_errors, _MIN_OPTICS_GAIN)

    def choose_distortion(self, optics: Optics, augmentation: Augmentation) -> DistortionConfig:
        if (parts := self._split_if_usable(optics)) is None:
            return augmentation.distortion
        train, validation = parts
        train = train[select_stratified(train, _WARP_PILOT_SLIDES_PER_STEP * self._fitter.step_count)]

        def measure_errors(candidate: DistortionConfig) -> Array:
            return self._fitter.measure_errors(train, validation, replace(augmentation, distortion=candidate))

        shifts = [{"shift": 1}] if max(optics.rows, optics.columns) > 1 else []
        stages: Sequence[Stage] = (
            [build_warp(strength, optics) for strength in _WARP_STRENGTHS],
            [*shifts, {"noise": 0.03}, {"rotation": 180.0}],
        )
        return self._run_stages(augmentation.distortion, stages, measure_errors, _MIN_DISTORTION_GAIN)

    def _split_if_usable(self, optics: Optics) -> tuple[Slides, Slides] | None:
        if self._remaining_pilots < 2:
            return None
        train, validation = self._split_sample(optics)
        return (train, validation) if len(validation) >= _MIN_VALIDATION_SLIDES else None

    def _split_sample(self, optics: Optics) -> tuple[Slides, Slides]:
        """Return the training and the validation part. The split depends on the labels, and not on `optics`."""
        slides = self._project_sample(optics)
        indices = np.arange(len(slides))
        is_eligible = np.ones(len(slides), bool)
        is_validation = select_test_slides(slides, _VALIDATION_FRACTION, self._fitter.seed, indices, is_eligible)
        return slides[~is_validation], slides[is_validation]

    def _run_stages(
        self, best: Settings, stages: Sequence[Stage], measure_errors: Callable[[Settings], Array], min_gain: float
    ) -> Settings:
        best = best.from_mapping(best.model_dump())  # equality also compares which keys are set
        errors: dict[Settings, Array] = {}
        for stage in stages:
            candidates = dict.fromkeys([best, *(apply_changes(best, changes, self._fixed_keys) for changes in stage)])
            untested = [candidate for candidate in candidates if candidate not in errors]
            if len(candidates) == 1 or len(untested) > self._remaining_pilots:
                continue
            self._remaining_pilots -= len(untested)
            results = prefetch_results(partial(measure_errors, candidate) for candidate in untested)
            try:
                for candidate, candidate_errors in zip(untested, results, strict=True):
                    errors[candidate] = candidate_errors
                    self._on_pilot(self._fitter.step_count)
            except BaseException:
                self._fitter.cancelled.set()  # after Ctrl-C, the process would wait for the pilots in other threads
                raise
            improved = [other for other in candidates if _is_significant(errors[best] - errors[other], min_gain)]
            best = min(improved, key=lambda candidate: errors[candidate].mean(), default=best)
        return best


def _is_significant(gains: Array, min_gain: float) -> bool:
    return bool(gains.mean() > min_gain * gains.std() / math.sqrt(len(gains)))
