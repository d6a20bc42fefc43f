"""The result of an experiment: rows that compare expected with measured values, and plots."""

import operator
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

# The symbol and the comparison of each one-sided relation.
_INEQUALITIES = {
    "at least": ("≥", operator.ge),
    "at most": ("≤", operator.le),
    "above": (">", operator.gt),
    "below": ("<", operator.lt),
}


@dataclass(frozen=True)
class Criterion:
    """How a measured value must relate to the expected one."""

    relation: Literal["within", "at least", "at most", "above", "below"]
    tolerance: float
    source: str  # of the expected value, and how reliable it is
    reason: str  # for the tolerance
    is_theory: bool = False  # a formula is checked, and nothing is simulated

    def build_row(self, name: str, expected: float, measured: float, explanation: str = "") -> "Row":
        return Row(name, float(expected), float(measured), self, explanation)


@dataclass(frozen=True)
class Row:
    """One comparison of a measured with an expected value."""

    name: str
    expected: float
    measured: float
    criterion: Criterion
    explanation: str  # of a known disagreement, or ""

    @property
    def holds(self) -> bool:
        if self.criterion.relation == "within":
            return abs(self.measured - self.expected) <= self.criterion.tolerance
        _, compare = _INEQUALITIES[self.criterion.relation]
        return bool(compare(self.measured, self._limit))

    @property
    def _limit(self) -> float:
        if self.criterion.relation == "at least":
            return self.expected - self.criterion.tolerance
        return self.expected + self.criterion.tolerance

    @property
    def title(self) -> str:
        return f"{self.name} (theory)" if self.criterion.is_theory else self.name

    @property
    def expected_text(self) -> str:
        if self.criterion.relation != "within":
            symbol, _ = _INEQUALITIES[self.criterion.relation]
            return f"{symbol} {self._limit:.4g}"
        if self.criterion.tolerance:
            return f"{self.expected:.4g} ± {self.criterion.tolerance:g}"
        return f"{self.expected:.4g}"

    @property
    def measured_text(self) -> str:
        return f"{round(self.measured, 4):.4g}"

    @property
    def verdict(self) -> str:
        return "holds" if self.holds else "DISAGREES"

    def to_dict(self) -> dict[str, Any]:
        """Return the row with the keys of `mark1 reproduce --json`."""
        criterion = self.criterion
        return {
            "name": self.name,
            "expected": self.expected,
            "measured": self.measured,
            "holds": self.holds,
            "relation": criterion.relation,
            "tolerance": criterion.tolerance,
            "source": criterion.source,
            "reason": criterion.reason,
            "theory": criterion.is_theory,
            "why": "" if self.holds else self.explanation,
        }


@dataclass(frozen=True, eq=False)
class Series:
    label: str
    x: ArrayLike
    y: ArrayLike
    kind: Literal["simulated", "scattered", "theory", "expected"] = "simulated"
    color_index: int = 0  # related series share one


@dataclass(frozen=True, eq=False)
class Plot:
    title: str
    x_label: str
    y_label: str
    series: list[Series]
    log_x: bool = False


@dataclass(frozen=True, eq=False)
class Findings:
    setup: str  # a paragraph for the report
    rows: list[Row]
    plots: list[Plot]
