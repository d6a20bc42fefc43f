"""Read the same generated pages with `mark1 read` and Tesseract, and print accuracy, speed and memory.

python benchmarks/pages.py STROKES.json.gz FONT_DIRECTORY [--machine MACHINE] [--validation]

The pen samples and fonts are the test part of characters.py. A scan shows plain paper alone; a photograph may also have
a table, ruled lines, a shadow and any ink. Accuracy is 1 − edits / characters, spaces included, and at least 0 for a
page. Times are of whole commands, on every core. --validation uses the other samples and fonts, and also scores the
settings from which Tesseract's were chosen: Sauvola's thresholding, and a whitelist of capitals.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
import timeit
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path

import mark1
from characters import VALIDATION_SAMPLE_COUNT, list_fonts
from page_photographs import count_edits, generate_page
from page_text import CAPITALS, load_trajectories
from timing import run_mark1

CONDITIONS = {"scans": {"table": "none", "ruling": "none", "shadow": "none", "ink": "black"}, "photographs": {}}
TEST_SEED = 20_000
VALIDATION_SEED = 10_000
LARGE_SIZE = 4000, 3000
CORE_COUNT = os.cpu_count()

SAUVOLA = "-c", "thresholding_method=2"
WHITELIST = "-c", f"tessedit_char_whitelist={CAPITALS} "
TESSERACT_MODES = "6", "3"  # one block of text, and automatic layout: which is more accurate depends on the pages
# A child's peak memory starts at its parent's, so a small process starts the command and reports it.
MEMORY_PROBE = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], capture_output=True, check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write_page(directory, seed, **options):
    page = generate_page(seed, **options)
    path = Path(directory, f"{seed}.jpg")
    path.write_bytes(page.content)
    return str(path), page.text


def write_page_sets(directory, sources, page_count, first_seed):
    """Return the (path, text) pairs of each (condition, source)."""
    page_sets = {}
    with ProcessPoolExecutor() as pool:
        for index, (condition, source) in enumerate(product(CONDITIONS, sources)):
            seeds = range(first_seed + index * page_count, first_seed + (index + 1) * page_count)
            write = partial(write_page, directory, **sources[source], **CONDITIONS[condition])
            page_sets[condition, source] = list(pool.map(write, seeds))
    return page_sets


def read_with_mark1(machine, paths):
    return [row["text"] for row in run_mark1("read", machine, *paths, "--json")]


def read_with_tesseract(options, paths):
    """Run one process a core, each over a list of files. That is faster than Tesseract's own threads."""

    def read_share(share):
        environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
        command = ["tesseract", "-", "-", *options]
        output = subprocess.check_output(
            command, input="\n".join(share), text=True, env=environment, stderr=subprocess.DEVNULL
        )
        return output.split("\f")[: len(share)]

    texts = [""] * len(paths)
    shares = [paths[start::CORE_COUNT] for start in range(min(CORE_COUNT, len(paths)))]
    with ThreadPoolExecutor(CORE_COUNT) as pool:
        for start, share_texts in enumerate(pool.map(read_share, shares)):
            texts[start::CORE_COUNT] = share_texts
    return texts


def normalize_text(text):
    """Keep capitals, with one space between words and lines, so that case, punctuation and layout cost nothing."""
    return " ".join(re.sub(r"[^A-Z\s]", "", text.upper()).split())


def compute_accuracy(texts, pages):
    pairs = [(normalize_text(text), normalize_text(expected)) for text, (_, expected) in zip(texts, pages, strict=True)]
    edit_count = sum(min(count_edits(actual, expected), len(expected)) for actual, expected in pairs)
    return 1 - edit_count / sum(len(expected) for _, expected in pairs)


def measure_batches(read_pages, page_sets):
    """Return the table's cells: for each condition, the accuracy on each source and the pages a second over both."""
    cells = []
    for condition in CONDITIONS:
        sets = [pages for (name, _), pages in page_sets.items() if name == condition]
        paths = [path for pages in sets for path, _ in pages]
        start_time = time.perf_counter()
        texts = dict(zip(paths, read_pages(paths), strict=True))
        seconds = time.perf_counter() - start_time
        cells += [f"{compute_accuracy([texts[path] for path, _ in pages], pages):.1%}" for pages in sets]
        cells.append(f"{len(paths) / seconds:.1f}")
    return cells


def measure_command(command):
    """Return the best time of three runs, and the peak memory."""
    command = list(map(str, command))
    times = []
    for _ in range(3):
        start_time = time.perf_counter()
        subprocess.run(command, capture_output=True, check=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})
        times.append(time.perf_counter() - start_time)
    peak = int(subprocess.check_output([sys.executable, "-c", MEMORY_PROBE, *command]))
    return f"{min(times):.2f} s, {peak * (1 if sys.platform == 'darwin' else 1024) / 1e6:.0f} MB"


def measure_read_text(machine, path):
    """Return the best time of three calls in a running program."""
    loaded_machine = mark1.load(machine)
    return f"{min(timeit.repeat(lambda: mark1.read_text(loaded_machine, path), number=1, repeat=3)):.2f} s"


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("strokes")
    parser.add_argument("font_directory")
    parser.add_argument("--machine", help="a trained machine; by default, `handprint` is trained first")
    parser.add_argument("--count", type=int, default=25, help="the pages in each of the four sets")
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    samples = slice(VALIDATION_SAMPLE_COUNT) if arguments.validation else slice(VALIDATION_SAMPLE_COUNT, None)
    sources = {
        "printed": {"fonts": [font.path for font in list_fonts(arguments.font_directory)]},
        "pen": {"trajectories": load_trajectories(arguments.strokes, samples)},
    }
    first_seed = VALIDATION_SEED if arguments.validation else TEST_SEED
    with tempfile.TemporaryDirectory() as directory:
        page_sets = write_page_sets(directory, sources, arguments.count, first_seed)
        large_path, _ = write_page(directory, first_seed - 1, size=LARGE_SIZE, table="wood", **sources["pen"])
        machine = arguments.machine or Path(directory, "handprint")
        if not arguments.machine:
            run_mark1("run", "handprint", "--out", machine, "--no-report")
        read_with_mark1(machine, [large_path])  # compiles the kernels

        columns = [f"{condition}: {column}" for condition in CONDITIONS for column in (*sources, "pages/s")]
        print_row("reader", *columns, "one 12-megapixel photograph")
        print_row(*["---"] * (len(columns) + 2))
        cells = measure_batches(partial(read_with_mark1, machine), page_sets)
        print_row("`mark1 read`", *cells, measure_command([sys.executable, "-m", "mark1", "read", machine, large_path]))
        print_row("`mark1.read_text`", *[""] * len(columns), measure_read_text(machine, large_path))
        for mode in TESSERACT_MODES:
            options = "--psm", mode, *SAUVOLA, *WHITELIST
            cells = measure_batches(partial(read_with_tesseract, options), page_sets)
            print_row(f"Tesseract, `--psm {mode}`", *cells, measure_command(["tesseract", large_path, "-", *options]))
        if arguments.validation:
            for mode, thresholding, whitelist in product(("3", "4", "6", "11"), ((), SAUVOLA), ((), WHITELIST)):
                options = "--psm", mode, *thresholding, *whitelist
                print_row(" ".join(options), *measure_batches(partial(read_with_tesseract, options), page_sets), "")


if __name__ == "__main__":
    main()
