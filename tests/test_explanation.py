"""`explain_slide`, `compare_classes` and `compare_machines`, against reading each slide."""

import networkx as nx
import numpy as np
import pytest
from PIL import Image

import mark1
from mark1 import InputError
from mark1.explanation import flips

SIDE = 4
FAULTS = {"dead_cells": 0.1, "stuck_cells": 0.1, "open_relays": 0.1, "closed_relays": 0.1}
NOISE = {"cell_noise": 0.3, "sensitivity_spread": 0.3, "wiper_noise": 0.05}
# The features of the board, the machine's settings and the number of frames.
CASES = {
    "plain": ("", {}, 1),
    "faults": ("", FAULTS, 1),
    "noise": ("", NOISE, 1),
    "feedback and decay": ("", {"preset": "1960", "feedback": True, "decay": "1min"}, 1),
    "layers": ("layers", FAULTS, 1),
    "delays": ("layers delays", NOISE, 1),
    "moving": ("layers delays", NOISE | FAULTS, 3),
    "moving without wiper noise": ("layers delays", {"cell_noise": 0.3}, 3),
    "short exposure": ("layers", {"relay_close": "150ms", "relay_lag_spread": 0.5}, 1),
    "short gap": ("", {"cell_fall": "900ms", "cell_lag_spread": 0.5, "gap": "500ms"}, 1),
    "loops": ("layers delays loops", NOISE | FAULTS, 1),
    "moving with loops": ("delays loops", {}, 2),
}


def create_board(features):
    rng = np.random.default_rng(0)
    board = nx.MultiDiGraph(rows=SIDE, columns=SIDE)
    for unit in range(30):
        board.add_node(f"A{2 * unit}", threshold=1)
        prefix, stride, count = ("A", 2, 20) if "layers" in features and unit >= 20 else ("S", 1, SIDE**2 - 1)
        for source, sign in zip(rng.choice(count, 3, replace=False), (1, 1, -1), strict=True):
            delay = rng.choice([0, 90, 170]) if "delays" in features else 0
            board.add_edge(f"{prefix}{stride * source}", f"A{2 * unit}", sign=sign, delay=f"{delay}ms")
    if "loops" in features:
        board.add_edges_from([("A0", "A0"), ("A2", "A2"), ("A4", "A6"), ("R0", "A8")], sign=1, delay="70ms")
        board.add_edge("A6", "A4", sign=-1, delay="130ms")
    return board


def create_machine(case):
    """Return a partly trained machine, and slides of three classes."""
    features, settings, frames = CASES[case]
    shape = (9, SIDE, SIDE) if frames == 1 else (9, frames, SIDE, SIDE)
    slides = mark1.Slides(np.random.default_rng(1).random(shape) < 0.4, list("αβγ") * 3)
    machine = mark1.Machine(create_board(features), **{"preset": "ideal"} | settings)
    mark1.train(machine, slides, epochs=1, code="binary")
    return machine, slides


def compute_margins(machine, reading, pair):
    first, second = (np.where(machine.code.lamps[machine.code.classes.index(label)], 1, -1) for label in pair)
    return reading.meters @ (first - second)


@pytest.mark.parametrize("is_test_slide", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_explain_slide_evidence_matches_reading_each_flipped_slide(case, is_test_slide):
    machine, slides = create_machine(case)
    initial_state = machine.seconds, machine.potentiometers.tolist()
    explanation = mark1.explain_slide(machine, *((2, slides) if is_test_slide else (slides[2],)))

    def read_flipped(cell):
        pictures = slides.pictures[:3]
        if cell:
            pictures[(2, *cell)] ^= True
        if is_test_slide:
            return mark1.score(machine, mark1.Slides(pictures, slides.labels[:3])).reading
        return machine.read(pictures[2:])

    reading = read_flipped(None)
    assert explanation.answer == reading.labels[-1]
    assert explanation.meters.tolist() == reading.meters[-1].tolist()
    assert explanation.margin == pytest.approx(compute_margins(machine, reading, explanation.pair)[-1])
    assert explanation.evidence.any()
    for cell in np.ndindex(explanation.picture.shape):
        flipped = read_flipped(cell)
        margin = compute_margins(machine, flipped, explanation.pair)[-1]
        assert explanation.evidence[cell] == pytest.approx(explanation.margin - margin, abs=1e-9)
        assert explanation.flipped_answers[cell] == flipped.labels[-1]
    if case != "feedback and decay" and "wiper_noise" not in CASES[case][1]:
        assert explanation.residual == 0
    assert sum(explanation.units.values()) + explanation.residual == pytest.approx(explanation.margin)
    assert (machine.seconds, machine.potentiometers.tolist()) == initial_state


@pytest.fixture
def copying_machine():
    """Three relays copy three cells, and class a, b or c has the lamp R0, R1 or R2."""
    board = nx.MultiDiGraph(rows=1, columns=3)
    for cell, unit in enumerate(["A0", "A5", "A9"]):
        board.add_node(unit, threshold=1)
        board.add_edge(f"S{cell}", unit, sign=1)
    machine = mark1.Machine(board, preset="ideal", r_units=3)
    mark1.train(machine, mark1.Slides(np.eye(3)[:, None], list("abc")), code="one-lamp", epochs=1)
    machine.potentiometers = [[3, 0, 0], [0, 2, 0], [0, 0, 1]]
    return machine


def test_explain_slide_compares_answer_with_expected_class(copying_machine):
    explanation = mark1.explain_slide(copying_machine, mark1.Slides([[[1, 1, 1]]], ["c"]))
    assert (explanation.answer, explanation.runner_up, explanation.expected) == ("a", "b", "c")
    assert (explanation.pair, explanation.margin, explanation.qualifier) == (("a", "c"), 4, "")
    assert list(explanation.agreements.items()) == [("a", 0), ("b", -2), ("c", -4)]
    assert explanation.words["b"].tolist() == [False, True, False]
    assert list(explanation.units.items()) == [("A0", 6), ("A9", -2)]
    assert explanation.evidence.tolist() == [[6, 0, -2]]
    assert explanation.flipped_answers.tolist() == [["b", "a", "a"]]


def test_explain_slide_compares_with_runner_up_without_label(copying_machine):
    explanation = mark1.explain_slide(copying_machine, [[0, 1, 0]], evidence=False)
    assert (explanation.pair, explanation.expected, explanation.evidence) == (("b", "a"), None, None)
    assert explanation.qualifier == "seen in training"


def test_explain_slide_gives_stuck_cells_no_evidence(copying_machine):
    explanation = mark1.explain_slide(copying_machine.clone({"stuck_cells": 1}), [[0, 1, 0]])
    assert (explanation.answer, explanation.cells.all(), explanation.evidence.any()) == ("a", True, False)


def test_explain_slide_reports_tie(copying_machine):
    explanation = mark1.explain_slide(copying_machine, [[0, 0, 0]])
    assert (explanation.answer, explanation.margin, explanation.units) == (None, 0, {})
    assert explanation.flipped_answers.tolist() == [["a", "b", "c"]]


def test_explain_slide_selects_first_misread_slide_by_default(copying_machine):
    slides = mark1.Slides([[[1, 0, 0]], [[0, 1, 0]], [[1, 1, 0]]], list("abb"))
    indices = [mark1.explain_slide(copying_machine, slide, slides).index for slide in (None, "b", 0, -1)]
    assert indices == [2, 1, 0, 2]


def test_explain_slide_evidence_is_independent_of_batch_size(monkeypatch):
    machine, slides = create_machine("moving without wiper noise")
    expected = mark1.explain_slide(machine, 4, slides).evidence
    monkeypatch.setattr(flips, "_MAX_BATCH_BITS", 400)
    assert mark1.explain_slide(machine, 4, slides).evidence.tolist() == expected.tolist()


def test_explain_slide_limits_simulated_flips(monkeypatch):
    machine, slides = create_machine("moving with loops")
    monkeypatch.setattr(flips, "_MAX_SIMULATED_FLIPS", 20)
    with pytest.raises(InputError, match="at most 20 cells over all frames, got 30"):
        mark1.explain_slide(machine, slides)
    assert mark1.explain_slide(machine, slides, evidence=False).answer == machine.read(slides).labels[0]


def test_explain_slide_reads_image_through_optics():
    machine, slides = create_machine("plain")
    image = Image.fromarray(slides.pictures[0]).resize((40, 40))
    explanation = mark1.explain_slide(machine, image)
    assert explanation.expected is None
    assert explanation.meters.tolist() == machine.read(mark1.images([image], ["α"], like=machine)).meters[0].tolist()


def test_compare_classes_finds_units_and_regions(copying_machine):
    slides = mark1.Slides([[[1, 0, 1]], [[1, 1, 1]], [[0, 1, 1]], [[0, 1, 1]], [[0, 0, 1]]], list("aabbc"))
    difference = mark1.compare_classes(copying_machine, "b", "a", slides)
    assert [margins.tolist() for margins in difference.margins] == [[4, 4], [-6, -2]]
    assert difference.activity.tolist() == [[0, 1, 1], [1, 0.5, 1]]
    assert list(difference.units.items()) == [("A0", 6), ("A5", 2)]
    assert difference.regions.tolist() == [[-6, 2, 0]]


@pytest.mark.parametrize("case", ["layers", "moving with loops"])
def test_compare_classes_regions_match_reading_each_flipped_slide(case):
    machine, slides = create_machine(case)
    difference = mark1.compare_classes(machine, "α", "γ", slides)
    pictures = slides.pictures[slides.labels != "β"]
    for cell in np.ndindex(pictures.shape[1:]):
        lit, dark = pictures.copy(), pictures.copy()
        lit[:, *cell], dark[:, *cell] = True, False
        lit_margins, dark_margins = (compute_margins(machine, machine.read(each), "αγ") for each in (lit, dark))
        contrast = abs(pictures[::2, *cell].mean() - pictures[1::2, *cell].mean())
        assert difference.regions[cell] == pytest.approx((lit_margins - dark_margins).mean() * contrast, abs=1e-9)
    assert difference.regions.any()


def test_compare_machines_matches_units_by_name(copying_machine):
    board = copying_machine.graph()
    board = nx.relabel_nodes(board, {"A0": "A7"})
    board.add_edge("S0", "A9", sign=1)
    rewired = copying_machine.clone()
    rewired.replug(board)
    slides = mark1.Slides([[[1, 0, 0]], [[1, 1, 0]], [[0, 0, 1]], [[1, 0, 0]]], list("abca"))
    changes = mark1.compare_machines(copying_machine, rewired, slides)
    assert (changes.units_removed, changes.units_added, changes.units_rewired) == (["A0"], ["A7"], ["A9"])
    assert changes.unit_names == ["A0", "A5", "A7", "A9"]
    np.testing.assert_equal(changes.activity, [[0.75, 0.25, np.nan, 0.25], [np.nan, 0.25, 0.75, 1]])
    assert (changes.corrected.tolist(), changes.regressed.tolist()) == ([1], [0, 3])
    assert list(changes.confusions.items()) == [(("a", "c"), (0, 2)), (("b", "a"), (1, 0))]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda machine, slides: mark1.explain_slide(machine), "stores no slides"),
        (lambda machine, slides: mark1.explain_slide(machine, 3, slides), "0 to 2, got 3"),
        (lambda machine, slides: mark1.explain_slide(machine, "z", slides), "never trained on 'z'"),
        (lambda machine, slides: mark1.explain_slide(machine, slides, slides), "a number or a label"),
        (lambda machine, slides: mark1.explain_slide(machine, slides[:0]), "empty"),
        (lambda machine, slides: mark1.explain_slide(machine, mark1.shapes()), "1×3 cells"),
        (lambda machine, slides: mark1.explain_slide(mark1.Machine(machine.board), slides), "train it first"),
        (lambda machine, slides: mark1.compare_classes(machine, "a", "a", slides), "must differ"),
        (lambda machine, slides: mark1.compare_classes(machine, "a", "c", slides), "no test slide is labelled 'c'"),
        (lambda machine, slides: mark1.compare_machines(machine, machine, slides), "before: .* never trained on 'z'"),
        (lambda machine, slides: mark1.compare_machines(machine, create_machine("plain")[0]), "same optics"),
    ],
)
def test_explanation_functions_reject_invalid_arguments(call, message, copying_machine):
    with pytest.raises(InputError, match=message):
        call(copying_machine, mark1.Slides(np.eye(3)[:, None], list("abz")))
