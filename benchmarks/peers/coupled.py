"""Boards with delays and loops, and a machine in a SimPy model, without mark1."""

import numpy as np
import scipy.sparse
import simpy

from peers import events


def build_delay_matrix(graph, tick):
    """Return the thresholds, and a sparse (A, delays × nodes) matrix of signs. `tick` is the step of the delays."""
    units = [node for node in graph if node[0] == "A"]
    cell_count = graph.graph["rows"] * graph.graph["columns"]
    node_count = cell_count + len(units)
    cords = [
        (
            int(target[1:]),
            int(cord.get("delay", "0ms")[:-2]) // tick * node_count + int(source[1:]) + cell_count * (source[0] == "A"),
            cord["sign"],
        )
        for source, target, cord in graph.edges(data=True)
        if target[0] == "A"
    ]
    rows, columns, signs = np.array(cords).T
    shape = len(units), (columns.max() // node_count + 1) * node_count
    thresholds = np.array([graph.nodes[unit]["threshold"] for unit in units], np.int8)
    return thresholds, scipy.sparse.csr_array((signs.astype(np.int8), (rows, columns)), shape)


def simulate_ticks(thresholds, matrix, pictures, lit_ticks, dark_ticks):
    """The relays at each reading, one tick at a time, with no lags. Every A→A cord must have a delay."""
    cell_count = pictures.shape[1]
    history = np.zeros(matrix.shape[1], np.int8)  # the nodes now, then a tick ago, and so on
    node_count = cell_count + len(thresholds)
    readings = []
    for picture in pictures:
        for tick in range(lit_ticks + dark_ticks):
            history[node_count:] = history[:-node_count]
            history[:cell_count] = picture if tick <= lit_ticks else 0
            history[cell_count:node_count] = relays = matrix @ history >= thresholds
            if tick == lit_ticks:
                readings.append(relays)
                history[:cell_count] = 0  # the shutter closes within the tick of the reading
                history[cell_count:node_count] = matrix @ history >= thresholds
    return np.array(readings)


def compute_moving_activity(thresholds, matrix, pictures):
    """The relays for (slides, frames, cells) pictures, where a tick is a frame and no cord leaves an A-unit."""
    count, frames, cell_count = pictures.shape
    node_count = cell_count + len(thresholds)
    columns = (np.arange(frames)[::-1, None] * node_count + np.arange(cell_count)).ravel()
    stacked = np.ascontiguousarray(pictures.reshape(count, -1).T).view(np.int8)
    return (matrix[:, columns] @ stacked >= thresholds[:, None]).T


def present_slides(board, weights, code_matrix, pictures):
    """One process for each slide, which queues for a projector and reads the settled machine."""
    env = simpy.Environment()
    projector = simpy.Resource(env)
    sources, signs, thresholds = board

    def present_slide(picture):
        with projector.request() as request:
            yield request
            yield env.timeout(events.EXPOSURE)
            relays = signs.dot(picture.astype(np.float32).take(sources)) >= thresholds
            choice = relays.astype(np.float32).dot(weights).dot(code_matrix).argmax()
            yield env.timeout(events.GAP)
            return choice

    return [env.run(env.process(present_slide(picture))) for picture in pictures]
