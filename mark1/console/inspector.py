"""The frame's `unit`: the selected A-unit's cords, threshold, potentiometers and failed parts."""

from typing import Any

from mark1._utils.typing import Array
from mark1.board.unit_edits import DISABLED_THRESHOLD, MAX_EDITABLE_CORDS
from mark1.facade.machine import Machine
from mark1.machine.association import FaultMasks
from mark1.plotting.cords import get_cord_range, list_cords
from mark1.plotting.formatting import format_source
from mark1.plotting.response import Response


def describe_unit(
    machine: Machine, unit: int, signals: Response, faults: FaultMasks, is_seized: Array
) -> dict[str, Any]:
    """`is_seized` has one boolean for the motor to each visible R-unit."""
    board = machine.board
    cord_range = get_cord_range(board, unit)
    signs, is_active = board.signs[cord_range], signals.read_cords(cord_range)
    visible_cords = list_cords(board, unit, slice(MAX_EDITABLE_CORDS))
    return {
        "place": unit,
        "name": f"A{board.numbers[unit]}",
        "threshold": int(board.thresholds[unit]),
        "knocked": bool(board.thresholds[unit] == DISABLED_THRESHOLD),
        "closed": bool(signals.relays[unit]),
        "fault": _find_fault(faults, board.cells + unit),
        "excited": int(is_active[signs > 0].sum()),
        "inhibited": int(is_active[signs < 0].sum()),
        "cords": [
            {
                "source": source,
                "name": format_source(board, source),
                "sign": sign,
                "delay": delay,
                "live": is_live,
                "fault": _find_fault(faults, source),
            }
            for (source, _, sign, delay), is_live in zip(visible_cords, is_active.tolist(), strict=False)
        ],
        "volts": [
            float(machine.state.get_volts((unit, r_unit))) if board.links[unit, r_unit] else None
            for r_unit in range(len(is_seized))
        ],
        "seized": is_seized.nonzero()[0].tolist(),
    }


def _find_fault(faults: FaultMasks, source: int) -> str | None:
    """Describe the fault of `source`, which counts the S-cells, then the A-units, then the R-units."""
    cell_count = len(faults.dead_cells)
    if source < cell_count:
        return "stuck on" if faults.stuck_cells[source] else "dead" if faults.dead_cells[source] else None
    unit = source - cell_count
    if unit >= len(faults.open_relays):
        return None
    return "stuck closed" if faults.closed_relays[unit] else "stuck open" if faults.open_relays[unit] else None
