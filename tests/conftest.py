import json
import signal
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

import mark1
from mark1.cli import main

# Only too_slow is suppressed: it depends on the load of the host, as a deadline does.
settings.register_profile(
    "mark1",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
# New examples on each run: pytest -m hypothesis --hypothesis-profile=thorough
settings.register_profile(
    "thorough", settings.get_profile("mark1"), derandomize=False, max_examples=500, print_blob=True
)
settings.load_profile("mark1")


@pytest.fixture(autouse=True)
def _chdir_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _ignore_sigpipe():
    """Importing vcdvcd makes SIGPIPE fatal, which would end the test run when the console closes a socket."""
    if hasattr(signal, "SIGPIPE"):
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)


@dataclass
class CliResult:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)

    def assert_rejected(self, *phrases):
        """Assert that the command rejected its input, with each of `phrases` on stderr."""
        assert self.code == 2, self.out
        assert not self.out
        for phrase in phrases:
            assert phrase in self.err


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process. Any exception but an exit fails the test."""

    def run_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["mark1", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return CliResult(exit_info.value.code, *capsys.readouterr())

    return run_cli


@pytest.fixture(scope="session")
def board():
    return mark1.random_board(seed=3)


@pytest.fixture(scope="session")
def alphabet():
    return mark1.letters("latin", "dejavu-sans-bold")
