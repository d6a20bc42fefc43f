"""Boards made and changed with networkx."""

import json
from pathlib import Path

import networkx as nx
import numpy as np

from peers import matrices


def generate_board(a_units):
    graph = nx.MultiDiGraph(rows=20, columns=20)
    cells = [f"S{cell}" for cell in range(400)]
    units = [f"A{unit}" for unit in range(a_units)]
    graph.add_nodes_from(cells)
    graph.add_nodes_from(units, threshold=1)
    cords = matrices.sample_local_cords(np.random.default_rng(0), a_units).tolist()
    for unit, sources in zip(units, cords, strict=True):
        for index, cell in enumerate(sources):
            graph.add_edge(cells[cell], unit, sign=1 if index < 3 else -1)
    return graph


def read_board(file):
    """An edge list has only the cords and their signs."""
    match Path(file).suffix:
        case ".gexf":
            return nx.read_gexf(file)
        case ".json":
            return nx.node_link_graph(json.loads(Path(file).read_bytes()), edges="edges")
        case ".csv":
            return nx.read_edgelist(file, delimiter=",", create_using=nx.MultiDiGraph, data=[("sign", int)])
    return nx.read_graphml(file, force_multigraph=True)


def write_board(graph, file):
    match Path(file).suffix:
        case ".gexf":
            nx.write_gexf(graph, file)
        case ".json":
            Path(file).write_text(json.dumps(nx.node_link_data(graph, edges="edges")))
        case ".csv":
            nx.write_edgelist(graph, file, delimiter=",", data=["sign"])
        case _:
            nx.write_graphml(graph, file)
    return str(file)


def move_cords(graph, fraction):
    """Move a fraction of the cords to other cells, in place."""
    random = np.random.default_rng(0)
    cords = list(graph.edges(keys=True, data="sign"))
    indices = random.choice(len(cords), round(fraction * len(cords)), replace=False).tolist()
    for index, offset in zip(indices, random.integers(1, 400, len(indices)).tolist(), strict=True):
        cell, unit, key, sign = cords[index]
        graph.remove_edge(cell, unit, key)
        graph.add_edge(f"S{(int(cell[1:]) + offset) % 400}", unit, sign=sign)
    return graph


def generate_board_file(a_units, output_file):
    return write_board(generate_board(a_units), output_file)


def move_cords_in_file(file, fraction, output_file):
    return write_board(move_cords(read_board(file), fraction), output_file)


def compute_statistics(graph, slides):
    """The units that are dead, saturated or duplicate on some slides."""
    closed = np.hstack(list(matrices.iterate_relay_blocks(matrices.convert_graph(graph), slides)))
    dead = ~closed.any(axis=1)
    saturated = closed.all(axis=1)
    duplicate = ~dead & ~saturated
    packed = np.packbits(closed, axis=1)
    duplicate[np.unique(packed.view(f"V{packed.shape[1]}"), return_index=True)[1]] = False
    kinds = {"dead": dead, "saturated": saturated, "duplicate": duplicate}
    return {"activity": closed.mean(), **{kind: np.flatnonzero(units) for kind, units in kinds.items()}}
