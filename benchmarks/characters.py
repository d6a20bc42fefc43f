"""Score the shipped machines and Tesseract, on capitals that none was trained on, one a picture.

python benchmarks/characters.py STROKES.json.gz FONT_DIRECTORY [--validation]

STROKES holds the pen trajectories of Chars74K, as {character: [sample][stroke][x, y]}. The first 20 samples of each
letter are the validation set on which the scenarios are tuned, and the rest are the test.
docs/reading.md lists the fonts.
"""

import argparse
import gzip
import json
import os
import shutil
import string
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.font_manager import findSystemFonts
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageOps

import mark1
from mark1.stimuli.fonts import Font

CAPITALS = string.ascii_uppercase
VALIDATION_SAMPLE_COUNT = 20
PEN_WIDTHS = 0.03, 0.08, 0.14  # of the letter's longer side
COARSE_SIZE = 16, 20
# The training fonts with their relatives, and fonts that have symbols at the codes of the capitals.
EXCLUDED_FAMILIES = "dejavu", "stix", "symbol", "d050", "initials", "keyboard"


def draw_trajectory(strokes, pen_width):
    points = np.concatenate(strokes)
    scale = 200 / np.ptp(points, axis=0).max()
    radius = 100 * pen_width
    image = Image.new("L", tuple((np.ptp(points, axis=0) * scale + 80).astype(int)), 255)
    draw = ImageDraw.Draw(image)
    for stroke in strokes:
        path = [tuple(point) for point in (np.array(stroke) - points.min(axis=0)) * scale + 40]
        draw.line(path, fill=0, width=round(2 * radius))
        for point in path:
            draw.circle(point, radius, fill=0)
    return image.reduce(3)


def make_coarse(image):
    """Crop to the ink, and stretch it over a few bilevel pixels."""
    cropped = image.crop(ImageOps.invert(image).getbbox()).resize(COARSE_SIZE, Image.Resampling.BOX)
    return cropped.point(lambda level: 255 * (level > 170))


def load_pen_sets(path, is_validation):
    trajectories = json.loads(gzip.decompress(Path(path).read_bytes()))
    part = slice(VALIDATION_SAMPLE_COUNT) if is_validation else slice(VALIDATION_SAMPLE_COUNT, None)
    samples = [(strokes, letter) for letter in CAPITALS for strokes in trajectories[letter][part]]
    return {
        "pen": [(draw_trajectory(strokes, width), letter) for width in PEN_WIDTHS for strokes, letter in samples],
        "coarse pen": [(make_coarse(draw_trajectory(strokes, PEN_WIDTHS[-1])), letter) for strokes, letter in samples],
    }


def list_fonts(directory):
    """Return up to four styles of each family."""
    fonts_by_family = {}
    for path in sorted(findSystemFonts(str(directory))):
        family = FT2Font(path).family_name.lower()
        font = Font(Path(path).stem, Path(path))
        is_excluded = any(word.startswith(EXCLUDED_FAMILIES) for word in (family, *family.split()))
        if not is_excluded and not font.find_missing_letters(CAPITALS):
            fonts_by_family.setdefault(family, []).append(font)
    return [font for fonts in fonts_by_family.values() for font in fonts[:: -(-len(fonts) // 4)]]


def render_fonts(fonts):
    return [
        (Image.fromarray(255 - np.pad(font.render_letter(letter), 12)), letter) for font in fonts for letter in CAPITALS
    ]


def score_machine(machine, examples):
    pictures, labels = zip(*examples, strict=True)
    return mark1.score(machine, mark1.images(pictures, labels, like=machine)).accuracy


def score_tesseract(examples):
    """Use its mode for single characters, restricted to capitals, on pictures of the size that it prefers."""
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, f"{index}.png") for index in range(len(examples))]
        for path, (image, _) in zip(paths, examples, strict=True):
            ImageOps.expand(ImageOps.contain(image, (56, 56)), 12, fill=255).save(path)
        list_path = Path(directory, "files.txt")
        list_path.write_text("\n".join(map(str, paths)))
        command = ["tesseract", list_path, "-", "--psm", "10", "-c", f"tessedit_char_whitelist={CAPITALS}"]
        process = subprocess.run(
            command, capture_output=True, text=True, check=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"}
        )
    answers = [page.strip()[:1] for page in process.stdout.split("\f")]
    return np.mean([answer == letter for answer, (_, letter) in zip(answers, examples, strict=True)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("strokes")
    parser.add_argument("font_directory")
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    sets = load_pen_sets(arguments.strokes, arguments.validation)
    fonts = list_fonts(arguments.font_directory)
    sets[f"{len(fonts)} fonts"] = render_fonts(fonts)
    print("| reader |", " | ".join(f"{name} ({len(examples):,})" for name, examples in sets.items()), "|")
    print("| --- " * (len(sets) + 1) + "|")
    for name in ("letters-printed", "letters", "handprint"):
        machine = mark1.run(name).machine
        print(f"| `{name}` |", " | ".join(f"{score_machine(machine, examples):.1%}" for examples in sets.values()), "|")
    if shutil.which("tesseract"):
        print("| Tesseract |", " | ".join(f"{score_tesseract(examples):.1%}" for examples in sets.values()), "|")


if __name__ == "__main__":
    main()
