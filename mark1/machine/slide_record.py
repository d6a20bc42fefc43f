"""The set of slides that a machine or a board has learned from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mark1._utils.typing import Array
from mark1.stimuli.slides import Slides


@dataclass(frozen=True, eq=False)
class SlideRecord:
    """An immutable set of `Slides.hashes` values."""

    chunks: tuple[Array, ...] = ()  # unsorted until a lookup, so that training does not pay for a sort
    complete: bool = True  # false if the machine has also learned from slides that are not recorded

    @cached_property
    def hashes(self) -> Array:
        """(n,) uint64, sorted and distinct."""
        return _merge_chunks(self.chunks)

    def add_hashes(self, hashes: Array) -> "SlideRecord":
        # Merging chunks of similar size keeps many small additions, as from partial_fit, at O(n log n) in total.
        chunks = (*self.chunks, hashes)
        while len(chunks) > 1 and len(chunks[-2]) <= 2 * len(chunks[-1]):
            chunks = (*chunks[:-2], _merge_chunks(chunks[-2:]))
        return replace(self, chunks=chunks)

    def add_slides(self, slides: Slides) -> "SlideRecord":
        """Return the record with these slides and, if they are distorted copies, their originals."""
        record = self.add_hashes(slides.hashes)
        return record if slides.source_hashes is slides.hashes else record.add_hashes(slides.source_hashes)

    def contains_hashes(self, hashes: Array) -> Array:
        """Return (n,) booleans, true for each hash that is in the record."""
        if not len(self.hashes):
            return np.zeros(len(hashes), bool)
        return self.hashes.take(np.searchsorted(self.hashes, hashes), mode="clip") == hashes


def _merge_chunks(chunks: tuple[Array, ...]) -> Array:
    # np.unique is several times slower than a sort on random 64-bit integers.
    hashes = np.sort(np.concatenate([np.empty(0, np.uint64), *chunks]))
    return np.concatenate([hashes[:1], hashes[1:][hashes[1:] != hashes[:-1]]])
