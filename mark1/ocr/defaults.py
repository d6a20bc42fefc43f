"""Whether a machine's images are segmented when the user does not say."""

from mark1.facade.machine import Machine
from mark1.machine.training_state import SHEET_SLIDE_COUNT_KEY
from mark1.stimuli.images import IMAGE_STROKE


def is_text_machine(machine: Machine) -> bool:
    """Return whether `machine` was trained on letters or sheets, as far as its file tells."""
    if machine.optics.frames > 1:
        return False
    if SHEET_SLIDE_COUNT_KEY in machine.origin:
        return True
    if isinstance(scenario := machine.origin.get("scenario"), dict):
        return isinstance(stimuli := scenario.get("stimuli"), dict) and stimuli.get("letters") is not None
    # One trained in Python has no scenario. Its optics rule out `images` with its default stroke, and `Slides`.
    optics = machine.optics
    is_drawn = optics.stroke != IMAGE_STROKE and optics.frame != "whole" and optics.usual_ink == "dark"
    classes = machine.code.classes if machine.code else ()
    # Shapes and bars have words as labels. An alphabet may have a few digraphs, such as "CH".
    character_count = sum(isinstance(label, str) and len(label) == 1 for label in classes)
    return is_drawn and 2 * character_count > len(classes)
