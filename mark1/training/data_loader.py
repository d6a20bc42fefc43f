"""The slides in the order of their presentation, with the A-layer computed in advance."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from mark1._numba.jit import kernel
from mark1._numba.parallel import prefetch_results
from mark1._numba.streams import derive_stream_key, fill_permutation
from mark1._utils.typing import Array
from mark1.machine.association import MIN_BATCH_SIZE, AssociationLayer, Batch
from mark1.machine.state import MachineState
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.slides import Slides, pack_frames

_MAX_CACHED_RELAYS = 2**31  # slides × A-units
_ORDER_CHUNK_SIZE = 2**14  # presentations to shuffle at a time, where epochs are shorter


IndexedBatch = tuple[Batch, Array]  # a batch, and its slide for each of some consecutive presentations


class DataLoader:
    """Presentation n of a training run always shows the same slide, however the run is split into batches."""

    def __init__(
        self,
        state: MachineState,
        slides: Slides,
        shuffled: bool,
        fresh: DistortionConfig | None,
        presentation_count: int,
        max_batch_size: int,
    ) -> None:
        model, imperfections = state.model, state.model.imperfections
        self._state = state
        self._frames = slides.frames
        self._cells = pack_frames(slides, model.board.rows, model.board.columns)
        self._distorter = Distorter(slides, fresh, derive_stream_key(model.seed, "fresh slides")) if fresh else None
        # With random faults, cached relays would be invalidated too often.
        relays_vary = fresh or imperfections.cell_noise or imperfections.mtbf
        self._caches_relays = not relays_vary and len(slides) * model.board.a_units <= _MAX_CACHED_RELAYS
        cells = model.sensitivity.sense_cells(self._cells, "training") if self._caches_relays else self._cells
        targets = state.require_code().find_indices(slides.classes)[slides.targets]
        self._dataset = Batch(self._get_association(), cells, targets)
        self._order_key = derive_stream_key(model.seed, "order") if shuffled else None
        self._run_start = state.training.run_start
        self._presentation_count = presentation_count
        self._max_batch_size = max_batch_size
        self._order_position = self._batch_position = 0
        self._order = self._indices = np.empty(0, np.int32)
        self._batch = self._dataset
        self._prefetched: Iterator[IndexedBatch] = iter(())

    def get_batch(self, position: int, horizon: int | None, prepare: Callable[[Batch], object]) -> IndexedBatch:
        """Return slides from `position` on. `horizon` is how many presentations may be fast-forwarded, if any.

        Other threads call `prepare` on the batches that they build in advance.
        """
        association = self._get_association()
        if self._dataset.association is not association:  # after a fault, a repair or a change of board
            self._dataset = Batch(association, self._dataset.cells, self._dataset.targets)
            self._indices = self._indices[:0]
            self.cancel_prefetch()
        if position - self._batch_position >= len(self._indices):
            indexed_batch = next(self._prefetched, None)
            if not indexed_batch:
                jobs = self._generate_jobs(position, horizon, prepare if horizon else None)
                self._prefetched = prefetch_results(jobs) if horizon else iter([next(jobs)()])
                indexed_batch = next(self._prefetched)
            self._batch_position = position
            self._batch, self._indices = indexed_batch
        return self._batch, self._indices[position - self._batch_position :]

    def _get_association(self) -> AssociationLayer:
        """Slides that cannot be fast-forwarded use the layer only to size their batches."""
        return self._state.get_timed_association(self._frames) or self._state.association

    def cancel_prefetch(self) -> None:
        self._prefetched = iter(())

    def generate_fresh_cells(self, position: int, end: int) -> Iterator[Array]:
        """Yield the packed cells of the distorted slides from `position` to `end`, in batches."""
        while self._distorter and position < end:
            indices = self._compute_order(position)[: end - position]
            yield self._distorter.distort_cells(indices, self._run_start + position)
            position += len(indices)

    def _generate_jobs(
        self, position: int, horizon: int | None, prepare: Callable[[Batch], object] | None
    ) -> Iterator[Callable[[], IndexedBatch]]:
        """Yield a function that builds each batch from `position` on."""
        dataset, end = self._dataset, self._presentation_count
        if horizon and self._state.model.imperfections.mtbf:  # the next fault would invalidate any later batch
            end = min(end, position + max(MIN_BATCH_SIZE, horizon))
        if horizon:
            dataset.association.estimate_list_length(dataset.cells)
        while position < end:
            if self._caches_relays:
                yield partial(self._index_dataset, dataset, position)
                position = min(end, self._find_order_end(position))
                continue
            if not 0 <= position - self._order_position < len(self._order):
                self._order_position = position
                self._order = self._compute_order(position)
            size = min(dataset.association.batch_size, self._max_batch_size, end - position)
            indices = self._order[position - self._order_position :][:size]
            yield partial(self._build_batch, dataset, indices, self._run_start + position, prepare)
            position += len(indices)

    def _index_dataset(self, dataset: Batch, position: int) -> IndexedBatch:
        return dataset, self._compute_order(position)

    def _build_batch(
        self, dataset: Batch, indices: Array, first_presentation: int, prepare: Callable[[Batch], object] | None
    ) -> IndexedBatch:
        if self._distorter:
            cells = self._distorter.distort_cells(indices, first_presentation)
        else:
            cells = self._cells.take(indices, axis=0)
        cells = self._state.model.sensitivity.sense_cells(cells, "training", first_presentation)
        batch = Batch(dataset.association, cells, dataset.targets.take(indices))
        if prepare:
            prepare(batch)
        return batch, np.arange(len(indices), dtype=np.int32)

    def _find_order_end(self, position: int) -> int:
        """Return the end of the epoch at `position`, or of a later one if epochs are short."""
        epoch_size = len(self._cells)
        epoch_count = max(1, _ORDER_CHUNK_SIZE // epoch_size)
        return min(self._presentation_count, position - position % epoch_size + epoch_count * epoch_size)

    def _compute_order(self, position: int) -> Array:
        """Return the slide indices from `position` to `_find_order_end(position)`."""
        epoch_size = len(self._cells)
        epoch_start = position - position % epoch_size
        order = np.empty(((self._find_order_end(position) - epoch_start) // epoch_size, epoch_size), np.int32)
        if self._order_key is None:
            order[:] = np.arange(epoch_size)
        else:
            _shuffle_epochs(self._order_key, self._run_start + epoch_start, order)
        return order.ravel()[position - epoch_start :]


@kernel
def _shuffle_epochs(key: int, first_presentation: int, order: Array) -> None:
    """An epoch's order is keyed by the index of its first presentation."""
    for epoch in range(len(order)):
        fill_permutation(key, first_presentation + epoch * order.shape[1], order[epoch])
