"""Passive records of a signal over simulated time. A probe draws no random number and changes nothing."""

from collections import deque
from functools import partial

import numpy as np

from mark1._utils.durations import SECOND
from mark1._utils.typing import Array
from mark1.simulation.parts import Listeners
from mark1.simulation.signals import SIGNALS, EventSignal, Signal
from mark1.simulation.timeline import Timeline

# The signals that each step of a presentation may change. Any other event may change them all.
_SIGNALS_BY_STEP = {
    **dict.fromkeys(("slide changes", "shutter opens", "frame changes", "shutter closes"), ()),
    **dict.fromkeys(("operator reads", "motors start"), ()),
    "cells change": ("cells",),
    "relays change": ("a_units",),
    "R-units settle": ("meters", "lamps"),
    "motors stop": ("meters", "lamps", "potentiometers"),
}
_MAX_SAMPLES = 100_000
_MAX_BYTES = 64 << 20


class Probe:
    """The latest samples of one signal, as `Machine.probe` returns them.

    Attributes
    ----------
    signal : str
        The signal's name.
    times : numpy.ndarray of float, shape (samples,)
        In simulated seconds.
    values : numpy.ndarray, shape (samples, ...)
        The signal at each of those times; `Machine.probe` gives the shapes.
    dropped : int
        The number of older samples that were discarded.

    Examples
    --------
    >>> import mark1
    >>> machine = mark1.Machine(mark1.random_board())
    >>> probe = machine.probe("cells")
    >>> _ = mark1.train(machine, mark1.shapes(["circle", "cross"]), epochs=1)
    >>> probe.times[:3].tolist(), probe.values.shape
    ([0.0, 0.09, 0.8], (5, 20, 20))
    """

    def __init__(self, name: str, signal: Signal, max_samples: int | None) -> None:
        self.signal = name
        self.source = signal
        self._latest_sample = signal.take_sample()
        self._sample_size = len(self._latest_sample)
        if max_samples is None:
            value_size = signal.decode_samples(np.frombuffer(self._latest_sample, np.uint8)[None]).nbytes
            max_samples = min(_MAX_SAMPLES, max(2, _MAX_BYTES // value_size))
        self._max_samples = max_samples
        # Samples are kept and discarded in chunks of times and packed rows. Single ones first gather in two lists.
        self._chunks: deque[tuple[Array, Array]] = deque()
        self._times: list[int] = []
        self._samples: list[bytes] = []
        self._chunk_size = max_samples // 16 + 1
        self._chunked_count = self._discarded_count = 0

    def __len__(self) -> int:
        return min(self._chunked_count + len(self._times), self._max_samples)

    @property
    def dropped(self) -> int:
        return self._discarded_count + self._chunked_count + len(self._times) - len(self)

    @property
    def times(self) -> Array:
        return self._join_chunks(0) / SECOND

    @property
    def values(self) -> Array:
        return self.source.decode_samples(self._join_chunks(1))

    @property
    def latest_time(self) -> int | None:
        """The clock at the latest sample, in microseconds."""
        return int(self._join_chunks(0)[-1]) if len(self) else None

    def record_signal(self, now: int) -> None:
        self.append_sample(self.source.take_sample(), now)

    def record_change(self, now: int) -> None:
        """Record the signal if it differs from the latest sample."""
        if (sample := self.source.take_sample()) != self._latest_sample:
            self.append_sample(sample, now)

    def append_sample(self, sample: bytes, now: int) -> None:
        self._latest_sample = sample
        self._samples.append(sample)
        self._times.append(now)
        if len(self._times) >= self._chunk_size:
            self._close_chunk()

    def record_timeline(self, timeline: Timeline) -> None:
        """Record its changes. It ends as it starts, so the latest sample stays the same."""
        self._close_chunk()
        times, samples = self.source.list_changes(timeline)
        self._append_chunk(times, samples.view(np.uint8).reshape(-1, self._sample_size))

    def _pack_single_samples(self) -> tuple[Array, Array]:
        samples = np.frombuffer(b"".join(self._samples), np.uint8)
        return np.array(self._times, np.int64), samples.reshape(-1, self._sample_size)

    def _close_chunk(self) -> None:
        self._append_chunk(*self._pack_single_samples())
        self._times, self._samples = [], []

    def _append_chunk(self, times: Array, samples: Array) -> None:
        if len(times):
            self._chunks.append((times, samples))
            self._chunked_count += len(times)
            while self._chunked_count - (count := len(self._chunks[0][0])) >= self._max_samples:
                self._chunks.popleft()
                self._chunked_count -= count
                self._discarded_count += count

    def _join_chunks(self, column: int) -> Array:
        """Return the kept times for `column` 0, or the samples for 1."""
        chunks = *self._chunks, self._pack_single_samples()
        return np.concatenate([chunk[column] for chunk in chunks])[-self._max_samples :]


class ProbeRegistry:
    """The probes that record each change, indexed by the steps of a presentation that concern them."""

    def __init__(self) -> None:
        self._probes: list[Probe] = []
        # The parts keep references to these lists, so they are updated in place.
        self.listeners: dict[str, Listeners] = {step: [] for step in _SIGNALS_BY_STEP}
        self.is_live = False  # whether a caller looks at the machine after each recorded event

    def __bool__(self) -> bool:
        return bool(self._probes)

    @property
    def follow_timeline(self) -> bool:
        """Whether every probe can take its samples from a `Timeline`."""
        return not self.is_live and all(probe.source.follows_timeline for probe in self._probes)

    def record_timeline(self, timeline: Timeline) -> None:
        for probe in self._probes:
            probe.record_timeline(timeline)

    def set_enabled(self, probe: Probe, enabled: bool) -> None:
        self._probes = [other for other in self._probes if other is not probe]
        if enabled:
            self._probes.append(probe)
        for step, listeners in self.listeners.items():
            listeners[:] = self._create_listeners(step)

    def notify_event(self, event: str, now: int) -> None:
        for listener in self._create_listeners(event):
            listener(now)

    def record_changes(self, now: int) -> None:
        """Record each signal that a caller has changed directly, without an event."""
        for probe in self._probes:
            if probe.signal != "events":
                probe.record_change(now)

    def _create_listeners(self, event: str) -> Listeners:
        return [
            partial(probe.append_sample, probe.source.take_sample(event))
            if isinstance(probe.source, EventSignal)
            else probe.record_change
            for probe in self._probes
            if probe.signal in ("events", *_SIGNALS_BY_STEP.get(event, SIGNALS))
        ]
