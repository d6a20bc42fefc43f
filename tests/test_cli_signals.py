"""SIGTERM, SIGHUP and SIGKILL to a run or a sweep."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

import mark1
from mark1.experiments.result import Result
from mark1.training.trainer import Trainer

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="POSIX signals")
RUN_COMMAND = "run bars --stepwise --set training.mode=forced --set training.epochs=20 --no-report"


@pytest.fixture
def schedule_signal(monkeypatch):
    """Return a function that makes the next training run raise a signal in this process, under `disposition`."""
    previous_handlers = {}

    def install_signal(signal_number, disposition=signal.SIG_DFL):
        previous_handlers.setdefault(signal_number, signal.signal(signal_number, disposition))
        original_run = Trainer.run_to_end

        def run_with_signal(trainer, progress):
            monkeypatch.setattr(Trainer, "run_to_end", original_run)
            assert signal.getsignal(signal_number) is not signal.SIG_DFL  # it would end the test run
            return original_run(trainer, lambda *_: signal.raise_signal(signal_number))

        monkeypatch.setattr(Trainer, "run_to_end", run_with_signal)

    yield install_signal
    for signal_number, handler in previous_handlers.items():
        signal.signal(signal_number, handler)


@pytest.mark.parametrize(("name", "expected_status"), [("SIGTERM", 143), ("SIGHUP", 129)])
def test_run_and_resume_save_on_signal(cli, schedule_signal, name, expected_status):
    signal_number = getattr(signal, name)
    for command in ((*RUN_COMMAND.split(), "--out", "a"), ("resume", "a", "--stepwise", "--out", "b c")):
        schedule_signal(signal_number)
        result = cli(*command)
        assert (result.code, result.out) == (expected_status, "")
    assert "mark1 resume 'b c/machine.npz'" in result.err
    assert signal.getsignal(signal_number) is signal.SIG_DFL
    assert mark1.resume("b c").state_digest == cli(*RUN_COMMAND.split(), "--json").json["state_digest"]


@pytest.mark.parametrize("stage", ["saving", "preloading", "rendering"])
def test_run_is_saved_if_report_is_interrupted(cli, monkeypatch, stage):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    @contextmanager
    def interrupt_on_exit():
        yield
        raise_interrupt()

    def signal_and_save(result, out, original_save=Result.save):
        signal.raise_signal(signal.SIGINT)
        return original_save(result, out)

    if stage == "saving":
        monkeypatch.setattr(Result, "save", signal_and_save)
    elif stage == "preloading":
        monkeypatch.setattr("mark1._utils.preloading.preload_matplotlib", interrupt_on_exit)
    else:
        monkeypatch.setattr("mark1.reports.report.render_report", raise_interrupt)
    result = cli("run", "bars")
    assert result.code == 130
    assert "accuracy" in result.out
    assert "the run is saved in runs/bars-1, without its report" in result.err
    assert {path.name for path in Path("runs/bars-1").iterdir()} == {"board.graphml", "machine.npz", "result.json"}


def test_run_ignores_sighup_under_nohup(cli, schedule_signal):
    schedule_signal(signal.SIGHUP, signal.SIG_IGN)
    assert cli(*RUN_COMMAND.split(), "--json").json["epochs"] == 20


def test_library_run_leaves_sigterm_handler_alone():
    handlers = set()
    mark1.run("bars", progress=lambda *_: handlers.add(signal.getsignal(signal.SIGTERM)))
    assert handlers == {signal.getsignal(signal.SIGTERM)}


@pytest.mark.parametrize(("name", "expected_status"), [("SIGTERM", 143), ("SIGKILL", -9)])
def test_killed_sweep_leaves_no_process(name, expected_status):
    command = [sys.executable, "-m", "mark1", "sweep", "bars", "--seeds", "9000", "--workers", "2", "--out", "out"]
    journal = Path("out/journal.jsonl")
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size):
            time.sleep(0.01)
        process.send_signal(getattr(signal, name))
        try:
            # Workers and trackers inherit stderr, so it reaches its end only when all of them have exited.
            stderr_text = process.communicate(timeout=60)[1]
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert process.returncode == expected_status
    assert ("the same command resumes the sweep" in stderr_text) == (name == "SIGTERM")
