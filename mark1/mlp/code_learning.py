"""Learning the response code together with the network."""

import numpy as np

from mark1._utils.typing import Array
from mark1.mlp.layers import Parameter
from mark1.mlp.losses import CodeWordLoss, compute_word_loss

_LEARNING_FRACTION = 0.4  # of the steps; the words are fixed for the rest
_INITIAL_MAGNITUDE = 0.5
_TOTAL_RATE = 120  # the words' learning rate, summed over their steps
_MAX_RATE = 0.06


class LearnedCodeLoss:
    """A `CodeWordLoss` whose words start from `lamps` (classes, R) and take an Adam step in each early call.

    Those words are real numbers, under a growing force towards ±1. `step_count` is the total number of calls.
    """

    def __init__(self, lamps: Array, step_count: int) -> None:
        self.lamps = lamps
        self._words = Parameter(np.where(lamps, _INITIAL_MAGNITUDE, -_INITIAL_MAGNITUDE).astype(np.float32))
        self._learning_step_count = int(_LEARNING_FRACTION * step_count)
        self._step = 0

    def __call__(self, sums: Array, targets: Array) -> tuple[float, Array]:
        self._step += 1
        if self._step > self._learning_step_count:
            return CodeWordLoss(self.lamps)(sums, targets)
        completed_fraction = self._step / self._learning_step_count
        words = self._words.values
        total, gradient, logit_gradient = compute_word_loss(words, sums, targets, completed_fraction)
        rate = min(_TOTAL_RATE / self._learning_step_count, _MAX_RATE)
        self._words.gradient = np.einsum("cn,rn->cr", logit_gradient, sums)
        self._words.apply_adam_step(rate)
        np.clip(words + rate * completed_fraction**2 * np.sign(words), -1, 1, out=words)
        if self._step == self._learning_step_count and (lamps := _round_to_distinct_words(words)) is not None:
            self.lamps = lamps
        return total, gradient


def _round_to_distinct_words(words: Array) -> Array | None:
    """Return `words` > 0, with the weakest possible lamp of each duplicate flipped; None if no flip separates one."""
    lamps = words > 0
    used_words = {word.tobytes() for word in lamps}
    _, first_indices = np.unique(lamps, axis=0, return_index=True)
    for index in np.setdiff1d(np.arange(len(lamps)), first_indices):
        flips = np.eye(lamps.shape[1], dtype=bool)[np.argsort(abs(words[index]), kind="stable")]
        free_words = [word for word in lamps[index] ^ flips if word.tobytes() not in used_words]
        if not free_words:
            return None
        lamps[index] = free_words[0]
        used_words.add(free_words[0].tobytes())
    return lamps
