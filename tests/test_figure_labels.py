"""The text of figures: no overlap or clipping, and users' labels drawn literally."""

import html
import logging
import re
from pathlib import Path

import numpy as np
import pytest
from figure_checks import MARKUP, RUNS, find_layout_errors, render_text_boxes
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import mark1
from mark1 import figures

LONG_LABELS = [f"Широкое длинное название WWW {number}" for number in range(20)]
UNUSUAL_LABELS = [MARKUP, r"$\broken{$", "Ωμέγα", "漢字", "\U0010fffd", "two\nlines", *LONG_LABELS]


@pytest.fixture(scope="module")
def unusual_label_result(tmp_path_factory, alphabet):
    """A run of 26 classes with unusual labels, which misreads some of each."""
    path = tmp_path_factory.mktemp("labels") / "set.npz"
    slides = mark1.distort(alphabet, copies=10, noise=0.1, shift=2)
    np.savez(path, images=slides.pictures * np.uint8(255), labels=np.array(UNUSUAL_LABELS)[slides.targets])
    return mark1.run("images", {"stimuli.train": path, "training.epochs": 1})


@pytest.fixture(scope="module")
def result():
    return mark1.run(*RUNS["one lamp"])


def test_find_layout_errors_detects_overlapping_and_clipped_text():
    figure = Figure()
    for x, text in ((0.5, "one"), (0.51, "two"), (0.99, "three")):
        figure.text(x, 0.5, text)
    assert find_layout_errors(figure) == ["three", ("one", "two")]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", [*RUNS, "unusual labels"])
def test_figures_have_no_overlapping_or_clipped_text(case, request, caplog):
    result = mark1.run(*RUNS[case]) if case in RUNS else request.getfixturevalue("unusual_label_result")
    machine = result.machine
    initial_state = (machine.simulation.now, machine.potentiometers.tobytes())
    errors = {name: find_layout_errors(getattr(figures, name)(result)) for name in figures.__all__}
    assert errors == {name: [] for name in figures.__all__}
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]
    assert (machine.simulation.now, machine.potentiometers.tobytes()) == initial_state


@pytest.mark.filterwarnings("error")
def test_figures_draw_markup_in_labels_literally(unusual_label_result):
    result = unusual_label_result
    machine = result.machine
    test_slides = result.slides.test
    markup_slides = test_slides[test_slides.labels == MARKUP]
    mislabelled_slides = mark1.Slides(test_slides.pictures[-3:], [MARKUP] * 3)
    unit = int(machine.activity(markup_slides).sum(axis=0).argmax())
    for figure in (
        figures.front_panel(result, MARKUP),
        figures.signal_path(result, MARKUP),
        figures.confusion(result),
        figures.class_activity(result),
        figures.class_overlap(result),
        figures.raster(machine, markup_slides),
        figures.misread(machine, mislabelled_slides),
        figures.a_unit(machine, unit, markup_slides),
    ):
        texts = [text for text in render_text_boxes(figure) if text.get_text() == MARKUP]
        assert texts
        assert not any(text.get_parse_math() for text in texts)


@pytest.mark.filterwarnings("error")
def test_write_report_escapes_labels_and_embeds_all_resources(unusual_label_result):
    mark1.write_report(unusual_label_result, "report.html")
    page = Path("report.html").read_text("utf-8")
    assert html.escape(MARKUP) in page
    assert MARKUP not in page
    assert not re.search(r'(src|srcset|href)="(?!data:)', page)


def test_confusion_keeps_long_labels_distinct_and_escapes_missing_glyphs(unusual_label_result):
    labels = [text.get_text() for text in figures.confusion(unusual_label_result).axes[0].get_yticklabels()]
    assert len(set(labels)) == 26
    assert "[U+10FFFD]" in labels


def test_front_panel_uses_fallback_font_for_glyph_missing_from_dejavu(result):
    script_a = "\N{MATHEMATICAL SCRIPT CAPITAL A}"  # matplotlib's STIX has it, and DejaVu Sans does not
    figure = figures.front_panel(result, mark1.Slides(result.slides.test.pictures[:1], [script_a]))
    (text,) = (text for text in render_text_boxes(figure) if text.get_text() == script_a)
    assert len(text.get_fontfamily()) == 3  # DejaVu Sans, the fallback and sans-serif


@pytest.mark.filterwarnings("error")
@settings(max_examples=15)
@given(st.text(min_size=1, max_size=40))
def test_front_panel_fits_any_label(result, label):
    figure = figures.front_panel(result, mark1.Slides(result.slides.test.pictures[:1], [label]))
    assert not find_layout_errors(figure)


def test_write_report_figures_have_no_overlapping_or_clipped_text(unusual_label_result, monkeypatch):
    errors = []

    def record_errors(figure, caption):  # for speed, instead of pixels
        errors.append(find_layout_errors(figure))
        return {"png": "", "caption": caption, "width": 1, "min_width": 1}

    plots = [figures.learning_curve, figures.confusion, figures.timing_diagram]
    monkeypatch.setattr("mark1.reports.report._select_figures", lambda *_: plots)
    monkeypatch.setattr("mark1.reports.report.embed_figure", record_errors)
    mark1.write_report(unusual_label_result, "report.html")
    assert errors == [[], [], []]
