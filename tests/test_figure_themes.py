"""Figures for print: the light theme, contrast, fonts in PDF and SVG, and layout on a user's axes."""

import base64
import io
import itertools
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pytest
from figure_checks import find_layout_errors
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from PIL import Image

import mark1
from mark1 import InputError, figures
from mark1.board.unit_edits import DISABLED_THRESHOLD
from mark1.plotting import font_embedding
from mark1.plotting.themes import DARK_THEME, LIGHT_THEME, SIGNED_COLORS, compute_contrast

THEMES = pytest.mark.parametrize("theme", [DARK_THEME, LIGHT_THEME], ids=["dark", "light"])
# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
DICHROMACY_MATRICES = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}
# Roles that a figure may tell apart by color alone. `text` and `warning` always come with a marker of their own.
COLOR_PAIRS = [
    *itertools.product(("positive", "negative"), ("faint", "muted", "neutral", "unlit", "rule", "surface")),
    *itertools.product(("muted", "neutral"), ("unlit", "surface")),
]


def simulate_vision(colors, matrix):
    linear = np.array([to_rgb(color) for color in colors]) ** 2.2
    return np.clip(linear @ np.transpose(matrix), 0, 1) ** (1 / 2.2)


@pytest.fixture(scope="module")
def result():
    changes = {"stimuli.copies": 2, "stimuli.test_copies": 2, "training.epochs": 2, "wiring.a_units": 40}
    return mark1.run("bars", changes)


@pytest.fixture(scope="module")
def neuron():
    return mark1.textbook.train_neuron("and")


def test_compute_contrast_matches_wcag_values():
    assert compute_contrast("black", "white") == pytest.approx(21)
    assert compute_contrast("white", "#767676") == pytest.approx(4.54, abs=0.005)


@THEMES
def test_theme_text_has_wcag_contrast(theme):
    colors = (theme.text, theme.faint, theme.positive, theme.negative, theme.warning)
    pairs = [*itertools.product(colors, (theme.background, theme.surface)), (theme.ink, theme.plate)]
    assert min(itertools.starmap(compute_contrast, pairs)) >= 4.5
    assert compute_contrast(theme.positive, theme.unlit) >= 3
    for fill in np.concatenate([colormap(np.linspace(0, 1, 21)) for colormap in (theme.sequential, theme.errors)]):
        assert compute_contrast(theme.select_text_color(fill), fill) >= 3.8


@THEMES
def test_theme_colormaps_are_monotonic_in_greyscale(theme):
    steps = np.linspace(0, 1, 12)
    for colors in (theme.sequential(steps), theme.errors(steps)):
        assert (np.diff([compute_contrast(color, theme.surface) for color in colors]) > 0).all()


@THEMES
@pytest.mark.parametrize("matrix", DICHROMACY_MATRICES.values(), ids=DICHROMACY_MATRICES)
def test_theme_color_pairs_differ_in_luminance_for_dichromats(theme, matrix):
    def compute_simulated_contrast(*colors):
        return compute_contrast(*simulate_vision(colors, matrix))

    assert compute_simulated_contrast(theme.positive, theme.negative) >= 1.8
    for first, second in COLOR_PAIRS:
        assert compute_simulated_contrast(getattr(theme, first), getattr(theme, second)) >= 1.3, (first, second)
    for offset in np.linspace(0.125, 0.5, 7):
        assert compute_simulated_contrast(*SIGNED_COLORS([0.5 - offset, 0.5 + offset])) >= 1.5


@THEMES
def test_theme_color_pairs_differ_in_greyscale(theme):
    assert compute_contrast(theme.positive, theme.negative) >= 2.25
    assert min(compute_contrast(getattr(theme, first), getattr(theme, second)) for first, second in COLOR_PAIRS) >= 1.5


@THEMES
@pytest.mark.parametrize("matrix", DICHROMACY_MATRICES.values(), ids=DICHROMACY_MATRICES)
def test_theme_signs_differ_for_dichromats(theme, matrix):
    simulated = simulate_vision((theme.positive, theme.negative, theme.unlit), matrix)
    assert min(np.linalg.norm(first - second) for first, second in itertools.combinations(simulated, 2)) > 0.5


@pytest.mark.parametrize("name", figures.__all__)
def test_figure_uses_no_dark_color_in_light_theme(name, result):
    figure = getattr(figures, name)(result, theme="light")
    assert to_hex(figure.get_facecolor()) == "#ffffff"
    text_colors = {to_hex(text.get_color()) for text in figure.findobj(mpl.text.Text) if text.get_text()}
    assert not text_colors & {DARK_THEME.text, DARK_THEME.faint, DARK_THEME.positive, DARK_THEME.negative}


@pytest.mark.parametrize(
    ("facecolor", "theme", "expected"),
    [
        ("white", None, LIGHT_THEME),
        ("none", None, LIGHT_THEME),
        ("black", None, DARK_THEME),
        ("white", "dark", DARK_THEME),
    ],
)
def test_figure_on_given_axes_matches_background_by_default(facecolor, theme, expected, result):
    ax = Figure(facecolor=facecolor).subfigures(1, 2)[0].add_subplot()
    figures.confusion(result, ax=ax, theme=theme)
    assert to_hex(ax.get_facecolor()) == expected.surface
    assert compute_contrast(ax.xaxis.label.get_color(), facecolor) >= 4.5


def test_figure_rejects_unknown_theme(result):
    with pytest.raises(InputError, match="unknown theme 'ligt'; did you mean 'light'"):
        figures.front_panel(result, theme="ligt")


def test_savefig_writes_real_text_and_keeps_rcparams(result):
    settings = dict(mpl.rcParams)
    figure = figures.confusion(result, ax=Figure().add_subplot())
    figure = pickle.loads(pickle.dumps(figure))
    figure.savefig("figure.pdf")
    figure.savefig("figure.svg")
    assert b"/Type3" not in Path("figure.pdf").read_bytes()
    assert b"/CIDFontType2" in Path("figure.pdf").read_bytes()
    assert "CONFUSION" in [text.text for text in ElementTree.parse("figure.svg").iterfind(".//{*}text")]
    assert dict(mpl.rcParams) == settings


@pytest.mark.parametrize("has_other_pages", [False, True])
def test_pdf_pages_embeds_truetype_fonts_and_leaves_other_pages_unchanged(has_other_pages, result):
    settings = dict(mpl.rcParams)
    other_figure = Figure()
    other_figure.text(0.5, 0.5, "@")
    buffer = io.BytesIO()
    with mpl.rc_context({"pdf.compression": 0}), PdfPages(buffer) as pages:
        for figure in [other_figure, figures.confusion(result), other_figure]:
            if has_other_pages or figure is not other_figure:
                pages.savefig(figure)
    pdf = buffer.getvalue()
    assert b"/CIDFontType2" in pdf
    assert b"[ (\0C" in pdf  # TrueType text has two bytes for each character
    assert pdf.count(b"/Subtype /Type3") == has_other_pages
    assert pdf.count(b"[ (@) ] TJ") == 2 * has_other_pages
    assert dict(mpl.rcParams) == settings


@pytest.mark.parametrize("name", ["_ensure_file", "_fontNames"])
def test_pdf_pages_warns_and_saves_without_private_matplotlib_attribute(name, monkeypatch):
    def has_other_attribute(target, attribute):
        return attribute != name and hasattr(target, attribute)

    monkeypatch.setattr(font_embedding, "hasattr", has_other_attribute, raising=False)
    figure = Figure()
    figure.text(0.5, 0.5, "@")
    font_embedding.enable_real_text(figure)
    buffer = io.BytesIO()
    with mpl.rc_context({"pdf.compression": 0}), PdfPages(buffer) as pages, pytest.warns(match="pdf.fonttype"):
        pages.savefig(figure)
    assert b"[ (@) ] TJ" in buffer.getvalue()


@pytest.mark.parametrize("is_tight", [False, True])
def test_figures_in_small_grid_have_no_overlapping_or_clipped_text(is_tight, result, neuron):
    figure = Figure((7, 2.6))
    left, right = figure.subplots(1, 2)
    (figures.timing_diagram if is_tight else figures.class_overlap)(result, ax=left)
    figures.dividing_line(neuron, ax=right)
    if is_tight:
        figure.tight_layout()
    assert find_layout_errors(figure) == []


def test_plot_that_shrinks_stays_aligned_with_shared_axes(neuron):
    figure = Figure((6, 3))
    left, right = figure.subplots(1, 2, sharey=True)
    initial_height = left.bbox.height
    figures.dividing_line(neuron, ax=right)
    figure.draw_without_rendering()
    assert right.bbox.height < initial_height
    assert left.bbox.intervaly == pytest.approx(right.bbox.intervaly)


def test_diagram_scales_its_text_when_resized(result):
    figure = figures.misread(result)
    figure.set_size_inches(figure.get_size_inches() / 2)
    figure.draw_without_rendering()
    assert figure.axes[0].texts[0].get_fontsize() == pytest.approx(6)


def test_diagrams_name_knocked_out_unit():
    board = mark1.random_board(a_units=2)
    board.nodes["A0"]["threshold"] = DISABLED_THRESHOLD
    machine, slides = mark1.Machine(board), mark1.shapes("circle")
    for figure in (figures.patchboard(board), figures.signal_path(machine, slides), figures.a_unit(machine, 0, slides)):
        assert any("knocked out" in text.get_text() for text in figure.axes[0].texts)


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("show bars film --set training.epochs=1 --frames 2 --out a.gif", ["a.gif"]),
        ("show bars projection --set training.epochs=1 --out a.png", ["a.png"]),
        ("neuron and --weights -1.5,1,1 --figure a.png --film a.gif", ["a.png", "a.gif"]),
        ("mlp xor --epochs 1 --figure a.png", ["a.png"]),
        ("bayes misconceptions --answers no --figure a.png", ["a.png"]),
        ("compare xor --mlp-epochs 1 --figure a.png", ["a.png"]),
        ("sweep bars --vary training.epochs=1 --seeds 1 --workers 1 --out .", ["sweep.png"]),
    ],
)
def test_command_writes_light_figure(command, paths, cli):
    assert cli(*command.split(), "--theme", "light").code == 0
    for path in paths:
        with Image.open(path) as image:
            assert image.convert("L").getpixel((0, 0)) == 255


def test_run_and_resume_write_report_in_given_theme(cli, monkeypatch):
    monkeypatch.setattr("mark1.reports.report._select_figures", lambda *_: [figures.confusion])  # for speed
    assert cli("run", "bars", "--set", "training.epochs=1", "--out", "first", "--theme", "light").code == 0
    assert cli("resume", "first", "--set", "training.epochs=2", "--out", "light", "--theme", "light").code == 0
    assert cli("resume", "first", "--set", "training.epochs=2", "--out", "default").code == 0
    for directory, theme in (("first", LIGHT_THEME), ("light", LIGHT_THEME), ("default", DARK_THEME)):
        page = Path(directory, "report.html").read_text("utf-8")
        assert f"body {{ margin: 0; background: {theme.surface};" in page
        with Image.open(io.BytesIO(base64.b64decode(re.search(r'base64,([^"]+)', page)[1]))) as image:
            assert to_hex(np.divide(image.convert("RGB").getpixel((0, 0)), 255)) == theme.background


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show bars --theme sepia", "unknown theme 'sepia'"),
        ("mlp xor --theme light", "none is written; add --figure"),
        ("run bars --no-report --theme light", "remove --no-report"),
    ],
)
def test_command_rejects_invalid_theme(command, message, cli):
    cli(*command.split()).assert_rejected(message)
