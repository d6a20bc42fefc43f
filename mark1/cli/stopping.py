"""How a command that saves its work ends on Ctrl-C, SIGTERM or SIGHUP."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import typer

from mark1.cli.terminal import print_line


@dataclass
class ExitNotice:
    message: str = ""  # printed on stderr if the block is interrupted


@contextmanager
def exit_on_signal(message: str = "") -> Iterator[ExitNotice]:
    """Raise KeyboardInterrupt in the block on any of the signals, then exit with status 128 + the signal's number."""
    from mark1._utils.interrupts import interrupt_on_termination

    notice = ExitNotice(message)
    with interrupt_on_termination() as handler:
        try:
            yield notice
        except (KeyboardInterrupt, OSError) as error:
            # After SIGHUP, the progress bar's last write to the terminal raises OSError.
            if isinstance(error, OSError) and handler.signal_number is None:
                raise
            try:
                if notice.message:
                    print_line(notice.message, stderr=True)
            except OSError:  # Python would exit with status 120 if it could not flush stderr
                os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            raise typer.Exit(handler.exit_status) from None
