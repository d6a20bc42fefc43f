"""Slides from users' own pictures."""

import math
import os
from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.errors import InputError
from mark1._utils.files import AnyPath, as_path
from mark1._utils.signatures import expand_keywords
from mark1._utils.typing import Array
from mark1.io.pictures.animations import (
    Animation,
    decode_animation,
    find_animations,
    resample_frames,
    warn_of_dropped_frames,
)
from mark1.io.pictures.datasets import MAX_FRAMES, ArrayImageDataset, LazyImageDataset, Split
from mark1.io.pictures.frame_arrays import as_still_or_moving
from mark1.io.pictures.image_directories import check_image_files
from mark1.io.pictures.image_files import decode_image
from mark1.io.pictures.loading import AnyDataset, open_pictures
from mark1.io.pictures.sheets import SheetDataset
from mark1.stimuli.optics import HasOptics, Optics, OpticsKeywords, choose_optics
from mark1.stimuli.slides import Label, Slides, check_slide_count, encode_labels

if TYPE_CHECKING:
    from PIL.Image import Image

# Random boards classify bold strokes far better than fine ones, which a shift of one cell changes completely.
IMAGE_STROKE = 3.5
_MAX_POLARITY_FILES = 100  # sampled from a data set, to estimate its polarity
_MIN_POLARITY_CLASSES = 10
_POLARITY_MARGIN = 0.04  # of the dark fraction; nearer to one half, a test set keeps the training set's polarity
_MAX_BATCH_PIXELS = 2**22  # of decoded files that are not yet projected


@expand_keywords(Optics, stroke=IMAGE_STROKE)
def images(
    source: "AnyPath | Iterable[AnyPath | Image] | ArrayLike",
    labels: Sequence[Label] | Array | None = None,
    *,
    like: HasOptics | None = None,
    split: Split | None = None,
    frames: int | None = None,
    **optics: Unpack[OpticsKeywords],
) -> Slides:
    """Project pictures of any size onto the retina.

    Parameters
    ----------
    source : path, iterable of paths or of PIL.Image.Image, or array_like
        The path of a labelled data set, such as a sheet with its transcription in NAME.gt.txt; image files or Pillow
        images; or (n, height, width) values of any range. Animated GIFs and (n, frames, height, width) values give
        moving slides, whose frames share one framing.
    labels : sequence of str or int, optional
        One for each picture; by default, "". A data set has its own.
    like : Machine or Slides, optional
        Use its optics, in place of the keywords from `rows` on. Give it for test pictures and new ones.
    split : {"train", "test"}, optional
        The part of a data set that has both; by default "test" if `like` is given, and "train" otherwise. A data set
        with no test split is read whole, unless `split` is "test".
    frames : int, optional
        Stretch or shorten every animation to this many frames; 1 takes the first. By default, as many as `like` has,
        or else as the longest has. Give it for an array of 3 or 4 grey frames, which could be colour channels.
    rows, columns : int
        The size of the retina, in cells.
    frame : {"ink", "whole", "upright"}
        Scale and centre the ink's bounding box; keep its position and size within the picture; or centre its centroid
        and remove its slant.
    size : float
        The fraction of the retina that the frame spans, from 0.05 to 1.
    stroke : float
        Thinner strokes are widened to this many cells, from 1 to 16.
    threshold : float
        The level at which ink begins, from 0.05 to 0.95, where paper is 0 and full ink is 1.
    ink : {"auto", "dark", "light", "none"}
        Whether the ink is darker or lighter than the paper. With "none", for photographs of things, a cell is lit where
        it is brighter than the fraction `threshold` of the picture.

    Returns
    -------
    Slides

    Raises
    ------
    InputError
        If a picture cannot be read, a setting is out of range, or `like` is combined with optics keywords.

    Examples
    --------
    >>> import mark1
    >>> slides = mark1.images([[[9, 9, 9], [0, 9, 0], [0, 9, 0]]], ["T"], rows=10, columns=10)
    >>> mark1.images([[[0, 0, 0, 0], [0, 1, 1, 0], [0, 0, 0, 0]]], like=slides).pictures.shape
    (1, 10, 10)
    """
    if split not in (None, "train", "test"):
        raise InputError(f"split must be 'train', 'test' or None, not {split!r}")
    projection = choose_optics(like, optics, {"stroke": IMAGE_STROKE})
    default_split: Split = "train" if like is None else "test"
    if frames is not None:
        frames = Optics.from_mapping({"frames": frames}).frames  # validates it
    dataset = _open_dataset(
        source, labels, split or default_split, frames or (None if like is None else projection.frames)
    )
    if split == "test" and not dataset.has_test_split:
        raise InputError("split='test', but the source has no test split; omit `split` to read all its pictures")
    return project_dataset(dataset, projection, adapt=like is None, frames=frames)


def _open_dataset(source: Any, labels: Any, split: Split, frames: int | None) -> AnyDataset:
    if isinstance(source, str | os.PathLike):
        if labels is not None:
            raise InputError(
                f"{source}: a data set has its own labels, so `labels` must be None; "
                "to label single images, give a list of them"
            )
        return open_pictures(source, split, frames)
    if not isinstance(source, Iterable):
        raise InputError(f"source must be a data set's path, a list of images or an array, got {type(source).__name__}")
    if not isinstance(source, Sized):  # such as Path.glob
        source = list(source)
    if not len(source):
        raise InputError("there are no pictures in `source`; give at least one")
    if labels is None:
        labels = [""] * len(source)
    is_pillow_image = hasattr(source[0], "getbands")  # without importing Pillow
    if is_pillow_image or isinstance(source[0], str | os.PathLike):
        items = [as_path(item) if isinstance(item, str | os.PathLike) else item for item in source]
        names = [str(item) if isinstance(item, Path) else f"picture {index}" for index, item in enumerate(items)]
        return LazyImageDataset(
            names, labels, lambda index: decode_image(items[index], names[index]), items.__getitem__
        )
    return ArrayImageDataset(as_still_or_moving(source, "pictures", frames), labels)


def project_dataset(dataset: AnyDataset, optics: Optics, adapt: bool, frames: int | None = None) -> Slides:
    """Return the slides of a data set, with `frames` frames each, or else `optics.frames`.

    With `adapt`, `optics.usual_ink` is first estimated from the set, and so is the default of `frames`.
    """
    if isinstance(dataset, SheetDataset):
        if (frames or optics.frames) > 1:
            raise InputError(f"a sheet has still characters, so frames must be 1, got {frames or optics.frames}")
        return _project_sheets(dataset, optics)
    count = len(dataset.images if isinstance(dataset, ArrayImageDataset) else dataset.names)
    classes, targets = encode_labels(dataset.labels, count)
    frames = frames or _choose_frames(dataset, None if adapt else optics.frames)
    check_slide_count(count, (frames or 1) * optics.rows * optics.columns)
    if frames != 1 and optics.frame == "upright":
        raise InputError("frame must be 'ink' or 'whole' for moving slides, got 'upright', which would remove motion")
    # A varied test set shows its own polarity, even if each picture is too tightly cropped to do so.
    estimates_polarity = adapt or len(classes) >= _MIN_POLARITY_CLASSES
    margin = 0 if adapt else _POLARITY_MARGIN
    projection = optics
    if isinstance(dataset, ArrayImageDataset):
        if dataset.is_text_drawing:
            projection = optics.model_copy(update={"usual_ink": "light"})
        elif estimates_polarity:
            projection = optics.fit_polarity([dataset.images], margin)
        shades = _project_array(dataset, projection, frames)
    else:
        if frames != 1:
            dataset = _include_all_frames(dataset)
        try:
            if estimates_polarity:
                sample_indices = range(0, count, math.ceil(count / _MAX_POLARITY_FILES))
                projection = optics.fit_polarity((dataset.load_image(index)[None] for index in sample_indices), margin)
            shades = (
                _project_files(dataset, projection) if frames == 1 else _project_animations(dataset, projection, frames)
            )
        except InputError:
            check_image_files(dataset)  # names every unreadable file, not only the first
            raise
    return Slides.from_shades(shades, projection if adapt else optics, classes, targets)


def is_moving_dataset(dataset: AnyDataset) -> bool:
    """Return whether the pictures of some class are mostly animations. A stray one does not make a set move."""
    if not isinstance(dataset, LazyImageDataset):
        return isinstance(dataset, ArrayImageDataset) and dataset.images.ndim == 4
    _, targets = encode_labels(dataset.labels, len(dataset.names))
    majorities = np.bincount(targets) // 2 + 1
    for index in find_animations(dataset):
        majorities[targets[index]] -= 1
        if not majorities[targets[index]]:
            return True
    return False


def _choose_frames(dataset: ArrayImageDataset | LazyImageDataset, expected: int | None) -> int | None:
    """Return the frames of each slide, or None for those of the longest picture. Warn if motion is dropped."""
    if expected not in (None, 1) or (expected is None and is_moving_dataset(dataset)):
        return expected
    if isinstance(dataset, ArrayImageDataset):
        names = ["each picture"] if dataset.images.ndim == 4 else []
    else:
        names = [dataset.names[index] for index in find_animations(dataset)]
    cause = "the machine or its training slides are still" if expected else "most pictures are still"
    warn_of_dropped_frames(names, cause)
    return 1


def _project_array(dataset: ArrayImageDataset, optics: Optics, frames: int | None) -> Array:
    pictures = dataset.images if dataset.images.ndim == 4 else dataset.images[:, None]
    light = True if dataset.is_text_drawing else None
    shades = optics.project_pictures(pictures[:, :1] if frames == 1 else pictures, light)
    if frames in (None, shades.shape[1]):
        return shades
    return shades.take(resample_frames(np.ones(shades.shape[1], int), frames), axis=1)


def _load_animation(dataset: LazyImageDataset, index: int) -> Animation:
    assert dataset.get_source
    return decode_animation(dataset.get_source(index), dataset.names[index])


def _include_all_frames(dataset: LazyImageDataset) -> LazyImageDataset:
    """Return the data set with a `load_image` that gives (stored frames, height, width)."""
    return replace(dataset, load_image=lambda index: _load_animation(dataset, index).pictures)


def _project_animations(dataset: LazyImageDataset, optics: Optics, frames: int | None) -> Array:
    """Return (n, frames, rows, columns) shades; by default, with as many frames as the longest animation has."""
    all_repeats: list[Array] = []

    def load_frames(index: int) -> Array:
        pictures, repeats = _load_animation(dataset, index)
        all_repeats.append(repeats)
        return pictures

    projected = []
    longest = 1
    batches = _project_batches(map(load_frames, range(len(dataset.names))), optics)
    for index, shades in enumerate(chain.from_iterable(batches)):
        name, repeats = dataset.names[index], all_repeats[index]
        if frames:  # at once, so that memory does not depend on the stored frames
            shades, repeats = shades[resample_frames(repeats, frames)], np.ones(frames, int)
        longest = max(longest, int(repeats.sum()))
        if longest > MAX_FRAMES:
            raise InputError(f"{name} lasts {longest:,} frames, but a slide has at most {MAX_FRAMES:,}; set frames")
        check_slide_count(len(dataset.names), longest * optics.rows * optics.columns)
        projected.append((shades, repeats))
    return np.array([shades[resample_frames(repeats, longest)] for shades, repeats in projected])


def _project_sheets(dataset: SheetDataset, optics: Optics) -> Slides:
    from mark1.stimuli.sheets.labelling import label_sheet  # imports scipy.ndimage

    shades, labels = [], []
    for pictures, sheet_labels in map(label_sheet, dataset.sheets):
        shades.append(optics.project_pictures(pictures, light=False))
        labels += sheet_labels
        check_slide_count(len(labels), optics.rows * optics.columns)
    return Slides.from_shades(np.concatenate(shades), optics, *encode_labels(labels, len(labels)))


def _project_files(dataset: LazyImageDataset, optics: Optics) -> Array:
    return np.concatenate(list(_project_batches(map(dataset.load_image, range(len(dataset.names))), optics)))


def _project_batches(pictures: Iterable[Array], optics: Optics) -> Iterator[Array]:
    """Yield the shades of consecutive pictures of one shape as a batch, though each has its own polarity."""
    batch: list[Array] = []
    for picture in pictures:
        if batch and (picture.shape != batch[0].shape or len(batch) * picture.size > _MAX_BATCH_PIXELS):
            yield optics.project_each(np.array(batch))
            batch.clear()
        batch.append(picture)
    yield optics.project_each(np.array(batch))
