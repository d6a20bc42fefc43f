"""Scenario files: read, changed by `--set`, and validated."""

import copy
import os
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from mark1._utils.config import Config, Seed, normalize_key, normalize_keys
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, as_path, locate_file, read_toml
from mark1.board.recipes import Recipe
from mark1.experiments.events import Event, read_events
from mark1.experiments.given_slides import is_given_slides, load_given_slides
from mark1.experiments.objects import OBJECT_KEYS, OBJECT_SUPPORT, ObjectReference, wrap_object
from mark1.experiments.stimuli import StimuliConfig, list_replaced_keys
from mark1.experiments.sweep_config import SweepConfig
from mark1.io.scenario_paths import is_placeholder, map_paths
from mark1.machine.config import HardwareConfig, TimingConfig
from mark1.machine.imperfections import ImperfectionsConfig
from mark1.stimuli.distortion import DistortionConfig
from mark1.stimuli.slides import normalize_label
from mark1.training.config import TrainingConfig

Changes = dict[str, Any]  # by dotted key
# A value on the command line is parsed as TOML if it starts with one of these.
TOML_VALUE_PREFIXES = ("[", "{", '"', "'")
_KEYS_REPLACED_BY_RULE = {"mode", "system", "margin", "proportion"}


class WiringConfig(Recipe):
    """A board file, a Python object, or a recipe and changes to it."""

    board: Annotated[str, *OBJECT_SUPPORT] = "local"

    @model_validator(mode="after")
    def _check_recipe_keys(self) -> Self:
        if is_placeholder(self.board) and self.changes:
            raise InputError(f"{next(iter(self.changes))!r} changes a recipe, but the board is {self.board}; remove it")
        return self

    @property
    def changes(self) -> dict[str, Any]:
        return {key: value for key, value in self.dump_explicit().items() if key != "board"}


class ScenarioTrainingConfig(TrainingConfig):
    rule: Annotated[str, *OBJECT_SUPPORT] | None = None  # a user's function, as in `train`

    @property
    def is_rule_missing(self) -> bool:
        """Whether `rule` is only the placeholder that a file stores."""
        return self.rule is not None and not isinstance(self.rule, ObjectReference)

    @model_validator(mode="after")
    def _check_rule(self) -> Self:
        if self.rule is None:
            return self
        if not is_placeholder(self.rule):
            raise InputError(
                f"`rule` must be {OBJECT_KEYS['training.rule']}, got {self.rule!r:.60}; `mode` names a built-in rule"
            )
        if replaced_keys := sorted(_KEYS_REPLACED_BY_RULE & self.model_fields_set):
            raise InputError(f"`rule` replaces mode, system and margin, so {replaced_keys[0]!r} cannot apply")
        return self


class FittingConfig(DistortionConfig):
    """The settings of `board fit`. A distortion that is set here overrides that of [stimuli]."""

    steps: int = Field(48_000, ge=1, le=10**7)
    cords: int = Field(20, ge=1)  # the maximum per A-unit
    mirror: bool = True  # mirror users' pictures in the ways that preserve their classes
    distill: bool = True  # fit users' pictures to the class probabilities of a larger network


class Scenario(Config):
    seed: Seed = 1
    machine: HardwareConfig = Field(default_factory=HardwareConfig)
    wiring: WiringConfig = Field(default_factory=WiringConfig)
    stimuli: StimuliConfig
    timing: TimingConfig = Field(default_factory=TimingConfig)
    imperfections: ImperfectionsConfig = Field(default_factory=ImperfectionsConfig)
    training: ScenarioTrainingConfig = Field(default_factory=ScenarioTrainingConfig)
    events: Annotated[list[Event], BeforeValidator(read_events)] = Field(default_factory=list)
    sweep: SweepConfig = Field(default_factory=SweepConfig)
    fitting: FittingConfig = Field(default_factory=FittingConfig)


def load_scenario(name: AnyPath, changes: Mapping[str, Any] | None = None, seed: int | None = None) -> Scenario:
    """Read a shipped scenario or a file. Paths in `changes` are relative to the working directory."""
    path = locate_file("scenarios", name)
    settings = read_toml(path)
    changes = normalize_changes(changes, seed)
    with prefix_errors(name):
        return build_scenario(settings, path.parent, changes)


def normalize_changes(changes: Mapping[str, Any] | None, seed: int | None = None, rule: object = None) -> Changes:
    """Merge `seed` and `rule` into a copy of `changes`, with normalized dotted keys and references for objects."""
    if not isinstance(changes, Mapping | None):
        raise InputError(f'changes must be a mapping such as {{"training.epochs": 5}}, got {changes!r:.60}')
    normalized = flatten_changes(changes or {})
    if seed is not None:
        normalized["seed"] = seed
    if rule is not None:
        if "training.rule" in normalized:
            raise InputError("both `rule` and training.rule are given; remove one")
        normalized |= flatten_changes({"training.rule": rule})
    return normalized


def flatten_changes(changes: Mapping[str, Any]) -> Changes:
    """Convert nested sections to normalized dotted keys, and Python objects to references."""
    flattened = {normalize_dotted_key(key): value for key, value in flatten_table(changes)}
    return {key: wrap_object(key, value) for key, value in flattened.items()}


def flatten_table(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield dotted keys and their values. TOML parses wiring.threshold as a nested table."""
    for name, value in table.items():
        key = f"{prefix}{name}".strip()
        is_section = normalize_dotted_key(key) in Scenario.model_fields or key.rpartition(".")[2].isdigit()
        if is_section and isinstance(value, Mapping):
            yield from flatten_table(value, f"{key}.")
        else:
            yield key, value


def normalize_dotted_key(key: str) -> str:
    """Normalize the section and field names of a dotted key. Deeper parts are the user's labels, and are kept."""
    parts = str(key).split(".", 2)
    has_index = len(parts) > 1 and parts[1].isdigit()  # as in events.0.share
    depth = 3 if has_index else 2
    return ".".join([*map(normalize_key, parts[:depth]), *parts[depth:]])


def build_scenario(settings: Mapping[str, Any], directory: Path, changes: Changes) -> Scenario:
    """Validate the `settings` of a file in `directory`, after applying `changes`, whose keys are normalized."""
    settings = {
        key: normalize_keys(value) if isinstance(value, dict) else value
        for key, value in normalize_keys(copy.deepcopy(settings)).items()
    }
    settings.setdefault("stimuli", {})
    anchor_paths(settings, directory)
    _remove_replaced_settings(settings, changes)
    # wiring.board is applied first, since a new board discards the other keys of [wiring].
    for key in sorted(changes, key=lambda key: key != "wiring.board"):
        _apply_change(settings, key, changes[key])
    return Scenario.from_mapping(settings)


def _remove_replaced_settings(settings: dict[str, Any], changes: Changes) -> None:
    """Remove from a file's `settings` those that the slides or the rule in `changes` replace."""

    def remove_keys(section_name: str, keys: set[str]) -> None:
        if isinstance(section := settings.get(section_name), dict):
            settings[section_name] = {key: value for key, value in section.items() if key not in keys}

    for name in ("train", "test"):
        if is_given_slides(changes.get(f"stimuli.{name}")):
            replaced_keys = list_replaced_keys(name)
            if conflicts := sorted(key for key in replaced_keys if f"stimuli.{key}" in changes):
                raise InputError(f"stimuli.{conflicts[0]} does not apply when stimuli.{name} is Slides; remove it")
            remove_keys("stimuli", replaced_keys)
    if changes.get("training.rule") is not None:
        remove_keys("training", _KEYS_REPLACED_BY_RULE)
    training, slides = settings.get("training"), changes.get("stimuli.train", "")
    code = training.get("code") if isinstance(training, dict) else None
    if isinstance(code, dict) and is_given_slides(slides):
        classes = load_given_slides("stimuli.train", slides).classes
        if set(map(normalize_label, code)) != set(map(normalize_label, classes)):
            remove_keys("training", {"code"})


def parse_change(text: str) -> tuple[str, Any]:
    """Split KEY=VALUE. A plain value stays a string, which its field parses."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not (key and equals):
        raise InputError(f"--set {text}: write KEY=VALUE, as in --set training.epochs=5")
    if not value.startswith(TOML_VALUE_PREFIXES) or os.path.lexists(value):
        return key, value
    try:
        return key, tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        raise InputError(f"--set {text}: write a list as a,b,c, and a table as '{{A = \"01\"}}'") from None


def _apply_change(settings: dict[str, Any], key: str, value: Any) -> None:
    """Set the dotted `key` in the nested `settings`, in place."""
    *sections, name = key.split(".", 2)
    value = str(value) if isinstance(value, Path) else copy.deepcopy(value)
    if len(sections) == 2 and sections[0] == "events":
        _apply_event_change(settings, sections[1], name, value)
        return
    table = settings
    for section in sections:
        if not isinstance(table.get(section), dict):
            table[section] = {}
        table = table[section]
    if table is settings.get("wiring") and name == "board" and table.get("board") != value:
        table.clear()
    table[name] = value


def _apply_event_change(settings: dict[str, Any], index_text: str, name: str, value: Any) -> None:
    """Set a key of one event. The index after the last event appends a new one."""
    events = settings.setdefault("events", [])
    if not (isinstance(events, list) and index_text in map(str, range(len(events) + 1))):
        raise InputError(f"events.{index_text}.{name}: events are numbered from 0, and there is no event {index_text}")
    index = int(index_text)
    if index == len(events):
        events.append({})
    event = events[index] if isinstance(events[index], dict) else {}
    events[index] = normalize_keys(event) | {name: value}


def anchor_paths(settings: dict[str, Any], directory: Path) -> None:
    """Join `directory` to each relative path in `settings`, in place."""
    map_paths(settings, lambda path: str(directory / as_path(path)))
