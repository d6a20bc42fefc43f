"""Python objects as the values of a scenario's keys: boards, slides and learning rules."""

import copy
import hashlib
import inspect
import json
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter
from typing import Any, Self

import numpy as np
from pydantic import PlainSerializer, WrapValidator

from mark1._utils.config import Config
from mark1._utils.errors import InputError, prefix_errors
from mark1.board.board import Board
from mark1.board.graph import from_graph
from mark1.experiments.slide_files import get_slide_arrays
from mark1.io.scenario_paths import format_placeholder, is_placeholder
from mark1.stimuli.slides import Slides

# The keys that take an object, and what each of them takes.
OBJECT_KEYS = {
    "wiring.board": "a name, a path, a networkx graph or a function of the seed that returns a graph",
    "stimuli.train": "a path or mark1.Slides",
    "stimuli.test": "a path or mark1.Slides",
    "training.rule": "a Python function of relays, meters and expected lamps",
}
_DIGEST_LENGTH = 16  # hexadecimal digits


class ObjectReference(str):
    """A placeholder such as "<Python slides 3f9a0c…>" that carries its object. Files and commands get the text only.

    The text of slides and of a finished board has a digest of their contents. That of a function has only its name.
    """

    value: Any
    name: str  # for a label; empty if the object has none

    @classmethod
    def from_value(cls, value: Any, description: str, name: str = "") -> Self:
        reference = cls(format_placeholder(description))
        reference.value = value
        reference.name = name
        return reference

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _keep_reference(value: Any, validate: Callable[[Any], Any]) -> Any:
    return value if isinstance(value, ObjectReference) else validate(value)


# The metadata of a string field that also takes an `ObjectReference`.
OBJECT_SUPPORT = WrapValidator(_keep_reference), PlainSerializer(str)


def wrap_object(key: str, value: Any) -> Any:
    """Return the `value` of a normalized dotted `key`, or a reference to a snapshot of it if it is an object."""
    if key not in OBJECT_KEYS or isinstance(value, str | os.PathLike | int | float | None):
        return value
    with prefix_errors(key):
        if key.startswith("stimuli."):
            if isinstance(value, Slides):
                return _wrap_slides(value)
        elif callable(value):
            return _wrap_function(key, value)
        elif key == "wiring.board" and (_is_graph(value) or isinstance(value, Board)):
            return _wrap_graph(value)
        raise InputError(f"must be {OBJECT_KEYS[key]}, got {type(value).__name__}")


def list_references(config: Config) -> dict[str, ObjectReference]:
    """Return the objects in a scenario, by dotted key."""
    values = {key: attrgetter(key)(config) for key in OBJECT_KEYS}
    return {key: value for key, value in values.items() if isinstance(value, ObjectReference)}


def get_object(key: str, text: str | None) -> Any:
    """Return the object that is the value of `key`, or None if the value is a name, a path or None."""
    if isinstance(text, ObjectReference):
        return text.value
    if is_placeholder(str(text)):
        if key == "training.rule":
            hint = (
                'files store no functions, so pass it to mark1.resume(PATH, {"training.rule": rule}), '
                "and replay the result of that or of mark1.run"
            )
        else:
            hint = (
                f"only result.save() stores it, so use its directory, or set {key} to the file there or to the object"
            )
        raise InputError(f"{key} was a Python object, {text}; {hint}")
    return None


def draw_board(source: Any, seed: int, rows: int | None, columns: int | None) -> Board:
    """Return the board for a run's `seed`, where `source` is a board, a graph, or a function that returns either."""
    graph = source
    if callable(source):
        arguments, keywords = _get_seed_arguments(source, seed)
        try:
            graph = source(*arguments, **keywords)
        except Exception as error:
            error.add_note(f"in the function of wiring.board, for seed {seed}")
            raise
    if isinstance(graph, Board):
        return graph
    if not _is_graph(graph):
        raise InputError(f"the function must return a networkx graph, got {type(graph).__name__} for seed {seed}")
    with suppress(InputError):
        return from_graph(graph)
    from mark1.board.from_networkx import complete_graph

    rows, columns = graph.graph.get("rows", rows), graph.graph.get("columns", columns)
    return complete_graph(graph, seed, rows, columns).board


def _get_seed_arguments(function: Callable[..., Any], seed: int) -> tuple[tuple[int, ...], dict[str, int]]:
    """Return the arguments and keywords of a call. A keyword is preferred, so that a partial of a generator works."""
    with suppress(ValueError):  # it has no signature
        parameter = inspect.signature(function).parameters.get("seed")
        if parameter and parameter.kind != parameter.POSITIONAL_ONLY:
            return (), {"seed": seed}
    return (seed,), {}


def wrap_board(board: Board, name: str = "") -> ObjectReference:
    return ObjectReference.from_value(board, f"board {compute_board_digest(board)}", name)


def compute_board_digest(board: Board) -> str:
    return _compute_digest({field.name: getattr(board, field.name) for field in fields(board)})


def _wrap_function(key: str, function: Callable[..., Any]) -> ObjectReference:
    arguments, keywords = ((0, 0, 0), {}) if key == "training.rule" else _get_seed_arguments(function, 0)
    try:
        with suppress(ValueError):  # it has no signature
            inspect.signature(function).bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"must be {OBJECT_KEYS[key]}, got a function with other parameters ({error})") from None
    name = getattr(function, "__name__", "")
    name = name if name.isidentifier() else ""  # not "<lambda>"
    return ObjectReference.from_value(function, f"function {name}".strip(), name)


def _wrap_graph(graph: Any) -> ObjectReference:
    if isinstance(graph, Board):
        return wrap_board(graph)
    name = str(graph.name)
    with suppress(InputError):
        return wrap_board(from_graph(graph), name)
    # It is not a board yet. Its signs and thresholds are drawn from each run's seed.
    return ObjectReference.from_value(graph.copy(), "graph", name)


def _wrap_slides(slides: Slides) -> ObjectReference:
    if not len(slides):
        raise InputError("must have at least one slide, got an empty set")
    snapshot = copy.copy(slides)
    return ObjectReference.from_value(snapshot, f"slides {_compute_digest(get_slide_arrays(snapshot))}")


def _is_graph(value: object) -> bool:
    import networkx as nx

    return isinstance(value, nx.Graph)


def _compute_digest(values: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for name, value in values.items():
        if isinstance(value, np.ndarray):
            digest.update(f"{name} {value.shape}".encode())
            digest.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)
        else:
            digest.update(json.dumps([name, value], sort_keys=True).encode())
    return digest.hexdigest()[:_DIGEST_LENGTH]
