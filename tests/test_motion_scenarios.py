"""The scenarios `motion`, `shift-invariance` and `memory`, and the keys of [stimuli] that they use."""

import re
from pathlib import Path

import numpy as np
import pytest

import mark1


def test_motion_scenario_needs_delays():
    result = mark1.run("motion", seed=7)
    assert result.test.accuracy > 0.97
    assert result.training.fast_forwarded == result.training.presentations
    assert np.isin(result.slides.test.source_hashes, mark1.letters("N-Z", stroke=2).hashes).all()
    assert not np.isin(result.slides.test.source_hashes, mark1.letters("A-M", stroke=2).hashes).any()
    assert mark1.score(result.machine, mark1.move_slides(mark1.shapes())).accuracy > 0.95
    control = mark1.run("motion", {"wiring.delay": 0, "training.epochs": 2}, seed=7)
    assert control.test.accuracy == pytest.approx(0.25, abs=0.04)


def test_shift_invariance_scenario_learns_centred_letters_only():
    result = mark1.run("shift-invariance", seed=7)
    letters = mark1.letters()
    assert np.array_equal(result.slides.train.pictures, letters.pictures)
    assert result.test.accuracy > 0.99
    corner = mark1.Slides(np.roll(letters.pictures, (2, -2), axis=(1, 2)), letters.labels)
    assert mark1.score(result.machine, corner).accuracy > 0.99
    assert mark1.run("shift-invariance", {"wiring.board": "local"}, seed=7).test.accuracy < 0.5


def test_memory_scenario_needs_loops_for_any_waiting_time():
    changes = {"stimuli.letters": "A-D", "stimuli.flashes": 2, "timing.exposure": "1h"}
    assert mark1.run("memory", changes, seed=7).test.accuracy > 0.95
    assert mark1.run("memory", changes | {"wiring.hold": False}, seed=7).test.accuracy <= 0.25


def test_holdout_keeps_all_directions_of_a_picture_together():
    letters = mark1.letters("AB")
    np.savez("set.npz", images=letters.pictures, labels=letters.labels.astype(str))
    changes = {"stimuli.train": "set.npz", "stimuli.directions": "left,right", "training.epochs": 1}
    result = mark1.run("images", changes)
    train, test = result.slides.train, result.slides.test
    assert (test.classes, test.frames) == (("left", "right"), 3)
    assert not {frames[-1].tobytes() for frames in train.pictures} & {frames[-1].tobytes() for frames in test.pictures}
    resumed = mark1.resume(result.save(), {"training.epochs": 2})
    assert resumed.slides.test.compute_digest() == test.compute_digest()


@pytest.mark.parametrize(
    ("scenario", "changes", "message"),
    [
        ("bars", {"stimuli.frames": 3}, "'frames' applies only with"),
        ("bars", {"stimuli.step": 2}, "'step' applies only with `directions`"),
        ("motion", {"stimuli.flashes": 2}, "one of `directions` and `flashes`"),
        ("motion", {"stimuli.label": "class"}, "'test_letters' are never learned"),
        ("motion", {"stimuli.letters": "XYZ"}, "none is left for training"),
        ("motion", {"stimuli.test_distortion.shfit": 1}, "did you mean 'shift'"),
        ("memory", {"stimuli.flashes": 10}, r"less than frames \(10\)"),
        ("letters", {"wiring.board": "pooling"}, "use the 'ideal' preset"),
    ],
)
def test_run_rejects_contradictory_keys(scenario, changes, message):
    with pytest.raises(mark1.InputError, match=message):
        mark1.run(scenario, changes)


def test_report_describes_motion_and_test_slides(monkeypatch):
    monkeypatch.setattr("mark1.reports.report._render_figures", lambda *_: [])  # for speed
    changes = {"stimuli.faces": "cm-sans", "stimuli.test_letters": "XY", "stimuli.test_distortion.shift": 3}
    mark1.write_report(mark1.run("motion", changes | {"wiring.a_units": 16, "training.epochs": 1}), "report.html")
    text = " ".join(re.sub("<[^>]*>", " ", Path("report.html").read_text()).split())
    assert "Test letters X Y; held out of training Test distortions shift 3" in text
    assert "Motion left, right, up, down; step 1, 2, 3" in text
