"""The Mark I as a network that backpropagation can train: discrete A-units, and real potentiometers."""

from collections.abc import Callable, Iterator

import numpy as np

from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.mlp.cord_layer import CordLayer
from mark1.mlp.layers import Parameter, apply_cosine_decay, draw_initial_weights, quantize_in_place
from mark1.mlp.losses import Loss

_LEARNING_RATE = 0.02
_POTENTIOMETER_RATE = 0.3  # relative to the learning rate
_POTENTIOMETER_DECAY = 0.1  # relative to their rate
_INITIAL_OFFSET = 1.8  # standard deviations from a unit's mean sum to its threshold
_INFERENCE_BATCH_SIZE = 512


class BoardNetwork:
    """A-units on `cell_count` S-cells, and R-units with a real weight where `links` (A, R) is true and no bias.

    The factors of the R-units' matrix products are quantized, so that their sums are exact in any order.
    """

    def __init__(self, cell_count: int, links: Array, max_cords: int, max_outlets: int | None, seed: int) -> None:
        unit_count, lamp_count = links.shape
        # Each correction by the delta rule moves a meter by one step for every closed relay, so high thresholds keep
        # the corrections small. With few A-units, a larger fraction must be active, or some slides close no relay.
        initial_offset = _INITIAL_OFFSET * min(1, links.sum(axis=0).min() / 64, unit_count / 256)
        latent_weights = draw_initial_weights((cell_count, unit_count), seed, 0, np.float32)
        self._units = CordLayer(latent_weights, max_cords, max_outlets, initial_offset)
        self._links = np.ascontiguousarray(links.T)
        weights = draw_initial_weights((lamp_count, unit_count), seed, 1, np.float32)
        self._potentiometers = Parameter(weights * self._links)

    def train_batches(
        self,
        batches: Iterator[tuple[Array, Array]],
        step_count: int,
        loss: Loss,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        """Take an Adam step on each of `step_count` batches of (n, cells) booleans and (n,) targets."""
        for step, (pictures, targets) in zip(range(step_count), batches, strict=False):
            rate = apply_cosine_decay(_LEARNING_RATE, step, step_count)
            weights = self._quantize_potentiometers()
            activities = self._units.compute_activities(pictures, is_training=True)
            _, errors = loss(np.ascontiguousarray((activities @ weights.T).T), targets)
            self._potentiometers.gradient = quantize_in_place(errors, 8) @ activities * self._links
            self._potentiometers.apply_adam_step(rate * _POTENTIOMETER_RATE)
            self._potentiometers.values *= 1 - rate * _POTENTIOMETER_RATE * _POTENTIOMETER_DECAY
            # Reusing the activities' memory saves cache misses.
            self._units.apply_errors(pictures, np.matmul(errors.T, weights, out=activities), rate)
            self._units.advance_schedule(step, step_count)
            on_step()

    def compute_meters(self, pictures: Array) -> Array:
        """Return the (R, n) sums of the R-units for (n, cells) booleans."""
        weights = self._quantize_potentiometers()
        chunks = np.split(pictures, range(_INFERENCE_BATCH_SIZE, len(pictures), _INFERENCE_BATCH_SIZE))
        return np.hstack([weights @ self._units.compute_activities(chunk, is_training=False).T for chunk in chunks])

    def to_board(self, rows: int, columns: int) -> Board:
        """Return the trained A-units, with no A→R links."""
        signs = self._units.signs
        return Board(
            rows,
            columns,
            numbers=np.arange(len(signs), dtype=np.int32),
            thresholds=self._units.thresholds,
            starts=np.concatenate([[0], np.count_nonzero(signs, axis=1).cumsum()]),
            sources=np.nonzero(signs)[1].astype(np.int32),
            signs=signs[signs != 0],
            links=np.zeros(self._links.T.shape, bool),
        )

    def _quantize_potentiometers(self) -> Array:
        return quantize_in_place(self._potentiometers.values.copy(), 10)
