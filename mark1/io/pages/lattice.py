"""The ways to divide one line's ink into characters, each with a cost from its geometry.

The ink is divided into fragments, ordered from left to right. A candidate character is a range of fragments, and a
reading of the line is a path of candidates and skipped fragments. Costs are on the scale of negative log probabilities.
"""

from dataclasses import dataclass
from typing import NamedTuple

from mark1._utils.typing import Array
from mark1.io.pages.glyphs import Glyph


class Candidate(NamedTuple):
    """The fragments `start` <= index < `end` as one character."""

    start: int
    end: int
    cost: float
    glyph: Glyph
    is_mark: bool  # too small for a letter, but it may be punctuation
    has_accent: bool = False  # it includes a mark above the letter, which may also be a speck


@dataclass(frozen=True, eq=False)
class Lattice:
    candidates: tuple[Candidate, ...]  # sorted by `end`
    skip_costs: Array  # (fragments,) the cost of dropping each as a speck or as punctuation
    outlines: Array  # (2, fragments, bands) the left and right x in line heights, or ±infinity where there is no ink

    def find_best_path(self, costs: Array | None = None) -> list[int]:
        """Return the indices of the candidates on the cheapest path, with `costs` in place of their own if given."""
        totals = [0.0]
        choices: list[int | None] = []
        index = 0
        for end, skip_cost in enumerate(self.skip_costs.tolist(), 1):
            best, choice = totals[-1] + skip_cost, None
            while index < len(self.candidates) and (candidate := self.candidates[index]).end == end:
                total = totals[candidate.start] + (candidate.cost if costs is None else costs[index])
                if total < best:
                    best, choice = total, index
                index += 1
            totals.append(best)
            choices.append(choice)
        path = []
        end = len(choices)
        while end:
            if (choice := choices[end - 1]) is None:
                end -= 1
            else:
                path.append(choice)
                end = self.candidates[choice].start
        return path[::-1]
