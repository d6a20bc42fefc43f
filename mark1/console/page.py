"""An uploaded page of several characters: its reading, and its annotated picture for the browser."""

import base64
import io
import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mark1.console.pictures import Picture
from mark1.io.pages.layout import Box
from mark1.ocr.annotation import DOUBT_THRESHOLD, annotate_characters
from mark1.ocr.text import TextReading

_MARGIN_RATIO = 1.0  # of the paper shown around the text, to a character's height
_JPEG_QUALITY = 85


@dataclass(frozen=True, eq=False)
class UploadedPage:
    reading: TextReading
    machine_state: tuple[int, int]  # `Session.machine_state` when it was read

    def get_picture(self, index: int) -> Picture:
        """Return what the retina saw of one character."""
        shades = self.reading.slides.shades[index]
        return Picture(shades, is_user_input=True, page_box=self.reading.characters[index].box)

    def find_index(self, box: Box | None) -> int | None:
        """Return the index of the character with this `box`, if there is one."""
        return next((index for index, character in enumerate(self.reading.characters) if character.box == box), None)

    @cached_property
    def description(self) -> dict[str, Any]:
        """The frame's `page`: the annotated picture, cropped to the text, and each box in its pixels."""
        image, boxes = annotate_characters(self.reading.page, self.reading.characters, legend="")
        character_height = statistics.median(bottom - top for _, top, _, bottom in boxes)
        margin = round(_MARGIN_RATIO * character_height)
        lefts, tops, rights, bottoms = zip(*boxes, strict=True)
        x, y = max(0, min(lefts) - margin), max(0, min(tops) - margin)
        image = image.crop((x, y, min(image.width, max(rights) + margin), min(image.height, max(bottoms) + margin)))
        content = io.BytesIO()
        image.save(content, "JPEG", quality=_JPEG_QUALITY, subsampling=0)
        return {
            "image": f"data:image/jpeg;base64,{base64.b64encode(content.getvalue()).decode()}",
            "width": image.width,
            "height": image.height,
            "characterHeight": character_height,
            "doubtThreshold": DOUBT_THRESHOLD,
            "text": self.reading.text,
            "characters": [
                {
                    "label": str(character.label),
                    "runnerUp": None if character.runner_up is None else str(character.runner_up),
                    "doubt": character.doubt,
                    "line": character.line_index,
                    "box": (left - x, top - y, right - x, bottom - y),
                }
                for character, (left, top, right, bottom) in zip(self.reading.characters, boxes, strict=True)
            ],
        }
