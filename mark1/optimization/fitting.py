"""Fitting a board's cords, thresholds and response code to slides, by training a `BoardNetwork`."""

import json
from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.limits import MAX_GRAPH_EDGES
from mark1.board.recipes import generate_board, read_recipe
from mark1.facade.machine import Machine
from mark1.machine.codes import Code
from mark1.machine.config import HardwareConfig, install_board
from mark1.mlp.board_network import BoardNetwork
from mark1.mlp.code_learning import LearnedCodeLoss
from mark1.mlp.losses import CodeWordLoss
from mark1.mlp.network import check_sizes
from mark1.optimization.augmentation import Augmentation, Relabeler, keep_targets
from mark1.stimuli.slides import Slides
from mark1.training.code_search import choose_code


def build_reference_board(board: Board, hardware: HardwareConfig, seed: int) -> Board:
    """Return a random board with the dimensions of `board` and the potentiometers of the preset."""
    recipe = read_recipe("contrast", {"a_units": board.a_units})
    random_board = generate_board(recipe, board.rows, board.columns, None, seed)
    # The outlet limit applies to the fitted cords only, so the links are taken from a copy that has no cords.
    unplugged = replace(
        random_board, starts=np.zeros_like(random_board.starts), sources=board.sources[:0], signs=board.signs[:0]
    )
    links = install_board(unplugged, hardware.model_copy(update={"r_units": board.r_units})).links
    return replace(random_board, links=links)


class BoardFitter:
    """One fit. The constructor checks the size limits, so that a caller can do so before it loads slides.

    The fitted board has the dimensions of `reference_board`, and is trained for its A→R links. The initial response
    code is chosen on the cords of `reference_board`. `max_cords` limits the cords of an A-unit, and `outlets` those of
    an S-cell.
    """

    def __init__(self, reference_board: Board, max_cords: int, outlets: int | None, seed: int) -> None:
        check_sizes([reference_board.cells, *reference_board.links.shape])
        cell_count, unit_count = reference_board.cells, reference_board.a_units
        cord_count = min(unit_count * max_cords, cell_count * min(outlets or unit_count, unit_count))
        if cord_count > MAX_GRAPH_EDGES:
            raise InputError(
                f"a fitted board must have at most {MAX_GRAPH_EDGES:,} cords, got up to {cord_count:,}; "
                "reduce wiring.a_units or fitting.cords"
            )
        self.reference_board = reference_board
        self._max_cords = max_cords
        self._outlets = outlets
        self._seed = seed

    def choose_initial_code(
        self, slides: Slides, code_setting: str | Mapping[str, str], augmentation: Augmentation
    ) -> Code:
        """Return the code for `code_setting`, which is as for `train`."""
        machine = Machine(self.reference_board, preset="ideal", seed=self._seed)
        return choose_code(machine.state, slides, code_setting, augmentation.distortion)

    def fit_slides(
        self,
        slides: Slides,
        augmentation: Augmentation,
        code: Code,
        learn_code: bool,
        step_count: int,
        on_step: Callable[[], None],
        relabel: Relabeler = keep_targets,
    ) -> Board:
        """Train for `step_count` batches, and return a board with the attribute `code` and no A→R links.

        With `learn_code`, `code` is only the starting point.
        """
        is_code_learned = learn_code and len(code.classes) > 2
        loss = LearnedCodeLoss(code.lamps, step_count) if is_code_learned else CodeWordLoss(code.lamps)
        network = self._build_network(self.reference_board.links)
        batches = augmentation.generate_batches(slides, step_count, self._seed, relabel)
        network.train_batches(batches, step_count, loss, on_step)
        words = Code(code.classes, loss.lamps).to_strings()
        board = network.to_board(slides.rows, slides.columns)
        return replace(board, fitting={"code": json.dumps(words, ensure_ascii=False)})

    def build_pilot_network(self, output_count: int) -> BoardNetwork:
        return self._build_network(np.ones((self.reference_board.a_units, output_count), bool))

    def _build_network(self, links: Array) -> BoardNetwork:
        return BoardNetwork(self.reference_board.cells, links, self._max_cords, self._outlets, self._seed)
