"""Creating slides. The check is the reference machine's accuracy on each implementation's slides."""

import numpy as np

import inputs
import mark1
from peers import pictures
from timing import Job, register_row, run_mark1


def score_labelled_slides(slides):
    return inputs.score_slides(slides, slides.labels)


def score_peer_slides(slides):
    """For a peer's slides, which cycle through the alphabet."""
    return inputs.score_slides(slides, np.resize(inputs.get_greek_slides().classes, len(slides)))


@register_row("letters", "draw Greek capitals", "{} faces", 1, 12, peer="Pillow")
def build_letters_jobs(count):
    alphabet = inputs.get_greek_slides().classes
    fonts = inputs.GREEK_FONTS[:count]
    return [
        Job(lambda: mark1.letters(alphabet, fonts), score_labelled_slides),
        Job(lambda: pictures.render_letters(alphabet, fonts), score_peer_slides),
    ]


@register_row("images", "load a directory of images", "{} PNGs", 48, 2400, peer="Pillow")
def build_images_jobs(count):
    directory, _, _ = inputs.get_png_dataset(count)
    return [
        Job(lambda: mark1.images(directory, stroke=1), score_labelled_slides),
        Job(lambda: pictures.load_directory(directory), lambda loaded: inputs.score_slides(*loaded)),
    ]


@register_row("test-command", "`mark1 test`", "{} PNGs", 48, 2400, rounds=1)
def build_test_command_jobs(count):
    machine, _ = inputs.get_reference_files()
    directory, _, _ = inputs.get_png_dataset(count)
    return [Job(lambda: run_mark1("test", machine, directory, "--json"), lambda score: score["accuracy"])]


@register_row("distort", "shift and add noise", "{} slides", 288, 144_000, peer="NumPy")
def build_distort_jobs(count):
    slides = inputs.get_greek_slides()
    random = np.random.default_rng(0)
    cells = slides.pictures
    copies = count // len(slides)
    return [
        Job(lambda: mark1.distort(slides, copies=copies, shift=1, noise=0.03), score_labelled_slides),
        Job(lambda: pictures.shift_and_add_noise(cells, copies, 1, 0.03, random), score_peer_slides),
    ]


@register_row("distort-turn", "rotate and scale", "{} slides", 288, 28_800, peer="Pillow")
def build_distort_turn_jobs(count):
    slides = inputs.get_greek_slides()
    random = np.random.default_rng(0)
    cells = slides.pictures
    copies = count // len(slides)
    return [
        Job(lambda: mark1.distort(slides, copies=copies, rotation=10, scale=0.1), score_labelled_slides),
        Job(lambda: pictures.rotate_and_scale(cells, copies, 10, 0.1, random), score_peer_slides),
    ]
