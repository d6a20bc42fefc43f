"""A multilayer perceptron as a classifier of examples or slides, with named classes and scaled inputs."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from mark1._numba.bits import pack_bits
from mark1._utils.arrays import as_array
from mark1._utils.config import Config, Seed
from mark1._utils.errors import InputError, format_list
from mark1._utils.files import AnyPath
from mark1._utils.progress import ProgressCallback
from mark1._utils.typing import Array
from mark1.machine.slide_record import SlideRecord
from mark1.mlp.network import MLP as MLP
from mark1.stimuli.slides import Slides, hash_cells, normalize_label
from mark1.textbook.examples import Examples, ExampleSource, load_examples
from mark1.textbook.labels import find_class
from mark1.textbook.splitting import measure_row_overlap
from mark1.training.fitted import build_fitting_attributes
from mark1.training.overlap import Overlap, measure_overlap

if TYPE_CHECKING:
    import networkx as nx

_MAX_CELLS = 2**30  # of slides, unpacked to a byte each
_MAX_STEPS = 10**7
_MAX_BATCH_ACTIVITIES = 2**27
# The default number of epochs satisfies both minimums.
_MIN_DEFAULT_STEPS = 1000
_MIN_DEFAULT_EPOCHS = 5


class _MLPConfig(Config):
    hidden: list[int]
    epochs: int | None = Field(ge=1)
    batch: int = Field(ge=1)
    rate: float = Field(gt=0, le=1)
    cords: int | None = Field(ge=1)
    seed: Seed


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """A trained `MLP` with the names of its classes, as `train_mlp` returns it.

    Attributes
    ----------
    net : MLP
        The underlying net. It has one output for two classes, and otherwise one for each class.
    examples : Examples or Slides
        The training set.
    classes : list
        The class names, in the order of the outputs.
    input_offset, input_scale : ndarray, shape (inputs,)
        The net receives `(input - input_offset) / input_scale`.
    epochs : int
        The number of epochs run.
    losses : ndarray, shape (steps,)
        The mean loss of each batch.
    weights : int
        The number of weights, including a bias or threshold for each unit. A discrete synapse of 0 is not counted.

    Examples
    --------
    >>> from mark1.textbook import train_mlp
    >>> network = train_mlp("xor", hidden=8, epochs=10)
    >>> network.net.sizes, network.classes, network.weights
    ((2, 8, 1), ['0', '1'], 33)
    """

    net: MLP
    examples: Examples | Slides
    classes: list[Any]
    input_offset: Array
    input_scale: Array
    epochs: int
    losses: Array

    @property
    def weights(self) -> int:
        count_weights = np.count_nonzero if self.net.discrete else np.size
        unit_count = sum(self.net.sizes[1:])
        return sum(int(count_weights(layer.weights)) for layer in self.net.layers) + unit_count

    def predict(self, points: ArrayLike | Examples | Slides) -> list[Any]:
        """Classify points or slides.

        Parameters
        ----------
        points : array_like of shape (points, inputs), Examples or Slides
            Unscaled inputs, like those of the training set.

        Returns
        -------
        list
            An element of `classes` for each point or slide.

        Raises
        ------
        InputError
            If `points` has the wrong shape or values.

        Examples
        --------
        >>> from mark1.textbook import train_mlp
        >>> train_mlp("xor", hidden=8).predict([[0, 1], [1, 1]])
        ['1', '0']
        """
        return [self.classes[index] for index in self.net.predict(self.prepare_inputs(points))]

    def prepare_inputs(self, points: ArrayLike | Examples | Slides) -> Array:
        """Return the (n, inputs) values that `net` receives."""
        inputs = get_inputs(points)
        input_count = self.net.sizes[0]
        if inputs.ndim != 2 or inputs.shape[1] != input_count:
            raise InputError(f"points must have the shape (points, {input_count}), got {inputs.shape}")
        return _standardize_inputs(inputs, self.input_offset, self.input_scale)

    def accuracy(self, examples: AnyPath | Examples | Slides | None = None) -> float:
        """Score the network.

        Parameters
        ----------
        examples : str, Path, Examples or Slides, optional
            By default, the training set.

        Returns
        -------
        float
            The fraction classified correctly.

        Examples
        --------
        >>> from mark1.textbook import train_mlp
        >>> train_mlp("xor", hidden=8).accuracy()
        1.0
        """
        if examples is None:
            examples = self.examples
        if isinstance(examples, Slides):  # the labels of slides are case-sensitive
            names = {normalize_label(name): str(name) for name in self.classes}
            expected = {label: names.get(normalize_label(label)) for label in examples.classes}
        else:
            examples = load_examples(examples)
            expected = {label: find_class(label, map(str, self.classes)) for label in examples.classes}
        pairs = zip(self.predict(examples), examples.labels, strict=True)
        return float(np.mean([str(predicted) == expected[label] for predicted, label in pairs]))

    def summarize_test(self, test: Examples | Slides) -> dict[str, Any]:
        """Return the count and accuracy of `test`, and its `overlap` with the training set if there is any."""
        summary = {"count": len(test.labels), "accuracy": self.accuracy(test)}
        overlap_count = self.measure_overlap(test).count
        if overlap_count:
            summary["overlap"] = overlap_count
        return summary

    def measure_overlap(self, test: Examples | Slides) -> Overlap:
        """Find the test examples whose inputs are those of a training example."""
        if isinstance(test, Examples) and isinstance(self.examples, Examples):
            return measure_row_overlap(self.examples, test)
        assert isinstance(test, Slides)
        assert isinstance(self.examples, Slides)
        return measure_overlap(test, SlideRecord().add_slides(self.examples))

    def board(self) -> "nx.MultiDiGraph":
        """Return a discrete net's hidden layers as a patchboard. A table's inputs make a retina of one row."""
        from mark1.board.graph import to_graph

        examples = self.examples
        if isinstance(examples, Slides):
            if examples.frames > 1:
                raise InputError(f"only a net for still slides is a board, but this one learned {examples}")
            board = self.net.to_board(examples.rows, examples.columns)
            attributes = build_fitting_attributes(SlideRecord((examples.source_hashes,)), examples.optics)
        else:
            board = self.net.to_board(1, len(examples.inputs))
            hashes = hash_cells(pack_bits(get_inputs(examples) > 0))
            attributes = build_fitting_attributes(SlideRecord((hashes,)))
        return to_graph(replace(board, fitting=attributes))

    def summary(self) -> dict[str, Any]:
        """Return the result that `mark1 mlp --json` prints, without the test."""
        return {
            "form": "discrete" if self.net.discrete else "analogue",
            "sizes": list(self.net.sizes),
            "classes": self.classes,
            "weights": self.weights,
            "epochs": self.epochs,
            "loss": float(self.losses[-1]),
            "train": {"count": len(self.examples.labels), "accuracy": self.accuracy()},
        }

    def __repr__(self) -> str:
        return f"<Network: {'-'.join(map(str, self.net.sizes))}, for {format_list(self.classes)}>"


def train_mlp(
    source: ExampleSource | Slides,
    classes: Iterable[object] | None = None,
    *,
    hidden: int | Sequence[int] | None = None,
    discrete: bool = False,
    cords: int | None = None,
    outlets: int | None = None,
    epochs: int | None = None,
    batch: int = 128,
    rate: float = 0.01,
    seed: int = 1,
    progress: ProgressCallback | None = None,
) -> Network:
    """Train a multilayer perceptron by backpropagation to classify slides or points.

    An analogue net standardizes each column of a table to mean 0 and standard deviation 1.

    Parameters
    ----------
    source : Slides, str, path, Examples or array_like of shape (points, inputs)
        Slides, or any source that `train_neuron` accepts, with two or more classes.
    classes : iterable, optional
        The class of each point. Required if `source` holds points, and not allowed otherwise.
    hidden : int or sequence of int, optional
        The number of units in each hidden layer. By default 512 for slides; for a table 16, or 64 if discrete.
    discrete : bool
        Use synapses of −1, 0 or +1, and two-state units and inputs.
    cords : int, optional
        The maximum number of synapses of a hidden unit in a discrete net.
    outlets : int, optional
        The maximum number of units that one input feeds in a discrete net.
    epochs : int, optional
        The number of passes over the examples. By default 5, or enough for 1,000 batches if that is more.
    batch : int
        The number of examples in each step.
    rate : float
        Adam's initial learning rate, above 0 and at most 1. It decays to zero.
    seed : int
        Determines the initial weights and the order of the examples.
    progress : callable, optional
        Called after each step with the numbers of completed and total steps.

    Returns
    -------
    Network

    Raises
    ------
    InputError
        If the examples cannot be read or have only one class, or a setting is out of range.

    Examples
    --------
    >>> from mark1.textbook import train_mlp
    >>> train_mlp([[1.5], [2.5], [4.0]], ["short", "medium", "tall"], hidden=4, epochs=10)
    <Network: 1-4-3, for medium, short, tall>
    """
    if isinstance(source, Slides) and classes is not None:
        raise InputError("classes applies only to a list of points, but the source is slides, which have their own")
    examples = source if isinstance(source, Slides) else load_examples(source, classes)
    class_names: list[Any] = list(examples.classes)
    if len(class_names) < 2:
        raise InputError(f"every example has the class {class_names[0]!r}; add some of another class")
    hidden_sizes = _select_hidden_sizes(hidden, examples, discrete)
    config = _MLPConfig.from_mapping(
        {"hidden": hidden_sizes, "epochs": epochs, "batch": batch, "rate": rate, "cords": cords, "seed": seed}
    )

    inputs = get_inputs(examples)
    example_count, input_count = inputs.shape
    output_count = len(class_names) if len(class_names) > 2 else 1
    sizes = [input_count, *config.hidden, output_count]
    batch_size = min(config.batch, example_count)
    epochs = config.epochs or max(_MIN_DEFAULT_EPOCHS, math.ceil(_MIN_DEFAULT_STEPS * batch_size / example_count))
    max_epochs = _MAX_STEPS * batch_size // example_count
    if epochs > max_epochs:
        raise InputError(f"epochs must be at most {max_epochs:,} ({_MAX_STEPS:,} batches), got {epochs:,}")
    if sum(sizes) * batch_size > _MAX_BATCH_ACTIVITIES:
        raise InputError(
            f"units × batch must be at most {_MAX_BATCH_ACTIVITIES:,}, got {sum(sizes):,} × {batch_size:,}; "
            "reduce hidden or batch"
        )
    net = MLP(sizes, discrete=discrete, cords=config.cords, outlets=outlets, seed=config.seed)

    if isinstance(examples, Examples) and not discrete:  # raw measurements would saturate the units
        offset, scale = fit_standardization(inputs)
    else:
        offset = np.zeros(input_count)
        scale = np.ones(input_count)
    class_indices = {name: index for index, name in enumerate(class_names)}
    targets = [class_indices[label] for label in examples.labels]
    standardized = _standardize_inputs(inputs, offset, scale)
    losses = net.fit(standardized, targets, epochs=epochs, batch=batch_size, rate=config.rate, progress=progress)
    return Network(net, examples, class_names, offset, scale, epochs, losses)


def get_inputs(points: ArrayLike | Examples | Slides) -> Array:
    """Return (n, inputs) numbers, or the cells of slides in row-major order, frame after frame."""
    if isinstance(points, Examples):
        return np.array(points.points, float)
    if not isinstance(points, Slides):
        return as_array(points)
    max_slides = _MAX_CELLS // (points.frames * points.rows * points.columns)
    if len(points) > max_slides:
        raise InputError(
            f"slide count must be at most {max_slides:,} on a {points.rows}×{points.columns} retina, "
            f"got {len(points):,}"
        )
    return points.pictures.reshape(len(points), -1)


def _select_hidden_sizes(
    hidden: int | Sequence[int] | None, examples: Examples | Slides, discrete: bool
) -> Sequence[int]:
    if hidden is not None:
        return hidden if isinstance(hidden, Sequence) else [hidden]
    if isinstance(examples, Slides):
        return [512]
    return [64] if discrete else [16]


def fit_standardization(inputs: Array) -> tuple[Array, Array]:
    """Return the offset and scale that give each column of (n, inputs) a mean of 0 and a standard deviation of 1."""
    return inputs.mean(axis=0), np.where(np.ptp(inputs, axis=0) > 0, inputs.std(axis=0), 1)


def _standardize_inputs(inputs: Array, offset: Array, scale: Array) -> Array:
    if not offset.any() and (scale == 1).all():
        return inputs  # slides stay at one byte for each cell
    return (inputs - offset) / scale
