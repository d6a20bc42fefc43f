"""The batches of a fit: shuffled slides, distorted and mirrored."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from mark1._numba.bits import pack_bits, unpack_bits
from mark1._numba.streams import derive_stream_key, fill_permutation
from mark1._utils.typing import Array
from mark1.mlp.network import generate_batches
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.slides import Slides

Relabeler = Callable[[Array, Array], Array]  # from (n, cells) booleans and (n,) class indices to their targets

_BATCH_SIZE = 256
# Distorting a batch costs half as much as training on it, so a pool of distorted slides is used several times.
_MAX_POOL_BATCHES = 128
_POOL_EPOCHS = 4


def keep_targets(pictures: Array, targets: Array) -> Array:
    return targets


@dataclass(frozen=True, eq=False)
class Augmentation:
    distortion: DistortionConfig
    distorted_fraction: float  # of the slides
    mirrors: Mapping[str, Array] = field(default_factory=dict)  # permutations of the cells, by name

    def dump_settings(self) -> dict[str, object]:
        """Return the distortions that are not zero, and the names of the mirrors if there are any."""
        settings = self.distortion.model_dump() | {"mirrors": list(self.mirrors)}
        return {key: value for key, value in settings.items() if value}

    def generate_batches(
        self, slides: Slides, step_count: int, seed: int, relabel: Relabeler = keep_targets
    ) -> Iterator[tuple[Array, Array]]:
        """Yield (n, cells) booleans and their targets indefinitely. `step_count` limits the size of the pool."""
        distorter = Distorter(slides, self.distortion, derive_stream_key(seed, "fitting"))
        order_key = derive_stream_key(seed, "pool")
        pool_size = _BATCH_SIZE * min(step_count, _MAX_POOL_BATCHES)
        distorted_count = round(self.distorted_fraction * pool_size)
        cell_count = slides.rows * slides.columns
        order = np.empty(pool_size, np.int32)
        for pool_index, indices in enumerate(generate_batches(len(slides), pool_size, seed)):
            bits = slides.bits[indices]
            bits[:distorted_count] = distorter.distort_cells(indices[:distorted_count], pool_index * pool_size)
            batch_targets = []
            for start in range(0, pool_size, _BATCH_SIZE):
                rows = slice(start, start + _BATCH_SIZE)
                pictures = self._apply_mirrors(unpack_bits(bits[rows], cell_count))
                bits[rows] = pack_bits(pictures)
                batch_targets.append(relabel(pictures, slides.targets[indices[rows]]))
            targets = np.concatenate(batch_targets)
            for epoch in range(_POOL_EPOCHS):
                fill_permutation(order_key, pool_index * _POOL_EPOCHS + epoch, order)
                for batch in order.reshape(-1, _BATCH_SIZE):
                    yield unpack_bits(bits[batch], cell_count), targets[batch]

    def _apply_mirrors(self, pictures: Array) -> Array:
        """Apply mirror k where bit k of the row index is set, so that all combinations occur equally often."""
        for bit, mirror in enumerate(self.mirrors.values()):
            is_mirrored = (np.arange(len(pictures)) & (1 << bit)) != 0
            pictures[is_mirrored] = pictures[is_mirrored].take(mirror, axis=1)
        return pictures
