"""The latency and frame rate of the console, in headless Chromium."""

import math
import re
import shutil
import subprocess
import sys
import time
from functools import cache

import numpy as np
from playwright.sync_api import sync_playwright

from inputs import format_overrides
from timing import Measurement, register_row

STROKE_COUNT = 200
TRAINING_SECONDS = 3
DISPLAY_FRAME_SECONDS = 1 / 60
DISABLED_FEATURES = ["gpu", "quic", "background-networking", "component-update", "sync"]
# From the pointer event's own time to just after the browser has rendered the frame that answers it.
RECORD_LATENCIES = """() => {
  let eventTime = null;
  window.latencies = [];
  addEventListener("pointerrawupdate", (event) => { eventTime = event.timeStamp; }, true);
  document.addEventListener("painted", () => {
    if (eventTime === null || document.body.ariaBusy === "true") return;
    const startTime = eventTime, channel = new MessageChannel();
    eventTime = null;
    channel.port1.onmessage = () => { latencies.push(performance.now() - startTime); window.onLatency?.(); };
    channel.port2.postMessage(0);
  });
}"""
WAIT_FOR_LATENCY = "(count) => latencies.length >= count || new Promise((resolve) => { window.onLatency = resolve; })"
# Only frames that show further training count.
COUNT_FRAMES = """(seconds) => new Promise((resolve) => {
  const seen = new Set(), startTime = performance.now();
  document.addEventListener("painted", ({ detail }) => seen.add(detail.presentations));
  setTimeout(() => {
    const elapsed = (performance.now() - startTime) / 1000;
    resolve([seen.size / elapsed, (Math.max(...seen) - Math.min(...seen)) / elapsed]);
  }, 1000 * seconds);
})"""


def measure_page(page):
    page.wait_for_selector("body[aria-busy=false]")
    page.locator("#pace").press("End")
    page.click("#run")
    frame_rate, slide_rate = page.evaluate(COUNT_FRAMES, TRAINING_SECONDS)

    box = page.locator("#retina").bounding_box()
    page.locator("#retina").hover()
    page.mouse.down()
    page.wait_for_selector("body[aria-busy=false]")
    page.evaluate(RECORD_LATENCIES)
    # A random delay spreads the strokes evenly over the phase of the display's frames.
    delays = np.random.default_rng(0).uniform(0, DISPLAY_FRAME_SECONDS, STROKE_COUNT)
    for move, delay in enumerate(delays, start=1):
        time.sleep(delay)
        x = 0.5 + 0.35 * math.sin(move / 9)
        y = 0.5 + 0.3 * math.cos(move / 9)
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        page.evaluate(WAIT_FOR_LATENCY, move)
    median, percentile_95 = np.percentile(page.evaluate("latencies"), [50, 95])
    return {
        "stroke": Measurement(median / 1000, f"95% within {percentile_95:.0f} ms"),
        "frame": Measurement(1 / frame_rate, f"{slide_rate:,.0f} slides a second"),
    }


@cache
def measure_console(a_units):
    chromium = shutil.which("chromium") or sys.exit("no chromium on PATH")
    overrides = {"training.epochs": 1_000_000, "wiring.a_units": a_units}
    overrides["machine.preset"] = "shared" if a_units == 512 else "ideal"
    arguments = [sys.executable, "-m", "mark1", "console", "--port", "0", *format_overrides(overrides)]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = re.search(r"http\S+", server.stdout.readline())[0]
            with sync_playwright() as playwright:
                flags = ["--no-first-run", *(f"--disable-{flag}" for flag in DISABLED_FEATURES)]
                browser = playwright.chromium.launch(executable_path=chromium, args=flags)
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(address)
                return measure_page(page)
        finally:
            server.terminate()


@register_row("console-stroke", f"`mark1 console`: stroke to lamps, median of {STROKE_COUNT}", "{} A-units", 512, 8192)
def measure_stroke_latency(a_units):
    return measure_console(a_units)["stroke"]


@register_row("console-frame", "`mark1 console`: a frame, training at full speed", "{} A-units", 512, 8192)
def measure_frame_time(a_units):
    return measure_console(a_units)["frame"]
