"""Long, nearly horizontal, gently bent curves through scattered points."""

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.filters import filter_median, gather_windows, measure_alignment

_SLOPES = np.linspace(-0.27, 0.27, 37)
_MAX_CONVERGENCE = 0.12  # difference in slope between the curves of a page, from perspective
_MAX_CURVES = 300
_KNOT_COUNT = 12
_STIFFNESS = 0.4


def fit_curves(is_point: Array, strip_x: Array, width: int, min_length: float) -> Array:
    """Return the (n, width) y of curves through points in at least about the share `min_length` of the strips.

    `is_point` has shape (height, strips), and `strip_x` is the x of each strip.
    """
    y, strips = np.divmod(np.flatnonzero(is_point), len(strip_x))
    min_count = 0.8 * min_length * len(strip_x)
    if len(y) < min_count:
        return np.empty((0, width))
    tolerance = max(2.0, width / 500)
    knot_x = np.linspace(0, width, _KNOT_COUNT)
    intercepts, slopes = _find_straight_lines(strip_x[strips] - width / 2, y, width, tolerance, min_count)
    fitter = _SplineFitter(is_point, strip_x, knot_x, tolerance)
    knots = intercepts[:, None] + slopes[:, None] * (knot_x - width / 2)
    knots = fitter.select_distinct(fitter.refine_knots(knots, rounds=5), min_count)
    if len(knots) > 3:
        # Writing can lead a curve astray, so each also starts again with the shape of its neighbours.
        knots = knots[np.argsort(knots.mean(axis=1))]
        shapes = np.cumsum(filter_median(np.diff(knots, prepend=knots[:, :1]), 5), axis=1)
        guesses = shapes + np.median(knots - shapes, axis=1, keepdims=True)
        # Writing can also hide most of a rule, which then lies halfway between its neighbours.
        pitches = np.diff(knots.mean(axis=1))
        halfway = ((knots[:-1] + knots[1:]) / 2)[pitches > 1.6 * np.median(pitches)]
        retried = fitter.refine_knots(np.concatenate([guesses, halfway, (knots[:-2] + knots[2:]) / 2]), rounds=3)
        knots = fitter.select_distinct(np.concatenate([knots, retried]), min_count)
    return np.array([np.interp(np.arange(width), knot_x, knot_y) for knot_y in knots])


def _find_straight_lines(x: Array, y: Array, width: int, bin_width: float, min_count: float) -> tuple[Array, Array]:
    """Return the intercepts and slopes of nearly parallel lines through `min_count` points, by a Hough transform."""
    main_slope = _SLOPES[np.argmax(measure_alignment(x, y, _SLOPES, 4 * bin_width))]
    slopes = main_slope + np.arange(-_MAX_CONVERGENCE, _MAX_CONVERGENCE, 2.5 * bin_width / width)
    bins = ((y + width) / bin_width - (slopes[:, None] / bin_width) * x).astype(np.intp)
    bin_count = bins.max() + 2
    votes = np.array([np.bincount(row, minlength=bin_count) for row in bins])
    votes = votes[:, :-1] + votes[:, 1:]
    best_votes = votes.max(axis=0)
    peaks = np.flatnonzero((best_votes == gather_windows(best_votes, 5).max(axis=0)) & (best_votes >= min_count))
    peaks = peaks[np.argsort(-best_votes[peaks], kind="stable")[:_MAX_CURVES]]
    return (peaks + 1) * bin_width - width, slopes[votes[:, peaks].argmax(axis=0)]


class _SplineFitter:
    """Fits many smoothing splines at once, each given by its (n, knots) y at `knot_x`."""

    def __init__(self, is_point: Array, strip_x: Array, knot_x: Array, tolerance: float) -> None:
        self.tolerance = tolerance
        # One sorted key for each point finds the nearest within any strip.
        strip_stride = 4 * (len(is_point) + int(knot_x[-1]))
        strips, y = np.nonzero(is_point.T)
        self.keys = strips * strip_stride + y
        self.midpoints = (self.keys[1:] + self.keys[:-1]) / 2
        self.strip_keys = np.arange(len(strip_x)) * strip_stride
        identity = np.eye(len(knot_x))
        self.basis = np.array([np.interp(strip_x, knot_x, row) for row in identity])
        curvature = np.diff(identity, 2, axis=0)
        self.penalty = _STIFFNESS * curvature.T @ curvature + 1e-9 * identity

    def _match_points(self, knots: Array, tolerance: float) -> tuple[Array, Array]:
        """Return the (n, strips) index of each curve's nearest point, and whether it is within `tolerance`."""
        curve_keys = knots @ self.basis + self.strip_keys
        points = np.searchsorted(self.midpoints, curve_keys)
        return points, abs(self.keys[points] - curve_keys) < tolerance

    def refine_knots(self, knots: Array, rounds: int) -> Array:
        """Fit each curve to the points near it. It extends straight beyond them, and so gains more in each round."""
        for tolerance in np.linspace(1.4, 0.7, rounds) * self.tolerance:
            points, is_inlier = self._match_points(knots, tolerance)
            weighted = self.basis * is_inlier[:, None]
            y = (self.keys[points] - self.strip_keys)[..., None]
            knots = np.linalg.solve(weighted @ self.basis.T + self.penalty, weighted @ y)[..., 0]
        return knots

    def select_distinct(self, knots: Array, min_count: float) -> Array:
        """Return the curves that have `min_count` points which no better supported curve has."""
        points, is_inlier = self._match_points(knots, max(1.5, 0.5 * self.tolerance))
        is_used = np.zeros(len(self.keys), bool)
        selected = []
        for index in np.argsort(-is_inlier.sum(axis=1), kind="stable"):
            inliers = points[index, is_inlier[index]]
            if np.count_nonzero(~is_used[inliers]) >= min_count:
                is_used[inliers] = True
                selected.append(index)
        return knots[selected]
