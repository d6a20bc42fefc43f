"""The command line: argument parsing and printing only. Commands import what they need when they run."""

import atexit
import gc
import sys
from contextlib import suppress

from mark1._utils.errors import InputError
from mark1.cli.app import app
from mark1.cli.terminal import configure_streams, print_input_warnings, print_line

_GC_THRESHOLD = 50_000  # allocations between collections


def main() -> None:
    # Searching the imported libraries for cycles, while they load and again at exit, is a tenth of a short command.
    gc.set_threshold(_GC_THRESHOLD)
    atexit.register(gc.freeze)
    configure_streams()
    try:
        with print_input_warnings():
            app(prog_name="mark1")
    except InputError as error:
        with suppress(OSError):
            sys.stdout.flush()  # in a shared log, the scores precede the error
        print_line(f"mark1: {error}", stderr=True)
        sys.exit(2)
