"""Text output of all commands: control characters are escaped, and symbols fit the stream's encoding."""

import codecs
import io
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO

from mark1._utils.errors import InputWarning
from mark1._utils.escaping import escape_controls

if TYPE_CHECKING:
    from rich.text import Text

_ASCII_SYMBOLS = str.maketrans(
    {"−": "-", "–": "-", "×": "x", "±": "+/-", "≤": "<=", "≥": ">=", "→": "->", "←": "<-", "…": "...", "θ": "theta"}
)
_ERROR_HANDLER = "mark1-ascii"


def configure_streams() -> None:
    """Make stdout and stderr accept characters outside their encoding, whichever library writes them."""
    codecs.register_error(_ERROR_HANDLER, _replace_unencodable)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=_ERROR_HANDLER)


def _replace_unencodable(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(_ASCII_SYMBOLS)
    return text.encode("ascii", "backslashreplace").decode(), error.end


def _format_for_stream(text: str, stream: TextIO) -> str:
    # The error handler is not enough: cp1252 encodes × and ±, and tables need each cell's final width.
    is_unicode = (stream.encoding or "utf").lower().startswith("utf")
    return escape_controls(text if is_unicode else text.translate(_ASCII_SYMBOLS))


def print_line(text: str = "", *, stderr: bool = False, end: str = "\n") -> None:
    """Print `text` as one line. Newlines in it are escaped like any other control character."""
    stream = sys.stderr if stderr else sys.stdout
    print(_format_for_stream(text, stream), end=end, file=stream, flush=stderr)


def print_notes(notes: Iterable[str], *, stderr: bool = False) -> None:
    for note in notes:
        print_line(f"Note: {note}", stderr=stderr)


def format_qualifier(qualifier: str, separator: str = " ") -> str:
    """Return a score's qualifier as a suffix for its count of test examples."""
    return f",{separator}{qualifier}" if qualifier else ""


def make_text(value: object, style: str = "") -> "Text":
    """Return `value` as one line of Rich text for stdout, escaped as by `print_line`."""
    from rich.text import Text

    return Text(_format_for_stream(str(value), sys.stdout), style)


@contextmanager
def print_input_warnings() -> Iterator[None]:
    """Print each distinct `InputWarning` raised in the block once, as a note on stderr."""
    printed: set[str] = set()
    show_default = warnings.showwarning

    def show_warning(message: Warning | str, category: type[Warning], *location: Any, **options: Any) -> None:
        if not issubclass(category, InputWarning):
            show_default(escape_controls(str(message)), category, *location, **options)
        elif str(message) not in printed:
            printed.add(str(message))
            print_notes([str(message)], stderr=True)

    with warnings.catch_warnings(action="always", category=InputWarning):
        warnings.showwarning = show_warning
        yield
