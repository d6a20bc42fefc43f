"""Linear separability, decided by a linear program."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_INFEASIBLE = 2  # linprog's status
_MAX_SEARCHED_DIMENSIONS = 64
_MIN_MARGIN = 1e-9  # relative to the weights, and far above their rounding errors


def is_separable(points: ArrayLike, is_positive: ArrayLike) -> bool:
    """Return whether `find_separating_weights` has a solution. Usually a few of the points decide that."""
    points, is_positive = np.asarray(points, float, order="F"), np.asarray(is_positive, bool)
    if 0 < points.shape[1] <= _MAX_SEARCHED_DIMENSIONS and len(points):
        rows, _ = _scale_rows(points * np.where(is_positive, 1.0, -1.0)[:, None])
        support = _find_support(rows)
        if support is None:
            return True
        if find_separating_weights(rows[support], np.ones(len(support))) is None:
            return False
    return find_separating_weights(points, is_positive) is not None


def _find_support(rows: NDArray[np.float64]) -> list[int] | None:
    """Return None on finding weights that give all `rows` positive sums, or else the rows that seem to prevent it.

    This is Lawson and Hanson's least-distance programming. It takes far less time than importing SciPy's.
    """
    dimension_count = rows.shape[1]
    support, coefficients = [0], np.zeros(1)
    for _ in range(20 * dimension_count):
        support_rows = rows[support]
        try:  # the normal equations; the caller checks any conclusion
            solution = np.linalg.solve(support_rows @ support_rows.T + 1, np.ones(len(support)))
        except np.linalg.LinAlgError:
            break
        if solution.min() < 0:  # move towards it until a coefficient is 0, and drop that row
            negative = np.flatnonzero(solution < 0)
            fractions = coefficients[negative] / (coefficients - solution)[negative]
            dropped = negative[fractions.argmin()]
            coefficients = np.delete(coefficients + fractions.min() * (solution - coefficients), dropped).clip(0)
            del support[dropped]
            continue
        weights = solution @ support_rows
        sums = rows @ weights
        worst = int(sums.argmin())
        if sums[worst] > _MIN_MARGIN * np.abs(weights).sum():
            return None
        if worst in support or len(support) > dimension_count:
            break
        support, coefficients = [*support, worst], np.append(solution, 0)
    return support


def find_separating_weights(points: ArrayLike, is_positive: ArrayLike) -> NDArray[np.float64] | None:
    """Return (d,) weights that separate the (n, d) `points`, or None if there are none.

    The weighted sum is at least 1 where `is_positive` is true, and at most −1 elsewhere.
    The hyperplane passes through the origin: a caller that has a bias adds a column of ones.
    """
    from scipy.optimize import linprog

    signed = np.where(np.asarray(is_positive, bool), 1.0, -1.0)[:, None] * np.asarray(points, float)
    if not signed.shape[1]:
        return None if len(signed) else np.zeros(0)
    rows, axis_scales = _scale_rows(signed)
    objective = np.zeros(len(axis_scales))
    solution = linprog(objective, A_ub=-rows, b_ub=-np.ones(len(rows)), bounds=(None, None), method="highs")
    if solution.status == _INFEASIBLE:
        return None
    if not solution.success:
        raise ArithmeticError(f"the linear program was left undecided: {solution.message}")
    weights = solution.x / axis_scales
    return weights / (signed @ weights).min() if len(signed) else weights


def _scale_rows(signed: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return the rows and the axes' scales. Tolerances are absolute, so each axis, then each row, is scaled to 1."""
    axis_scales = _compute_scales(signed, axis=0)
    rows = signed / axis_scales
    rows /= _compute_scales(rows, axis=1)[:, None]
    return rows, axis_scales


def _compute_scales(values: NDArray[np.float64], axis: int) -> NDArray[np.float64]:
    """Return the maximum magnitudes along `axis`, with 1 instead of 0."""
    maxima = np.maximum(values.max(axis=axis, initial=0), -values.min(axis=axis, initial=0))
    return np.where(maxima > 0, maxima, 1.0)
