"""Text and images that bypass matplotlib's slow paths, and figures that are drawn in worker processes."""

import multiprocessing
import os
import re
import signal
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.image import AxesImage

import mark1
from mark1 import figures
from mark1.plotting.canvas import Canvas
from mark1.plotting.style import create_figure
from mark1.reports import report


def measure_ink(figure):
    """Return the sum of the pixels' darkness, and the (left, top, right, bottom) pixels of the ink."""
    figure.canvas.draw()
    darkness = 255 - np.asarray(figure.canvas.buffer_rgba())[..., 0]
    rows, columns = np.nonzero(darkness > 64)
    return int(darkness.sum()), [columns.min(), rows.min(), columns.max(), rows.max()]


@pytest.mark.parametrize("properties", [{}, {"rotation": 90}, {"antialiased": False}], ids=str)
@pytest.mark.parametrize("text", ["AVATAR, 12.5% − 3", "Ωж ●", "שלום", "سلام", "e\u0301", "two\nlines", "$x^2$"])
def test_outline_canvas_matches_matplotlib_text(text, properties):
    figure = create_figure((3, 3), constrained=False)
    figure.set_facecolor("white")
    figure.text(0.5, 0.5, text, fontsize=20, ha="center", va="center", **properties)
    ink, bounds = measure_ink(figure)
    FigureCanvasAgg(figure)
    expected_ink, expected_bounds = measure_ink(figure)
    assert ink == pytest.approx(expected_ink, rel=0.2)  # hinting changes the width of strokes
    assert bounds == pytest.approx(expected_bounds, abs=3)


@pytest.mark.parametrize("x_limits", [(0, 160), (20, 40), (160, 0)], ids=["whole", "zoomed", "inverted"])
def test_cell_image_matches_matplotlib_image(x_limits):
    canvas = Canvas(None, 40)
    image = canvas.add_image((10, 5, 40, 30), np.random.default_rng(0).random((3, 4, 4)))
    canvas.ax.set_xlim(x_limits)
    renderer = canvas.figure.canvas.get_renderer()
    pixels, *corner, _ = image.make_image(renderer)
    expected_pixels, *expected_corner, _ = AxesImage.make_image(image, renderer)
    assert corner == pytest.approx(expected_corner, abs=1)
    assert np.isclose(pixels, expected_pixels, atol=1).mean() > 0.97  # an edge between cells may move by a pixel


@pytest.mark.parametrize(
    "properties",
    [{"data": np.full((3, 4, 4), 200, np.uint8)}, {"data": np.full((3, 4, 3), 0.5)}, {"interpolation": "bilinear"}],
    ids=["bytes", "rgb", "bilinear"],
)
def test_edited_cell_image_matches_matplotlib_image(properties):
    canvas = Canvas(None, 40)
    image = canvas.add_image((10, 5, 40, 30), np.random.default_rng(0).random((3, 4, 4)))
    image.set(**properties)
    renderer = canvas.figure.canvas.get_renderer()
    assert np.allclose(image.make_image(renderer)[0], AxesImage.make_image(image, renderer)[0], atol=1)


def read_images(path):
    return re.findall(r"base64,([^\"]+)", Path(path).read_text("utf-8"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("failure", [None, "fork", "worker"])
def test_run_command_draws_same_figures_as_write_report(cli, monkeypatch, failure):
    test_pid, forks, embed_figure = os.getpid(), [os.fork], report.embed_figure

    def fork_once():
        if not forks:
            raise BlockingIOError
        return forks.pop()()

    def exit_or_embed(figure, caption):
        if os.getpid() == test_pid:
            return embed_figure(figure, caption)
        if "by what the machine read" in caption:
            os._exit(1)
        signal.pause()  # the other worker is still busy when the first one dies
        return {"png": "0" * 2**20}  # more than a pipe holds

    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 2)
    monkeypatch.setattr("mark1.reports.report._select_figures", lambda *_: [figures.confusion, figures.class_overlap])
    if failure == "fork":
        monkeypatch.setattr(os, "fork", fork_once)
    if failure == "worker":
        monkeypatch.setattr(report, "embed_figure", exit_or_embed)
    other_children = set(multiprocessing.active_children())
    assert cli("run", "bars", "--out", "run").code == 0
    for worker in set(multiprocessing.active_children()) - other_children:
        worker.join(10)
        assert not worker.is_alive()
    mark1.write_report(mark1.run("bars"), "expected.html")
    assert len(read_images("expected.html")) == 2
    assert read_images("run/report.html") == read_images("expected.html")
