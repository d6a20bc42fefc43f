"""The defaults of [stimuli] for sheets, which have only a few samples of each character."""

import math
from typing import Any

import numpy as np

from mark1.stimuli.slides import Slides

SHEET_FRAMING = {"frame": "upright", "size": 1.0, "stroke": 3.0}
_MIN_HOLDOUT_CLASS_SIZE = 5  # distinct slides
_SLIDES_PER_CLASS = 200  # in an epoch
_TEST_SLIDES_PER_CLASS = 20
_BEND_FRACTION = 1 / 8  # of the retina's shorter side


def can_spare_holdout(slides: Slides) -> bool:
    """Return whether at least half of the classes have enough distinct slides to lose a fifth of them."""
    distinct = slides[np.unique(slides.hashes, return_index=True)[1]]
    return bool(np.median(np.bincount(distinct.targets)) >= _MIN_HOLDOUT_CLASS_SIZE)


def choose_sheet_distortion(slides: Slides) -> dict[str, Any]:
    """Return the default distortions and numbers of copies for training on `slides`, by key of [stimuli]."""
    class_size = len(slides) / len(slides.classes)
    return {
        "rotation": 10.0,
        "scale": 0.1,
        "bend": _BEND_FRACTION * min(slides.rows, slides.columns),
        "fresh": True,
        "copies": math.ceil(_SLIDES_PER_CLASS / class_size),
        "test_copies": math.ceil(_TEST_SLIDES_PER_CLASS / class_size),
    }
