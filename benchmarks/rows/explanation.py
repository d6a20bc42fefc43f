"""The evidence map of one slide."""

import numpy as np

import mark1
from timing import Job, register_row


def read_flipped_slides(machine, picture, pair):
    """What a user would write. With noise it would be wrong, since each slide of a batch has its own."""
    pictures = np.vstack([picture.ravel(), picture.ravel() ^ np.eye(picture.size, dtype=bool)])
    agreements = machine.read(pictures).compute_agreement()
    first, second = map(machine.code.classes.index, pair)
    margins = agreements[:, first] - agreements[:, second]
    return margins[0] - margins[1:]


@register_row(
    "explain",
    "explain one slide, with its evidence map",
    "{} A-units",
    512,
    32_000,
    peer="`read` on the flipped slides, for the map alone",
)
def build_explanation_jobs(a_units):
    changes = {"machine.preset": "ideal", "wiring.a_units": a_units, "training.epochs": 1}
    result = mark1.run("letters-printed", changes)
    explanation = mark1.explain_slide(result, 0)

    def describe_map(evidence):
        return f"up to {abs(evidence).max():.1f} V"

    return [
        Job(lambda: mark1.explain_slide(result, 0).evidence, describe_map),
        Job(lambda: read_flipped_slides(result.machine, explanation.picture, explanation.pair), describe_map),
    ]
