"""Loss functions of the multilayer perceptron.

A loss takes the last layer's sums (outputs, n) and the targets, one for each example. It returns its total
over the examples, and the gradient of that total with respect to the sums.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mark1._utils.typing import Array
from mark1.mlp.layers import apply_logistic

Loss = Callable[[Array, Array], tuple[float, Array]]
_HINGE_WEIGHT = 0.3
_INVERSE_TEMPERATURE = 0.4  # of the softmax over the code words


def compute_binary_cross_entropy(sums: Array, targets: Array) -> tuple[float, Array]:
    """Cross-entropy of independent outputs. `targets` is (n, outputs), from 0 to 1."""
    expected = targets.reshape(len(targets), -1).T.astype(sums.dtype)
    total = (np.logaddexp(0, sums) - expected * sums).sum()
    return float(total), apply_logistic(sums) - expected


def compute_softmax_cross_entropy(sums: Array, targets: Array) -> tuple[float, Array]:
    """Cross-entropy of a softmax over the outputs. `targets` (n,) holds the index of the correct output."""
    target_indices = targets, np.arange(len(targets))
    logits = sums - sums.max(axis=0)
    gradient = np.exp(logits)
    normalizers = gradient.sum(axis=0)
    gradient /= normalizers
    gradient[target_indices] -= 1
    total = (np.log(normalizers) - logits[target_indices]).sum()
    return float(total), gradient


@dataclass(frozen=True, eq=False)
class CodeWordLoss:
    """A loss for both scores of a Mark I: a softmax over the code words, plus a hinge loss on each lamp.

    The targets are (n,) class indices or (n, classes) probabilities.
    """

    lamps: Array  # (classes, R) true where lit

    def __call__(self, sums: Array, targets: Array) -> tuple[float, Array]:
        words = np.where(self.lamps, 1, -1).astype(sums.dtype)
        total, gradient, _ = compute_word_loss(words, sums, targets, hinge_fraction=1)
        return total, gradient


def compute_word_loss(words: Array, sums: Array, targets: Array, hinge_fraction: float) -> tuple[float, Array, Array]:
    """Return `CodeWordLoss` for real (classes, R) `words`, and the gradients of the sums and of the logits."""
    scaled_words = words * _INVERSE_TEMPERATURE
    # These small products are inexact. Unlike BLAS, einsum adds them in a fixed order.
    logits = np.einsum("cr,rn->cn", scaled_words, sums)
    hinge_terms: list[tuple[Array | int, Array | int]]  # the expected sign of each lamp, and its probability
    if targets.ndim == 1:
        softmax_loss, logit_gradient = compute_softmax_cross_entropy(logits, targets)
        hinge_terms = [(words[targets].T, 1)]
    else:
        log_probabilities = compute_log_softmax(logits)
        softmax_loss = -float((targets.T * log_probabilities).sum())
        logit_gradient = np.exp(log_probabilities) - targets.T
        lit_probabilities = np.einsum("nc,cr->rn", targets, (words > 0).astype(targets.dtype))
        hinge_terms = [(1, lit_probabilities), (-1, 1 - lit_probabilities)]
    total = softmax_loss
    gradient = np.einsum("cr,cn->rn", scaled_words, logit_gradient)
    hinge_weight = hinge_fraction * _HINGE_WEIGHT
    for expected, probabilities in hinge_terms:
        hinge_losses = np.maximum(1 - expected * sums, 0)
        total += hinge_weight * float((probabilities * hinge_losses).sum())
        gradient -= hinge_weight * probabilities * expected * (hinge_losses > 0).astype(sums.dtype)
    return total, gradient.astype(sums.dtype), logit_gradient


def compute_log_softmax(logits: Array) -> Array:
    """Return the log probabilities of (classes, n) `logits`."""
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))
