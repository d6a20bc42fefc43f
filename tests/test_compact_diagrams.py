"""Diagrams on small axes, and signed maps in greyscale."""

import re

import numpy as np
import pytest
from figure_checks import SMALL, find_layout_errors
from matplotlib.figure import Figure
from test_explanation import create_machine
from test_explanation_figures import list_texts

import mark1
from mark1 import figures

SINGLE_SOURCE_DIAGRAMS = "explain_slide", "front_panel", "signal_path", "patchboard", "a_unit", "projection", "misread"


@pytest.fixture(scope="module")
def result():
    changes = {"stimuli.letters": "greek", "stimuli.noise": 0.1, "machine.r_units": 26, "wiring.a_units": 64}
    return mark1.run("letters-printed", SMALL | changes | {"training.epochs": 1})


def create_grid_cell():
    """Return axes of the size of a 2×2 subplot that fill their figure, so that text outside them is clipped."""
    size = Figure().add_subplot(2, 2, 1).bbox.size / Figure().dpi
    return Figure(tuple(size)).add_axes((0, 0, 1, 1))


def assert_legible(figure):
    assert find_layout_errors(figure) == []
    assert min(text.get_fontsize() for text in figure.axes[0].texts) >= 6


@pytest.mark.parametrize("name", SINGLE_SOURCE_DIAGRAMS)
def test_diagram_is_legible_in_grid_cell(result, name):
    assert_legible(getattr(figures, name)(result, ax=create_grid_cell()))


@pytest.mark.parametrize(
    ("name", "width", "layout", "is_compact"),
    [
        ("signal_path", 7.5, "constrained", True),
        ("signal_path", 8, "constrained", False),
        ("signal_path", 8, None, True),  # the axes have 77.5% of the width
        ("explain_slide", 9, "constrained", True),
        ("front_panel", 9, "constrained", True),
    ],
)
def test_diagram_has_full_layout_only_where_labels_have_six_points(result, name, width, layout, is_compact):
    ax = Figure((width, width), layout=layout).subplots()
    getattr(figures, name)(result, ax=ax)
    assert (ax.get_ylim() == (118, 0)) == is_compact


def test_comparisons_are_legible_in_grid_cell_and_name_overlap_with_training(result):
    slides = result.slides.train
    rewired = result.machine.clone()
    rewired.replug(mark1.rewire(rewired.graph(), "remove", share=0.5))
    for figure in (
        figures.compare_classes(result, "Δ", "Λ", slides, ax=create_grid_cell()),
        figures.compare_machines(result, rewired, slides, ax=create_grid_cell()),
        figures.explain_slide(result, 0, slides, ax=create_grid_cell()),
    ):
        assert_legible(figure)
        assert "seen in training" in " ".join(list_texts(figure))


def test_explain_slide_at_column_width_elides_long_labels_of_moving_slides():
    machine, slides = create_machine("moving")
    slides = mark1.Slides(slides.pictures, [f"Широкое длинное название {number}" for number in range(3)] * 3)
    machine = mark1.Machine(machine.board, preset="ideal")
    mark1.train(machine, slides, epochs=1)
    figure = figures.explain_slide(machine, 1, slides, ax=Figure((3.4, 2.4), layout="constrained").subplots())
    assert_legible(figure)
    first, second = mark1.explain_slide(machine, 1, slides).pair
    assert re.fullmatch(f"Read as Ш.*….*{first[-1]}, not Ш.*….*{second[-1]}", list_texts(figure)[0])


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_front_panel_potentiometer_lightness_rises_with_volts(theme):
    machine = mark1.Machine(mark1.random_board(a_units=8), preset="ideal", r_units=1)
    machine.potentiometers = np.array([[-4, -3, -2, -1, 0, 1, 2, 4]]).T
    (image,) = figures.front_panel(machine, theme=theme).axes[0].images
    greys = np.reshape(image.get_array(), (-1, 4)) @ (0.2126, 0.7152, 0.0722, 0)
    assert np.diff(greys).min() > 0.03


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_projection_lightness_rises_with_value(theme):
    board = mark1.random_board(a_units=9)
    board.remove_edges_from([(source, target) for source, target in board.edges() if source.startswith("S")])
    board.add_edges_from([(f"S{index}", f"A{index}") for index in range(9)], sign=1)
    machine = mark1.Machine(board, preset="ideal", r_units=1)
    machine.potentiometers = np.arange(-4, 5)[:, None]
    (image,) = figures.projection(machine, theme=theme).axes[0].images
    greys = image.get_array()[0, :9] @ (0.2126, 0.7152, 0.0722, 0)
    assert np.diff(greys).min() > 0.03


@pytest.mark.parametrize("explain_slide", [mark1.explain_slide, figures.explain_slide])
def test_explain_slide_rejects_float_index(result, explain_slide):
    with pytest.raises(mark1.InputError, match=r"`slide` must be an integer index, .* got 1\.0"):
        explain_slide(result, 1.0)
