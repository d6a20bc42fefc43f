"""The projection of any picture onto the retina. A machine stores the optics that it was trained with."""

import math
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal, Protocol, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, SerializerFunctionWrapHandler, model_serializer

from mark1._numba.parallel import run_in_chunks
from mark1._utils.config import Config
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.limits import MAX_SIDE
from mark1.io.pictures.datasets import MAX_FRAMES
from mark1.stimuli.illumination import correct_illumination
from mark1.stimuli.optics_kernels import (
    FRAMES,
    ProjectionParameters,
    allocate_buffers,
    fill_dark_fractions,
    fill_shades,
)

Frame = Literal["ink", "whole", "upright"]
Ink = Literal["auto", "dark", "light", "none"]

_MAX_POLARITY_SAMPLES = 2000  # pictures of a set
_MIN_CHUNK_SIZE = 64  # pictures


class FramingConfig(Config):
    """The settings of the optics that a user chooses. `images` documents each field."""

    frame: Frame = "ink"
    size: float = Field(0.8, ge=0.05, le=1)
    stroke: float = Field(1.0, ge=1, le=16)
    threshold: float = Field(0.5, ge=0.05, le=0.95)
    ink: Ink = "auto"


class DrawingOpticsKeywords(TypedDict, total=False):
    """The fields of `Optics` that apply to generated pictures, as keywords."""

    rows: int
    columns: int
    frame: Frame
    size: float
    stroke: float


class OpticsKeywords(DrawingOpticsKeywords, total=False):
    """The fields of `Optics` that a user chooses, as keywords."""

    threshold: float
    ink: Ink


class Optics(FramingConfig):
    """The framing, the size of the retina, and the polarity of the training pictures.

    The field names are keys in machine.npz.
    """

    rows: int = Field(20, ge=1, le=MAX_SIDE)
    columns: int = Field(20, ge=1, le=MAX_SIDE)
    usual_ink: Literal["dark", "light"] = "dark"  # assumed for a picture whose own polarity is ambiguous
    frames: int = Field(1, ge=1, le=MAX_FRAMES)  # to which an animation is resampled

    @model_serializer(mode="wrap")
    def _omit_single_frame(self, serialize: SerializerFunctionWrapHandler) -> dict[str, Any]:
        """Store `frames` only for moving slides."""
        return {key: value for key, value in serialize(self).items() if (key, value) != ("frames", 1)}

    @classmethod
    @lru_cache(maxsize=8)
    def create_identity(cls, rows: int, columns: int) -> Self:
        """Return optics that keep position and size, for slides that were given cell by cell."""
        return cls(rows=rows, columns=columns, frame="whole", size=1, usual_ink="light")

    def replace_frames(self, frames: int) -> Self:
        return self if frames == self.frames else self.model_copy(update={"frames": frames})

    def fit_polarity(self, batches: Iterable[Array], margin: float = 0) -> Self:
        """Return a copy with `usual_ink` estimated from batches of (n, [frames,] height, width) pictures.

        It is unchanged if their dark fraction is less than `margin` from one half.
        """
        dark_fraction = np.mean([_estimate_mean_dark_fractions(pictures) for pictures in batches])
        if abs(dark_fraction - 0.5) < margin:
            return self
        return self.model_copy(update={"usual_ink": "light" if dark_fraction > 0.5 else "dark"})

    def project_pictures(self, pictures: Array, light: bool | None = None) -> Array:
        """Project (n, [frames,] height, width) uint8 pictures to (n, [frames,] rows, columns) shades.

        All have one polarity, and the frames of a picture share one framing, so that its motion is kept.
        `light` says whether the ink is lighter than the paper; by default, that is detected.
        """
        pictures = self._prepare_pictures(pictures)
        is_light_ink = self._detect_light_ink(_estimate_mean_dark_fractions(pictures)) if light is None else light
        return self._compute_shades(pictures, is_light_ink)

    def project_each(self, pictures: Array) -> Array:
        """Project like `project_pictures`, but detect the polarity of each picture separately."""
        pictures = self._prepare_pictures(pictures)
        fractions = _compute_dark_fractions(_flatten_frames(pictures)).reshape(len(pictures), -1, 2)
        frame_counts = np.count_nonzero(~np.isnan(fractions), axis=1)  # a uniform frame has no polarity
        means = np.divide(
            np.nansum(fractions, axis=1), frame_counts, out=np.full(frame_counts.shape, 0.5), where=frame_counts > 0
        )
        return self._compute_shades(pictures, self._detect_light_ink(means.T))

    def _prepare_pictures(self, pictures: Array) -> Array:
        # With no paper, a gradient of brightness is part of the subject.
        if self.ink != "none":
            pictures = correct_illumination(_flatten_frames(pictures)).reshape(pictures.shape)
        return _as_kernel_input(pictures)

    def _compute_shades(self, pictures: Array, is_light_ink: ArrayLike) -> Array:
        count, *frame_axis, height, width = pictures.shape
        frames = math.prod(frame_axis)
        shades = np.empty((count, frames, self.rows, self.columns), np.uint8)
        tall_pictures = overlays = pictures.reshape(count, frames * height, width)
        polarities = np.full(count, is_light_ink)
        if frames > 1:
            overlays = _as_kernel_input(np.where(polarities[:, None, None], pictures.max(axis=1), pictures.min(axis=1)))
        parameters = ProjectionParameters(
            FRAMES.index(self.frame), float(self.size), float(self.stroke), float(self.threshold), self.ink == "none"
        )

        def project_chunk(chunk: slice) -> None:
            buffers = allocate_buffers(height, width, self.rows, self.columns)
            fill_shades(tall_pictures[chunk], overlays[chunk], polarities[chunk], parameters, buffers, shades[chunk])

        run_in_chunks(project_chunk, count, _MIN_CHUNK_SIZE)
        return shades.reshape(count, *frame_axis, self.rows, self.columns)

    def _detect_light_ink(self, dark_fractions: Array) -> ArrayLike:
        """Return whether the ink is light, from the (2,) or (2, n) dark fractions of the border and the area."""
        if self.ink != "auto":
            return self.ink == "light"
        is_usually_light = self.usual_ink == "light"
        border_ink, area_ink = 1 - dark_fractions if is_usually_light else dark_fractions
        # The limits are high because a tightly cropped letter has much ink on its border.
        is_inverted = (border_ink > 0.9) | ((border_ink > 0.55) & (area_ink > 0.65))
        return is_usually_light ^ is_inverted


class HasOptics(Protocol):
    """A machine or a set of slides."""

    @property
    def optics(self) -> Optics: ...


def choose_optics(like: HasOptics | None, keywords: Mapping[str, object], defaults: Mapping[str, object]) -> Optics:
    if like is None:
        return Optics.from_mapping({**defaults, **keywords})
    if keywords:
        raise InputError(f"`like` supplies the optics, so {next(iter(keywords))!r} cannot apply; give one of them")
    return like.optics


def _compute_dark_fractions(pictures: Array) -> Array:
    """Return the (n, 2) dark fractions of each picture's border and area; NaN for a uniform picture."""
    fractions = np.empty((len(pictures), 2))

    def measure_chunk(chunk: slice) -> None:
        fill_dark_fractions(pictures[chunk], np.empty(256, np.int64), fractions[chunk])

    run_in_chunks(measure_chunk, len(pictures), _MIN_CHUNK_SIZE)
    return fractions


def _estimate_mean_dark_fractions(pictures: Array) -> Array:
    """Return the (2,) mean dark fractions of the border and the area, over a sample of the pictures."""
    step = math.ceil(len(pictures) / _MAX_POLARITY_SAMPLES)
    fractions = _compute_dark_fractions(_as_kernel_input(_flatten_frames(pictures[::step])))
    valid_fractions = fractions[~np.isnan(fractions[:, 0])]
    return valid_fractions.mean(axis=0) if len(valid_fractions) else np.full(2, 0.5)


def _flatten_frames(pictures: Array) -> Array:
    return pictures.reshape(-1, *pictures.shape[-2:])


def _as_kernel_input(pictures: Array) -> Array:
    """Return a contiguous, read-only view, so that the kernels are compiled for one array type only."""
    view = np.ascontiguousarray(pictures).view()
    view.flags.writeable = False
    return view
