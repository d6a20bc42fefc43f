"""Checks on boards that are drawn for each seed, by a user's function or from a raw graph."""

from collections.abc import Iterable, Mapping

from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.experiments.run import resolve_board
from mark1.sweeps.plan import Plan, Setting
from mark1.sweeps.runs import Row


def check_board_functions(plan: Plan) -> None:
    """Refuse a function that returns two boards for one seed, since its rows would depend on the workers."""
    settings = {id(setting.references.get("wiring.board")): setting for setting in plan.settings}
    seed = plan.seeds[0]
    for setting in settings.values():
        reference = setting.references.get("wiring.board")
        if reference and callable(reference.value):
            first, second = _identify_board(setting, seed), _identify_board(setting, seed)
            if first and second and first != second:
                raise InputError(
                    f"wiring.board: {reference} returned two different boards for seed {seed}; "
                    "pass its seed to every random generator that it uses"
                )


def check_recorded_boards(plan: Plan, row_groups: Iterable[Mapping[int, Row]]) -> None:
    """Refuse a journal's rows, given by run index, unless each of their boards is drawn the same again."""
    for index, recorded in sorted(
        {(index, str(row.get("board"))) for rows in row_groups for index, row in rows.items()}
    ):
        setting, seed = plan.get_setting(index), plan.get_seed(index)
        reference = setting.references.get("wiring.board")
        if reference and not isinstance(reference.value, Board) and _identify_board(setting, seed) != recorded:
            raise InputError(
                f"wiring.board, {reference}, has changed for seed {seed} since this sweep began; "
                "undo that to resume it, or choose a new directory"
            )


def _identify_board(setting: Setting, seed: int) -> str | None:
    """Return the placeholder with the digest of the board for `seed`, or None if there is no such board."""
    assert setting.scenario
    try:
        return str(resolve_board(setting.scenario.model_copy(update={"seed": seed})).wiring.board)
    except Exception:  # the run reports it
        return None
