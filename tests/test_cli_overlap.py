"""Every command reports when its test includes training examples."""

from pathlib import Path

import numpy as np
import pytest

import mark1
from mark1.plotting.sweeps import sweep_figure

OVERLAPPING_SCENARIO = "images --set stimuli.train=a.npz --set stimuli.test=a.npz"
EXPECTED_NOTE = "Note: 20 of the 20 test slides are also training slides."


@pytest.fixture(autouse=True)
def _write_picture_sets(alphabet):
    for seed, name in enumerate("ab"):
        slides = mark1.distort(alphabet[:2], copies=10, noise=0.1, seed=seed)
        np.savez(f"{name}.npz", images=slides.pictures * np.uint8(255), labels=slides.targets)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("test out a.npz", "(20 slides, all seen in training)"),
        (f"compare {OVERLAPPING_SCENARIO} --hidden 4 --mlp-epochs 1", "20 test slides, all seen in training"),
        (f"mlp {OVERLAPPING_SCENARIO} --hidden 4 --epochs 1", "right of 20, all seen in training"),
        (f"sweep {OVERLAPPING_SCENARIO} --seeds 1 --workers 1", "%*"),
    ],
)
def test_command_reports_overlap_beside_score(cli, command, expected):
    assert "all seen in training" in cli("run", *OVERLAPPING_SCENARIO.split(), "--out", "out", "--no-report").out
    printed = cli(*command.split()).out
    assert expected in printed
    assert EXPECTED_NOTE in printed
    result = cli(*command.split(), "--json")
    assert result.json
    assert EXPECTED_NOTE in result.err
    disjoint_command = command.replace("test=a.npz", "test=b.npz").replace("out a.npz", "out b.npz")
    assert "seen in training" not in cli(*disjoint_command.split()).out


def test_mlp_reports_overlap_of_test_table(cli):
    Path("a.csv").write_text("x,y,class\n0,0,no\n0,1,yes\n1,1,yes\n")
    Path("b.csv").write_text("x,y,class\n0,0,no\n1,0,yes\n")
    command = "mlp", "a.csv", "--test", "b.csv", "--epochs", 1
    assert "right of 2, 1 of them seen in training" in cli(*command).out
    assert cli(*command, "--json").json["test"]["overlap"] == 1


def test_mlp_ignores_faults_of_scenario_board(cli):
    command = f"mlp {OVERLAPPING_SCENARIO} --discrete --hidden 8 --epochs 1 --json".split()
    expected = cli(*command, "--board", "fitted.graphml").json
    assert cli(*command, "--set", "wiring.board=fitted.graphml").json == expected
    assert cli(*command, "--set", "wiring.threshold=50").json == expected


def test_sweep_figure_marks_overlap():
    result = mark1.sweep("images", {"stimuli.test": ["b.npz", "a.npz"]}, {"stimuli.train": "a.npz"}, seeds=1, workers=1)
    ax = sweep_figure(result).axes[0]
    assert [line.get_xdata().tolist() for line in ax.lines if line.get_gid() == "overlap"] == [[1]]
    assert "* 1 of 2 runs tested on slides seen in training" in ax.get_xlabel()
