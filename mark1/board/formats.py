"""The table of board file formats, and the functions that read and write any of them.

`mark1 --help` imports this module for its suffixes, so networkx, NumPy and each format's module load on first use.
"""

import gzip
import importlib
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from mark1._utils.errors import InputError, prefix_errors
from mark1._utils.files import AnyPath, check_size, locate_file, open_atomic
from mark1.board.limits import MAX_READ_EDGES

if TYPE_CHECKING:
    import networkx as nx

    from mark1.board.table import GraphTable
    from mark1.board.validation import ValidTable

_MAX_LOADED_BYTES = 128 << 20  # of a file that is parsed whole
_MAX_STREAMED_BYTES = 8 << 30
_MAX_COMPRESSION_RATIO = 100  # a board's is about 15
_GZIP_LEVEL = 4  # higher levels take several times as long, to save a few percent


class BoardFormat(NamedTuple):
    """A file format, implemented by two functions in `mark1.board`, each named as "module.function".

    The reader takes a `Path` and returns a `GraphTable`, which is then validated. The encoder takes a normalized
    `GraphTable`, and yields the file's text in chunks. Both may raise `InputError`.
    """

    name: str  # for error messages
    reader: str
    encoder: str
    max_bytes: int = _MAX_LOADED_BYTES  # uncompressed

    def read_table(self, path: Path) -> "GraphTable":
        module, function = self.reader.split(".")
        return getattr(importlib.import_module(f"mark1.board.{module}"), function)(path)

    def encode_table(self, table: "GraphTable") -> Iterator[bytes]:
        module, function = self.encoder.split(".")
        try:
            yield from map(str.encode, getattr(importlib.import_module(f"mark1.board.{module}"), function)(table))
        except InputError:
            raise
        except _list_format_errors() as error:
            raise InputError(f"{error}; attributes must be plain numbers, printable text or booleans") from None


_GRAPHML = BoardFormat("GraphML", "xml_readers.read_graphml", "xml_writers.encode_graphml", _MAX_STREAMED_BYTES)
# Keyed by lower-case suffix. `write_board` compresses a file whose name ends in .gz.
BOARD_FORMATS = {
    ".graphml": _GRAPHML,
    ".graphml.gz": _GRAPHML._replace(reader="xml_readers.read_gzipped_graphml"),
    ".gexf": BoardFormat("GEXF", "xml_readers.read_gexf", "xml_writers.encode_gexf", _MAX_STREAMED_BYTES),
    ".json": BoardFormat("node-link JSON", "node_link.read_node_link", "node_link.encode_node_link"),
    ".csv": BoardFormat("CSV", "cord_list.read_cord_list", "cord_list.encode_csv"),
    ".tsv": BoardFormat("TSV", "cord_list.read_cord_list", "cord_list.encode_tsv"),
}
# Suffixes that are read, but not written, as another format.
_READ_ALIASES = {".txt": ".tsv", ".tab": ".tsv", ".dat": ".tsv"}


def read_board(path: AnyPath) -> "nx.MultiDiGraph":
    """Read and validate a board file.

    Parameters
    ----------
    path : str or path-like
        The name of a shipped fitted board, or a file whose suffix selects the format, such as .graphml or .csv.
        `mark1 board convert --help` lists the suffixes; .txt, .tab and .dat files are also read, as cord lists.

    Returns
    -------
    networkx.MultiDiGraph
        The board, with any user-defined attributes.

    Raises
    ------
    InputError
        If the file is missing, too large, malformed or a recipe, or if the board is invalid.

    Examples
    --------
    >>> import mark1
    >>> mark1.write_board(mark1.random_board(rows=8, columns=12, a_units=10), "board.graphml")
    >>> mark1.read_board("board.graphml").graph
    {'rows': 8, 'columns': 12}
    """
    from mark1.board.graph import build_graph, check_edge_count

    table = read_table(path).table
    with prefix_errors(path):
        check_edge_count(len(table.sources), MAX_READ_EDGES)
    return build_graph(table)


def read_table(path: AnyPath) -> "ValidTable":
    """Read and validate a board file of any size, without building a graph."""
    from mark1.board.table import pause_garbage_collection
    from mark1.board.validation import validate_table
    from mark1.io.tables.text import check_not_spreadsheet

    file_path = locate_file("wiring", path)
    suffix = file_path.suffix.lower()
    with prefix_errors(path):
        if suffix == ".toml":
            raise InputError("this is a recipe, not a finished board; draw one from it with mark1.random_board")
        check_not_spreadsheet(file_path)
        board_format = BOARD_FORMATS[_READ_ALIASES[suffix]] if suffix in _READ_ALIASES else get_board_format(file_path)
        check_size(file_path, board_format.max_bytes)
        try:
            with pause_garbage_collection():
                return validate_table(board_format.read_table(file_path).sort_edges())
        except InputError:
            raise
        except _list_format_errors() as error:
            raise InputError(
                f"not valid {board_format.name} ({error}); the file must be complete, and each value must fit its type"
            ) from None


def write_board(graph: "nx.DiGraph", path: AnyPath) -> None:
    """Validate a board and write it to a file, with any user-defined attributes.

    Parameters
    ----------
    graph : networkx.MultiDiGraph
        The board.
    path : str or path-like
        The file, which is replaced atomically. Its suffix selects the format, such as .graphml or .csv;
        `mark1 board convert --help` lists the suffixes.

    Raises
    ------
    InputError
        If the board is invalid or too large, the suffix is unknown, the format would change an attribute, or the file
        cannot be written.

    Examples
    --------
    >>> from pathlib import Path
    >>> import mark1
    >>> mark1.write_board(mark1.random_board(), "board.csv")
    >>> Path("board.csv").read_text().splitlines()[:2]
    ['source,target,sign,threshold,attributes', 'rows,20,,,']
    """
    from mark1.board.table import tabulate_graph
    from mark1.board.validation import validate_table

    write_table(validate_table(tabulate_graph(graph)).table, path)


def write_table(table: "GraphTable", path: AnyPath) -> None:
    """Write a normalized table, unless `read_table` would reject the file for its size."""
    from mark1.board.table import pause_garbage_collection

    with prefix_errors(path):
        board_format = get_board_format(Path(path))
    is_compressed = Path(path).suffix.lower() == ".gz"
    max_bytes, byte_count = board_format.max_bytes, 0
    with open_atomic(path) as file, pause_garbage_collection():
        with gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) if is_compressed else nullcontext(file) as stream:
            for chunk in board_format.encode_table(table):
                byte_count += len(chunk)
                if byte_count <= max_bytes:
                    stream.write(chunk)
        if is_compressed:
            max_bytes = compute_unpacked_limit(file.tell())
        if byte_count > max_bytes:
            hint = "use fewer cords" if max_bytes == _MAX_STREAMED_BYTES else "write .graphml, or use fewer cords"
            raise InputError(
                f"a {board_format.name} board must be at most {max_bytes >> 20:,} MB, "
                f"got {byte_count / 2**20:,.1f} MB; {hint}"
            )


def compute_unpacked_limit(compressed_bytes: int) -> int:
    """Return the number of bytes to which a .gz file may decompress, so that a small file cannot fill the memory."""
    return min(max(_MAX_COMPRESSION_RATIO * compressed_bytes, _MAX_LOADED_BYTES), _MAX_STREAMED_BYTES)


def _list_format_errors() -> tuple[type[Exception], ...]:
    """Return what parsers and encoders raise for bad content. It imports networkx, so call it only on an error."""
    import networkx as nx

    return SyntaxError, nx.NetworkXError, LookupError, TypeError, ValueError, RuntimeError


def get_board_format(path: Path) -> BoardFormat:
    for suffix, board_format in BOARD_FORMATS.items():
        if path.name.lower().endswith(suffix):
            return board_format
    raise InputError(f"the suffix of a board file must be {format_board_suffixes()}, got {path.suffix!r}")


def format_board_suffixes() -> str:
    """List the suffixes of `BOARD_FORMATS` for a help text or an error message."""
    *others, last = BOARD_FORMATS
    return f"{', '.join(others)} or {last}"
