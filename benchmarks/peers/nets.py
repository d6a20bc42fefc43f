"""scikit-learn's multilayer perceptron, with the batch size and initial learning rate of mark1's."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier


def train_network(points, classes, hidden, epochs):
    network = MLPClassifier((hidden,), batch_size=128, learning_rate_init=0.01, max_iter=epochs, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return network.fit(points.astype(np.float32), classes)


def train_file(file, hidden, epochs):
    """The accuracy on a CSV file whose last column is the class."""
    table = np.loadtxt(file, delimiter=",")
    points, classes = table[:, :-1], table[:, -1]
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    return train_network(points, classes, hidden, epochs).score(points, classes)
