"""Splitting a set of slides into a training part and a test part."""

import numpy as np

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.stimuli.slides import Slides


def split_holdout(slides: Slides, fraction: float, seed: int, is_trained: Array | None = None) -> tuple[Slides, Slides]:
    """Return the training part and the test part that `select_holdout` defines."""
    is_test = select_holdout(slides, fraction, seed, is_trained)
    return slides[~is_test], slides[is_test]


def select_holdout(slides: Slides, fraction: float, seed: int, is_trained: Array | None = None) -> Array:
    """Return an (n,) mask of a test part with about `fraction` of the distinct slides of each class.

    Identical slides go to the same part, and those marked in the (n,) mask `is_trained` go to training.
    Every class keeps at least one training slide.
    """
    _, first_indices, groups = np.unique(slides.hashes, return_index=True, return_inverse=True)
    is_eligible = np.ones(len(slides), bool) if is_trained is None else ~is_trained
    is_selected = select_test_slides(slides, fraction, seed, np.sort(first_indices), is_eligible)
    is_test = is_selected[first_indices][groups]  # each duplicate follows its first occurrence
    # Holding out a slide with two labels can leave its other class with no training slide.
    is_class_empty = np.bincount(slides.targets[~is_test], minlength=len(slides.classes)) == 0
    is_test &= ~np.isin(groups, groups[is_class_empty[slides.targets]])
    if not is_test.any():
        if is_eligible.all():
            cause = "each class has one picture, or only identical ones"
        else:
            cause = "the machine was trained or its board was fitted on these slides"
        raise InputError(f"{cause}, so none can be held out; add more, or set stimuli.test")
    return is_test


def select_test_slides(slides: Slides, fraction: float, seed: int, indices: Array, is_eligible: Array) -> Array:
    """Return an (n,) mask of `fraction` of each class among the slides at `indices`, drawn from the eligible ones."""
    test_counts = _compute_test_counts(np.bincount(slides.targets[indices]), fraction)
    candidates = indices[is_eligible[indices]]
    sort_keys = draw_uniforms(derive_stream_key(seed, "holdout"), candidates)
    shuffled = candidates[np.argsort(sort_keys, kind="stable")]
    is_test = np.zeros(len(slides), bool)
    is_test[shuffled] = slides[shuffled].compute_class_ranks() < test_counts[slides.targets[shuffled]]
    return is_test


def is_holdout_reduced(train: Slides, test: Slides, fraction: float) -> bool:
    """Return whether `test` has under two thirds of the slides that `fraction` specifies."""
    class_sizes = np.bincount(train.targets)
    class_sizes[[train.classes.index(label) for label in test.classes]] += np.bincount(test.targets)
    return 3 * len(test) < 2 * _compute_test_counts(class_sizes, fraction).sum()


def _compute_test_counts(class_sizes: Array, fraction: float) -> Array:
    return np.clip(np.rint(class_sizes * fraction), 1, class_sizes - 1)
