"""mark1 board."""

import subprocess
import sys
from pathlib import Path

import networkx as nx

import mark1
from mark1.board.formats import BOARD_FORMATS

IMPORT_CHECK_SCRIPT = """
import sys
from mark1.cli.app import app

REWIRE = "rewire b.csv move --out c.csv"
app(["board", "convert", "--help"], standalone_mode=False)
assert not {"networkx", "numpy"} & sys.modules.keys()
for command in ("convert a.graphml b.csv", "stats b.csv", "cords b.csv", REWIRE, "diff a.graphml b.csv"):
    app(["board", *command.split()], standalone_mode=False)
    assert "numba" not in sys.modules, command
"""


def test_board_commands_match_python_api(cli):
    cli("board", "new", "anywhere", "--set", "a_units=30", "--rows", 12, "--seed", 4, "--out", "a.gexf")
    board = mark1.random_board("anywhere", a_units=30, rows=12, seed=4)
    assert cli("board", "stats", "a.gexf", "--json").json == mark1.board_stats(board)
    assert cli("board", "cords", "a.gexf", "--json").json == mark1.plugging_list(board)
    result = cli("board", "rewire", "a.gexf", "flip", "--share", 0.5, "--seed", 2, "--out", "b.csv")
    assert "Cords pulled: " in result.out
    changes = mark1.board_diff(board, mark1.rewire(board, "flip", share=0.5, seed=2))
    assert cli("board", "diff", "a.gexf", "b.csv", "--json").json == changes
    assert "more, which --json lists" in cli("board", "diff", "a.gexf", "b.csv").out
    cli("board", "convert", "b.csv", "b.json")
    assert cli("board", "diff", "b.csv", "b.json").out == "The boards are the same.\n"


def test_board_commands_open_saved_machine_too_large_for_graph(cli, monkeypatch):
    graph = mark1.read_board(mark1.run("bars", {"wiring.a_units": 30}).save("run") / "board.graphml")
    for module in ("graph", "rewire"):
        monkeypatch.setattr(f"mark1.board.{module}.MAX_GRAPH_EDGES", 10)
    assert cli("board", "stats", "run", "--json").json == mark1.board_stats(graph)
    assert cli("board", "cords", "run/machine.npz", "--json").json == mark1.plugging_list(graph)
    cli("board", "convert", "run", "a.graphml")
    assert nx.utils.graphs_equal(mark1.read_board("a.graphml"), graph)
    cli("board", "rewire", "run", "couple", "--out", "b.gexf")
    assert len(cli("board", "diff", "run", "b.gexf", "--json").json["cords_plugged"]) == 3
    Path("empty").mkdir()
    cli("board", "stats", "empty").assert_rejected("machine.npz")


def test_board_commands_overwrite_only_with_force(cli):
    for command in (
        ("new", "--out"),
        ("convert", "local"),
        ("rewire", "local", "flip", "--out"),
        ("fit", "letters-printed", "--set", "fitting.steps=2", "--set", "fitting.cords=6", "--out"),
    ):
        Path("b.csv").write_text("existing")
        cli("board", *command, "b.csv").assert_rejected("b.csv: exists", "--force")
        assert Path("b.csv").read_text() == "existing"
        assert cli("board", *command, "b.csv", "--force").code == 0
        assert mark1.read_board("b.csv").number_of_edges() == 3072


def test_board_cords_assigns_outlet_to_each_cord(cli):
    Path("b.csv").write_text("source,target,sign,threshold\nS21,A0,1,1\nS21,A4,-1,0\nA0,A4,1\nA4,R0\n")
    assert cli("board", "cords", "b.csv").out.splitlines() == [
        "A0: threshold 1",
        "  excitatory from S21   row  1, column  1, outlet  1",
        "A4: threshold 0, feeds R0",
        "  inhibitory from S21   row  1, column  1, outlet  2",
        "  excitatory from A0    outlet  1",
    ]


def test_board_rewire_recycles_with_timing_of_scenario(cli):
    """Its cords deliver within the scenario's exposure of 10 s, but not within the default one."""
    board = mark1.rewire(mark1.random_board(a_units=16), "delay", delays="9s")
    mark1.write_board(board, "b.csv")
    slides_options = "--slides", "memory", "--set", "stimuli.copies=1"
    dead_units = cli("board", "stats", "b.csv", *slides_options, "--json").json["dead"]
    cli("board", "rewire", "b.csv", "recycle", "--kinds", "dead", *slides_options, "--out", "new.csv")
    pulled_cords = mark1.board_diff(board, mark1.read_board("new.csv"))["cords_pulled"]
    assert len(dead_units) < 16
    assert {cord["target"] for cord in pulled_cords} == set(dead_units)


def test_board_rewire_recycles_dead_units_on_scenario_slides(cli):
    slides_option = "--slides", "e-vs-x"
    cli("board", "rewire", "local", "cut", "--rows", "0-9", "--out", "cut.json")
    cli("board", "rewire", "cut.json", "recycle", *slides_option, "--out", "new.csv")
    before, after = (cli("board", "stats", name, *slides_option, "--json").json for name in ("cut.json", "new.csv"))
    assert len(before["dead"]) > 100
    assert len(after["dead"]) < 5
    assert cli("run", "e-vs-x", "--set", "wiring.board=new.csv", "--no-report", "--json").json["test"]["accuracy"] > 0.8


def test_board_commands_reject_options_without_effect(cli):
    rewire_command = "board", "rewire", "local", "--out", "b.csv"
    cli(*rewire_command, "flip", "--slides", "bars").assert_rejected("remove --slides")
    cli(*rewire_command, "recycle").assert_rejected("add --slides")
    cli(*rewire_command, "flip", "--set", "seed=2").assert_rejected("--slides")
    cli("board", "stats", "local", "--slides", "bars", "--set", "wiring.window=9").assert_rejected("wiring.window")
    cli("board", "new", "--set", "seed=2", "--out", "b.csv").assert_rejected("--seed")
    cli("board", "new", "--out", "b.txt").assert_rejected("b.txt", ".graphml")
    assert not list(Path().iterdir())


def test_board_file_commands_do_not_import_numba():
    mark1.write_board(mark1.random_board(a_units=2), "a.graphml")
    process = subprocess.run([sys.executable, "-c", IMPORT_CHECK_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert process.stdout.endswith("The boards are the same.\n")


def test_board_help_and_errors_list_suffixes_of_format_table(cli):
    for text in (cli("board", "convert", "--help").out, cli("board", "convert", "local", "b.png").err):
        assert [suffix for suffix in BOARD_FORMATS if suffix not in text] == []


def test_board_commands_show_delays_and_coupling(cli):
    board = mark1.random_board(a_units=8)
    mark1.write_board(board, "a.csv")
    options = "--sources", "R", "--share", 1, "--cords", 2, "--inhibitory-share", 1, "--r-units", 2, "--delays", "250us"
    cli("board", "rewire", "a.csv", "couple", *options, "--out", "b.csv")
    assert "R1 → A7 (-1, 250us)" in cli("board", "diff", "a.csv", "b.csv").out
    assert cli("board", "cords", "b.csv").out.count(", delay 250us") == 16
    statistics = cli("board", "stats", "b.csv", "--slides", "bars", "--json").json
    assert (statistics["cords_from_r_units"], statistics["potentiometers"], statistics["slides"]) == (16, 0, 40)
