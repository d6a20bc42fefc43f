"""`run` and `sweep` with Python objects: boards, slides, rules and measures."""

import json
import os
import pickle
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mark1
from mark1.experiments.replay import Replay, load_result, probe_presentations
from mark1.sweeps.function_digests import compute_function_digest

SHORT = {"training.epochs": 1}
SMALL = SHORT | {"wiring.a_units": 32}


def draw_board(seed, a_units=32):
    return mark1.random_board(a_units=a_units, seed=seed)


def make_rule(step):
    return lambda closed, meters, expected: step * np.outer(closed, expected * (expected * meters <= 0))


def sweep_locally(*arguments, **keywords):
    return mark1.sweep("bars", *arguments, **{"seeds": 2, "workers": 1} | keywords)


@pytest.fixture(scope="module")
def slides():
    return mark1.distort(mark1.letters("EX", "dejavu-sans-bold"), copies=10, noise=0.05, seed=1)


def test_run_board_object_matches_board_file():
    graph = draw_board(7)
    mark1.write_board(graph, "board.graphml")
    expected = mark1.run("bars", SHORT | {"wiring.board": "board.graphml"}, seed=7).state_digest
    for board in (graph, draw_board, partial(mark1.random_board, a_units=32), lambda number: draw_board(number)):
        assert mark1.run("bars", SHORT | {"wiring": {"board": board}}, seed=7).state_digest == expected
    assert nx.utils.graphs_equal(graph, draw_board(7))


def test_run_converts_raw_graph_with_run_seed():
    graph = nx.bipartite.random_graph(400, 16, 0.02, seed=1)
    result = mark1.run("bars", SHORT | {"wiring.board": graph}, seed=4)
    expected = mark1.run("bars", SHORT | {"wiring.board": mark1.board_from_networkx(graph, seed=4)}, seed=4)
    assert result.state_digest == expected.state_digest
    assert not any(attributes for *_, attributes in graph.edges(data=True))


@pytest.mark.parametrize("scenario", ["bars", "letters", "shapes", "images"])
def test_run_slides_replace_source_and_are_held_out(scenario, slides):
    result = mark1.run(scenario, SMALL | {"stimuli.train": slides, "stimuli.copies": 3})
    assert (len(result.slides.train), result.test.count) == (48, 4)
    assert result.test.qualifier == "distorted copies of training slides"


def test_run_slides_set_retina_and_report_overlap():
    slides = mark1.Slides(np.random.default_rng(0).random((6, 9, 12)) < 0.5, [0, 1] * 3)
    result = mark1.run("images", SMALL | {"stimuli.train": slides, "stimuli.test": slides})
    assert (result.machine.board.rows, result.machine.board.columns) == (9, 12)
    assert result.test.qualifier == "all seen in training"


def test_run_notes_moving_slides_on_board_without_delays():
    slides = mark1.Slides(np.random.default_rng(0).random((10, 3, 20, 20)) < 0.4, [0, 1] * 5)
    result = mark1.run("images", SMALL | {"stimuli.train": slides})
    assert "hardly sees earlier frames" in " ".join(result.notes)
    assert mark1.resume(result.save(), {"stimuli.test_distortion.shift": 1}).scenario.stimuli.test_distortion.shift == 1


def test_run_test_slides_replace_generated_test():
    assert mark1.run("bars", SHORT | {"stimuli.test": mark1.bars(4)[:3]}).test.count == 3


def test_run_rule_matches_train():
    result = mark1.run("bars", SHORT | {"wiring.board": draw_board(1)}, rule=make_rule(0.03))
    machine = mark1.Machine(draw_board(1), preset="1960", r_units=1)
    mark1.train(machine, mark1.bars(4), epochs=1, rule=make_rule(0.03), code={"horizontal": "0", "vertical": "1"})
    assert machine.potentiometers.any()
    np.testing.assert_array_equal(result.machine.potentiometers, machine.potentiometers)
    Replay(result).run_to_end()


def test_timing_diagram_shows_pulse_of_rule():
    def count_pulses(source):
        correction = 0, source.scenario.training
        (events,), _ = probe_presentations(source.machine, np.ones((1, 20, 20)), ["events"], correction)
        return np.count_nonzero(events.values == "motors start")

    idle, active = (mark1.run("bars", SMALL, rule=lambda *_, volts=volts: volts) for volts in (None, -0.1))
    loaded = load_result(idle.save())
    assert list(map(count_pulses, (idle, active, loaded))) == [0, 1, 0]
    assert loaded.scenario.training.is_rule_missing


def test_commands_read_saved_slides(cli, slides):
    result = mark1.run("images", SMALL | {"stimuli.train": slides, "stimuli.test": slides[:4]})
    path = result.save("run") / "test.slides.npz"
    assert cli("test", "run", path, "--json").json == result.test.summary() | {"qualifier": "all seen in training"}
    for options in ((), ("--machine", "run")):
        (shown,) = cli("preview", path, "--count", 1, *options, "--json").json
        assert [[cell == "#" for cell in row] for row in shown["cells"]] == slides.pictures[0].tolist()
    cli("preview", path, "--set", "machine.rows=10").assert_rejected("bypass the optics")


def test_sweep_measure_can_save_resumable_run():
    measures = {"directory": lambda result: str(result.save())}
    (row,) = sweep_locally({"wiring.a_units": pd.Series([32])}, SHORT, seeds=1, measures=measures).rows
    assert Path(row["directory"]).name == "bars-1"
    assert mark1.resume(row["directory"]).state_digest == row["state_digest"]


def test_run_measures_get_own_machine():
    def erase_weights(result):
        result.machine.potentiometers = 0
        return np.float32("nan")

    def has_weights(result):
        return result.machine.potentiometers.any()

    result = mark1.run("bars", SHORT, measures=[erase_weights, has_weights])
    summary = json.loads((result.save() / "result.json").read_text())
    assert summary["measures"] == result.measures == {"erase_weights": None, "has_weights": True}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"changes": {"wiring.board": lambda seed: None}}, "must return a networkx graph, got NoneType for seed 1"),
        ({"changes": {"wiring.board": np.eye(2)}}, "wiring.board: must be .* got ndarray"),
        ({"changes": {"wiring.board": draw_board, "wiring.a_units": 5}}, "'a_units' changes a recipe"),
        ({"changes": {"wiring.board": "<Python board 12ab>"}}, "was a Python object"),
        ({"changes": {"stimuli.train": mark1.bars(4), "stimuli.size": 1}}, "stimuli.size does not apply"),
        ({"changes": {"stimuli.test": mark1.bars(2, rows=8, columns=8)}}, "20×20 cells, got slides of 8×8"),
        ({"changes": {"wiring.board": lambda: None}}, "a function with other parameters"),
        ({"rule": lambda closed, meters: None}, "a function with other parameters"),
        ({"changes": {"training.rule": "hebb"}}, "must be a Python function"),
        ({"changes": {"training.margin": 2}, "rule": make_rule(1)}, "'margin' cannot apply"),
        ({"measures": [lambda result: 1]}, "must map names to functions"),
        ({"measures": {"all": lambda result: result.machine.potentiometers}}, "'all': must return one number"),
    ],
)
def test_run_rejects_invalid_object(arguments, message):
    with pytest.raises(mark1.InputError, match=message):
        mark1.run("bars", **arguments)


def test_saved_run_with_objects_resumes_and_replays_after_move(cli):
    changes = {
        "wiring.board": lambda seed: draw_board(seed),
        "stimuli.train": mark1.letters("EX"),
        "stimuli.rotation": 10,
        "events": [{"at": "5s", "rewire": "move", "share": 0.5}],
    }
    result = mark1.run("images", changes | SHORT)
    pickle.loads(pickle.dumps(result)).save("first").rename("moved")
    assert cli("resume", "moved", "--set", "training.epochs=2", "--no-report", "--out", "second").code == 0
    expected = mark1.run("images", changes | {"training.epochs": 2}).state_digest
    assert json.loads(Path("second/result.json").read_text())["state_digest"] == expected
    Replay(load_result("second")).run_to_end()
    files = {"wiring.board": "moved/initial-board.graphml", "stimuli.train": "moved/train.slides.npz"}
    assert mark1.run("images", changes | SHORT | files).state_digest == result.state_digest


def test_resume_needs_unsaved_objects_again(slides):
    objects = {"stimuli.train": slides, "training.rule": make_rule(0.001)}
    mark1.save(mark1.run("bars", SHORT | objects).machine, "machine.npz")
    for missing in objects:
        with pytest.raises(mark1.InputError, match=f"{missing} was a Python object"):
            mark1.resume("machine.npz", {key: value for key, value in objects.items() if key != missing})
    longer = objects | {"training.epochs": 2}
    assert mark1.resume("machine.npz", longer).state_digest == mark1.run("bars", longer).state_digest


def test_run_rejects_damaged_slides_file(slides):
    path = mark1.run("bars", SHORT | {"stimuli.train": slides}).save() / "train.slides.npz"
    with np.load(path) as arrays:
        np.savez("bad.slides.npz", **{**arrays, "targets": arrays["targets"] + 5})
    with pytest.raises(mark1.InputError, match=r"damaged.*targets must be at most 1"):
        mark1.run("bars", {"stimuli.train": "bad.slides.npz"})


def test_moving_slides_on_delayed_board_resume_and_sweep():
    slides = mark1.Slides(np.random.default_rng(0).random((10, 3, 20, 20)) < 0.4, [0, 1] * 5)
    graph = draw_board(1, a_units=8)
    graph.add_edge("S0", "A0", sign=1, delay="120ms")
    graph.add_edges_from([("A0", "A1"), ("A1", "A0")], sign=1, delay="30ms")
    changes = {"wiring.board": graph, "stimuli.train": slides}
    resumed = mark1.resume(mark1.run("images", changes | SHORT).save(), {"training.epochs": 2})
    (row,) = mark1.sweep("images", {"training.epochs": [2]}, changes, seeds=1, workers=1).rows
    assert row["state_digest"] == resumed.state_digest
    columns = "cords", "inhibitory_cords", "cords_between_units", "loop_cords", "max_delay_seconds"
    assert [row[column] for column in columns] == [8 * 6 + 3, 8 * 3, 2, 2, 0.12]


def test_sweep_leaves_class_of_measure_unchanged():
    scale = 1

    class Scale:
        def __call__(self, result):
            return scale

    assert sweep_locally({}, SHORT, measures={"scale": Scale()}).rows[0]["scale"] == 1
    scale = 2
    assert sweep_locally({}, SHORT, measures={"scale": Scale()}).rows[0]["scale"] == 2


def test_sweep_labels_listed_objects():
    graph = draw_board(1)
    graph.name = "mine"
    boards = [graph, draw_board(2), draw_board, lambda seed: draw_board(seed), "local"]
    rows = sweep_locally({"wiring.board": boards}, SHORT, seeds=1).rows
    assert [row["wiring.board"] for row in rows] == ["mine", "board 1", "draw_board", "board 3", "local"]


def test_sweep_rows_are_typed():
    vary = {
        "wiring.a_units": ["30"],
        "stimuli.noise": ["0.1"],
        "machine.feedback": ["false"],
        "timing.exposure": ["0.3s"],
        "training.order": ["given"],
        "events.0.at": ["2min"],
        "cords": {0.5: {"wiring.threshold": 1}},
    }
    changes = SHORT | {"events.0.fault": "open-relays", "events.0.share": 0.1}
    result = sweep_locally(vary, changes, out="typed")
    expected = [30, 0.1, False, 0.3, "given", 120.0, 0.5]
    for row in (result.rows[0], result.summary[0]):
        assert [(row[key], type(row[key])) for key in vary] == [(value, type(value)) for value in expected]
    frame = pd.DataFrame(result.rows)
    assert [frame[key].dtype.kind for key in ("wiring.a_units", "machine.feedback", "coverage")] == ["i", "b", "f"]
    table = pd.read_csv("typed/results.csv")
    assert list(table) == list(frame)
    assert table["timing.exposure"][0] == "0.3s"
    assert table["test_qualifier"][0] == "distorted copies of training slides"


def test_sweep_summarizes_and_plots_numeric_measures():
    measures = {"inverse": lambda result: 1 / (result.scenario.seed - 1), "name": lambda result: "text"}
    result = sweep_locally({}, SHORT | {"sweep.measure": "inverse"}, seeds=3, measures=measures)
    assert result.rows[0]["error"] == "ZeroDivisionError: division by zero, in the measure 'inverse'"
    assert [(row["measure"], row["mean"]) for row in result.summary[2:]] == [("inverse", 0.75)]
    assert mark1.figures.sweep_figure(result).axes[0].get_ylabel().startswith("inverse")


def test_sweep_rejects_unusable_functions():
    seeds = iter(range(9))
    with pytest.raises(mark1.InputError, match="two different boards for seed 1"):
        sweep_locally({}, {"wiring.board": lambda seed: draw_board(next(seeds))})
    with pytest.raises(mark1.InputError, match="column 'accuracy' already"):
        sweep_locally(measures={"accuracy": len})
    lock = threading.Lock()
    with pytest.raises(mark1.InputError, match="a measure cannot be sent to a worker"):
        sweep_locally(measures={"locked": lambda result: lock.locked()}, workers=2)


def test_sweep_resumes_only_with_unchanged_objects(slides):
    def run_sweep(last_seed=2, fixed_seed=1, step=0.1, scale=1, train=slides):
        boards = {"fixed": draw_board(fixed_seed), "drawn": lambda seed: draw_board(last_seed if seed == 2 else seed)}
        measures = {"scaled": lambda result: scale * mark1.score(result.machine, slides).accuracy}
        changes = SHORT | {"stimuli.train": train}
        return sweep_locally({"wiring.board": boards}, changes, rule=make_rule(step), measures=measures, out="out")

    first, second = run_sweep(), run_sweep()
    assert (first.resumed, second.resumed, second.rows) == (0, 4, first.rows)
    for change in ({"last_seed": 5}, {"fixed_seed": 5}, {"step": 0.2}, {"scale": 2}, {"train": slides[1:]}):
        with pytest.raises(mark1.InputError, match=r"changed .*since this sweep began"):
            run_sweep(**change)


def test_sweep_repeats_rows_when_file_of_measure_changes():
    for text in ("old", "new"):
        Path("note.txt").write_text(text)
        result = sweep_locally({}, SHORT, measures={"note": lambda result: Path("note.txt").read_text()}, out="out")
        assert [row["note"] for row in result.rows] == [text, text]


def test_compute_function_digest_follows_helpers_and_ignores_process():
    source = """
class Scale:
    factor = 2
    def apply(self, value): return self.factor * value
names, scale = {"a", "b", "c", "d"}, Scale()
def count(depth): return count(depth - 1) if depth else len(names)
def measure(result): return [scale.apply(count(1)) for _ in "x" if result in {"p", "q", "r"}]
"""

    def compute_digest(text):
        namespace = {"__name__": "__main__"}
        exec(text, namespace)
        return compute_function_digest(namespace["measure"])

    script = f"from mark1.sweeps.function_digests import *\n{source}\nprint(compute_function_digest(measure))"
    environment = os.environ | {"PYTHONHASHSEED": "random"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == compute_digest(source)
    for old, new in (("factor = 2", "factor = 3"), ("* value", "+ value"), ('"d"', '"e"'), ("depth - 1", "0")):
        assert compute_digest(source.replace(old, new)) != compute_digest(source)
