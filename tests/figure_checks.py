"""Runs to draw, and checks of a rendered figure's text."""

import itertools

import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
from matplotlib.text import Text

MARKUP = "<b>$x$"
SMALL = {"stimuli.copies": 1, "stimuli.test_copies": 1, "stimuli.faces": "dejavu-sans", "training.epochs": 3}
EVENTS = [{"at": "20s", "fault": "closed-relays", "share": 0.5}, {"at": "1min", "rewire": "remove", "share": 0.3}]
RUNS = {
    "greek": ("letters-printed", SMALL | {"stimuli.letters": "greek", "machine.preset": "1960", "stimuli.noise": 0.1}),
    "cyrillic": ("letters-printed", SMALL | {"stimuli.letters": "cyrillic", "machine.rows": 14, "machine.columns": 30}),
    "26 lamps": ("letters-printed", SMALL | {"machine.r_units": 26, "training.code": "one-lamp"}),
    "one lamp": ("e-vs-x", {"stimuli.copies": 20, "stimuli.test_copies": 20, "machine.end_stop": 0.2}),
    "untrained": ("e-vs-x", {"training.epochs": 0, "stimuli.copies": 2, "stimuli.test_copies": 2}),
    "events": ("e-vs-x", {"stimuli.copies": 30, "stimuli.test_copies": 9, "training.epochs": 9, "events": EVENTS}),
    "large": (
        "letters-printed",
        SMALL | {"machine.preset": "ideal", "wiring.a_units": 100_000, "training.code": "binary"},
    ),
}


def render_text_boxes(figure):
    """Render a figure, and map each visible `Text` to its bounding box."""
    boxes = {}
    original_draw = Text.draw

    def draw_and_record(text, renderer):
        original_draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            boxes[text] = text.get_window_extent(renderer)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", draw_and_record)
        patch.setattr(RendererAgg, "draw_text", lambda *_, **__: None)  # for speed: the boxes need no rasterized glyphs
        FigureCanvasAgg(figure).draw()
    return boxes


def find_layout_errors(figure):
    """Return each text that is clipped, and each pair of texts that overlap."""
    texts = [(text.get_text(), box.padded(-0.5)) for text, box in render_text_boxes(figure).items()]
    errors = [text for text, box in texts if not all(figure.bbox.contains(*corner) for corner in box.corners())]
    for (first_text, first_box), (second_text, second_box) in itertools.combinations(texts, 2):
        if first_box.overlaps(second_box):
            errors.append((first_text, second_text))
    return errors


def render_texts(figure):
    return [text.get_text() for text in render_text_boxes(figure)]
