"""`Slides`, a labelled set of binary pictures on the retina, and the packing of their cells into bits."""

import hashlib
import json
import unicodedata
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mark1._numba.bits import as_bytes, count_words, pack_bits, pack_into, unpack_bits
from mark1._numba.jit import kernel
from mark1._numba.parallel import run_in_chunks
from mark1._numba.streams import draw_bits
from mark1._utils.arrays import as_array
from mark1._utils.display import render_in_notebook
from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.limits import MAX_SIDE
from mark1.io.pictures.datasets import MAX_FRAMES, MAX_SLIDES
from mark1.stimuli.optics import Optics

Label = str | int
SHADE_THRESHOLD = 127  # a cell is on where its shade is above this
PACK_CHUNK_SIZE = 8192  # pictures, so that the intermediate arrays stay in the CPU cache
MAX_TOTAL_CELLS = 2**32  # over all the slides of a set
_ASSIGNABLE_PROPERTIES = "shades", "source_hashes"  # cached; once assigned, they cannot be derived from `bits`


class Slides:
    """A labelled set of binary pictures of the retina's size.

    A moving slide is a sequence of frames. Indexing with an integer, a slice, a list of indices or a boolean mask
    gives another `Slides`. `first + second` concatenates two sets with the same retina and number of frames, and `sum`
    concatenates several. Equal labels are one class, and the result has the optics of the first set.

    Parameters
    ----------
    pictures : array_like of 0 and 1, shape (n, rows, columns) or (n, frames, rows, columns)
        1 where a cell is lit. For grey pictures, or those of another size, use `images`.
    labels : sequence of str or int, shape (n,)
        The class of each picture.

    Attributes
    ----------
    pictures : numpy.ndarray of bool, shape (n, rows, columns) or (n, frames, rows, columns)
        True where a cell is lit.
    labels : numpy.ndarray of object, shape (n,)
        The class of each slide.
    classes : tuple of str or int
        The distinct labels.
    blank : numpy.ndarray of bool, shape (n,)
        True where no cell is lit.
    rows, columns : int
        The size of the retina, in cells.
    frames : int
        The number of frames in each slide; 1 unless the slides move.

    Raises
    ------
    InputError
        If `pictures` has another shape or other values, or `labels` does not have one label for each.

    Examples
    --------
    >>> import mark1
    >>> slides = mark1.Slides([[[1, 0], [1, 0]], [[1, 1], [0, 0]]], ["left", "top"])
    >>> slides[1].labels.tolist(), slides.pictures.shape
    (['top'], (2, 2, 2))
    >>> mark1.shapes() + mark1.bars()
    <Slides: 47 of 20×20 cells in 9 classes>
    """

    optics: Optics  # that produced the slides
    bits: Array  # (n, frames × words) packed cells; each frame starts a new word
    classes: tuple[Label, ...]
    targets: Array  # (n,) indices into `classes`

    def __init__(self, pictures: ArrayLike, labels: Sequence[Label] | Array) -> None:
        array = as_array(pictures)
        if array.ndim not in (3, 4) or not array.size:
            raise InputError(
                "pictures must have the non-empty shape (slides, rows, columns) or (slides, frames, rows, columns), "
                f"got {array.shape}"
            )
        count, *_, rows, columns = array.shape
        if max(rows, columns) > MAX_SIDE:
            raise InputError(
                f"pictures must have at most {MAX_SIDE} rows and columns, got {rows}×{columns}; "
                "mark1.images scales them to a retina"
            )
        self.bits = pack_frames(array, rows, columns)
        self.optics = Optics.create_identity(rows, columns).replace_frames(count_frames(self.bits, rows * columns))
        self.classes, self.targets = encode_labels(labels, count)

    @classmethod
    def from_bits(cls, bits: Array, optics: Optics, classes: tuple[Label, ...], targets: Array) -> Self:
        """Build slides from (n, words) packed cells, without validation."""
        slides = cls.__new__(cls)
        slides.optics = optics
        slides.bits = bits
        slides.classes = classes
        slides.targets = np.ascontiguousarray(targets, np.int32)
        return slides

    @classmethod
    def from_shades(cls, shades: Array, optics: Optics, classes: tuple[Label, ...], targets: Array) -> Self:
        """Build slides from (n, [frames,] rows, columns) uint8 shades, without validation."""
        bits = pack_bits(shades.reshape(-1, optics.rows * optics.columns), SHADE_THRESHOLD).reshape(len(shades), -1)
        frames = shades.shape[1] if shades.ndim == 4 else 1
        slides = cls.from_bits(bits, optics.replace_frames(frames), classes, targets)
        slides.shades = shades[:, 0] if shades.ndim == 4 and frames == 1 else shades
        return slides

    @property
    def rows(self) -> int:
        return self.optics.rows

    @property
    def columns(self) -> int:
        return self.optics.columns

    @property
    def frames(self) -> int:
        return count_frames(self.bits, self.rows * self.columns)

    @cached_property
    def shades(self) -> Array:
        """The lit part of each cell of `pictures`, 0 to 255. Warps interpolate these, for smoother edges."""
        return self.pictures.view(np.uint8) * np.uint8(255)

    @cached_property
    def hashes(self) -> Array:
        """(n,) uint64 hashes of the cells."""
        return hash_cells(self.bits)

    @cached_property
    def source_hashes(self) -> Array:
        """(n,) the hash of the slide that each is a distorted or moving copy of, or else its own."""
        return self.hashes

    @property
    def pictures(self) -> Array:
        """(n, rows, columns) true where a cell is lit; (n, frames, rows, columns) if the slides move."""
        frames = self.bits.reshape(-1, count_words(self.rows * self.columns))
        shape = (len(self),) if self.frames == 1 else (len(self), self.frames)
        return unpack_bits(frames, self.rows * self.columns).reshape(*shape, self.rows, self.columns)

    @property
    def labels(self) -> Array:
        """(n,) the class of each slide."""
        return np.array(self.classes, object)[self.targets]

    @property
    def blank(self) -> Array:
        """(n,) true where no cell is lit."""
        return np.count_nonzero(self.bits, axis=1) == 0

    def compute_class_ranks(self) -> Array:
        """Return (n,) the number of earlier slides in each slide's class."""
        class_sizes = np.bincount(self.targets)
        class_starts = class_sizes.cumsum() - class_sizes
        ranks = np.empty(len(self), np.int64)
        ranks[np.argsort(self.targets, kind="stable")] = np.arange(len(self)) - np.repeat(class_starts, class_sizes)
        return ranks

    def compute_digest(self) -> str:
        """Return a hash of the slides and their labels, in order."""
        class_names = json.dumps([str(label) for label in self.classes]).encode()
        return hashlib.sha256(self.bits.tobytes() + self.targets.tobytes() + class_names).hexdigest()

    def __len__(self) -> int:
        return len(self.bits)

    def __getitem__(self, key: int | np.integer | slice | list[int] | Array) -> Self:
        """Return the slides at an index, a slice, a list of indices or a mask, with only the classes among them."""
        selection = np.array([key]) if isinstance(key, int | np.integer) else key
        class_indices, targets = np.unique(self.targets[selection], return_inverse=True)
        classes = tuple(self.classes[index] for index in class_indices)
        subset = self.from_bits(np.ascontiguousarray(self.bits[selection]), self.optics, classes, targets)
        for name in _ASSIGNABLE_PROPERTIES:
            if name in self.__dict__:
                setattr(subset, name, np.ascontiguousarray(getattr(self, name)[selection]))
        return subset

    def __add__(self, other: "Slides") -> Self:
        """Return these slides followed by `other`, whose new classes follow those of this set."""
        if not isinstance(other, Slides):
            return NotImplemented
        if (self.rows, self.columns, self.frames) != (other.rows, other.columns, other.frames):
            raise InputError(
                f"slides must have the same rows, columns and frames to be concatenated, got {self} and {other}"
            )
        check_slide_count(len(self) + len(other), self.frames * self.rows * self.columns)
        classes, class_indices = _merge_classes(self.classes + other.classes)
        targets = class_indices[np.concatenate([self.targets, other.targets + len(self.classes)])]
        total = self.from_bits(np.concatenate([self.bits, other.bits]), self.optics, classes, targets)
        for name in _ASSIGNABLE_PROPERTIES:
            if name in self.__dict__ or name in other.__dict__:
                setattr(total, name, np.concatenate([getattr(self, name), getattr(other, name)]))
        return total

    def __radd__(self, other: int) -> Self:
        """Support `sum`, which starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __repr__(self) -> str:
        frames = f"{self.frames} frames of " if self.frames > 1 else ""
        return f"<Slides: {len(self):,} of {frames}{self.rows}×{self.columns} cells in {len(self.classes)} classes>"

    def _repr_html_(self) -> str:
        return render_in_notebook("render_slides_html", self)

    def find_ambiguous_classes(self) -> list[tuple[Label, ...]]:
        """Return the groups of classes that share a slide, which no machine can distinguish."""
        keys = self.bits.view(f"V{8 * self.bits.shape[1]}").ravel()  # one sortable scalar for each slide
        order = np.argsort(keys)
        keys = keys[order]
        targets = self.targets[order]
        # Identical slides are now adjacent, and form a run.
        starts_run = keys[1:] != keys[:-1]
        run_ids = np.concatenate([[0], np.cumsum(starts_run)])
        ambiguous_run_ids = run_ids[1:][~starts_run & (targets[1:] != targets[:-1])]
        if not len(ambiguous_run_ids):
            return []
        is_ambiguous = np.isin(run_ids, ambiguous_run_ids)
        runs = np.split(targets[is_ambiguous], np.flatnonzero(np.diff(run_ids[is_ambiguous])) + 1)
        groups = sorted({tuple(np.unique(run)) for run in runs})
        return [tuple(self.classes[index] for index in group) for group in groups]


def hash_cells(bits: Array) -> Array:
    """Hash (n, words) packed cells to (n,) uint64. Machines and boards store the values, so they must not change."""
    hashes = np.empty(len(bits), np.int64)
    run_in_chunks(lambda chunk: _hash_rows(bits[chunk].view(np.int64), hashes[chunk]), len(bits), 2 * PACK_CHUNK_SIZE)
    return hashes.view(np.uint64)


@kernel
def _hash_rows(rows: Array, hashes: Array) -> None:
    for row in range(len(rows)):
        key = 0
        for word in range(rows.shape[1]):
            key = draw_bits(key ^ rows[row, word], word + 1)
        hashes[row] = key


def normalize_label(label: Label) -> str:
    """Return `label` as text in Unicode's composed form, so that labels that look the same compare equal."""
    return unicodedata.normalize("NFC", str(label))


def check_slide_count(slide_count: int, cells_per_slide: int) -> None:
    maximum = min(MAX_SLIDES, MAX_TOTAL_CELLS // cells_per_slide)
    if slide_count > maximum:
        raise InputError(
            f"a set must have at most {maximum:,} slides of {cells_per_slide:,} cells, got {slide_count:,}"
        )


def encode_labels(labels: Sequence[Label] | Array, count: int) -> tuple[tuple[Label, ...], Array]:
    """Return the sorted classes, and the (count,) index of each label among them."""
    array = _as_label_array(labels, count)
    if array.dtype.kind in "iu" and count and 0 <= array.min() <= array.max() < count:  # faster than sorting
        is_present = np.bincount(array.astype(np.intp, copy=False)) > 0
        return tuple(np.flatnonzero(is_present).tolist()), (is_present.cumsum(dtype=np.int32) - 1).take(array)
    classes, targets = np.unique(array, return_inverse=True)
    if classes.dtype.kind == "U":
        # Labels keep their spelling unless two are canonically equivalent.
        normalized, new_indices = np.unique([normalize_label(label) for label in classes], return_inverse=True)
        if len(normalized) < len(classes):
            classes = normalized
            targets = new_indices[targets]
    return tuple(classes.tolist()), targets.astype(np.int32)


def _merge_classes(labels: tuple[Label, ...]) -> tuple[tuple[Label, ...], Array]:
    """Return the distinct `labels` in order, as text if any is, and the index of each label among them."""
    if any(isinstance(label, str) for label in labels):
        labels = tuple(map(str, labels))
    first_spellings: dict[str, Label] = {}
    merged = [first_spellings.setdefault(normalize_label(label), label) for label in labels]
    indices = {label: index for index, label in enumerate(first_spellings.values())}
    return tuple(indices), np.array([indices[label] for label in merged], np.int32)


def _as_label_array(labels: Sequence[Label] | Array, count: int) -> Array:
    """Return `labels` as a (count,) array of strings or integers."""
    array = np.asarray(list(labels) if isinstance(labels, str) else labels)
    if array.shape != (count,):
        raise InputError(f"labels must have one item for each of the {count:,} pictures, got shape {array.shape}")
    rule = "labels must be strings or integers, with none missing"
    if array.dtype.kind == "O" or (array.dtype.kind == "U" and not isinstance(labels, np.ndarray)):
        # NumPy converts a NaN among strings to "nan", so the original items are checked.
        for index, label in enumerate(labels):
            if label is None or label != label:
                raise InputError(f"{rule}, got {label!r} at index {index}")
        array = np.array(array.tolist())
    is_integral_float = array.dtype.kind == "f" and (np.nan_to_num(array, nan=0.5) % 1 == 0).all()
    if array.dtype.kind == "b" or is_integral_float:
        array = array.astype(np.int64)
    if array.dtype.kind not in "iuU":
        raise InputError(f"{rule}, got {array.dtype}")
    return array


def count_frames(bits: Array, cell_count: int) -> int:
    """Return the number of frames in each row of (n, frames × words) packed cells."""
    return int(bits.shape[1]) // count_words(cell_count)


def is_moving(pictures: Slides | ArrayLike) -> bool:
    """Return whether `pictures` is a set of moving slides, or an array of shape (n, frames, rows, columns)."""
    if type(pictures) is np.ndarray:  # as_array would add a twentieth to reading one slide
        return pictures.ndim == 4
    return pictures.frames > 1 if isinstance(pictures, Slides) else as_array(pictures).ndim == 4


def pack_frames(pictures: Slides | ArrayLike, rows: int, columns: int) -> Array:
    """Return the (n, frames × words) packed cells of moving slides, or of whatever `pack_cells` takes."""
    if isinstance(pictures, Slides):
        _check_retina(pictures, rows, columns)
        return pictures.bits
    array = as_array(pictures)
    if array.ndim != 4 or array.shape[2:] != (rows, columns):
        return pack_cells(array, rows, columns)
    count, frames = array.shape[:2]
    if not 0 < frames <= MAX_FRAMES:
        raise InputError(f"a slide must have 1 to {MAX_FRAMES:,} frames, got {frames:,}")
    bits = pack_cells(array.reshape(-1, rows, columns), rows, columns)
    return bits.reshape(count, frames * bits.shape[1])


def _check_retina(slides: Slides, rows: int, columns: int) -> None:
    if (slides.rows, slides.columns) != (rows, columns):
        raise InputError(f"the retina has {rows}×{columns} cells, which does not match {slides}")


def pack_cells(pictures: Slides | ArrayLike, rows: int, columns: int) -> Array:
    """Return the (n, words) packed cells of still slides, or of one or n pictures, each (rows, columns) or flat."""
    count, pack_chunk = create_packer(pictures, rows, columns)
    if isinstance(pictures, Slides) or count <= PACK_CHUNK_SIZE:
        return pack_chunk(slice(None))
    bits = np.empty((count, count_words(rows * columns)), np.uint64)

    def fill_chunk(chunk: slice) -> None:
        bits[chunk] = pack_chunk(chunk)

    run_in_chunks(fill_chunk, count, PACK_CHUNK_SIZE // 2, PACK_CHUNK_SIZE)
    return bits


def create_packer(pictures: Slides | ArrayLike, rows: int, columns: int) -> tuple[int, Callable[[slice], Array]]:
    """Return the number of pictures, and a function that packs a slice of them as `pack_cells` does."""
    if isinstance(pictures, Slides):
        _check_retina(pictures, rows, columns)
        if pictures.frames > 1:
            raise InputError(f"this needs slides of one frame, got {pictures}")
        return len(pictures), pictures.bits.__getitem__
    array = as_array(pictures)
    picture_shapes = ((rows, columns), (rows * columns,))
    if array.shape not in picture_shapes and array.shape[1:] not in picture_shapes:
        raise InputError(f"the retina has {rows}×{columns} cells, which does not match shape {array.shape}")
    array = array.reshape(-1, rows * columns)

    def pack_chunk(chunk: slice) -> Array:
        values = array[chunk]
        if values.itemsize > 1:  # narrow to bytes: 0, 1, or 2 for any other value
            is_nonzero = values != 0
            values = is_nonzero.view(np.uint8) + (is_nonzero & (values != 1))
        bits = np.empty((len(values), count_words(rows * columns)), np.uint64)
        is_binary = pack_into(as_bytes(values), 0, bits)
        if not is_binary and array.dtype != bool:  # Pillow stores True as the byte 255
            invalid_value = np.setdiff1d(array[chunk], [0, 1])[0]
            raise InputError(f"pictures must hold only 1 and 0, got {invalid_value}; mark1.images takes grey ones")
        return bits

    return len(array), pack_chunk
