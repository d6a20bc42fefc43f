"""Sweeps on this computer: planning, rows, statistics, failures and the journal."""

import csv
import itertools
import json
import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import stats

import mark1
from mark1._utils.files import list_bundled_files, read_toml
from mark1.experiments import stimuli
from mark1.plotting.sweeps import sweep_figure
from mark1.sweeps import runs, workers
from mark1.sweeps.statistics import compute_confidence_interval


def draw_board(seed):
    return mark1.random_board(a_units=32, seed=seed)


def read_table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def save_pictures(path, seed=0):
    slides = mark1.distort(mark1.letters("EX", "dejavu-sans-bold"), copies=10, noise=0.05, seed=seed)
    np.savez(path, images=slides.pictures * np.uint8(255), labels=slides.targets)


def wait_for_runs(process, journal):
    while process.poll() is None and not (journal.exists() and journal.stat().st_size > 2000):
        time.sleep(0.005)


def test_sweep_rows_match_single_runs_for_any_worker_count(cli):
    vary = ("--vary", "stimuli.size=0.6,0.8", "--vary", "timing.pulse=50ms,100ms")
    fixed_changes = {"stimuli.copies": 3, "training.code": "binary"}  # fitting a code is slow
    options = [*vary, *(f"--set={key}={value}" for key, value in fixed_changes.items())]
    for count in (1, 2):
        assert cli("sweep", "letters-printed", *options, "--seeds", 2, "--workers", count, "--out", count).code == 0
    assert Path("1/results.csv").read_bytes() == Path("2/results.csv").read_bytes()
    rows = read_table("2/results.csv")
    assert len({row["state_digest"] for row in rows}) == 8
    for row in rows:
        changes = fixed_changes | {key: row[key] for key in ("stimuli.size", "timing.pulse")}
        single_run = mark1.run("letters-printed", changes, seed=int(row["seed"]))
        assert (row["state_digest"], float(row["accuracy"])) == (single_run.state_digest, single_run.test.accuracy)
        assert float(row["unseen_exact"]) == single_run.unseen_faces.exact
    assert Image.open("2/sweep.png").width > 500


def test_sweep_summary_matches_scipy(cli):
    output = cli("sweep", "bars", "--vary", "wiring.a_units=8,16", "--seeds", 6, "--workers", 1, "--json").json
    rows = read_table(f"{output['folder']}/results.csv")
    first, second = np.array([float(row["exact"]) for row in rows]).reshape(2, 6)
    baseline, other = (row for row in read_table(f"{output['folder']}/summary.csv") if row["measure"] == "exact")
    assert (baseline["difference"], other["pairs"]) == ("", "6")
    actual = [float(other[key]) for key in ("mean", "low", "high", "difference_low", "difference_high")]
    expected = (
        *stats.ttest_1samp(second, 0).confidence_interval(),
        *stats.ttest_rel(second, first).confidence_interval(),
    )
    assert actual == pytest.approx([second.mean(), *expected], abs=1e-5)
    assert output["summary"][3]["low"] == actual[1]


@given(st.integers(2, 3000))
def test_compute_confidence_interval_matches_scipy(count):
    values = np.random.default_rng(count).normal(size=count)
    assert compute_confidence_interval(values.tolist())[1:] == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval(), rel=1e-5
    )


def test_sweep_reads_named_choices_and_relative_paths_from_file():
    Path("study").mkdir()
    save_pictures("study/a.npz")
    save_pictures("study/b.npz", seed=1)
    Path("study/s.toml").write_text("""
        seed = 7
        [sweep]
        seeds = 2
        [sweep.vary]
        stimuli.train = ["a.npz", "b.npz"]
        "training.epochs" = [1, 2]
        [sweep.vary.cords]
        default = {}
        few = { wiring.excitatory = 1, "wiring.inhibitory" = 2 }
    """)
    rows = mark1.sweep("study/s.toml", changes={"Training.Epochs": 3}, workers=1).rows
    expected = list(itertools.product(["a.npz", "b.npz"], ["default", "few"], [7, 8]))
    assert [tuple(row.values())[:3] for row in rows] == expected
    changes = {"stimuli.train": "study/b.npz", "training.epochs": 3, "wiring.excitatory": 1, "wiring.inhibitory": 2}
    assert rows[-1]["state_digest"] == mark1.run("study/s.toml", changes, seed=8).state_digest


def test_vary_accepts_joined_keys_lists_and_seeds(cli):
    vary = "wiring.excitatory+wiring.inhibitory=2,4", 'stimuli.shapes=["circle","cross"],["square","cross"]', "seed=9,4"
    arguments = [f"--vary={axis}" for axis in vary]
    assert cli("sweep", "shapes", *arguments, "--set", "training.epochs=1", "--workers", 1, "--out", "out").code == 0
    changes = {"wiring.excitatory": 4, "wiring.inhibitory": 4, "stimuli.shapes": "square,cross", "training.epochs": 1}
    assert read_table("out/results.csv")[7]["state_digest"] == mark1.run("shapes", changes, seed=4).state_digest


def test_sweep_caches_pictures_for_one_sweep_only(monkeypatch):
    open_pictures = Mock(wraps=stimuli.open_pictures)
    monkeypatch.setattr(stimuli, "open_pictures", open_pictures)
    digests = set()
    for seed in (0, 1):
        save_pictures("p.npz", seed)
        result = mark1.sweep("images", {"stimuli.noise": np.array([0, 0.1])}, {"stimuli.train": "p.npz"}, workers=1)
        digests |= {row["state_digest"] for row in result.rows}
    assert (open_pictures.call_count, len(digests)) == (2, 20)


def test_run_job_uses_one_thread(monkeypatch):
    import numba
    from threadpoolctl import threadpool_info

    thread_counts = set()
    build_experiment = runs.build_experiment
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 4)
    runs._get_threadpool_controller.cache_clear()

    def record_and_build(*arguments):
        thread_counts.add(numba.config.NUMBA_NUM_THREADS)
        thread_counts.update(library["num_threads"] for library in threadpool_info())
        return build_experiment(*arguments)

    monkeypatch.setattr(runs, "build_experiment", record_and_build)
    mark1.sweep("bars", seeds=1)
    assert (thread_counts, numba.config.NUMBA_NUM_THREADS) == ({1}, 4)


def test_sweep_records_failed_run_and_continues(cli):
    process = cli("sweep", "bars", "--vary", "wiring.a_units=100000,50", "--seeds", 2, "--workers", 2, "--out", "out")
    assert process.code == 0
    assert "2 of 4 runs failed" in process.err
    assert [line.split()[0] for line in process.out.splitlines() if line.strip().endswith("2 of 2")] == ["100000"]
    rows = read_table("out/results.csv")
    assert [row["status"] for row in rows] == ["failed", "failed", "ok", "ok"]
    assert rows[0]["error"]
    assert not rows[0]["accuracy"]
    assert [(row["runs"], row["pairs"]) for row in read_table("out/summary.csv")[::2]] == [("0", ""), ("2", "0")]
    cli("sweep", "bars", "--set", "wiring.a_units=100000", "--workers", 1).assert_rejected("every run failed")


def test_sweep_objects_give_same_rows_on_workers():
    """This reuses the worker processes of the previous test, which take seconds to start."""
    step = [0.05]

    def decay_step(closed, meters, expected):
        step[0] *= 0.9
        return step[0] * np.outer(closed, expected * (expected * meters <= 0))

    vary = {
        "wiring.board": {"fixed": draw_board(9), "drawn": lambda seed: draw_board(seed)},
        "training.rule": {"delta": None, "decaying": decay_step},
    }
    slides = mark1.distort(mark1.letters("EX", "dejavu-sans-bold"), copies=10, noise=0.05, seed=1)
    changes = {"training.epochs": 1, "stimuli.train": slides}
    random = np.random.default_rng(0)
    measures = {"peak": lambda result: result.machine.potentiometers.max(), "draw": lambda result: random.random()}
    rows = mark1.sweep("bars", vary, changes, seeds=2, measures=measures, workers=1).rows
    assert mark1.sweep("bars", vary, changes, seeds=2, measures=measures, workers=2).rows == rows
    assert step == [0.05]
    expected = mark1.run("bars", changes | {"wiring.board": draw_board(2)}, seed=2, rule=decay_step, measures=measures)
    assert (rows[-1]["state_digest"], rows[-1]["peak"]) == (expected.state_digest, expected.measures["peak"])


def test_sweep_fails_only_run_that_kills_worker(monkeypatch):
    expected = mark1.sweep("bars", seeds=12, workers=1).rows
    monkeypatch.setattr(workers, "run_job", lambda job: os._exit(1) if job.index == 3 else runs.run_job(job))
    rows = mark1.sweep("bars", seeds=12, workers=2).rows
    assert "worker died" in rows[3]["error"]
    assert rows[:3] + rows[4:] == expected[:3] + expected[4:]


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_sweep_command_repeats_run_of_killed_forked_worker():
    arguments = [sys.executable, "-m", "mark1", "sweep", "bars", "--seeds", "100", "--workers", "2", "--out", "out"]
    with subprocess.Popen(arguments) as process:
        wait_for_runs(process, Path("out/journal.jsonl"))
        worker_pids = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        os.kill(int(worker_pids[0]), signal.SIGKILL)
    assert (process.returncode, len(worker_pids)) == (0, 2)
    mark1.sweep("bars", seeds=100, workers=1, out="expected")
    assert Path("out/results.csv").read_bytes() == Path("expected/results.csv").read_bytes()


def test_sweep_resumes_after_kill_without_repeating_runs(cli):
    arguments = ["sweep", "bars", "--vary", "wiring.threshold=1,2", "--seeds", "200", "--workers", "1"]
    journal = Path("runs/bars-sweep-1/journal.jsonl")
    with subprocess.Popen([sys.executable, "-m", "mark1", *arguments]) as process:
        wait_for_runs(process, journal)
        process.kill()
    truncated = journal.read_bytes()[:-20]  # as if killed in the middle of a line
    journal.write_bytes(truncated)
    finished_count = truncated.count(b"\n")
    assert 0 < cli(*arguments, "--json").json["resumed"] == finished_count < 400
    added_indices = [json.loads(line)[0] for line in journal.read_bytes()[len(truncated) :].split(b"\n") if line]
    assert added_indices == list(range(finished_count, 400))
    assert cli(*arguments, "--json").json["resumed"] == 0  # a finished sweep is not resumed
    assert journal.with_name("results.csv").read_bytes() == Path("runs/bars-sweep-2/results.csv").read_bytes()


def test_sweep_stops_workers_without_traceback_on_sigint():
    arguments = [sys.executable, "-m", "mark1", "sweep", "bars", "--seeds", "9000", "--workers", "2", "--out", "out"]
    reset_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits SIG_IGN
    with subprocess.Popen(
        arguments, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=reset_sigint
    ) as process:
        wait_for_runs(process, Path("out/journal.jsonl"))
        os.killpg(process.pid, signal.SIGINT)
        errors = process.communicate()[1]
    assert (process.returncode, "the same command resumes the sweep" in errors) == (130, True)
    assert "ExecutorManagerThread" not in errors


def test_sweep_refuses_to_resume_after_any_change(cli):
    save_pictures("p.npz")
    Path("s.toml").write_text('[stimuli]\ntrain = "p.npz"')
    arguments = ("sweep", "s.toml", "--vary", "wiring.threshold=2,3", "--seeds", 3, "--workers", 1, "--out", "out")
    assert cli(*arguments).code == 0
    before = Path("out/results.csv").read_bytes()
    Path("s.toml").write_text('# A comment changes nothing.\n[stimuli]\ntrain = "p.npz"')
    assert cli(*arguments, "--workers", 2, "--json").json["resumed"] == 6
    cli(*arguments, "--set", "training.epochs=2").assert_rejected("the scenario has changed")
    cli(*arguments, "--seeds", 4).assert_rejected("the seeds have changed")
    cli(*arguments, "--vary", "training.margin=0,1").assert_rejected("the varied keys")
    save_pictures("p.npz", seed=1)
    cli(*arguments).assert_rejected("p.npz has changed")
    Path("out/sweep.json").write_text("[")
    cli(*arguments).assert_rejected("sweep.json is damaged")
    Path("out/sweep.json").unlink()
    cli(*arguments).assert_rejected("from other work")
    assert Path("out/results.csv").read_bytes() == before


def test_sweep_escapes_formulas_and_markup_in_labels(cli):
    Path("s.toml").write_text("""
        [stimuli]
        bars = 4
        [sweep.vary]
        "=kind" = { "=1+1" = {}, "@x" = {}, "[/b] $^$" = {} }
        "wiring.threshold" = [-1]
    """)
    process = cli("sweep", "s.toml", "--seeds", 1, "--workers", 1, "--out", "out")
    assert "[/b] $^$" in process.out
    rows = read_table("out/results.csv")
    assert [row["'=kind"] for row in rows] == ["'=1+1", "'@x", "[/b] $^$"]
    assert (rows[0]["wiring.threshold"], read_table("out/summary.csv")[0]["'=kind"]) == ("-1", "'=1+1")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("--vary wiring.treshold=1,2", "did you mean 'threshold'"),
        ("--vary training.order=given,shufled", "did you mean 'shuffled'"),
        ("--vary wiring.board=local,gone.graphml", "no such file"),
        ("--vary wiring.threshold", "write KEY=V1,V2"),
        ("--vary wiring.threshold=", "no values"),
        ("--vary wiring.threshold=[1,", "write values as"),
        ("--vary wiring.threshold=1,1", "each value once"),
        ("--vary wiring.threshold=1 --vary wiring.threshold=2", "twice"),
        ("--vary wiring.threshold=1 --set Wiring.Threshold=2", "both --set"),
        ("--vary seed=1,2 --seeds 2", "same seeds"),
        ("--vary sweep.seeds=1,2", "cannot vary"),
        ("--vary epochs=1,2", "training.epochs"),
        (
            "--vary wiring.threshold=1,2 --seeds 60000",
            "at most 10,000 settings and 100,000 runs, got 2 settings and 120,000 runs",
        ),
        ("--seeds 0", "seeds"),
        ("--workers 0", "workers"),
        ("--set sweep.measure=unseen_accuracy", "set stimuli.unseen_faces"),
        ("--set sweep.measure=acuracy", "did you mean 'accuracy'"),
    ],
)
def test_sweep_refuses_invalid_arguments_before_any_run(cli, arguments, phrase):
    cli("sweep", "bars", *arguments.split(), "--out", "out").assert_rejected(phrase)
    assert not Path("out").exists()


def test_sweep_figure_shows_chosen_measure():
    vary = {"wiring.a_units": [80, 20, 40], "wiring.threshold": [1, 2]}

    def draw_figure(kind):
        result = mark1.sweep("bars", vary, {"sweep.figure": kind, "sweep.measure": "epochs"}, seeds=2, workers=1)
        return sweep_figure(result).axes[0], np.reshape([row["epochs"] for row in result.rows], (3, 2, 2)).mean(2)

    ax, means = draw_figure("auto")
    assert ax.images[0].get_array().tolist() == means.T.tolist()
    ax, means = draw_figure("curve")
    assert ax.containers[1][0].get_xydata().tolist() == [[20, means[1, 1]], [40, means[2, 1]], [80, means[0, 1]]]


@pytest.mark.parametrize(
    "name", [name for name, file in list_bundled_files("scenarios").items() if "sweep" in read_toml(file)]
)
def test_shipped_sweep_gives_each_setting_its_own_state(name):
    result = mark1.sweep(name, changes={"training.code": "binary"}, seeds=1, workers=1)  # fitting a code is slow
    assert not result.failed
    digests = [row["state_digest"] for row in result.rows]
    settings = [setting.labels for setting in result.plan.settings]
    if name == "damage-and-recovery":
        # The share of the rewiring at 2 h has no effect on a run that ends before it.
        for index, row in enumerate(result.rows):
            if row["simulated_seconds"] < 2 * 3600:
                settings[index] = {"training.epochs": row["training.epochs"]}
    assert list(map(digests.index, digests)) == list(map(settings.index, settings))


@pytest.mark.parametrize("kind", ["curve", "heat-map"])
def test_sweep_figure_marks_failed_runs(kind, monkeypatch):
    def fail_run_two(job):
        return (2, runs.build_failed_row("no memory")) if job.index == 2 else runs.run_job(job)

    monkeypatch.setattr(workers, "run_job", fail_run_two)
    changes = {"wiring.layout": "local", "sweep.figure": kind}
    ax = sweep_figure(mark1.sweep("bars", {"wiring.threshold": [1, 2, 50]}, changes, seeds=2, workers=1)).axes[0]
    marked = [x for line in ax.lines if line.get_gid() == "error" for x in line.get_xdata()]
    assert marked == {"curve": [2, 50], "heat-map": [1.5, 2.5]}[kind]
    assert ax.get_xlim()[1] >= marked[-1]
    assert "× 3 of 6 runs failed" in ax.get_xlabel()
