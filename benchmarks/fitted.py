"""Fit a board to each data set with the defaults, and score it on the simulated machine.

python benchmarks/fitted.py DATA [ROW...]

DATA contains mnist/ (the four IDX files), handwriting/ (train.npz and test.npz) and shapes.tar.gz.
"""

import argparse
import tarfile
import tempfile
import time
from pathlib import Path

import mark1
from mark1.experiments.fitting import describe_choices

ROWS = ("mnist", "handwriting", "mnist-1960", "shapes", "letters")


def prepare_scenario(row: str, data_directory: Path, temporary_directory: Path) -> tuple[str, dict[str, object]]:
    if row == "letters":
        return "letters-moved", {}
    if row == "shapes":
        with tarfile.open(data_directory / "shapes.tar.gz") as archive:
            archive.extractall(temporary_directory, filter="data")
        train = temporary_directory / "shapes/train"
        test = temporary_directory / "shapes/test"
    elif row == "handwriting":
        train = data_directory / "handwriting/train.npz"
        test = data_directory / "handwriting/test.npz"
    else:
        train, test = (data_directory / f"mnist/{prefix}-images-idx3-ubyte.gz" for prefix in ("train", "t10k"))
    preset = "1960" if row == "mnist-1960" else "shared"
    return "images", {"stimuli.train": train, "stimuli.test": test, "machine.preset": preset}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(ROWS)}; by default, all")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a directory to save the boards in")
    arguments = parser.parse_args()
    if not set(arguments.rows) <= set(ROWS):
        parser.error(f"rows must be among {', '.join(ROWS)}, got {', '.join(arguments.rows)}")
    print("| row | random | fitted | exact | fit: CPU | wall | chosen |\n| --- | --- | --- | --- | --- | --- | --- |")
    for row in arguments.rows or ROWS:
        with tempfile.TemporaryDirectory() as temporary_directory:
            name, overrides = prepare_scenario(row, arguments.data, Path(temporary_directory))
            board = Path(arguments.keep or temporary_directory, f"{row}.graphml.gz")
            cpu_start = time.process_time()
            wall_start = time.perf_counter()
            graph = mark1.fit_board(name, overrides)
            mark1.write_board(graph, board)
            cpu_seconds = time.process_time() - cpu_start
            wall_seconds = time.perf_counter() - wall_start
            random_score = mark1.run(name, overrides | {"wiring.board": "contrast"}).test
            fitted_score = mark1.run(name, overrides | {"wiring.board": board}).test
        scores = f"{random_score.accuracy:.2%} | {fitted_score.accuracy:.2%} | {fitted_score.exact:.2%}"
        choices = " ".join(describe_choices(graph))
        print(f"| {row} | {scores} | {cpu_seconds:.0f} s | {wall_seconds:.0f} s | {choices} |", flush=True)


if __name__ == "__main__":
    main()
