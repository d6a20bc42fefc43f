"""Moving slides. The check is the number of lit cells in each implementation's frames."""

from functools import cache

import numpy as np
from PIL import Image, ImageSequence

import mark1
from timing import Job, make_unique_path, register_row


def describe_frames(frames):
    return f"{np.count_nonzero(frames):,} cells"


def describe_slides(slides):
    return describe_frames(slides.pictures)


@cache
def get_letters(count):
    letters = mark1.letters()
    return letters[np.arange(count) % len(letters)]


def roll_pictures(pictures):
    directions = [(-1, 2), (1, 2), (-1, 1), (1, 1)]
    paths = [[np.roll(pictures, sign * frame, axis) for frame in (-2, -1, 0)] for sign, axis in directions]
    return np.concatenate([np.stack(frames, axis=1) for frames in paths])


def read_gifs(files):
    animations = []
    for file in files:
        with Image.open(file) as image:
            frames = [
                frame.convert("L").resize((20, 20), Image.Resampling.BOX) for frame in ImageSequence.Iterator(image)
            ]
        animations.append(np.array(frames) < 128)
    return np.array(animations)


@register_row("move", "move letters in four directions", "{} letters", 26, 20_000, peer="NumPy")
def build_move_jobs(count):
    letters = get_letters(count)
    pictures = letters.pictures
    return [
        Job(lambda: mark1.move_slides(letters), describe_slides),
        Job(lambda: roll_pictures(pictures), describe_frames),
    ]


@register_row("gifs", "load animations", "{} GIFs", 12, 1000, peer="Pillow")
def build_gif_jobs(count):
    files = []
    for frames in mark1.move_slides(get_letters(count // 4)).pictures:
        first, *others = (Image.fromarray(~frame).resize((60, 60)).convert("L") for frame in frames)
        files.append(make_unique_path(".gif"))
        first.save(files[-1], save_all=True, append_images=others, duration=100)
    return [
        Job(lambda: mark1.images(files, frame="whole", size=1, stroke=1), describe_slides),
        Job(lambda: read_gifs(files), describe_frames),
    ]
