"""The axes of `figures.learning_curve`, and the positions of its events."""

from pathlib import Path

import numpy as np
import pytest

import mark1
from mark1 import InputError, figures


@pytest.fixture(scope="module")
def training(board, alphabet):
    """A fault before the curve's first point, and 60 s of replugging after 10 slides of 1.1 s."""
    smaller_board = board.copy()
    smaller_board.remove_node("A7")
    machine = mark1.Machine(board, replug="10s")
    machine.fail("dead-cells", "3s")
    machine.at("11s", lambda machine: machine.replug(smaller_board), name="$new$ board")
    return mark1.train(machine, alphabet, epochs=1, mode="forced")


def get_x_by_label(ax):
    return {line.get_label(): list(line.get_xdata()) for line in ax.lines}


def test_learning_curve_over_time_shades_replugging_and_breaks_lines(training):
    (ax,) = figures.learning_curve(training).axes
    x_by_label = get_x_by_label(ax)
    assert (x_by_label["3 s: fault: dead cells (1)"], x_by_label["11 s: $new$ board"]) == ([3], [11])
    np.testing.assert_allclose(x_by_label["accuracy"], [8.8, np.nan, 77.6, 86.4, 88.6])
    (band,) = ax.patches
    assert (band.get_x(), band.get_width(), band.get_label()) == (11, 60, "11 s to 1 min 11 s: replugging")


def test_learning_curve_over_presentations_marks_events_at_their_counts(training):
    (ax,) = figures.learning_curve(training, x_axis="presentations").axes
    assert get_x_by_label(ax) == {
        "accuracy": [8, 16, 24, 26],
        "exact": [8, 16, 24, 26],
        "after 3: fault: dead cells (1)": [3],
        "after 10: $new$ board": [10],
    }
    assert ax.get_legend().get_texts()[-1].get_text() == "after 10: replugging for 1 min"


@pytest.mark.parametrize("x_axis", ["time", "presentations"])
def test_learning_curve_marks_event_at_zero_on_left_edge(board, alphabet, x_axis):
    machine = mark1.Machine(board)
    machine.fail("dead-cells")
    (ax,) = figures.learning_curve(mark1.train(machine, alphabet, epochs=1), x_axis=x_axis).axes
    assert list(ax.lines[-1].get_xdata()) == [ax.get_xlim()[0]]


def test_learning_curve_rejects_unknown_axis(training):
    with pytest.raises(InputError, match=r"x_axis.*epochs"):
        figures.learning_curve(training, x_axis="epochs")


def test_show_curve_takes_x_axis(cli):
    cli("show", "bars", "curve", "--x-axis", "presentations", "--out", "curve.svg")
    assert "presentations (log scale)" in Path("curve.svg").read_text("utf-8")
    cli("show", "bars", "curve", "--x-axis", "epochs").assert_rejected("--x-axis", "presentations")
    cli("show", "bars", "panel", "--x-axis", "time").assert_rejected("applies to curve")
