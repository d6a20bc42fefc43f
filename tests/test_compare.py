"""mark1 compare, and the methods that it compares: the multilayer perceptron, single neurons and Bayes."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import expit, logit

import mark1
from mark1.textbook import Consultation, Examples, read_examples, split_examples, train_mlp, train_neuron
from mark1.textbook.baselines import NaiveBayes, NeuronLayer

SMALL_MLP = ("--hidden", 16, "--mlp-epochs", 30)


@pytest.mark.parametrize("form", [(), ("--discrete",)])
@pytest.mark.parametrize("task", ["xor", "parity"])
def test_mlp_command_solves_nonlinear_task(cli, task, form):
    assert cli("mlp", task, *form, "--json").json["train"]["accuracy"] == 1


def test_mlp_command_learns_unscaled_inputs_and_named_classes(cli):
    Path("a.csv").write_text("mass;size;kind\n9000;0,1;ant\n9100;0,2;bee\n9200;0,1;cow\n9010;0,1;Ant\n")
    Path("b.csv").write_text("mass,size,kind\n9100,0.2,BEE\n9200,0.1,ant\n")
    summary = cli("mlp", "a.csv", "--test", "b.csv", "--hidden", "6,5", "--figure", "a.png", "--json").json
    assert (summary["sizes"], summary["classes"], summary["weights"]) == ([2, 6, 5, 3], ["ant", "bee", "cow"], 71)
    assert (summary["train"]["accuracy"], summary["test"]["accuracy"]) == (1, 0.5)


def test_mlp_command_refuses_invalid_arguments(cli):
    Path("a.csv").write_text("mass,kind\n9000,ant\n9100,bee\n")
    cli("mlp", "a.csv", "--discrete").assert_rejected("a.csv", "0 and 1")
    cli("mlp", "--board", "a.graphml").assert_rejected("--discrete")
    cli("mlp", "leters").assert_rejected("did you mean 'letters'")
    cli("mlp", "--hidden", "many").assert_rejected("--hidden")


@pytest.mark.parametrize(("name", "value"), [("seed", 2), ("rate", 0.1), ("batch", 2), ("epochs", 9)])
def test_mlp_command_option_matches_train_mlp(cli, name, value):
    default_loss = train_mlp("xor", epochs=5).losses[-1]
    expected_loss = train_mlp("xor", **{"epochs": 5, name: value}).losses[-1]
    assert cli("mlp", "--epochs", 5, f"--{name}", value, "--json").json["loss"] == expected_loss != default_loss


def test_mlp_command_selects_input_of_built_in_task(cli):
    summary = cli("mlp", "--epochs", 5, "--input", "x1", "--json").json
    assert (summary["sizes"], summary["train"]["accuracy"]) == ([1, 16, 1], 0.5)  # one input says nothing about XOR


def test_discrete_mlp_converts_to_equivalent_board(cli, alphabet):
    network = train_mlp(alphabet, hidden=[24, 8], discrete=True, cords=6, epochs=40)
    relays = mark1.Machine(network.board(), preset="ideal").activity(alphabet)
    assert (relays == np.hstack(network.net.activities(alphabet.pictures.reshape(26, -1))[:-1])).all()
    assert cli("mlp", "e-vs-x", "--discrete", "--hidden", 32, "--epochs", 5, "--board", "b.graphml").code == 0
    assert mark1.run("e-vs-x", {"wiring.board": "b.graphml"}).machine.board.a_units == 32


def test_neuron_layer_matches_train_neuron(alphabet, monkeypatch):
    monkeypatch.setattr("mark1.textbook.baselines.fill_permutation", lambda _, __, order: np.copyto(order, range(26)))
    start, end = (NeuronLayer(alphabet, epochs, 1).weights[4] / 100 for epochs in (0, 3))
    neuron = train_neuron(alphabet.pictures.reshape(26, -1), alphabet.targets == 4, weights=start, epochs=3)
    assert list(map(float, neuron.weights)) == end.tolist() != start.tolist()


def test_counted_bayes_matches_consultation(alphabet):
    machine = mark1.Machine(mark1.random_board(a_units=60))
    slides = mark1.distort(alphabet, copies=3, noise=0.05)
    classifier = NaiveBayes(machine, slides)
    relays = machine.activity(slides)
    names = [str(unit) for unit in range(60)]
    assert classifier.if_true[:, 0] == pytest.approx((relays[slides.targets == 0].sum(axis=0) + 1) / 5)
    assert classifier.if_false[:, 0] == pytest.approx((relays[slides.targets != 0].sum(axis=0) + 1) / 77)
    pairs = np.stack([classifier.if_true.T, classifier.if_false.T], axis=-1).tolist()
    hypotheses = [
        {"name": label, "prior": prior, "symptoms": dict(zip(names, class_pairs, strict=True))}
        for label, prior, class_pairs in zip(slides.classes, classifier.priors, pairs, strict=True)
    ]
    expected = []
    for closed in relays[::4]:
        consultation = Consultation({"symptom": [{"name": name} for name in names], "hypothesis": hypotheses})
        for relay in closed:
            consultation.answer("yes" if relay else "no")
        accepted = [index for index, verdict in enumerate(consultation.verdicts.values()) if verdict == "accepted"]
        expected.append(accepted[0] if len(accepted) == 1 else -1)
    assert classifier.classify_slides(slides).choices[::4].tolist() == expected
    assert min(expected) == -1 < max(expected)


@pytest.mark.parametrize("code", ["fitted", '{X="0", E="1"}'])
def test_compare_command_scores_machine_as_run_does(cli, code):
    changes = "--set", "stimuli.fresh=false", "--set", f"training.code={code}"
    rows = cli("compare", "e-vs-x", *SMALL_MLP, *changes, "--figure", "c.png", "--json").json
    run = cli("run", "e-vs-x", *changes, "--no-report", "--json").json
    assert [row["method"] for row in rows] == ["Mark I", "single neurons", "multilayer perceptron", "Bayes"]
    assert rows[0]["right"] == rows[0]["best_guess"] == run["test"]["accuracy"]
    # Bayes has two likelihoods for each of 240 A-units and 2 classes, and 2 priors.
    assert [row["weights"] for row in rows] == [run["potentiometers"], 2 * 401, 401 * 16 + 17, 2 * 240 * 2 + 2]
    for row in rows:
        assert row["count"] == 1000
        assert row["right"] + row["wrong"] + row["undecided"] == pytest.approx(1)
        assert row["best_guess"] >= row["right"] > 0.5
    assert Path("c.png").exists()


def compute_fractions(accepted, strengths, targets):
    """Return right, wrong, undecided and best guess from (slides, classes) arrays. A tie is never right."""
    is_target = np.eye(strengths.shape[1], dtype=bool)[targets]
    right = (accepted == is_target).all(axis=1)
    undecided = accepted.sum(axis=1) != 1
    best_guess = (mark_strongest(strengths) == is_target).all(axis=1)
    return right.mean(), (~right & ~undecided).mean(), undecided.mean(), best_guess.mean()


def mark_strongest(strengths):
    return strengths == strengths.max(axis=1, keepdims=True)


def classify_by_naive_bayes(machine, slides):
    """Return the accepted classes and the log-odds of each test slide, from counts with one added to each."""
    train_relays, test_relays = machine.activity(slides.train), machine.activity(slides.test)
    accepted, log_odds = [], []
    for target in range(len(slides.train.classes)):
        is_member = slides.train.targets == target
        if_true = (train_relays[is_member].sum(axis=0) + 1) / (is_member.sum() + 2)
        if_false = (train_relays[~is_member].sum(axis=0) + 1) / ((~is_member).sum() + 2)
        prior = logit((is_member.sum() + 1) / (len(is_member) + len(slides.train.classes)))
        if_closed, if_open = np.log(if_true / if_false), np.log((1 - if_true) / (1 - if_false))
        posterior = prior + np.where(test_relays, if_closed, if_open).sum(axis=1)
        highest = prior + np.maximum(if_closed, if_open).sum()
        accepted.append(expit(posterior) > 0.8 * expit(highest))
        log_odds.append(posterior)
    return np.transpose(accepted), np.transpose(log_odds)


def test_compare_matches_independent_scores():
    changes = {"stimuli.fresh": False, "stimuli.copies": 30, "stimuli.test_copies": 30, "training.epochs": 3}
    rows = mark1.compare("shapes", changes, seed=2, hidden=16, mlp_epochs=30).rows
    machine, neurons, mlp, bayes = ((row.right, row.wrong, row.undecided, row.best_guess) for row in rows)
    result = mark1.run("shapes", changes, seed=2)
    slides = result.slides
    targets = slides.test.targets

    assert machine[0] == machine[3] == result.test.accuracy

    weights = NeuronLayer(slides.train, 3, 2).weights
    sums = weights[:, 0] + slides.test.pictures.reshape(len(targets), -1) @ weights[:, 1:].T
    assert neurons == compute_fractions(sums > 0, sums, targets)

    accuracy = train_mlp(slides.train, hidden=16, epochs=30, seed=2).accuracy(slides.test)
    assert mlp == pytest.approx((accuracy, 1 - accuracy, 0, accuracy))

    assert bayes == compute_fractions(*classify_by_naive_bayes(result.machine, slides), targets)
    assert min(*neurons, *bayes) > 0  # every outcome occurs, so no two fractions can be confused


def test_compare_notes_that_fresh_distortions_are_drawn_once(cli):
    process = cli("compare", "e-vs-x", *SMALL_MLP, "--set", "stimuli.fresh=true")
    assert "undecided" in process.out
    assert "drawn once" in process.out


def write_ring_table(path, row_count=120):
    """Write points on two very different scales, classed by their distance from the centre."""
    points = np.random.default_rng(0).normal(size=(row_count, 2))
    labels = np.where(np.hypot(*points.T) < 1.1, "inner", "outer")
    rows = [f"{1000 * x:.0f},{y / 100:.5f},{label}" for (x, y), label in zip(points, labels, strict=True)]
    Path(path).write_text("\n".join(["width,height,class", *rows]))


def test_compare_and_mlp_score_same_held_out_rows(cli):
    write_ring_table("ring.csv")
    options = "--seed", 3, "--holdout", 0.25, "--json"
    machine, neurons, mlp, _ = cli("compare", "ring.csv", *options).json
    summary = cli("mlp", "ring.csv", *options).json
    training, test = split_examples("ring.csv", 0.25, seed=3)
    accuracy = train_mlp(training, seed=3).accuracy(test)
    assert summary["test"] == {"count": 30, "accuracy": accuracy} == {"count": mlp["count"], "accuracy": mlp["right"]}
    assert summary["train"]["count"] == 90
    assert min(machine["right"], accuracy) > 0.8 > neurons["best_guess"]
    assert "test" not in cli("mlp", "ring.csv", "--holdout", 0, "--epochs", 1, "--json").json


def test_compare_fits_nothing_to_test_rows():
    write_ring_table("ring.csv")
    training, test = split_examples("ring.csv")
    outliers = Examples([[10**9, 10**9]] * 100, ["unknown"] * 100, test.inputs, test.output)
    extended = Examples(test.points + outliers.points, test.labels + outliers.labels, test.inputs, test.output)
    plain, shifted = (mark1.compare(training, test=rows, mlp_epochs=20) for rows in (test, extended))
    assert [row.right * plain.test for row in plain.rows] == pytest.approx(
        [row.right * shifted.test for row in shifted.rows]
    )
    assert "class 'unknown'" in shifted.notes[0]


def test_split_examples_keeps_duplicate_rows_together():
    rows = [f"{spelling},{label}" for x in range(20) for spelling, label in ((x, x % 2), (f"{x}.0", x % 3))]
    Path("a.csv").write_text("\n".join(["x,class", *rows]))
    training, test = split_examples("a.csv")
    assert (len(training.points), len(test.points)) == (32, 8)
    assert {x for (x,) in training.points}.isdisjoint(x for (x,) in test.points)
    assert training.classes == read_examples("a.csv")[0].classes


@pytest.mark.parametrize("command", ["compare parity --mlp-epochs 1", "mlp xor --epochs 1", "mlp lecture --epochs 1"])
def test_command_notes_that_tiny_table_stays_whole(cli, command):
    assert "No rows are held out" in cli(*command.split()).out


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("compare xor --set stimuli.shift=1", "does not apply to a table"),
        ("compare bars --holdout 0.5", "apply to a table"),
        ("compare xor --test xor --holdout 0.5", "omit one"),
        ("mlp xor --holdout 20", "holdout: should be less than 1"),
    ],
)
def test_command_rejects_table_option_that_cannot_apply(cli, command, message):
    cli(*command.split()).assert_rejected(message)


def test_counted_bayes_reads_moving_slides():
    slides = mark1.Slides(np.random.default_rng(0).random((12, 3, 4, 4)) < 0.5, np.arange(12) % 2)
    board = mark1.random_board(rows=4, columns=4, a_units=5, excitatory=2, inhibitory=1, threshold=1)
    board.add_edge("S1", "A0", sign=1, delay="100ms")
    machine = mark1.Machine(board, preset="ideal")
    expected = (machine.activity(slides)[::2].sum(axis=0) + 1) / 8
    assert NaiveBayes(machine, slides).if_true[:, 0] == pytest.approx(expected)


@pytest.mark.parametrize("task", ["and", "xor"])
def test_compare_machine_learns_truth_table(task):
    machine, neurons, *_ = mark1.compare(task, mlp_epochs=1).rows
    assert (machine.right, neurons.right == 1) == (1, task == "and")


def test_mlp_command_notes_class_column_of_measurements(cli):
    Path("a.csv").write_text("x,height\n" + "".join(f"{row},{row // 2 * 1.5 + row % 3}\n" for row in range(20)))
    assert "classes in 20 rows" in cli("mlp", "a.csv", "--input", "x", "--epochs", 1).err
