"""The curve of accuracy against A-units removed."""

import copy

import mark1
from timing import Job, register_row

SHARES = [0.1, 0.3, 0.5, 0.7, 0.9]


def score_by_rewiring(machine, slides, orders):
    """What a user would write, given the orders of removal for free."""
    graph = machine.graph()
    accuracies = []
    for units in orders:
        for share in SHARES:
            lesioned = copy.deepcopy(machine)
            lesioned.replug(mark1.rewire(graph, "remove", units=units[: round(share * len(units))], outlets=None))
            accuracies.append(mark1.score(lesioned, slides).accuracy)
    return accuracies


@register_row(
    "lesions",
    "rank the A-units, and score 15 lesions",
    "{} A-units",
    512,
    5000,
    peer="`rewire`, `replug` and `score`, without ranking",
    rounds=2,
)
def build_lesion_jobs(a_units):
    result = mark1.run("letters-printed", {"machine.preset": "ideal", "wiring.a_units": a_units})

    def score_lesions():
        return mark1.score_lesions(result, shares=SHARES, repeats=1)

    orders = list(score_lesions().units.values())
    return [
        Job(score_lesions, lambda curve: curve.summary()[-1]["accuracy"]),
        Job(lambda: score_by_rewiring(result.machine, result.slides.test, orders), lambda accuracies: accuracies[-1]),
    ]
