"""End-to-end tests of `mark1 console` and its page, in Chromium."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from console_browser import (
    click_button,
    draw_strokes,
    get_closed_relay_count,
    get_lit_lamp_names,
    launch_chromium,
    open_page,
    to_page_coordinates,
    train_to_end,
    wait_until_idle,
)
from console_server import LETTER_A, LETTER_X, SHORT_TRAINING, run_server
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect

import mark1
from mark1.stimuli.fonts import find_fonts

LETTER_C = [[(0.75, 0.27), (0.5, 0.18), (0.3, 0.27), (0.22, 0.5), (0.3, 0.73), (0.5, 0.82), (0.75, 0.73)]]


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


@contextmanager
def open_console(browser, source=None, changes=None, **page_options):
    """Yield a page on a server in this process."""
    with (
        run_server(source, SHORT_TRAINING | (changes or {})) as server,
        open_page(browser, f"http://127.0.0.1:{server.port}/", **page_options) as page,
    ):
        yield page


@contextmanager
def open_console_command(browser):
    """Yield a page on a new `mark1 console` process. Assert a clean exit on SIGINT."""
    command = [sys.executable, "-m", "mark1", "console", "--port", "0", "--set", "training.epochs=3"]
    server = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    try:
        match = re.search(r"http\S+", server.stdout.readline())
        assert match, server.stderr.read()
        with open_page(browser, match[0]) as page:
            yield page
            server.send_signal(signal.SIGINT)
            assert "Traceback" not in server.communicate(timeout=30)[1]
            assert server.returncode == 0
            expect(page.locator("#status")).to_contain_text("No answer")
    finally:
        server.kill()
        server.wait()


def download_file(page, name):
    with page.expect_download() as download_info:
        click_button(page, f"Download the {name}")
    download_info.value.save_as(download_info.value.suggested_filename)
    return download_info.value.suggested_filename


def test_page_draws_trains_teaches_and_downloads(browser, cli):
    with open_console_command(browser) as page:
        draw_strokes(page, LETTER_A)
        assert (page.inner_text("#prediction"), get_lit_lamp_names(page)) == ("untrained", [])
        assert get_closed_relay_count(page) > 50
        train_to_end(page)
        for label, strokes in {"A": LETTER_A, "C": LETTER_C}.items():
            draw_strokes(page, strokes)
            assert (page.inner_text("#prediction"), get_lit_lamp_names(page)) == (label, [label])

        draw_strokes(page, LETTER_X)
        page.fill("#label", "<b>$x$")
        click_button(page, "Teach")
        expect(page.locator("#status")).to_contain_text("“<b>$x$” is new, and will light R5")
        second_page = page.context.new_page()
        second_page.goto(page.url)
        page.reload()
        for tab in (second_page, page):
            wait_until_idle(tab)
            assert (tab.inner_text("#prediction"), get_lit_lamp_names(tab)) == ("<b>$x$", ["<b>$x$"])
            assert tab.locator("#classes button").all_inner_texts() == [*"ABCDE", "<b>$x$"]
        second_page.close()

        picture = Image.new("L", (100, 100), 255)
        ImageDraw.Draw(picture).line([(20, 85), (50, 15), (80, 85), (70, 62), (30, 62)], 0, 10)
        picture.save("a.png")
        data_transfer = page.evaluate_handle(
            "(bytes) => { const transfer = new DataTransfer();"
            "transfer.items.add(new File([new Uint8Array(bytes)], 'a.png')); return transfer; }",
            list(Path("a.png").read_bytes()),
        )
        page.dispatch_event("#retina", "drop", {"dataTransfer": data_transfer})
        expect(page.locator("#prediction")).to_have_text("A")
        page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": b"no picture"})
        expect(page.locator("#status")).to_contain_text("not an image")

        assert cli("read", download_file(page, "machine"), "a.png", "--json").json[0]["label"] == "A"
        board_setting = f"wiring.board={download_file(page, 'board')}"
        assert (
            cli("run", "letters-printed", "--set", board_setting, "--set", "stimuli.letters=EX", "--no-report").code
            == 0
        )


def draw_photograph(text):
    """Write a grainy JPEG of over 1 MB, and return its path."""
    picture = Image.new("L", (2000, 1500), 220)
    font = ImageFont.truetype(find_fonts(["dejavu-sans-bold"])[0].path, 200)
    ImageDraw.Draw(picture).multiline_text((300, 300), text, 30, font, spacing=150)
    Image.blend(picture, Image.effect_noise(picture.size, 30), 0.15).save("page.jpg", quality=97)
    return "page.jpg"


def test_uploaded_page_shows_text_and_selected_character(browser):
    with open_console(browser) as page:
        page.set_input_files("#file", draw_photograph("BAD CAB\nACE"))
        expect(page.locator("#page-section")).to_be_visible()
        train_to_end(page)
        expect(page.locator("#page-text")).to_have_js_property("textContent", "BAD CAB\nACE")
        assert page.evaluate("document.getElementById('page-image').naturalWidth") > 500

        page.locator("#page-characters button").nth(2).click()
        for key, label in [("", "D"), ("ArrowDown", "E"), ("ArrowLeft", "C"), ("Home", "B")]:
            if key:
                page.keyboard.press(key)
            wait_until_idle(page)
            assert (page.inner_text("#prediction"), get_lit_lamp_names(page)) == (label, [label])
            assert page.inner_text("#page-selection").startswith(f"{label}, doubt")
        for width, height in (390, 844), (1024, 768):
            page.set_viewport_size({"width": width, "height": height})
            assert page.evaluate("document.documentElement.scrollWidth") == width
        click_button(page, "Close the page")
        expect(page.locator("#page-section")).to_be_hidden()


def test_inspector_edits_change_relays_and_lamps(browser):
    with open_console(browser, None, {"seed": 5}) as page:
        draw_strokes(page, LETTER_A)
        page.locator("#relays").click()
        wait_until_idle(page)
        while "CLOSED" not in page.inner_text("#inspector-title"):
            page.keyboard.press("ArrowRight")
            wait_until_idle(page)
        initial_count = get_closed_relay_count(page)
        unit = page.inner_text("#inspector-title").split(":")[0]
        page.locator("#potentiometer-sliders [type=range]").nth(3).press("End")
        wait_until_idle(page)
        assert get_lit_lamp_names(page) == ["D"]
        pulled_count = 0
        while "CLOSED" in page.inner_text("#inspector-title"):
            page.locator(".cord.active:not(:has(.negative)) .pull").first.click()
            wait_until_idle(page)
            pulled_count += 1
        assert (get_closed_relay_count(page), get_lit_lamp_names(page)) == (initial_count - 1, [])
        assert mark1.read_board(download_file(page, "board")).in_degree(unit) == 6 - pulled_count
        click_button(page, "Undo")
        assert (get_closed_relay_count(page), get_lit_lamp_names(page)) == (initial_count, ["D"])
        click_button(page, "Plug −")
        page.locator("#retina").click()
        expect(page.locator(".cord")).to_have_count(8 - pulled_count)
        click_button(page, re.compile("^Knock out$"))
        expect(page.locator("#relays-caption")).to_contain_text(f"{initial_count - 1} of 512 closed, 1 knocked out")
        assert mark1.load(download_file(page, "machine")).model.seed == 5


def test_page_steps_and_draws_on_touch_screen(browser):
    with open_console(browser, viewport_size=(820, 1180), has_touch=True) as page:
        click_button(page, "Step event")
        expect(page.locator("#status")).to_contain_text("changes the slide")
        click_button(page, "Step slide")
        assert page.inner_text("#presentation-count") == "1 slide"
        click_button(page, "Train")
        expect(page.locator("#presentation-count")).to_have_text(re.compile(r"\d\d slides"))
        click_button(page, "Pause")
        click_button(page, "Clear")
        assert get_closed_relay_count(page) == 0
        cdp_session = page.context.new_cdp_session(page)
        for event_type, (x, y) in zip(("touchStart", "touchMove"), to_page_coordinates(page, LETTER_X[0]), strict=True):
            cdp_session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": [{"x": x, "y": y}]})
        cdp_session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        wait_until_idle(page)
        assert get_closed_relay_count(page) > 50
        assert page.evaluate("document.documentElement.scrollWidth") == 820


@pytest.mark.parametrize("alphabet", ["greek", "cyrillic"])
def test_layout_has_no_overflow_with_full_alphabet(browser, alphabet):
    with open_console(browser, "letters-printed", {"stimuli.letters": alphabet}) as page:
        train_to_end(page)
        page.locator("#relays").click()
        wait_until_idle(page)
        overflowing_elements = page.evaluate(
            """[...document.querySelectorAll("html, header, section, h2, small, .card, .row, .name, #classes, #cords")]
              .filter((node) => node.scrollWidth > node.clientWidth + 1 || node.scrollHeight > node.clientHeight + 1)
              .map((node) => node.outerHTML.slice(0, 60))"""
        )
        assert overflowing_elements == []
