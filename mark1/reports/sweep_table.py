"""The text of a sweep's table, for the terminal and the notebook."""

from collections import Counter

from mark1.plotting.sweeps import describe_mark, format_measure, format_measure_name
from mark1.sweeps.result import SweepResult

MAX_TABLE_ROWS = 40
_MAX_NOTES = 5
_MAX_ERRORS = 3


def list_notes(result: SweepResult) -> list[str]:
    """Return the most frequent notes of the runs, each with its number of runs."""
    counts = Counter(row["notes"] for row in result.rows if row["notes"])
    counts.update(f"Test slides: {outcome['qualifier']}." for outcome in result.outcomes if "qualifier" in outcome)
    notes = [f"{note} ({count:,} of {len(result.plan):,} runs)" for note, count in counts.most_common(_MAX_NOTES)]
    if len(counts) > _MAX_NOTES:
        notes.append(f"{len(counts) - _MAX_NOTES:,} less frequent notes are omitted; see results.csv.")
    if old_count := sum(row["status"] == "ok" and row["test_overlap"] is None for row in result.rows):
        notes.append(f"{old_count:,} of the runs are from mark1 0.1.0, and lack the overlap and board columns.")
    if result.outdated:
        notes.append(
            f"Another version of mark1 had other results for {result.outdated:,} of the runs, so they were repeated. "
            "Its rows remain in journal.jsonl."
        )
    return notes


def format_columns(result: SweepResult) -> dict[str, list[str]]:
    """Return the table's numeric columns by heading, each with a cell for every setting."""
    plan = result.plan
    measure = plan.options.measure
    columns = {
        format_measure_name(name): [format_measure(name, row["mean"], row["high"]) for row in result.summary_of(name)]
        for name in result.measures
    }
    columns["against\nthe first"] = [
        format_measure(measure, row["difference"], row["difference_high"], "+") for row in result.summary_of(measure)
    ]
    overlap_counts = result.count_runs("overlap")
    if any(overlap_counts):
        for name in ("accuracy", "exact"):
            columns[name] = [
                cell + ("*" if count else " ") for cell, count in zip(columns[name], overlap_counts, strict=True)
            ]
    if result.failed:
        columns["failed"] = [
            f"{count:,} of {len(plan.seeds):,}" if count else "" for count in result.count_runs("error")
        ]
    return columns


def list_footnotes(result: SweepResult) -> list[str]:
    """Return the lines under the table."""
    plan = result.plan
    lines = []
    if len(plan.settings) > MAX_TABLE_ROWS:
        lines.append(f"and {len(plan.settings) - MAX_TABLE_ROWS:,} more settings")
    if len(plan.seeds) > 1:
        measure_name = format_measure_name(plan.options.measure)
        lines.append(f"± is a 95% confidence interval. The difference pairs {measure_name} seed by seed.")
    if any(result.count_runs("overlap")):
        lines.append(f"{describe_mark(result, 'overlap')}.")
    if result.resumed:
        lines.append(f"{result.resumed:,} of the {len(plan):,} runs were finished already.")
    return lines


def list_errors(result: SweepResult) -> list[str]:
    """Return the most frequent errors of the failed runs, each with its number of runs."""
    counts = Counter(row["error"] for row in result.failed).most_common(_MAX_ERRORS)
    return [f"{count:,} of {len(result.plan):,} runs failed: {error}" for error, count in counts]
