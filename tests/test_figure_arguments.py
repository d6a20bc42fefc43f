"""The arguments of figures: a user's axes, and errors for invalid values."""

import numpy as np
import pytest
from figure_checks import RUNS
from matplotlib.figure import Figure

import mark1
from mark1 import InputError, figures


@pytest.fixture(scope="module")
def result():
    return mark1.run(*RUNS["one lamp"])


@pytest.mark.parametrize("name", figures.__all__)
def test_figure_draws_only_on_given_axes(name, result):
    figure = Figure()
    left, right = figure.subplots(1, 2)
    assert getattr(figures, name)(result, ax=left) is figure
    assert left.has_data()
    assert not right.has_data()


@pytest.mark.parametrize("name", figures.__all__)
def test_figure_rejects_arguments_of_wrong_type(name, result):
    draw_figure = getattr(figures, name)
    for source in ("letters-printed", None, result.slides.test):
        with pytest.raises(InputError):
            draw_figure(source)
    with pytest.raises(InputError, match="Axes"):
        draw_figure(result, ax=Figure())


@pytest.mark.parametrize(
    ("name", "argument", "message"),
    [
        ("front_panel", "Q", "no test slide is labelled 'Q'"),
        ("front_panel", 40, "0 to 39, got 40"),
        ("front_panel", 1.0, "integer index, a label or a picture, got 1.0"),
        ("signal_path", 1.0, "integer index, a label or a picture, got 1.0"),
        ("front_panel", np.zeros((3, 3)), "20×20"),
        ("a_unit", "A240", "A0 to A239, got 'A240'"),
        ("patchboard", range(99), "1 to 32 A-units, got 99"),
    ],
)
def test_figure_error_names_valid_range(result, name, argument, message):
    with pytest.raises(InputError, match=message):
        getattr(figures, name)(result, argument)


def test_figure_error_names_what_new_machine_lacks(result):
    machine = mark1.Machine(result.machine.board, preset="1960")
    with pytest.raises(InputError, match="pass slides"):
        figures.signal_path(machine)
    with pytest.raises(InputError, match="train it first"):
        figures.misread(machine, result.slides.test)
    with pytest.raises(InputError, match="recorded lamps"):
        figures.raster(machine, machine.probe("lamps"))
    with pytest.raises(InputError, match="probe"):
        figures.potentiometer_history(machine)
