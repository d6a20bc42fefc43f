"""Figures of delays, loops, layers and moving slides."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from figure_checks import find_layout_errors, render_text_boxes, render_texts
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.patches import FancyArrowPatch

import mark1
from mark1 import figures

RIGHTWARD = [[[1, 0, 0]], [[0, 1, 0]], [[0, 0, 1]]]
MOVING_SLIDES = mark1.Slides([RIGHTWARD, RIGHTWARD[::-1]], ["right", "left"])


def build_board(thresholds, cords):
    """Return a board on a 1×3 retina, from (source, target, sign, delay) `cords`."""
    board = nx.MultiDiGraph(rows=1, columns=3)
    board.add_nodes_from((f"A{number}", {"threshold": threshold}) for number, threshold in enumerate(thresholds))
    board.add_edges_from((source, target, {"sign": sign, "delay": delay}) for source, target, sign, delay in cords)
    return board


def get_warmth(image):
    """Return 1 for each amber pixel, −1 for each blue one, and 0 for a dark one."""
    pixels = np.reshape(image, (-1, 4))
    return np.sign(np.round(pixels[:, 0] - pixels[:, 2], 1)).tolist()


@pytest.fixture
def motion_machine():
    """A0 closes on light that moves right along three cells, and A1 on light that moves left."""
    cords = [("S0", "A0", 1, "200ms"), ("S1", "A0", 1, "100ms"), ("S2", "A0", 1, "0s")]
    cords += [("S2", "A1", 1, "200ms"), ("S0", "A1", 1, "0s")]
    machine = mark1.Machine(build_board([3, 2], cords), preset="ideal", r_units=1)
    mark1.train(machine, MOVING_SLIDES)
    machine.potentiometers = [[2], [-1]]
    return machine


@pytest.fixture
def ring_board():
    """A0 and A1 oscillate: without lags, A0 is closed for the first 18 ms of every 36. A2 follows a lamp."""
    cords = [("A0", "A1", 1, "7ms"), ("A1", "A0", -1, "11ms"), ("R0", "A2", 1, "2ms"), ("A2", "A2", 1, "1ms")]
    return build_board([0, 1, 2], cords)


def test_patchboard_starts_each_cord_on_retina_of_its_delay(motion_machine):
    figure = figures.patchboard(motion_machine, ["A0"])
    label_y = {text.get_text(): text.get_position()[1] for text in render_text_boxes(figure)}
    (lines,) = (lines for lines in figure.findobj(LineCollection) if len(lines.get_segments()) == 3)
    starts = sorted(segment[0].tolist() for segment in lines.get_segments())  # S0, S1, S2
    assert [y for _, y in starts] == pytest.approx([label_y[name] for name in ("200 ms", "100 ms", "no")], abs=1.5)
    assert not find_layout_errors(figure)


def test_patchboard_labels_loop_cords_and_counts_omitted_ones(ring_board):
    figure = figures.patchboard(ring_board)
    assert len(figure.findobj(FancyArrowPatch)) == 4
    summary = "1×3 S-cells; 4 cords in all, 4 delayed by 1–11 ms, 3 on loops, 1 from lamps"
    assert {"7 ms", "11 ms", "2 ms", "1 ms", summary} <= set(render_texts(figure))
    assert not find_layout_errors(figure)
    assert "Not drawn: 1 cord from other units." in render_texts(figures.patchboard(ring_board, ["A0"]))


def test_a_unit_groups_many_delays_into_ranges_and_lists_other_sources():
    cords = [("S0", "A0", 1, f"{delay}ms") for delay in range(8)] + [("R1", "A0", -1, "2s")]
    machine = mark1.Machine(build_board([1], cords))
    figure = figures.a_unit(machine, 0, MOVING_SLIDES)
    expected = {"delay 0–1 ms", "delay 2–3 ms", "delay 4–5 ms", "delay 6–7 ms", "+2", "with cords from R1 (2 s)"}
    assert expected <= set(render_texts(figure))
    assert not find_layout_errors(figure)


def test_signal_path_counts_what_delayed_cords_deliver_at_reading(motion_machine):
    figure = figures.signal_path(motion_machine, MOVING_SLIDES)
    assert {"3 − 0 ≥ 3", "0 − 0 < 2", "R0  +2.00 V"} <= set(render_texts(figure))
    retinas = figure.findobj(EllipseCollection)[:3]
    assert [retina.get_facecolor()[:, 0].argmax() for retina in retinas] == [0, 1, 2]
    assert not find_layout_errors(figure)


@pytest.mark.parametrize(
    ("exposure", "relay_drop", "expected"),
    [
        ("15ms", "0s", ["0 − 0 ≥ 0", "1 − 0 ≥ 1", "2 − 0 ≥ 2"]),
        ("20ms", "0s", ["0 − 1 < 0", "1 − 0 ≥ 1", "1 − 0 < 2"]),
        ("20ms", "5ms", ["0 − 1 < 0, lags", "1 − 0 ≥ 1", "2 − 0 ≥ 2"]),
    ],
)
def test_signal_path_shows_loops_at_end_of_exposure(ring_board, exposure, relay_drop, expected):
    ring_board.add_edge("A1", "A2", sign=1, delay="3ms")
    ring_board.remove_edge("A2", "A2")
    machine = mark1.Machine(ring_board, preset="ideal", r_units=1, exposure=exposure, relay_drop=relay_drop)
    machine.potentiometers = [[1], [0], [0]]
    texts = render_texts(figures.signal_path(machine, [[0, 0, 0]]))
    assert [texts[texts.index(unit) + 1] for unit in ("A0", "A1", "A2")] == expected


def test_front_panel_and_misread_draw_trail_that_brightens_toward_last_frame(motion_machine):
    panel = figures.front_panel(motion_machine, MOVING_SLIDES)
    assert {"trail of 3 frames", "1 of 2 closed", "+2.00"} <= set(render_texts(panel))
    assert (np.diff(panel.findobj(EllipseCollection)[0].get_facecolor()[:, 0]) > 0).all()
    gallery = figures.misread(motion_machine, mark1.Slides([RIGHTWARD] * 2, ["left", "right"]))
    (image,) = gallery.axes[0].images
    assert (np.diff(image.get_array()[0, :, 0]) > 0).all()


def test_projection_draws_one_map_for_each_delay(motion_machine):
    figure = figures.projection(motion_machine)
    assert [get_warmth(image.get_array()) for image in figure.axes[0].images] == [[1, 0, -1], [0, 1, 0], [-1, 0, 1]]
    assert not find_layout_errors(figure)


def test_projection_and_a_unit_trace_cords_through_layers():
    cords = [("S0", "A0", 1, "0s"), ("S1", "A0", -1, "0s"), ("A0", "A1", -1, "5ms")]
    machine = mark1.Machine(build_board([1, 0], cords), r_units=1)
    machine.potentiometers = [[0], [1]]
    projection = figures.projection(machine)
    assert get_warmth(projection.axes[0].images[0].get_array()) == [-1, 1, 0]
    assert any(text.endswith("and delays between A-units.") for text in render_texts(projection))
    retina = figures.a_unit(machine, 1, mark1.Slides([[[1, 0, 0]]], "a")).findobj(EllipseCollection)[0]
    near_cell, other_near_cell, unconnected_cell = retina.get_facecolor()[:, 0]
    assert near_cell == other_near_cell > unconnected_cell


def test_figures_of_pooling_board_show_units_with_potentiometers(alphabet):
    machine = mark1.Machine(mark1.random_board("pooling", detectors=12), preset="ideal")
    *_, last_unit = names = machine.board.list_unit_names(slice(-12, None))
    assert any(text.endswith(f"{names[0]} to {last_unit} shown") for text in render_texts(figures.front_panel(machine)))
    assert render_texts(figures.a_unit(machine, slides=alphabet))[0].removeprefix("CORDS OF ") in names
    assert len(figures.patchboard(machine).findobj(FancyArrowPatch)) == 11
    assert "12 linked A-units" in figures.class_overlap(machine, alphabet).axes[0].get_xlabel()


def test_raster_samples_every_layer_of_large_board():
    cords = [("S0", f"A{number}", 1, "0s") for number in range(300)] + [("A0", "A300", -1, "0s")]
    machine = mark1.Machine(build_board([1] * 300 + [0], cords), preset="ideal")
    figure = figures.raster(machine, mark1.Slides([[[0, 0, 0]]], "a"))
    assert figure.axes[0].images[0].get_array().all(axis=1).tolist() == [False] * 127 + [True]


def test_raster_shades_oscillation_that_is_too_fast_to_resolve(ring_board):
    machine = mark1.Machine(ring_board, preset="ideal", exposure="36s", gap="36s")
    pixels = figures.raster(machine, mark1.Slides([[[0, 0, 0]]], "a")).axes[0].images[0].get_array()
    assert np.allclose(pixels[:2], 0.5)


def test_timing_diagram_shows_frames_and_each_change_of_relay(ring_board):
    ax = figures.timing_diagram(mark1.Machine(ring_board, preset="ideal"), MOVING_SLIDES).axes[0]
    lines = dict(zip((label.get_text() for label in ax.get_yticklabels()), ax.lines, strict=False))
    assert np.round(lines["frame\n1 to 3"].get_xdata()[1:-1]).tolist() == [0, 100, 200, 250]
    assert np.unique(np.round(lines["relays\nswitching"].get_xdata()))[:5].tolist() == [0, 7, 18, 25, 36]
    assert not find_layout_errors(ax.figure)


def test_write_trace_names_frame_changes(motion_machine):
    events = motion_machine.probe("events")
    mark1.train(motion_machine, MOVING_SLIDES, epochs=1)
    mark1.write_trace(motion_machine, "a.csv", events)
    mark1.write_trace(motion_machine, "a.vcd", events)
    assert Path("a.csv").read_text().count("frame changes") == 4
    assert "frame_changes" in Path("a.vcd").read_text().split()


@pytest.mark.filterwarnings("error")
def test_write_report_and_write_film_show_moving_slides_on_board_with_loops():
    result = mark1.run("memory", {"stimuli.letters": "AB", "stimuli.faces": "dejavu-sans", "training.epochs": 1})
    mark1.write_report(result, "report.html")
    page = Path("report.html").read_text("utf-8")
    assert page.count("<figure") == 9
    assert all(text in page for text in ("255 on loops", "of 10 frames", "frame 1s"))
    mark1.write_film(result, "a.gif", frames=2)
    assert Path("a.gif").read_bytes().startswith(b"GIF")
