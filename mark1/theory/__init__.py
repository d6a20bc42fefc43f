"""What a perceptron should do, by formula or by linear programming. docs/reproductions.md has examples."""

from mark1.theory.formulas import learning_limit, pa, pc, separable_share, threshold_for
from mark1.theory.separability import can_learn, most_corrections, overlaps

__all__ = [
    "can_learn",
    "learning_limit",
    "most_corrections",
    "overlaps",
    "pa",
    "pc",
    "separable_share",
    "threshold_for",
]
