"""Accuracy on a writer's pages, after training on one alphabet sheet or adapting a machine to it.

python benchmarks/sheets.py MACHINE... (--fonts FILE... | --trajectories FILE --samples START STOP)

A writer is a font, or one pen sample of each capital that is perturbed anew wherever it is written.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import mark1
from page_photographs import count_edits, expose_scene, generate_page, photograph_sheet
from page_text import CAPITALS, Pen, Typeface, load_trajectories, write_line

SHEET_SIZE = 1600, 1200
LETTER_HEIGHT = 60  # pixels
PAGE_COUNT = 4
VARIANT_COUNT = 20


def perturb_strokes(strokes, rng):
    """Move, turn and stretch each stroke, and then bend the whole letter, which is 1 high."""
    moved = []
    for stroke in strokes:
        center = stroke.mean(axis=0)
        moved.append((stroke - center) @ (np.eye(2) + rng.normal(0, 0.06, (2, 2))) + center + rng.normal(0, 0.025, 2))
    frequencies, phases, amplitudes = rng.normal(0, 3, (2, 4)), rng.uniform(0, 7, 4), rng.normal(0, 0.03, (4, 2))
    bent = [stroke + np.sin(stroke @ frequencies + phases) @ amplitudes for stroke in moved]
    left = min(stroke[:, 0].min() for stroke in bent)
    return [stroke - [left, 0] for stroke in bent]


def draw_page_options(writer, rng):
    """Return the keywords of `generate_page` for a font file, or for a mapping from capitals to their strokes."""
    if isinstance(writer, str):
        return {"fonts": [writer]}
    variants = {name: [perturb_strokes(writer[name], rng) for _ in range(VARIANT_COUNT)] for name in writer}
    return {"trajectories": variants}


def write_sheet(path, writer, rng, repetitions=1):
    """Photograph the alphabet with a space after each letter, and write its transcription beside it."""
    options = draw_page_options(writer, rng)
    if isinstance(writer, str):
        tool = Typeface(writer, LETTER_HEIGHT, rng)
    else:
        tool = Pen(options["trajectories"], LETTER_HEIGHT, rng)
    rows = [CAPITALS[:9], CAPITALS[9:18], CAPITALS[18:]] * repetitions
    layer = Image.new("L", SHEET_SIZE)
    lines = [
        write_line(layer, tool, list(row), (120, 200 + 105 * index), 1400, LETTER_HEIGHT, rng)[0]
        for index, row in enumerate(rows)
    ]
    sheet = Image.new("RGB", SHEET_SIZE, "white")
    sheet.paste((30, 50, 150), mask=layer)
    path.write_bytes(expose_scene(photograph_sheet(sheet, "wood", rng), "soft", LETTER_HEIGHT, rng))
    path.with_suffix(".gt.txt").write_text("\n".join(lines), "utf-8")


def count_errors(machine, pages):
    """Return the edits that correct the machine's readings, without spaces."""
    return sum(
        count_edits("".join(mark1.read_text(machine, page.content).text.split()), "".join(page.text.split()))
        for page in pages
    )


def measure_writer(writer, seed, machine_paths, sheet_path):
    """Return the error rate on the writer's pages or the original test, by description."""
    rng = np.random.default_rng(seed)
    write_sheet(sheet_path, writer, rng)
    options = draw_page_options(writer, rng)
    pages = [generate_page([seed, index], **options) for index in range(PAGE_COUNT)]
    character_count = sum(len("".join(page.text.split())) for page in pages)
    changes = {"stimuli.train": sheet_path}
    rates = {"sheet alone: pages": count_errors(mark1.run("images", changes).machine, pages) / character_count}
    for path in machine_paths:
        result = mark1.resume(path, changes)
        original_test = result.adaptation["original_test"]
        rates[f"{path} before: pages"] = count_errors(mark1.load(path), pages) / character_count
        rates[f"{path} after: pages"] = count_errors(result.machine, pages) / character_count
        rates[f"{path} before: original test"] = 1 - original_test.before
        rates[f"{path} after: original test"] = 1 - original_test.after
    return rates


def list_pen_writers(path, samples):
    trajectories = load_trajectories(path, samples)
    return [dict(zip(trajectories, sample, strict=True)) for sample in zip(*trajectories.values(), strict=True)]


def print_accuracies():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("machines", nargs="*", help="the machines to adapt")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--fonts", nargs="+", help="font files")
    source.add_argument("--trajectories", help="pen trajectories, as JSON in the format of Chars74K")
    parser.add_argument("--samples", type=int, nargs=2, default=(20, 30), metavar=("START", "STOP"))
    arguments = parser.parse_args()
    writers = arguments.fonts or list_pen_writers(arguments.trajectories, slice(*arguments.samples))
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for seed, writer in enumerate(writers):
            try:
                rows.append(measure_writer(writer, seed, arguments.machines, Path(directory, "sheet.jpg")))
            except mark1.InputError as error:
                print(f"Writer {seed} is left out: {error}")
    print(f"Mean accuracy over {len(rows)} writers")
    for description in rows[0]:
        print(f"{1 - np.mean([row[description] for row in rows]):7.1%}  {description}")


if __name__ == "__main__":
    print_accuracies()
