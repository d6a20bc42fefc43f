"""Baseline classifiers, for comparison with the machine: single neurons and naive Bayes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from mark1._numba.bits import unpack_bits
from mark1._numba.parallel import run_in_chunks
from mark1._numba.streams import derive_stream_key, draw_uniforms, fill_permutation
from mark1._utils.typing import Array
from mark1.facade.machine import Machine
from mark1.simulation.presentation import compute_timed_relays
from mark1.stimuli.slides import Slides, pack_frames
from mark1.textbook import bayes_rule
from mark1.textbook.examples import Examples
from mark1.textbook.mlp_classifier import fit_standardization, get_inputs
from mark1.textbook.neuron_state import get_epoch_kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_train_epoch_kernel = get_epoch_kernel()
_MAX_DEVIATIONS = 10_000  # of a standardized input, so that sums fit 64 bits
_MAX_BATCH_RELAYS = 2**24
_WEIGHT_SCALE = 100  # weights are integers in units of 0.01, like the default weights of `train_neuron`


class Decisions(NamedTuple):
    """Class indices, (n,) each, or −1 where undecided."""

    choices: Array  # by the classifier's own decision rule
    guesses: Array  # the class with the highest score


def choose_classes(is_accepted: Array, scores: Array) -> Decisions:
    """Decide each slide for which exactly one class is accepted. Both arrays are (n, classes)."""
    is_highest = scores == scores.max(axis=1, keepdims=True)
    return Decisions(choices=_find_unique_indices(is_accepted), guesses=_find_unique_indices(is_highest))


class NeuronLayer:
    """A neuron for each class, on the S-cells or a table's standardized columns. All learn at rate 1, in one order."""

    def __init__(self, examples: Slides | Examples, epochs: int, seed: int) -> None:
        inputs = get_inputs(examples)
        classes = examples.classes
        if isinstance(examples, Slides):
            self._standardization, class_indices, rate = None, examples.targets, _WEIGHT_SCALE
        else:  # the inputs carry the scale
            self._standardization, rate = fit_standardization(inputs), 1
            class_indices = np.array(list(map(classes.index, examples.labels)))
        order = np.empty(len(inputs), np.int32)
        fill_permutation(derive_stream_key(seed, "neuron order"), 0, order)
        points = self._convert_inputs(inputs[order])
        class_count = len(classes)
        uniforms = draw_uniforms(derive_stream_key(seed, "neuron weights"), class_count * points.shape[1])
        uniforms = uniforms.reshape(class_count, -1)
        self.weights = (uniforms * (2 * _WEIGHT_SCALE - 1)).astype(np.int64) - (_WEIGHT_SCALE - 1)

        def train_neurons(chunk: slice) -> None:
            sums = np.empty(len(points), np.int64)
            for class_index in range(class_count)[chunk]:
                targets = (class_indices[order] == class_index).astype(np.int64)
                for _ in range(epochs):
                    error_count = _train_epoch_kernel(points, targets, self.weights[class_index], rate, sums)
                    if error_count == 0:
                        break

        run_in_chunks(train_neurons, class_count, 1)

    def classify_examples(self, examples: Slides | Examples) -> Decisions:
        points = self._convert_inputs(get_inputs(examples))
        unused_targets = np.zeros(len(points), np.int64)
        sums = np.empty((len(self.weights), len(points)), np.int64)
        for weights, class_sums in zip(self.weights, sums, strict=True):
            _train_epoch_kernel(points, unused_targets, weights, 0, class_sums)  # rate 0 only computes the sums
        return choose_classes(sums.T > 0, sums.T)

    def _convert_inputs(self, inputs: Array) -> Array:
        """Return integer points, each starting with the bias input."""
        if self._standardization is None:
            return np.pad(inputs, ((0, 0), (1, 0)), constant_values=True).view(np.uint8)
        offset, scale = self._standardization
        standardized = np.clip((inputs - offset) / scale, -_MAX_DEVIATIONS, _MAX_DEVIATIONS)
        return np.rint(_WEIGHT_SCALE * np.pad(standardized, ((0, 0), (1, 0)), constant_values=1)).astype(np.int32)


class NaiveBayes:
    """Naive Bayes with Laplace smoothing: each class is a hypothesis, and each A-unit a symptom."""

    def __init__(self, machine: Machine, slides: Slides) -> None:
        self._machine = machine
        class_count = len(slides.classes)
        slide_counts = np.bincount(slides.targets, minlength=class_count)
        closed_counts = np.zeros((machine.board.a_units, class_count))
        for batch, relays in self._generate_relay_batches(slides):
            closed_counts += relays.T @ (slides.targets[batch, None] == np.arange(class_count))
        other_closed_counts = closed_counts.sum(axis=1, keepdims=True) - closed_counts
        self.priors = (slide_counts + 1) / (len(slides) + class_count)
        self.if_true = (closed_counts + 1) / (slide_counts + 2)
        self.if_false = (other_closed_counts + 1) / (len(slides) - slide_counts + 2)

    def classify_slides(self, slides: Slides) -> Decisions:
        prior_log_odds = bayes_rule.to_log_odds(self.priors)
        yes_evidence, no_evidence = bayes_rule.compute_evidence(self.if_true, self.if_false)
        _, max_evidence = bayes_rule.compute_evidence_bounds(yes_evidence, no_evidence)
        # Every answer is a definite yes or no, so the sequential updates reduce to a sum.
        closed_evidence = [relays @ (yes_evidence - no_evidence) for _, relays in self._generate_relay_batches(slides)]
        log_odds = prior_log_odds + no_evidence.sum(axis=0) + np.vstack(closed_evidence)
        verdicts = bayes_rule.compute_verdicts(log_odds, prior_log_odds + max_evidence[0])
        return choose_classes(verdicts > 0, log_odds)

    def _generate_relay_batches(self, slides: Slides) -> Iterator[tuple[slice, "csr_array"]]:
        """Yield each batch's slice of `slides`, and a sparse (batch size, A) matrix with a 1 for each closed relay."""
        from scipy.sparse import csr_array

        state = self._machine.state
        board = state.model.board
        cells = state.model.sensitivity.sense_cells(pack_frames(slides, board.rows, board.columns), "tests")
        if slides.frames > 1 or board.has_loops:
            batch_size = max(1, _MAX_BATCH_RELAYS // board.a_units)
            for start in range(0, len(cells), batch_size):
                batch = slice(start, start + batch_size)
                closed = unpack_bits(compute_timed_relays(state, cells[batch]), board.a_units)
                yield batch, csr_array(closed, dtype=np.float32)
            return
        association = state.association
        association.estimate_list_length(cells)
        batch_size = association.batch_size
        for start in range(0, len(cells), batch_size):
            batch = slice(start, start + batch_size)
            spans, units = association.list_closed_relays(cells[batch])
            row_offsets = np.append(0, spans[:, 1])
            entry_count = row_offsets[-1]
            values = np.ones(entry_count, np.float32)
            relays = csr_array((values, units[:entry_count], row_offsets), (len(spans), association.a_units + 1))
            yield batch, relays[:, :-1]  # the last column is the padding unit


def _find_unique_indices(mask: Array) -> Array:
    """Return the index of each row's only true element, or −1 if it has none or several."""
    return np.where(mask.sum(axis=1) == 1, mask.argmax(axis=1), -1)
