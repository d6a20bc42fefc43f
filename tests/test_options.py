"""Each command-line option and scenario key has the effect that it describes."""

import numpy as np
import pytest

import mark1
from mark1.textbook import train_mlp

SIDE = 20  # of the default retina
UNIT_COUNT = 512  # of the default board
QUIET = ("--no-report", "--json")


@pytest.fixture
def make_board(cli):
    """Return a function that runs `mark1 board COMMAND` and reads the board that it writes."""

    def run_board_command(command):
        process = cli("board", *command.split(), "--out", "board.csv", "--force")
        assert process.code == 0, process.err
        return mark1.read_board("board.csv")

    return run_board_command


@pytest.fixture(scope="module")
def local_board():
    return mark1.random_board("local")


def get_cords(graph):
    """Map each A-unit to the sorted (S-cell number, sign) of its cords."""
    return {
        unit: sorted((int(cell[1:]), sign) for cell, _, sign in graph.in_edges(unit, data="sign"))
        for unit in graph
        if unit.startswith("A")
    }


def list_changed_units(before, after):
    new_cords = get_cords(after)
    return [unit for unit, cords in get_cords(before).items() if new_cords[unit] != cords]


def count_max_outlets(graph):
    return max(degree for node, degree in graph.out_degree if node.startswith("S"))


def measure_max_window(graph):
    """Return the side of the smallest square that is large enough for the cells of any one A-unit."""
    positions = (np.divmod([cell for cell, _ in cords], SIDE) for cords in get_cords(graph).values())
    return max(np.ptp(rows_and_columns, axis=1).max() + 1 for rows_and_columns in positions)


@pytest.mark.parametrize(("option", "expected"), [("--rows 18", (18, 20)), ("--columns 22", (20, 22))])
def test_board_new_sets_retina_shape(make_board, option, expected):
    graph = make_board(f"new {option}")
    assert (graph.graph["rows"], graph.graph["columns"]) == expected


def test_board_new_uses_seed(make_board, local_board):
    assert get_cords(make_board("new --seed 2")) == get_cords(mark1.random_board(seed=2)) != get_cords(local_board)


def test_board_new_limits_outlets(make_board, local_board):
    assert count_max_outlets(make_board("new --outlets 12")) == 12 < count_max_outlets(local_board)


@pytest.mark.parametrize(
    ("arguments", "unit_count", "cord_count"), [("--set a_units=9", 9, 3 + 3), ("anywhere", UNIT_COUNT, 10 + 10)]
)
def test_board_new_follows_recipe(make_board, arguments, unit_count, cord_count):
    assert [len(cords) for cords in get_cords(make_board(f"new {arguments}")).values()] == [cord_count] * unit_count


def test_spread_redraws_share_of_units(make_board, local_board):
    assert len(list_changed_units(local_board, make_board("rewire local spread --share 0.5"))) == UNIT_COUNT // 2


@pytest.mark.parametrize(("option", "expected"), [("", SIDE), ("--window 9", 9)])
def test_spread_draws_cords_within_window(make_board, option, expected):
    assert measure_max_window(make_board(f"rewire local spread {option}")) == expected


def test_spread_uses_seed(make_board, local_board):
    default, expected = (get_cords(mark1.rewire(local_board, "spread", share=0.1, seed=seed)) for seed in (1, 2))
    assert get_cords(make_board("rewire local spread --share 0.1 --seed 2")) == expected != default


def test_spread_limits_outlets(make_board):
    mark1.write_board(mark1.random_board(a_units=128, outlets=3), "original.csv")
    command = "rewire original.csv spread"
    assert count_max_outlets(make_board(f"{command} --outlets 3")) == 3 < count_max_outlets(make_board(command))


@pytest.mark.parametrize(("option", "last_column"), [("", SIDE - 1), ("--columns 0-6", 6)])
def test_cut_removes_only_cords_in_region(make_board, local_board, option, last_column):
    expected = {
        unit: [(cell, sign) for cell, sign in cords if cell // SIDE > 9 or cell % SIDE > last_column]
        for unit, cords in get_cords(local_board).items()
    }
    assert get_cords(make_board(f"rewire local cut --rows 0-9 {option}")) == expected


@pytest.mark.parametrize(("option", "removed_count"), [("", 51), ("--share 0.5", 256)])
def test_remove_deletes_share_of_units(make_board, option, removed_count):
    assert len(get_cords(make_board(f"rewire local remove {option}"))) == UNIT_COUNT - removed_count


def test_remove_deletes_named_units(make_board, local_board):
    expected = get_cords(local_board)
    del expected["A1"], expected["A2"]
    assert get_cords(make_board("rewire local remove --units A1,A2")) == expected


@pytest.mark.parametrize(("option", "bar_width"), [("", 4), ("--set stimuli.bars=2", 2)])
def test_recycle_redraws_units_that_are_dead_on_slides(make_board, option, bar_width):
    board = mark1.random_board(a_units=64, threshold=2)
    mark1.write_board(board, "original.csv")
    pictures = mark1.bars(bar_width).pictures.reshape(-1, SIDE * SIDE)
    expected = [
        unit
        for unit, cords in get_cords(board).items()
        if sum(sign * pictures[:, cell] for cell, sign in cords).max() < 2
    ]
    assert expected
    recycled = make_board(f"rewire original.csv recycle --slides bars --kinds dead {option}")
    assert list_changed_units(board, recycled) == expected


def test_recycle_draws_cords_within_window(make_board, local_board):
    recycled = make_board("rewire local recycle --slides bars --window 9")
    assert (measure_max_window(local_board), measure_max_window(recycled)) == (7, 9)


@pytest.mark.parametrize("change", ["rotation=20", "scale=0.3", "shift=0", "occlusion=0", "noise=0"])
def test_board_fit_distortion_overrides_that_of_stimuli(make_board, change):
    command = "fit e-vs-x --set wiring.a_units=16 --set fitting.steps=20 --set stimuli.copies=1"
    default = get_cords(make_board(command))
    expected = get_cords(make_board(f"{command} --set stimuli.{change}"))
    assert get_cords(make_board(f"{command} --set fitting.{change}")) == expected != default


@pytest.mark.parametrize(
    ("option", "input_columns", "output_column", "settings"),
    [
        ("--cords 1", [0, 1, 2], 3, {"cords": 1}),
        ("--output c", [0, 1, 3], 2, {}),
        ("--input a --input b", [0, 1], 3, {}),
        ("--hidden 5", [0, 1, 2], 3, {"hidden": 5}),
        ("--rate 0.1", [0, 1, 2], 3, {"rate": 0.1}),
        ("--batch 2", [0, 1, 2], 3, {"batch": 2}),
        ("--seed 2", [0, 1, 2], 3, {"seed": 2}),
    ],
)
def test_discrete_mlp_option_matches_train_mlp(cli, option, input_columns, output_column, settings):
    table = np.array([[0, 0, 1, 0], [0, 1, 0, 1], [1, 0, 0, 1], [1, 1, 1, 1]])
    np.savetxt("table.csv", table, "%d", ",", header="a,b,c,d", comments="")
    command = "mlp", "table.csv", "--discrete", "--epochs", 20, "--json"
    network = train_mlp(table[:, input_columns], table[:, output_column], discrete=True, epochs=20, **settings)
    summary = cli(*command, *option.split()).json
    assert summary["sizes"] == [len(input_columns), settings.get("hidden", 64), 1]
    assert summary["loss"] == network.losses[-1]
    assert summary != cli(*command).json


@pytest.mark.parametrize("command", ["run bars", "resume untrained --set training.epochs=500"])
def test_stepwise_reaches_same_state_without_fast_forward(cli, command):
    cli("run", "bars", "--set", "training.epochs=0", "--out", "untrained", *QUIET)
    fast = cli(*command.split(), *QUIET).json
    stepwise = cli(*command.split(), *QUIET, "--stepwise").json
    assert fast["fast_forwarded"] > stepwise["fast_forwarded"] == 0
    assert fast["state_digest"] == stepwise["state_digest"]


def fill_rectangles(*rectangles):
    """Return a retina whose cells are lit in each (top, bottom, left, right), with exclusive ends."""
    cells = np.zeros((SIDE, SIDE), bool)
    for top, bottom, left, right in rectangles:
        cells[top:bottom, left:right] = True
    return cells


BAR = fill_rectangles((2, 10, 2, 6))
SQUARE = fill_rectangles((12, 16, 12, 16))
LINE = fill_rectangles((0, 20, 7, 8))


@pytest.mark.parametrize(
    ("change", "picture", "expected"),
    [
        pytest.param("frame=whole", 255 * BAR + 50 * SQUARE, BAR, id="identity"),
        pytest.param("threshold=0.1", 255 * BAR + 50 * SQUARE, BAR | SQUARE, id="threshold"),
        pytest.param("frame=ink", 255 * BAR, fill_rectangles((0, 20, 5, 15)), id="frame"),
        pytest.param("size=0.5", 255 * BAR, fill_rectangles((6, 10, 6, 8)), id="size"),
        pytest.param("stroke=3", 255 * LINE, fill_rectangles((0, 20, 6, 9)), id="stroke"),
        pytest.param("ink=dark", 255 * BAR, ~BAR, id="ink"),
    ],
)
def test_optics_key_reaches_run_and_preview(cli, change, picture, expected):
    """Without `change`, the settings project each pixel that is over half as bright as the ink to its own cell."""
    np.savez("set.npz", images=np.uint8([picture, picture.T]), labels=["a", "b"])
    changes = dict(f"stimuli.{text}".split("=") for text in ("frame=whole", "size=1", "stroke=1", change))
    options = [f"--set={key}={value}" for key, value in changes.items()]
    previewed = cli("preview", "set.npz", *options, "--json").json[0]["cells"]
    assert previewed == ["".join(row) for row in np.where(expected, "#", ".")]
    slides = mark1.run("images", changes | {"stimuli.train": "set.npz", "stimuli.test": "set.npz"}).slides
    np.testing.assert_array_equal(slides.train.pictures, [expected, expected.T])
    np.testing.assert_array_equal(slides.test.pictures, [expected, expected.T])


def test_unseen_faces_are_excluded_from_training():
    slides = mark1.run("e-vs-x", {"stimuli.faces": "stix,cm-bold", "stimuli.unseen_faces": "stix"}).slides
    assert slides.originals.compute_digest() == mark1.letters("EX", "cm-bold", size=0.7).compute_digest()
    assert len(slides.unseen_faces) == 4 * len(slides.test)
