"""One board, code and set of slides, on which mark1 and its peers train and read."""

from functools import cache, partial

import numpy as np

import mark1
from inputs import compute_accuracy
from peers import matrices
from timing import Job

SLIDE_COUNT = 60_000


class Workload:
    """Every job starts from a NumPy array and a given code, and its time includes the A-layer."""

    mnist_directory = None  # if set, the slides are MNIST's digits instead of letters

    def __init__(self):
        self.graph = mark1.random_board(seed=7)
        if self.mnist_directory:
            slides = mark1.images(self.mnist_directory / "train-images-idx3-ubyte.gz")
            self.test = mark1.images(self.mnist_directory / "t10k-images-idx3-ubyte.gz", like=slides)
        else:
            slides = mark1.distort(mark1.letters(), copies=105, shift=1, noise=0.02, seed=7)[:SLIDE_COUNT]
            self.test = mark1.distort(mark1.letters(), copies=10, shift=1, noise=0.02, seed=8)
        self.trained = mark1.Machine(self.graph)
        mark1.train(self.trained, slides)
        self.pictures = slides.pictures.reshape(SLIDE_COUNT, -1)
        self.targets = slides.targets
        self.board = matrices.convert_graph(self.graph)
        self.code_matrix = matrices.build_code_matrix(self.trained.code.lamps)

    def score_weights(self, weights):
        pictures = self.test.pictures.reshape(len(self.test), -1)
        predicted = matrices.recognise_slides(self.board, weights, self.code_matrix, pictures)
        return compute_accuracy(predicted, self.test.targets)

    def build_training_job(self, slide_count, epochs, probes=(), imperfections=None, **options):
        pictures = self.pictures[:slide_count].reshape(-1, 20, 20)
        targets = self.targets[:slide_count]
        code = dict(enumerate(self.trained.code.to_strings().values()))

        def create_machine():
            return (mark1.Machine(self.graph, **(imperfections or {})),)

        def train_machine(machine):
            for signal in probes:
                machine.probe(signal, keep=10**9)
            result = mark1.train(machine, mark1.Slides(pictures, targets), epochs=epochs, code=code, **options)
            assert result.presentations == epochs * slide_count
            return machine

        def score_machine(machine):
            return compute_accuracy(machine.read(self.test.pictures).labels, self.test.targets)

        return Job(train_machine, score_machine, setup=create_machine)

    def build_peer_training_job(self, train_weights, slide_count, epochs, **options):
        pictures = self.pictures[:slide_count]
        lamps = self.trained.code.lamps[self.targets[:slide_count]]
        return Job(lambda: train_weights(self.board, pictures, lamps, epochs, **options), self.score_weights)

    def build_reading_jobs(self, slide_count, read_labels, *peers):
        """`read_labels` gets the machine and returns labels; each peer gets its arrays and returns class indices."""
        pictures = np.resize(self.pictures, (slide_count, 400))
        targets = np.resize(self.targets, slide_count)
        labels = np.array(self.trained.code.classes)[targets]
        arrays = self.board, self.trained.potentiometers.astype(np.float32), self.code_matrix
        return [
            Job(partial(read_labels, self.trained, pictures), partial(compute_accuracy, expected=labels)),
            *(Job(partial(peer, *arrays, pictures), partial(compute_accuracy, expected=targets)) for peer in peers),
        ]


get_workload = cache(Workload)
