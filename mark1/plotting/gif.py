"""GIF output. It uses Pillow, so that ffmpeg is not needed."""

from collections.abc import Iterable
from pathlib import Path

from PIL.Image import Image

from mark1._utils.errors import InputError
from mark1._utils.files import AnyPath, open_atomic

_LAST_FRAME_MILLISECONDS = 2500


def check_gif_suffix(path: AnyPath) -> None:
    if Path(path).suffix.lower() != ".gif":
        raise InputError(f"{path}: a film is a GIF; the file name must end with .gif")


def write_gif(frames: Iterable[Image], path: AnyPath, frame_milliseconds: int) -> None:
    """Write a looping animation that pauses on its last frame."""
    check_gif_suffix(path)
    first_frame, *other_frames = frames
    durations = [frame_milliseconds] * len(other_frames) + [_LAST_FRAME_MILLISECONDS]
    with open_atomic(path) as file:
        first_frame.save(file, "GIF", save_all=True, append_images=other_frames, duration=durations, loop=0)
