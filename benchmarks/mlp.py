"""CPU time to 97.5% on MNIST with 512 hidden units: mark1's MLP against scikit-learn's MLPClassifier.

python benchmarks/mlp.py DATA [--tune]

DATA contains MNIST's four IDX files, directly or in mnist/. --tune tries settings on the last 10,000 training
digits, and never opens the test set. Both networks get float32 pixels and one thread, and scoring is not timed.
"""

import argparse
import time
from pathlib import Path

import numpy as np
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from mark1.io.pictures.idx import read_idx
from mark1.textbook import MLP

TARGET_ACCURACY = 0.975
HIDDEN_UNITS = 512
MAX_EPOCHS = 12
MARK1_SETTINGS = {"epochs": 3, "rate": 0.01, "batch": 128}
SKLEARN_SETTINGS = {"defaults": {}, "tuned": {"learning_rate_init": 0.003}}
MARK1_GRID = [{"epochs": epochs, "rate": rate, "batch": 128} for epochs in (2, 3) for rate in (0.01, 0.02, 0.04)]
SKLEARN_GRID = [{"learning_rate_init": rate} for rate in (0.001, 0.003, 0.006)]


def load_split(directory, prefix):
    images, labels = read_idx(next(directory.rglob(f"{prefix}-images*")))
    return images.reshape(len(images), -1) / np.float32(255), labels.astype(np.int64)


def train_mark1(train, test, seed, settings):
    """The epochs, CPU seconds and accuracy. The rate decays over a fixed length, so only the end is scored."""
    start_time = time.process_time()
    network = MLP([784, HIDDEN_UNITS, 10], seed=seed)
    network.fit(*train, **settings)
    seconds = time.process_time() - start_time
    return settings["epochs"], seconds, (network.predict(test[0]) == test[1]).mean()


def train_mark1_to_target(train, test, seed, settings):
    """The shortest training run that reaches the target, which is the advantage that `train_sklearn` has."""
    for epochs in range(1, MAX_EPOCHS + 1):
        _, seconds, score = train_mark1(train, test, seed, settings | {"epochs": epochs})
        if score >= TARGET_ACCURACY:
            break
    return epochs, seconds, score


def train_sklearn(train, test, seed, settings):
    """Stopped at the first epoch that reaches the target, which favours it."""
    network = MLPClassifier((HIDDEN_UNITS,), random_state=np.random.RandomState(seed), **settings)
    seconds = 0
    for epoch in range(1, MAX_EPOCHS + 1):
        start_time = time.process_time()
        network.partial_fit(*train, classes=range(10))
        seconds += time.process_time() - start_time
        if (score := network.score(*test)) >= TARGET_ACCURACY:
            return epoch, seconds, score
    return MAX_EPOCHS, seconds, score


def print_result(name, seed, epochs, seconds, score):
    print(f"{name:60} seed {seed}  {epochs:2} epochs  {seconds:5.1f} s  {score:.2%}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tune", action="store_true")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    train = load_split(options.data, "train")
    MLP([2, 2, 1]).fit([[0, 1]], [1], epochs=1)  # loads the kernels
    if options.tune:
        validation = [array[-10_000:] for array in train]
        train = [array[:-10_000] for array in train]
        for name, train_network, grid in (
            ("mark1", train_mark1, MARK1_GRID),
            ("scikit-learn", train_sklearn, SKLEARN_GRID),
        ):
            for settings in grid:
                print_result(f"{name} {settings}", 0, *train_network(train, validation, 0, settings))
        return
    test = load_split(options.data, "t10k")
    for seed in range(1, options.seeds + 1):
        print_result("mark1", seed, *train_mark1(train, test, seed, MARK1_SETTINGS))
        print_result("mark1, shortest run", seed, *train_mark1_to_target(train, test, seed, MARK1_SETTINGS))
        for name, settings in SKLEARN_SETTINGS.items():
            print_result(f"scikit-learn, {name}", seed, *train_sklearn(train, test, seed, settings))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
