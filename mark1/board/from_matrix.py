"""Boards from matrices of signed cord counts."""

from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy import sparse

from mark1._utils.config import Config, Duration
from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.typing import Array
from mark1.board.board import Board
from mark1.board.defaults import compute_thresholds, infer_retina
from mark1.board.edge_values import parse_delay
from mark1.board.graph import to_graph
from mark1.board.limits import MAX_A_UNITS, MAX_DELAY, MAX_R_UNITS, MAX_SIDE, MAX_THRESHOLD
from mark1.board.node_names import is_node_name
from mark1.board.validation import check_weight_sum

if TYPE_CHECKING:
    import networkx as nx

_ORIENTATION = "the matrix has a row for each S-cell and a column for each A-unit, so it may need transposing"


class _Arguments(Config):
    rows: int | None = Field(ge=1, le=MAX_SIDE)
    columns: int | None = Field(ge=1, le=MAX_SIDE)
    delay_unit: Duration | None = Field(gt=0)


def board_from_matrix(
    matrix: ArrayLike,
    *,
    rows: int | None = None,
    columns: int | None = None,
    thresholds: ArrayLike | None = None,
    delays: ArrayLike | None = None,
    cross_coupling: ArrayLike | None = None,
    cross_delays: ArrayLike | None = None,
    back_coupling: ArrayLike | None = None,
    back_delays: ArrayLike | None = None,
    delay_unit: str | None = None,
) -> "nx.MultiDiGraph":
    """Build a board from a matrix in which entry [i, j] is the number of cords from S-cell i to A-unit j.

    As in networkx's adjacency matrices, a row is a source and a column is a target, so the A-units' inputs are
    `cells @ matrix`. Each matrix may be an array, nested lists, a pandas table or any `scipy.sparse` type.

    Parameters
    ----------
    matrix : array_like or sparse matrix of shape (cells, A)
        Whole numbers, negative for inhibitory cords. The S-cells are in row-major order.
    rows, columns : int, optional
        The size of the retina; by default, a square.
    thresholds : int or array_like of shape (A,), optional
        By default, each is the least whole number above a quarter of the unit's excitatory minus inhibitory cords.
    delays : str or matrix of shape (cells, A), optional
        One duration for all cords of `matrix`, such as "7ms", or one for each entry.
    cross_coupling : matrix of shape (A, A), optional
        Entry [i, j] is the signed number of cords from A-unit i to A-unit j.
    back_coupling : matrix of shape (R, A), optional
        Entry [i, j] is the signed number of cords from R-unit i to A-unit j.
    cross_delays, back_delays : str or matrix, optional
        The delays of those cords, in the form of `delays`.
    delay_unit : str, optional
        The duration that 1 stands for, such as "1ms". Delays that are numbers need it.

    Returns
    -------
    networkx.MultiDiGraph
        A board without A→R edges, so that a machine's preset assigns the potentiometers.

    Raises
    ------
    InputError
        If an entry is not a whole number, the shapes do not match, or there are more than 500,000 cords.

    Examples
    --------
    >>> import mark1
    >>> board = mark1.board_from_matrix([[2, 0], [0, -1]], rows=1, thresholds=[2, 0], delays="7ms")
    >>> list(board.edges(data="sign"))
    [('S0', 'A0', 1), ('S0', 'A0', 1), ('S1', 'A1', -1)]
    """
    for name, value, kinds in [
        ("matrix", matrix, "SA"),
        ("delays", delays, "SA"),
        ("cross_coupling", cross_coupling, "AA"),
        ("cross_delays", cross_delays, "AA"),
        ("back_coupling", back_coupling, "RA"),
        ("back_delays", back_delays, "RA"),
        ("thresholds", thresholds, "A"),
    ]:
        _check_labels(name, value, kinds)
    arguments = _Arguments.from_mapping({"rows": rows, "columns": columns, "delay_unit": delay_unit})
    with prefix_errors("matrix"):
        retinal = _parse_weights(matrix)
        cell_count, unit_count = retinal.shape
        rows, columns = infer_retina(cell_count, arguments.rows, arguments.columns, _ORIENTATION)
        if not 0 < unit_count <= MAX_A_UNITS:
            raise InputError(f"a board must have 1 to {MAX_A_UNITS:,} A-units (columns), got {unit_count:,}")
    cross = _parse_coupling(cross_coupling, "cross_coupling", unit_count, range(unit_count, unit_count + 1))
    back = _parse_coupling(back_coupling, "back_coupling", unit_count, range(1, MAX_R_UNITS + 1))
    blocks = {
        "delays": (retinal, delays, 0),
        "cross_delays": (cross, cross_delays, cell_count),
        "back_delays": (back, back_delays, cell_count + unit_count),
    }
    check_weight_sum(sum(abs(weights.data).sum() for weights, _, _ in blocks.values()))
    if delay_unit is not None and all(block_delays is None for _, block_delays, _ in blocks.values()):
        raise InputError("delay_unit applies only to delays, cross_delays and back_delays; give one, or omit it")
    tables = []
    for name, (weights, block_delays, first_source) in blocks.items():
        with prefix_errors(name):
            entry_delays = _select_delays(block_delays, weights, arguments.delay_unit)
        entries = np.column_stack([weights.col, weights.row + first_source, np.sign(weights.data), entry_delays])
        tables.append(np.repeat(entries.astype(np.int64), abs(weights.data).astype(int), axis=0))
    cords = np.concatenate(tables)
    targets, sources, signs, cord_delays = cords[np.lexsort((cords[:, 1], cords[:, 0]))].T
    board = Board(
        rows,
        columns,
        numbers=np.arange(unit_count),
        thresholds=np.zeros(unit_count, int),
        starts=np.searchsorted(targets, np.arange(unit_count + 1)),
        sources=sources,
        signs=signs,
        links=np.zeros((unit_count, back.shape[0]), bool),
        delays=cord_delays,
        states_r_units=back_coupling is not None,
    )
    with prefix_errors("thresholds"):
        values = compute_thresholds(board) if thresholds is None else _parse_thresholds(thresholds, unit_count)
    return to_graph(replace(board, thresholds=values))


def _check_labels(name: str, table: Any, kinds: str) -> None:
    """Reject a pandas table whose node names contradict their positions: `pivot` sorts S10 before S2."""
    for labels, kind in zip(getattr(table, "axes", ()), kinds, strict=False):
        for index, label in enumerate(labels):
            if is_node_name(label) and label != f"{kind}{index}":
                raise InputError(
                    f"{name}: {label} is at the position of {kind}{index}; reindex or transpose the table, "
                    "or pass table.to_numpy() to disregard its labels"
                )


def _parse_weights(matrix: Any) -> sparse.coo_array:
    """Return the nonzero entries, as floats, in which sums and magnitudes cannot overflow."""
    values = matrix if sparse.issparse(matrix) else _convert_to_numbers(matrix)
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise InputError(f"must be a 2-dimensional matrix of real numbers, got {values.dtype} of shape {values.shape}")
    # SciPy would convert the whole dense matrix, and find its entries more slowly than in a mask.
    if not sparse.issparse(values):
        indices = np.unravel_index(np.flatnonzero(values != 0), values.shape)
        values = sparse.coo_array((values[indices].astype(float), indices), shape=values.shape)
    weights = sparse.coo_array(values, dtype=float, copy=True)
    weights.sum_duplicates()
    weights.eliminate_zeros()
    is_invalid = ~np.isfinite(weights.data) | (weights.data != np.rint(weights.data))
    if is_invalid.any():
        index = is_invalid.argmax()
        raise InputError(
            f"entry [{weights.row[index]}, {weights.col[index]}] must be a whole number of cords (0 for none), "
            f"got {weights.data[index]}"
        )
    return weights


def _parse_coupling(matrix: Any, name: str, unit_count: int, row_counts: range) -> sparse.coo_array:
    if matrix is None:
        return sparse.coo_array((0, unit_count))
    with prefix_errors(name):
        weights = _parse_weights(matrix)
        if weights.shape[0] not in row_counts or weights.shape[1] != unit_count:
            row_count = row_counts[0] if len(row_counts) == 1 else f"{row_counts[0]} to {row_counts[-1]}"
            raise InputError(f"must have shape ({row_count}, {unit_count}), got {weights.shape}")
    return weights


def _select_delays(delays: Any, weights: sparse.coo_array, delay_unit: int | None) -> Array:
    """Return the microseconds of each entry of `weights`."""
    if delays is None:
        return np.zeros(weights.nnz)
    if not weights.shape[0]:
        raise InputError("needs its coupling matrix; give that, or omit the delays")
    values = sparse.csr_array(delays) if sparse.issparse(delays) else np.asarray(delays, object)
    if getattr(delays, "dtype", np.dtype(object)).kind == "m":  # as objects, nanoseconds would become bare numbers
        raise InputError('must be durations such as "7ms", or numbers with delay_unit, got timedelta64')
    if values.shape not in ((), weights.shape):
        raise InputError(f"must be one duration or a matrix of shape {weights.shape}, got shape {values.shape}")
    if not weights.nnz:
        return np.zeros(0)
    entries = values[weights.row, weights.col] if values.shape else np.full(weights.nnz, values)
    if delay_unit is None or any(isinstance(entry, str) for entry in entries):
        if any(isinstance(entry, Real) and entry != 0 for entry in entries):
            raise InputError('numbers have no unit; give delay_unit, such as "1ms", or only durations such as "7ms"')
        return np.array([parse_delay(entry) for entry in entries])
    microseconds = _convert_to_numbers(entries) * float(delay_unit)
    is_valid = (microseconds >= 0) & (microseconds <= MAX_DELAY)
    if not is_valid.all():
        raise InputError(f"a delay must be from 0 to 1h, got {entries[is_valid.argmin()]} × delay_unit")
    return np.rint(microseconds)


def _parse_thresholds(thresholds: Any, unit_count: int) -> Array:
    values = _convert_to_numbers(thresholds)
    if values.shape not in ((), (unit_count,)):
        raise InputError(f"must be one number, or one for each of {unit_count:,} A-units, got shape {values.shape}")
    values = np.broadcast_to(values, unit_count).astype(float)
    is_valid = (abs(values) <= MAX_THRESHOLD) & (values == np.rint(values))
    if not is_valid.all():
        raise InputError(f"must be whole numbers within ±{MAX_THRESHOLD:,}, got {values[is_valid.argmin()]}")
    return values.astype(np.int32)


def _convert_to_numbers(values: Any) -> Array:
    try:
        array = np.asarray(np.ma.filled(values, 0) if np.ma.isMaskedArray(values) else values)
        if array.dtype.kind in "biu":
            return array
        if array.dtype.kind in "fO":
            return array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    text = " ".join(repr(values).split())
    raise InputError(f"must be real numbers, none missing, in rows of equal length, got {text:.60}")
