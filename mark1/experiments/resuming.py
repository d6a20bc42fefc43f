"""Continuing the run that saved a machine."""

import time
from collections.abc import Mapping
from typing import Any

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath
from mark1._utils.progress import ProgressCallback
from mark1.experiments.adaptation import is_adaptation, prepare_adaptation
from mark1.experiments.command_line import format_command
from mark1.experiments.restoring import restore_learned_slides, restore_scenario, restore_slides
from mark1.experiments.result import Experiment, Result
from mark1.experiments.run import run_experiment
from mark1.experiments.scenario import Changes, normalize_changes
from mark1.experiments.stimuli import StimuliConfig
from mark1.facade.machine import Machine
from mark1.facade.storage import load
from mark1.stimuli.optics import FramingConfig
from mark1.training.trainer import can_resume

_RESUMABLE_KEYS = {
    *(f"stimuli.{key}" for key in StimuliConfig.model_fields if key not in FramingConfig.model_fields),
    *(f"training.{key}" for key in ("epochs", "margin", "tolerance", "order", "mode", "system", "rule")),
}


def resume(
    machine_path: AnyPath,
    changes: Mapping[str, Any] | None = None,
    *,
    stepwise: bool = False,
    progress: ProgressCallback | None = None,
) -> Result:
    """Continue the run that saved a machine, or adapt it to a sheet, and test it again. The file is not changed.

    Parameters
    ----------
    machine_path : str or path-like
        A machine.npz that a scenario trained, or its directory.
    changes : mapping, optional
        Values by dotted key: `epochs`, `margin`, `tolerance`, `order`, `mode` and `system` of `training`, and any key
        of `stimuli` but the optics. `training.epochs` includes the epochs already run. A change to the training
        slides starts a new training run, from the same potentiometers. A sheet as `stimuli.train` is learned beside
        the machine's own slides, and `Result.adaptation` has the scores before and after. A run with its own learning
        rule needs it again, as `training.rule`.
    stepwise : bool
        Simulate every event. This is slower, with the same result.
    progress : callable, optional
        Called during training as `progress(done, maximum)`, with numbers of presentations.

    Returns
    -------
    Result

    Raises
    ------
    InputError
        If no scenario trained the machine, a key cannot be changed, or the training slides have changed on disk and
        `changes` has no key of `stimuli`.
    KeyboardInterrupt
        After Ctrl-C, as in `run`.

    Examples
    --------
    >>> import mark1
    >>> directory = mark1.run("bars", {"training.epochs": 1}).save()
    >>> resumed = mark1.resume(directory, {"training.epochs": 3})
    >>> resumed.state_digest == mark1.run("bars", {"training.epochs": 3}).state_digest
    True
    """
    start_time = time.perf_counter()
    changes = normalize_changes(changes)
    machine = load(machine_path)
    command = format_command("resume", machine_path, changes)
    with prefix_errors(machine_path):
        if is_adaptation(machine, changes):
            _check_resumable(changes)
            adaptation = prepare_adaptation(machine, changes, command)
            return adaptation.add_scores(run_experiment(adaptation.experiment, start_time, stepwise, progress))
        experiment, same_slides = _restore_experiment(machine, changes, command)
        if not same_slides and not _has_stimuli_key(changes):
            raise InputError("its training slides have changed; name them with --set stimuli.train to train on them")
        experiment.record_origin()
        same_run = same_slides and can_resume(machine.training_state, experiment.training_slides)
        return run_experiment(experiment, start_time, stepwise, progress, resume=same_run)


def load_experiment(path: AnyPath) -> tuple[Experiment, bool]:
    """Load a machine and rebuild its slides. Also return whether they are the slides that it was trained on."""
    machine = load(path)
    with prefix_errors(path):
        return _restore_experiment(machine, {}, format_command("resume", path, {}))


def _restore_experiment(machine: Machine, changes: Changes, command: str) -> tuple[Experiment, bool]:
    scenario = restore_scenario(machine, changes)
    _check_resumable(changes)
    if _has_stimuli_key(changes):
        restore_learned_slides(machine)
    slides, same_slides = restore_slides(machine, scenario)
    return Experiment(str(machine.origin.get("name")), command, scenario, machine, slides), same_slides


def _check_resumable(changes: Changes) -> None:
    if fixed_keys := sorted(key for key in changes if ".".join(key.split(".")[:2]) not in _RESUMABLE_KEYS):
        raise InputError(f"{fixed_keys[0]} is built into the machine; change training.epochs or the slides instead")


def _has_stimuli_key(changes: Changes) -> bool:
    return any(key.startswith("stimuli.") for key in changes)
