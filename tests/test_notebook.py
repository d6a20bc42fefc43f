"""Display in a notebook."""

import base64
import html
import io
import pickle
import re
from pathlib import Path

import nbformat
import networkx as nx
import numpy as np
from nbclient import NotebookClient
from PIL import Image

import mark1

MARKUP = '<script>"$x$"</script>'


def extract_text(page):
    return html.unescape(" ".join(re.sub("<[^>]*>", " ", page).split()))


def extract_images(page):
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in re.findall('base64,([^"]*)', page)]


def find_lit_pixels(image):
    return np.array(image.convert("L")) > 127


def test_board_has_png_repr_after_copy_read_and_pickle(board):
    mark1.write_board(board, "a.graphml")
    for graph in (board.copy(), mark1.read_board("a.graphml"), pickle.loads(pickle.dumps(board))):
        assert isinstance(graph, nx.MultiDiGraph)
        assert graph._repr_png_().startswith(b"\x89PNG")


def test_invalid_board_has_no_png_repr(board):
    assert board.subgraph(["S0"])._repr_png_() is None


def test_slides_html_shows_cells_and_escaped_labels():
    pictures = np.array([[[1, 0], [1, 0]], [[1, 1], [0, 0]]])
    page = mark1.Slides(pictures, ["Ω", MARKUP])._repr_html_()
    assert extract_text(page) == f"2 slides of 2×2 cells in 2 classes Ω [0] {MARKUP} [1]"
    assert "<script" not in page
    np.testing.assert_array_equal([find_lit_pixels(image)[::32, ::32] for image in extract_images(page)], pictures)


def test_slides_html_shows_every_class_of_large_set():
    page = mark1.Slides(np.ones((10_000, 2, 2)), ["common"] * 9999 + ["rare"])._repr_html_()
    assert len(extract_images(page)) == 52
    assert "common [50] rare [9999] 52 of 10,000 slides are shown" in extract_text(page)


def test_slides_html_shows_frames_from_first_to_last():
    page = mark1.Slides(np.eye(64).reshape(1, 64, 64, 1), ["down"])._repr_html_()
    (image,) = extract_images(page)
    _, lit_rows = np.nonzero(find_lit_pixels(image).T)
    assert lit_rows.tolist() == list(range(0, 64, 9))
    assert "8 of 64 frames" in extract_text(page)


def test_slides_html_accepts_empty_set():
    assert extract_text(mark1.shapes()[:0]._repr_html_()).startswith("0 slides")


def test_score_html_shows_overlap_and_most_frequent_errors(board):
    pictures = mark1.shapes(["circle", "cross"]).pictures
    machine = mark1.Machine(board)
    mark1.train(machine, mark1.Slides(pictures, ["a", MARKUP]))
    page = mark1.score(machine, mark1.Slides(pictures[[0, 0, 0, 1]], ["a", MARKUP, MARKUP, "a"]))._repr_html_()
    assert "25.0% accuracy , 25.0% exact , on 4 slides (all seen in training)" in extract_text(page)
    assert f"errors: {MARKUP}, read as a (2); a, read as {MARKUP} (1)." in extract_text(page)
    assert "<script" not in page
    assert len(extract_images(page)) == 1


def test_sweep_html_shows_table_overlap_and_errors():
    def count_units(result):
        if result.machine.board.a_units == 20:
            raise ValueError(MARKUP)
        return result.machine.board.a_units

    vary, changes = {"wiring.a_units": [10, 20]}, {"training.epochs": 1}
    result = mark1.sweep("bars", vary, changes, seeds=1, workers=1, measures={"unit_count": count_units})
    page = result._repr_html_()
    text = extract_text(page)
    assert f"failed 10 {result.rows[0]['accuracy']:.1%}* {result.rows[0]['exact']:.1%}* 10.0" in text
    assert "tested on slides seen in training" in text
    assert re.search(f"1 of 2 runs failed: .*{re.escape(MARKUP)}", text)
    assert "<script" not in page
    assert len(extract_images(page)) == 1


def test_tour_notebook_shows_image_in_every_code_cell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(Path(__file__).parents[1] / "docs/tour.ipynb", 4)
    NotebookClient(notebook, timeout=300).execute()
    for cell in notebook.cells:
        if cell.cell_type == "code":
            data = cell.outputs[-1]["data"]
            assert "image/png" in data or "<img" in data["text/html"]
