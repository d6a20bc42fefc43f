"""The experiments, by number."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from mark1._utils.errors import InputError
from mark1.reproductions import activity, bounds, letters, order, reported_scores, shapes, systems
from mark1.reproductions.findings import Findings

EXPERIMENTS: dict[int, tuple[str, Callable[[], Findings]]] = {
    1: ("Pa and Pc", activity.reproduce_activity),
    2: ("Square against circle", shapes.reproduce_square_and_circle),
    3: ("Bars, against our own computation", systems.reproduce_bars),
    4: ("The gamma system", systems.reproduce_gamma_system),
    5: ("Letters, against assumed pass marks", letters.reproduce_letter_tasks),
    6: ("Removing A-units", letters.reproduce_unit_removal),
    7: ("Spontaneous sorting", systems.reproduce_sorting),
    8: ("Novikoff's and Cover's bounds", bounds.reproduce_bounds),
    9: ("Parity and connectedness", order.reproduce_order),
    10: ("The alphabet, against reported scores", reported_scores.reproduce_alphabet_scores),
    11: ("E against X, against reported scores", reported_scores.reproduce_e_and_x_scores),
}


@dataclass(frozen=True, eq=False)
class Reproduction:
    number: int
    title: str
    findings: Findings

    def summary(self) -> list[dict[str, Any]]:
        return [row.to_dict() | {"experiment": self.number} for row in self.findings.rows]


def run_reproductions(numbers: Collection[int], on_progress: Callable[[int, int], object]) -> list[Reproduction]:
    """Run the numbered experiments, or all if `numbers` is empty. `on_progress` gets the finished and total counts."""
    selected_numbers = sorted(set(numbers) or EXPERIMENTS)
    unknown_numbers = [number for number in selected_numbers if number not in EXPERIMENTS]
    if unknown_numbers:
        raise InputError(f"there is no experiment {unknown_numbers[0]}; choose from 1 to {len(EXPERIMENTS)}")
    reproductions: list[Reproduction] = []
    for number in selected_numbers:
        on_progress(len(reproductions), len(selected_numbers))
        title, run_experiment = EXPERIMENTS[number]
        reproductions.append(Reproduction(number, title, run_experiment()))
    return reproductions


def format_totals(reproductions: list[Reproduction]) -> str:
    rows = [row for reproduction in reproductions for row in reproduction.findings.rows]
    return f"{sum(row.holds for row in rows)} of {len(rows)} rows hold"
