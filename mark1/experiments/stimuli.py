"""A scenario's [stimuli] section, and the sets of slides that it describes."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from mark1._numba.streams import derive_stream_key
from mark1._utils.cache import get_or_create
from mark1._utils.config import Names, Seed
from mark1._utils.errors import InputError, prefix_errors
from mark1.experiments.given_slides import is_given_slides, load_checked_slides
from mark1.experiments.motion_config import MotionConfig
from mark1.experiments.objects import OBJECT_SUPPORT
from mark1.experiments.sheet_defaults import SHEET_FRAMING, can_spare_holdout, choose_sheet_distortion
from mark1.io.pictures.loading import is_sheet_source, open_pictures
from mark1.io.pictures.sheets import SheetDataset
from mark1.machine.codes import check_classes, find_class_indices
from mark1.machine.slide_record import SlideRecord
from mark1.stimuli.alphabets import parse_alphabet
from mark1.stimuli.distortion import Distorter, DistortionConfig
from mark1.stimuli.font_variants import draw_font_variants
from mark1.stimuli.fonts import Font, find_fonts
from mark1.stimuli.handprint import Sloppiness, draw_handprint
from mark1.stimuli.holdout import split_holdout
from mark1.stimuli.images import IMAGE_STROKE, is_moving_dataset, project_dataset
from mark1.stimuli.letters import choose_fonts, draw_letters
from mark1.stimuli.motion import DEFAULT_FRAMES
from mark1.stimuli.optics import FramingConfig, Optics
from mark1.stimuli.shapes import bars, shapes
from mark1.stimuli.slides import Slides, check_slide_count
from mark1.training.fitted import list_avoidable_hashes

_WRITER_KEYS = "test_writers", "sloppiness"
_MAX_OMITTED_TEST_FRACTION = 0.05
# Each source of slides, and the keys that apply to it but not to every source.
_KEYS_BY_SOURCE = {
    "letters": {
        "faces",
        "unseen_faces",
        *_WRITER_KEYS,
        "writers",
        "frame",
        "size",
        "stroke",
        "test_copies",
        "test",
        "test_letters",
    },
    "shapes": {"styles", "size", "test_copies", "test"},
    "bars": {"test_copies", "test"},
    "train": {"test", "holdout", "holdout_seed", *FramingConfig.model_fields},
}
_Pictures = Annotated[str, Field(min_length=1), *OBJECT_SUPPORT]


class StimuliConfig(MotionConfig, DistortionConfig, FramingConfig):
    letters: str | list[str] | None = None
    test_letters: str | list[str] | None = None
    faces: Names | None = None
    unseen_faces: Names = Field(default_factory=list)
    writers: int = Field(0, ge=0)
    test_writers: int = Field(200, ge=1)
    sloppiness: Sloppiness = 1
    shapes: Names | None = None
    styles: Names = Field(default_factory=lambda: ["filled"])
    bars: int | None = None
    train: _Pictures | None = None
    test: _Pictures | None = None
    holdout: float = Field(0.2, gt=0, lt=1)
    holdout_seed: Seed = 0
    copies: int = Field(1, ge=1)
    test_copies: int = Field(1, ge=1)
    fresh: bool = False
    test_distortion: DistortionConfig = Field(default_factory=DistortionConfig)

    @model_validator(mode="after")
    def _check_motion_source(self) -> Self:
        if self.frames and not (self.adds_motion or self.train):
            raise InputError("'frames' applies only with `directions`, `flashes` or `train`; set one, or remove it")
        if self.test_letters and not self.is_labelled_by_direction:
            raise InputError(
                "'test_letters' are never learned, so they need `directions` and label = 'direction'; "
                "add --set stimuli.test_letters=[] to test on the training letters"
            )
        return self

    @model_validator(mode="after")
    def _check_source(self) -> Self:
        sources = [source for source in _KEYS_BY_SOURCE if getattr(self, source) is not None]
        if len(sources) != 1:
            detail = f", got {' and '.join(sources)}" if sources else "; for your own pictures, set stimuli.train=PATH"
            if self.train:
                detail += (
                    "; to learn your pictures alone, use `mark1 run images --set stimuli.train=PATH`; to add a sheet "
                    "to a trained machine, `mark1 resume MACHINE --set stimuli.train=SHEET`"
                )
            raise InputError(f"give one source of slides ({', '.join(_KEYS_BY_SOURCE)}){detail}")
        source_specific_keys = self.model_fields_set & set().union(*_KEYS_BY_SOURCE.values())
        inapplicable_keys = sorted(source_specific_keys - _KEYS_BY_SOURCE[sources[0]])
        if inapplicable_keys:
            raise InputError(f"{inapplicable_keys[0]!r} does not apply to {sources[0]}; remove it")
        # An explicit 0 disables the writers of a scenario, whose other keys `--set` cannot remove.
        writer_keys = sorted(self.model_fields_set.intersection(_WRITER_KEYS))
        if writer_keys and "writers" not in self.model_fields_set:
            raise InputError(f"{writer_keys[0]!r} applies only with `writers` above 0; set that, or remove it")
        if self.test and "test_writers" in self.model_fields_set:
            raise InputError("`test` replaces the generated test; remove `test_writers` or `test`")
        if self.test and self.has_holdout_keys:
            raise InputError("nothing is held out when there is a test set; remove `holdout` or `test`")
        return self

    def merge_test_distortion(self) -> Self:
        """Return the settings of the generated test slides: these, overridden by `test_distortion`."""
        return self.model_copy(update=self.test_distortion.dump_explicit() | {"test_distortion": DistortionConfig()})

    @property
    def has_holdout_keys(self) -> bool:
        return bool(self.model_fields_set & {"holdout", "holdout_seed"})

    def build_optics(self, rows: int, columns: int, allows_sheet: bool = True) -> Optics:
        framing = {key: value for key, value in self.dump_explicit().items() if key in FramingConfig.model_fields}
        if allows_sheet and self.train and not is_given_slides(self.train) and _is_sheet_source(self.train):
            framing = SHEET_FRAMING | framing
        return Optics.from_mapping(
            {"rows": rows, "columns": columns, "stroke": IMAGE_STROKE if self.train else 1, **framing}
        )


def _is_sheet_source(path: str) -> bool:
    return get_or_create(("is sheet", path), partial(is_sheet_source, path))


def list_replaced_keys(key: str) -> set[str]:
    """List the keys of [stimuli] that lose their meaning when `key`, "train" or "test", is given `Slides`."""
    holdout_keys = {"holdout", "holdout_seed"}
    if key == "test":
        return {"test_copies", "test_writers", "test_distortion", *holdout_keys}
    return set(_KEYS_BY_SOURCE).union(*_KEYS_BY_SOURCE.values()) - {"train", "test", *holdout_keys}


@dataclass(frozen=True, eq=False)
class SlideSets:
    """The slides that an experiment is trained and tested on."""

    originals: Slides  # before any distortion
    train: Slides
    fresh: DistortionConfig | None  # drawn over `train` at each presentation
    test: Slides
    unseen_faces: Slides | None
    is_holdout: bool = False  # whether `test` was split from the training pictures
    is_sheet: bool = False  # whether `originals` are the characters of sheets
    omitted_faces: tuple[str, ...] = ()  # those of `stimuli.unseen_faces` that lack a letter
    source: "SourceSlides | None" = None  # from which `distort_sets` made them


@dataclass(frozen=True, eq=False)
class SourceSlides:
    """Slides as they are loaded or drawn, before any distortion."""

    train: Slides
    test: Slides | None  # a user's test pictures
    is_holdout: bool = False  # `test` is split from `train` by `split_source`, and is None until then
    generated_test: Slides | None = None  # of other writers or letters than `train`
    unseen_faces: Slides | None = None
    is_sheet: bool = False
    omitted_faces: tuple[str, ...] = ()


def make_slides(
    stimuli: StimuliConfig, optics: Optics, seed: int, fitted_on: str = "", learned: SlideRecord | None = None
) -> SlideSets:
    """Make the slides for a new machine.

    The hold-out avoids those in its board's attribute `fitted_on`, and those from which its first volts were `learned`.
    """
    record = learned or SlideRecord()
    if "holdout_seed" in stimuli.model_fields_set:  # which selects one particular split
        fitted_on = ""

    def load_and_split() -> SourceSlides:
        source = load_source(stimuli, optics, seed)
        return split_source(source, stimuli, record.add_hashes(list_avoidable_hashes(fitted_on)))

    distortion_keys = {*DistortionConfig.model_fields, "copies", "test_copies", "fresh", "test_distortion"}
    settings = stimuli.model_dump_json(exclude=distortion_keys)
    writer_seed = seed if stimuli.writers else None
    key = settings, stimuli.has_holdout_keys, optics, fitted_on, record.hashes.tobytes(), writer_seed
    source = get_or_create(key, load_and_split)
    make_sets = partial(distort_sets, source, stimuli, seed)
    if source.is_sheet or stimuli.is_enabled or stimuli.test_distortion.is_enabled:
        return make_sets()
    return get_or_create((key, stimuli.model_dump_json(exclude_unset=True)), make_sets)  # no seed changes them


def load_source(stimuli: StimuliConfig, optics: Optics, seed: int, trained: bool = False) -> SourceSlides:
    """Load or draw the undistorted slides. The optics of a `trained` machine are not adapted to the pictures again."""
    if not stimuli.train:
        test = _load_test_set(stimuli.test, stimuli, optics) if stimuli.test else None
        source = replace(_draw_slides(stimuli, optics, seed), test=test)
    else:
        source = load_pictures(stimuli, optics, trained)
        with prefix_errors("stimuli.train"), prefix_errors(stimuli.train):
            check_classes(stimuli.list_classes(source.train))
    if source.test and not trained:
        with prefix_errors(f"stimuli.test: {stimuli.test}" if stimuli.test else f"stimuli.train: {stimuli.train}"):
            find_class_indices(stimuli.list_classes(source.test), stimuli.list_classes(source.train))
    return source


def load_pictures(stimuli: StimuliConfig, optics: Optics, trained: bool) -> SourceSlides:
    """Load `stimuli.train` and its test set, as `load_source` does, without checking their classes."""
    assert stimuli.train
    if is_given_slides(stimuli.train):
        train = load_checked_slides("stimuli.train", stimuli.train, optics.rows, optics.columns)
        if stimuli.frames not in (None, train.frames) and not stimuli.adds_motion:
            raise InputError(f"stimuli.frames must be {train.frames}, as in stimuli.train, got {stimuli.frames}")
        test = _load_test_set(stimuli.test, stimuli, train.optics) if stimuli.test else None
        return SourceSlides(train, test, is_holdout=test is None)
    with prefix_errors("stimuli.train"):
        frames = stimuli.frames or (optics.frames if trained else None)
        pictures = open_pictures(stimuli.train, frames=None if stimuli.adds_motion else frames)
        if not stimuli.adds_motion:
            train = project_dataset(pictures, optics, adapt=not trained, frames=stimuli.frames)
        elif isinstance(pictures, SheetDataset) or is_moving_dataset(pictures):
            raise InputError(f"{stimuli.train}: `directions` and `flashes` need still pictures, not GIFs or sheets")
        else:
            train = project_dataset(pictures, optics.replace_frames(1), adapt=not trained)
        if train.blank.all():
            raise InputError(f"{stimuli.train}: every picture is blank; `mark1 preview` shows what the retina sees")
    is_sheet = isinstance(pictures, SheetDataset)
    test_path = stimuli.test or (stimuli.train if pictures.has_test_split and not stimuli.has_holdout_keys else None)
    if not test_path:
        is_holdout = not is_sheet or stimuli.has_holdout_keys or can_spare_holdout(train)
        return SourceSlides(train, None, is_holdout, is_sheet=is_sheet)
    return SourceSlides(train, _load_test_set(test_path, stimuli, train.optics), is_sheet=is_sheet)


def _load_test_set(source: str, stimuli: StimuliConfig, optics: Optics) -> Slides:
    if is_given_slides(source):
        return load_checked_slides("stimuli.test", source, optics.rows, optics.columns)
    with prefix_errors("stimuli.test" if stimuli.test else "stimuli.train"):
        return _load_test_pictures(source, stimuli, optics)


def _load_test_pictures(path: str, stimuli: StimuliConfig, optics: Optics) -> Slides:
    pictures = open_pictures(path, "test", None if stimuli.adds_motion else optics.frames)
    if stimuli.adds_motion:  # still pictures are moved later, as the training slides are
        optics = optics.replace_frames((stimuli.frames or DEFAULT_FRAMES) if is_moving_dataset(pictures) else 1)
    return project_dataset(pictures, optics, adapt=False)


def split_source(source: SourceSlides, stimuli: StimuliConfig, learned: SlideRecord) -> SourceSlides:
    """Hold out test slides, none of them in `learned`, if the source has no test set."""
    if not source.is_holdout:
        return source
    with prefix_errors("stimuli.train"), prefix_errors(stimuli.train):
        mask = learned.contains_hashes(source.train.hashes)
        train, test = split_holdout(source.train, stimuli.holdout, stimuli.holdout_seed, mask)
    return replace(source, train=train, test=test)


def add_sheet_defaults(source: SourceSlides, stimuli: StimuliConfig) -> StimuliConfig:
    """Return `stimuli` with the distortions that sheets get by default, if `source` is of sheets."""
    defaults = choose_sheet_distortion(source.train) if source.is_sheet else {}
    return stimuli.model_copy(update={key: defaults[key] for key in defaults.keys() - stimuli.model_fields_set})


def distort_sets(source: SourceSlides, stimuli: StimuliConfig, seed: int) -> SlideSets:
    """Make the distorted copies, or leave the training slides undistorted if `stimuli.fresh` is set.

    Motion is added here, after any hold-out, so that all directions of one picture are on the same side of it.
    """
    stimuli = add_sheet_defaults(source, stimuli)
    fresh = stimuli if stimuli.fresh and stimuli.is_enabled else None

    def make_copies(slides: Slides, distortion: DistortionConfig, stream_label: str, count: int) -> Slides:
        return Distorter(slides, distortion, derive_stream_key(seed, stream_label)).make_copies(count)

    def make_test(slides: Slides, stream_label: str) -> Slides:
        return make_copies(
            stimuli.add_motion(slides), stimuli.merge_test_distortion(), stream_label, stimuli.test_copies
        )

    with prefix_errors("stimuli"):
        originals = stimuli.add_motion(source.train)
        if fresh:
            check_slide_count(len(originals) * stimuli.copies, originals.frames * originals.rows * originals.columns)
            train = originals[np.tile(np.arange(len(originals)), stimuli.copies)]
        else:
            train = make_copies(originals, stimuli, "slides", stimuli.copies)
        if source.test:  # a user's pictures, which only `test_distortion` distorts
            test = stimuli.add_motion(source.test)
            if stimuli.test_distortion.is_enabled:
                test = make_copies(test, stimuli.test_distortion, "test slides", stimuli.test_copies)
        else:
            test = make_test(source.generated_test or originals, "test slides")
        unseen = make_test(source.unseen_faces, "unseen faces") if source.unseen_faces else None
    return SlideSets(
        originals, train, fresh, test, unseen, source.is_holdout, source.is_sheet, source.omitted_faces, source
    )


def _draw_slides(stimuli: StimuliConfig, optics: Optics, seed: int) -> SourceSlides:
    """Draw the undistorted training slides, and those of `stimuli.unseen_faces` if there are any."""
    if stimuli.letters is None:
        rows, columns = optics.rows, optics.columns
        with prefix_errors("stimuli"):
            if stimuli.shapes is not None:
                slides = shapes(stimuli.shapes, stimuli.styles, rows=rows, columns=columns, size=optics.size)
            else:
                slides = bars(stimuli.bars or 0, rows=rows, columns=columns)
        return SourceSlides(slides, None)
    with prefix_errors("stimuli.letters"):
        classes = parse_alphabet(stimuli.letters)
    with prefix_errors("stimuli.test_letters"):
        test_letters = parse_alphabet(stimuli.test_letters) if stimuli.test_letters else ()
        if test_letters and set(classes) <= set(test_letters):
            raise InputError("these include every one of stimuli.letters, so none is left for training")
        classes = tuple(dict.fromkeys(classes + test_letters))
    with prefix_errors("stimuli.faces"):
        fonts = choose_fonts(classes, stimuli.faces)
    with prefix_errors("stimuli.unseen_faces"):
        unseen_fonts = find_fonts(stimuli.unseen_faces)
        fonts = [font for font in fonts if font not in unseen_fonts]
        if not fonts:
            raise InputError("the scenario keeps every chosen face out of training; add --set stimuli.unseen_faces=[]")
        # No error, so that a scenario runs with any alphabet.
        omitted_faces = tuple(font.name for font in unseen_fonts if font.find_missing_letters(classes))
        unseen_fonts = [font for font in unseen_fonts if font.name not in omitted_faces]
    printed = draw_letters(classes, fonts, optics)
    unseen_faces = draw_letters(classes, unseen_fonts, optics) if unseen_fonts else None
    source = SourceSlides(printed, None, unseen_faces=unseen_faces, omitted_faces=omitted_faces)
    if stimuli.writers:
        source = _add_writers(source, stimuli, classes, fonts, seed)
    return _hold_out_letters(source, test_letters) if test_letters else source


def _hold_out_letters(source: SourceSlides, letters: tuple[str, ...]) -> SourceSlides:
    """Remove `letters` from the training slides, and keep only them in the generated tests."""

    def select_letters(slides: Slides, invert: bool = False) -> Slides:
        return slides[np.isin(slides.classes, letters, invert=invert)[slides.targets]]

    return replace(
        source,
        train=select_letters(source.train, invert=True),
        generated_test=select_letters(source.generated_test or source.train),
        unseen_faces=select_letters(source.unseen_faces) if source.unseen_faces else None,
    )


def _add_writers(
    source: SourceSlides, stimuli: StimuliConfig, classes: tuple[str, ...], fonts: list[Font], seed: int
) -> SourceSlides:
    """Add generated writers and font variants to the printed slides of `source`, and other writers as its test."""
    printed = source.train
    optics = printed.optics

    def draw_writers(count: int, sloppiness: float, stream_label: str) -> Slides:
        return draw_handprint(classes, fonts, optics, count, sloppiness, derive_stream_key(seed, stream_label))

    with prefix_errors("stimuli.writers"):
        check_slide_count(len(printed) + 2 * stimuli.writers * len(classes), optics.rows * optics.columns)
        written = draw_writers(stimuli.writers, stimuli.sloppiness, "writers")
    with prefix_errors("stimuli.test_writers"):
        # The same for every setting of `sloppiness`, so that scores can be compared.
        unseen_writers = draw_writers(stimuli.test_writers, 1, "test writers")
    # The few printed slides would be outweighed by the written ones.
    variants = draw_font_variants(classes, fonts, optics, stimuli.writers, derive_stream_key(seed, "font variants"))
    shades = np.concatenate([printed.shades, variants, written.shades])
    train = Slides.from_shades(shades, optics, classes, np.arange(len(shades)) % len(classes))
    # A plain stroke, such as I, now and then lights the same cells for two writers. On a tiny retina, most letters do.
    is_repeated = np.isin(unseen_writers.hashes, train.hashes)
    if is_repeated.mean() < _MAX_OMITTED_TEST_FRACTION:
        unseen_writers = unseen_writers[~is_repeated]
    return replace(source, train=train, generated_test=unseen_writers)
