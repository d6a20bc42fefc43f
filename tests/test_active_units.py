"""The default choice of A-units in `a_unit`, `raster` and `class_activity` on a sparse board."""

import numpy as np
import pytest

import mark1
from mark1 import figures
from mark1.plotting import classes

SLIDES = mark1.Slides([[[1, 0, 1]], [[1, 1, 1]], [[0, 1, 0]], [[0, 1, 1]]], "abcd")


@pytest.fixture(scope="module")
def machine():
    """300 A-units, of which only A200 and A250 can reach their thresholds."""
    board = mark1.random_board(a_units=300, excitatory=1, inhibitory=0, threshold=1, rows=1, columns=3, outlets=None)
    board.remove_edges_from(list(board.in_edges([f"A{number}" for number in range(300)], keys=True)))
    for number in range(300):
        board.add_edge("S1" if number == 250 else "S0", f"A{number}", sign=1 if number in (200, 250) else -1)
    return mark1.Machine(board, preset="ideal")


def test_a_unit_defaults_to_most_active_unit(machine):
    assert {"CORDS OF A250", "3 of 4 slides"} <= {
        text.get_text() for text in figures.a_unit(machine, slides=SLIDES).axes[0].texts
    }


def test_raster_shows_only_units_that_switch(machine):
    ax = figures.raster(machine, SLIDES).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["A200", "A250"]
    assert np.any(ax.images[0].get_array(), axis=1).all()
    assert ax.get_title("right").endswith("the 2 active of 300 A-units")


def test_class_activity_shows_only_units_that_switch(machine, monkeypatch):
    monkeypatch.setattr(classes, "_MAX_ACTIVITY_UNITS", 100)
    ax = figures.class_activity(machine, SLIDES).axes[0]
    assert ax.images[0].get_array().T.tolist() == [[1, 1, 0, 0], [0, 1, 1, 1]]
    assert "the 2 active of 300 A-units" in ax.get_xlabel()


def test_raster_shows_first_units_if_none_switches(machine):
    ax = figures.raster(machine, mark1.Slides([[[0, 0, 0]]], "a")).axes[0]
    assert ax.get_title("right").endswith("the first 128 of 300 A-units")
