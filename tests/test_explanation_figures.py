"""The figures `explain_slide`, `compare_classes` and `compare_machines`, and their commands."""

import re
from unittest.mock import Mock

import numpy as np
import pytest
from figure_checks import MARKUP, find_layout_errors
from matplotlib.collections import EllipseCollection
from matplotlib.figure import Figure
from PIL import Image
from test_explanation import create_machine

import mark1
from mark1 import figures
from mark1.explanation import flips
from mark1.plotting import style

CHANGES = {
    "stimuli.letters": "greek",
    "stimuli.faces": "dejavu-sans",
    "stimuli.copies": 2,
    "stimuli.test_copies": 2,
    "training.epochs": 1,
    "imperfections.cell_noise": 0.3,
}


@pytest.fixture(scope="module")
def result():
    return mark1.run("letters-printed", CHANGES)


def list_texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


@pytest.fixture
def show_texts(cli, result, monkeypatch):
    """A function that runs `mark1 show` on a saved run, and returns the texts of the figure."""
    save_figure = Mock()
    monkeypatch.setattr(style, "save_figure", save_figure)
    result.save("run")

    def run_show(*arguments):
        process = cli("show", "run", *arguments)
        assert process.code == 0, process.err
        return list_texts(save_figure.call_args.args[0])

    return run_show


@pytest.mark.filterwarnings("error")
def test_explanation_figures_fit_subplots_with_long_labels_and_moving_slides():
    slides = create_machine("moving")[1]
    labels = [MARKUP, "Широкое длинное название WWW", "Ωμέγα"]
    slides = mark1.Slides(slides.pictures, labels * 3)
    before, after = (mark1.Machine(create_machine(case)[0].board, preset="ideal") for case in ("plain", "moving"))
    for machine in (before, after):
        mark1.train(machine, slides, epochs=1)
    figure = Figure((8, 12))
    axes = figure.subplots(3)
    figures.explain_slide(after, 1, slides, ax=axes[0])
    figures.compare_classes(after, *labels[:2], slides, ax=axes[1])
    figures.compare_machines(before, after, slides, ax=axes[2])
    assert find_layout_errors(figure) == []


def test_explanation_figures_omit_only_map_past_flip_limit(monkeypatch):
    machine, slides = create_machine("plain")
    monkeypatch.setattr(flips, "_MAX_CORD_EVALUATIONS", 0)
    notes = {"No evidence map:", "too many flips to simulate on this board"}
    assert {*notes, "Meters and code words"} <= set(list_texts(figures.explain_slide(machine, 1, slides)))
    figure = figures.compare_classes(machine, *slides.classes[:2], slides)
    assert {*notes, "Margin on each slide"} <= set(list_texts(figure))


def test_explanation_figures_show_ties_for_neither_class():
    machine, slides = create_machine("plain")
    machine.potentiometers = 0
    assert "α ties with β and 1 more" in list_texts(figures.explain_slide(machine, 0, slides))[1]
    (ax,) = figures.compare_classes(machine, "α", "β", slides).axes
    (zero_label,) = (text for text in ax.texts if text.get_text() == "0")
    centers = [bar.get_center()[0] for bars in ax.containers for bar in bars]
    assert centers == pytest.approx([zero_label.get_position()[0]] * 2)


def test_explain_slide_draws_dot_areas_in_proportion_to_evidence(result):
    evidence = mark1.explain_slide(result, 5).evidence.ravel()
    (ax,) = figures.explain_slide(result, 5).axes
    discs = [dots for dots in ax.collections if isinstance(dots, EllipseCollection) and len(dots.get_facecolor())]
    areas = np.concatenate([dots.get_widths() ** 2 for dots in discs[:2]])
    volts = np.concatenate([evidence[evidence > 0], -evidence[evidence < 0]])
    assert areas / areas.max() == pytest.approx(volts / volts.max())


def test_show_explain_takes_slide_numbers_from_misread(show_texts, result):
    numbers = [int(number) for number in re.findall(r"#(\d+)", " ".join(show_texts("misread")))]
    answers, labels = result.test.reading.labels, result.slides.test.labels
    assert len(numbers) == 24
    assert (answers[numbers] != labels[numbers]).all()
    number = max(number for number in numbers if answers[number])
    title = f"Why slide {number} is read as {answers[number]}, not {labels[number]}"
    assert title in show_texts("explain", "--slide", number)
    assert show_texts("explain")[0].startswith(f"Why slide {min(numbers)} ")


def test_show_explain_selects_slide_by_label_image_or_set(show_texts, result, tmp_path):
    index = np.flatnonzero(result.slides.test.labels == "Ω")[1]
    assert show_texts("explain", "--label", "Ω", "--slide", 1)[0].startswith(f"Why slide {index} ")
    for label in "ΓΩ":
        (tmp_path / "set" / label).mkdir(parents=True)
        Image.fromarray(mark1.letters(label, "dejavu-sans").pictures[0]).save(f"set/{label}/a.png")
    assert "expected" not in " ".join(show_texts("explain", "--image", "set/Ω/a.png"))
    assert "expected class is Γ" in show_texts("explain", "--image", "set/Ω/a.png", "--label", "Γ")[1]
    assert "expected class is Ω" in show_texts("explain", "--slides", "set", "--slide", 1)[1]


def test_show_difference_draws_strongest_unit(show_texts, result):
    texts = show_texts("difference", "--label", "Θ", "--label", "Ω")
    units = mark1.compare_classes(result, "Θ", "Ω").units
    assert texts[0] == "What separates Θ from Ω"
    assert any(text.startswith(f"{max(units, key=units.get)}: ") for text in texts)


def test_show_changes_counts_units_that_only_one_machine_has(show_texts, result):
    before = result.machine.clone()
    before.replug(mark1.rewire(before.graph(), "remove", share=0.5))
    mark1.save(before, "before.npz")
    texts = show_texts("changes", "--before", "before.npz")
    accuracy = mark1.score(before, result.slides.test).accuracy
    assert texts[0] == f"Accuracy {accuracy:.1%} before, {result.test.accuracy:.1%} after"
    assert {"256 kept", "256 added", "0 removed"} <= set(texts)
    largest_count = max(map(max, mark1.compare_machines(before, result).confusions.values()))
    assert f"rows: the expected class; columns: the answer; strongest shade: {largest_count} slides" in texts


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("difference --label E", "--label must be given twice"),
        ("explain --label E --label F", "--label must be given once"),
        ("explain --image a.png --slides set", "mutually exclusive"),
        ("explain --before run", "applies to changes"),
        ("changes", "needs --before"),
    ],
)
def test_show_rejects_invalid_explanation_options(arguments, message, cli):
    cli("show", "bars", *arguments.split()).assert_rejected(message)
