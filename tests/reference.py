"""A reference implementation of the A-layer and the delta rule, unoptimized and in exact arithmetic."""

from fractions import Fraction


def list_a_units(graph):
    return sorted((node for node in graph if node[0] == "A"), key=lambda node: int(node[1:]))


def compute_activity(graph, picture):
    """Return whether each A-unit's relay closes."""
    cells = [bool(cell) for row in picture for cell in row]
    return [
        sum(sign * cells[int(source[1:])] for source, _, sign in graph.in_edges(unit, data="sign"))
        >= graph.nodes[unit]["threshold"]
        for unit in list_a_units(graph)
    ]


def train_delta_rule(graph, pictures, words, links, epochs, step, margin, end_stop):
    """Return the potentiometers after training in the given order, and the number of corrected slides."""
    step, margin, end_stop = (Fraction(str(value)) for value in (step, margin, end_stop))
    weights = [[Fraction(0)] * len(row) for row in links]
    correction_count = 0
    activities = [compute_activity(graph, picture) for picture in pictures]
    for _ in range(epochs):
        for activity, word in zip(activities, words, strict=True):
            is_corrected = False
            for lamp, bit in enumerate(word):
                units = [unit for unit, is_closed in enumerate(activity) if is_closed and links[unit][lamp]]
                expected = 1 if bit == "1" else -1
                if expected * sum(weights[unit][lamp] for unit in units) <= margin:
                    is_corrected = True
                    for unit in units:
                        weights[unit][lamp] = max(-end_stop, min(end_stop, weights[unit][lamp] + step * expected))
            correction_count += is_corrected
    return [[float(weight) for weight in row] for row in weights], correction_count
