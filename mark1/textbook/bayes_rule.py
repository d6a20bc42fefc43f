"""Bayes' rule in natural log-odds, where certainty is ±∞ and no sequence of finite evidence rounds to it."""

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.typing import Array

# Fractions of the highest reachable probability.
DEFAULT_ACCEPT = 0.8
DEFAULT_REJECT = 0.2
_TIE_TOLERANCE = 1e-11  # a probability that equals a threshold in exact arithmetic must not cross it by rounding


def to_log_odds(probability: ArrayLike) -> Array:
    with np.errstate(divide="ignore"):
        return np.log(probability) - np.log1p(np.negative(probability))


def to_log_probability(log_odds: Array) -> Array:
    return -np.logaddexp(0, -log_odds)


def to_probability(log_odds: Array) -> Array:
    return np.exp(to_log_probability(log_odds))


def compute_evidence(if_true: Array, if_false: Array) -> tuple[Array, Array]:
    """Return the log-likelihood ratios of a yes and of a no, from p⁺ and p⁻. NaN marks an impossible answer."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(if_true) - np.log(if_false), np.log1p(-if_true) - np.log1p(-if_false)


def apply_evidence(log_odds: Array, evidence: Array, confidence: float) -> Array:
    """Return the log-odds after an answer, with NaN for each hypothesis under which it is impossible.

    The probability is interpolated linearly from the prior (`confidence` 0) to the posterior (1).
    """
    if confidence == 0:
        return log_odds

    def interpolate_probabilities(prior: Array, posterior: Array) -> Array:
        return np.logaddexp(
            np.log1p(-confidence) + to_log_probability(prior), np.log(confidence) + to_log_probability(posterior)
        )

    with np.errstate(invalid="ignore"):
        posterior = log_odds + evidence
        if confidence == 1:
            return posterior
        # P and 1 − P are interpolated separately, so that the smaller keeps its precision.
        return interpolate_probabilities(log_odds, posterior) - interpolate_probabilities(-log_odds, -posterior)


def compute_evidence_bounds(yes_evidence: Array, no_evidence: Array) -> tuple[Array, Array]:
    """Return the minimum and maximum total evidence of the symptoms from each index on: (symptoms + 1, hypotheses)."""
    minimum = np.fmin(np.fmin(yes_evidence, no_evidence), 0)
    maximum = np.fmax(np.fmax(yes_evidence, no_evidence), 0)
    return _sum_suffixes(minimum), _sum_suffixes(maximum)


def add_evidence_bound(log_odds: Array, bound: Array) -> Array:
    """Return `log_odds + bound`, except that a certainty does not change."""
    return log_odds + np.where(np.isinf(log_odds), 0, bound)


def compute_verdicts(
    log_odds: Array, max_log_odds: Array, accept: float = DEFAULT_ACCEPT, reject: float = DEFAULT_REJECT
) -> Array:
    """Return 1 where accepted, −1 where rejected and 0 where undecided."""
    log_probability = to_log_probability(log_odds)
    log_maximum = to_log_probability(max_log_odds)
    is_accepted = log_probability > log_maximum + np.log(accept) + _TIE_TOLERANCE
    with np.errstate(divide="ignore"):
        is_rejected = (log_probability < log_maximum + np.log(reject) - _TIE_TOLERANCE) | np.isneginf(log_maximum)
    return is_accepted.astype(np.int8) - is_rejected


def _sum_suffixes(values: Array) -> Array:
    """Return the sum of `values[index:]` for each index from 0 to `len(values)`."""
    padded = np.concatenate([values, np.zeros((1, values.shape[1]))])
    return padded[::-1].cumsum(axis=0)[::-1]
