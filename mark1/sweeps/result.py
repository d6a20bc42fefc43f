"""The result of a sweep: a row for each run, and a summary for each setting."""

import csv
import io
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from mark1._utils.display import render_in_notebook
from mark1._utils.errors import InputError
from mark1._utils.files import open_atomic
from mark1.io.tables.cells import escape_formula
from mark1.sweeps.plan import Plan
from mark1.sweeps.runs import BOARD_COLUMNS, COLUMNS, MEASURES_KEY, Row
from mark1.sweeps.statistics import summarize_measure


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    """The outcome of `sweep`.

    Attributes
    ----------
    rows : list of dict
        The rows of results.csv, one for each run, as `pandas.DataFrame` takes them. A varied number or boolean has its
        type, a duration is in seconds, and an empty cell is None.
    summary : list of dict
        The rows of summary.csv, one for each setting and measure.
    failed : list of dict
        The rows of the runs that failed, each with its "error".
    resumed : int
        The number of runs that an earlier call had finished.
    outdated : int
        The number of runs that were repeated, because another version of mark1, or of a file that a rule or a measure
        reads, had given different results.
    output_directory : pathlib.Path or None
        The `out` of `sweep`.

    Examples
    --------
    >>> import mark1
    >>> result = mark1.sweep("bars", {"wiring.a_units": [20, 40]}, seeds=2, workers=1)
    >>> [(row["wiring.a_units"], row["seed"]) for row in result.rows]
    [(20, 1), (20, 2), (40, 1), (40, 2)]
    """

    plan: Plan
    outcomes: list[Row]  # by run index, as the workers returned them
    resumed: int
    outdated: int
    output_directory: Path | None

    def __repr__(self) -> str:
        return f"<Sweep of {self.plan.name}: {len(self.rows):,} runs, {len(self.failed):,} failed>"

    def _repr_html_(self) -> str:
        return render_in_notebook("render_sweep_html", self)

    @cached_property
    def rows(self) -> list[Row]:
        """The rows of results.csv, with None for an empty cell."""
        plan = self.plan
        user_columns = {*plan.measures, *(axis.name for axis in plan.axes)}
        columns = [*COLUMNS, *(column for column in BOARD_COLUMNS if column not in user_columns)]
        return [
            {
                **plan.row_values[index // len(plan.seeds)],
                "seed": plan.get_seed(index),
                **{column: outcome.get(column) for column in columns},
                **{name: outcome.get(MEASURES_KEY, {}).get(name) for name in plan.measures},
            }
            for index, outcome in enumerate(self.outcomes)
        ]

    def label_rows(self, rows: list[Row]) -> list[Row]:
        """Return `rows` or `summary` with the varied values as they were written, such as "250ms", for the files."""
        rows_per_setting = len(rows) // len(self.plan.settings)
        return [row | self.plan.settings[index // rows_per_setting].labels for index, row in enumerate(rows)]

    def count_runs(self, key: str) -> list[int]:
        """Count, for each setting, the runs whose outcome has `key`: "error" or "overlap"."""
        return [sum(key in outcome for outcome in group) for group in self._group_by_setting(self.outcomes)]

    @property
    def failed(self) -> list[Row]:
        return [row for row in self.rows if row["status"] != "ok"]

    @property
    def measures(self) -> list[str]:
        """The columns that `summary` covers."""
        names = dict.fromkeys(["accuracy", "exact", self.plan.options.measure, *self.plan.measures])
        return [name for name in names if not any(isinstance(row[name], str) for row in self.rows)]

    @cached_property
    def summary(self) -> list[Row]:
        """The rows of summary.csv: one for each setting and measure."""
        by_setting = zip(*map(self.summary_of, self.measures), strict=True)
        return [row for rows in by_setting for row in rows]

    def summary_of(self, measure: str) -> list[Row]:
        """Summarize one column over the seeds, and compare each setting with the first, seed by seed.

        Parameters
        ----------
        measure : str
            Any numeric column of `rows`, such as "accuracy" or "corrections".

        Returns
        -------
        list of dict
            A row for each setting, with the columns of summary.csv: the varied values; "mean", with its 95% confidence
            interval from "low" to "high"; and the paired "difference", with its own. A statistic that has too few runs
            is None.

        Raises
        ------
        KeyError
            If `measure` is not a column.
        InputError
            If the column has text.

        Examples
        --------
        >>> import mark1
        >>> result = mark1.sweep("bars", {"training.epochs": [1, 2]}, seeds=2, workers=1)
        >>> [(row["mean"], row["difference"]) for row in result.summary_of("presentations")]
        [(40.0, None), (80.0, 40.0)]
        """
        if any(isinstance(row[measure], str) for row in self.rows):
            raise InputError(f"measure must be a numeric column, got {measure!r}, which has text")
        values = [
            {row["seed"]: row[measure] for row in group if row[measure] is not None}
            for group in self._group_by_setting(self.rows)
        ]
        return [
            {**row_values, **summarize_measure(measure, values[index], values[0] if index else None)}
            for index, row_values in enumerate(self.plan.row_values)
        ]

    def _group_by_setting(self, rows: list[Row]) -> list[list[Row]]:
        seed_count = len(self.plan.seeds)
        return [rows[start : start + seed_count] for start in range(0, len(rows), seed_count)]


def write_csv(path: Path, rows: list[Row]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(escape_formula, rows[0]))
    for row in rows:
        writer.writerow(escape_formula(cell) if isinstance(cell, str) else cell for cell in row.values())
    with open_atomic(path) as file:
        file.write(text.getvalue().encode(errors="backslashreplace"))  # a file's name need not be UTF-8
