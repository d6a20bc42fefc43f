"""Seeded, photograph-like pages of capitals with their transcriptions.

python benchmarks/page_photographs.py OUTPUT_DIRECTORY --count 20 (--fonts FILE... | --trajectories FILE)
"""

import argparse
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from page_text import CAPITALS, Pen, Typeface, choose_word, load_trajectories, write_line

CHOICES = {
    "content": ["lines"],  # or "word", "letter" or "blank"
    "table": ["none", "none", "dark", "light", "wood", "wood", "granite"],
    "ruling": ["none", "none", "none", "ruled", "ruled", "squared"],
    "ink": ["black", "black", "black", "blue", "blue", "blue", "pencil", "pencil", "red", "chalk"],
    "shadow": ["none", "none", "none", "soft", "soft", "hard"],
}
INK_COLORS = {
    "black": (25, 25, 30),
    "blue": (30, 50, 150),
    "pencil": (125, 125, 130),
    "red": (190, 35, 40),
    "chalk": (235, 235, 225),
}
RULE_COLORS = [(165, 195, 230), (120, 155, 210), (185, 185, 185), (140, 140, 140), (70, 70, 80)]


@dataclass
class Photograph:
    content: bytes  # a JPEG file
    text: str  # without punctuation
    masks: list  # each character alone, as a Pillow image, light on dark
    conditions: dict


def generate_page(seed, *, fonts=(), trajectories=None, size=(1600, 1200), **conditions):
    """Photograph a page written from `trajectories`, or else printed in one of the files `fonts`.

    `size` is (width, height) in pixels. Keywords fix the conditions in `CHOICES`; the others are drawn from `seed`.
    """
    rng = np.random.default_rng(seed)
    conditions = {name: str(rng.choice(values)) for name, values in CHOICES.items()} | conditions
    height_range = {"letter": (0.08, 0.5), "word": (0.05, 0.12)}.get(conditions["content"], (0.022, 0.075))
    height = min(size) * np.exp(rng.uniform(*np.log(height_range)))
    if trajectories:
        height *= 1.2
        writer = Pen(trajectories, height, rng)
    else:
        conditions["font"] = str(fonts[rng.integers(len(fonts))])
        writer = Typeface(conditions["font"], height, rng)
    conditions["height"] = round(height)
    pitch = height * rng.uniform(1.45, 2.3)
    layer = Image.new("L", size)
    text, masks, baseline = write_text(layer, writer, conditions["content"], height, pitch, rng)
    sheet = draw_paper(size, conditions, baseline, pitch, rng)
    if conditions["ink"] in ("pencil", "chalk"):
        grain = generate_noise(size, (size[0] // 2, size[1] // 2), rng)
        layer = Image.fromarray((np.asarray(layer) * np.clip(0.88 + 0.12 * grain, 0, 1)).astype(np.uint8))
    color = INK_COLORS[conditions["ink"]]
    inked = Image.new("RGB", size, color)
    sheet.paste(inked if conditions["ink"] == "chalk" else ImageChops.multiply(inked, sheet), mask=layer)
    draw = ImageDraw.Draw(sheet)
    for _ in range(rng.choice([0, 10, 40, 200])):
        draw.circle(tuple(rng.uniform(0, size)), rng.uniform(0.5, 1.5 + min(height, 80) / 30), color)
    scene = photograph_sheet(sheet, conditions["table"], rng)
    return Photograph(expose_scene(scene, conditions["shadow"], height, rng), text, masks, conditions)


def write_text(layer, writer, content, height, pitch, rng):
    """Return the transcription, the characters' masks, and the first baseline."""
    width, page_height = layer.size
    if content == "lines":
        left, baseline = width * rng.uniform(0.13, 0.18), page_height * rng.uniform(0.14, 0.25) + height
        line_count = min(rng.integers(2, 9), int((0.86 * page_height - baseline) / pitch) + 1)
        lines = [[choose_word(rng) for _ in range(rng.integers(2, 9))] for _ in range(line_count)]
    else:
        left, baseline = width * rng.uniform(0.15, 0.3), page_height * rng.uniform(0.45, 0.55) + height / 2
        lines = {"blank": [], "letter": [[rng.choice(list(CAPITALS))]], "word": [[choose_word(rng)]]}[content]
    written = [
        write_line(layer, writer, words, (left, baseline + index * pitch), 0.9 * width - left, height, rng)
        for index, words in enumerate(lines)
    ]
    return "\n".join(text for text, _ in written if text), [mask for _, masks in written for mask in masks], baseline


def draw_paper(size, conditions, baseline, pitch, rng):
    width, height = size
    is_dark = conditions["ink"] == "chalk"
    tint = rng.uniform(30, 65, 3) if is_dark else rng.uniform(232, 252) - rng.uniform(0, [4, 8, 25])
    sheet = Image.new("RGB", size, tuple(tint.astype(int)))
    if conditions["ruling"] == "none":
        return sheet
    draw = ImageDraw.Draw(sheet)
    color = (95, 100, 100) if is_dark else RULE_COLORS[rng.integers(len(RULE_COLORS))]
    thickness = max(1, round(rng.uniform(1, 3.2) * width / 1600))
    conditions["rule"] = color, thickness
    is_squared = conditions["ruling"] == "squared"
    step = pitch / max(2 if is_squared else 1, round(pitch / (0.06 * height)) if pitch > 0.2 * height else 1)
    offset = baseline + (rng.uniform(0, 4) if rng.random() < 0.5 else rng.uniform(0, step))
    for y in np.arange(offset % step, height, step):
        draw.line([(0, y), (width, y)], color, thickness)
    for x in np.arange(rng.uniform(0, step), width, step) if is_squared else ():
        draw.line([(x, 0), (x, height)], color, thickness)
    if rng.random() < 0.6:
        x = width * rng.uniform(0.09, 0.15)
        draw.line([(x, 0), (x, height)], (215, 90, 100), thickness + 1)
    for y in (0.2, 0.5, 0.8) if rng.random() < 0.4 else ():
        draw.circle((0.05 * width, y * height), 0.014 * width, (60, 50, 40))
    return sheet


def generate_noise(size, grid_size, rng):
    """Return (height, width) normal noise, interpolated from a grid of `grid_size`."""
    grid = rng.standard_normal(grid_size[::-1], np.float32)
    return np.asarray(Image.fromarray(grid).resize(size, Image.Resampling.BICUBIC))


def draw_table(size, table, rng):
    if table == "wood":
        rows = np.linspace(0, rng.uniform(100, 400), size[1], dtype=np.float32)[:, None]
        rings = np.sin(rows + 4 * generate_noise(size, (4, 9), rng)) ** 8
        texture = 1 - rng.uniform(0.1, 0.45) * rings + 0.06 * generate_noise(size, (25, 400), rng)
        color = np.array([200, 150, 100]) * rng.uniform(0.45, 1.1)
    elif table == "granite":
        texture, color = 1 + 0.25 * generate_noise(size, (200, 150), rng), np.full(3, rng.uniform(60, 170))
    else:
        texture = 1 + 0.02 * generate_noise(size, (60, 45), rng)
        color = rng.uniform(*((20, 90) if table == "dark" else (170, 245))) + rng.uniform(-8, 8, 3)
    return Image.fromarray((texture[..., None] * color.astype(np.float32)).clip(0, 255).astype(np.uint8))


def photograph_sheet(sheet, table, rng):
    """Rotate the sheet, bend it slightly, and lay it in perspective on `table`, if there is one."""
    size = np.array(sheet.size)
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2
    angle = np.radians(rng.uniform(-6, 6))
    rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    zoom = 1.13 if table == "none" else rng.uniform(0.68, 1.0)
    shift = 0 if table == "none" else rng.uniform(-0.05, 0.05, 2) * size
    targets = (corners + rng.uniform(-0.025, 0.025, (4, 2)) * size) @ rotation * zoom + size / 2 + shift
    equations = []
    for (x, y), (u, v) in zip(targets, corners + size / 2, strict=True):
        equations += [[x, y, 1, 0, 0, 0, -u * x, -u * y], [0, 0, 0, x, y, 1, -v * x, -v * y]]
    homography = tuple(np.linalg.solve(equations, (corners + size / 2).ravel()))
    edges = np.linspace(0, size[0], 17).astype(int)
    sags = rng.choice([0, rng.uniform(-0.01, 0.01)]) * size[1] * np.sin(np.linspace(0, rng.uniform(2, 5), 17))
    mesh = [
        ((left, 0, right, size[1]), (left, sag, left, size[1] + sag, right, size[1] + next_sag, right, next_sag))
        for left, right, sag, next_sag in zip(edges, edges[1:], sags, sags[1:], strict=False)
    ]
    paper_color = tuple(int(level) for level in np.median(np.asarray(sheet)[::20, ::20], axis=(0, 1)))
    bent = sheet.transform(sheet.size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR, fillcolor=paper_color)
    view = bent.convert("RGBA").transform(
        sheet.size, Image.Transform.PERSPECTIVE, homography, Image.Resampling.BILINEAR
    )
    scene = Image.new("RGB", sheet.size, paper_color) if table == "none" else draw_table(sheet.size, table, rng)
    if table != "none" and rng.random() < 0.5:  # the sheet's own shadow
        ImageDraw.Draw(scene, "RGBA").polygon((targets + rng.uniform(-6, 6, 2)).ravel().tolist(), (0, 0, 0, 110))
    scene.paste(view, mask=view)
    return scene


def expose_scene(scene, shadow, text_height, rng):
    """Add uneven light, a shadow, blur and sensor noise, and return a JPEG file."""
    width, height = scene.size
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    tilt_x, tilt_y = rng.uniform(-0.2, 0.2, 2)
    light = (1 + tilt_x * x - (vignette := rng.uniform(0, 0.12)) * x**2) + (tilt_y * y - vignette * y**2)
    light = (light * rng.uniform(0.7, 1.02) / light.max()).astype(np.float32)
    if shadow != "none":
        mask = Image.new("L", (width // 4, height // 4))
        start = rng.permutation([rng.uniform(0, 1), rng.choice([-0.1, 1.1])]) * mask.size
        end = rng.uniform(0.2, 0.8, 2) * mask.size
        radius = rng.uniform(0.04, 0.25) * mask.width
        ImageDraw.Draw(mask).line([tuple(2 * start - end), tuple(end)], 255, round(2 * radius))
        ImageDraw.Draw(mask).circle(tuple(end), radius, 255)
        mask = mask.filter(ImageFilter.GaussianBlur(mask.width * (0.002 if shadow == "hard" else 0.02)))
        light *= 1 - np.float32(rng.uniform(0.2, 0.5) / 255) * np.asarray(mask.resize(scene.size))
    blurred = scene.filter(ImageFilter.GaussianBlur(rng.uniform(0.3, 0.6 + min(text_height, 80) / 60)))
    noise = np.float32(rng.uniform(1, 7)) * rng.standard_normal((height, width, 1), np.float32)
    pixels = (np.asarray(blurred) * light[..., None] + noise).clip(0, 255).astype(np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=int(rng.integers(45, 93)))
    return file.getvalue()


def count_edits(actual, expected):
    """Return the Levenshtein distance between two strings."""
    distances = list(range(len(expected) + 1))
    for row, character in enumerate(actual, 1):
        previous, distances = distances, [row]
        for column, other in enumerate(expected):
            distances.append(min(previous[column] + (character != other), previous[column + 1] + 1, distances[-1] + 1))
    return distances[-1]


def write_pages():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--count", type=int, default=20)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--fonts", nargs="+", help="font files")
    source.add_argument("--trajectories", help="pen trajectories, as JSON in the format of Chars74K")
    arguments = parser.parse_args()
    trajectories = arguments.trajectories and load_trajectories(arguments.trajectories)
    arguments.output_directory.mkdir(parents=True)
    for seed in range(arguments.count):
        page = generate_page(seed, fonts=arguments.fonts, trajectories=trajectories)
        (arguments.output_directory / f"page-{seed:03}.jpg").write_bytes(page.content)
        (arguments.output_directory / f"page-{seed:03}.gt.txt").write_text(page.text + "\n", "utf-8")


if __name__ == "__main__":
    write_pages()
