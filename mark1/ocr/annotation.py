"""The annotated page of a reading."""

from collections.abc import Iterable
from typing import Protocol

from mark1.io.pages.annotation import AnnotatedPage, Annotation, draw_annotations
from mark1.io.pages.layout import Box
from mark1.io.pages.loading import Page

DOUBT_THRESHOLD = 0.5  # from which a character is highlighted
LEGEND = f"Above each box: the answer. Bar below: the doubt. Amber: a doubt of {DOUBT_THRESHOLD:.0%} or more."


class _Character(Protocol):
    @property
    def label(self) -> object: ...
    @property
    def doubt(self) -> float: ...
    @property
    def box(self) -> Box: ...


def annotate_characters(page: Page, characters: Iterable[_Character], legend: str = LEGEND) -> AnnotatedPage:
    annotations = [
        Annotation(character.box, str(character.label), character.doubt, character.doubt >= DOUBT_THRESHOLD)
        for character in characters
    ]
    return draw_annotations(page.picture, page.scale, annotations, legend if annotations else "No characters found.")
