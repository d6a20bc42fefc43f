"""The reports on a phone and on a desktop, in Chromium."""

from pathlib import Path

import pytest
from console_browser import launch_chromium

import mark1

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1366, "height": 768}
# The height in CSS pixels of an 11 pt label in each visible image, which has 120 dots per inch.
LABEL_HEIGHTS = """[...document.images].filter((image) => image.checkVisibility())
    .map((image) => 11 / 72 * 120 * image.width / image.naturalWidth)"""
PAGE_WIDTH = "document.documentElement.scrollWidth"


@pytest.fixture(scope="module")
def browser():
    with launch_chromium() as browser:
        yield browser


def test_write_report_is_legible_on_phone_and_whole_on_desktop(browser):
    result = mark1.run("bars", {"training.epochs": 1})
    result.machine.potentiometers = 0  # for speed: the report then has only three figures
    mark1.write_report(result, "report.html", theme="light")
    with browser.new_page(viewport=PHONE) as page:
        page.goto(Path("report.html").resolve().as_uri())
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        assert page.evaluate(PAGE_WIDTH) == 390
        assert min(page.evaluate(LABEL_HEIGHTS)) >= 10
        curve, matrix, compact_gallery, gallery = page.locator("img").all()
        assert all(image.bounding_box()["width"] < 390 for image in (curve, matrix, compact_gallery))
        assert not gallery.is_visible()
        page.get_by_label("Show the full size").check()
        assert gallery.bounding_box()["width"] > 390
        assert not compact_gallery.is_visible()
        assert min(page.evaluate(LABEL_HEIGHTS)) >= 10

        page.get_by_label("Show the full size").uncheck()
        page.set_viewport_size(DESKTOP)
        assert page.locator("label:visible, .compact:visible").count() == 0
        assert curve.bounding_box()["y"] == matrix.bounding_box()["y"]
        assert gallery.bounding_box()["width"] > 1000


def test_reproduce_report_shows_verdicts_on_phone(browser, cli):
    cli("reproduce", 6, "--out", "out", "--theme", "light")
    with browser.new_page(viewport=PHONE) as page:
        page.goto(Path("out/report.html").resolve().as_uri())
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
        boxes = [verdict.bounding_box() for verdict in page.locator("td.holds").all()]
        assert len(boxes) == 3
        assert all(box["x"] + box["width"] < 390 for box in boxes)
        assert page.evaluate(PAGE_WIDTH) == 390
        assert min(page.evaluate(LABEL_HEIGHTS)) >= 10
