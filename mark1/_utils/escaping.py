"""Escaping of users' text, so that a terminal does not interpret it."""

_CONTROL_RANGES = (
    range(0x20),  # C0
    range(0x7F, 0xA0),  # DEL and C1
    range(0x2028, 0x202F),  # line and paragraph separators, bidirectional embeddings and overrides
    range(0x2066, 0x206A),  # bidirectional isolates
)
_CONTROL_ESCAPES = {code: ascii(chr(code))[1:-1] for codes in _CONTROL_RANGES for code in codes}


def escape_controls(text: str) -> str:
    """Replace each control character, including newlines, with its Python escape sequence."""
    return text.translate(_CONTROL_ESCAPES)
