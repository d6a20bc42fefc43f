"""Quoting of command lines that users copy into a shell."""

import re
import shlex
import sys
from collections.abc import Sequence

_CMD_UNQUOTED = re.compile(r"[\w@+=:./\\-]*")


def join_command(arguments: Sequence[str]) -> str:
    """Join arguments into a command line: for cmd.exe on Windows, and for a POSIX shell elsewhere."""
    if sys.platform == "win32":
        # cmd.exe expands %NAME% even inside quotes, so each percent sign is escaped outside them.
        return " ".join("^%".join(map(_quote_for_cmd, argument.split("%"))) or '""' for argument in arguments)
    return shlex.join(arguments)


def _quote_for_cmd(text: str) -> str:
    """Quote for both cmd.exe and the C runtime's argument parser.

    `subprocess.list2cmdline` serves only the latter: it leaves & | < > ^ unquoted, and its \\" ends cmd.exe's quoting.
    """
    if _CMD_UNQUOTED.fullmatch(text):
        return text
    escaped = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text).replace('"', '""')
    return f'"{escaped}"'
