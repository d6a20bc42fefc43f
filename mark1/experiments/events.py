"""A scenario's [[events]]: rewirings and faults at simulated times."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from mark1._numba.streams import derive_stream_key
from mark1._utils.config import Duration, normalize_keys
from mark1._utils.durations import serialize_duration
from mark1._utils.errors import InputError, prefix_errors
from mark1.board.board import Board
from mark1.board.graph import validate_board
from mark1.board.node_names import parse_node_name
from mark1.board.validation import validate_table
from mark1.experiments.stimuli import SlideSets
from mark1.facade.machine import Machine
from mark1.machine.faults import FaultConfig
from mark1.optimization.rewiring import RewiringConfig, record_recycling_slides
from mark1.simulation.operator_queue import Job


class TimedRewiring(RewiringConfig):
    at: Duration


Event = TimedRewiring | FaultConfig
# Called as a replugging starts, with the operation's name, the new board and the duration in microseconds.
RepluggingListener = Callable[[str, Board, int], None]


def read_events(tables: object) -> list[Event]:
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        raise InputError(
            f'must be [[events]] tables, each with at = "20min" and `rewire` or `fault`, got {tables!r:.60}'
        )
    events: list[Event] = []
    for index, table in enumerate(map(normalize_keys, tables)):
        with prefix_errors(f"event {index}"):
            if ("rewire" in table) == ("fault" in table):
                raise InputError(f"give one of `rewire` and `fault`, got {'both' if 'rewire' in table else 'neither'}")
            events.append(TimedRewiring.from_mapping(table) if "rewire" in table else FaultConfig.from_mapping(table))
    return events


def schedule_events(
    events: Sequence[Event],
    machine: Machine,
    slides: SlideSets,
    resumed: bool,
    listener: RepluggingListener | None = None,
) -> None:
    """Schedule the pending events. A resumed machine already has its faults, and its past rewirings."""
    simulation = machine.simulation
    if simulation.scenario_callback_count:
        return
    # Events at 0 s are due, and not past, until the clock first runs.
    has_started = simulation.now > 0 or bool(machine.training_state.events)
    for index, event in enumerate(events):
        if isinstance(event, FaultConfig):
            if not resumed:
                machine.fail(**event.dump_explicit())
        elif event.at > simulation.now or not has_started:
            simulation.scenario_callback_count += 1
            job = partial(_plan_rewiring, event, index, machine, slides, listener)
            machine.at(serialize_duration(event.at), partial(_enqueue_job, job), name=f"rewiring: {event.rewire}")


def _enqueue_job(job: Job, machine: Machine) -> None:
    machine.simulation.scenario_callback_count -= 1
    machine.simulation.operators.jobs.append(job)


def _plan_rewiring(
    event: RewiringConfig, index: int, machine: Machine, slides: SlideSets, listener: RepluggingListener | None
) -> tuple[int, Callable[[], None]]:
    """Compute the new board, and return the duration of the replugging and the function that completes it."""
    with prefix_errors(f"event {index}"):
        table, recycled_units = event.apply_to(
            validate_board(machine.board),
            seed=derive_stream_key(machine.model.seed, f"event {index}") % 2**63,
            outlets=machine.model.hardware.outlets,
            slides=slides.train,
            potentiometers=machine.potentiometers,
            machine=machine,
        )
        if recycled_units:
            if (
                "optics" not in table.attributes
            ):  # a fitted board would reject, after training, a test that overlaps them
                record_recycling_slides(table, slides.train)
            recycled_numbers = [parse_node_name(name).number for name in recycled_units]
            is_unchanged = ~np.isin(machine.board.numbers, recycled_numbers)
            machine.potentiometers = machine.potentiometers * is_unchanged[:, None]
        board = validate_table(table).board
        duration, finish = machine.simulation.plan_replugging(board)
        if listener:
            listener(event.rewire, board, duration)
        return duration, finish
