"""The S-cells' response to light: brightness, sensitivity and noise.

A cell is on when  brightness × sensitivity × light + noise  is above one half, where light is 1 or 0.
So each cell has two probabilities of being on, one in the dark and one in the light. They are sampled for 64 cells at
a time, by comparing random bits with the probabilities' bits, most significant first.
"""

import math

import numpy as np

from mark1._numba.bits import pack_bits
from mark1._numba.jit import kernel
from mark1._numba.parallel import run_in_chunks
from mark1._numba.streams import derive_stream_key, draw_bits
from mark1._utils.typing import Array
from mark1.machine.imperfections import ImperfectionsConfig, draw_tolerances

_PROBABILITY_BITS = 24
_MIN_CHUNK_SIZE = 2048  # slides
_DARK, _LIT = range(2)


class Sensitivity:
    def __init__(self, imperfections: ImperfectionsConfig, cell_count: int, seed: int) -> None:
        noise, spread = imperfections.cell_noise, imperfections.sensitivity_spread
        self._seed = seed
        self.is_ideal = not (noise or spread) and imperfections.brightness > 0.5
        if self.is_ideal:
            return
        sensitivities = draw_tolerances(seed, "sensitivity", np.arange(cell_count), spread)
        excess = np.stack([np.zeros(cell_count), imperfections.brightness * sensitivities]) - 0.5
        if noise:
            probabilities = np.vectorize(math.erfc)(-excess / (noise * math.sqrt(2))) / 2
        else:
            probabilities = (excess > 0).astype(float)
        fixed_point = np.rint(probabilities * 2**_PROBABILITY_BITS).astype(int)
        # (planes, 2, words): the cells whose probability is 1 and then, with noise, each bit of the fraction.
        bits = range(_PROBABILITY_BITS, -1, -1) if noise else [_PROBABILITY_BITS]
        self._planes = np.stack([pack_bits((fixed_point >> bit & 1) > 0) for bit in bits])
        self.is_ideal = not noise and bool(probabilities[_LIT].all())

    def sense_cells(self, slides: Array, label: str, first_presentation: int = 0) -> Array:
        """Return the packed cells that packed `slides` turn on. `label`, "training" or "tests", selects the noise."""
        if self.is_ideal:
            return slides
        frames = slides.reshape(-1, self._planes.shape[2])  # each has its own noise
        first_frame = first_presentation * (slides.shape[1] // frames.shape[1])
        cells = np.empty_like(frames)
        key = derive_stream_key(self._seed, f"cell noise in {label}")

        def sample_chunk(chunk: slice) -> None:
            _sample_cells(self._planes, frames[chunk], key, first_frame + chunk.start, cells[chunk])

        run_in_chunks(sample_chunk, len(cells), _MIN_CHUNK_SIZE)
        return cells.reshape(slides.shape)


@kernel
def _sample_cells(planes: Array, slides: Array, key: int, first_presentation: int, cells: Array) -> None:
    for slide in range(len(slides)):
        slide_key = draw_bits(key, first_presentation + slide)
        for word in range(slides.shape[1]):
            light = slides[slide, word]
            on_cells = (planes[0, _DARK, word] & ~light) | (planes[0, _LIT, word] & light)
            undecided = ~on_cells
            for plane in range(1, len(planes)):
                probability_bits = (planes[plane, _DARK, word] & ~light) | (planes[plane, _LIT, word] & light)
                random_bits = np.uint64(draw_bits(slide_key, word * _PROBABILITY_BITS + plane))
                on_cells |= undecided & probability_bits & ~random_bits
                undecided &= ~(probability_bits ^ random_bits)
                if plane > 8 and not undecided:  # an earlier test would mostly be a mispredicted branch
                    break
            cells[slide, word] = on_cells
