"""A user's training pictures, as `fit_board` needs them: the same ones through any optics."""

import functools
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import chain

import numpy as np

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.experiments.stimuli import StimuliConfig, load_source
from mark1.io.pictures.datasets import ArrayImageDataset, LazyImageDataset
from mark1.io.pictures.loading import open_pictures
from mark1.io.pictures.sheets import SheetDataset
from mark1.optimization.settings_search import PHOTOGRAPH_OPTICS, apply_changes, select_stratified
from mark1.stimuli.holdout import select_holdout
from mark1.stimuli.illumination import MIN_PHOTOGRAPH_SIDE
from mark1.stimuli.images import is_moving_dataset, project_dataset
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides, encode_labels

MAX_BLANK_FRACTION = 0.25  # of a set of drawings; the texture of a photograph counts as noise of blank paper
_MAX_SAMPLE_PIXELS = 2**27  # of the decoded files that a search keeps in memory
_BLANK_ESTIMATE_PICTURES = 100
_SIZE_ESTIMATE_PICTURES = 10
MOVING_SLIDES_MESSAGE = "a board is fitted to still slides only, but these move; use a recipe, such as 'delayed'"


class TrainingPictures:
    """The pictures of `stimuli.train` that are not held out. `slides` holds them through the initial optics.

    Those are `optics`, or the optics for photographs if `ink` is "none" or `optics` would leave many slides blank.
    """

    def __init__(self, stimuli: StimuliConfig, optics: Optics, seed: int) -> None:
        self._stimuli = stimuli
        self._seed = seed
        with prefix_errors("stimuli.train"):
            self._dataset = open_pictures(str(stimuli.train), frames=stimuli.frames)
        if stimuli.frames != 1 and is_moving_dataset(self._dataset):
            raise InputError(MOVING_SLIDES_MESSAGE)
        is_ink_stated = "ink" in stimuli.model_fields_set
        if optics.ink == "none" or (not is_ink_stated and self._estimate_blank_fraction(optics) > MAX_BLANK_FRACTION):
            optics = apply_changes(optics, PHOTOGRAPH_OPTICS, stimuli.model_fields_set)
        source = load_source(stimuli, optics, seed)
        self._is_holdout = source.is_holdout
        self._is_training = ~self._select_holdout(source.train)
        self.slides = source.train[self._is_training]

    def project_all(self, optics: Optics) -> Slides:
        if optics.model_dump() == self.slides.optics.model_dump():
            return self.slides
        slides = project_dataset(self._dataset, optics, adapt=False, frames=1)
        if "holdout_seed" not in self._stimuli.model_fields_set:
            return slides[self._is_training]
        # A run with this key ignores `fitted_on`, and its split depends on which slides the optics make identical.
        return slides[~self._select_holdout(slides)]

    def draw_sample(self, size: int) -> Callable[[Optics], Slides]:
        """Return a function that projects one shuffled, stratified sample of at most about `size` pictures."""
        dataset = self._dataset
        order = np.argsort(draw_uniforms(derive_stream_key(self._seed, "search sample"), len(self.slides)))
        indices = np.flatnonzero(self._is_training)[order]
        if isinstance(dataset, LazyImageDataset):
            pictures = map(dataset.load_image, indices[:_SIZE_ESTIMATE_PICTURES])
            mean_pixel_count = np.mean([_reduce_picture(picture, max_pixels=1).size for picture in pictures])
            size = min(size, int(_MAX_SAMPLE_PIXELS / mean_pixel_count))
        indices = indices[select_stratified(self.slides[order], size)]
        if isinstance(dataset, SheetDataset):
            return _build_sheet_projector(dataset, indices)
        sample = _select_pictures(dataset, indices)
        if isinstance(sample, LazyImageDataset):
            sample = _cache_pictures(sample)
        return functools.partial(project_dataset, sample, adapt=False)

    def _estimate_blank_fraction(self, optics: Optics) -> float:
        if isinstance(self._dataset, SheetDataset):
            return 0
        with suppress(InputError):  # `load_source` raises it again, with every unreadable file
            count = len(self._dataset.labels)
            sample = _select_pictures(self._dataset, np.arange(0, count, math.ceil(count / _BLANK_ESTIMATE_PICTURES)))
            return float(project_dataset(sample, optics, adapt=True, frames=1).blank.mean())
        return 0

    def _select_holdout(self, slides: Slides) -> Array:
        if not self._is_holdout:
            return np.zeros(len(slides), bool)
        with prefix_errors("stimuli.train"), prefix_errors(self._stimuli.train):
            return select_holdout(slides, self._stimuli.holdout, self._stimuli.holdout_seed)


def _build_sheet_projector(dataset: SheetDataset, indices: Array) -> Callable[[Optics], Slides]:
    """Return a function that projects the characters at `indices`, which are segmented only once."""
    from mark1.stimuli.sheets.labelling import label_sheet  # imports scipy.ndimage

    sheet_pictures, sheet_labels = zip(*map(label_sheet, dataset.sheets), strict=True)
    pictures = np.concatenate(sheet_pictures)[indices]
    labels = list(chain.from_iterable(sheet_labels))
    classes, targets = encode_labels([labels[index] for index in indices], len(indices))
    return lambda optics: Slides.from_shades(optics.project_pictures(pictures, light=False), optics, classes, targets)


def _select_pictures(
    dataset: ArrayImageDataset | LazyImageDataset, indices: Array
) -> ArrayImageDataset | LazyImageDataset:
    labels = [dataset.labels[index] for index in indices]
    if isinstance(dataset, ArrayImageDataset):
        return replace(dataset, images=dataset.images[indices], labels=labels)
    names = [dataset.names[index] for index in indices]
    return LazyImageDataset(names, labels, lambda index: dataset.load_image(indices[index]))


def _cache_pictures(dataset: LazyImageDataset) -> LazyImageDataset:
    """Return a data set that decodes each file once, and reduces it if the total would exceed `_MAX_SAMPLE_PIXELS`."""
    max_pixels = _MAX_SAMPLE_PIXELS / len(dataset.names)
    load_image = functools.cache(lambda index: _reduce_picture(dataset.load_image(index), max_pixels))
    return LazyImageDataset(dataset.names, dataset.labels, load_image)


def _reduce_picture(picture: Array, max_pixels: float) -> Array:
    """Shrink `picture` to `max_pixels`, but not below the size at which the optics correct its illumination."""
    from PIL import Image

    factor = min(math.ceil(math.sqrt(picture.size / max_pixels)), min(picture.shape) // MIN_PHOTOGRAPH_SIDE)
    return np.asarray(Image.fromarray(picture).reduce(factor)) if factor > 1 else picture
