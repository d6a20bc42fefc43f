"""Moving slides from still ones."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from mark1._utils.config import Config, parse_choices, split_names
from mark1._utils.errors import InputError, check_type
from mark1._utils.typing import Array
from mark1.io.pictures.datasets import MAX_FRAMES
from mark1.stimuli.slides import Label, Slides, check_slide_count

# The change of row and of column in each frame, for a step of one cell.
DIRECTIONS = {
    "left": (0, -1),
    "right": (0, 1),
    "up": (-1, 0),
    "down": (1, 0),
    "up-left": (-1, -1),
    "up-right": (-1, 1),
    "down-left": (1, -1),
    "down-right": (1, 1),
    "still": (0, 0),
}
DEFAULT_FRAMES = 3
LabelChoice = Literal["direction", "class"]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, int | float | np.number) else split_names(value)


Steps = Annotated[list[Annotated[int, Field(ge=1)]], BeforeValidator(_as_list), Field(min_length=1)]


class _MoveArguments(Config):
    frames: int = Field(ge=2, le=MAX_FRAMES)
    step: Steps
    label: LabelChoice


def move_slides(
    slides: Slides,
    directions: str | Sequence[str] = ("left", "right", "up", "down"),
    *,
    frames: int = DEFAULT_FRAMES,
    step: int | Sequence[int] = 1,
    label: LabelChoice = "direction",
) -> Slides:
    """Make moving slides, in which each picture crosses the retina in a straight line.

    The last frame is the still slide, whatever the direction, so it does not reveal the motion. In earlier frames,
    ink outside the retina is lost.

    Parameters
    ----------
    slides : Slides
        The n still slides.
    directions : str or sequence of str
        Any of "left", "right", "up", "down", the diagonals such as "up-left", and "still", as a sequence or separated
        by commas.
    frames : int
        The number of frames in each slide, from 2 to 1,000.
    step : int or sequence of int
        The translation from one frame to the next, in cells. Each of several gives its own slides.
    label : {"direction", "class"}
        Label each slide with its direction, or with the class of the still slide.

    Returns
    -------
    Slides
        Every direction of the first still slide, then of the second, and so on; all that again for each further step.

    Raises
    ------
    InputError
        If `slides` already move, a direction is unknown, or the path is as long as the retina.

    Examples
    --------
    >>> import mark1
    >>> moving = mark1.move_slides(mark1.shapes("circle"), ["left", "up"], frames=3)
    >>> moving.labels.tolist(), moving.pictures.shape
    (['left', 'up'], (2, 3, 20, 20))
    """
    check_type(slides, Slides, "make them with mark1.Slides(pictures, labels)")
    arguments = _MoveArguments.from_mapping({"frames": frames, "step": step, "label": label})
    names = parse_choices(directions, tuple(DIRECTIONS), "direction")
    frames, steps = arguments.frames, arguments.step
    for name in names:
        _check_path(slides, name, (frames - 1) * max(steps))
    shades = _allocate_frames(slides, len(steps) * len(names), frames)
    shades = shades.reshape(len(steps), len(slides), len(names), *shades.shape[1:])
    for step_index, name_index, frame in np.ndindex(len(steps), len(names), frames):
        distance = (frame - frames + 1) * steps[step_index]
        row_shift, column_shift = (distance * change for change in DIRECTIONS[names[name_index]])
        _copy_shifted(slides.shades, row_shift, column_shift, shades[step_index, :, name_index, frame])
    _, indices, name_indices = np.indices(shades.shape[:3]).reshape(3, -1)
    if arguments.label == "direction":
        return _build_slides(slides, indices, shades, names, name_indices)
    return _build_slides(slides, indices, shades, slides.classes, slides.targets[indices])


def flash_slides(slides: Slides, frames: int, flashes: int) -> Slides:
    """Return `flashes` copies of each slide, with `frames` frames: copy k is dark except in frame k."""
    if flashes >= frames:
        raise InputError(f"flashes must be less than frames ({frames}), so that the last is dark, got {flashes}")
    shades = _allocate_frames(slides, flashes, frames)
    for frame in range(flashes):
        shades[frame::flashes, frame] = slides.shades
    indices = np.repeat(np.arange(len(slides)), flashes)
    return _build_slides(slides, indices, shades, slides.classes, slides.targets[indices])


def _check_path(slides: Slides, direction: str, length: int) -> None:
    row_change, column_change = DIRECTIONS[direction]
    if abs(row_change) * length >= slides.rows or abs(column_change) * length >= slides.columns:
        raise InputError(
            f"(frames - 1) × step must be smaller than the {slides.rows}×{slides.columns} retina "
            f"in the direction {direction!r}, got {length}"
        )


def _allocate_frames(slides: Slides, copy_count: int, frames: int) -> Array:
    """Return dark (copy_count × n, frames, rows, columns) shades for n still slides."""
    if slides.frames > 1 or not len(slides):
        raise InputError(f"slides must be one or more still slides, got {slides}")
    check_slide_count(copy_count * len(slides), frames * slides.rows * slides.columns)
    return np.zeros((copy_count * len(slides), frames, slides.rows, slides.columns), np.uint8)


def _copy_shifted(source: Array, row_shift: int, column_shift: int, target: Array) -> None:
    """Copy (n, rows, columns) `source` into `target`, translated down and to the right."""

    def select_region(rows: int, columns: int) -> tuple[slice, ...]:
        return slice(None), *(slice(shift, None) if shift >= 0 else slice(shift) for shift in (rows, columns))

    target[select_region(row_shift, column_shift)] = source[select_region(-row_shift, -column_shift)]


def _build_slides(stills: Slides, indices: Array, shades: Array, classes: tuple[Label, ...], targets: Array) -> Slides:
    """Return the moving slides that derive from the `stills` at `indices`."""
    optics = stills.optics
    if optics.frame == "upright":  # which would remove the diagonal motion of an animation, as if it were a slant
        optics = optics.model_copy(update={"frame": "ink"})
    moving = Slides.from_shades(shades.reshape(-1, *shades.shape[-3:]), optics, classes, targets)
    moving.source_hashes = stills.source_hashes[indices]
    return moving
