"""mark1 run, list and new, and the scenario files behind them."""

import json
import shlex
import shutil
from pathlib import Path

import pytest

import mark1
from mark1.stimuli.fonts import find_fonts

JSON_WITHOUT_REPORT = ("--no-report", "--json")


def test_run_prints_summary_and_writes_files(cli):
    result = cli("run", "alphabet-1960")
    for expected in ("A, read as A", "○ ○ ○ ○ ○", "accuracy 100.0%, exact 100.0%", "simulated", "█"):
        assert expected in result.out
    output_directory = Path("runs/alphabet-1960-1")
    assert json.loads((output_directory / "result.json").read_text())["preset"] == "1960"
    assert (output_directory / "report.html").read_text().count("data:image/png") >= 3


def test_run_is_reproduced_by_its_command_and_board(cli):
    first = cli(
        "run", "e-vs-x", "--seed", 4, "--set", 'training.code={E="0", X="1"}', "--out", "a", *JSON_WITHOUT_REPORT
    ).json
    repeated = cli(*shlex.split(first["command"])[1:], *JSON_WITHOUT_REPORT).json
    replugged = cli(
        *shlex.split(first["command"])[1:], "--set", "wiring.board=a/board.graphml", *JSON_WITHOUT_REPORT
    ).json
    assert first["state_digest"] == repeated["state_digest"] == replugged["state_digest"]


def test_run_does_not_overwrite_earlier_results(cli):
    cli("run", "bars", "--out", "a", *JSON_WITHOUT_REPORT)
    before = Path("a/result.json").read_text()
    cli("run", "bars", "--out", "a", "--seed", 2).assert_rejected("earlier run")
    assert Path("a/result.json").read_text() == before
    cli("run", "bars", *JSON_WITHOUT_REPORT)
    cli("run", "bars", *JSON_WITHOUT_REPORT)
    assert sorted(path.name for path in Path("runs").iterdir()) == ["bars-1", "bars-2"]


def test_new_copies_runnable_scenario(cli):
    assert {"bars", "local", "stix", "xor", "misconceptions"} <= set(cli("list").out.split())
    assert cli("new", "bars").code == 0
    assert cli("run", "my-bars.toml", *JSON_WITHOUT_REPORT).json["state_digest"] == mark1.run("bars").state_digest
    cli("new", "bars").assert_rejected("exists already")


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [
        ("training.epoch=3", "did you mean 'epochs'"),
        ("trainig.epochs=3", "did you mean 'training'"),
        ("epochs=3", "did you mean 'training.epochs'"),
        ("machine.preset=shard", "did you mean 'shared'"),
        ("wiring.board=locl", "did you mean 'local'"),
        ("wiring.board=none.graphml", "no such file"),
        ("wiring.window=3", "has no window"),
        ("wiring.threshold=9", "could reach"),
        ("wiring.a_units=999999999999", "wiring.a_units"),
        ("timing.exposure=250", '"250ms"'),
        ("timing=3", "is a section"),
        ("stimuli.noise=nan", "stimuli.noise"),
        ("stimuli.copies=9999999999", "must have at most"),
        ("stimuli.letters=AB", "one source"),
        ("stimuli.faces=stix", "does not apply"),
        ("seed=-1", "seed"),
        ("seed", "KEY=VALUE"),
    ],
)
def test_run_rejects_invalid_change_with_hint(cli, change, expected_message):
    cli("run", "bars", "--set", change).assert_rejected(expected_message)
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [(b"[stimuli\n", "line 1"), (b"", "one source"), ("seed = 1".encode("utf-16"), "save it as UTF-8")],
)
def test_run_rejects_invalid_scenario_file(cli, content, expected_message):
    Path("mine.toml").write_bytes(content)
    cli("run", "mine.toml").assert_rejected("mine.toml", expected_message)


def test_run_ignores_bom_line_endings_and_case_in_scenario():
    Path("clean.toml").write_text('[machine]\npreset = "ideal"\n[stimuli]\nbars = 4\n[timing]\ngap = "1s"\n')
    irregular_text = (
        '\ufeff\r\n[Machine]\r\nPreset = "Ideal"\r\n\r\n[STIMULI]\r\nbars = "4"\r\n[timing]\r\ngap = "1.0 S"'
    )
    Path("irregular.toml").write_bytes(irregular_text.encode())
    assert mark1.run("irregular.toml").state_digest == mark1.run("clean.toml").state_digest


@pytest.mark.parametrize(
    "change",
    [
        *("machine.preset=1960", "machine.rows=18", "machine.columns=22", "machine.r_units=6"),
        *("machine.slide_change=1s", "machine.cell_rise=1s", "machine.cell_fall=2s", "machine.relay_close=1s"),
        *("machine.relay_drop=2s", "machine.settle=1s", "machine.motor_speed=1", "machine.end_stop=0.1"),
        *("wiring.layout=poisson", "wiring.a_units=99", "wiring.excitatory=4", "wiring.inhibitory=4"),
        *("wiring.threshold=2", "wiring.window=5", "wiring.always_on=1", "stimuli.styles=filled"),
        *("stimuli.size=0.6", "stimuli.shift=2", "stimuli.rotation=5", "stimuli.scale=0.2", "stimuli.noise=0.1"),
        *("stimuli.occlusion=3", "stimuli.fresh=false", "stimuli.copies=6", "stimuli.test_copies=6"),
        *("timing.exposure=1s", "timing.pulse=1s", "timing.gap=1s", "training.epochs=3", "training.margin=0"),
        *("training.order=given", "training.start=random", "training.code=binary"),
    ],
)
def test_run_digest_depends_on_each_key(change):
    base_changes = {"stimuli.copies": 5, "stimuli.test_copies": 5, "training.epochs": 2}
    key, value = change.split("=")
    assert (
        mark1.run("shapes", base_changes | {key: value}).state_digest != mark1.run("shapes", base_changes).state_digest
    )


def test_commands_expand_tilde_only_as_home_directory(cli, monkeypatch):
    monkeypatch.setenv("HOME", str(Path("home").absolute()))
    Path("home").mkdir()
    assert cli("board", "new", "--out", "~/a.csv").code == cli("board", "convert", "~/a.csv", "~b.csv").code == 0
    assert not any(cli("board", "diff", "~b.csv", "home/a.csv", "--json").json.values())
    assert cli("run", "e-vs-x", "--set", "wiring.board=~b.csv", *JSON_WITHOUT_REPORT).json["a_units"] == 512
    cli("neuron", "~none.csv").assert_rejected("no such file")


def test_run_resolves_font_files_relative_to_scenario():
    Path("own").mkdir()
    shutil.copy(find_fonts(["stix-bold"])[0].path, "own/a.ttf")
    Path("own/s.toml").write_text('[stimuli]\nletters = "EX"\nfaces = "cm-bold, a.ttf"\nstroke = 3')
    expected = mark1.letters("EX", ["cm-bold", "stix-bold"], stroke=3)
    assert mark1.run("own/s.toml").slides.train.compute_digest() == expected.compute_digest()
    assert mark1.letters("EX", ["cm-bold", "stix-bold"]).compute_digest() != expected.compute_digest()


@pytest.mark.parametrize(
    "command",
    [
        "neuron and --film nowhere/a.gif",
        "mlp xor --epochs 9999999 --discrete --board nowhere/a.graphml",
        "mlp xor --epochs 9999999 --figure nowhere/a.png",
        "show letters-printed film --set training.epochs=9999999 --set stimuli.fresh=true --out nowhere/a.gif",
        "trace letters-printed --set training.epochs=9999999 --set stimuli.fresh=true --out nowhere/a.vcd",
    ],
)
def test_command_rejects_unwritable_output_before_training(cli, command):
    cli(*command.split()).assert_rejected("nowhere is not a writable directory")
