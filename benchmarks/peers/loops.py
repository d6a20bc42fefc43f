"""The perceptron rule as a NumPy loop, which is faster than scikit-learn on a few points and imports faster."""

import numpy as np

from peers import matrices


def train_weights(points, targets, epochs, get_order):
    """Weights after `epochs`, or after the first epoch that changes nothing. `get_order` returns an epoch's indices."""
    signed = list(points * np.where(targets, 1, -1)[:, None].astype(points.dtype))
    weights = np.zeros(points.shape[1], points.dtype)
    for _ in range(epochs):
        has_changed = False
        for index in get_order(len(signed)):
            if signed[index].dot(weights) <= 0:
                weights += signed[index]
                has_changed = True
        if not has_changed:
            break
    return weights


def train_neuron(file, epochs):
    """The weights, bias first, for a CSV file whose last column is 0 or 1."""
    table = np.loadtxt(file, delimiter=",")
    return train_weights(np.insert(table[:, :-1], 0, 1, axis=1), table[:, -1], epochs, range).tolist()


def run_bars(slides, a_units, seed):
    random = np.random.default_rng([a_units, seed])
    targets = np.arange(40) >= 20
    board = matrices.build_board(random.integers(400, size=(a_units, 4)), 3, 2)
    activity = matrices.compute_activity(board, slides, np.float32)
    weights = train_weights(activity, targets, 500, lambda count: random.permutation(count).tolist())
    return np.mean(activity @ weights * np.where(targets, 1, -1) > 0)


def sweep_bars(sizes, seeds, workers):
    """The mean accuracy of the `bars` scenario, with no clock, over sizes of board and seeds."""
    from joblib import Parallel, delayed

    horizontal = np.array([np.roll(np.arange(400) < 80, 20 * row).reshape(20, 20) for row in range(20)])
    slides = np.concatenate([horizontal, horizontal.transpose(0, 2, 1)]).reshape(40, 400)
    runs = (delayed(run_bars)(slides, a_units, seed) for a_units in sizes for seed in range(seeds))
    return float(np.mean(Parallel(workers)(runs)))
