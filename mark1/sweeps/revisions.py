"""Rows that another revision of mark1 recorded: which to recompute as a check, and whether the rest can be kept."""

import hashlib
import uuid
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from mark1.sweeps.plan import Plan
from mark1.sweeps.runs import BOARD_COLUMNS, COLUMNS, MEASURES_KEY, Row

UNMARKED_REVISION = ""  # the revision of journal lines that name none, as release 0.1.0 wrote them
_DESCRIPTIVE_COLUMNS = {"notes", "test_overlap", "test_qualifier", *BOARD_COLUMNS}


def get_revision(plan: Plan) -> str:
    """Identify the running code. The version alone is the same for all commits between two releases.

    A user's rule or measure may read what its digest does not cover, such as a file, so each call is a new revision.
    """
    revision = f"{plan.identity['version']}+{_hash_source()}"
    return f"{revision}+{uuid.uuid4().hex[:12]}" if plan.rules or plan.measures else revision


@cache
def _hash_source() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def select_checks(plan: Plan, rows: Mapping[int, Row]) -> set[int]:
    """Return the run indices to recompute before the other `rows` of a revision are kept: one for each setting."""
    first_index_by_setting: dict[int, int] = {}
    for index in sorted(rows):
        first_index_by_setting.setdefault(index // len(plan.seeds), index)
    # An `exact` above its accuracy has counted undecided slides, as 0.1.0 did.
    return set(first_index_by_setting.values()) | {
        index
        for index, row in rows.items()
        if any(row.get(f"{prefix}exact", 0) > row.get(f"{prefix}accuracy", 0) for prefix in ("", "unseen_"))
    }


def rows_agree(first: Row, second: Row, *, compare_descriptions: bool = True) -> bool:
    """Return whether two outcomes of one run give the same row of results.csv, or at least the same results."""
    keys = {*COLUMNS, *BOARD_COLUMNS, MEASURES_KEY} - (set() if compare_descriptions else _DESCRIPTIVE_COLUMNS)
    return all(first.get(key) == second.get(key) for key in keys)
