"""The keys of a scenario's [stimuli] section that make slides move."""

from collections.abc import Sequence
from typing import Self

from pydantic import Field, field_validator, model_validator

from mark1._utils.config import Config, Names, parse_choices
from mark1._utils.errors import InputError
from mark1.io.pictures.datasets import MAX_FRAMES
from mark1.stimuli.motion import DEFAULT_FRAMES, DIRECTIONS, LabelChoice, Steps, flash_slides, move_slides
from mark1.stimuli.slides import Label, Slides


class MotionConfig(Config):
    directions: Names | None = None
    step: Steps = Field(default_factory=lambda: [1])
    label: LabelChoice = "direction"
    flashes: int | None = Field(None, ge=1)
    frames: int | None = Field(None, ge=1, le=MAX_FRAMES)

    @field_validator("directions")
    @classmethod
    def _parse_directions(cls, names: list[str] | None) -> list[str] | None:
        return None if names is None else list(parse_choices(names, tuple(DIRECTIONS), "direction"))

    @model_validator(mode="after")
    def _check_motion(self) -> Self:
        if self.directions and self.flashes:
            raise InputError("give one of `directions` and `flashes`, got both")
        if not self.directions and (keys := sorted(self.model_fields_set & {"step", "label"})):
            raise InputError(f"{keys[0]!r} applies only with `directions`; set that, or remove it")
        return self

    @property
    def adds_motion(self) -> bool:
        """Whether moving slides are made from the still ones of the source."""
        return bool(self.directions or self.flashes)

    @property
    def is_labelled_by_direction(self) -> bool:
        return bool(self.directions) and self.label == "direction"

    def add_motion(self, slides: Slides) -> Slides:
        """Return still `slides` as `directions` or `flashes` move them. A user's moving slides are unchanged."""
        frames = self.frames or DEFAULT_FRAMES
        if not self.adds_motion or slides.frames > 1:
            return slides
        if self.directions:
            return move_slides(slides, self.directions, frames=frames, step=self.step, label=self.label)
        return flash_slides(slides, frames, self.flashes or 1)

    def list_classes(self, slides: Slides) -> Sequence[Label]:
        """Return the classes that `slides` have after `add_motion`."""
        is_relabelled = self.is_labelled_by_direction and slides.frames == 1
        return self.directions if self.directions and is_relabelled else slides.classes
