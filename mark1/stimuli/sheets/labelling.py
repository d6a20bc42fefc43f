"""Labelling the characters of a sheet, and reporting where page and transcription disagree."""

import io
import itertools
import os
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError, InputWarning, format_list, prefix_errors
from mark1._utils.files import open_atomic
from mark1._utils.typing import Array
from mark1.io.pages.annotation import Annotation, draw_annotations
from mark1.io.pages.layout import segment_page
from mark1.io.pages.loading import Page, load_page
from mark1.io.pictures.sheets import Sheet, format_diagnostic_name
from mark1.io.pictures.transcriptions import TranscribedLine, is_punctuation
from mark1.stimuli.sheets.alignment import Alignment, align_line, list_default_glyphs
from mark1.stimuli.sheets.similarity import find_substitutions


def label_sheet(sheet: Sheet) -> tuple[Array, list[str]]:
    """Return the (n, height, width) pictures of a sheet's characters in reading order, and their labels."""
    with prefix_errors(sheet.path):
        content = sheet.read_image()
    page = load_page(content, str(sheet.path))
    lattices = [line.lattice for line in segment_page(*page).lines if list_default_glyphs(line.lattice)]
    alignments = [align_line(lattice, line.characters) for lattice, line in zip(lattices, sheet.lines, strict=False)]
    if problem := _describe_disagreement(sheet, alignments, len(lattices)):
        annotations = [annotation for alignment in alignments for annotation in _annotate_line(alignment)]
        for lattice in lattices[len(alignments) :]:
            annotations += [Annotation(glyph.box, "?", is_highlighted=True) for glyph in list_default_glyphs(lattice)]
        raise InputError(f"{sheet.path}: {problem}. {_write_diagnostic(sheet.path, page, annotations)}")
    _warn_of_dissimilar_lines(sheet, alignments)
    matches = [match for alignment in alignments for match in alignment.matches]
    pictures, labels = np.array([match.glyph.picture for match in matches]), [str(match.character) for match in matches]
    _warn_of_substitutions(sheet, alignments, pictures, labels)
    return pictures, labels


def _describe_disagreement(sheet: Sheet, alignments: list[Alignment], line_count: int) -> str:
    """Return an empty string if all `line_count` lines of the page match the transcription."""
    name = sheet.transcription_name
    if not line_count:
        return f"no writing was found on the page, but {name} has {_format_count(len(sheet.lines), 'line')}"
    problems = [
        _describe_line(line, alignment, name)
        for line, alignment in zip(sheet.lines, alignments, strict=False)
        if not alignment.is_complete or (alignment.is_dissimilar and line_count != len(sheet.lines))
    ]
    if line_count == len(sheet.lines):
        others = f" ({len(problems)} lines differ in all)" if len(problems) > 1 else ""
        advice = "Correct the transcription, or write the line with gaps between its letters"
        return f"{problems[0]}{others}. {advice}" if problems else ""
    if problems:
        difference = f"the first difference is that {problems[0]}"
    elif line_count > len(sheet.lines):
        difference = f"line {len(alignments) + 1} of the page is not transcribed"
    else:
        difference = f"line {sheet.lines[line_count].number} of {name} is not on the page"
    return (
        f"the page has {_format_count(line_count, 'line')} of writing, but {name} has {len(sheet.lines)}; "
        f"{difference}. Type one line for each line of writing"
    )


def _describe_line(line: TranscribedLine, alignment: Alignment, name: str) -> str:
    expected_count = sum(not is_punctuation(character) for character in line.characters)
    found_count = len(alignment.matches)
    text = " ".join(map("".join, line.words))
    subject = f"line {line.number} of {name} ({text[:60]!r}) has {_format_count(expected_count, 'character')}"
    if found_count != expected_count:
        return f"{subject}, but {found_count} {'was' if found_count == 1 else 'were'} found on the page"
    if alignment.is_complete:
        return f"{subject} that do not resemble the {found_count} on the page"
    return (
        f"{subject} and {found_count} were found on the page, but they do not correspond: "
        f"there is no ink for {format_list(map(repr, alignment.unmatched))}, and other ink is not transcribed"
    )


def _format_count(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _warn_of_dissimilar_lines(sheet: Sheet, alignments: list[Alignment]) -> None:
    """Equal counts cannot reveal swapped lines. This is no error, since a user's own symbols are dissimilar too."""
    numbers = [line.number for line, alignment in zip(sheet.lines, alignments, strict=True) if alignment.is_dissimilar]
    if numbers:
        message = (
            f"{sheet.path}: the writing does not resemble line {format_list(numbers)} of {sheet.transcription_name}; "
            "check the order of the lines and the case of the letters with `mark1 preview`"
        )
        warnings.warn(message, InputWarning, stacklevel=2)


def _warn_of_substitutions(sheet: Sheet, alignments: list[Alignment], pictures: Array, labels: list[str]) -> None:
    """A mistyped character keeps the count. This is no error, since the writer's form of it may be unusual."""
    rows = [(line, item) for line, item in zip(sheet.lines, alignments, strict=True) for _ in item.matches]
    descriptions = [
        f"{labels[index]!r} in line {rows[index][0].number} resembles {other!r}"
        for index, other in find_substitutions(pictures, labels).items()
        if not rows[index][1].is_dissimilar  # the whole line has a warning
    ]
    if descriptions:
        message = f"{sheet.path}: check {sheet.transcription_name} for typing errors: {format_list(descriptions)}"
        warnings.warn(message, InputWarning, stacklevel=2)


def _annotate_line(alignment: Alignment) -> list[Annotation]:
    is_doubtful = alignment.is_dissimilar or not alignment.is_complete
    return [
        Annotation(match.glyph.box, match.character or "?", is_highlighted=is_doubtful) for match in alignment.matches
    ]


def _write_diagnostic(sheet_path: Path, page: Page, annotations: list[Annotation]) -> str:
    """Write the annotated page to a new file, and return the sentence that gives its path."""
    legend = "Amber: a line that differs from its transcription.  ?: ink that is not transcribed."
    buffer = io.BytesIO()
    draw_annotations(*page, annotations, legend).image.save(buffer, "PNG", compress_level=1)
    for directory in _generate_directories(sheet_path):
        with suppress(InputError, OSError):
            return f"What was found is drawn in {_write_new_file(directory, sheet_path, buffer.getvalue())}"
    return "No directory is writable for a picture of what was found"


def _generate_directories(sheet_path: Path) -> Iterator[Path]:
    """Yield the directory of the sheet or of its zip file, and then a new temporary one."""
    yield next(filter(Path.is_dir, sheet_path.parents))
    with suppress(OSError):
        yield Path(tempfile.mkdtemp(prefix="mark1-"))


def _write_new_file(directory: Path, sheet_path: Path, content: bytes) -> Path:
    """Write `content` under the first unused name, unless an earlier attempt wrote the same content."""
    for index in itertools.count():
        path = directory / format_diagnostic_name(sheet_path, index)
        if not os.path.lexists(path):
            with open_atomic(path) as file:
                file.write(content)
            break
        if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
            break
    return path
