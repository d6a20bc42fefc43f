"""Chromium, and the actions of a user on the console's page."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

DISABLED_FEATURES = ["gpu", "quic", "background-networking", "component-update", "sync"]
TIMEOUT_MS = 30_000
expect.set_options(timeout=TIMEOUT_MS)
# Playwright's own waits poll at intervals of up to 1 s, so this one observes the document.
WAIT_UNTIL_IDLE = """([selector, text, timeout]) => new Promise((resolve, reject) => {
  const getText = () => document.querySelector(selector).textContent;
  const checkPage = () => {
    if (document.body.ariaBusy !== "false" || !getText().includes(text)) return;
    observer.disconnect();
    resolve();
  };
  const observer = new MutationObserver(checkPage);
  observer.observe(document.body, { attributes: true, childList: true, subtree: true });
  setTimeout(() => reject(new Error(`timeout: expected "${text}" in ${selector}, got "${getText()}"`)), timeout);
  checkPage();
})"""


def skip_outside_ci(reason):
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def find_browser(name):
    return shutil.which(name) or skip_outside_ci(f"no {name} on PATH; install it to test the console")


@contextmanager
def launch_chromium():
    path = find_browser("chromium")
    with sync_playwright() as playwright:
        flags = ["--no-first-run", "--in-process-gpu", *(f"--disable-{feature}" for feature in DISABLED_FEATURES)]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@contextmanager
def open_page(browser, url, viewport_size=(1366, 768), **context_options):
    """Yield the page at `url`. Assert no script errors, and no requests to other hosts."""
    errors = []

    def record_console_error(message):
        if message.type == "error" and "WebSocket connection" not in message.text:  # a test may stop its server
            errors.append(message.text)

    def record_external_request(request):
        if url not in request.url:
            errors.append(request.url)

    width, height = viewport_size
    with browser.new_context(viewport={"width": width, "height": height}, **context_options) as context:
        context.on("weberror", lambda web_error: errors.append(web_error.error))
        context.on("console", record_console_error)
        context.on("request", record_external_request)
        page = context.new_page()
        page.goto(url)
        wait_until_idle(page)
        yield page
        assert not errors


def wait_until_idle(page, selector="#status", text=""):
    """Wait until the page has rendered the reply to its last command, and the element contains `text`."""
    page.evaluate(WAIT_UNTIL_IDLE, [selector, text, TIMEOUT_MS])


def click_button(page, name):
    page.get_by_role("button", name=name).first.click()
    wait_until_idle(page)


def to_page_coordinates(page, stroke):
    box = page.locator("#retina").bounding_box()
    return [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in stroke]


def draw_strokes(page, strokes, clear=True):
    if clear:
        click_button(page, "Clear")
    for stroke in strokes:
        first_point, *other_points = to_page_coordinates(page, stroke)
        page.mouse.move(*first_point)
        page.mouse.down()
        for point in other_points:
            page.mouse.move(*point, steps=2)
        page.mouse.up()
    wait_until_idle(page)


def train_to_end(page):
    page.locator("#pace").press("End")
    click_button(page, "Train")
    wait_until_idle(page, "#status", "Training has")


def get_lit_lamp_names(page):
    return page.locator(".r-unit:has(.lit) .name").all_inner_texts()


def get_closed_relay_count(page):
    return int(page.inner_text("#relays-caption").split()[0])
