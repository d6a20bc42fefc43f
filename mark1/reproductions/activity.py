"""Pa and Pc on simulated boards, against the formulas and the figures of 1958."""

from typing import NamedTuple

import numpy as np

from mark1._utils.typing import Array
from mark1.facade.machine import Machine
from mark1.reproductions.findings import Criterion, Findings, Plot, Series
from mark1.reproductions.fixtures import RETINA_SIDE, build_machine, build_recipe, draw_uniform_array
from mark1.theory.formulas import pa, pc

_A_UNITS = 100_000
_PAIR_COUNT = 100  # of pictures, for each row
_PLOTTED_PAIR_COUNT = 8  # for each point of a curve
_OVERLAP_FIGURE = 6  # its x axis is the overlap; that of the others is the lit fraction
_SERIES_PER_POINT = 3

_FIGURE_SOURCE = "Rosenblatt 1958, Figs. 4 to 6"
_FIGURE_REASON = "A value can be read off the printed curves to 0.02."
_BOARD_MATCHES_FIGURE = Criterion("within", 0.02, _FIGURE_SOURCE, _FIGURE_REASON)
_FORMULA_MATCHES_FIGURE = Criterion("at most", 0.02, _FIGURE_SOURCE, _FIGURE_REASON, is_theory=True)
_BOARD_MATCHES_FORMULA = Criterion(
    "at most",
    0.01,
    "Rosenblatt 1958, the formulas for Pa and Pc",
    "Three standard errors of the rarest case, a Pc of 0.11 over some 10,000 closings.",
)


class _Wiring(NamedTuple):
    excitatory: int
    inhibitory: int
    threshold: int

    @property
    def label(self) -> str:
        return f"x={self.excitatory} y={self.inhibitory} θ={self.threshold}"


class _PublishedPoint(NamedTuple):
    figure: int
    wiring: _Wiring
    lit: float
    overlap: float | None  # None for Pa
    value: float  # read from the figure


_POINTS = (
    _PublishedPoint(4, _Wiring(10, 0, 1), lit=0.2, overlap=None, value=0.89),
    _PublishedPoint(4, _Wiring(7, 3, 1), lit=0.5, overlap=None, value=0.82),
    _PublishedPoint(4, _Wiring(5, 5, 1), lit=0.5, overlap=None, value=0.38),
    _PublishedPoint(4, _Wiring(3, 7, 1), lit=0.2, overlap=None, value=0.14),
    _PublishedPoint(5, _Wiring(7, 3, 1), lit=0.2, overlap=0, value=0.51),
    _PublishedPoint(5, _Wiring(7, 3, 2), lit=0.5, overlap=0, value=0.40),
    _PublishedPoint(5, _Wiring(5, 5, 1), lit=0.2, overlap=0, value=0.24),
    _PublishedPoint(6, _Wiring(10, 0, 10), lit=0.5, overlap=0.8, value=0.11),
)


def reproduce_activity() -> Findings:
    wirings = {point.wiring for point in _POINTS}
    machines = {wiring: build_machine(build_recipe(_A_UNITS, *wiring), seed=1) for wiring in wirings}
    plots = {
        4: Plot("Fig. 4: Pa", "share of cells lit", "Pa", []),
        5: Plot("Fig. 5: Pc with no overlap", "share of cells lit", "Pc", []),
        6: Plot("Fig. 6: Pc with half the cells lit", "overlap", "Pc", []),
    }
    rows = []
    board_errors = []
    figure_errors = []
    for point in _POINTS:
        machine = machines[point.wiring]
        plot = plots[point.figure]
        measured = _measure_probability(machine, point.lit, point.overlap, _PAIR_COUNT)
        predicted = _predict_probability(point.wiring, point.lit, point.overlap)
        name = f"{plot.y_label}, Fig. {point.figure}: {point.wiring.label} R={point.lit}"
        rows.append(_BOARD_MATCHES_FIGURE.build_row(name, point.value, measured))
        board_errors.append(abs(measured - predicted))
        figure_errors.append(abs(predicted - point.value))
        plot.series.extend(_build_series(machine, point, color_index=len(plot.series) // _SERIES_PER_POINT))
    rows.append(_BOARD_MATCHES_FORMULA.build_row("Largest gap, boards to formulas", 0, max(board_errors)))
    rows.append(_FORMULA_MATCHES_FIGURE.build_row("Largest gap, formulas to figures", 0, max(figure_errors)))
    setup = (
        f"Boards of {_A_UNITS:,} A-units, each with x excitatory and y inhibitory cords from anywhere and threshold θ, "
        f"see {_PAIR_COUNT} pairs of random pictures with the share R of the cells lit."
    )
    return Findings(setup, rows, list(plots.values()))


def _build_series(machine: Machine, point: _PublishedPoint, color_index: int) -> list[Series]:
    """Return the predicted and the simulated curve through `point`, and the point itself."""
    conditions: list[tuple[float, float | None]]  # lit and overlap
    if point.figure == _OVERLAP_FIGURE:
        x_values = np.linspace(0, 1, 21)
        conditions = [(point.lit, overlap) for overlap in x_values]
        point_x = point.overlap or 0
    else:
        x_values = np.linspace(0.05, 0.5, 19)
        conditions = [(lit, point.overlap) for lit in x_values]
        point_x = point.lit
    predicted = [_predict_probability(point.wiring, lit, overlap) for lit, overlap in conditions]
    measured = [_measure_probability(machine, lit, overlap, _PLOTTED_PAIR_COUNT) for lit, overlap in conditions[::2]]
    return [
        Series("", x_values, predicted, "theory", color_index),
        Series(point.wiring.label, x_values[::2], measured, "simulated", color_index),
        Series("", [point_x], [point.value], "expected", color_index),
    ]


def _predict_probability(wiring: _Wiring, lit: float, overlap: float | None) -> float:
    return pa(*wiring, lit) if overlap is None else pc(*wiring, lit, overlap)


def _measure_probability(machine: Machine, lit: float, overlap: float | None, pair_count: int) -> float:
    """Measure Pa, or Pc if `overlap` is given, on `pair_count` pairs of random pictures."""
    ranks = draw_uniform_array(1, "pictures", (pair_count, RETINA_SIDE**2)).argsort(axis=1)
    lit_count = round(lit * RETINA_SIDE**2)

    def compute_activity(first_rank: int) -> Array:
        return machine.activity((first_rank <= ranks) & (ranks < first_rank + lit_count))

    first_activity = compute_activity(0)
    if overlap is None:
        return float(np.count_nonzero(first_activity) / first_activity.size)
    second_activity = compute_activity(round(lit_count * (1 - overlap)))
    return float(np.count_nonzero(first_activity & second_activity) / np.count_nonzero(first_activity))
