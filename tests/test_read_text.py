"""`mark1.read_text` on drawn pages, each with one of the defects of a photograph."""

import io
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont, ImageOps
from scipy import ndimage

import mark1
from mark1.io.pages.connectivity import label_mask
from mark1.io.pages.layout import segment_page
from mark1.machine.codes import Code
from mark1.stimuli.fonts import find_fonts

SANS, BOLD, SERIF = "dejavu-sans", "dejavu-sans-bold", "dejavu-serif"
TEXT = "THE LOW HAT\nA WHITE OWL"
PAPER = 235


def train_machine(characters, faces=(SANS, BOLD, SERIF), **optics):
    machine = mark1.Machine(mark1.random_board(), pulse="10ms")
    slides = mark1.letters(characters, list(faces), stroke=2.5, **optics)
    mark1.train(machine, mark1.distort(slides, copies=60, shift=1, scale=0.1, rotation=5), margin=2)
    return machine


@pytest.fixture(scope="module")
def machine():
    return train_machine("AEHILOTW", frame="upright")


def draw_text(text=TEXT, face=SANS, size=50, margin=50, ink=30, paper=PAPER, tracking=0, pitch=1.4):
    """Draw the characters with their kerning and `tracking` pixels between them, with `margin` around the ink."""
    font = ImageFont.truetype(find_fonts([face])[0].path, size)
    lines = text.split("\n")
    mask = Image.new("L", ((size + max(tracking, 0)) * (2 + max(map(len, lines))), 2 * size * (1 + len(lines))))
    for row, line in enumerate(lines):
        for column, character in enumerate(line):
            x = size + font.getlength(line[: column + 1]) - font.getlength(character) + tracking * column
            ImageDraw.Draw(mask).text((x, size * (0.5 + pitch * row)), character, 255, font)
    mask = ImageOps.expand(mask.crop(mask.getbbox()), margin)
    return Image.composite(Image.new("L", mask.size, ink), Image.new("L", mask.size, paper), mask)


def add_rules(page, level=120, is_squared=False):
    rules = np.full(page.size[::-1], 255, np.uint8)
    for offset in 0, 1:
        rules[22 + offset :: 35] = level
        if is_squared:
            rules[:, 11 + offset :: 35] = level
    return Image.fromarray(np.uint8(np.asarray(page) * (rules / 255)))


def add_specks(page):
    page = page.copy()
    rng = np.random.default_rng(1)
    for x, y in rng.uniform(0, page.size, (40, 2)):
        ImageDraw.Draw(page).circle((x, y), rng.uniform(0.5, 1.8), 40)
    return page


def add_punch_hole(page):
    page = page.copy()
    ImageDraw.Draw(page).circle((22, 70), 14, 30)
    return page


def add_table(page, level=50, grain=0.0):
    width, height = page.width + 140, page.height + 120
    rings = np.sin(np.arange(height)[:, None] / 1.7 + 2 * np.sin(np.arange(width) / 70)) ** 6
    table = Image.fromarray(np.uint8(level * (1 - grain * rings)))
    sheet = page.convert("LA").rotate(4, Image.Resampling.BICUBIC, expand=True)
    table.paste(sheet, (60, 40), sheet)
    return table


def add_light(page):
    """Darken the page towards the right, and add a shadow with a sharp edge."""
    y, x = np.mgrid[: page.height, : page.width]
    return Image.fromarray(np.uint8(page * (1 - 0.4 * x / page.width) * np.where(x + y > 380, 0.65, 1)))


def add_noise(page):
    pixels = page.filter(ImageFilter.GaussianBlur(0.8)) + np.random.default_rng(2).normal(0, 6, page.size[::-1])
    file = io.BytesIO()
    Image.fromarray(np.uint8(pixels.clip(0, 255))).save(file, "JPEG", quality=60)
    return Image.open(file)


DEFECTS = {
    "none": lambda page: page,
    "skew": lambda page: page.rotate(-7, Image.Resampling.BICUBIC, expand=True, fillcolor=PAPER),
    "ruled": add_rules,
    "dark-rules": lambda page: add_rules(page, level=70),
    "squared": lambda page: add_rules(page, level=150, is_squared=True),
    "specks": add_specks,
    "punch-hole": add_punch_hole,
    "dark-table": add_table,
    "light-table": lambda page: add_table(page, level=200),
    "wood": lambda page: add_table(page, level=160, grain=0.5),
    "light": add_light,
    "noise": add_noise,
    "sharpened": lambda page: add_noise(page.point(lambda level: 0.7 * level)).filter(ImageFilter.UnsharpMask(2, 180)),
    "inverted": ImageOps.invert,
    "all": lambda page: add_noise(add_light(add_table(add_specks(add_rules(page)), level=120, grain=0.4))),
}


@pytest.mark.parametrize("defect", DEFECTS)
def test_read_text_lines_with_defect(machine, defect):
    assert mark1.read_text(machine, DEFECTS[defect](draw_text())).text == TEXT


@pytest.mark.parametrize("defect", DEFECTS)
def test_read_text_single_letter_with_defect(machine, defect):
    assert mark1.read_text(machine, DEFECTS[defect](draw_text("W", BOLD, size=180, margin=130))).text == "W"


@pytest.mark.parametrize("defect", DEFECTS)
def test_read_text_blank_page_with_defect(machine, defect):
    result = mark1.read_text(machine, DEFECTS[defect](Image.new("L", (480, 320), PAPER)))
    assert (result.text, result.characters, len(result.slides)) == ("", (), 0)


@pytest.mark.parametrize(
    "style",
    [{"size": 16}, {"size": 200, "face": BOLD}, {"ink": 190}, {"margin": 0}, {"pitch": 0.85}, {"tracking": 12}],
    ids=str,
)
def test_read_text_style(machine, style):
    assert mark1.read_text(machine, draw_text(**style)).text == TEXT


def test_read_text_cuts_touching_letters(machine):
    page = draw_text("HALO HEAT", SERIF, tracking=-6)
    assert ndimage.label(np.asarray(page) < 128)[1] < 7
    assert mark1.read_text(machine, page).text == "HALO HEAT"


def test_read_text_merges_separate_strokes(machine):
    page = draw_text("THE HOT OWL", tracking=6)
    draw = ImageDraw.Draw(page)
    for character in mark1.read_text(machine, page).characters:
        left, top, right, bottom = character.box
        if character.label in "HO":
            draw.line([((left + right) / 2, top), ((left + right) / 2, bottom)], PAPER, 2)
    assert ndimage.label(np.asarray(page) < 128)[1] == 13
    assert mark1.read_text(machine, page).text == "THE HOT OWL"


def test_read_text_drops_punctuation_without_class(machine):
    assert mark1.read_text(machine, draw_text("OH, WHAT? A 'HAT': TWO!")).text == "OH WHAT A HAT TWO"


@pytest.mark.parametrize(("characters", "text"), [("AÄOÖИЙ", "ÄA OÖ ЙИ"), ("0123.-", "3.12 -20"), ("hilot", "hot oil")])
def test_read_text_other_classes(characters, text):
    assert mark1.read_text(train_machine(characters, [SANS, BOLD]), draw_text(text)).text == text


def test_read_text_heading_above_small_print(machine):
    page = Image.new("L", (520, 360), PAPER)
    page.paste(draw_text("TOW", BOLD, size=130, margin=0), (40, 30))
    page.paste(draw_text(size=36, margin=0), (40, 200))
    assert mark1.read_text(machine, page).text == "TOW\n" + TEXT


def test_read_text_widely_spaced_letters(machine):
    page = ImageOps.expand(draw_text("IETH\nLOWA", size=36, tracking=80, pitch=2), (500, 50), PAPER)
    assert mark1.read_text(machine, DEFECTS["skew"](page)).text == "I E T H\nL O W A"


def test_read_text_ignores_frame(machine):
    page = draw_text("A", size=150, margin=70)
    ImageDraw.Draw(page).rectangle((15, 15, page.width - 15, page.height - 15), outline=30, width=3)
    assert mark1.read_text(machine, page).text == "A"


@pytest.mark.parametrize("letter", "HLW")
@pytest.mark.parametrize(
    "style",
    [{"size": 24, "margin": 0}, {"size": 24, "margin": 4}, {"size": 300, "margin": 0}, {"ink": 255, "paper": 0}],
    ids=str,
)
def test_read_text_clean_letter_matches_images(machine, letter, style):
    picture = draw_text(letter, **style)
    result = mark1.read_text(machine, picture)
    assert result.text == letter
    assert np.array_equal(result.reading.meters, machine.read(mark1.images([picture], like=machine)).meters)


@pytest.mark.parametrize("margins", [(60, 0, 60, 0), (0, 0, 90, 40), (0, 30, 0, 30)], ids=str)
@pytest.mark.parametrize("letter", "AHOW")
def test_read_text_letter_touching_border(machine, letter, margins):
    picture = ImageOps.expand(draw_text(letter, size=200, margin=0), margins, PAPER)
    result = mark1.read_text(machine, picture)
    assert result.text == letter
    assert np.array_equal(result.reading.meters, machine.read(mark1.images([picture], like=machine)).meters)


def test_read_text_bold_letter_with_holes_in_tight_crop(machine):
    assert len(mark1.read_text(machine, draw_text("B", BOLD, size=400, margin=0, ink=0, paper=255)).text) == 1


@pytest.mark.parametrize("text", ["", "OH"])
def test_read_text_narrow_sheet_on_even_table(machine, text):
    sheet = Image.new("L", (200, 520), PAPER)
    if text:
        sheet.paste(draw_text(text))
    assert mark1.read_text(machine, ImageOps.expand(sheet, 80, 50)).text == text


def test_read_text_blank_page_with_faint_rules_and_margin_line(machine):
    page = np.full((300, 420), PAPER, np.uint8)
    page[60::90] = page[:, 30] = 190
    assert mark1.read_text(machine, page).text == ""


@pytest.mark.parametrize("seed", range(4))
def test_read_text_blank_sheet_near_border_of_mottled_table(machine, seed):
    rng = np.random.default_rng(seed)
    table = Image.fromarray(np.uint8(rng.normal(110, 12, (30, 30)))).resize((800, 560), Image.Resampling.BICUBIC)
    sheet = Image.new("LA", (620, 440), (PAPER, 255)).rotate(3, Image.Resampling.BICUBIC, expand=True)
    table.paste(sheet, (80, 2), sheet)
    assert mark1.read_text(machine, np.uint8(table + rng.normal(0, 3, (560, 800)))).text == ""


def test_read_text_word_on_noiseless_rules(machine):
    page = np.array(ImageOps.expand(draw_text("HOT", BOLD, size=70), 130, PAPER))
    page[50::90] = page[:, 40] = 90
    assert mark1.read_text(machine, page).text == "HOT"


def test_read_text_underline_touching_letters(machine):
    page = draw_text("WHAT A HAT")
    ImageDraw.Draw(page).rectangle((48, page.height - 50, page.width - 48, page.height - 48), 30)
    assert mark1.read_text(machine, page).text == "WHAT A HAT"


@settings(max_examples=50, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=12)), st.booleans())
def test_label_mask_matches_scipy(mask, diagonal):
    labels, count = label_mask(mask, diagonal)
    expected_labels, expected_count = ndimage.label(mask, np.ones((3, 3)) if diagonal else None)
    assert count == expected_count
    assert np.array_equal(labels, expected_labels)


def test_read_text_letter_of_stacked_bars():
    greek_machine = train_machine("ΞΘΠ", [SANS, BOLD])
    assert [mark1.read_text(greek_machine, draw_text(text)).text for text in ("Ξ", "ΘΞΠ")] == ["Ξ", "ΘΞΠ"]


@pytest.mark.parametrize("font_name", ["dejavu-sans", "dejavu-serif", "stix"])
def test_read_text_clean_letter_of_separate_parts_matches_whole_slide(font_name):
    greek_machine = mark1.Machine(mark1.random_board())
    mark1.train(greek_machine, mark1.letters("ΞΘΟΗ"))
    for font, letter in itertools.product(find_fonts([font_name]), "ΞΘ"):
        picture = Image.fromarray(255 - np.pad(font.render_letter(letter), 20)).reduce(2)
        expected = greek_machine.read(mark1.images([picture], like=greek_machine)).meters
        assert np.array_equal(mark1.read_text(greek_machine, picture).reading.meters, expected)


def test_read_text_light_bold_letter_in_tight_crop(machine):
    assert mark1.read_text(machine, draw_text("W", BOLD, size=70, margin=0, ink=255, paper=0)).text == "W"


def test_read_text_bar_that_fills_its_crop(machine):
    assert mark1.read_text(machine, Image.new("L", (9, 60))).text == "I"


def test_read_text_character_fields(machine):
    page = draw_text("HOT A\nLOW")
    result = mark1.read_text(machine, page)
    positions = [(character.line_index, character.word_index) for character in result.characters]
    assert positions == [(0, 0)] * 3 + [(0, 1)] + [(1, 0)] * 3
    assert result.reading.labels.tolist() == machine.read(result.slides).labels.tolist() == list("HOTALOW")
    assert all(character.runner_up not in (None, character.label) for character in result.characters)
    assert all(0 < character.doubt < 0.5 for character in result.characters)
    expected_boxes = sorted(
        (x.start, y.start, x.stop, y.stop) for y, x in ndimage.find_objects(ndimage.label(np.asarray(page) < 128)[0])
    )
    assert np.allclose(sorted(character.box for character in result.characters), expected_boxes, atol=2)


def test_read_text_boxes_of_large_rotated_file(machine):
    page = Image.new("L", (3200, 1000), PAPER)
    page.paste(word := draw_text("O", size=200, margin=0), (2500, 300))
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    page.transpose(Image.Transpose.ROTATE_90).save("page.jpg", exif=exif)
    (character,) = mark1.read_text(machine, "page.jpg").characters
    assert np.allclose(character.box, (2500, 300, 2500 + word.width, 300 + word.height), atol=8)


@pytest.mark.parametrize(("ink", "paper"), [((255, 255, 0), "white"), ("black", (0, 0, 0, 0)), ("blue", "white")])
def test_read_text_colors(machine, ink, paper):
    mask = draw_text(ink=255, paper=0)
    page = Image.new("RGBA" if len(paper) == 4 else "RGB", mask.size, paper)
    page.paste(ink, mask=mask)
    assert mark1.read_text(machine, page).text == mark1.read_text(machine, np.asarray(page)).text == TEXT


def test_read_text_independent_of_voltage_scale(machine):
    page = draw_text("HALO HEAT", SERIF, tracking=-6)
    weak_machine = machine.copy_for_inference()
    weak_machine.potentiometers = machine.potentiometers / 50
    assert mark1.read_text(weak_machine, page).text == "HALO HEAT"


def test_read_text_zero_potentiometers(machine):
    zeroed_machine = machine.copy_for_inference()
    zeroed_machine.potentiometers = 0 * machine.potentiometers
    assert [character.doubt for character in mark1.read_text(zeroed_machine, draw_text("HOT")).characters] == [1] * 3


def test_read_text_single_class_has_no_runner_up():
    machine = mark1.Machine(mark1.random_board())
    machine.state.set_code(Code(("T",), np.ones((1, 8), bool)))
    characters = mark1.read_text(machine, draw_text("HOT")).characters
    assert [(character.label, character.runner_up) for character in characters] == [("T", None)] * 3


def test_read_text_rejects_bad_input(machine):
    with pytest.raises(mark1.InputError, match="knows no classes"):
        mark1.read_text(mark1.Machine(mark1.random_board()), draw_text())
    with pytest.raises(mark1.InputError, match=r"got shape \(2, 5, 5\)"):
        mark1.read_text(machine, np.zeros((2, 5, 5)))
    with pytest.raises(mark1.InputError, match=r"missing\.png"):
        mark1.read_text(machine, "missing.png")


def test_read_text_rejects_too_many_characters(machine):
    is_ink = (np.arange(1100) % 14 < 8)[:, None] & (np.arange(1100) % 5 == 2)
    with pytest.raises(mark1.InputError, match="at most 15,000 characters"):
        mark1.read_text(machine, np.uint8(255) * ~is_ink)


@settings(max_examples=60)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2, max_side=30)), st.sampled_from([1, 3, 11]))
def test_read_text_boxes_lie_within_any_picture(machine, cells, zoom):
    picture = cells.repeat(zoom, axis=0).repeat(zoom, axis=1)
    result = mark1.read_text(machine, picture)
    assert len("".join(result.text.split())) == len(result.characters) == len(result.slides)
    for left, top, right, bottom in (character.box for character in result.characters):
        assert 0 <= left < right <= picture.shape[1]
        assert 0 <= top < bottom <= picture.shape[0]


def test_segment_page_word_lengths():
    layout = segment_page(np.asarray(DEFECTS["all"](draw_text())))
    assert [[len(word.glyphs) for word in line.words] for line in layout.lines] == [[3, 3, 3], [1, 5, 3]]
