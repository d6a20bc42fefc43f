"""Generating, saving, rewiring and measuring boards of the `local` recipe."""

from functools import cache, partial

import inputs
import mark1
from peers import graphs
from timing import Job, make_unique_path, register_row, run_mark1_with_output, run_peer_script

SIZES = "{} A-units", 512, 5000
MOVED_FRACTION = 0.2
# Keyed by the end of the row's name.
FORMATS = {
    "": (".graphml", "GraphML"),
    "-gzip": (".graphml.gz", "compressed GraphML"),
    "-gexf": (".gexf", "GEXF"),
    "-json": (".json", "node-link JSON"),
    "-csv": (".csv", "a cord list"),
}


def generate_board(a_units):
    return mark1.random_board(a_units=a_units, outlets=None, seed=13)


@cache
def get_board_and_file(a_units):
    board = generate_board(a_units)
    file = make_unique_path(".graphml")
    mark1.write_board(board, file)
    return board, file


def describe_board(board):
    return f"{board.number_of_edges():,} cords"


def describe_board_file(file):
    return describe_board(graphs.read_board(file))


def describe_moved_cords(board, original):
    return f"{len(set(board.edges()) - set(original.edges())) / original.number_of_edges():.0%} moved"


@register_row("board-draw", "draw a board", *SIZES, peer="NumPy and networkx")
def build_board_draw_jobs(a_units):
    return [
        Job(lambda: generate_board(a_units), describe_board),
        Job(lambda: graphs.generate_board(a_units), describe_board),
    ]


def build_board_write_jobs(suffix, a_units):
    board, _ = get_board_and_file(a_units)
    file, peer_file = make_unique_path(suffix), make_unique_path(suffix)
    return [
        Job(lambda: mark1.write_board(board, file), lambda _: describe_board(mark1.read_board(file))),
        Job(lambda: graphs.write_board(board, peer_file), describe_board_file),
    ]


def build_board_read_jobs(suffix, a_units):
    board, _ = get_board_and_file(a_units)
    file = make_unique_path(suffix)
    mark1.write_board(board, file)
    # networkx cannot read a cord list, so it gets its own edge list.
    peer_file = graphs.write_board(board, make_unique_path(suffix)) if suffix == ".csv" else file
    return [
        Job(lambda: mark1.read_board(file), describe_board),
        Job(lambda: graphs.read_board(peer_file), describe_board),
    ]


for row_suffix, (suffix, name) in FORMATS.items():
    for action, build_jobs in (("write", build_board_write_jobs), ("read", build_board_read_jobs)):
        register = register_row(f"board-{action}{row_suffix}", f"{action} {name}", *SIZES, peer="networkx", rounds=2)
        register(partial(build_jobs, suffix))


@register_row("board-rewire", "move a fifth of the cords", *SIZES, peer="networkx", rounds=2)
def build_board_rewire_jobs(a_units):
    board, _ = get_board_and_file(a_units)
    check_board = partial(describe_moved_cords, original=board)
    return [
        Job(lambda: mark1.rewire(board, "move", share=MOVED_FRACTION, outlets=None), check_board),
        Job(lambda: graphs.move_cords(board.copy(), MOVED_FRACTION), check_board),
    ]


@register_row("board-stats", "find idle units on 288 slides", *SIZES, peer="NumPy")
def build_board_stats_jobs(a_units):
    board, _ = get_board_and_file(a_units)
    slides = inputs.get_greek_slides()
    cells = slides.pictures.reshape(len(slides), -1)

    def describe_idle_units(stats):
        return f"{sum(len(stats[kind]) for kind in ('dead', 'saturated', 'duplicate'))} idle"

    return [
        Job(lambda: mark1.board_stats(board, slides), describe_idle_units),
        Job(lambda: graphs.compute_statistics(board, cells), describe_idle_units),
    ]


@register_row("board-new-command", "`mark1 board new`", *SIZES, peer="NumPy and networkx", rounds=1)
def build_board_new_command_jobs(a_units):
    arguments = "board", "new", "local", "--set", f"a_units={a_units}", "--outlets", 0
    return [
        Job(lambda: run_mark1_with_output(".graphml", *arguments), describe_board_file),
        Job(
            lambda: run_peer_script(graphs.generate_board_file, a_units, make_unique_path(".graphml")),
            describe_board_file,
        ),
    ]


@register_row("board-rewire-command", "`mark1 board rewire`", *SIZES, peer="networkx", rounds=1)
def build_board_rewire_command_jobs(a_units):
    board, file = get_board_and_file(a_units)
    arguments = "board", "rewire", file, "move", "--share", MOVED_FRACTION, "--outlets", 0

    def check_output(output_file):
        return describe_moved_cords(graphs.read_board(output_file), board)

    return [
        Job(lambda: run_mark1_with_output(".graphml", *arguments), check_output),
        Job(
            lambda: run_peer_script(graphs.move_cords_in_file, file, MOVED_FRACTION, make_unique_path(".graphml")),
            check_output,
        ),
    ]
