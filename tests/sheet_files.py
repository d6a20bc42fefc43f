"""Sheets for tests, set in a bundled font."""

from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mark1.stimuli.fonts import find_fonts


def write_sheet(path, text, transcription=None, face="dejavu-sans-regular", size=44, tracking=8, angle=0):
    """Write an image of `text`, and beside it `transcription` as text or bytes; by default, `text` itself."""
    font = ImageFont.truetype(find_fonts([face])[0].path, size)
    lines = text.split("\n")
    image = Image.new("L", (size * (max(map(len, lines)) + 4), size * (2 * len(lines) + 2)), 235)
    draw = ImageDraw.Draw(image)
    for index, line in enumerate(lines):
        left = size
        for character in line:
            draw.text((left, size * (2 * index + 1)), character, 30, font)
            left += font.getlength(character) + tracking
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    image.rotate(angle, Image.Resampling.BILINEAR, fillcolor=235).save(path)
    content = text if transcription is None else transcription
    path.with_suffix(".gt.txt").write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(path)
