"""The pictures that a machine stores: drawings taught in the console, and the characters of sheets."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from mark1._numba.streams import derive_stream_key, draw_uniforms
from mark1._utils.errors import InputError
from mark1.experiments.stimuli import SlideSets
from mark1.facade.machine import Machine
from mark1.io.pictures.datasets import MAX_SLIDES
from mark1.machine.training_state import SHEET_SLIDE_COUNT_KEY, Drawing
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides, encode_labels, normalize_label

MAX_DRAWINGS = 10_000
# The copies of a known class's drawings, relative to its slides. More would overfit the machine to one writer.
_DRAWN_FRACTION = 0.15
_MIN_DRAWN_CLASS_SIZE = 200  # slides
_MIN_COPIES = 20  # of each drawing, until a label has as many drawings
_DEFAULT_CLASS_SIZE = 100  # slides, for a machine without a scenario


def get_sheet_slide_count(machine: Machine) -> int:
    count = machine.origin.get(SHEET_SLIDE_COUNT_KEY)
    return count if isinstance(count, int) and 0 <= count <= len(machine.training_state.drawings) else 0


def convert_drawings(machine: Machine, drawings: Sequence[Drawing]) -> Slides:
    classes, targets = encode_labels([drawing.label for drawing in drawings], len(drawings))
    return Slides.from_shades(np.array([drawing.shades for drawing in drawings]), machine.optics, classes, targets)


def replace_sheet_slides(machine: Machine, sets: SlideSets) -> int:
    """Store the originals of a scenario's sheets as the machine's first drawings, and return their number."""
    state = machine.training_state
    if not sets.is_sheet:
        return 0
    state.drawings = (*_list_drawings(sets.originals), *state.drawings[get_sheet_slide_count(machine) :])
    return len(sets.originals)


def add_drawings(machine: Machine, slides: Slides) -> None:
    """Store `slides` in the machine. Each replaces an identical drawing, so that a label can be corrected."""
    state = machine.training_state
    own_count = get_sheet_slide_count(machine)
    known_labels = {normalize_label(label): str(label) for label in machine.state.require_code().classes}
    added = [Drawing(shades, known_labels[normalize_label(label)]) for shades, label in _list_drawings(slides)]
    by_shades = {drawing.shades.tobytes(): drawing for drawing in (*state.drawings[own_count:], *added)}
    for drawing in state.drawings[:own_count]:
        if (duplicate := by_shades.get(drawing.shades.tobytes())) and duplicate.label == drawing.label:
            del by_shades[drawing.shades.tobytes()]
    if len(by_shades) > MAX_DRAWINGS:
        raise InputError(
            f"a machine can be adapted to at most {MAX_DRAWINGS:,} characters, got {len(by_shades):,}; "
            "train a new one with `mark1 run images`"
        )
    state.drawings = (*state.drawings[:own_count], *by_shades.values())


def _list_drawings(slides: Slides) -> list[Drawing]:
    return list(map(Drawing, slides.shades, map(str, slides.labels)))


def mix_drawings(machine: Machine, sets: SlideSets | None, max_class_size: int = MAX_SLIDES) -> Slides:
    """Mix up to `max_class_size` of the scenario's slides per class with distorted copies of the drawings."""
    drawings = machine.training_state.drawings[get_sheet_slide_count(machine) if sets else 0 :]
    if sets and not drawings:
        return sets.train
    code = machine.state.require_code()
    optics = machine.optics
    class_size = min(max_class_size, _DEFAULT_CLASS_SIZE)
    parts = []
    if sets:
        # Copies and faces are stored in blocks, so a uniform sample needs a shuffle.
        order = np.argsort(draw_uniforms(derive_stream_key(machine.model.seed, "refresher"), len(sets.train)))
        parts.append(sets.train[order[sets.train[order].compute_class_ranks() < max_class_size]])
        class_size = len(parts[0]) // len(parts[0].classes)
    scenario_labels = set(map(normalize_label, sets.train.classes if sets else ()))
    reduced_size = min(class_size, max(_MIN_DRAWN_CLASS_SIZE, int(_DRAWN_FRACTION * class_size)))
    for label, count in Counter(drawing.label for drawing in drawings).items():
        slides = convert_drawings(machine, [drawing for drawing in drawings if drawing.label == label])
        size = reduced_size if normalize_label(label) in scenario_labels else class_size
        copy_count = max(size // count, min(_MIN_COPIES, math.ceil(_MIN_COPIES**2 / count)))
        if sets and sets.fresh and sets.fresh.needs_warp:  # the trainer distorts them at each presentation
            parts.append(slides[np.tile(np.arange(count), copy_count)])
        else:
            key = derive_stream_key(machine.model.seed, f"drawings of {label}")
            parts += [slides, Distorter(slides, _build_distortion(optics), key).make_copies(copy_count)]
    targets = np.concatenate([code.find_indices(part.classes)[part.targets] for part in parts])
    mixed = Slides.from_shades(np.concatenate([part.shades for part in parts]), optics, code.classes, targets)
    mixed.source_hashes = np.concatenate([part.source_hashes for part in parts])
    return mixed


def _build_distortion(optics: Optics) -> DistortionConfig:
    side = min(optics.rows, optics.columns)
    shift = 0 if optics.frame == "upright" else side // 16  # a centroid hardly varies between samples
    return DistortionConfig(shift=shift, rotation=7, scale=0.07, bend=0.075 * side)


def list_classes_without_slides(machine: Machine, sets: SlideSets | None) -> list[str]:
    """List the machine's classes that have no slide in `sets` and no drawing. Training would unlearn them."""
    if machine.code is None:
        return []
    labels = [*(sets.train.classes if sets else ()), *(drawing.label for drawing in machine.training_state.drawings)]
    covered = set(machine.code.find_indices(labels).tolist())
    return [str(label) for index, label in enumerate(machine.code.classes) if index not in covered]
