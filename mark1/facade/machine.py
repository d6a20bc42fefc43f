"""`Machine`, the public facade over a model, its state and its simulation."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self, Unpack

import simpy
from numpy.typing import ArrayLike
from pydantic import Field

from mark1._numba.streams import derive_stream_key
from mark1._utils.config import Config, Duration, parse_choice
from mark1._utils.display import render_in_notebook
from mark1._utils.durations import SECOND, format_duration, parse_duration, serialize_duration
from mark1._utils.errors import InputError
from mark1._utils.signatures import expand_keywords
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.graph import as_board, to_graph
from mark1.machine.codes import Code
from mark1.machine.faults import Fault, FaultConfig, select_parts
from mark1.machine.keywords import MachineKeywords
from mark1.machine.learned_weights import attach_learning
from mark1.machine.model import MachineConfig, MachineModel
from mark1.machine.reading import Reading
from mark1.machine.state import MachineState
from mark1.machine.training_state import TrainingState
from mark1.simulation.cloning import clone_model, copy_learning
from mark1.simulation.presentation import compute_activity, read_pictures, start_presentation
from mark1.simulation.probes import Probe
from mark1.simulation.serialization import deserialize_simulation, serialize_simulation
from mark1.simulation.signals import SIGNALS
from mark1.simulation.simulation import Simulation
from mark1.stimuli.optics import Optics
from mark1.stimuli.slides import Slides
from mark1.training.config import TrainingConfig, TrainingKeywords
from mark1.training.operator import CustomRule
from mark1.training.trainer import create_trainer

if TYPE_CHECKING:
    import networkx as nx


class _ProbeConfig(Config):
    every: Duration | None
    keep: int | None = Field(ge=1)


class Machine:
    """A Mark I with a board plugged in and every potentiometer at zero.

    Durations are strings such as "250ms". A spread s gives each part a fixed factor between 1 − s and 1 + s. A share
    is a fraction of the parts, from 0 to 1, chosen at random.

    Parameters
    ----------
    board : networkx.MultiDiGraph or networkx.DiGraph
        The patchboard. Without A→R edges, it gets the preset's potentiometers. The `volts` of a trained machine's
        graph apply only after `train(machine, slides, start="board")`.
    env : simpy.Environment, optional
        A caller's environment to run in, whose unit of time is the microsecond. By default the machine has its own.
    seed : int
        Of every random draw in training and in the imperfections.
    preset : {"shared", "1960", "ideal"}
        "shared" links every A-unit to every R-unit, and "1960" each to one. "ideal" is "shared" with no outlet limit;
        its lags default to 0, and `end_stop` to 10,000 V.
    rows, columns : int, optional
        The retina, which must match the board's.
    r_units : int, optional
        The number of lamps; by default the board's, or 8.
    slide_change : str
        From the start of a presentation to the shutter's opening.
    cell_rise, cell_fall : str
        An S-cell's lags.
    relay_close, relay_drop : str
        A relay's lags.
    settle : str
        The R-units' lag.
    motor_speed : float
        In volts a second.
    end_stop : float
        A potentiometer's range on each side of zero, in volts.
    feedback : bool
        Whether the R-unit with the largest meter inhibits the others.
    exposure : str
        From the shutter's opening to the reading.
    frame : str, optional
        How long each frame of a moving slide is shown. By default the frames fill the exposure, so that the reading
        falls in the middle of the last.
    pulse : str
        How long the motors run behind a wrong lamp.
    gap : str
        From the shutter's closing to the next presentation.
    replug : str
        For each cord pulled or plugged in mid-training.
    brightness : float
        An S-cell is on when brightness × sensitivity × light + noise exceeds ½.
    sensitivity_spread, cell_lag_spread, relay_lag_spread, motor_spread : float
        Spreads of the cells' sensitivity, their lags, the relays' lags and the motors' speed.
    cell_noise : float
        The standard deviation of an S-cell's noise.
    dead_cells, stuck_cells, open_relays, closed_relays, seized_motors : float
        Shares of parts that have failed from the start.
    asymmetry : float
        Motors run at 1 + asymmetry upwards, and 1 − asymmetry downwards.
    backlash : float
        Volts of travel lost on each reversal.
    pulse_jitter : float
        Each pulse is up to this fraction longer or shorter.
    wiper_noise : float
        The standard deviation on each closed relay's potentiometer, in volts.
    decay : str or 0
        The time constant with which potentiometers fall to zero; 0 for none.
    wrong_labels : float
        The probability that the operator takes a slide for another class.
    mtbf : str or 0
        The mean time between random faults; 0 for none.
    repair : str, optional
        The delay until a random fault is repaired; by default, never.

    Attributes
    ----------
    projector : simpy.Resource
        Every training and presentation queues for it, in the order of the calls. A caller's process may hold it too.

    Raises
    ------
    InputError
        If a setting is out of range, the board does not fit the hardware, or a loop has no lag or delay.

    Examples
    --------
    >>> import mark1
    >>> mark1.Machine(mark1.random_board(), preset="1960", pulse="50ms")
    <Machine '1960': 20×20 cells, 512 A-units, 8 R-units, at 0 ms>
    """

    @expand_keywords(MachineConfig)
    def __init__(
        self, board: "nx.DiGraph | Board", *, env: simpy.Environment | None = None, **settings: Unpack[MachineKeywords]
    ) -> None:
        self.simulation = Simulation.from_model(MachineModel.from_settings(as_board(board), settings), env)
        self.origin: dict[str, Any] = {}  # the scenario that trained it, with absolute paths, for `mark1 resume`

    @classmethod
    def _from_simulation(cls, simulation: Simulation, origin: dict[str, Any]) -> Self:
        machine = cls.__new__(cls)
        machine.simulation = simulation
        machine.origin = origin
        return machine

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy and pickle as arrays, since SimPy's processes support neither."""
        return deserialize_machine, (serialize_simulation(self.simulation, self.origin),)

    def __repr__(self) -> str:
        board = self.board
        return (
            f"<Machine {self.model.hardware.preset!r}: {board.rows}×{board.columns} cells, {board.a_units:,} A-units, "
            f"{board.r_units} R-units, at {format_duration(self.seconds)}>"
        )

    def _repr_png_(self) -> bytes:
        return render_in_notebook("render_machine_png", self)

    # The parts, for the rest of the package.

    @property
    def model(self) -> MachineModel:
        return self.simulation.state.model

    @property
    def state(self) -> MachineState:
        return self.simulation.state

    @property
    def training_state(self) -> TrainingState:
        return self.simulation.state.training

    @property
    def board(self) -> Board:
        return self.simulation.state.model.board

    @property
    def code(self) -> Code | None:
        return self.simulation.state.code

    @property
    def optics(self) -> Optics:
        return self.simulation.state.optics

    def copy_for_inference(self) -> Self:
        """Return a machine at rest that shares these potentiometers, with its own clock, no decay and no new faults."""
        self.simulation.thread_guard.check_access()
        self.simulation.apply_decay()
        simulation = Simulation(self.state.copy_for_inference(), self.simulation.now, inject_faults=False)
        return self._from_simulation(simulation, self.origin)

    # The documented interface.

    @property
    def seconds(self) -> float:
        """The clock, in simulated seconds."""
        return self.simulation.now / SECOND

    @property
    def potentiometers(self) -> Array:
        """A read-only (A, R) array of volts, 0 where there is no potentiometer. Assign an array or a number to set."""
        self.simulation.apply_decay()
        volts = self.state.get_volts()
        volts.flags.writeable = False  # a change to this copy would be lost
        return volts

    @potentiometers.setter
    def potentiometers(self, volts: ArrayLike) -> None:
        self.simulation.thread_guard.check_access()
        self.simulation.set_potentiometers(volts)

    @property
    def projector(self) -> simpy.Resource:
        return self.simulation.operators.projector

    def graph(self) -> "nx.MultiDiGraph":
        """Return the board as a new graph, with the learned weights.

        Returns
        -------
        networkx.MultiDiGraph
            With an A→R edge for each potentiometer, whose `volts` is its setting. For a trained machine, the graph's
            attributes hold its response code, optics and slides, for `train(..., start="board")`.

        Examples
        --------
        >>> import mark1
        >>> machine = mark1.Machine(mark1.random_board())
        >>> machine.potentiometers = 0.5
        >>> machine.graph().in_degree("R0", weight="volts")
        256.0
        """
        self.simulation.apply_decay()
        return to_graph(attach_learning(self.state))

    def activity(self, pictures: Slides | ArrayLike) -> Array:
        """Find the relays that each picture has closed at the time when `read` reads it.

        Parameters
        ----------
        pictures : Slides or array_like of 0 and 1
            Of shape (n, rows, columns), (n, cells) or (n, frames, rows, columns), or one still picture.

        Returns
        -------
        numpy.ndarray of bool, shape (n, A)

        Examples
        --------
        >>> import mark1
        >>> mark1.Machine(mark1.random_board()).activity(mark1.shapes()).shape
        (7, 512)
        """
        self.simulation.apply_decay()  # on a back-coupled board, the relays depend on the potentiometers
        return compute_activity(self.state, pictures)

    def read(self, pictures: Slides | ArrayLike) -> Reading:
        """Read pictures, giving each as long as it needs to settle. The clock does not move.

        A moving slide, or any slide on a board with loops, is shown to the machine at rest and read at the end of
        the exposure.

        Parameters
        ----------
        pictures : Slides or array_like of 0 and 1
            Of shape (n, rows, columns), (n, cells) or (n, frames, rows, columns), or one still picture.

        Returns
        -------
        Reading

        Raises
        ------
        InputError
            If the machine is untrained, or the pictures do not match its retina.

        Examples
        --------
        >>> import mark1
        >>> slides, machine = mark1.shapes(["circle", "cross"]), mark1.Machine(mark1.random_board())
        >>> _ = mark1.train(machine, slides)
        >>> machine.read(slides.pictures[1])
        <Reading: ['cross']>
        """
        simulation = self.simulation
        simulation.thread_guard.check_access()
        simulation.apply_decay()
        return read_pictures(simulation.state, pictures)

    def present_slide(self, picture: Slides | ArrayLike) -> simpy.Process:
        """Queue one timed presentation with the motors off: the slide change, the exposure and the gap.

        If a fault comes before the reading, the slide is shown again. An interrupt ends the process at once.

        Parameters
        ----------
        picture : Slides or array_like of 0 and 1
            One slide, or an array of shape (rows, columns), (cells,) or (frames, rows, columns).

        Returns
        -------
        simpy.Process
            Its value is a `Reading` of one slide, or None if it was interrupted before the reading.

        Raises
        ------
        InputError
            If the machine has no `env` or is untrained, or `picture` is not one slide for its retina.

        Examples
        --------
        >>> import mark1, simpy
        >>> env, slides = simpy.Environment(), mark1.shapes(["circle", "cross"])
        >>> machine = mark1.Machine(mark1.random_board(), env=env)
        >>> _ = machine.start_training(slides)
        >>> env.run(machine.present_slide(slides.pictures[1]))
        <Reading: ['cross']>
        """
        self.simulation.thread_guard.check_access()
        self.simulation.operators.check_shared("present_slide")
        return start_presentation(self.simulation, picture)

    @expand_keywords(TrainingConfig)
    def start_training(
        self,
        slides: Slides,
        *,
        fresh: Mapping[str, Any] | None = None,
        stepwise: bool = False,
        resume: bool = False,
        rule: CustomRule | None = None,
        **settings: Unpack[TrainingKeywords],
    ) -> simpy.Process:
        """Queue a training run, which holds the projector until it ends.

        An interrupt ends it as soon as the motors are at rest, with the `stop_reason` "interrupted"; `resume=True`
        then finishes the run.

        Parameters
        ----------
        slides : Slides
            One epoch.
        fresh, stepwise, resume, rule, epochs, margin, tolerance, mode, system, proportion : optional
            As in `train`.
        order, start, start_spread, code : optional
            As in `train`.

        Returns
        -------
        simpy.Process
            Its value is a `TrainingResult`, or None if it was interrupted in the queue.

        Raises
        ------
        InputError
            If the machine has no `env`, a setting is out of range, or the slides do not fit the machine.

        Examples
        --------
        >>> import mark1, simpy
        >>> env = simpy.Environment()
        >>> machine = mark1.Machine(mark1.random_board(), env=env)
        >>> env.run(machine.start_training(mark1.shapes(), epochs=2)).presentations
        14
        """
        self.simulation.thread_guard.check_access()
        self.simulation.operators.check_shared("start_training")
        return create_trainer(self.simulation, slides, fresh, stepwise, resume, rule, settings).start_process()

    def clone(self, changes: Mapping[str, Any] | None = None, *, env: simpy.Environment | None = None) -> Self:
        """Build a new machine with this one's board, settings, potentiometers, code and optics.

        It has its own clock, and none of the events, later faults, probes or learning curve.

        Parameters
        ----------
        changes : mapping, optional
            Keywords of `Machine` to replace, such as {"exposure": "80ms"}; not the preset or the sizes.
        env : simpy.Environment, optional
            The environment to run in.

        Returns
        -------
        Machine

        Examples
        --------
        >>> import mark1
        >>> slides, machine = mark1.shapes(["circle", "cross"]), mark1.Machine(mark1.random_board())
        >>> _ = mark1.train(machine, slides)
        >>> [mark1.score(machine.clone({"exposure": exposure}), slides).accuracy for exposure in ("70ms", "80ms")]
        [0.0, 1.0]
        """
        if not isinstance(changes, Mapping | None):
            raise InputError(f'changes must be a mapping such as {{"exposure": "80ms"}}, got {changes!r:.60}')
        self.simulation.thread_guard.check_access()
        machine = self._from_simulation(Simulation.from_model(clone_model(self.model, changes or {}), env), {})
        copy_learning(self.state, machine.state)
        machine.potentiometers = self.potentiometers
        return machine

    def replug(self, board: "nx.DiGraph | Board") -> None:
        """Change the board. A-units of the same name keep their potentiometers.

        In mid-training, the operator first finishes the slide, and then takes the time `replug` for each cord.

        Parameters
        ----------
        board : networkx.MultiDiGraph or networkx.DiGraph
            With the same retina and number of R-units. Its `volts` are not applied; set `potentiometers` for that.

        Examples
        --------
        >>> import mark1
        >>> machine = mark1.Machine(mark1.random_board())
        >>> machine.replug(mark1.random_board(a_units=100))
        >>> machine.potentiometers.shape
        (100, 8)
        """
        self.simulation.thread_guard.check_access()
        self.simulation.replace_board(as_board(board))

    def at(
        self,
        time: str,
        action: Callable[["Machine"], object],
        *,
        interrupt: bool = False,
        name: str = "scheduled event",
    ) -> None:
        """Schedule a function for a time during training, or during any run of a caller's environment.

        Parameters
        ----------
        time : str
            On the machine's clock, such as "20min".
        action : callable
            Called with the machine.
        interrupt : bool
            Whether it ends the current presentation, as a fault does.
        name : str
            The event's name in the learning curve and in probes.

        Raises
        ------
        InputError
            If `time` has passed.

        Examples
        --------
        >>> import mark1
        >>> machine = mark1.Machine(mark1.random_board())
        >>> machine.at("3s", lambda machine: print(machine.seconds))
        >>> _ = mark1.train(machine, mark1.shapes())
        3.0
        """
        if not callable(action):
            raise InputError(f"action must be a function of the machine, got {action!r}")
        simulation = self.simulation

        def call_action() -> None:
            if interrupt:
                simulation.motors.stop_pulse(simulation.now)
            action(self)
            simulation.record_event(name, interrupt)

        simulation.thread_guard.check_access()
        simulation.schedule_callback(call_action, parse_duration(time))

    def fail(self, fault: str, at: str | None = None, *, share: float = 0, repair: str | None = None) -> None:
        """Make randomly chosen parts fail, now or later.

        Parameters
        ----------
        fault : {"dead-cells", "stuck-cells", "open-relays", "closed-relays", "seized-motors"}
            The kind of fault.
        at : str, optional
            Its time on the machine's clock, such as "2h"; by default, now.
        share : float
            The fraction of those parts that fail; at least one part does.
        repair : str, optional
            The delay until they are repaired; by default, never.

        Examples
        --------
        >>> import mark1
        >>> machine = mark1.Machine(mark1.random_board())
        >>> machine.fail("dead-cells", "3s", share=0.1, repair="2s")
        >>> mark1.train(machine, mark1.shapes()).curve.events
        [(3.0, 'fault: dead cells (40)'), (5.0, 'repair: dead cells')]
        """
        simulation = self.simulation
        simulation.thread_guard.check_access()
        time = serialize_duration(simulation.now) if at is None else at
        config = FaultConfig.from_mapping({"fault": fault, "at": time, "share": share, "repair": repair})
        key = derive_stream_key(self.model.seed, f"{config.fault} at {config.at}")
        parts = select_parts(self.board, config.fault, config.share, key)
        until = None if config.repair is None else config.at + config.repair
        start_fault = simulation.inject_fault if at is None else simulation.schedule_fault
        start_fault(Fault(kind=config.fault, parts=parts, at=config.at, until=until))

    def repair(self) -> None:
        """Repair every failed part now, including those that had failed from the start.

        Examples
        --------
        >>> import mark1
        >>> machine = mark1.Machine(mark1.random_board(), open_relays=1)
        >>> machine.repair()
        >>> bool(machine.activity(mark1.shapes()).any())
        True
        """
        self.simulation.thread_guard.check_access()
        self.simulation.repair_faults()

    def probe(self, signal: str, *, every: str | None = None, keep: int | None = None) -> Probe:
        """Record a signal while the clock runs. A probe never changes the result.

        Parameters
        ----------
        signal : {"cells", "a_units", "meters", "lamps", "potentiometers", "events"}
            One sample is (rows, columns) booleans, (A,) booleans, (R,) volts, (R,) booleans, (A, R) volts or a name.
        every : str, optional
            The sampling period, such as "1min". By default each change is recorded.
        keep : int, optional
            The number of latest samples to keep; by default 100,000, or as many as fit 64 MB.

        Returns
        -------
        Probe

        Examples
        --------
        >>> import mark1
        >>> machine = mark1.Machine(mark1.random_board())
        >>> probe = machine.probe("potentiometers", every="2s")
        >>> _ = mark1.train(machine, mark1.shapes(), epochs=1)
        >>> probe.values.shape
        (4, 512, 8)
        """
        self.simulation.thread_guard.check_access()
        signal = parse_choice(signal, SIGNALS, "signal")
        config = _ProbeConfig.from_mapping({"every": every, "keep": keep})
        if config.every == 0:
            raise InputError(f"`every` must be above zero, got {every!r}")
        if config.every and signal == "events":
            raise InputError(f"events cannot be sampled, so `every` must be None, got {every!r}")
        return self.simulation.attach_probe(signal, config.every, config.keep)


def deserialize_machine(arrays: Mapping[str, Array]) -> Machine:
    return Machine._from_simulation(*deserialize_simulation(arrays))
