"""mark1 reproduce, its report, and the manual's table of its results."""

import html
from pathlib import Path

import pytest

from mark1 import Machine
from mark1.reproductions import letters

MANUAL = Path(__file__).parents[1] / "docs" / "reproductions.md"
DISAGREEING_ROWS = {
    "Limit with 100 A-units",
    "Eight moved letters, cords from anywhere",
    "Eight moved letters, local windows",
    "Sure gain from decay",
    "Two typefaces, 40 epochs, share perfect",
    "Two typefaces, 1,000 epochs, share perfect",
    "20% noise, accuracy of the worse of a pair",
}


def read_manual_table():
    """Return the measured value and the verdict of each row of the manual's results, by title."""
    table = {}
    for line in MANUAL.read_text("utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 5:
            _, title, _, measured, verdict = cells
            table[title] = (measured, verdict)
    return table


def test_reproduce_matches_manual(cli):
    rows = cli("reproduce", "--json").json
    assert {row["experiment"] for row in rows} == set(range(1, 12))
    assert {row["name"] for row in rows if not row["holds"]} == DISAGREEING_ROWS
    assert {row["name"] for row in rows if row["why"]} == DISAGREEING_ROWS
    table = read_manual_table()
    for row in rows:
        title = f"{row['name']} (theory)" if row["theory"] else row["name"]
        measured, verdict = table[title]
        assert float(measured) == pytest.approx(row["measured"], abs=1e-4)
        assert ("holds" in verdict) == row["holds"]
    page = Path("runs/reproduce-1/report.html").read_text("utf-8")
    assert page.count('src="data:image/png') == 16
    assert page.count("DISAGREES") == len(DISAGREEING_ROWS)
    for explanation in {row["why"] for row in rows if row["why"]}:
        assert html.unescape(page).count(explanation) == 1


def test_reproduce_table_marks_theory_and_disagreement(cli):
    result = cli("reproduce", 2, "--no-report")
    (line,) = (line for line in result.out.splitlines() if "DISAGREES" in line)
    assert " ".join(line.split()) == "Limit with 100 A-units (theory) 0.887 ± 0.001 0.892 DISAGREES"
    assert "2. The paper's formula and constants" in result.out
    assert "3 of 4 rows hold" in result.out
    assert result.code == 0
    assert not Path("runs").exists()


def test_reproduce_detects_ignored_relay_faults(cli, monkeypatch):
    monkeypatch.setattr(letters, "Machine", lambda board, open_relays, **settings: Machine(board, **settings))
    assert [row["holds"] for row in cli("reproduce", 6, "--json", "--no-report").json] == [False, False, True]


def test_reproduce_does_not_overwrite_report(cli):
    assert cli("reproduce", 6, "--out", "a/b").code == 0
    assert "Removing A-units" in Path("a/b/report.html").read_text()
    cli("reproduce", 6, "--out", "a/b").assert_rejected("report.html", "new directory")


def test_reproduce_rejects_invalid_arguments(cli):
    cli("reproduce", 1, 12).assert_rejected("no experiment 12", "1 to 11")
    cli("reproduce", "--no-report", "--out", "a").assert_rejected("remove one")
    assert not list(Path().iterdir())
