"""The cords of a board that has A→A, R→A or delayed ones, as a SimPy process."""

from collections.abc import Callable

from mark1._numba.bits import from_ints, to_int
from mark1._utils.durations import SECOND, format_duration
from mark1._utils.errors import InputError, format_list
from mark1.machine.state import MachineState
from mark1.simulation.clock import Clock
from mark1.simulation.compat import EventPriority
from mark1.simulation.parts import Bank, Part, Process

MAX_EVENT_RATE = 40_000  # changes of the relays and deliveries in one simulated second, under a constant retina
_EVENTS_PER_DELAY = 0.1  # the relative cost of sending a change along the cords of one delay


class Cords(Part):
    """Carries the S-cells, relays and lamps to the relays' inputs. A delay is a transport delay: it loses no pulse."""

    def __init__(
        self, clock: Clock, state: MachineState, banks: list[Bank], on_runaway: Callable[[InputError], None]
    ) -> None:
        super().__init__(clock, EventPriority.CORDS)
        self._state = state
        self._board = state.model.board
        has_loops = self._board.has_loops
        # Without loops, each layer can still multiply the pulses of the one before.
        self._can_run_away = has_loops or (self._board.depth > 1 and not state.model.settles)
        self._taps = state.model.taps
        self._propagate = self._taps.create_propagator()
        self._retina, self._relays, self._r_units = banks
        self._on_runaway = on_runaway
        self._window_start: float = clock.now
        self._event_count = 0.0  # since `_window_start`
        self.lamps = 0  # followed only on a back-coupled board
        # A board with loops may have no state of rest, so it starts with nothing on any cord.
        self.sources = 0 if has_loops else self._read_sources()
        _, self.outputs = self._propagate(self.sources, 0)  # the state of the taps
        self.pending: dict[float, int] = {}  # time → the taps that flip then
        if has_loops:
            self.schedule_update(clock.now)

    def restore_state(self, lamps: int, sources: int, outputs: int, pending: dict[int, int]) -> None:
        """Continue from a stored state, with the changes that are still on their way."""
        self.lamps, self.sources, self.outputs = lamps, sources, outputs
        self._propagate(sources, outputs)
        self.pending.clear()
        for time, taps in pending.items():
            self.schedule_update(time)
            self.pending[time] = taps

    def schedule_update(self, time: int) -> None:
        if time not in self.pending:
            self.pending[time] = 0
            self._timeout.schedule_at(time)

    def follow_cells(self, _: int, now: float) -> None:
        self._window_start, self._event_count = now, 0
        self.drive_relays(now)

    def follow_relays(self, relays: int, now: float) -> None:
        self._r_units.set_input(relays, now)
        if self._can_run_away:
            self._check_event_rate(now)
        self.drive_relays(now)

    def follow_lamps(self, *_: object) -> None:
        """Read the lamps, after a change of the R-units' inputs or of the potentiometers."""
        now = self._clock.now
        self._state.apply_decay(now)
        lamps = to_int(self._state.reader.compute_meters(self._r_units.state, -1)[: self._board.r_units] > 0)
        if lamps != self.lamps:
            self.lamps = lamps
            self.schedule_update(now)

    def drive_relays(self, now: float) -> None:
        pending = self.pending
        self.sources = self._read_sources()
        # Simultaneous changes arrive together, so that their order cannot restart a relay's lag.
        self.outputs ^= pending.pop(now, 0)
        driven, changed_taps = self._propagate(self.sources, self.outputs)
        event_count = self._event_count + 1
        for delay, flipping in self._taps.group_by_delay(changed_taps):
            event_count += _EVENTS_PER_DELAY
            time = now + delay
            if time in pending:
                pending[time] ^= flipping  # a pulse of no length cancels itself
            else:
                pending[time] = flipping
                self._timeout.schedule_after(delay)
        self._event_count = event_count
        self._relays.set_input(self._state.association.mask_relay_faults(driven), now)

    def _read_sources(self) -> int:
        association = self._state.association
        units = self._relays.state | self.lamps << association.a_units
        return association.mask_cell_faults(self._retina.state) | units << association.cells

    def _check_event_rate(self, now: float) -> None:
        elapsed = now - self._window_start
        if elapsed < SECOND and self._event_count <= MAX_EVENT_RATE:
            return
        self._window_start, self._event_count = now, 0
        if elapsed >= SECOND:
            return
        board = self._board
        (switching,) = from_ints([(self._read_sources() ^ self.sources) >> board.cells], board.a_units + board.r_units)
        units = format_list(board.list_unit_names(switching[: board.a_units]))
        self._on_runaway(
            InputError(
                f"the board runs away: its relays and cords may have {MAX_EVENT_RATE:,} events in a simulated second, "
                f"but had them in {format_duration(elapsed / SECOND)}, most recently at {units}; lengthen the delays "
                "or the relay lags, or round the delays to whole milliseconds"
            )
        )

    def _run_process(self) -> Process:
        while True:
            yield self._timeout.reset_callbacks()
            if self._env.now in self.pending:
                self.drive_relays(self._env.now)
