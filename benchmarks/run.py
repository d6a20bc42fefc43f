"""Time each feature of mark1 beside its peer, and print one Markdown table.

python benchmarks/run.py [--mnist DIRECTORY] [NAME...]

A name is a row, a group of rows or a pattern such as 'board-*'. Where a cell has two parts, they are for the small
input and the large. Each time is the best of rounds in which the implementations alternate, on every core. The ratio
is the peer's time over mark1's, and a target ratio is for the large input. The check gives mark1's result, then the
peer's; a bare percentage is an accuracy.
"""

import argparse
import contextlib
import tempfile
from fnmatch import fnmatch
from importlib import import_module
from pathlib import Path

from timing import ROWS, Measurement, Row
from workload import Workload

GROUPS = (
    "targets",
    "release",
    "startup",
    "machine",
    "simulation",
    "slides",
    "motion",
    "boards",
    "conversion",
    "lab",
    "lesions",
    "explanation",
    "views",
    "console",
    "classroom",
)
COLUMNS = ("name", "work", "interface", "input", "mark1", "peer", "peer's time", "ratio", "target", "check")


def format_number(number: float) -> str:
    return f"{number:,.0f}" if number >= 100 else f"{number:.3g}"


def format_duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{format_number(seconds)} s"
    if seconds >= 1e-3:
        return f"{format_number(seconds * 1e3)} ms"
    return f"{format_number(seconds * 1e6)} µs"


def format_checks(measurements: list[Measurement]) -> str:
    texts = [f"{check:.1%}" if isinstance(check, float) else check for _, check in measurements]
    return f"both {texts[0]}" if len(set(texts)) < len(texts) else " v ".join(texts)


def format_target(row: Row, times: list[float], ratios: list[float]) -> str:
    if row.target_seconds:
        return f"< {row.target_seconds} s, {'met' if max(times) < row.target_seconds else '**missed**'}"
    if row.target_ratio:
        return f"≥ {row.target_ratio}×, {'met' if ratios[-1] >= row.target_ratio else '**missed**'}"
    return ""


def measure_row(row: Row) -> list[str]:
    """The text of each of `COLUMNS`."""
    measurements_by_size = row.measure_sizes()
    times = [measurements[0].seconds for measurements in measurements_by_size]
    peer_times = [measurements[1].seconds for measurements in measurements_by_size if row.peer]
    ratios = [peer_seconds / seconds for peer_seconds, seconds in zip(peer_times, times, strict=False)]
    return [
        row.name,
        row.description,
        row.interface,
        row.input_template.format(" / ".join(f"{size:,}" if isinstance(size, int) else size for size in row.sizes)),
        " / ".join(map(format_duration, times)),
        row.peer,
        " / ".join(map(format_duration, peer_times)),
        " / ".join(f"{format_number(ratio)}×" for ratio in ratios),
        format_target(row, times, ratios),
        " / ".join(dict.fromkeys(map(format_checks, measurements_by_size))),
    ]


def main() -> None:
    for group in GROUPS:
        import_module(f"rows.{group}")
    ROWS.sort(key=lambda row: GROUPS.index(row.group))  # some groups import later ones
    listing = "\n".join(f"{group}: {' '.join(row.name for row in ROWS if row.group == group)}" for group in GROUPS)
    parser = argparse.ArgumentParser(description=__doc__, epilog=listing, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=["*"], metavar="NAME", help="by default, every row")
    parser.add_argument(
        "--mnist", type=Path, metavar="DIRECTORY", help="MNIST's four IDX files, for the targets' slides"
    )
    arguments = parser.parse_args()
    if arguments.mnist:
        Workload.mnist_directory = arguments.mnist.resolve()
    selected_rows = []
    for name in arguments.names:
        rows = [row for row in ROWS if fnmatch(row.name, name) or row.group == name]
        if not rows:
            parser.error(f"no row or group is named {name!r}; --help lists them")
        selected_rows += rows
    print("|", " | ".join(COLUMNS), "|\n|" + " --- |" * len(COLUMNS))
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        for row in dict.fromkeys(selected_rows):
            print("|", " | ".join(measure_row(row)), "|", flush=True)


if __name__ == "__main__":
    main()
