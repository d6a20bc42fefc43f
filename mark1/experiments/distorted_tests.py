"""Distorting the slides that a trained machine is tested on, as `mark1 test` and `mark1 show` do with --set."""

from dataclasses import dataclass, replace
from typing import Any, Self

from pydantic import Field

from mark1._numba.streams import derive_stream_key
from mark1._utils.config import Config, Seed
from mark1._utils.errors import InputError, prefix_errors, suggest_name
from mark1.experiments.result import Experiment, Result
from mark1.experiments.scenario import Changes
from mark1.experiments.stimuli import add_sheet_defaults, distort_sets
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.slides import Slides

_NO_DISTORTION_MESSAGE = (
    "this machine is trained, so --seed and stimuli.test_copies apply only to distortions; "
    "add one, as in --set stimuli.shift=2"
)


class _TestStimuliConfig(DistortionConfig):
    test_copies: int = Field(1, ge=1)


@dataclass(frozen=True, eq=False)
class DistortedSlides:
    slides: Slides
    distortion: dict[str, Any]  # the nonzero fields of `DistortionConfig` that were applied

    @classmethod
    def from_config(cls, slides: Slides, config: DistortionConfig) -> Self:
        return cls(slides, {key: value for key in DistortionConfig.model_fields if (value := getattr(config, key))})

    @property
    def description(self) -> str:
        settings = ", ".join(f"{key}={value:g}" for key, value in self.distortion.items())
        return f"Slides distorted: {settings}" if settings else "Slides not distorted"


class DistortionChanges(Config):
    """The values of --set and --seed that apply to a trained machine."""

    stimuli: _TestStimuliConfig = Field(default_factory=_TestStimuliConfig)
    seed: Seed | None = None  # of the distortions; by default, the machine's

    @classmethod
    def from_changes(cls, changes: Changes) -> Self:
        keys = [f"stimuli.{key}" for key in _TestStimuliConfig.model_fields]
        for key in changes:
            if key not in (*keys, "seed"):
                hint = suggest_name(key.rpartition(".")[2], _TestStimuliConfig.model_fields)
                raise InputError(
                    f"--set {key} does not apply, since this machine is trained; "
                    f"only the distortions in [stimuli] do, as in stimuli.shift=2: {hint}"
                )
        stimuli = {key.removeprefix("stimuli."): value for key, value in changes.items() if key != "seed"}
        if changes and not stimuli:
            raise InputError(_NO_DISTORTION_MESSAGE)
        return cls.from_mapping({"stimuli": stimuli, "seed": changes.get("seed")})

    def distort_pictures(self, machine: Machine, slides: Slides) -> DistortedSlides:
        """Distort a user's pictures. The distortions that the machine was trained with do not apply."""
        self._check_applicable(self.stimuli)
        key = derive_stream_key(self._get_seed(machine), "test slides")
        with prefix_errors("stimuli"):
            copies = Distorter(slides, self.stimuli, key).make_copies(self.stimuli.test_copies)
        return DistortedSlides.from_config(copies, self.stimuli)

    def distort_test(self, experiment: Experiment) -> DistortedSlides:
        """Distort an experiment's test slides. Generated ones keep the scenario's other distortions."""
        source = experiment.slides.source
        stimuli = experiment.scenario.stimuli.merge_test_distortion()
        if source is None or source.test:
            pictures = stimuli.add_motion(source.test) if source and source.test else experiment.slides.test
            return self.distort_pictures(experiment.machine, pictures)
        stimuli = stimuli.model_copy(update=self.stimuli.dump_explicit() | {"copies": 1})
        stimuli = add_sheet_defaults(source, stimuli)
        self._check_applicable(stimuli)
        return DistortedSlides.from_config(
            distort_sets(source, stimuli, self._get_seed(experiment.machine)).test, stimuli
        )

    def _get_seed(self, machine: Machine) -> int:
        return machine.model.seed if self.seed is None else self.seed

    def _check_applicable(self, distortion: DistortionConfig) -> None:
        if not distortion.is_enabled and (self.seed is not None or self.stimuli.test_copies > 1):
            raise InputError(_NO_DISTORTION_MESSAGE)


def replace_test_slides(result: Result, slides: Slides) -> Result:
    """Return `result` with other test slides, and their score."""
    test = score(result.machine, slides)
    experiment = replace(result, slides=replace(result.slides, test=slides, unseen_faces=None))
    return Result.from_experiment(
        experiment, result.training, test, unseen_faces=None, notes=test.notes, wall_seconds=0
    )
