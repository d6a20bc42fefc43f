"""What the retina would see of a user's pictures."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from mark1._utils.errors import InputError
from mark1.experiments.given_slides import load_machine_slides
from mark1.experiments.scenario import load_scenario
from mark1.experiments.slide_files import is_slides_file, read_slides
from mark1.facade.storage import load
from mark1.io.pictures.sheets import list_sheet_files
from mark1.stimuli.images import images
from mark1.stimuli.optics import FramingConfig
from mark1.stimuli.slides import Slides

_OPTICS_KEYS = (
    "machine.rows",
    "machine.columns",
    "stimuli.frames",
    *(f"stimuli.{key}" for key in FramingConfig.model_fields),
)


def preview_slides(path: Path, changes: Mapping[str, Any], machine_path: Path | None, count: int) -> tuple[Slides, int]:
    """Return up to `count` slides, cycling through the classes, and the size of the whole set."""
    scenario = load_scenario("images", {**changes, "stimuli.train": path})
    for key in changes:
        if is_slides_file(path):
            raise InputError(f"{key} would not change the preview, since {path} has slides that bypass the optics")
        if machine_path or key not in _OPTICS_KEYS:
            hint = "a machine has its own optics" if machine_path else f"set one of {', '.join(_OPTICS_KEYS)}"
            raise InputError(f"{key} would not change the preview; {hint}")
    is_image_file = path.suffix.lower() in Image.registered_extensions() and not path.is_dir()
    is_unlabelled = is_image_file and len(list_sheet_files(path)) == 1
    source = ([path], [path.name]) if is_unlabelled else (path, None)
    if is_slides_file(path):
        slides = load_machine_slides(path, load(machine_path)) if machine_path else read_slides(path)
    elif machine_path:
        slides = images(*source, like=load(machine_path), split="train")
    else:
        rows, columns = scenario.machine.rows or 20, scenario.machine.columns or 20
        optics = scenario.stimuli.build_optics(rows, columns, allows_sheet=not is_unlabelled)
        slides = images(*source, frames=scenario.stimuli.frames, **optics.model_dump())
    return slides[np.argsort(slides.compute_class_ranks(), kind="stable")[:count]], len(slides)
