"""The skeletons of characters: the paths of a pen, from skeletons.toml or from a font's thinned glyph."""

import functools
import tomllib
import unicodedata
from dataclasses import dataclass
from importlib.resources import files
from itertools import product

import numpy as np

from mark1._utils.typing import Array

_CAPITAL_HEIGHT = 10  # in skeletons.toml


@dataclass(frozen=True, eq=False)
class Stroke:
    points: Array  # (n, 2) x and y, in heights of a capital, with y downwards
    is_smooth: Array  # (n,) false at a corner or an end


Skeleton = tuple[Stroke, ...]


def find_skeletons(letter: str) -> list[Skeleton]:
    """Return the variants of a character, with any accents. The list is empty if the table lacks a part of it."""
    table = _load_table()
    base, *marks = list(unicodedata.normalize("NFD", letter) or " ")
    if len(marks) > 1 or not all(map(unicodedata.combining, marks)) or unicodedata.combining(base):
        return []
    variants = table.get(base, [])
    for mark in marks:
        variants = [_add_accent(skeleton, accent) for skeleton, accent in product(variants, table.get(mark, []))]
    return variants


def _add_accent(skeleton: Skeleton, accent: Skeleton) -> Skeleton:
    x = np.concatenate([stroke.points[:, 0] for stroke in skeleton])
    offset = np.array([(x.min() + x.max()) / 2, 0])
    return *skeleton, *(Stroke(stroke.points + offset, stroke.is_smooth) for stroke in accent)


@functools.cache
def _load_table() -> dict[str, list[Skeleton]]:
    contents = tomllib.loads(files(__package__).joinpath("skeletons.toml").read_text("utf-8"))
    table = {
        character: [tuple(map(_parse_stroke, variant.split("|"))) for variant in variants]
        for character, variants in contents["characters"].items()
    }
    return table | {other: table[character] for character, others in contents["homoglyphs"].items() for other in others}


def _parse_stroke(text: str) -> Stroke:
    points, is_smooth = [], []
    # Splitting at every parenthesis leaves the smooth points in the odd parts.
    for index, part in enumerate(text.replace(")", "(").split("(")):
        for point in part.split():
            points.append([float(coordinate) for coordinate in point.split(",")])
            is_smooth.append(index % 2 == 1)
    return Stroke(np.array(points) / _CAPITAL_HEIGHT, np.array(is_smooth))
