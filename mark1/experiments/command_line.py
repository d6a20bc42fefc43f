"""Formatting the command line that repeats a run."""

import json
from collections.abc import Mapping
from typing import Any

from mark1._utils.files import AnyPath
from mark1._utils.shell import join_command
from mark1.experiments.objects import ObjectReference
from mark1.experiments.scenario import TOML_VALUE_PREFIXES


def format_command(subcommand: str, source: AnyPath, changes: Mapping[str, Any]) -> str:
    arguments = ["mark1", subcommand, str(source)]
    for key, value in changes.items():
        arguments += ["--seed", str(value)] if key == "seed" else ["--set", f"{key}={format_setting(value)}"]
    if any(isinstance(value, ObjectReference) for value in changes.values()):
        return f"{join_command(arguments)}  # with Python objects, so repeat it with mark1.{subcommand}"
    return join_command(arguments)


def format_setting(value: Any, nested: bool = False) -> str:
    """Format a value for `--set KEY=VALUE`. A scalar is quoted if it is `nested` in a list or a table."""
    if isinstance(value, dict):
        entries = [
            f"{format_setting(str(key), nested=True)} = {format_setting(item, nested=True)}"
            for key, item in value.items()
        ]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(format_setting(item, nested=True) for item in value) + "]"
    text = str(value)
    return json.dumps(text, ensure_ascii=False) if nested or text.startswith(TOML_VALUE_PREFIXES) else text
