"""MLP, its losses, and its conversion to a board."""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from threadpoolctl import threadpool_limits

import mark1
from mark1._numba.bits import pack_bits, unpack_bits
from mark1.board.graph import from_graph, to_graph
from mark1.machine.association import AssociationLayer
from mark1.mlp.cord_kernels import multiply_binary
from mark1.mlp.losses import CodeWordLoss, compute_binary_cross_entropy, compute_softmax_cross_entropy
from mark1.mlp.network import MLP


def make_parity_examples(bit_count):
    inputs = np.array(list(itertools.product([0, 1], repeat=bit_count)))
    return inputs, inputs.sum(axis=1) % 2


@pytest.mark.parametrize("hidden", [[], [4], [4, 2, 5]])
@pytest.mark.parametrize(
    "loss",
    [
        compute_binary_cross_entropy,
        compute_softmax_cross_entropy,
        CodeWordLoss(np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]], bool)),
    ],
)
def test_compute_gradients_matches_finite_differences(hidden, loss):
    rng = np.random.default_rng(1)
    net = MLP([5, *hidden, 3], dtype=np.float64)
    inputs = rng.normal(size=(7, 5))
    targets = rng.random((7, 3)) if loss is compute_binary_cross_entropy else rng.integers(3, size=7)
    net.compute_gradients(inputs, targets, loss)
    for parameter in (parameter for layer in net.layers for parameter in layer.parameters):
        for index in np.ndindex(parameter.values.shape):
            value = parameter.values[index]
            totals = []
            for perturbed in (value + 1e-6, value - 1e-6):
                parameter.values[index] = perturbed
                totals.append(loss(net.compute_sums(inputs).T, targets)[0])
            parameter.values[index] = value
            assert parameter.gradient[index] == pytest.approx((totals[0] - totals[1]) / 2e-6, abs=1e-6)


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize(("bit_count", "hidden"), [(2, 8), (4, 32)])
@pytest.mark.parametrize("seed", [1, 2])
def test_fit_learns_xor_and_parity(discrete, bit_count, hidden, seed):
    inputs, targets = make_parity_examples(bit_count)
    net = MLP([bit_count, hidden, 1], discrete=discrete, seed=seed)
    net.fit(inputs, targets, epochs=1500, rate=0.1)
    assert net.predict(inputs).tolist() == targets.tolist()
    if discrete:
        assert all(np.isin(layer.weights, [-1, 0, 1]).all() for layer in net.layers)
        assert all(np.isin(activity, [0, 1]).all() for activity in net.activities(inputs))
    else:
        assert all(((activity >= 0) & (activity <= 1)).all() for activity in net.activities(inputs))


@settings(max_examples=15)
@given(
    hidden=st.lists(st.integers(1, 20), min_size=1, max_size=3),
    cords=st.integers(1, 14),
    outlets=st.integers(1, 9),
    epochs=st.sampled_from([1, 2, 7, 40]),
    seed=st.integers(0, 99),
)
def test_to_board_relays_match_hidden_activities(hidden, cords, outlets, epochs, seed):
    rng = np.random.default_rng(seed)
    inputs = rng.random((100, 12)) < 0.5
    net = MLP([12, *hidden, 3], discrete=True, cords=cords, outlets=outlets, seed=seed)
    net.fit(inputs, rng.integers(3, size=100), epochs=epochs)
    board = from_graph(to_graph(net.to_board(3, 4)))
    assert np.diff(board.starts).max() <= cords
    assert board.outlet_use.max() <= outlets
    relays = unpack_bits(AssociationLayer(board).compute_relays(pack_bits(inputs)), sum(hidden))
    assert (relays == np.hstack(net.activities(inputs)[:-1])).all()


TRAINING_SCRIPT = """
import hashlib
import mark1
from mark1.mlp.network import MLP

slides = mark1.distort(mark1.letters("A-H", "dejavu-sans"), copies=30, shift=1, noise=0.05)
inputs = slides.pictures.reshape(len(slides), -1)
net = MLP([400, 510, 90, 8], discrete=True, cords=20, outlets=40)
losses = net.fit(inputs, slides.targets, epochs=6, batch=500)
print(hashlib.sha256(losses.tobytes() + net.compute_sums(inputs).tobytes()).hexdigest())
"""


def test_code_word_loss_of_probabilities_is_expected_loss_of_classes():
    loss = CodeWordLoss(np.array([[1, 0, 0], [0, 1, 1], [1, 1, 0]], bool))
    sums = np.random.default_rng(1).normal(size=(3, 5))
    probabilities = np.array([0.5, 0.2, 0.3])
    totals, gradients = zip(*(loss(sums, np.full(5, target)) for target in range(3)), strict=True)
    total, gradient = loss(sums, np.tile(probabilities, (5, 1)))
    assert total == pytest.approx(probabilities @ totals)
    assert gradient == pytest.approx(np.tensordot(probabilities, gradients, 1))


def test_analogue_fit_is_independent_of_blas_thread_count():
    inputs = np.random.default_rng(0).random((256, 400))
    sums = []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count, "blas"):
            net = MLP([400, 128, 26])
            net.fit(inputs, np.arange(256) % 26, epochs=1)
            sums.append(net.compute_sums(inputs))
    assert np.array_equal(*sums)


def test_discrete_fit_is_independent_of_blas_thread_count():
    command = [sys.executable, "-c", TRAINING_SCRIPT]
    digests = [subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": count}) for count in "12"]
    assert digests[0] == digests[1]


@pytest.mark.parametrize(
    ("call", "expected_message"),
    [
        (lambda: MLP([3]), "sizes"),
        (lambda: MLP([10**5, 10**5, 1]), "weight count must be at most 33,554,432, got 10,000,100,000"),
        (lambda: MLP([2, 2, 1], cords=1), "discrete=True"),
        (lambda: MLP([2, 2, 1], discrete=True, cords=0), "cords must be at least 1, or None for no limit, got 0"),
        (lambda: MLP([2, 1]).fit([[0, 1, 2]], [1]), "shape"),
        (lambda: MLP([2, 1]).fit([[0, np.nan]], [1]), "finite"),
        (lambda: MLP([2, 3]).fit([[0, 1]], [3]), "output indices from 0 to 2, got 3"),
        (lambda: MLP([2, 3]).fit([[0, 1]], [0.5]), "output indices from 0 to 2, got dtype float64"),
        (lambda: MLP([2, 1]).fit([[0, 1]], [2]), "numbers from 0 to 1, got 2"),
        (lambda: MLP([2, 1]).fit([[0, 1]], [0, 1]), "targets must have the shape"),
        (lambda: MLP([2, 1]).fit([[0, 1]], [1], batch=0), "batch must be at least 1, got 0"),
        (lambda: MLP([2, 1]).fit([[0, 1]], [1], rate=0), "rate"),
        (lambda: MLP([2, 1], discrete=True).fit([[0, 0.5]], [1]), "0 and 1 only"),
        (lambda: MLP([4, 2, 1]).to_board(2, 2), "discrete"),
        (lambda: MLP([4, 2, 1], discrete=True).to_board(3, 2), "3×2"),
    ],
)
def test_mlp_rejects_invalid_input(call, expected_message):
    with pytest.raises(mark1.InputError, match=expected_message):
        call()


def test_accuracy_matches_test_labels_by_numeric_value(cli):
    Path("train.csv").write_text("x,class\n0,01\n1,02\n")
    Path("test.csv").write_text("x,class\n0.1,1\n0.9,2\n")
    assert cli("mlp", "train.csv", "--test", "test.csv", "--json").json["test"] == {"count": 2, "accuracy": 1}


@pytest.mark.parametrize("width", [1, 64, 150])
def test_multiply_binary_matches_matrix_product(width):
    rng = np.random.default_rng(width)
    selector = rng.random((30, 9)) < 0.4
    matrix = rng.integers(-1000, 1000, (30, width), np.int16)
    assert np.array_equal(multiply_binary(selector.T, matrix), selector.T @ matrix.astype(int))
