"""The board from before a scenario's first rewiring, to which Forget returns, with the user's later edits."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from mark1._utils.errors import InputError
from mark1.board.board import Board
from mark1.machine.model import MachineModel

# It names its A-units and sources, because their indices differ between the boards before and after a rewiring.
BoardEdit = Callable[[Board], Board]


@dataclass(frozen=True, eq=False)
class OriginalBoard:
    board: Board
    is_rebuilt: bool = False  # from a saved machine's scenario, which does not record edits of cords
    dropped_edit_count: int = 0  # edits that apply only to the rewired board

    def apply_edit(self, edit: BoardEdit, model: MachineModel) -> Self:
        """Repeat `edit`, or count it as dropped if its cord or unit is missing or `model` rejects the result."""
        try:
            return replace(self, board=model.replace_board(edit(self.board)).board)
        except InputError:
            return replace(self, dropped_edit_count=self.dropped_edit_count + 1)
