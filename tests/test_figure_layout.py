"""The placement of legends, events and tick labels, at the default size and on small or resized figures."""

from dataclasses import replace

import numpy as np
import pytest
from figure_checks import find_layout_errors
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from PIL import Image

import mark1
from mark1 import figures

FLASH = mark1.Slides([[np.ones((20, 20)), np.zeros((20, 20)), np.zeros((20, 20))]], "a")


@pytest.fixture(scope="module")
def result():
    """A run whose rewiring is due during a presentation."""
    events = [{"at": "100ms", "rewire": "move", "share": 0.3}]
    changes = {"stimuli.copies": 9, "stimuli.test_copies": 2, "training.epochs": 3, "wiring.a_units": 40}
    return mark1.run("e-vs-x", changes | {"events": events, "timing.replug": "1s"})


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("has_axes", [False, True])
def test_timing_diagram_legend_is_below_axes(has_axes):
    ax = Figure((5.6, 5)).subplots(gridspec_kw={"left": 0.01, "right": 0.99}) if has_axes else None
    ax = figures.timing_diagram(mark1.Machine(mark1.random_board(a_units=4)), FLASH, ax=ax).axes[0]
    assert not find_layout_errors(ax.figure)
    assert ax.get_legend().get_window_extent().y1 < ax.bbox.y0


def test_a_unit_draws_flash_as_strongly_as_still_slide():
    board = mark1.random_board(a_units=1)
    board.nodes["A0"]["threshold"] = -99
    still_slide = mark1.Slides(FLASH.pictures[:, 0], "a")
    flash, still = (
        figures.a_unit(mark1.Machine(board), 0, slides).axes[0].images[0].get_array() for slides in (FLASH, still_slide)
    )
    assert np.ma.median(flash, axis=(0, 1)).tolist() == np.ma.median(still, axis=(0, 1)).tolist()


def test_learning_curve_gives_rewiring_and_its_replugging_the_same_count(result):
    ((*_, count),) = result.training.curve.repluggings
    assert result.training.curve.event_presentations.tolist() == [count - 1]
    labels = get_legend_labels(figures.learning_curve(result, x_axis="presentations").axes[0])
    assert [label.split(":")[0] for label in labels] == [f"after {count}"] * 2


def test_learning_curve_names_fewer_events_on_small_axes(result):
    curve = replace(result.training.curve, events=[(5.0, "fault")] * 8, event_presentations=np.full(8, 5))
    ax = Figure((3.5, 3)).add_subplot()
    figures.learning_curve(replace(result.training, curve=curve), result, ax=ax)
    assert not find_layout_errors(ax.figure)
    assert get_legend_labels(ax)[2:-1] == ["5 s: fault", "5 s: fault", "and 6 more"]


def test_write_film_draws_replugging_band(result):
    curve = replace(result.training.curve, repluggings=[])
    brightness = []
    for source in (result, replace(result, training=replace(result.training, curve=curve))):
        mark1.write_film(source, "a.gif", frames=2, theme="light")
        with Image.open("a.gif") as film:
            film.seek(1)
            brightness.append(np.asarray(film.convert("L"))[-120:].mean())
    assert brightness[0] < brightness[1] - 2


def test_confusion_numbers_columns_with_long_names_on_small_axes(alphabet):
    slides = mark1.Slides(alphabet.pictures, [f"μεγάλη ετικέτα {label}" for label in alphabet.labels])
    machine = mark1.Machine(mark1.random_board())
    mark1.train(machine, slides, epochs=1)
    ax = Figure((3.5, 3.5), layout="constrained").add_subplot()
    figures.confusion(mark1.score(machine, slides), ax=ax)
    assert not find_layout_errors(ax.figure)
    last_row = ax.get_yticklabels()[-1]
    assert last_row.get_text().endswith("Z (26)")
    assert last_row.get_fontsize() >= 5.5
    assert ax.get_xticklabels()[0].get_text() == "1"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_axes", [False, True])
def test_set_size_inches_keeps_legends_inside_figure(has_axes, result):
    figure = figures.learning_curve(result, ax=Figure((12, 5)).add_subplot() if has_axes else None)
    figure.set_size_inches(4, 3.5)
    assert not find_layout_errors(figure)
    legends = figure.findobj(Legend)
    assert len(legends) == 2
    assert all(figure.bbox.contains(*corner) for legend in legends for corner in legend.get_window_extent().corners())
