"""mark1 neuron, and train_neuron."""

from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mark1
from mark1._utils.separability import find_separating_weights, is_separable
from mark1.textbook import neuron_state, read_examples, train_neuron

INITIAL_WEIGHTS = ("--weights", "0.3,-0.2,0.3")
LECTURE_ROWS = "0.7,-0.5,{0}\n-0.5,-0.2,{0}\n0.8,0.6,{1}\n-0.1,0.3,{1}\n"


def write_table(text):
    Path("t.csv").write_text(text, "utf-8")
    return "t.csv"


def test_neuron_reproduces_lecture_example(cli):
    neuron = train_neuron("lecture", weights=[0.3, -0.2, 0.3])
    steps = list(neuron.steps())
    expected_sums = [0.01, -0.41, -0.94, 0.73, -0.47, 0.07, 0.58, -0.26, -0.44, -0.23, 1.68, 0.84]
    assert [float(step.sum) for step in steps] == expected_sums
    assert [list(map(float, step.after)) for step in steps[3::4]] == [[0.3, -0.1, 1.4], *[[0.3, 0.3, 1.9]] * 2]
    assert neuron.predict([[0, 1], [-1, 0]]) == [1, 0]
    output_text = cli("neuron", "lecture", *INITIAL_WEIGHTS).out
    assert "0.3×1 + (−0.2)×0.7 + 0.3×(−0.5) = 0.01 > 0: output 1, target 0" in output_text
    assert "w ← (0.3, −0.2, 0.3) + 1 × (0 − 1) × (1, 0.7, −0.5) = (−0.7, −0.9, 0.8)" in output_text
    assert cli("neuron", "lecture", *INITIAL_WEIGHTS, "--steps", 2).out.count("output") == 2


@pytest.mark.parametrize(
    ("text", "expected_positive"),
    [
        (LECTURE_ROWS.format(0, 1), "1"),
        (LECTURE_ROWS.format("−1", "+1"), "1"),
        ("x,y,animal\n" + LECTURE_ROWS.format("cat", "Dog").replace("0.3,Dog", "0.3, dog"), "Dog"),
        ("\ufeffLab 1;;\n\nx;y;Klasse\n" + LECTURE_ROWS.format("nein", "ja").replace(",", ";").replace(".", ","), "ja"),
    ],
)
def test_neuron_command_gives_same_result_for_each_table_format(cli, text, expected_positive):
    summary = cli("neuron", write_table(text), *INITIAL_WEIGHTS, "--json").json
    assert (summary["weights"], summary["epochs"], summary["stop_reason"]) == ([0.3, 0.3, 1.9], 3, "converged")
    assert summary["positive"] == expected_positive


def test_train_neuron_computes_zero_sum_exactly():
    step = next(train_neuron([[1, 1], [5, 5]], [0, 1], weights=[0.1, 0.2, -0.3]).steps())
    assert (step.sum, step.output) == (0, 0)


DECIMALS = st.decimals(-9, 9, places=3) | st.decimals(-1, 1, places=35)


@given(st.lists(st.tuples(DECIMALS, DECIMALS, st.integers(0, 1)), min_size=1, max_size=6), st.integers(1, 100))
def test_train_neuron_matches_rational_arithmetic(rows, rate_percent):
    neuron = train_neuron([row[:2] for row in rows], [row[2] for row in rows], rate=rate_percent / 100, epochs=4)
    weights = list(map(Fraction, neuron.start))
    assert all(-1 < weight < 1 for weight in weights)
    for *point, target in rows * neuron.epochs:
        inputs = [1, *map(Fraction, point)]
        pairs = list(zip(weights, inputs, strict=True))
        error = target - (sum(weight * value for weight, value in pairs) > 0)
        weights = [weight + Fraction(rate_percent, 100) * error * value for weight, value in pairs]
    assert list(map(Fraction, neuron.weights)) == weights


def test_train_neuron_distinguishes_inseparable_from_slow_convergence(cli):
    assert "linear programming proves" in cli("neuron", "xor").out
    assert train_neuron("xor", epochs=1).stop_reason == "not_separable"
    slow = train_neuron([[10], [10.1]], [0, 1])
    assert slow.stop_reason == "converged"
    assert slow.epochs > 100
    close = train_neuron([["1000000.0000000000001"], ["1000000.0000000000002"]], [0, 1], epochs=20)
    assert (close.stop_reason, close.separable, close.epochs) == ("epoch_limit", True, 20)


def test_neuron_command_applies_each_option(cli):
    def run_neuron(*options):
        return cli("neuron", "lecture", "--json", *options).json

    assert run_neuron(*INITIAL_WEIGHTS, "--tolerance", 3)["stop_reason"] == "tolerance"
    assert run_neuron(*INITIAL_WEIGHTS, "--tolerance", 2)["stop_reason"] == "converged"
    option_sets = (), ("--seed", 2), ("--rate", 0.1), ("--positive", 0), ("--input", "x2")
    assert len({str(run_neuron(*options)["weights"]) for options in option_sets}) == len(option_sets)


def test_neuron_command_trains_outputs_independently(cli):
    file = write_table("a,b,AND,XOR\n0,0,0,0\n0,1,0,1\n1,0,0,1\n1,1,1,0\n")
    summary = cli("neuron", file, "--output", "and", "--output", 4, "--json").json
    assert summary["weights"] == [cli("neuron", gate, "--json").json["weights"] for gate in ("and", "xor")]
    assert [output["stop_reason"] for output in summary["outputs"]] == ["converged", "not_separable"]
    file = write_table("x,low,high\n1,yes,no\n2,no,no\n3,no,yes\n")
    assert cli("neuron", file, "--output", "low", "--output", "high", "--json").json["stop_reason"] == "converged"


@pytest.mark.parametrize(
    ("text", "options", "expected_message"),
    [
        ("1,2,a\n2,3,b\n3,4,c\n", (), "--positive"),
        ("1,2,a\n2,3,a\n", (), "another class"),
        ("x,y,c\n1,2,0\n2,oops,1\n", (), "line 3, column 'y'"),
        ("x,y,c\n1,O.5,no\n2,3,yes\n3,4,no\n", (), "line 2, column 'y': 'O.5' is not a number"),
        ("(1),(2),no\n2,3,yes\n3,4,no\n", (), "line 1, column 1: '(1)' is not a number"),
        ("c,x,y\nno,1,2\nyes,2,3\n", (), "--output"),
        ("1,2,0\n2,3,\n3,4,1\n", (), "line 2"),
        ("1e-999,2,0\n2,3,1\n", (), "digits"),
        ("1,2,0\n2,3,1\n", ("--rate", 0), "rate: must be above 0 and at most 1, got 0"),
        ("1,2,0\n2,3,1\n", ("--weights", "1,2"), "weights: must be 3 numbers, got 2"),
        ("x,y,kind\n1,2,0\n2,3,1\n", ("--output", "knd"), "'kind'"),
    ],
)
def test_neuron_command_rejects_invalid_input(cli, text, options, expected_message):
    cli("neuron", write_table(text), *options).assert_rejected("t.csv", expected_message)


@pytest.mark.parametrize(
    ("points", "classes", "expected_message"),
    [
        ([0, 1], [0, 1], r"points must be a list of points, .* got \[0, 1\]"),
        ([[0], [1]], None, "classes must be a list .* got None"),
        ([], [], "at least one point"),
        ([[0], [1, 2]], [0, 1], "same number of inputs, at least 1, got 1, 2"),
        ([[0], [1]], [0], "each of the 2 points, got 1"),
        ([[0], [1]], [0, float("nan")], r"classes\[1\] is nan"),
        ("xor", [0, 1], "'xor' has its own classes"),
    ],
)
def test_train_neuron_rejects_invalid_points_or_classes(points, classes, expected_message):
    with pytest.raises(mark1.InputError, match=expected_message):
        train_neuron(points, classes)


def test_dividing_line_is_drawn_at_zero_sum_and_animated(cli):
    (ax,) = mark1.figures.dividing_line(train_neuron("lecture", weights=[0.3, -0.2, 0.3])).axes
    line = next(line for line in ax.lines if line.get_label().startswith("w ="))
    assert line.get_xydata() @ [0.3, 1.9] == pytest.approx([-0.3, -0.3])
    assert cli("neuron", "lecture", *INITIAL_WEIGHTS, "--film", "a.gif", "--figure", "a.svg").code == 0
    with Image.open("a.gif") as film:
        assert film.n_frames == 1 + 4 + 1
    assert cli("neuron", write_table("1,$a\n2,_b\n"), "--weights", "0,0", "--figure", "one.png").code == 0
    cli("neuron", "parity", "--figure", "b.png").assert_rejected("--input")


@given(
    st.lists(st.tuples(*[st.integers(-2, 2)] * 2, st.integers(0, 1)), min_size=1, max_size=6),
    st.integers(1, 12),
    st.integers(0, 3),
)
def test_train_neuron_converges_only_with_all_outputs_correct(rows, epochs, tolerance):
    points, targets = [row[:2] for row in rows], [row[2] for row in rows]
    neuron = train_neuron(points, targets, epochs=epochs, tolerance=tolerance)
    assert (neuron.stop_reason == "converged") == (neuron.errors[-1] == 0)
    assert neuron.stop_reason != "converged" or neuron.predict(points) == targets


@pytest.mark.parametrize("method", ["scan", "kernel"])
@pytest.mark.parametrize("fraction_digits", [0, 3, 8, 17])  # with 8, sums overflow after the first corrections
def test_train_neuron_on_many_points_matches_fraction_arithmetic(method, fraction_digits, monkeypatch):
    monkeypatch.setattr(neuron_state, "_MIN_COMPILED_VALUES", 10**9)
    monkeypatch.setattr(neuron_state, "_MAX_SCANNED_ERRORS", 10**9 if method == "scan" else -1)
    values = np.random.default_rng(1).normal(0, 2, (150, 2))
    rows = [[f"{x:.{fraction_digits}f}", f"{y:.{fraction_digits}f}", int(x - y > 1)] for x, y in values]
    Path("points.csv").write_text("\n".join(["a,b,class", *(",".join(map(str, row)) for row in rows)]))
    neuron = train_neuron("points.csv", weights=[0, 0, 0], epochs=4)
    expected = [Fraction(0)] * 3
    for *cells, target in rows * neuron.epochs:
        point = [1, *map(Fraction, cells)]
        error = target - (sum(weight * value for weight, value in zip(expected, point, strict=True)) > 0)
        expected = [weight + error * value for weight, value in zip(expected, point, strict=True)]
    assert list(map(Fraction, neuron.weights)) == expected
    assert [list(map(Decimal, row[:2])) for row in rows] == neuron.examples.points


def test_train_neuron_corrects_output_that_floats_get_wrong():
    # The last sum is 10⁻¹⁸, which floats round to 0.
    neuron = train_neuron([[2]] * 199 + [["1.000000000000000001"]], [1] * 200, weights=[-1, 1], epochs=1)
    assert (neuron.errors, neuron.weights) == ([0], (-1, 1))


@pytest.mark.parametrize("number_format", ["%.18e", "%s", "%+.2E", "%9.4f", "%.0f", "%.22f"])
def test_read_examples_scales_numbers_exactly(number_format):
    values = np.random.default_rng(3).normal(size=(30, 2)) * np.logspace(-6, 2, 30)[:, None]
    np.savetxt("points.csv", np.column_stack([values, np.arange(30) % 2]), number_format, ",", header="a,b,class")
    expected = [[Fraction(number_format % value) for value in point] for point in values]
    integers, fraction_digits = read_examples("points.csv")[0].scale_points()
    assert [[Fraction(value, 10**fraction_digits) for value in row] for row in integers.tolist()] == expected


@pytest.mark.parametrize("cell", ["1e", "1-1", "1.2.3", "nan", "1e60", "1e-61"])
def test_read_examples_refuses_malformed_number_among_plain_ones(cell):
    Path("points.csv").write_text(f"x,class\n0.5,0\n0.25,1\n{cell},1\n")
    with pytest.raises(mark1.InputError, match=f"'{cell}' is not a number|60 digits .* got {cell}"):
        read_examples("points.csv")


@pytest.mark.parametrize("cell", ["0.10000000000000001", "1e-20", "9007199254740993", "0,10000000000000001"])
def test_train_neuron_keeps_digits_that_floats_lose(cell):
    Path("points.csv").write_text(f"x;class\n{cell};1\n0;0\n")
    assert train_neuron("points.csv", weights=[0, 0], epochs=1).weights[1] == Decimal(cell.replace(",", "."))


def test_read_examples_keeps_separators_in_quotes_after_space():
    Path("points.csv").write_text("note, x, class\n" + 'a, 1.5, 0\n "b,7,c", 2.5, 1\n')
    assert read_examples("points.csv", inputs="x")[0].points == [[1.5], [2.5]]
    assert train_neuron(read_examples("points.csv", inputs="x")[0], weights=[0, 0], epochs=1).weights == (1, 2.5)


@pytest.mark.parametrize("fraction_digits", [2, 17])
def test_train_neuron_gives_same_result_for_array_and_list(fraction_digits):
    points = np.random.default_rng(2).normal(size=(80, 3)).round(fraction_digits)
    classes = points.sum(axis=1) > 0
    assert train_neuron(points, classes, epochs=5) == train_neuron(points.tolist(), classes, epochs=5)


@pytest.mark.parametrize("seed", range(20))
def test_is_separable_agrees_with_linear_program(seed):
    random = np.random.default_rng(seed)
    points = np.column_stack([np.ones(40), random.integers(-3, 4, (40, 1 + seed % 5))])
    is_positive = points @ random.normal(size=points.shape[1]) + random.normal(0, seed % 2, 40) > 0
    assert is_separable(points, is_positive) == (find_separating_weights(points, is_positive) is not None)
