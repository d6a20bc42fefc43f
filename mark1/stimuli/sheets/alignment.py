"""Forced alignment of one transcribed line with the candidate characters of one line of a page.

Two hypotheses compete: that the transcription is right, and only the cuts and merges are in doubt; and that it has
missing or extra characters. Costs are on the lattice's scale of negative log probabilities.
"""

from dataclasses import dataclass, field
from itertools import compress
from typing import NamedTuple

import numpy as np

from mark1._utils.typing import Array
from mark1.io.pages.glyphs import Glyph
from mark1.io.pages.lattice import Lattice
from mark1.io.pictures.transcriptions import is_punctuation
from mark1.stimuli.sheets.similarity import measure_similarities

_NEUTRAL_SIMILARITY = 0.83  # as likely for the transcribed character as for another
_COST_PER_SIMILARITY = 25.0
_MAX_SHAPE_COST = 3.5  # bounded, since a writer's own form of a letter may resemble no template
_GEOMETRY_WEIGHT = 0.5
_EDIT_COST = 2.0  # of a missing or extra character
# To reject a line whose counts agree by geometry, edits must win by a margin.
_SHIFT_MARGIN = 4.0  # if they keep the count
_COUNT_MARGIN = 1.0  # if they change it
_FORBIDDEN_COST = 1e6


class Match(NamedTuple):
    glyph: Glyph
    character: str | None  # None if the transcription lacks it
    is_similar: bool = False


@dataclass(frozen=True)
class Alignment:
    matches: list[Match]  # from left to right, without punctuation
    unmatched: list[str] = field(default_factory=list)  # transcribed characters that are not on the page
    cost: float = 0

    @property
    def is_complete(self) -> bool:
        return not self.unmatched and all(match.character for match in self.matches)

    @property
    def is_dissimilar(self) -> bool:
        """Whether the templates fail on most characters, as they do for a wrong line or a user's own symbols."""
        dissimilar_count = sum(not match.is_similar for match in self.matches) + len(self.unmatched)
        return dissimilar_count > max(2, len(self.matches) / 2)


def list_default_glyphs(lattice: Lattice) -> list[Glyph]:
    """Return the characters that geometry alone finds, without punctuation."""
    candidates = (lattice.candidates[index] for index in lattice.find_best_path())
    return [candidate.glyph for candidate in candidates if not candidate.is_mark]


def align_line(lattice: Lattice, characters: list[str]) -> Alignment:
    """Return the complete alignment if the evidence supports it, or else the likeliest one with edits."""
    aligner = _Aligner(lattice, characters)
    edited = aligner.find_alignment(_EDIT_COST)
    if edited.is_complete:
        return edited
    glyphs = list_default_glyphs(lattice)
    labels = [character for character in characters if not is_punctuation(character)]
    if len(glyphs) != len(labels):
        return edited
    # Equal counts are evidence in themselves.
    complete = aligner.find_alignment(_FORBIDDEN_COST)
    margin = _SHIFT_MARGIN if len(edited.matches) == len(labels) else _COUNT_MARGIN
    if complete.cost < edited.cost + margin:
        return complete
    return Alignment(list(map(Match, glyphs, labels))) if edited.is_dissimilar else edited


class _Aligner:
    """Dynamic programming over (fragments consumed, characters consumed)."""

    def __init__(self, lattice: Lattice, characters: list[str]) -> None:
        self._lattice = lattice
        self._characters = characters
        self._is_punctuation = np.array(list(map(is_punctuation, characters)))
        classes, self._class_indices = np.unique(characters, return_inverse=True)
        candidates = lattice.candidates
        pictures = np.array([candidate.glyph.picture for candidate in candidates])
        similarities = measure_similarities(pictures, classes.tolist())
        shape_costs = np.nan_to_num(_COST_PER_SIMILARITY * (_NEUTRAL_SIMILARITY - similarities))

        is_default = np.zeros(len(candidates), bool)
        is_default[lattice.find_best_path()] = True
        # A cut or merge that geometry does not choose needs the evidence of a template.
        is_allowed = is_default[:, None] | ~np.isnan(similarities)
        self._shape_costs = np.where(is_allowed, np.minimum(shape_costs, _MAX_SHAPE_COST), _FORBIDDEN_COST)
        self._geometry_costs = _GEOMETRY_WEIGHT * np.array([candidate.cost for candidate in candidates])
        # A character's ink is never dropped in order to fit the transcription, though a mark beside it may be.
        is_required = np.zeros(len(lattice.skip_costs), bool)
        for candidate in compress(candidates, is_default):
            is_required[candidate.start : candidate.end] = True
        for candidate in candidates:
            is_required[candidate.start : candidate.end] &= not candidate.is_mark
        self._skip_costs = np.where(is_required, _FORBIDDEN_COST, _GEOMETRY_WEIGHT * lattice.skip_costs)

    def find_alignment(self, edit_cost: float) -> Alignment:
        candidates = self._lattice.candidates
        # The cumulative cost of transcribed characters that have no ink; punctuation is optional.
        omission_costs = np.concatenate([[0], np.cumsum(np.where(self._is_punctuation, 0, edit_cost))])
        positions = np.arange(len(omission_costs))
        totals = [omission_costs]
        # For each node and position: the position before any omissions, and the step that reached that.
        origins = [np.zeros_like(positions)]
        steps: list[list[tuple[int | None, bool]]] = [[]]
        choices = [origins[0]]
        index = 0
        for end, skip_cost in enumerate(self._skip_costs, 1):
            options = [totals[-1] + skip_cost]
            steps.append([(None, False)])
            while index < len(candidates) and candidates[index].end == end:
                before = totals[candidates[index].start] + self._geometry_costs[index]
                matched = np.concatenate([[np.inf], before[:-1] + self._shape_costs[index, self._class_indices]])
                options += [matched, before + edit_cost]
                steps[-1] += [(index, True), (index, False)]
                index += 1
            choices.append(np.argmin(options, axis=0))
            relative_costs = np.min(options, axis=0) - omission_costs
            lowest_costs = np.minimum.accumulate(relative_costs)
            origins.append(np.maximum.accumulate(np.where(relative_costs == lowest_costs, positions, 0)))
            totals.append(lowest_costs + omission_costs)
        return self._trace_back(origins, choices, steps, float(totals[-1][-1]))

    def _trace_back(
        self, origins: list[Array], choices: list[Array], steps: list[list[tuple[int | None, bool]]], cost: float
    ) -> Alignment:
        matches, unmatched = [], []
        node, position = len(origins) - 1, len(self._characters)
        while True:
            unmatched += self._characters[origins[node][position] : position][::-1]
            position = origins[node][position]
            if not node:
                break
            index, is_matched = steps[node][choices[node][position]]
            if index is None:
                node -= 1
                continue
            candidate = self._lattice.candidates[index]
            node = candidate.start
            position -= is_matched
            if not is_matched:
                matches.append(Match(candidate.glyph, None))
            elif not self._is_punctuation[position]:
                is_similar = self._shape_costs[index, self._class_indices[position]] <= 0
                matches.append(Match(candidate.glyph, self._characters[position], is_similar))
        return Alignment(matches[::-1], [item for item in unmatched[::-1] if not is_punctuation(item)], cost)
