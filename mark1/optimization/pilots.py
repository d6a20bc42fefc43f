"""Pilot fits: short fits with an output for each class, which evaluate settings for the real one."""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass, field

import numpy as np

from mark1._utils.typing import Array
from mark1.mlp.board_network import BoardNetwork
from mark1.mlp.losses import compute_softmax_cross_entropy
from mark1.optimization.augmentation import Augmentation
from mark1.stimuli.slides import Slides

_ERROR_SMOOTHING = 0.2  # of the mean absolute margin
_MIRROR_TEST_SLIDES_PER_CLASS = 300
_MIN_MIRRORED_ACCURACY_RATIO = 0.7  # in every class, relative to the unmirrored slides


@dataclass(frozen=True)
class PilotFitter:
    build_network: Callable[[int], BoardNetwork]  # untrained, with the given number of outputs
    step_count: int
    seed: int
    cancelled: threading.Event = field(default_factory=threading.Event)  # once set, fits raise CancelledError

    def measure_errors(self, train: Slides, validation: Slides, augmentation: Augmentation) -> Array:
        """Fit to `train`, and return the (n,) errors on `validation`, whose classes must be among those of `train`.

        An error is near 1 for a misread slide and near 0 for a clear one. Smoothing lowers the variance of comparisons.
        """
        meters = self._fit_network(train, augmentation).compute_meters(validation.pictures.reshape(len(validation), -1))
        class_indices = np.array([train.classes.index(label) for label in validation.classes])
        target_indices = class_indices[validation.targets], np.arange(len(validation))
        target_meters = meters[target_indices]
        meters[target_indices] = -np.inf
        margins = target_meters - meters.max(axis=0)
        errors = 0.5 - 0.5 * np.tanh(margins / (_ERROR_SMOOTHING * abs(margins).mean() + 1e-9))
        return np.where(margins == 0, 1, errors)  # a blank slide ties every class

    def find_mirrors(self, slides: Slides, augmentation: Augmentation) -> dict[str, Array]:
        """Return the reflections, as named permutations of the cells, under which every class is still recognised."""
        network = self._fit_network(slides, augmentation)
        cells = np.arange(slides.rows * slides.columns).reshape(slides.rows, slides.columns)
        mirrors = {"top-bottom": np.flipud(cells).ravel(), "left-right": np.fliplr(cells).ravel()}
        if slides.rows == slides.columns:
            mirrors["diagonal"] = cells.T.ravel()
        sample = slides[slides.compute_class_ranks() < _MIRROR_TEST_SLIDES_PER_CLASS]
        pictures = sample.pictures.reshape(len(sample), -1)

        def count_correct_by_class(permutation: Array) -> Array:
            predictions = network.compute_meters(pictures.take(permutation, axis=1)).argmax(axis=0)
            return np.bincount(sample.targets, weights=predictions == sample.targets)

        min_counts = _MIN_MIRRORED_ACCURACY_RATIO * count_correct_by_class(cells.ravel())
        return {name: mirror for name, mirror in mirrors.items() if (count_correct_by_class(mirror) > min_counts).all()}

    def _fit_network(self, slides: Slides, augmentation: Augmentation) -> BoardNetwork:
        network = self.build_network(len(slides.classes))
        batches = augmentation.generate_batches(slides, self.step_count, self.seed)
        network.train_batches(batches, self.step_count, compute_softmax_cross_entropy, self._raise_if_cancelled)
        return network

    def _raise_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise CancelledError
