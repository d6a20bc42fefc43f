"""Finishing a sweep that another revision of mark1 began."""

import json
from pathlib import Path

import pytest

import mark1
from mark1.sweeps import plan
from mark1.sweeps.runs import BOARD_COLUMNS

VARY = {"wiring.a_units": [16, 32]}
CHANGES = {"training.epochs": 1, "stimuli.copies": 3, "stimuli.test_copies": 5}
JOURNAL = Path("out/journal.jsonl")


def run_sweep(**options):
    return mark1.sweep("shapes", VARY, CHANGES, seeds=3, workers=1, out="out", **options)


def write_partial_journal(changes, revision=("0.0.1+0",)):
    """Leave runs 0 to 4 of 6 as another revision's, with `changes` by run index. Return the correct rows."""
    expected = run_sweep().rows
    entries = [json.loads(line) for line in JOURNAL.read_text().splitlines()[:5]]
    lines = (json.dumps([index, row | changes.get(index, {}), *revision]) for index, row, _ in entries)
    JOURNAL.write_text("\n".join(lines) + "\n")
    Path("out/results.csv").unlink()
    return expected


def list_computed_runs():
    return [json.loads(line)[0] for line in JOURNAL.read_text().split("\n")[5:] if line]


def test_sweep_keeps_rows_of_other_revision_when_checks_agree():
    expected = write_partial_journal({})
    result = run_sweep()
    assert (result.rows, result.resumed) == (expected, 5)
    assert list_computed_runs() == [0, 3, 5]
    assert run_sweep().resumed == 6
    assert list_computed_runs() == [0, 3, 5]


@pytest.mark.parametrize(("change", "resumed"), [({"corrections": -1}, 3), ({"notes": "Old note."}, 5)])
def test_sweep_repeats_rows_of_other_revision_when_check_differs(change, resumed):
    expected = write_partial_journal({1: change, 3: change})
    original = JOURNAL.read_bytes()
    result = run_sweep()
    assert (result.rows, result.resumed, result.outdated) == (expected, resumed, 5 - resumed)
    assert JOURNAL.read_bytes().startswith(original)


def test_sweep_stopped_after_failed_check_still_repeats_rows():
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    expected = write_partial_journal({0: {"corrections": -1}, 2: {"corrections": -1}})
    with pytest.raises(KeyboardInterrupt):
        run_sweep(progress=raise_interrupt)
    assert run_sweep().rows == expected


def test_sweep_keeps_released_rows_with_empty_new_columns():
    new_columns = dict.fromkeys(["test_overlap", "test_qualifier", *BOARD_COLUMNS])
    expected = write_partial_journal(dict.fromkeys(range(5), new_columns), revision=())
    for index in (1, 2, 4):
        expected[index] |= new_columns
    result = run_sweep()
    assert (result.rows, result.resumed, result.outdated) == (expected, 5, 0)
    assert list_computed_runs() == [0, 3, 5]


def test_sweep_repeats_unmarked_row_whose_exact_may_differ():
    expected = write_partial_journal({2: {"exact": 0.99}}, revision=())
    assert run_sweep().rows == expected


def test_sweep_finds_its_directory_under_newer_version(cli, monkeypatch):
    command = "sweep", "bars", "--seeds", 2, "--workers", 1, "--json"
    first = cli(*command).json
    Path(first["folder"], "results.csv").unlink()
    monkeypatch.setattr(plan, "VERSION", "99")
    assert cli(*command).json == first | {"resumed": 2}
