"""One training run: its epochs, its learning curve, and when it stops."""

import zlib
from collections.abc import Callable, Generator, Mapping
from functools import partial
from typing import Any

import numpy as np

from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.interrupts import defer_interrupts
from mark1._utils.progress import ProgressCallback
from mark1._utils.typing import Array
from mark1.machine.association import Batch
from mark1.machine.training_state import TrainingState
from mark1.simulation.operator_queue import ProcessHandle
from mark1.simulation.parts import Process
from mark1.simulation.simulation import Simulation
from mark1.stimuli.distortion import DistortionConfig
from mark1.stimuli.slides import Slides, hash_cells, pack_frames
from mark1.training.config import TrainingConfig
from mark1.training.data_loader import DataLoader
from mark1.training.initialization import initialize_machine
from mark1.training.operator import CustomRule, CustomRuleOperator, TrainingOperator
from mark1.training.result import Curve, StopReason, TrainingResult

_STEPWISE_CHUNK_RELAYS = 2**20  # slides × A-units between progress reports
_FAST_FORWARD_CHUNK_RELAYS = 2**30
_MIN_REPORTED_CHUNK_SIZE = 8  # slides
_CHUNK_SIZE_WITH_CORDS = 8  # slides between progress reports, where each may have thousands of events
_MAX_RECORDED_FRESH = 2**16  # presentations of a run whose distorted slides are recorded as learned


def can_resume(training: TrainingState, slides: Slides) -> bool:
    """Return whether the machine's latest training run was on these slides, in this order."""
    return training.epoch_size == len(slides) and training.slides_checksum in (None, _compute_checksum(slides))


def _compute_checksum(slides: Slides) -> int:
    return zlib.crc32(slides.targets.data, zlib.crc32(slides.hashes.data))


class Trainer:
    max_batch_size = 2**14  # slides that are distorted at a time

    def __init__(
        self,
        simulation: Simulation,
        slides: Slides,
        config: TrainingConfig,
        fresh: DistortionConfig | None,
        stepwise: bool,
        resume: bool = False,
        rule: CustomRule | None = None,
    ) -> None:
        if not isinstance(slides, Slides) or not len(slides):
            raise InputError("training needs some slides; make them with mark1.Slides(pictures, labels)")
        # Slides that do not fit the machine are rejected before its state changes.
        model = simulation.state.model
        pack_frames(slides, model.board.rows, model.board.columns)
        model.timing.compute_frame_duration(slides.frames)
        self._simulation = simulation
        self._training = simulation.state.training
        self._slides = slides
        self._config = config
        self._fresh = fresh if fresh and fresh.is_enabled else None
        self._resume = resume
        self._epoch_size = len(slides)
        self._max_presentations = len(slides) * config.epochs
        self._stop_requested = False
        self._recorded_position = 0  # the latest that `_record_progress` has seen
        self._create_operator: Callable[[], TrainingOperator]
        if rule:
            self._create_operator = partial(CustomRuleOperator, simulation, config, slides.frames, rule)
        else:
            self._create_operator = partial(TrainingOperator, simulation, config, slides.frames, stepwise)
        self._can_converge = config.can_converge and not (self._fresh or model.imperfections.is_stochastic)
        # Behind another process, the run must not touch the machine until its turn.
        self._loader = None if simulation.operators.is_busy else self._open_run()

    def _open_run(self) -> DataLoader:
        state, training, slides, resume = self._simulation.state, self._training, self._slides, self._resume
        if state.code is None:
            initialize_machine(self._simulation, slides, self._config, self._fresh)
        state.require_code().find_indices(slides.classes)
        if not (resume and training.epoch_size):
            training.start_run(len(slides))
        elif training.epoch_size != len(slides) or training.position < 0:
            raise InputError(f"the training run to resume had {training.epoch_size:,} slides, got {len(slides):,}")
        elif not can_resume(training, slides):
            raise InputError("the training run to resume had other slides, labels or order; pass the same slides")
        elif training.epoch_start == training.position - len(slides):  # stored during the epoch's last presentation
            training.end_epoch()
        shuffled = self._config.order == "shuffled"
        loader = DataLoader(state, slides, shuffled, self._fresh, self._max_presentations, self.max_batch_size)
        training.slides_checksum = _compute_checksum(slides)
        training.learned = training.learned.add_slides(slides)
        return loader

    def run_to_end(self, progress: ProgressCallback | None = None) -> TrainingResult:
        """Train until a stop reason applies. `progress` receives the presentations made and their maximum."""
        with self._simulation.recover_on_error(), defer_interrupts(self.request_stop):
            result = self._simulation.operators.run_process(self._run_epochs(progress))
        if self._stop_requested:
            raise KeyboardInterrupt
        return result

    def start_process(self) -> ProcessHandle:
        """Start training, for a caller that advances the clock itself. The process's value is the result."""
        return self._simulation.operators.start_process(self._run_epochs(None))

    def request_stop(self) -> None:
        """Stop between two presentations, where the machine can be stored and resumed."""
        self._stop_requested = True

    def get_stop_reason(self) -> StopReason | None:
        training, position = self._training, self._training.position
        is_between_epochs = position % self._epoch_size == 0 and not training.event_in_epoch
        if self._can_converge and is_between_epochs and not self._simulation.has_pending_events:
            if 0 <= training.epoch_errors < max(1, self._config.tolerance):
                return "converged"
            if training.epoch_moves == 0:
                return "stalled"
        return "epoch_limit" if position >= self._max_presentations else None

    def _run_epochs(self, progress: ProgressCallback | None) -> Generator[Any, Any, TrainingResult]:
        simulation, training, epoch_size = self._simulation, self._training, self._epoch_size
        loader = self._loader or self._open_run()
        operator = self._create_operator()
        first_position = position = self._recorded_position = training.position
        yield from operator.wait_until_ready()
        jobs = simulation.operators.jobs
        while jobs or not (self.get_stop_reason() or self._stop_requested or operator.is_interrupted):
            if jobs:
                yield from operator.run_jobs()
                continue
            if operator.reinforcer.is_stale:
                operator = self._create_operator()
            epoch_end = position - position % epoch_size + epoch_size
            first_stop = epoch_end if self._can_converge else self._max_presentations
            simulation.clock.lookahead_time = operator.compute_earliest_end(first_stop - position)
            count = self._choose_chunk_size(operator, first_stop, bool(progress))
            batch, indices = loader.get_batch(position, operator.horizon, operator.reinforcer.prepare_batch)
            yield from self._train_slides(operator, batch, indices[:count])
            position = training.position
            if operator.is_slide_unread:  # the curve is next sampled after that slide, wherever the chunk began
                self._recorded_position = position
            self._record_progress(simulation.now)
            if progress:
                progress(position, self._max_presentations)
        loader.cancel_prefetch()
        simulation.apply_decay()
        if self._fresh and self._fresh.repeats_slides(simulation.state.model.board.cells):
            for cells in loader.generate_fresh_cells(first_position, min(position, _MAX_RECORDED_FRESH)):
                training.learned = training.learned.add_hashes(hash_cells(cells))
        return TrainingResult(
            stop_reason=self.get_stop_reason() or "interrupted",
            epochs=position // epoch_size,
            presentations=position,
            fast_forwarded=training.fast_forwarded,
            corrections=training.correction_count,
            seconds=simulation.now / SECOND,
            curve=self._build_curve(),
        )

    def _choose_chunk_size(self, operator: TrainingOperator, first_stop: int, is_reported: bool) -> int:
        """Return how many slides to give the operator. The run cannot end before the position `first_stop`."""
        simulation, position = self._simulation, self._training.position
        a_units = simulation.state.model.board.a_units
        if not operator.can_fast_forward:
            count = _CHUNK_SIZE_WITH_CORDS if simulation.cords else max(1, _STEPWISE_CHUNK_RELAYS // a_units)
            return min(count, self._record_progress(simulation.now))
        count = first_stop - position
        # Nothing turns after a whole epoch in which nothing did, so a chunk may extend past the epoch that converges.
        if position % self._epoch_size == 0 and not self._config.tolerance:
            count += position
        if is_reported:  # also in a short run
            count = min(count, max(_MIN_REPORTED_CHUNK_SIZE, position // 8))
        return min(count, max(1, _FAST_FORWARD_CHUNK_RELAYS // a_units))

    def _train_slides(self, operator: TrainingOperator, batch: Batch, indices: Array) -> Process:
        """The console overrides this, to train on fewer slides at a time."""
        return operator.train_slides(batch, indices, self._record_progress)

    def _record_progress(self, now: int) -> int:
        """Sample the curve and end the epoch where either is due. Return the presentations until one next is.

        At the end of the run, return 0.
        """
        training, position = self._training, self._training.position
        if position != self._recorded_position:
            self._recorded_position = position
            if training.presentation_count >= training.next_curve_point:
                training.curve.append(self._compute_curve_point(now))
            if position % self._epoch_size == 0:
                training.end_epoch()
                if self.get_stop_reason():
                    return 0
        until_curve_point = max(1, training.next_curve_point - training.presentation_count)
        return min(until_curve_point, self._epoch_size - position % self._epoch_size)

    def _compute_curve_point(self, now: int) -> tuple[int, int, float, float]:
        state = self._simulation.state
        meters, targets = self._training.get_recent_readings()
        correct_count, exact_count = state.count_correct(state.reader.interpret_meters(meters), targets)
        return self._training.presentation_count, now, correct_count / len(targets), exact_count / len(targets)

    def _build_curve(self) -> Curve:
        training = self._training
        points = training.curve
        if training.presentation_count > (points[-1][0] if points else 0):
            points = [*points, self._compute_curve_point(self._simulation.now)]
        presentations, times, accuracy, exact = np.array(points).reshape(-1, 4).T
        uncounted_events = training.events[: len(training.events) - len(training.event_presentations)]
        estimates = np.interp([time for time, _ in uncounted_events], [0, *times], [0, *presentations])
        return Curve(
            presentations=presentations.astype(int),
            seconds=times / SECOND,
            accuracy=accuracy,
            exact=exact,
            events=[(time / SECOND, name) for time, name in training.events],
            event_presentations=np.append(estimates.round(), training.event_presentations).astype(int),
            repluggings=[(start / SECOND, end / SECOND, count) for start, end, count in training.repluggings],
        )


def create_trainer(
    simulation: Simulation,
    slides: Slides,
    fresh: Mapping[str, Any] | None,
    stepwise: bool,
    resume: bool,
    rule: CustomRule | None,
    settings: Mapping[str, Any],
) -> Trainer:
    """Validate the arguments of `train` or `Machine.start_training`."""
    if not isinstance(fresh, Mapping | None):
        raise InputError(f'`fresh` takes the distortions to draw, as in fresh={{"noise": 0.02}}, got {fresh!r:.60}')
    config = TrainingConfig.from_mapping(settings)
    if rule is not None:
        if not callable(rule):
            raise InputError(f"`rule` must be a function of relays, meters and expected lamps, got {rule!r:.60}")
        if replaced_keys := sorted({"mode", "system", "margin"} & config.model_fields_set):
            raise InputError(f"`rule` replaces mode, system and margin, so {replaced_keys[0]!r} cannot apply")
    with prefix_errors("fresh"):
        distortion = None if fresh is None else DistortionConfig.from_mapping(fresh)
    initial_keys = sorted({"code", "start", "start_spread"} & config.model_fields_set)
    if simulation.state.code and initial_keys and not resume:
        raise InputError(f"this machine is trained already, so {initial_keys[0]!r} cannot apply; build a new Machine")
    return Trainer(simulation, slides, config, distortion, stepwise, resume, rule)
