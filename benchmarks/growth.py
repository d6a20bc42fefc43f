"""How time grows with slides and cords, and memory with presentations.

python benchmarks/growth.py
"""

import resource
import timeit
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import mark1
from mark1.board.recipes import generate_board, read_recipe

DISTORTIONS = {"shift": 1, "noise": 0.02}
FACTORS = 1, 10, 100


def make_slides(slide_count):
    letters = mark1.letters()
    return mark1.distort(letters, copies=slide_count // len(letters) + 1, **DISTORTIONS)[:slide_count]


def time_training_and_reading(slide_count, a_units=512, cords=6):
    """The seconds to train for an epoch on fresh slides, and to read them."""
    recipe = read_recipe("anywhere", {"a_units": a_units, "excitatory": cords // 2, "inhibitory": cords // 2})
    board = generate_board(recipe, 20, 20, None, seed=1)
    slides = make_slides(slide_count)
    machine = None

    def reset_machine():
        nonlocal machine
        machine = mark1.Machine(board, preset="ideal")

    def train_epoch():
        mark1.train(machine, slides, epochs=1, code="binary", fresh=DISTORTIONS)

    training_times = timeit.repeat(train_epoch, setup=reset_machine, number=1)
    reading_times = timeit.repeat(lambda: machine.read(slides), number=1)
    return min(training_times), min(reading_times)


def print_time_table():
    print("| what grows | from | train: 1× | 10× | 100× | read: 1× | 10× | 100× |\n|" + " --- |" * 8)
    for name, base_size, measure_times in (
        ("slides", "50,000", lambda factor: time_training_and_reading(50_000 * factor)),
        (
            "cords, by more A-units",
            "5,120 × 6",
            lambda factor: time_training_and_reading(10_000, a_units=5120 * factor),
        ),
        ("cords of each A-unit", "512 × 20", lambda factor: time_training_and_reading(100_000, cords=20 * factor)),
    ):
        columns = zip(*map(measure_times, FACTORS), strict=True)
        cells = (
            f"{1000 * small:.3g} ms | {medium / small:.1f}× | {large / small:.0f}×" for small, medium, large in columns
        )
        print(f"| {name} | {base_size} |", " | ".join(cells), "|", flush=True)


def measure_probed_run(presentations, every, keep=None):
    machine = mark1.Machine(mark1.random_board())
    slides = make_slides(10_000)
    probes = [machine.probe(signal, every=every, keep=keep) for signal in ("a_units", "meters", "potentiometers")]
    start_time = timeit.default_timer()
    result = mark1.train(machine, slides, epochs=presentations // len(slides), code="binary", fresh=DISTORTIONS)
    seconds = timeit.default_timer() - start_time
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    kept = sum(map(len, probes))
    dropped = sum(probe.dropped for probe in probes)
    sampled = f"every {every}" if every else "at each change"
    return f"| {result.presentations:,} | {sampled} | {kept:,} | {dropped:,} | {seconds:.0f} s | {megabytes:.0f} MB |"


def print_memory_table():
    print("| presentations | probes | samples kept | dropped | time | peak memory |\n|" + " --- |" * 6)
    runs = [(1_000_000 * factor, "5min", 1000) for factor in FACTORS] + [(100_000, None, None), (1_000_000, None, None)]
    # A new process for each run, since a peak cannot be reset.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(measure_probed_run, 10_000, "5min").result()  # compiling would set a higher peak
        for row in pool.map(measure_probed_run, *zip(*runs, strict=True)):
            print(row, flush=True)


if __name__ == "__main__":
    print_memory_table()  # first, since a child's peak starts at its parent's size
    print()
    print_time_table()
