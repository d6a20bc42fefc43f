"""The values that figures show."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from figure_checks import MARKUP, RUNS, find_layout_errors, render_texts
from matplotlib.patches import FancyArrowPatch

import mark1
from mark1 import figures


@pytest.fixture(scope="module")
def result():
    return mark1.run(*RUNS["one lamp"])


@pytest.fixture
def two_cell_board():
    """A0 closes on S0 unless S1 is lit, and A5 has no cords."""
    board = nx.MultiDiGraph(rows=1, columns=2)
    board.add_nodes_from(["A0", "A5"], threshold=1)
    board.add_edges_from([("S0", "A0", {"sign": 1}), ("S1", "A0", {"sign": -1})])
    return board


def test_figures_show_exact_values_of_two_cell_board(two_cell_board):
    machine = mark1.Machine(two_cell_board, r_units=1)
    machine.potentiometers = [[2], [0]]
    assert {"1 − 0 ≥ 1", "0 − 0 < 1", "R0  +2.00 V"} <= set(render_texts(figures.signal_path(machine, [[1, 0]])))
    assert "1 − 1 < 1" in render_texts(figures.signal_path(machine, [[1, 1]]))
    assert {"A0 ≥ 1", "A5 ≥ 1"} <= set(render_texts(figures.patchboard(two_cell_board)))
    # Amber has more red than blue.
    excitatory_rgba, inhibitory_rgba = figures.projection(machine).axes[0].images[0].get_array()[0]
    assert excitatory_rgba[0] > excitatory_rgba[2]
    assert inhibitory_rgba[0] < inhibitory_rgba[2]
    slides = mark1.Slides([[[1, 0]], [[1, 1]], [[0, 1]]], "aab")
    assert figures.class_activity(machine, slides).axes[0].images[0].get_array().tolist() == [[0.5, 0], [0, 0]]
    assert {"1 of 3 slides", "50%"} <= set(render_texts(figures.a_unit(machine, "A0", slides)))


def test_figures_show_cord_between_a_units(two_cell_board):
    two_cell_board.add_edge("A0", "A5", sign=1)
    machine = mark1.Machine(two_cell_board, r_units=1)
    slides = mark1.Slides([[[1, 0]], [[0, 1]]], "ab")
    signal_path = figures.signal_path(machine, slides)
    assert render_texts(signal_path).count("1 − 0 ≥ 1") == 2
    assert "with cords from A0" in render_texts(figures.a_unit(machine, 5, slides))
    for figure in (figures.patchboard(two_cell_board), signal_path):
        assert len(figure.axes[0].findobj(FancyArrowPatch)) == 1
    assert not find_layout_errors(figures.projection(machine))


def test_signal_path_counts_cords_from_omitted_relays(two_cell_board):
    extra_units = [f"A{number}" for number in range(6, 26)]
    two_cell_board.add_nodes_from(extra_units, threshold=0)
    two_cell_board.add_edges_from([(unit, "A5") for unit in ["A0", *extra_units]], sign=1)
    figure = figures.signal_path(mark1.Machine(two_cell_board, r_units=1), [[1, 0]])
    omitted_count = 21 - len(figure.findobj(FancyArrowPatch))
    assert f"Not drawn: {omitted_count} lit cords from other relays." in render_texts(figure)
    assert not find_layout_errors(figure)


def test_signal_path_shows_stuck_relays_and_dead_cells(two_cell_board):
    machine = mark1.Machine(two_cell_board, closed_relays=1)
    assert "0 − 1 < 1, fault" in render_texts(figures.signal_path(machine, [[0, 1]]))
    machine = mark1.Machine(two_cell_board, dead_cells=1)
    assert "0 of 2" in render_texts(figures.signal_path(machine, [[1, 1]]))


@pytest.mark.parametrize("event_count", [1, 9])
def test_learning_curve_marks_events(result, event_count):
    events = [(20.0 + index, f"{MARKUP} {'long ' * 30 * index}") for index in range(event_count)]
    curve = replace(result.training.curve, events=events)
    figure = figures.learning_curve(replace(result.training, curve=curve), result)
    assert [line[0, 0] for line in figure.axes[0].collections[0].get_segments()] == [time for time, _ in events]
    assert not find_layout_errors(figure)
    assert {f"20 s: {MARKUP} ", "accuracy"} <= set(render_texts(figure))


def test_timing_diagram_edges_follow_lags(result):
    machine = result.machine
    picture = result.slides.test.pictures[:1]
    wrong_label = "X" if machine.read(picture).labels[0] == "E" else "E"
    lines = figures.timing_diagram(machine, mark1.Slides(picture, [wrong_label])).axes[0].lines
    shutter, cells, relays, *_, motors, _ = (np.round(line.get_xdata()[1:-1]).tolist() for line in lines)
    assert (shutter, cells, relays, motors) == ([50, 400], [90, 800], [105, 810], [300, 400])


def test_potentiometer_history_of_replay_runs_from_zero_to_final_volts(result):
    ax = figures.potentiometer_history(result).axes[0]
    lines = ax.collections[0].get_segments()
    assert not any(line[0, 1] for line in lines)
    final_volts = [line[-1, 1] for line in lines]
    assert min(final_volts) == result.machine.potentiometers.min()
    assert max(final_volts) == result.machine.potentiometers.max()
    assert sorted(end_stop.get_ydata()[0] for end_stop in ax.lines) == [-0.2, 0.2]


def test_raster_and_potentiometer_history_draw_probes(board, alphabet):
    machine = mark1.Machine(board)
    relay_probe = machine.probe("a_units")
    potentiometer_probe = machine.probe("potentiometers", every="2s")
    mark1.train(machine, alphabet, epochs=1)
    assert figures.raster(machine, relay_probe).axes[0].images[0].get_array().any()
    lines = figures.potentiometer_history(machine, potentiometer_probe).axes[0].collections[0].get_segments()
    assert len(lines[0]) == len(potentiometer_probe)
