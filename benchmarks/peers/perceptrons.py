"""Training with scikit-learn's `Perceptron`."""

import string
import warnings

import numpy as np
import scipy.sparse
from joblib import Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron

from peers import matrices, pictures


def train_weights(board, slides, lamps, epochs, sparse):
    """The A-layer once, then one `Perceptron` a lamp, on both cores."""
    activity = matrices.compute_activity(board, slides, bool if sparse else np.float32)
    activity = _convert_to_csr(activity) if sparse else activity

    def fit_lamp(expected):
        model = Perceptron(fit_intercept=False, max_iter=epochs, tol=None, shuffle=True, random_state=0)
        return model.fit(activity, expected).coef_[0]

    return np.array(Parallel(n_jobs=-1, prefer="threads")(delayed(fit_lamp)(expected) for expected in lamps.T)).T


def _convert_to_csr(activity):
    """Several times faster than passing SciPy the dense array."""
    indices = np.flatnonzero(activity).astype(np.int32)
    starts = indices.searchsorted(np.arange(0, activity.size + 1, activity.shape[1], np.int32)).astype(np.int32)
    columns = indices - indices // activity.shape[1] * activity.shape[1]  # NumPy vectorises // but not %
    return scipy.sparse.csr_array((np.ones(len(columns), np.float32), columns, starts), activity.shape)


def run_letters(fonts, copies, epochs):
    """The `letters` scenario from fonts to accuracy, with no clock and a random code."""
    random = np.random.default_rng(0)
    board = matrices.build_board(matrices.sample_local_cords(random, 512), 3, 1)
    code = np.unpackbits(random.permutation(256)[:26, None].astype(np.uint8), axis=1)
    letters = pictures.render_letters(string.ascii_uppercase, fonts)
    targets = np.tile(np.arange(26), len(fonts))
    slides = pictures.shift_and_add_noise(letters, copies, 0, 0.02, random).reshape(-1, 400)
    test = pictures.shift_and_add_noise(letters, 10, 0, 0.02, random).reshape(-1, 400)
    weights = train_weights(board, slides, code[np.tile(targets, copies)], epochs, sparse=True)
    predicted = matrices.recognise_slides(board, weights, matrices.build_code_matrix(code), test)
    return float(np.mean(predicted == np.tile(targets, 10)))


def compute_features(train_points, *tables):
    """Each table through 16 quantile levels a feature, fitted to `train_points`, and 2,048 random A-units."""
    levels = np.quantile(train_points, np.arange(1, 17) / 17, axis=0).T
    board = matrices.build_board(np.random.default_rng(0).integers(levels.size, size=(2048, 6)), 3, 1)
    encoded_tables = ((table[..., None] > levels).reshape(len(table), -1) for table in tables)
    return [matrices.compute_activity(board, cells, np.float32) for cells in encoded_tables]


def classify_points(train_points, classes, test_points):
    """It stops when it no longer improves, or after 20 epochs."""
    train, test = compute_features(train_points, train_points, test_points)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return Perceptron(max_iter=20, n_jobs=-1, random_state=0).fit(train, classes).predict(test)


def train_neuron(file, epochs):
    """The weights, bias first, for a CSV file whose last column is 0 or 1."""
    table = np.loadtxt(file, delimiter=",")
    model = Perceptron(max_iter=epochs, tol=None, shuffle=False).fit(table[:, :-1], table[:, -1])
    return [*model.intercept_, *model.coef_[0]]
