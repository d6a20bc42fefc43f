"""Inputs that several groups of rows share. Each is created once, and files go to the working directory."""

from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont

import mark1
from mark1.stimuli.fonts import FAMILIES
from peers import matrices
from timing import make_unique_path

FONTS = {
    family: [str(Path(matplotlib.get_data_path(), f"fonts/ttf/{file}.ttf")) for file in styles.values()]
    for family, styles in FAMILIES.items()
}
GREEK_FAMILIES = ["dejavu-sans", "dejavu-serif", "stix"]
GREEK_FONTS = [font for family in GREEK_FAMILIES for font in FONTS[family]]


def format_overrides(overrides):
    """The command-line arguments for overrides of a scenario."""
    return [argument for key, value in overrides.items() for argument in ("--set", f"{key}={value}")]


def compute_accuracy(predicted, expected):
    return float(np.mean(np.asarray(predicted, object) == np.asarray(expected, object)))


@cache
def get_greek_slides():
    return mark1.letters("greek", GREEK_FAMILIES)


@cache
def get_reference_machine():
    """A machine trained on the Greek capitals, which scores slides of them."""
    machine = mark1.Machine(mark1.random_board(seed=11), pulse="10ms")
    slides = mark1.distort(get_greek_slides(), copies=100, shift=1, rotation=8, scale=0.1, noise=0.02, seed=11)
    mark1.train(machine, slides)
    return machine


def score_slides(pictures, labels):
    return compute_accuracy(get_reference_machine().read(pictures).labels, labels)


@cache
def get_reference_files():
    """The reference machine in mark1's file format, and in a peer's."""
    machine = get_reference_machine()
    machine_file = make_unique_path(".npz")
    mark1.save(machine, machine_file)
    peer_file = make_unique_path(".npz")
    np.savez(
        peer_file,
        **matrices.convert_graph(machine.graph())._asdict(),
        weights=machine.potentiometers.astype(np.float32),
        code_matrix=matrices.build_code_matrix(machine.code.lamps),
        classes=machine.code.classes,
    )
    return machine_file, peer_file


@cache
def get_png_dataset(count):
    """PNG files of Greek capitals on a noisy background, by class: the root directory, the files and their labels."""
    directory = make_unique_path()
    random = np.random.default_rng(count)
    classes = get_greek_slides().classes
    fonts = [ImageFont.truetype(font, size) for font in GREEK_FONTS for size in (36, 44, 52)]
    for index in range(count):
        letter = classes[index % len(classes)]
        image = Image.new("L", (72, 72), 230)
        ImageDraw.Draw(image).text(tuple(random.integers(32, 41, 2)), letter, 30, random.choice(fonts), "mm")
        image = image.rotate(random.uniform(-6, 6), Image.Resampling.BILINEAR, fillcolor=230)
        (directory / letter).mkdir(parents=True, exist_ok=True)
        noise = random.integers(8, size=(72, 72), dtype=np.uint8)
        Image.fromarray(image + noise).save(directory / letter / f"{index}.png")
    files = sorted(directory.glob("*/*.png"))
    return directory, files, [file.parent.name for file in files]


@cache
def get_result(a_units):
    """A run of `letters-printed`; on more A-units than the cabinet has, a short one."""
    if a_units == 512:
        return mark1.run("letters-printed")
    overrides = {"stimuli.copies": 1, "stimuli.test_copies": 1, "training.epochs": 2, "training.code": "binary"}
    return mark1.run("letters-printed", {"machine.preset": "ideal", "wiring.a_units": a_units, **overrides})


@cache
def get_result_directory(a_units):
    return get_result(a_units).save(make_unique_path())
