"""What a sweep varies: keys with their values, and named choices that change several keys together."""

import math
import os
import tomllib
from collections import Counter
from collections.abc import Iterable, KeysView, Mapping, ValuesView
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mark1._utils.durations import SECOND
from mark1._utils.errors import InputError, prefix_errors, suggest_name
from mark1.experiments.command_line import format_setting
from mark1.experiments.objects import OBJECT_KEYS, ObjectReference
from mark1.experiments.scenario import (
    TOML_VALUE_PREFIXES,
    Changes,
    Scenario,
    anchor_paths,
    flatten_changes,
    flatten_table,
)


@dataclass(frozen=True)
class Axis:
    name: str
    choices: dict[str, Changes]  # by label
    names: dict[str, Any] | None = None  # by label: the keys of the user's mapping, if the choices are named

    @property
    def keys(self) -> set[str]:
        return {key for changes in self.choices.values() for key in changes}

    def get_row_value(self, label: str, scenario: Scenario) -> Any:
        """Return a choice as its column has it: a number or a boolean where the key is one, and otherwise its label.

        `scenario` is any that has this choice. A duration is in seconds.
        """
        if self.names is not None:
            return self.names[label]
        *path, name = next(iter(self.choices[label])).split(".", 2)
        section: Any = scenario
        for part in path:
            section = section[int(part)] if isinstance(section, list) else getattr(section, part, None)
        value = getattr(section, name, None)
        if not isinstance(value, int | float):
            return label
        is_duration = isinstance(section.model_dump(include={name})[name], str)
        return value / SECOND if is_duration else value


def parse_vary(texts: Iterable[str]) -> dict[str, list[Any]]:
    """Split each KEY=V1,V2. Plain values stay strings, which their field parses."""
    vary: dict[str, list[Any]] = {}
    for text in texts:
        key, equals, values = (part.strip() for part in text.partition("="))
        if not (key and equals):
            raise InputError(f"--vary {text}: write KEY=V1,V2, as in --vary wiring.threshold=1,2,3")
        if key in vary:
            raise InputError(f"--vary {key} is given twice; put all its values in one")
        vary[key] = [value.strip() for value in values.split(",") if value.strip()]
        if values.startswith(TOML_VALUE_PREFIXES) and not os.path.lexists(vary[key][0]):
            try:
                items = tomllib.loads(f"values = [{values}]")["values"]
            except (tomllib.TOMLDecodeError, RecursionError):
                raise InputError(f'--vary {text}: write values as a,b,c, and lists as \'["a"],["b", "c"]\'') from None
            vary[key] = items[0] if len(items) == 1 and isinstance(items[0], list) else items
    return vary


def read_axes(vary: Mapping[str, Any], directory: Path) -> list[Axis]:
    """Read the axes of a `vary` table, whose paths are relative to `directory`."""
    axes = []
    for name, values in flatten_table(vary):
        with prefix_errors(name):
            names = None
            if isinstance(values, Mapping):
                choices = _read_named_choices(name, values)
                names = {str(key): _convert_name(key) for key in values}
            else:
                choices = _read_listed_choices(name, values)
            if not choices:
                raise InputError("there are no values; give some, as in 1,2,3")
            label, count = Counter(label for label, _ in choices).most_common(1)[0]
            if count > 1:
                raise InputError(f"{label} occurs {count} times; give each value once")
        axes.append(Axis(name, {label: _anchor_changes(changes, directory) for label, changes in choices}, names))
    return axes


def _read_listed_choices(name: str, values: Any) -> list[tuple[str, Changes]]:
    """Return a label and changes for each value. `name` is a key, or several joined by "+"."""
    if hasattr(values, "tolist"):  # an array, or a pandas Series or Index
        values = values.tolist()
    if not isinstance(values, list | tuple | range | KeysView | ValuesView):
        raise InputError(f"the values must be a list such as [1, 2, 3], got {values!r:.60}")
    choices = [_assign_value(name, value) for value in values]
    references = [next(iter(changes.values()), None) for changes in choices]
    name_counts = Counter(reference.name for reference in references if isinstance(reference, ObjectReference))
    labels = []
    for index, (value, reference) in enumerate(zip(values, references, strict=True)):
        if value is None and "training.rule" in choices[index]:
            labels.append("built-in")
        elif not isinstance(reference, ObjectReference):
            labels.append(format_setting(_convert_scalar(value)))
        elif reference.name and name_counts[reference.name] == 1:
            labels.append(reference.name)
        else:
            labels.append(f"{reference.name or name.rpartition('.')[2]} {index}")
    return list(zip(labels, choices, strict=True))


def _assign_value(name: str, value: Any) -> Changes:
    return flatten_changes(dict.fromkeys(name.split("+"), _convert_scalar(value)))


def _convert_scalar(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _convert_name(key: Any) -> Any:
    """Keep a finite number as it is, so that a mapping such as {0.01: sparse, 0.02: dense} gives a numeric column."""
    key = _convert_scalar(key)
    return key if isinstance(key, int) or (isinstance(key, float) and math.isfinite(key)) else str(key)


def _read_named_choices(name: str, choices: Mapping[str, Any]) -> list[tuple[str, Changes]]:
    """Return a label and changes for each entry: a value if `name` is a key, and otherwise a table of changes."""
    if "." in name:
        return [(str(label), _assign_value(name, value)) for label, value in choices.items()]
    for label, changes in choices.items():
        if not isinstance(changes, Mapping):
            if keys := [key for key in OBJECT_KEYS if key.endswith(f".{name}")]:
                raise InputError(f"did you mean {keys[0]!r}? Otherwise {label!r} needs a table of changes")
            raise InputError(
                f"if this is a section, {suggest_name(name, Scenario.model_fields)} Otherwise {label!r} is a named "
                "choice, and needs a table such as { wiring.threshold = 2 }"
            )
    return [(str(label), flatten_changes(changes)) for label, changes in choices.items()]


def _anchor_changes(changes: Changes, directory: Path) -> Changes:
    """Join `directory` to each relative path in `changes`."""
    anchored = {}
    for key, value in changes.items():
        section, _, name = key.partition(".")
        settings = {section: {name: value}}
        anchor_paths(settings, directory)
        anchored[key] = settings[section][name]
    return anchored
