"""What commands print: escaped control characters, ASCII symbols, notes, and repeated options."""

import csv
import io
import re
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import mark1
from mark1._utils.errors import InputWarning
from mark1._utils.escaping import escape_controls
from mark1.experiments import run
from mark1.sweeps import runs

LABEL = "a\x1b[2J\r\n\x9b\u202eb"
ESCAPED_LABEL = r"a\x1b[2J\r\n\x9b\u202eb"
CONTROLS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e]")


@given(st.text())
def test_escape_controls_returns_one_line_and_keeps_printable_text(text):
    escaped = escape_controls(text)
    assert not CONTROLS.search(escaped)
    assert len(escaped.splitlines()) <= 1
    assert escaped == text or not text.isprintable()


def test_picture_commands_escape_labels(cli, alphabet):
    pictures = alphabet.pictures[:2] * np.uint8(255)
    np.savez("set.npz", images=pictures, labels=[LABEL, "z"])
    Image.fromarray(pictures[0]).save("a.png")
    sets = "--set", "stimuli.train=set.npz", "--set", "stimuli.test=set.npz"
    for command in (("run", "images", *sets, "--out", "out", "--no-report"), ("read", "out", "a.png")):
        printed = cli(*command).out
        assert ESCAPED_LABEL in printed
        assert not CONTROLS.search(printed)
    printed = cli("preview", "set.npz").out
    assert r"a\x1b[2J" in printed
    assert not CONTROLS.search(printed)


@pytest.mark.parametrize("command", ["mlp", "neuron"])
def test_table_commands_escape_labels_and_headers(cli, command):
    Path("a.csv").write_text("x\x1b[2J,class\n0,a\x1b[31m\n1,b\n")
    printed = cli(command, "a.csv", "--epochs", 2).out
    assert r"a\x1b[31m" in printed
    assert not CONTROLS.search(printed)


@pytest.mark.parametrize(
    "arguments", [("neuron", f"{LABEL}.csv"), ("run", "bars", "--set", f"{LABEL}=1"), ("run", f"--{LABEL}"), (LABEL,)]
)
def test_errors_escape_control_characters(cli, arguments):
    result = cli(*arguments)
    result.assert_rejected(r"\x1b")
    assert not CONTROLS.search(result.err)


def test_sweep_escapes_choice_names(cli):
    Path("s.toml").write_text('[stimuli]\nbars = 4\n[sweep.vary."k\\u001b"]\n"a\\u001b\\n" = {}')
    printed = cli("sweep", "s.toml", "--seeds", 1).out
    assert r"k\x1b" in printed
    assert r"a\x1b\n" in printed


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("neuron lecture", "-0.507 <= 0"),
        ("sweep bars --seeds 2 --workers 1", "1 setting x 2 seeds"),
        ("run bars --no-report", "accuracy"),
        ("list", "bars"),
    ],
)
def test_symbols_become_ascii_without_utf8(cli, monkeypatch, encoding, command, expected):
    stream = io.TextIOWrapper(io.BytesIO(), encoding, write_through=True)
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", stream)
        assert cli(*command.split()).code == 0
    printed = stream.buffer.getvalue().decode("ascii")
    assert expected in printed
    assert not re.search(r"\\[ux]", printed)


@pytest.mark.parametrize(
    ("module", "command"), [(run, "run bars --no-report"), (runs, "sweep bars --seeds 2 --workers 1")]
)
def test_input_warning_is_printed_once_as_note(cli, monkeypatch, module, command):
    original_build = module.build_experiment

    def warn_and_build(*arguments):
        for _ in range(2):
            warnings.warn("skipped a\x1b.png", InputWarning, stacklevel=1)
        return original_build(*arguments)

    monkeypatch.setattr(module, "build_experiment", warn_and_build)
    result = cli(*command.split(), "--json")
    assert result.json
    assert [line for line in result.err.splitlines() if "skipped" in line] == [r"Note: skipped a\x1b.png"]


def test_write_trace_keeps_event_names_as_distinct_text(board, alphabet):
    machine = mark1.Machine(board)
    probe = machine.probe("events")
    for index, name in enumerate(["=1+1", "a\r@b", "да", "ні", "$end"]):
        machine.at(f"{1001 + index}ms", lambda *_: None, name=name)
    mark1.train(machine, alphabet[:2], epochs=1)
    mark1.write_trace(machine, "a.csv", [probe])
    mark1.write_trace(machine, "a.vcd", [probe])
    with Path("a.csv").open(newline="", encoding="utf-8") as file:
        assert {"'=1+1", r"a\r@b", "да"} <= {row["events"] for row in csv.DictReader(file)}
    identifiers = re.findall(r"\$var event 1 \S+ (\S+) \$end", Path("a.vcd").read_text("ascii"))
    assert {"1_1", "a_b", "event", "event__2", "end"} <= set(identifiers)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("mlp a.csv --output and --output or", "--output takes one value, but got 'and', 'or'"),
        ("mlp xor --hidden 8 --hidden=4", "--hidden takes one value, but got '8', '4'"),
        ("board new --out a.csv --out b.csv", "--out takes one value"),
    ],
)
def test_command_rejects_repeated_text_option(cli, command, expected):
    cli(*command.split()).assert_rejected(expected)


def test_repeated_set_key_overrides_with_note(cli):
    options = "--set training.order=given --set Training.Order=shuffled --no-report --json"
    result = cli("run", "bars", *options.split())
    assert result.json["settings"]["training"]["order"] == "shuffled"
    assert "the last value, shuffled, is used" in result.err


@pytest.mark.parametrize("options", ["--seed 2 --seed 3", "--set seed=2 --set SEED=3", "--set seed=2 --seed 3"])
def test_repeated_number_overrides_with_note(cli, options):
    result = cli("run", "bars", *options.split(), "--out", "a", "--out", "a", "--no-report", "--json")
    assert result.json["seed"] == 3
    assert "seed is given as 2, 3; the last value, 3, is used" in result.err
