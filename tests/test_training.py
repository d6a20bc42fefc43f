"""`train` and `score`: the bundled scenarios, stop reasons, response codes and invalid settings."""

from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import mark1
from mark1 import InputError


def test_letters_scenario_meets_accuracy_targets():
    results = [mark1.run("letters-printed", seed=seed) for seed in range(1, 6)]
    assert np.mean([result.test.accuracy for result in results]) >= 0.985
    assert np.mean([result.test.exact for result in results]) >= 0.90
    assert all(0.5 < result.unseen_faces.accuracy < result.test.accuracy for result in results)
    assert not any(result.notes for result in results)


def test_alphabet_1960_scenario_learns_all_letters():
    summary = mark1.run("alphabet-1960").summary()
    assert summary["test"] == {"count": 26, "accuracy": 1, "exact": 1}
    assert (summary["potentiometers"], summary["r_units"], summary["stop_reason"]) == (512, 5, "converged")


@pytest.mark.parametrize("name", ["shapes", "bars", "e-vs-x"])
def test_bundled_scenario_reaches_high_accuracy(name):
    assert mark1.run(name).test.accuracy > 0.95


def test_digits_large_scenario_learns_at_full_size(cli):
    for name, seed in (("train", 1), ("test", 2)):
        digits = mark1.distort(mark1.letters("digits"), rotation=5, seed=seed)
        np.savez(name, images=np.pad(digits.pictures, ((0, 0), (2, 2), (2, 2))), labels=digits.targets)
    changes = "stimuli.train=train.npz", "stimuli.test=test.npz", "training.epochs=3"
    summary = cli("run", "digits-large", *(f"--set={change}" for change in changes), "--out", "out", "--json").json
    assert (summary["potentiometers"], summary["fast_forwarded"]) == (5_120_000, 3 * len(digits))
    assert summary["test"]["accuracy"] > 0.9
    assert cli("test", "out/machine.npz", "test.npz", "--json").json["accuracy"] == summary["test"]["accuracy"]
    assert sorted(file.name for file in Path("out").iterdir()) == ["machine.npz", "report.html", "result.json"]
    assert cli("trace", "out", "--out", "trace.csv").code == 0
    assert "finished already" in cli("resume", "out", "--no-report").out


def test_train_converges_sooner_with_tolerance(board, alphabet):
    strict, lenient = (mark1.train(mark1.Machine(board), alphabet, epochs=500, tolerance=n) for n in (0, 60))
    assert strict.stop_reason == lenient.stop_reason == "converged"
    assert lenient.epochs < strict.epochs < 500


def test_train_stalls_when_no_relay_closes(alphabet):
    graph = nx.MultiDiGraph(rows=20, columns=20)
    graph.add_node("A0", threshold=1)
    machine = mark1.Machine(graph)
    result = mark1.train(machine, alphabet)
    assert (result.stop_reason, result.epochs) == ("stalled", 1)
    assert mark1.score(machine, alphabet).confusion[:, -1].sum() == 26
    assert machine.read(alphabet).labels.tolist() == [None] * 26


def test_train_stalls_at_end_stops():
    graph = nx.MultiDiGraph(rows=1, columns=2)
    graph.add_nodes_from(["A0", "A1"], threshold=1)
    graph.add_edges_from([("S0", "A0"), ("S1", "A1")], sign=1)
    machine = mark1.Machine(graph, r_units=1, end_stop=0.1)
    result = mark1.train(machine, mark1.Slides([[[1, 0]], [[0, 1]]], "ab"), code="binary")
    assert (result.stop_reason, result.epochs) == ("stalled", 3)
    assert machine.potentiometers.tolist() == [[-0.1], [0.1]]


def test_train_converges_only_after_scheduled_event(board, alphabet):
    machine = mark1.Machine(board)
    machine.at("2h", lambda machine: setattr(machine, "potentiometers", 0))
    result = mark1.train(machine, alphabet, epochs=1000)
    assert result.stop_reason == "converged"
    assert machine.seconds > 7200
    assert mark1.score(machine, alphabet).exact == 1


def test_train_with_fresh_slides_runs_to_epoch_limit(board, alphabet):
    result = mark1.train(mark1.Machine(board), alphabet[:2], epochs=200, fresh={"noise": 0.001})
    assert (result.stop_reason, result.epochs) == ("epoch_limit", 200)
    assert result.corrections < 50


def test_train_shuffles_each_epoch_without_repeats(board, alphabet):
    machine = mark1.Machine(board)
    cells = machine.probe("cells")
    mark1.train(machine, alphabet, epochs=2)
    first, second = machine.read(cells.values[1::2]).meters.reshape(2, 26, -1).tolist()
    assert first != second
    assert sorted(first) == sorted(second) == sorted(machine.read(alphabet).meters.tolist())


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("one-lamp", ["1000", "0100", "0010"]),
        ("binary", ["0000", "1000", "0100"]),
        ({"C": "11", "A": "01", "B": "10"}, ["0100", "1000", "1100"]),
    ],
)
def test_train_makes_lamps_match_code(board, alphabet, code, words):
    machine = mark1.Machine(board, r_units=4)
    mark1.train(machine, alphabet[:3], code=code, epochs=50)
    assert machine.read(alphabet[:3]).lamps.tolist() == [[bit == "1" for bit in word] for word in words]


def test_fitted_code_scores_higher_than_binary():
    fitted, binary = (mark1.run("letters-printed", {"training.code": code}).test for code in ("fitted", "binary"))
    assert fitted.exact > binary.exact + 0.03


@pytest.mark.parametrize(("classes", "r_units"), [(2, 1), (3, 8), (16, 4), (26, 5), (5, 20)])
def test_fitted_code_has_distinct_words_and_no_constant_lamp(board, alphabet, classes, r_units):
    machine = mark1.Machine(board, r_units=r_units, preset="1960")
    mark1.train(machine, alphabet[:classes], epochs=0)
    assert len(set(machine.code.to_strings().values())) == classes
    assert (machine.code.lamps.any(axis=0) & ~machine.code.lamps.all(axis=0)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"code": "one-lamp"}, "takes 3 lamps"),
        ({"code": {"A": "01", "B": "01", "C": "11"}}, "share the word"),
        ({"code": {"A": "01", "B": "10"}}, "no word for 'C'"),
        ({"code": {"A": "01", "B": "10", "C": "2"}}, "0s and 1s"),
        ({"epoch": 3}, "did you mean 'epochs'"),
        ({"code": {"A": 10}}, "must be text in quotes.* got 10"),
        ({"mode": "proportional", "margin": 0}, "margin must be above 0"),
        ({"proportion": 0.5}, 'needs mode = "proportional", got "error"'),
        ({"start_spread": 2}, "needs training.start"),
        ({"start": "random", "start_spread": 20}, "end stops"),
    ],
)
def test_train_rejects_invalid_settings(board, alphabet, settings, message):
    with pytest.raises(InputError, match=message):
        mark1.train(mark1.Machine(board, r_units=2), alphabet[:3], **settings)


def test_random_start_stays_within_start_spread(board, alphabet):
    machine = mark1.Machine(board, preset="1960")
    mark1.train(machine, alphabet, epochs=0, start="random", start_spread=2)
    assert 1.9 < abs(machine.potentiometers).max() <= 2
    assert np.count_nonzero(machine.potentiometers) == 512


def test_score_rejects_unknown_class(board, alphabet):
    machine = mark1.Machine(board)
    mark1.train(machine, alphabet[:3])
    with pytest.raises(InputError, match="never trained on 'D'"):
        mark1.score(machine, alphabet[:4])
