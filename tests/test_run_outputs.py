"""The report, film and trace of a run."""

import re
from pathlib import Path

import pytest
from figure_checks import RUNS

import mark1
from mark1 import InputError, figures
from mark1.reports import report


def test_write_report_lists_settings_and_events():
    scenario, changes = RUNS["events"]
    result = mark1.run(scenario, changes | {"imperfections.decay": "9h", "machine.settle": "3ms"})
    mark1.write_report(result, "report.html")
    page = Path("report.html").read_text("utf-8")
    for setting in ("decay 9h", "settle 3ms", "occlusion 5", "rewire remove, share 0.3, at 1min"):
        assert setting in page


@pytest.mark.parametrize(
    ("epochs", "max_cost", "expected"),
    [(1, 2**32, ["Why slide 8 is", "Cells for"]), (1, 1000, ["Why slide 8 is", "No evidence map"]), (50, 2**32, [])],
)
def test_write_report_explains_any_misread_slide_with_map_unless_slow(monkeypatch, epochs, max_cost, expected):
    def embed_texts(figure, caption):  # for speed, instead of pixels
        texts = " ".join(text.get_text() for text in figure.axes[0].texts)
        return {"png": "", "caption": texts, "width": 1, "min_width": 1}

    monkeypatch.setattr("mark1.reports.report.embed_figure", embed_texts)
    monkeypatch.setattr("mark1.reports.report._MAX_FLIP_COST", max_cost)
    select_figures = report._select_figures
    monkeypatch.setattr(report, "_select_figures", lambda *args: {figures.explain_slide} & {*select_figures(*args)})
    result = mark1.run("bars", {"training.epochs": epochs})
    mark1.write_report(result, "report.html")
    assert (result.test.reading.labels != result.slides.test.labels).argmax() == (8 if expected else 0)
    page = Path("report.html").read_text("utf-8")
    assert re.findall(r"Why slide \d+ is|Cells for|No evidence map", page)[:2] == expected


def test_write_film_and_write_trace_replay_events_that_remove_a_units():
    result = mark1.run(*RUNS["events"])
    assert result.machine.board.a_units < 240
    mark1.write_film(result, "a.gif", frames=4)
    mark1.write_trace(result, "a.vcd", start="15s", length="1min")
    assert {"A239", "fault_closed_relays_120"} <= set(Path("a.vcd").read_text().split())


def test_replay_is_rejected_after_machine_changes():
    result = mark1.run(*RUNS["one lamp"])
    result.machine.potentiometers = 0
    with pytest.raises(InputError, match="cannot be replayed"):
        figures.potentiometer_history(result)
    with pytest.raises(InputError, match="cannot be replayed"):
        mark1.write_trace(result, "trace.vcd")
    mark1.write_report(result, "report.html")
    page = Path("report.html").read_text("utf-8")
    assert "changed since the test" in page
    assert page.count("<figure") == 3
    assert "potentiometers during training" not in page
