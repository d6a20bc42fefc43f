"""Output files: no overwriting without --force, atomic replacement, and scores that survive a failed write."""

import errno
import json
import os
import stat
import subprocess
import sys
from pathlib import Path

import pytest

import mark1
from mark1._utils.files import open_atomic, write_text

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="POSIX file modes, links and pipes")
SWEEP_COMMAND = "sweep bars --vary wiring.threshold=1,2 --seeds 2 --workers 1 --out out"


@pytest.mark.parametrize(
    "command",
    [
        "trace bars --length 1s --out a.vcd",
        "show bars curve --out a.svg",
        "neuron and --figure a.svg",
        "neuron and --weights -1.5,1,1 --film a.gif",
        "mlp xor --epochs 1 --discrete --board a.graphml",
        "mlp xor --epochs 1 --figure a.svg",
        "bayes misconceptions --answers 5 --figure a.svg",
        "compare bars --hidden 4 --mlp-epochs 1 --figure a.svg",
        "new bars a.toml",
    ],
)
def test_command_replaces_existing_file_only_with_force(cli, command):
    path = Path(command.split()[-1])
    path.write_bytes(b"original")
    cli(*command.split()).assert_rejected(f"{path}: exists already", "--force")
    assert path.read_bytes() == b"original"
    assert cli(*command.split(), "--force").code == 0
    assert path.stat().st_size > 100


def test_command_rejects_directory_as_output_file(cli):
    Path("a.png").mkdir()
    cli("neuron", "and", "--figure", "a.png", "--force").assert_rejected("a.png: is a directory")


@posix_only
@pytest.mark.parametrize("mode", [0o600, 0o664])
def test_write_board_keeps_mode_and_symlink(board, mode):
    Path("store").mkdir()
    target = Path("store/a.csv")
    link = Path("link.csv")
    target.touch()
    target.chmod(mode)
    link.symlink_to(target)
    mark1.write_board(board, link)
    assert link.is_symlink()
    assert stat.S_IMODE(target.stat().st_mode) == mode
    assert mark1.read_board(target).number_of_edges() == board.number_of_edges()


def test_open_atomic_keeps_old_contents_after_error():
    def write_and_fail():
        with open_atomic("a.txt") as file:
            file.write(b"new")
            raise KeyboardInterrupt

    write_text("a.txt", "old")
    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"a.txt": "old"}


@posix_only
def test_write_text_writes_into_named_pipe():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_text("pipe", "contents")
        assert reader.read() == "contents"
    assert Path("pipe").is_fifo()


@posix_only
def test_write_text_appends_to_redirected_stdout():
    Path("log").write_text("first ")
    program = "from mark1._utils.files import write_text; write_text('/dev/fd/1', 'second '); print('third')"
    with Path("log").open("a") as log:
        subprocess.run([sys.executable, "-c", program], stdout=log, check=True)
    assert Path("log").read_text() == "first second third\n"


def raise_disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")


def simulate_full_disk(monkeypatch, name):
    original_replace = Path.replace

    def replace_or_fail(source, target):
        if Path(target).name == name:
            raise_disk_full()
        return original_replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_or_fail)


@pytest.mark.parametrize(
    ("command", "failing_file", "expected"),
    [
        ("run bars --out out", "machine.npz", "accuracy"),
        ("run bars --out out", "report.html", "accuracy"),
        ("mlp xor --epochs 1 --discrete --board a.graphml", "a.graphml", "right of 4"),
        ("compare bars --hidden 4 --mlp-epochs 1 --figure a.svg", "a.svg", "best guess"),
        ("neuron and --figure a.svg", "a.svg", "converged"),
        ("bayes misconceptions --answers 5 --figure a.svg", "a.svg", "with probability"),
        (SWEEP_COMMAND, "summary.csv", "accuracy"),
        (SWEEP_COMMAND, "sweep.png", "accuracy"),
    ],
)
def test_command_prints_scores_when_disk_is_full(cli, monkeypatch, command, failing_file, expected):
    simulate_full_disk(monkeypatch, failing_file)
    result = cli(*command.split())
    assert result.code == 2
    assert f"{failing_file}: No space left on device" in result.err
    assert expected in result.out
    assert "Wrote" not in result.out


def test_run_prints_json_when_disk_is_full(cli, monkeypatch):
    simulate_full_disk(monkeypatch, "result.json")
    result = cli("run", "bars", "--json")
    assert (result.code, json.loads(result.out)["state_digest"]) == (2, mark1.run("bars").state_digest)


def test_sweep_finishes_when_journal_cannot_be_written(cli, monkeypatch):
    original_write = os.write

    def write_or_fail(descriptor, data):
        if b"status" in data:
            raise_disk_full()
        return original_write(descriptor, data)

    monkeypatch.setattr(os, "write", write_or_fail)
    result = cli(*SWEEP_COMMAND.split(), "--json")
    assert result.json["summary"] == mark1.sweep("bars", {"wiring.threshold": [1, 2]}, seeds=2, workers=1).summary
    assert result.err.count("journal.jsonl: No space left on device") == 1
