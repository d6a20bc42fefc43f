"""What the console's page shows of edits, events and faults, in Chromium. Its servers run in the test process."""

import importlib.util
import io
import re
from contextlib import contextmanager

import numpy as np
import pytest
from console_browser import click_button, draw_strokes, launch_chromium, skip_outside_ci, train_to_end, wait_until_idle
from console_server import LETTER_A, LETTER_X, SMALL_MOTION, decode_array, run_server
from PIL import Image, ImageDraw
from playwright.sync_api import expect

import mark1

SMALL_WELCOME = {"stimuli.writers": 10, "training.epochs": 8}
SMALL_LETTERS = {"stimuli.letters": "ABC", "stimuli.test_copies": 1, "training.epochs": 3}
# The page announces each frame that it has rendered.
RECORD_FRAMES = "document.addEventListener('painted', ({ detail }) => { window.latestFrame = detail; })"
# Redraws the curve, and returns the x of each label as a fraction of the width.
RECORD_CURVE_LABELS = """async () => {
  const canvas = document.getElementById("curve"), positions = {};
  canvas.getContext("2d").fillText = (text, x) => { positions[text] = x / canvas.clientWidth; };
  (await import("./curve.js")).renderCurve(latestFrame);
  return positions;
}"""


@pytest.fixture(scope="module")
def shared_page():
    """One tab for all tests, since a new one costs more than a server."""
    with launch_chromium() as browser:
        page = browser.new_page(device_scale_factor=0.5)  # the same layout, with a quarter of the pixels to render
        page.add_init_script(RECORD_FRAMES)
        yield page


@pytest.fixture
def open_console(shared_page):
    errors = []

    def record_error(error):
        errors.append(error)

    @contextmanager
    def open_console(source=None, changes=SMALL_WELCOME, viewport_size=(1366, 768)):
        with run_server(source, changes) as server:
            shared_page.set_viewport_size(dict(zip(("width", "height"), viewport_size, strict=True)))
            shared_page.goto(f"http://127.0.0.1:{server.port}/")
            wait_until_idle(shared_page)
            try:
                yield shared_page, server
            finally:
                # This closes the WebSocket but, unlike about:blank, keeps the renderer process.
                shared_page.goto(f"{shared_page.url}page.css")

    shared_page.on("pageerror", record_error)
    yield open_console
    shared_page.remove_listener("pageerror", record_error)
    assert not errors


def get_frame(page):
    wait_until_idle(page)
    return page.evaluate("latestFrame")


def get_flag_count(page, key, flag):
    """Count the cells or relays that the page draws with this `flag`."""
    return page.evaluate(f"[...atob(latestFrame.{key})].filter((state) => state.charCodeAt(0) & {flag}).length")


def test_undo_removes_stray_stroke_and_redo_restores_taught_class(open_console):
    with open_console() as (page, _):
        draw_strokes(page, LETTER_X)
        page.fill("#label", "X")
        page.dblclick("text=/^Teach$/")
        taught = get_frame(page)
        assert taught["examples"] == 1
        draw_strokes(page, LETTER_A, clear=False)
        page.keyboard.press("Tab")  # out of the text field
        page.keyboard.press("Control+z")
        assert len(get_frame(page)["strokes"]) == 1
        click_button(page, "Undo")
        keys = ["cells", "strokes", "words", "potentiometers", "label"]
        assert [get_frame(page)[key] for key in keys] == [taught[key] for key in keys]
        click_button(page, "Undo")
        assert page.locator("#classes button").all_inner_texts() == [*"ABCDE"]
        assert page.inner_text("#prediction-caption") == ""
        click_button(page, "Clear")
        click_button(page, "Redo")
        assert [get_frame(page)[key] for key in keys] == [taught[key] for key in keys]
        expect(page.locator("#redo")).to_be_disabled()
        expect(page.locator("#undo")).to_be_focused()


def test_centre_checkbox_reframes_picture_and_keeps_slide(open_console):
    picture, content = Image.new("L", (200, 200), 255), io.BytesIO()
    ImageDraw.Draw(picture).line([(20, 85), (50, 15), (80, 85), (70, 62), (30, 62)], 0, 10)
    picture.save(content, "PNG")
    with open_console() as (page, _):
        slide_cells = get_frame(page)["cells"]
        page.uncheck("#fit")
        assert get_frame(page)["cells"] == slide_cells
        page.check("#fit")
        page.set_input_files("#file", {"name": "a.png", "mimeType": "image/png", "buffer": content.getvalue()})
        expect(page.locator("#undo")).to_have_attribute("title", "Undo opening a picture")
        centred_cells = get_frame(page)["cells"]
        page.uncheck("#fit")
        lit_cells = np.flatnonzero(decode_array(get_frame(page)["cells"]))
        assert len(lit_cells) > 10
        assert max(*(lit_cells // 20), *(lit_cells % 20)) < 10  # the top left quadrant
        page.check("#fit")
        assert get_frame(page)["cells"] == centred_cells


def test_replugging_is_shown_and_skipped_and_recurs_after_forget(open_console):
    events = [{"at": "5s", "rewire": "move", "share": 0.2}, {"at": "2s", "fault": "open-relays", "share": 0.1}]
    changes = SMALL_LETTERS | {"events": events}
    expected = mark1.run("damage-and-recovery", changes).machine
    with open_console("damage-and-recovery", changes) as (page, server):
        click_button(page, "Train")
        wait_until_idle(page, "#status", "Rewiring “move”: the operator pulls or plugs")
        expect(page.locator("#clock")).not_to_have_text(page.inner_text("#clock"))
        assert get_flag_count(page, "relays", 32) > 0
        click_button(page, "Skip")
        expect(page.locator("#replugging")).to_be_hidden()
        page.locator("#pace").press("End")
        wait_until_idle(page, "#status", "Training has")
        first_run = get_frame(page)
        assert [name for *_, name in first_run["marks"]] == ["fault: open relays (51)", "rewiring: move"]
        click_button(page, "Forget")
        assert get_flag_count(page, "relays", 8) == 0
        train_to_end(page)
        assert first_run["curveStarts"] == sorted({0, *(count for count, *_ in first_run["marks"])})
        assert get_frame(page)["marks"][1] == first_run["marks"][1]
        machine = server.load_machine()
    assert machine.training_state.events == expected.training_state.events
    assert np.array_equal(machine.potentiometers, expected.potentiometers)


def test_final_score_has_count_and_notes_of_run(open_console):
    changes = SMALL_LETTERS | {"stimuli.test_copies": 25, "events": [{"at": "100h", "rewire": "move"}]}
    expected = mark1.run("damage-and-recovery", changes)
    assert expected.test.count > 1000
    with open_console("damage-and-recovery", changes) as (page, _):
        click_button(page, "Step slide")
        assert f"on a sample, 1,000 of {expected.test.count:,} slides" in page.inner_text("#test-score")
        train_to_end(page)
        score_line, count_line = page.inner_text("#test-score").splitlines()
        assert score_line == f"Test: {expected.test.accuracy:.1%}, exact {expected.test.exact:.1%}"
        assert count_line == f"on all {expected.test.count:,} slides ({expected.test.qualifier})"
        click_button(page, re.compile(r"\d notes?"))
        assert page.locator("#notes li:visible").all_inner_texts() == expected.notes


def test_curve_shows_fall_and_recovery_after_knock_out(open_console):
    with open_console() as (page, _):
        train_to_end(page)
        trained = get_frame(page)
        count, trained_accuracy = trained["testCurve"][-1]
        page.locator("#disable-random-units").click(click_count=9)
        damaged_accuracy = round(get_frame(page)["test"]["accuracy"], 3)
        train_to_end(page)
        frame = get_frame(page)
        assert [accuracy for x, accuracy in frame["testCurve"] if x == count] == [trained_accuracy, damaged_accuracy]
        assert trained_accuracy > damaged_accuracy < frame["testCurve"][-1][1]
        # The axis restarts at the mark, which puts the mark in the middle and "+100" to its right.
        label_positions = page.evaluate(RECORD_CURVE_LABELS)
        assert 0.45 < label_positions["▾"] < 0.6 < label_positions["+100"]
        click_button(page, "1 event")
        assert page.inner_text("#events").endswith(f"slide {count:,}: knocking out")


def test_failed_parts_are_marked_and_explained(open_console):
    changes = SMALL_LETTERS | {"stimuli.copies": 1, "imperfections.seized_motors": 1, "imperfections.closed_relays": 0}
    with open_console("worn", changes) as (page, server):
        assert page.inner_text("#fault-legend") == "Failed: □ 6 cells, □ 5 relays, ◣ 4,096 motors"
        assert (get_flag_count(page, "cells", 8), get_flag_count(page, "relays", 8)) == (6, 5)
        unit = int(server.load_machine().state.association.faults.open_relays.argmax())
        server.connect_client().send_command("pick", unit=unit)
        expect(page.locator("#inspector-title")).to_have_text(f"A{unit}: STUCK OPEN")
        wait_until_idle(page, "#input-sum", "stuck open whatever the sum. Training cannot turn R0, R1")


def test_step_event_groups_lags_and_explains_correction(open_console):
    changes = SMALL_WELCOME | {"imperfections.cell_lag_spread": 0.3, "imperfections.relay_lag_spread": 0.3}
    with open_console(None, changes | {"timing.pulse": "100ms"}) as (page, _):
        events = []
        for _ in range(6):
            click_button(page, "Step event")
            events += get_frame(page)["events"]
        assert events[2:] == ["cells change", "relays change", "R-units settle", "operator reads", "motors start"]
        assert "Right, but within the margin of ±1 V: " in page.inner_text("#status")
        assert page.inner_text("#status").endswith("behind a closed relay by 0.05 V.")
        assert sorted(page.locator(".motor.running").all_inner_texts()) == ["▲ 0.05 V"] + 7 * ["▼ 0.05 V"]
        click_button(page, "Step event")
        assert (get_frame(page)["reach"], page.locator(".motor.running").count()) == (0.05, 0)


def test_phone_shows_retina_and_answer_in_steady_layout(open_console):
    with open_console() as (page, server):
        client = server.connect_client()
        for width, height in (375, 553), (553, 375), (844, 390):
            page.set_viewport_size({"width": width, "height": height})
            click_button(page, "Clear")
            retina_box = page.locator("#retina").bounding_box()
            client.send_command("step", by="slide")  # for a long message
            wait_until_idle(page, "#status", "operator reads")
            assert page.locator("#retina").bounding_box() == retina_box
            assert min(retina_box["width"], retina_box["height"]) > 130
            for selector in "#retina", "#prediction":
                expect(page.locator(selector)).to_be_in_viewport(ratio=1)
            assert page.evaluate("document.documentElement.scrollWidth") == width


def test_inspector_works_with_keyboard(open_console):
    with open_console() as (page, server):
        page.locator("#relays").press("ArrowRight")
        page.locator(".cord .sign").first.press("Enter")
        wait_until_idle(page)
        expect(page.locator(".cord .sign").first).to_be_focused()
        click_button(page, "Plug +")
        page.keyboard.press("Escape")
        expect(page.locator("[aria-pressed=true]")).to_have_count(0)

        field = page.get_by_label("Potentiometer to R2, in volts")
        field.fill("99")
        field.press("Enter")
        wait_until_idle(page, "#status", "end stops")
        field.press("Tab")
        expect(page.locator("#status")).not_to_contain_text("end stops")
        field.fill("4.5")
        field.press("Enter")
        page.get_by_role("slider", name="Potentiometer to R2").press("ArrowUp")
        wait_until_idle(page)
        assert (field.input_value(), server.load_machine().potentiometers[0, 2]) == ("4.51", 4.51)


def test_class_button_is_enabled_only_with_stored_slide(open_console):
    machine = mark1.Machine(mark1.random_board())
    mark1.train(machine, mark1.shapes(["circle", "cross"]))
    mark1.save(machine, "shapes.npz")
    with open_console("shapes.npz", {}) as (page, _):
        draw_strokes(page, LETTER_X)
        page.fill("#label", "cross")
        click_button(page, "Teach")
        assert page.locator("#classes button:enabled").all_inner_texts() == ["cross"]


def test_explanation_matches_explain_slide(open_console):
    with open_console() as (page, server):
        click_button(page, "Why?")
        wait_until_idle(page, "#explanation", "Train the machine")
        train_to_end(page)
        draw_strokes(page, LETTER_A)
        frame = get_frame(page)
        expected = mark1.explain_slide(server.load_machine(), decode_array(frame["cells"]).reshape(20, 20) > 0)
        summary = f"A leads the runner-up, {expected.runner_up}, by {expected.margin:.2f} V."
        assert page.inner_text("#explanation-summary") == summary
        assert np.allclose(frame["explanation"]["evidence"], expected.evidence.ravel(), atol=1e-3)
        page.locator("#explanation-units button").first.click()
        expect(page.locator("#inspector-title")).to_have_text(f"{next(iter(expected.units))}: CLOSED")


def test_inspector_plugs_cords_from_units_and_sets_delays(open_console):
    with open_console() as (page, server):
        page.locator("#relays").press("ArrowRight")
        click_button(page, "Plug +")
        page.check("#edit-delays")
        page.locator("#relays").click()
        source = get_frame(page)["unit"]["cords"][-1]["name"]
        field = page.get_by_label(f"Delay of the cord from {source},")
        expect(field).to_have_value("10")
        expect(field).to_be_in_viewport(ratio=1)
        field.fill("-3")
        field.press("Enter")
        wait_until_idle(page, "#status", "delay_ms: should be greater than or equal to 0, got -3")
        field.fill("7.5")
        field.press("Enter")
        click_button(page, "Plug −")
        page.locator(".lamp").nth(3).click()
        page.uncheck("#edit-delays")
        wait_until_idle(page, "#cords", f"{source}, 7.5 ms")
        cords = server.load_machine().graph().in_edges("A0", data=True)
        delays = {
            (name, cord["sign"]): mark1.parse_duration(cord["delay"]) for name, _, cord in cords if "delay" in cord
        }
        assert delays == {(source, 1): 7500, ("R3", -1): 10_000}


@pytest.mark.parametrize("waits_for_reply", [False, True])
def test_pull_button_works_after_typing_delay(open_console, waits_for_reply):
    with open_console() as (page, _):
        page.locator("#relays").evaluate(  # each key press precedes the reply to the previous one
            "(relays) => [1, 2].forEach(() => relays.dispatchEvent(new KeyboardEvent('keydown', {key: 'ArrowRight'})))"
        )
        assert get_frame(page)["unit"]["name"] == "A1"
        cords = get_frame(page)["unit"]["cords"]
        page.check("#edit-delays")
        page.locator(".cord input").first.fill("5")
        page.locator(".cord .pull").first.hover()
        if waits_for_reply:
            page.mouse.down()
            wait_until_idle(page)
            page.mouse.up()
        else:  # a double click, within one task
            page.locator(".cord .pull").first.evaluate("(pull) => { pull.focus(); pull.click(); pull.click(); }")
        frame = get_frame(page)
        assert (frame["refusal"], frame["unit"]["cords"]) == ("", cords[1:])


def test_keyboard_plugs_cord_by_name_and_late_cord_is_marked(open_console):
    with open_console(viewport_size=(553, 375)) as (page, _):
        page.locator("#relays").press("ArrowRight")
        page.get_by_role("button", name="Plug −").press("Enter")
        page.keyboard.type("R9\n")
        wait_until_idle(page, "#status", "R0 to R7")
        page.keyboard.press("Backspace")
        page.keyboard.type("3\n")
        cord = get_frame(page)["unit"]["cords"][-1]
        assert (cord["name"], cord["sign"]) == ("R3", -1)
        expect(page.get_by_role("button", name="Plug −")).to_be_focused()
        page.check("#edit-delays")
        page.locator(".cord input").last.fill("300")
        page.keyboard.press("Enter")
        wait_until_idle(page, "#cords", "R3, too late")
        assert page.locator("#status-bar").evaluate("(bar) => bar.scrollHeight <= bar.clientHeight")


def test_play_shows_each_frame_of_moving_slide(open_console):
    with open_console("motion", SMALL_MOTION | {"wiring.a_units": 1024}) as (page, server):
        reading = get_frame(page)
        # Shorten the interval between frames.
        page.evaluate("() => { const start = setInterval; window.setInterval = (callback) => start(callback, 50); }")
        client = server.connect_client()
        click_button(page, "Play")
        client.wait_until(lambda frame: frame["frameIndex"] == 1)
        client.wait_until(lambda frame: frame["frameIndex"] is None)
        frames = [client.send_command("frame", index=index) for index in range(reading["frameCount"])]
        expect(page.locator("#retina-caption")).to_have_text("frame 3 of 3")
        assert len({frame["cells"] for frame in frames}) == len(frames) > 1
        assert frames[0]["relays"] != frames[-1]["relays"] == reading["relays"]


def test_page_has_no_serious_accessibility_violation(open_console):
    if not importlib.util.find_spec("axe_playwright_python"):
        skip_outside_ci("axe-playwright-python is missing; install the test extra")
    from axe_playwright_python.sync_playwright import Axe

    def list_violations():
        violations = Axe().run(page).response["violations"]
        return [
            (item["id"], item["nodes"][0]["html"]) for item in violations if item["impact"] in ("serious", "critical")
        ]

    with open_console() as (page, _):
        train_to_end(page)
        click_button(page, "Why?")
        assert list_violations() == []
        page.set_viewport_size({"width": 375, "height": 553})
        expect(page.locator("#explanation-summary")).to_be_in_viewport()
        page.locator("#explanation-units button").first.click()
        click_button(page, "Plug +")
        page.check("#edit-delays")
        assert list_violations() == []
