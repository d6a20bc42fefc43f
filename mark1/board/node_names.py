"""Node names such as S0, A7 and R1: the kind of node, then its number."""

import re
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from mark1._utils.errors import InputError
from mark1._utils.typing import Array

NodeKind = Literal["S", "A", "R"]
NODE_KINDS: tuple[NodeKind, ...] = "S", "A", "R"
S_KIND, A_KIND, R_KIND = range(3)  # their indices
_STRICT_PATTERN = re.compile(r"([SAR])(0|[1-9][0-9]{0,8})")
_LIST_PATTERN = re.compile(r"(?:[SAR](?:0|[1-9][0-9]{0,8}+) )*+")
_KIND_INDICES = bytes.maketrans(b"SAR", bytes([S_KIND, A_KIND, R_KIND]))
_LENIENT_PATTERN = re.compile(r"([SAR])\s*([0-9]{1,9})", re.IGNORECASE | re.ASCII)


class NodeName(NamedTuple):
    kind: NodeKind
    number: int


def format_node_name(kind: NodeKind, number: int) -> str:
    return f"{kind}{number}"


def parse_node_name(name: object, *, lenient: bool = False) -> NodeName:
    """Split a name into its kind and number. `lenient` also accepts lower case, spaces and leading zeros ("a 01")."""
    match = _match_node_name(name, lenient)
    if not match:
        raise InputError(f"a node name must be S, A or R and a number, such as S0, A7 or R1, got {name!r:.60}")
    return NodeName(cast(NodeKind, match[1].upper()), int(match[2]))


def parse_node_names(names: Sequence[Any]) -> tuple[Array, Array]:
    """Return each name's index in `NODE_KINDS`, and its number."""
    text = " ".join([*names, ""]) if all(issubclass(kind, str) for kind in set(map(type, names))) else ""
    if text.count(" ") != len(names) or not _LIST_PATTERN.fullmatch(text):
        for name in names:
            parse_node_name(name)  # raises for the first invalid one
    content = text.encode()
    kinds = np.frombuffer(content.translate(_KIND_INDICES, b"0123456789 "), np.int8)
    return kinds, np.fromstring(content.translate(None, b"SAR"), np.int32, sep=" ")


def is_node_name(value: object, *, lenient: bool = False) -> bool:
    return _match_node_name(value, lenient) is not None


def _match_node_name(value: object, lenient: bool) -> re.Match[str] | None:
    pattern = _LENIENT_PATTERN if lenient else _STRICT_PATTERN
    return pattern.fullmatch(value) if isinstance(value, str) else None
