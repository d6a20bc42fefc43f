"""A real scheduler and two worker processes, on loopback and in their own directories."""

import json
import shutil
import socket
import struct
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import dask
import numpy as np
import pytest
from distributed import Client
from PIL import Image

import mark1
from mark1.stimuli.fonts import find_fonts
from mark1.sweeps import cluster as cluster_module

# Dask opens an HTTP port even without a dashboard.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def start_cluster(root, workers):
    processes = []

    def start_dask(name, *arguments):
        (root / name).mkdir()
        processes.append(subprocess.Popen([sys.executable, "-m", "dask", *arguments, *LOOPBACK], cwd=root / name))

    try:
        file = root / "scheduler.json"
        start_dask("scheduler", "scheduler", "--port", "0", "--scheduler-file", file)
        while not (file.exists() and file.read_text().endswith("}")):
            assert processes[0].poll() is None
            time.sleep(0.05)
        address = json.loads(file.read_text())["address"]
        for name in workers:
            start_dask(name, "worker", address, "--nthreads", "1", "--no-nanny", "--local-directory", "scratch")
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(len(workers), timeout=120)
            yield client, address, processes[0]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    root = tmp_path_factory.mktemp("cluster")
    with start_cluster(root, ["one", "two"]) as (client, address, _):
        yield client, address, root


def test_cluster_rows_match_local_rows(cluster, cli):
    client, address, _ = cluster
    arguments = ("sweep", "bars", "--vary", "wiring.a_units=50,100,100000", "--seeds", 20)
    assert cli(*arguments, "--scheduler", address, "--out", "remote").code == 0
    assert cli(*arguments, "--workers", 1, "--out", "local").code == 0
    assert Path("remote/results.csv").read_bytes() == Path("local/results.csv").read_bytes()
    task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert [count > 0 for count in task_counts.values()] == [True, True]


def draw_board(seed):
    return mark1.random_board(a_units=32, seed=seed)


def test_cluster_rows_match_local_rows_with_python_objects(cluster):
    _, address, _ = cluster
    step = 0.02
    vary = {"wiring.board": [draw_board, draw_board(9)]}  # the workers cannot import this module
    changes = {"stimuli.train": mark1.bars(3), "training.epochs": 1}
    keywords = {
        "seeds": 2,
        "rule": lambda closed, meters, expected: step * np.outer(closed, expected),
        "measures": {"peak": lambda result: result.machine.potentiometers.max()},
    }
    remote = mark1.sweep("bars", vary, changes, scheduler=address, **keywords)
    assert not remote.failed
    assert remote.rows == mark1.sweep("bars", vary, changes, workers=1, **keywords).rows


def test_cluster_copies_input_files_to_workers(cluster):
    _, address, root = cluster
    slides = mark1.distort(mark1.letters("EX", "dejavu-sans-bold"), copies=6, noise=0.05, seed=1)
    pictures = slides.pictures * np.uint8(255)
    for index, (picture, label) in enumerate(zip(pictures, slides.labels, strict=True)):
        Path("in/scans", label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).save(f"in/scans/{label}/{index}.png")
    Path("in/a-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, *pictures.shape) + pictures.tobytes())
    Path("in/a-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, 12) + bytes(slides.targets.tolist()))
    Path("in/broken.npz").write_text("no")
    shutil.copy(find_fonts(["stix-bold"])[0].path, "in/face.ttf")
    mark1.write_board(mark1.random_board(seed=5, a_units=64), "in/board.graphml")
    Path("in/s.toml").write_text("""
        [wiring]
        board = "board.graphml"
        [sweep.vary.slides]
        directory = { stimuli.train = "scans" }
        idx = { stimuli.train = "a-images-idx3-ubyte" }
        font = { stimuli.letters = "EX", stimuli.faces = ["face.ttf"] }
        broken = { stimuli.train = "broken.npz" }
    """)
    local_result = mark1.sweep("in/s.toml", seeds=2, workers=1)
    assert [row["slides"] for row in local_result.failed] == ["broken"] * 2

    def delete_originals(*_):
        assert list(root.rglob("face.ttf"))
        shutil.rmtree("in", ignore_errors=True)

    # One run at a time, so that all but the first start after the originals are gone.
    remote_result = mark1.sweep("in/s.toml", seeds=2, workers=1, scheduler=address, progress=delete_originals)
    assert remote_result.rows == local_result.rows
    assert not list(root.rglob("face.ttf"))


def test_interrupted_cluster_sweep_resumes_locally(cluster):
    def interrupt_third_run(done, _):
        if done == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mark1.sweep("bars", seeds=8, scheduler=cluster[1], out="out", progress=interrupt_third_run)
    result = mark1.sweep("bars", seeds=8, workers=1, out="out")
    assert (result.resumed, result.rows) == (3, mark1.sweep("bars", seeds=8, workers=1).rows)


def test_sweep_prints_one_error_when_scheduler_is_killed(tmp_path):
    with start_cluster(tmp_path, ["one"]) as (client, address, scheduler):
        client.close()
        arguments = "sweep", "bars", "--seeds", "1000", "--workers", "1", "--scheduler", address, "--out", "out"
        sweep = subprocess.Popen([sys.executable, "-m", "mark1", *arguments], stderr=subprocess.PIPE, text=True)
        journal = Path("out/journal.jsonl")
        while not (journal.exists() and journal.stat().st_size):
            assert sweep.poll() is None
            time.sleep(0.05)
        scheduler.kill()
        (message,) = sweep.communicate(timeout=120)[1].splitlines()
    assert (sweep.returncode, "the same command resumes" in message) == (2, True)


def test_sweep_refuses_workers_of_another_version(cluster, cli, monkeypatch):
    monkeypatch.setattr(cluster_module, "VERSION", "99")
    cli("sweep", "bars", "--scheduler", cluster[1]).assert_rejected("install 99 there")


def test_sweep_refuses_address_without_scheduler(cli):
    with socket.socket() as unconnected, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unconnected.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unconnected.getsockname()[1]}"
        cli("sweep", "bars", "--scheduler", address).assert_rejected("no Dask scheduler answers", address)


def test_sweep_gives_install_command_when_dask_is_missing(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, cluster_module.__name__)
    cli("sweep", "bars", "--scheduler", "unused").assert_rejected('"dask[distributed]>=')
