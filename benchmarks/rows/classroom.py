"""The neuron, the multilayer perceptron, Bayes' rule and the scikit-learn adapter."""

from functools import cache

import numpy as np
from sklearn.datasets import make_classification

import inputs
import mark1
from mark1.sklearn import AssociationTransformer, Mark1Classifier
from mark1.textbook import diagnose, train_mlp, train_neuron
from peers import bayes as plain_bayes
from peers import loops, nets, perceptrons
from timing import Job, make_unique_path, register_row, run_mark1, run_peer_script

EPOCHS = 20
HIDDEN_UNITS = 128
NEURON_PEERS = loops.train_neuron, perceptrons.train_neuron


@cache
def get_csv_dataset(count):
    """A CSV file of five inputs and a linearly separable class, and a function that scores weights on it."""
    file = make_unique_path(".csv")
    points = np.random.default_rng(count).normal(size=(count, 5)).round(3)
    classes = points @ [2, -1, 0.5, 3, -2] > 0.7
    np.savetxt(file, np.column_stack([points, classes]), "%g", ",")

    def score_weights(weights):
        predicted = points @ np.array(weights[1:], float) > -float(weights[0])
        return inputs.compute_accuracy(predicted, classes)

    return file, score_weights


@register_row(
    "neuron", f"train a neuron on a CSV file, {EPOCHS} epochs", "{} points", 20, 10_000, peer="NumPy or `Perceptron`"
)
def build_neuron_jobs(count):
    file, score_weights = get_csv_dataset(count)
    peers = (Job(lambda peer=peer: peer(file, EPOCHS), score_weights) for peer in NEURON_PEERS)
    return [Job(lambda: train_neuron(file, weights=[0] * 6, epochs=EPOCHS).weights, score_weights), *peers]


@register_row("neuron-command", "`mark1 neuron`", "{} points", 20, 10_000, peer="NumPy", rounds=2)
def build_neuron_command_jobs(count):
    file, score_weights = get_csv_dataset(count)
    arguments = "neuron", file, "--weights", "0,0,0,0,0,0", "--epochs", EPOCHS, "--json"
    return [
        Job(lambda: run_mark1(*arguments)["weights"], score_weights),
        Job(lambda: run_peer_script(loops.train_neuron, file, EPOCHS), score_weights),
    ]


@register_row(
    "mlp",
    f"train a 400-{HIDDEN_UNITS}-24 network, 5 epochs",
    "{} slides",
    576,
    14_400,
    peer="`MLPClassifier`",
    rounds=2,
)
def build_mlp_jobs(count):
    letters = inputs.get_greek_slides()
    slides = mark1.distort(letters, copies=count // len(letters), shift=1, noise=0.02, seed=0)
    test = mark1.distort(letters, copies=10, shift=1, noise=0.02, seed=1)
    cells = slides.pictures.reshape(len(slides), -1)
    test_cells = test.pictures.reshape(len(test), -1)

    def score_peer(network):
        return network.score(test_cells, test.targets)

    return [
        Job(lambda: train_mlp(slides, hidden=HIDDEN_UNITS, epochs=5), lambda network: network.accuracy(test)),
        Job(lambda: nets.train_network(cells, slides.targets, HIDDEN_UNITS, 5), score_peer),
    ]


@register_row("mlp-command", "`mark1 mlp` on a CSV file", "{} points", 200, 10_000, peer="`MLPClassifier`", rounds=1)
def build_mlp_command_jobs(count):
    file, _ = get_csv_dataset(count)
    arguments = "mlp", file, "--hidden", HIDDEN_UNITS, "--epochs", EPOCHS, "--json"
    return [
        Job(lambda: run_mark1(*arguments), lambda result: result["train"]["accuracy"]),
        Job(lambda: run_peer_script(nets.train_file, file, HIDDEN_UNITS, EPOCHS), float),
    ]


@cache
def get_knowledge_base(count):
    """A file of `count` symptoms and as many hypotheses, and an answer for each symptom."""
    file = make_unique_path(".toml")
    random = np.random.default_rng(count)
    parts = [f'[[symptom]]\nname = "s{number}"\nquestion = "Is it so?"' for number in range(count)]
    for number, pairs in enumerate(random.uniform(0.3, 0.7, (count, count, 2)).round(2).tolist()):
        symptoms = ", ".join(f"s{symptom_index} = {pair}" for symptom_index, pair in enumerate(pairs))
        parts.append(f'[[hypothesis]]\nname = "h{number}"\nprior = 0.1\nsymptoms = {{ {symptoms} }}')
    file.write_text("\n".join(parts))
    return file, random.integers(-5, 6, count).tolist()


def describe_mean_probability(probabilities):
    return f"mean {np.mean(list(probabilities)):.6f}"


@register_row("bayes", "diagnose from a file", "{} symptoms and hypotheses", 5, 150, peer="plain Python")
def build_bayes_jobs(count):
    file, answers = get_knowledge_base(count)
    return [
        Job(lambda: diagnose(file, answers).probabilities.values(), describe_mean_probability),
        Job(lambda: plain_bayes.compute_posteriors(file, answers), describe_mean_probability),
    ]


@register_row("bayes-command", "`mark1 bayes`", "{} symptoms and hypotheses", 5, 150, peer="plain Python", rounds=2)
def build_bayes_command_jobs(count):
    file, answers = get_knowledge_base(count)
    arguments = "bayes", file, "--answers", ",".join(map(str, answers)), "--json"
    return [
        Job(lambda: run_mark1(*arguments), lambda rows: describe_mean_probability(row["probability"] for row in rows)),
        Job(lambda: run_peer_script(plain_bayes.compute_posteriors, file, answers), describe_mean_probability),
    ]


def generate_dataset(count):
    """`count` rows of 20 features with their classes, and 1,000 more to test on."""
    points, classes = make_classification(count + 1000, n_informative=10, n_classes=5, class_sep=1.5, random_state=3)
    return points[:count], classes[:count], points[count:], classes[count:]


@register_row(
    "classifier", "`Mark1Classifier`: fit and predict", "{} rows", 200, 10_000, peer="NumPy and `Perceptron`", rounds=2
)
def build_classifier_jobs(count):
    train_points, classes, test_points, expected = generate_dataset(count)

    def score_predictions(predicted):
        return inputs.compute_accuracy(predicted, expected)

    return [
        Job(lambda: Mark1Classifier().fit(train_points, classes).predict(test_points), score_predictions),
        Job(lambda: perceptrons.classify_points(train_points, classes, test_points), score_predictions),
    ]


@register_row("transformer", "`AssociationTransformer`: fit and transform", "{} rows", 200, 10_000, peer="NumPy")
def build_transformer_jobs(count):
    train_points, *_ = generate_dataset(count)

    def describe_activity(relays):
        return f"{relays.mean():.0%} closed"

    return [
        Job(lambda: AssociationTransformer().fit_transform(train_points), describe_activity),
        Job(lambda: perceptrons.compute_features(train_points, train_points)[0], describe_activity),
    ]
