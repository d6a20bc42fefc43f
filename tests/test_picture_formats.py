"""Decoding of each picture format, and the error messages for invalid files."""

import gzip
import io
import shutil
import struct
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageOps

from mark1._utils.errors import InputError
from mark1.io.pictures.brightness import as_brightness
from mark1.io.pictures.image_files import decode_image
from mark1.io.pictures.loading import open_pictures
from mark1.io.pictures.npz import read_npz

INK = np.zeros((24, 16), bool)
INK[4:20, 4:7] = INK[17:20, 4:13] = True
GREY_IMAGE = np.where(INK, 0, 255).astype(np.uint8)


def encode_image(image, file_format="PNG", **options):
    if isinstance(image, np.ndarray):
        image = Image.fromarray(image)
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def colorize_drawing(ink, background):
    return np.where(INK[..., None], ink, background).astype(np.uint8)


def write_file(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def encode_idx(array):
    return struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape) + array.astype(np.uint8).tobytes()


FORMATS_AND_MODES = [("PNG", mode) for mode in ("1", "L", "P", "LA", "RGB", "RGBA")]
FORMATS_AND_MODES += [
    ("JPEG", "CMYK"),
    ("BMP", "RGB"),
    ("GIF", "P"),
    ("TIFF", "F"),
    ("WEBP", "RGB"),
    ("PPM", "1"),
    ("PPM", "L"),
]


@pytest.mark.parametrize(("file_format", "mode"), FORMATS_AND_MODES)
def test_decode_image_reads_every_format(file_format, mode):
    grey = decode_image(encode_image(Image.fromarray(GREY_IMAGE).convert(mode), file_format), "x")
    assert (grey.dtype, grey.flags.c_contiguous, grey.flags.writeable) == (np.uint8, True, True)
    assert np.array_equal(grey < 128, INK)


def test_decode_image_scales_16_bit_values():
    grey = decode_image(encode_image(np.where(INK, 20 * 257, 200 * 257).astype(np.uint16)), "x")
    assert np.array_equal(grey, np.where(INK, 20, 200))


@pytest.mark.parametrize("file_format", ["PNG", "TIFF", "JPEG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_decode_image_applies_exif_orientation(file_format, orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    upright = ImageOps.exif_transpose(Image.open(io.BytesIO(encode_image(GREY_IMAGE, exif=exif))))
    grey = decode_image(encode_image(GREY_IMAGE, file_format, exif=exif), "x")
    assert np.array_equal(grey < 128, np.asarray(upright) < 128)


@pytest.mark.parametrize(
    ("orientation", "transform"),
    [
        (2, np.fliplr),
        (3, np.flip),
        (4, np.flipud),
        (5, np.transpose),
        (6, lambda grey: np.rot90(grey, -1)),
        (7, lambda grey: np.flip(grey.T)),
        (8, np.rot90),
        (9, np.asarray),  # invalid, so ignored
    ],
)
def test_decode_image_applies_orientation_after_reduction(orientation, transform):
    # Odd sides leave partial blocks, so transposing first would average other pixels.
    pixels = np.random.default_rng(0).integers(0, 256, (1025, 7), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    expected = transform(decode_image(encode_image(pixels), "x"))
    assert np.array_equal(decode_image(encode_image(pixels, exif=exif), "x"), expected)


@pytest.mark.parametrize("mode", ["L", "P"])
def test_decode_image_verifies_png_checksum(mode):
    data = bytearray(encode_image(Image.fromarray(GREY_IMAGE).convert(mode)))
    data[-13] ^= 1  # the last byte of the IDAT chunk's CRC
    with pytest.raises(InputError, match="wrong checksum"):
        decode_image(bytes(data), "x")


@pytest.mark.parametrize(
    ("ink", "background"),
    [
        ((0, 0, 0, 255), (0, 0, 0, 0)),
        ((255, 255, 255, 255), (255, 255, 255, 0)),
        ((255, 255, 0, 255), (0, 0, 0, 0)),
        ((255, 255, 0), (255, 255, 255)),
        ((0, 0, 255), (0, 0, 0)),
        ((255, 0, 0), (0, 130, 0)),
    ],
)
def test_decode_image_preserves_contrast_of_any_color(ink, background):
    grey = decode_image(encode_image(colorize_drawing(ink, background)), "x").astype(int)
    assert np.array_equal(abs(grey - grey[0, 0]) > 200, INK)


@pytest.mark.parametrize(("ink", "fill"), [(10, 230), (240, 30)])
def test_decode_image_extends_opaque_fill_to_transparent_margin(ink, fill):
    pixels = np.pad(colorize_drawing((ink, 255), (fill, 255)), ((5, 5), (5, 5), (0, 0)))
    assert np.array_equal(decode_image(encode_image(pixels), "x"), np.where(np.pad(INK, 5), ink, fill))


@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
def test_decode_image_reduces_large_image(file_format):
    grey = decode_image(encode_image(np.kron(GREY_IMAGE, np.ones((130, 130), np.uint8)), file_format), "x")
    assert 512 <= len(grey) <= 1024
    assert (grey < 128).mean() == pytest.approx(INK.mean(), abs=0.005)


@pytest.mark.parametrize("file_format", ["PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM"])
def test_decode_image_names_truncated_file(file_format):
    data = encode_image(np.random.default_rng(0).integers(0, 256, (40, 40), np.uint8), file_format)
    with pytest.raises(InputError, match=r"^scan: .*damaged"):
        decode_image(data[: len(data) * 3 // 4], "scan")


def test_decode_image_rejects_unknown_format_and_oversized_image():
    for data in (b"", b"hello", encode_image(GREY_IMAGE, "PCX")):
        with pytest.raises(InputError, match="not an image"):
            decode_image(data, "x")
    header = b"IHDR" + struct.pack(">IIB4x", 50_000, 50_000, 8)
    png = encode_image(GREY_IMAGE)
    for data in (png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:], b"P5 50000 50000 255\n"):
        with pytest.raises(InputError, match="at most 80,000,000 pixels"):
            decode_image(data, "x")


@pytest.mark.parametrize(
    ("dtype", "minimum", "maximum"),
    [(bool, 0, 1), ("u1", 0, 1), ("u1", 0, 16), ("f4", -1, 1), ("u2", 0, 65535), ("i1", -128, 127)],
)
@pytest.mark.parametrize("shape", [(2, 5, 5), (2, 25), (2, 5, 5, 1), (2, 1, 5, 5)])
def test_as_brightness_rescales_any_range(dtype, minimum, maximum, shape):
    is_bright = np.arange(50).reshape(2, 5, 5) % 3 == 0
    values = np.where(is_bright, maximum, minimum).astype(dtype).reshape(shape)
    assert np.array_equal(as_brightness(values, "x"), is_bright * 255)


def test_as_brightness_uses_one_scale_for_all_images():
    assert as_brightness(np.array([[[1.0]], [[0.2]]]), "x").ravel().tolist() == [255, 51]


def test_as_brightness_composites_alpha_channel():
    assert np.array_equal(as_brightness(colorize_drawing((0, 0, 0, 1), 0)[None], "x")[0], GREY_IMAGE)


def test_as_brightness_does_not_copy_uint8():
    assert np.shares_memory(as_brightness(GREY_IMAGE[None], "x"), GREY_IMAGE)


def test_as_brightness_rejects_nan():
    with pytest.raises(InputError, match=r"x: .*NaN"):
        as_brightness(np.full((1, 2, 2), np.nan), "x")


def test_open_pictures_reads_directory_and_zip_identically(tmp_path):
    root = tmp_path / "wrap" / "set"
    for brightness, name in enumerate(["007/a.PNG", "007/more/b.jpg", "e\u0301/a.png", "字/a.png"]):
        write_file(root / name, encode_image(np.full((3, 3), brightness, np.uint8)))
    for ignored_name in [".DS_Store", "007/Thumbs.db", "007/._a.PNG", "cover.png", "../__MACOSX/set/007/a.png"]:
        write_file(root / ignored_name, "not an image")
    zips = [shutil.make_archive(tmp_path / directory.name, "zip", directory) for directory in (root, root.parent)]
    for path in [root, root.parent, *zips]:
        dataset = open_pictures(path)
        assert dataset.labels == ["007", "007", "é", "字"]
        with ThreadPoolExecutor(2) as pool:
            assert [grey[0, 0] for grey in pool.map(dataset.load_image, [0, 1, 2, 3] * 20)] == [0, 1, 2, 3] * 20


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/1.png", "b/notes.txt"], "'b' is empty"),
        (["a/1.png", "b/1.HEIC"], "b/1.HEIC: HEIC"),
        (["val/a/1.png", "test/a/1.png"], "stimuli.train"),
        (["1.png"], "no labels"),
        (["a/1.png"], "a/1.png: not an image"),
    ],
)
def test_open_pictures_rejects_invalid_directory_or_zip(tmp_path, names, message):
    for name in names:
        write_file(tmp_path / "set" / name, "x")
    with zipfile.ZipFile(tmp_path / "set.zip", "w") as archive:  # with no entries for directories
        for name in names:
            archive.writestr(name, "x")
    for path in ("set", "set.zip"):
        with pytest.raises(InputError, match=message):
            open_pictures(tmp_path / path).load_image(0)


@pytest.mark.parametrize(
    ("images", "labels"),
    [
        ("train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte"),
        ("t10k-images.idx3-ubyte", "t10k-labels-idx1-ubyte.gz"),
        ("emnist-letters-test-images-idx3-ubyte", "emnist-letters-test-labels-idx1-ubyte"),
    ],
)
def test_open_pictures_finds_idx_labels_file(tmp_path, images, labels):
    def write_idx(name, array):
        content = encode_idx(array)
        return write_file(tmp_path / name, gzip.compress(content) if name.endswith(".gz") else content)

    path = write_idx(images, np.stack([GREY_IMAGE, GREY_IMAGE]))
    with pytest.raises(InputError, match="labels file is missing"):
        open_pictures(path)
    write_idx(labels, np.arange(3))
    with pytest.raises(InputError, match="got 2 images and 3 labels"):
        open_pictures(path)
    write_idx(labels, np.array([7, 4]))
    dataset = open_pictures(path)
    assert np.array_equal(dataset.images[1], GREY_IMAGE.T if "emnist" in images else GREY_IMAGE)
    assert list(dataset.labels) == [7, 4]
    with pytest.raises(InputError, match="truncated"):
        open_pictures(write_file(path, path.read_bytes()[:-9]))


def test_read_npz_rejects_pickles_and_invalid_sizes(tmp_path):
    path = tmp_path / "set.npz"
    np.savez_compressed(path, images=INK[None], labels=["ж"], extra=np.array([{}]))
    assert list(open_pictures(path).labels) == ["ж"]
    for names, max_bytes, message in [
        (None, 10**6, "pickled"),
        (["x"], 10**6, "no array named 'x'"),
        (["images"], 99, "unpacked size must be at most"),
    ]:
        with pytest.raises(InputError, match=message):
            read_npz(path, names, max_bytes)
    for length, message in [(10**12, "unpacked size must be at most"), (10**9, "truncated")]:
        with zipfile.ZipFile(path, "w") as archive, archive.open("a.npy", "w") as file:
            np.lib.format.write_array_header_1_0(file, {"descr": "u1", "fortran_order": False, "shape": (length,)})
        with pytest.raises(InputError, match=message):
            read_npz(path)


@pytest.mark.parametrize(
    "text",
    [
        "label,a,b,c,d\n007,0,1,0.2,0\n1.0,1,0,0,0\n",
        "\ufeffMy set;;;;\r\n\r\na;b;c;d;CLASS\r\n0;1;0,2;0;007\r\n;;;;\r\n1;0;0;0;1.0\r\n",
        "Label\ta\tb\tc\td\t\r007\t0\t1\t0,2\t0\t\r1.0\t1\t0\t0\t0\t\r",
        '"label","a","b","c","d"\n"007","0","1","0,2","0"\n"1.0","1","0","0","0"',
        ",0,1,2,3,label\n0,0,1,0.2,0,007\n1,1,0,0,0,1.0\n",
        "p4,p3,note,label,p2,p1\n0,0.2,x,007,1,0\n0,0,y,1.0,0,1\n",
        "007,0,1,0.2,0\n1.0,1,0,0,0\n",
    ],
)
def test_open_pictures_reads_table_in_any_layout(tmp_path, text):
    dataset = open_pictures(write_file(tmp_path / "set.csv", text))
    assert dataset.labels == ["007", "1.0"]
    assert dataset.images.tolist() == [[[0, 255], [51, 0]], [[255, 0], [0, 0]]]


def test_open_pictures_takes_shape_from_table_header(tmp_path):
    text = "1x1,1x2,1x3,2x1,2x2,2x3,kind\n0,0,1,0,0,0,5\n"
    assert open_pictures(write_file(tmp_path / "set.csv", text)).images.tolist() == [[[0, 0, 255], [0, 0, 0]]]


def test_open_pictures_pads_drawings_and_repeats_label(tmp_path):
    dataset = open_pictures(
        write_file(tmp_path / "set.txt", "\ufeffC#\r\n##\r\n#\r\n\r\n  . #\r\n  # .\r\nж\r\n#…\r\n")
    )
    assert (dataset.labels, dataset.is_text_drawing) == (["C#", "C#", "ж"], True)
    assert (dataset.images // 255).reshape(3, 8).tolist() == [
        [1, 1, 0, 0, 1, 0, 0, 0],
        [0, 1, 0, 0, 1, 0, 0, 0],
        [1] + [0] * 7,
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,0,1,1,0\n0,1,0,0,1\n", "first or the last"),
        ("a.csv", "0,1,1,0\n1,0,0,1\n", "no label column"),
        ("a.csv", "a,0,1,1,0\nb,0,1\nc,0,1,1,0\n", "line 2 has 3 cells"),
        ("a.csv", "a,0,1,1,0\nb,0,nan,1,0\n", "line 2, column 3"),
        ("a.csv", "a,0,1,1\nb,0,1,1\nc,0,1,1,0\n", "line 3"),
        ("a.csv", "a,0,1,1,0\nb,0,1,1,0\nTotal,0,2,2,0\n", "totals"),
        ("a.csv", 'label,a,b,c,d\n"x\ny",0,1,1,0\nb,0,1,1,0\n', "line break"),
        ("a.tsv", "a\t0\t1,200\t1\t0\n", "thousands"),
        ("a.csv", "é,1".encode("utf-16"), "UTF-8"),
        ("a.txt", "#.#\n", "no label"),
        ("a.txt", "A\n#.#\n#x#\n#.#\n", "line 3"),
        ("a.txt", "A\n\nB\n#.#\n", "'A' has no drawing"),
        ("a.txt", "label,a,b,c,d\n", "no rows of numbers"),
        ("a.npz", "text", "not an .npz"),
        ("a.zip", "text", "not a zip"),
        ("a.pdf", "text", "give a directory"),
    ],
)
def test_open_pictures_rejects_invalid_file(tmp_path, name, text, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        open_pictures(write_file(tmp_path / name, text))


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(["npz", "zip", "csv", "txt"]), st.integers(0, 999), st.binary(max_size=3), st.integers(0, 3))
def test_open_pictures_raises_only_input_errors_for_damaged_file(
    tmp_path_factory, file_format, offset, inserted, deleted_count
):
    path = tmp_path_factory.getbasetemp() / f"damaged.{file_format}"
    if file_format == "npz":
        np.savez(path, images=np.eye(4), labels=np.arange(4))
    elif file_format == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(zipfile.ZipInfo("a/1.png"), encode_image(GREY_IMAGE))
    else:
        write_file(path, "label,a,b,c,d\nx,0,1,1,0\ny,1,0,0,1\n" if file_format == "csv" else "A\n#.\n.#\n")
    data = path.read_bytes()
    offset %= len(data)
    try:
        pictures = open_pictures(write_file(path, data[:offset] + inserted + data[offset + deleted_count :]))
        grey = pictures.load_image(0) if file_format == "zip" else pictures.images[0]
    except InputError:
        return
    assert (grey.ndim, grey.dtype) == (2, np.uint8)
