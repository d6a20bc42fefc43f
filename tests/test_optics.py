"""The same drawing gives the same slide, however it was captured."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

import mark1
from mark1.stimuli.optics import Optics, OpticsKeywords


def draw_digit(width=9):
    """Return an asymmetric digit 4 with a loop: black on white, 160 pixels a side."""
    image = Image.new("L", (640, 640), 255)
    draw = ImageDraw.Draw(image)
    draw.line([(400, 560), (380, 90), (130, 400), (520, 390)], fill=0, width=4 * width, joint="curve")
    draw.ellipse((430, 110, 560, 260), outline=0, width=4 * width)
    return image.reduce(4)


def make_transparent(image, level):
    return Image.merge("LA", [Image.new("L", image.size, level), ImageOps.invert(image)])


def simulate_photograph(image):
    background = Image.new("L", (2400, 1800), 255)
    background.paste(image.resize((900, 900), Image.Resampling.BICUBIC), (1300, 150))
    levels = np.asarray(background.filter(ImageFilter.GaussianBlur(2))) / 255
    illumination = np.linspace(130, 190, 2400) + np.linspace(-12, 12, 1800)[:, None]
    levels = (0.3 + 0.7 * levels) * illumination + np.random.default_rng(0).normal(0, 5, levels.shape)
    levels[1500:1504, 200:204] = 40  # dust
    return Image.fromarray(levels.astype(np.uint8))


def rotate_with_exif(image):
    exif = Image.Exif()
    exif[0x0112] = 6
    image.rotate(90).save("rotated.jpg", exif=exif, quality=95)
    return Image.open("rotated.jpg")


CAPTURES = {
    "white on black": ImageOps.invert,
    "black on transparent": lambda image: make_transparent(image, 0),
    "white on transparent": lambda image: make_transparent(image, 255),
    "16-bit": lambda image: Image.fromarray(np.asarray(image).astype(np.uint16) * 257),
    "palette": lambda image: image.convert("RGB").quantize(16),
    "blue on yellow": lambda image: ImageOps.colorize(image, "blue", "yellow"),
    "faint": lambda image: image.point(lambda level: 170 + level // 4),
    "EXIF": rotate_with_exif,
    "photograph": simulate_photograph,
}


def test_images_keywords_match_optics_fields():
    assert OpticsKeywords.__annotations__.keys() == Optics.model_fields.keys() - {"usual_ink", "frames"}


@pytest.mark.parametrize("width", [2, 9])
@pytest.mark.parametrize("capture", CAPTURES)
def test_images_gives_same_slide_for_any_capture(capture, width):
    expected = mark1.images([draw_digit(width)])
    captured = CAPTURES[capture](draw_digit(width))
    captured.save("captured.png", exif=captured.getexif(), compress_level=1)
    actual = mark1.images(["captured.png"], like=expected)
    assert expected.pictures.sum() > 100
    assert (expected.pictures ^ actual.pictures).sum() <= 6


@pytest.mark.parametrize("stroke", [1, 3])
def test_images_keeps_hairline_and_aspect_ratio(stroke):
    image = Image.new("L", (900, 700), 255)
    ImageDraw.Draw(image).rectangle((50, 100, 850, 500), outline=0, width=1)
    (slide,) = mark1.images([image], stroke=stroke).pictures
    assert slide[:, 10].sum() in range(2 * stroke, 2 * stroke + 3)
    assert slide.any(axis=0).sum() - slide.any(axis=1).sum() in range(6, 10)


@pytest.mark.parametrize("noise", [0, 3, 12])
def test_images_gives_blank_slide_for_empty_paper(noise):
    paper = np.random.default_rng(1).normal(np.linspace(150, 150 + 3 * noise, 300), noise, (200, 300))
    assert mark1.images([Image.fromarray(paper.astype(np.uint8))]).blank.all()


def test_images_detects_one_polarity_for_array():
    pictures = np.zeros((20, 8, 8), np.uint8)
    pictures[:, 2:6, 4] = 1
    pictures[0] = np.pad(np.zeros((6, 6)), 1, constant_values=1)  # an O that is all border
    for source in (pictures, 1 - pictures):
        slides = mark1.images(source, stroke=1)
        assert slides.pictures[0].any()
        assert not slides.pictures[0, 10, 10]


def test_images_uses_training_polarity_for_cropped_picture():
    bar = np.pad(np.full((12, 2), 255, np.uint8), 5)
    corner = np.zeros((12, 12), np.uint8)
    corner[:, :2] = corner[-2:] = 255
    with_light_ink = mark1.images([Image.fromarray(corner)], like=mark1.images([bar]))
    with_dark_ink = mark1.images([Image.fromarray(corner)], like=mark1.images([255 - bar]))
    assert with_light_ink.pictures.sum() < with_dark_ink.pictures.sum()


@pytest.mark.parametrize(
    "setting", [{"frame": "whole"}, {"size": 0.6}, {"stroke": 1}, {"threshold": 0.9}, {"ink": "light"}]
)
def test_images_applies_each_optics_setting(setting):
    image = draw_digit().filter(ImageFilter.GaussianBlur(5))
    assert (mark1.images([image], **setting).pictures != mark1.images([image]).pictures).any()


def test_images_whole_frame_keeps_retina_sized_picture(alphabet):
    slides = mark1.images(alphabet.pictures, frame="whole", size=1, stroke=1)
    assert np.array_equal(slides.pictures, alphabet.pictures)


@pytest.mark.parametrize("slant", [-0.5, 0.4])
def test_images_upright_frame_normalizes_slant_position_and_size(slant):
    padded = ImageOps.expand(draw_digit(), 80, 255)
    slanted = padded.transform(
        (300, 260), Image.Transform.AFFINE, (1.3, 1.3 * slant, -200 * slant, 0, 1.3, 0), fillcolor=255
    )
    upright = mark1.images([padded, slanted], frame="upright", stroke=2).pictures
    uncorrected = mark1.images([padded, slanted], frame="ink", stroke=2).pictures
    assert (upright[0] != upright[1]).sum() < 0.15 * upright[0].sum()
    assert (uncorrected[0] != uncorrected[1]).sum() > 0.5 * uncorrected[0].sum()


@pytest.mark.parametrize("ink", [np.s_[9, 9], np.s_[9, 2:18], np.s_[2:18, 9], (np.arange(2, 18),) * 2])
def test_images_upright_frame_centers_dot_or_line(ink):
    picture = np.zeros((20, 24), np.uint8)
    picture[ink] = 255
    lit_cells = np.argwhere(mark1.images([picture], frame="upright").pictures[0])
    assert lit_cells.mean(axis=0) == pytest.approx(9.5, abs=0.6)


@pytest.mark.parametrize("threshold", [0.25, 0.5, 0.75])
def test_images_without_ink_lights_brightest_fraction_of_photograph(threshold):
    picture = np.random.default_rng(1).normal(120, 10, (20, 20)).astype(np.uint8)
    framing = {"frame": "whole", "size": 1, "stroke": 1, "threshold": threshold}
    assert mark1.images([picture], **framing).blank.all()
    lit = mark1.images([picture], ink="none", **framing).pictures[0]
    assert lit[picture > np.quantile(picture, threshold + 0.03)].all()
    assert not lit[picture < np.quantile(picture, threshold - 0.2)].any()


@pytest.mark.parametrize("side", [40, 400])
def test_images_without_ink_keeps_gradient_of_noisy_photograph(side):
    picture = np.random.default_rng(1).normal(np.linspace(60, 180, side), 10, (side, side)).astype(np.uint8)
    slides = mark1.images([picture], ink="none", frame="whole", size=1, stroke=1)
    assert slides.pictures[0, :, 12:].all()
    assert not slides.pictures[0, :, :8].any()
    # Sheets, pages and the console's drawings state their polarity.
    assert (slides.optics.project_pictures(picture[None], light=False) == slides.shades).all()


@pytest.mark.parametrize("as_source", [np.array, lambda pictures: list(map(Image.fromarray, pictures))])
def test_images_detects_polarity_of_tightly_cropped_test_set(as_source):
    letters = mark1.letters("latin", "dejavu-sans-bold")
    crops = [Image.fromarray(picture.astype(np.uint8) * 255) for picture in letters.pictures]
    light = [np.asarray(crop.crop(crop.getbbox()).resize((16, 20), Image.Resampling.NEAREST)) for crop in crops]
    light = [np.pad(picture, ((0, 0), (1, 1))) for picture in light]
    dark = [255 - picture for picture in light]
    expected = mark1.images(dark, letters.labels, size=0.8, stroke=1, ink="dark")
    for pictures in (light, dark):
        slides = mark1.images(as_source(pictures), letters.labels, like=letters)
        assert np.mean(slides.pictures == expected.pictures) > 0.99
        assert slides.optics == letters.optics
