"""Error on MNIST against the number of A-units, as a table and a figure.

python benchmarks/digits.py MNIST FIGURE

MNIST is a directory with the four IDX files. Each point is one run of `digits-large` on another size of board.
"""

import argparse
from pathlib import Path

import mark1
from mark1.experiments.result import Result
from mark1.plotting import style
from mark1.plotting.themes import DASHES

SIZES = 512, 2000, 8000, 32_000, 128_000, 512_000, 1_000_000
# Overrides of the scenario, the fraction of relays that then close, and the sizes to run.
WIRINGS = {
    "3 + 4 cords, all must match": ({}, 1 / 170, SIZES),
    "3 + 3 cords, threshold 1": ({"wiring.inhibitory": 3, "wiring.threshold": 1}, 1 / 4, SIZES[:4]),
}
CLOSED_RELAY_COUNT = 3000  # at the scenario's own pulse of 1 ms


def run_scenario(directory: Path, overrides: dict[str, int], active_fraction: float, a_units: int) -> Result:
    files = {
        f"stimuli.{key}": directory / f"{prefix}-images-idx3-ubyte.gz"
        for key, prefix in (("train", "train"), ("test", "t10k"))
    }
    # A correction then moves a meter equally far at each size.
    pulse = f"{round(CLOSED_RELAY_COUNT / (active_fraction * a_units), 1)}ms"
    return mark1.run("digits-large", {**files, **overrides, "wiring.a_units": a_units, "timing.pulse": pulse})


def plot_errors(errors: dict[str, list[float]], path: Path) -> None:
    ax = style.prepare_axes(None, (8.5, 4.8))
    theme = style.get_theme(ax)
    for (name, error_rates), color in zip(errors.items(), (theme.positive, theme.negative), strict=True):
        ax.loglog(SIZES[: len(error_rates)], error_rates, "o-", color=color, linewidth=2, label=name)
    ax.axhline(0.0061, color=theme.faint, linestyle=DASHES, linewidth=1, label="Kussul and Baidyk's LIRA, 0.61%")
    ax.set_xticks(SIZES, [f"{size:,}" if size < 10**6 else "10⁶" for size in SIZES])
    ax.set_yticks([0.005, 0.01, 0.02, 0.05, 0.1, 0.2])
    ax.yaxis.set_major_formatter(style.create_percent_formatter())
    ax.minorticks_off()
    ax.grid(color=theme.unlit)
    style.set_titles(ax, "ERROR AGAINST A-UNITS", "A-units", "test slides misread", "MNIST, 10,000 test digits")
    style.add_legend(ax)
    style.save_figure(style.get_figure(ax), path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("mnist", type=Path)
    parser.add_argument("figure", type=Path)
    arguments = parser.parse_args()
    errors = {name: [] for name in WIRINGS}
    print("| wiring | A-units | error | time |\n| --- | --- | --- | --- |")
    for name, (overrides, active_fraction, sizes) in WIRINGS.items():
        for a_units in sizes:
            result = run_scenario(arguments.mnist, overrides, active_fraction, a_units)
            errors[name].append(1 - result.test.accuracy)
            print(f"| {name} | {a_units:,} | {errors[name][-1]:.2%} | {result.wall_seconds:.0f} s |", flush=True)
    plot_errors(errors, arguments.figure)


if __name__ == "__main__":
    main()
