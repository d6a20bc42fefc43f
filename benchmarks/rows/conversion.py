"""Boards from a networkx generator and from a matrix."""

import networkx as nx
import numpy as np

import mark1
from rows.boards import SIZES, describe_board
from timing import Job, register_row


def build_graph(a_units, cords):
    """What a user would write: no validation, and a fixed threshold."""
    board = nx.MultiDiGraph(rows=20, columns=20)
    board.add_nodes_from((f"A{unit}" for unit in range(a_units)), threshold=1)
    for cell, unit, sign in cords:
        board.add_edge(f"S{cell}", f"A{unit}", sign=sign)
    return board


@register_row("board-from-networkx", "a board from a bipartite graph", *SIZES, peer="networkx")
def build_board_from_networkx_jobs(a_units):
    graph = nx.bipartite.random_graph(400, a_units, 0.015, seed=1)

    def convert_graph():
        signs = np.random.default_rng(1).choice([1, -1], graph.number_of_edges()).tolist()
        return build_graph(
            a_units, ((cell, node - 400, sign) for (cell, node), sign in zip(graph.edges, signs, strict=True))
        )

    return [Job(lambda: mark1.board_from_networkx(graph), describe_board), Job(convert_graph, describe_board)]


@register_row("board-from-matrix", "a board from a matrix", *SIZES, peer="NumPy and networkx")
def build_board_from_matrix_jobs(a_units):
    matrix = np.random.default_rng(1).choice([-1, 0, 1], (400, a_units), p=[0.0075, 0.985, 0.0075])

    def convert_matrix():
        return build_graph(a_units, np.column_stack([*matrix.nonzero(), matrix[matrix != 0]]).tolist())

    return [Job(lambda: mark1.board_from_matrix(matrix), describe_board), Job(convert_matrix, describe_board)]
