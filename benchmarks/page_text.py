"""Seeded lines of capitals, set in a typeface or written from pen trajectories, as a layer of ink."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

WORDS = """THE QUICK BROWN FOX JUMPS OVER A LAZY DOG PACK MY BOX WITH FIVE DOZEN LIQUOR JUGS SPHINX OF BLACK QUARTZ
JUDGE VOW MILK EGGS BREAD COFFEE CALL MUM AT NOON MEET ME BY STATION I WILL BE LATE KEY IS UNDER MAT WAVY AWAY TAXI
PERCEPTRON RETINA RELAY MOTOR LAMP WIRE HELLO WORLD THANK YOU FRIDAY JULY VALLEY LITTLE MINIMUM WINDOW HIGH FILL IT IN
ZEBRA EXIT QUIET PLEASE DO NOT OPEN BACK SOON HAPPY BIRTHDAY WATER PLANTS KNOW YAWN TYPE FLY LAW ILLINOIS""".split()  # noqa: SIM905
CAPITALS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
_OVERSAMPLING = 3


@dataclass
class Sprite:
    """One character's ink, and its offset from the pen position on the baseline, in pixels."""

    mask: Image.Image
    left: float
    top: float
    advance: float


class Typeface:
    """Sets characters in the font file at `path`, with its kerning and a random tracking."""

    waviness = 0.0  # of the baseline, in capital heights

    def __init__(self, path, height, rng):
        capital_height = -ImageFont.truetype(path, 200).getbbox("H", anchor="ls")[1]
        self.font = ImageFont.truetype(path, 200 * height / capital_height)
        self.tracking = height * rng.choice([0, 0, 0, rng.uniform(-0.06, 0), rng.uniform(0, 0.15)])

    def draw_character(self, character, following):
        left, top, right, bottom = self.font.getbbox(character, anchor="ls")
        mask = Image.new("L", (right - left + 1, bottom - top + 1))
        ImageDraw.Draw(mask).text((-left, -top), character, 255, self.font, anchor="ls")
        advance = self.font.getlength(character + following) - self.font.getlength(following)
        return Sprite(mask, left, top, advance + self.tracking)


class Pen:
    """Writes characters from `trajectories`, as `load_trajectories` returns them, with irregular sizes and gaps."""

    def __init__(self, trajectories, height, rng):
        self.trajectories, self.height, self.rng = trajectories, height, rng
        self.width = max(1.6, height * np.exp(rng.uniform(np.log(0.03), np.log(0.14))))
        self.gap = rng.uniform(0.1, 0.35)
        self.space = rng.uniform(0.5, 1.0)
        self.irregularity = rng.uniform(0.3, 1)
        self.aspect = rng.uniform(0.75, 1.05)
        self.slant = rng.normal(0.03, 0.06)
        self.waviness = rng.uniform(0, 0.15)

    def draw_character(self, character, following):
        rng = self.rng
        if character == " ":
            return Sprite(Image.new("L", (1, 1)), 0, 0, self.height * self.space * rng.uniform(0.8, 1.3))
        if character in ".,":
            strokes = [np.array([[0, -0.04], [0.01, 0]] if character == "." else [[0.06, -0.08], [0, 0.15]])]
        else:
            samples = self.trajectories[character]
            strokes = samples[rng.integers(len(samples))]
        size = self.height * (1 + 0.08 * self.irregularity * rng.normal())
        width = size * self.aspect * max(stroke[:, 0].max() for stroke in strokes) + self.width
        strokes = [size * stroke @ [[self.aspect, 0], [-self.slant, 1]] for stroke in strokes]
        points = np.concatenate(strokes)
        corner = points.min(axis=0) - self.width
        shape = np.ceil(points.max(axis=0) + self.width - corner).astype(int)
        mask = Image.new("L", tuple(shape * _OVERSAMPLING))
        draw = ImageDraw.Draw(mask)
        for stroke in strokes:
            path = [tuple(point) for point in (stroke - corner) * _OVERSAMPLING]
            pressure = int(255 * rng.uniform(1 - 0.25 * self.irregularity, 1))
            draw.line(path, pressure, round(self.width * _OVERSAMPLING))
            for point in path:
                draw.circle(point, self.width * _OVERSAMPLING / 2 - 0.5, pressure)
        gap = self.height * (self.gap + 0.08 * self.irregularity * rng.normal())
        drop = self.height * 0.05 * self.irregularity * rng.normal()
        return Sprite(mask.reduce(_OVERSAMPLING), corner[0], corner[1] + drop, width + gap)


def load_trajectories(path, samples=slice(None)):
    """Read `{character: [sample][stroke][x, y]}` from JSON, and scale each of `samples` to stand 1 high on y = 0."""
    content = Path(path).read_bytes()
    characters = json.loads(gzip.decompress(content) if str(path).endswith(".gz") else content)
    return {name: [_normalize_strokes(strokes) for strokes in characters[name][samples]] for name in CAPITALS}


def _normalize_strokes(strokes):
    strokes = [np.array(stroke, float) for stroke in strokes if len(stroke)]
    points = np.concatenate(strokes)
    return [(stroke - [points[:, 0].min(), points[:, 1].max()]) / np.ptp(points[:, 1]) for stroke in strokes]


def choose_word(rng):
    """Return an English word or random capitals, sometimes followed by punctuation."""
    word = rng.choice(WORDS) if rng.random() < 0.8 else "".join(rng.choice(list(CAPITALS), rng.integers(2, 7)))
    return word + rng.choice(["", ".", ","], p=[0.92, 0.04, 0.04])


def write_line(layer, writer, words, origin, max_width, height, rng):
    """Draw as many of `words` as fit in `max_width` pixels on `layer`. Return the text, and each capital's mask."""
    x, baseline = origin
    slope, phase = writer.waviness * rng.normal(0, 0.06), rng.uniform(0, 2 * np.pi)
    written, masks = [], []
    for word in words:
        sprites = [writer.draw_character(*pair) for pair in zip(word + " ", word[1:] + "  ", strict=True)]
        if x + sum(sprite.advance for sprite in sprites[:-1]) > origin[0] + max_width:
            continue
        written.append(word.rstrip(".,"))
        masks += [sprite.mask for sprite in sprites[: len(written[-1])]]
        for sprite in sprites:
            y = baseline + slope * (x - origin[0]) + height * writer.waviness * np.sin(phase + x / height / 2)
            layer.paste(255, (round(x + sprite.left), round(y + sprite.top)), sprite.mask)
            x += sprite.advance
    return " ".join(written), masks
