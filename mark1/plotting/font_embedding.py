"""Real text in saved figures, whatever the user's rcParams.

By default, matplotlib writes Type 3 fonts, which publishers refuse, and outlines in place of text in SVG.
"""

import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from typing import Any

from matplotlib import rc_context, rcParams
from matplotlib.figure import Figure

_REAL_TEXT_SETTINGS: dict[Any, Any] = {"pdf.fonttype": 42, "ps.fonttype": 42, "svg.fonttype": "none"}
_PDF_FILE_ATTRIBUTES = ("_fontNames", "fontObject", "writeFonts", "writeObject")  # not in matplotlib's stable API


def enable_real_text(figure: Figure) -> None:
    """Wrap `savefig`: matplotlib has no font type for one figure, and a user's figure cannot be subclassed."""
    vars(figure).setdefault("savefig", partial(_save_with_real_text, figure))


def _save_with_real_text(figure: Figure, fname: Any, **options: Any) -> None:
    with _select_font_context(fname):
        type(figure).savefig(figure, fname, **options)


def _select_font_context(target: Any) -> AbstractContextManager[None]:
    """Return the context in which to save a figure to `target`: a path, a file or a `PdfPages`."""
    if not hasattr(target, "infodict"):  # identifies `PdfPages` without importing the PDF back end
        return rc_context(_REAL_TEXT_SETTINGS)
    pdf_file = target._ensure_file() if hasattr(target, "_ensure_file") else None
    if all(hasattr(pdf_file, name) for name in _PDF_FILE_ATTRIBUTES):
        return _use_truetype_fonts(pdf_file)
    # `PdfPages` embeds fonts when it closes, so a font type for this page alone would corrupt its text.
    if rcParams["pdf.fonttype"] != 42:
        message = 'PdfPages writes Type 3 fonts with this version of matplotlib; set rcParams["pdf.fonttype"] = 42'
        warnings.warn(message, stacklevel=3)
    return nullcontext()


@contextmanager
def _use_truetype_fonts(pdf_file: Any) -> Iterator[None]:
    """Switch the `PdfFile` of a `PdfPages` to a second table of fonts, which it embeds as TrueType when it closes.

    The font type sets the encoding of a page's text, so the user's other pages must keep their own fonts.
    """
    pdf_file.writeFonts = partial(_write_both_font_tables, pdf_file)
    default_names = pdf_file._fontNames
    pdf_file._fontNames = vars(pdf_file).setdefault("truetype_font_names", {})
    try:
        with rc_context(_REAL_TEXT_SETTINGS):
            yield
    finally:
        pdf_file._fontNames = default_names


def _write_both_font_tables(pdf_file: Any) -> None:
    """Embed the fonts of each table, and merge their references into the one dictionary that all pages share."""
    fonts = {}
    write_fonts, write_object = type(pdf_file).writeFonts, pdf_file.writeObject

    def defer_font_dictionary(reference: Any, contents: Any) -> None:
        if reference is pdf_file.fontObject:
            fonts.update(contents)
        else:
            write_object(reference, contents)

    pdf_file.writeObject = defer_font_dictionary
    write_fonts(pdf_file)
    with _use_truetype_fonts(pdf_file):
        write_fonts(pdf_file)
    write_object(pdf_file.fontObject, fonts)
