"""Slides made with Pillow and NumPy."""

import math
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from peers import matrices


def project_image(ink):
    """The ink of a grey image, cropped, scaled to span 16 of 20 cells and centred."""
    ink = ImageOps.contain(ink.crop(Image.fromarray(np.asarray(ink) > 127).getbbox()), (16, 16), Image.Resampling.BOX)
    retina = Image.new("L", (20, 20))
    retina.paste(ink, ((20 - ink.width) // 2, (20 - ink.height) // 2))
    return np.asarray(retina) > 100


def render_letters(alphabet, fonts):
    faces = [ImageFont.truetype(font, 96, layout_engine=ImageFont.Layout.BASIC) for font in fonts]
    return np.array([project_image(_render_letter(letter, face)) for face in faces for letter in alphabet])


def _render_letter(letter, face):
    image = Image.new("L", (144, 128))
    ImageDraw.Draw(image).text((16, 0), letter, 255, face)
    return image


def _map_on_cores(function, items, chunk_size):
    """Apply a function from a list of items to an array, on every core if there are at least four chunks."""
    if len(items) < 4 * chunk_size:
        return function(items)
    from concurrent.futures import ProcessPoolExecutor  # Pillow holds the GIL for most of a small image

    with ProcessPoolExecutor() as pool:
        chunks = (items[start : start + chunk_size] for start in range(0, len(items), chunk_size))
        return np.concatenate(list(pool.map(function, chunks)))


def load_files(files):
    return _map_on_cores(_load_chunk, files, 100)


def _load_chunk(files):
    return np.array([project_image(ImageOps.invert(Image.open(file).convert("L"))) for file in files])


def load_directory(directory):
    files = sorted(Path(directory).glob("*/*.png"))
    return load_files(files), [file.parent.name for file in files]


def classify_files(machine_file, *files):
    """The label of each image file."""
    arrays = np.load(machine_file)
    slides = load_files(files).reshape(len(files), -1)
    board = matrices.Board(*(arrays[name] for name in matrices.Board._fields))
    indices = matrices.recognise_slides(board, arrays["weights"], arrays["code_matrix"], slides)
    return arrays["classes"][indices].tolist()


def shift_and_add_noise(slides, copies, shift, noise, random):
    """Shifted and noisy copies: the whole set, `copies` times."""
    padded = np.pad(slides, ((0, 0), (shift, shift), (shift, shift)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, slides.shape[1:], (1, 2))
    indices = np.tile(np.arange(len(slides)), copies)
    shifted = windows[indices, *random.integers(2 * shift + 1, size=(2, len(indices)))]
    # Sampling the cells that flip is faster than sampling a number for every cell.
    shifted.reshape(-1)[random.integers(shifted.size, size=random.binomial(shifted.size, noise))] ^= True
    return shifted


def rotate_and_scale(slides, copies, degrees, scale, random):
    """Rotated and scaled copies, by one affine transform each."""
    parameters = random.uniform(-1, 1, (copies * len(slides), 2)) * [math.radians(degrees), scale]
    return _map_on_cores(partial(_transform_chunk, slides), parameters, 8 * len(slides))


def _transform_chunk(slides, parameters):
    transformed = []
    images = [Image.fromarray(slide * np.uint8(255)) for slide in slides]
    for image, (angle, zoom) in zip(cycle(images), parameters.tolist()):
        cos = math.cos(angle) / (1 + zoom)
        sin = math.sin(angle) / (1 + zoom)
        matrix = cos, sin, 10 * (1 - cos - sin), -sin, cos, 10 * (1 + sin - cos)
        result = image.transform((20, 20), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR)
        transformed.append(result.tobytes())
    return np.frombuffer(b"".join(transformed), np.uint8).reshape(-1, 20, 20) > 127
