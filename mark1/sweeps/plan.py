"""The plan of a sweep: every run, validated before the first one starts."""

import hashlib
import itertools
import json
import math
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from mark1._utils.config import normalize_keys
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, as_path, locate_file, read_toml
from mark1._utils.version import VERSION
from mark1.experiments.measures import MeasureFunction, Measures, name_measures
from mark1.experiments.objects import ObjectReference, get_object, list_references
from mark1.experiments.scenario import Changes, Scenario, build_scenario, flatten_changes
from mark1.experiments.sweep_config import MAX_RUNS, SweepConfig
from mark1.io.scenario_paths import map_paths
from mark1.sweeps.axes import Axis, read_axes
from mark1.sweeps.function_digests import compute_function_digest
from mark1.sweeps.inputs import InputFile
from mark1.sweeps.pickling import pickle_object
from mark1.sweeps.runs import COLUMNS, MEASURES_KEY, Job
from mark1.sweeps.statistics import Summary

MAX_SETTINGS = 10_000


@dataclass(frozen=True)
class Setting:
    """One combination of the varied values."""

    labels: dict[str, str]  # by axis
    values: dict[str, Any]  # a whole scenario, in which each path has the form "INPUT_INDEX/NAME"
    error: str = ""  # why the combination is not a valid scenario
    scenario: Scenario | None = None  # unless there is an error

    @cached_property
    def references(self) -> dict[str, ObjectReference]:
        return list_references(self.scenario) if self.scenario else {}


@dataclass(frozen=True)
class Plan:
    """Settings × seeds. The runs of one setting have consecutive indices, so that workers reuse its pictures."""

    name: str
    options: SweepConfig
    axes: list[Axis]
    settings: list[Setting]
    seeds: list[int]
    inputs: list[InputFile]
    measures: dict[str, MeasureFunction]

    def __len__(self) -> int:
        return len(self.settings) * len(self.seeds)

    def get_setting(self, run_index: int) -> Setting:
        return self.settings[run_index // len(self.seeds)]

    def get_seed(self, run_index: int) -> int:
        return self.seeds[run_index % len(self.seeds)]

    def create_job(self, run_index: int, objects: Mapping[int, Any]) -> Job:
        """`objects` has the form in which the job takes each of `self.objects`."""
        setting = self.get_setting(run_index)
        values = setting.values | {"seed": self.get_seed(run_index)}
        job_objects = {key: objects[id(reference)] for key, reference in setting.references.items()}
        if self.measures:
            job_objects[MEASURES_KEY] = objects[id(self.measures)]
        return Job(run_index, self.name, values, self._paths, self.fingerprint, job_objects)

    @cached_property
    def objects(self) -> dict[int, Any]:
        """The boards, slides, rules and measures, by `id`."""
        objects: list[Any] = [reference for setting in self.settings for reference in setting.references.values()]
        return {id(item): item for item in (*objects, self.measures) if item}

    @cached_property
    def pickled_objects(self) -> dict[int, bytes]:
        return {object_id: pickle_object(item) for object_id, item in self.objects.items()}

    @cached_property
    def row_values(self) -> list[dict[str, Any]]:
        """The typed value of each axis, for each setting."""
        values: dict[tuple[str, str], Any] = {}
        for setting in self.settings:
            for axis in self.axes:
                choice = axis.name, setting.labels[axis.name]
                if setting.scenario and choice not in values:
                    values[choice] = axis.get_row_value(choice[1], setting.scenario)
        return [{choice[0]: values[choice] for choice in setting.labels.items()} for setting in self.settings]

    @cached_property
    def rules(self) -> list[ObjectReference]:
        """The distinct learning rules that are Python functions."""
        references = [setting.references.get("training.rule") for setting in self.settings]
        return list({id(reference): reference for reference in references if reference}.values())

    @cached_property
    def identity(self) -> dict[str, Any]:
        """What determines the rows, independent of the locations of the input files.

        A function of the seed is identified by the boards that it returns, whose digests are in the journal.
        """
        return {
            "version": VERSION,
            "vary": [[axis.name, *axis.choices] for axis in self.axes],
            "seeds": self.seeds,
            "scenario": _hash_json([setting.values for setting in self.settings]),
            "inputs": [item.compute_digest() for item in self.inputs],
        }

    @cached_property
    def function_digests(self) -> dict[str, list[str]]:
        """The rest of the identity, which only an output directory needs. It is fixed before the first run."""
        functions = {"rules": [rule.value for rule in self.rules], "measures": list(self.measures.items())}
        return {key: list(map(compute_function_digest, items)) for key, items in functions.items() if items}

    @cached_property
    def fingerprint(self) -> str:
        return _hash_json(self.identity)

    @cached_property
    def _paths(self) -> tuple[str, ...]:
        return tuple(str(item.path) for item in self.inputs)


def make_plan(
    scenario: AnyPath,
    vary: Mapping[str, Any] | None,
    changes: Changes,
    seeds: int | None,
    measures: Measures | None = None,
) -> Plan:
    """Validate every run. `vary` and `seeds` override the scenario's [sweep] section."""
    path = locate_file("scenarios", scenario)
    document = read_toml(path)
    with prefix_errors(scenario):
        document = normalize_keys(document)
        changes = flatten_changes(changes)
        measure_functions = name_measures(measures)
        options = _pop_sweep_config(document, changes, seeds, measure_functions)
        if vary is None:
            # An axis of the file is dropped if `changes` sets all of its keys.
            axes = read_axes(options.vary, path.parent)
            axes = [axis for axis in axes if not axis.keys or axis.keys - changes.keys()]
        else:
            axes = read_axes(vary, Path())
        _check_axes(axes, changes)
        _check_measure_names(axes, measure_functions)
        seed_axis = next((axis for axis in axes if "seed" in axis.keys), None)
        if seed_axis:
            if seeds is not None or seed_axis.keys != {"seed"}:
                raise InputError("every setting runs on the same seeds; give --seeds N or --vary seed=..., on its own")
            axes.remove(seed_axis)
        _check_size(axes, len(seed_axis.choices) if seed_axis else options.seeds)
        input_indices: dict[Path, int] = {}
        settings = [
            _build_setting(document, path.parent, changes, axes, combination, input_indices)
            for combination in itertools.product(*(axis.choices for axis in axes))
        ]
        _check_each_choice_is_usable(settings)
        valid_values = [setting.values for setting in settings if not setting.error]
        has_unseen_faces = any(values["stimuli"].get("unseen_faces") for values in valid_values)
        if options.measure == "unseen_accuracy" and not has_unseen_faces:
            raise InputError("sweep.measure: no face is kept out of training; set stimuli.unseen_faces")
        seed_list = _list_seeds(valid_values[0], seed_axis, options.seeds)
        inputs = [InputFile.from_path(input_path) for input_path in input_indices]
        return Plan(path.stem, options, axes, settings, seed_list, inputs, measure_functions)


def _pop_sweep_config(
    document: dict[str, Any], changes: Changes, seeds: int | None, measure_names: Collection[str]
) -> SweepConfig:
    """Remove the [sweep] keys from `document` and `changes`, and validate them.

    They are validated separately, since the rest may be a valid scenario only with the varied keys added.
    """
    section = document.pop("sweep", {})
    if not isinstance(section, dict):
        raise InputError("sweep is a section, not a value; write [sweep] above its keys")
    overrides = {key.removeprefix("sweep."): changes.pop(key) for key in list(changes) if key.startswith("sweep.")}
    if seeds is not None:
        overrides["seeds"] = seeds
    with prefix_errors("sweep"):
        settings = normalize_keys(section) | overrides
        if isinstance(measure := settings.get("measure"), str) and measure in measure_names:
            del settings["measure"]
            return SweepConfig.from_mapping(settings).model_copy(update={"measure": measure})
        return SweepConfig.from_mapping(settings)


def _check_measure_names(axes: list[Axis], measure_names: Collection[str]) -> None:
    column_names = {"seed", *COLUMNS, *(axis.name for axis in axes)}
    for name in measure_names:
        if name in column_names:
            raise InputError(f"the results have a column {name!r} already; give the measure another name")


def _check_axes(axes: list[Axis], changes: Changes) -> None:
    """Check that each axis has its own column name, and that no key is changed twice."""
    changed_by = dict.fromkeys(changes, "--set")
    column_names = {*COLUMNS, *Summary.__annotations__}
    for axis in axes:
        if axis.name in column_names:
            raise InputError(f"the results have a column {axis.name!r} already; vary a key such as training.epochs")
        column_names.add(axis.name)
        for key in sorted(axis.keys):
            if key.partition(".")[0] == "sweep":
                raise InputError(f"{key} describes the sweep, and cannot vary in it; use --set")
            if key in changed_by:
                raise InputError(f"{key} is changed by both {changed_by[key]} and the varied {axis.name}; remove one")
            changed_by[key] = axis.name


def _check_size(axes: list[Axis], seed_count: int) -> None:
    setting_count = math.prod(len(axis.choices) for axis in axes)
    run_count = setting_count * seed_count
    if setting_count > MAX_SETTINGS or run_count > MAX_RUNS:
        raise InputError(
            f"a sweep must have at most {MAX_SETTINGS:,} settings and {MAX_RUNS:,} runs, "
            f"got {setting_count:,} settings and {run_count:,} runs; vary fewer values, or use fewer seeds"
        )


def _build_setting(
    document: dict[str, Any],
    directory: Path,
    changes: Changes,
    axes: list[Axis],
    combination: tuple[str, ...],
    input_indices: dict[Path, int],
) -> Setting:
    """Build the setting for a `combination` of one label per axis. Its input paths are added to `input_indices`."""
    labels = {axis.name: label for axis, label in zip(axes, combination, strict=True)}
    for axis in axes:
        changes = changes | axis.choices[labels[axis.name]]
    try:
        scenario = build_scenario(document, directory, changes)
        values = scenario.dump_explicit()
        if get_object("wiring.board", scenario.wiring.board) is None:
            with prefix_errors("wiring.board"):  # a shipped board is an input like any other
                values.setdefault("wiring", {})["board"] = str(locate_file("wiring", scenario.wiring.board).absolute())
    except InputError as error:
        return Setting(labels, {}, str(error))

    def register_input(text: str) -> str:
        path = as_path(text).absolute()
        if path.name == "..":
            path = Path(os.path.realpath(path))
        index = input_indices.setdefault(path, len(input_indices))
        return f"{index}/{path.name}"

    map_paths(values, register_input)
    return Setting(labels, values, scenario=scenario)


def _check_each_choice_is_usable(settings: list[Setting]) -> None:
    """Refuse a choice that is in no valid setting. One that conflicts with only some others gives failed runs."""
    usable_choices = {choice for setting in settings if not setting.error for choice in setting.labels.items()}
    for setting in settings:
        if setting.error and not (usable_choices and usable_choices >= setting.labels.items()):
            raise InputError(setting.error)


def _list_seeds(values: dict[str, Any], seed_axis: Axis | None, seed_count: int) -> list[int]:
    """List the distinct seeds of `seed_axis`, or else `seed_count` seeds from that of the scenario in `values`."""
    if seed_axis:
        seeds = (Scenario.from_mapping(values | choice).seed for choice in seed_axis.choices.values())
        return list(dict.fromkeys(seeds))
    first_seed = Scenario.from_mapping(values).seed
    return list(range(first_seed, first_seed + seed_count))


def _hash_json(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
