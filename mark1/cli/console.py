"""The `mark1 console` command."""

from contextlib import suppress
from importlib.util import find_spec
from typing import Annotated

import typer

from mark1._utils.errors import InputError, format_list
from mark1.cli.options import ChangesOption, SeedOption, parse_changes

_REQUIRED_PACKAGES = ("starlette", "uvicorn", "websockets")


def serve_console(
    source: Annotated[
        str | None,
        typer.Argument(
            metavar="[SCENARIO or MACHINE]",
            help="A scenario, a machine.npz or a run directory. Default: an untrained machine for five letters.",
        ),
    ] = None,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="The TCP port; 0 selects a free one.")
    ] = 1960,
    changes: ChangesOption = None,
    seed: SeedOption = None,
) -> None:
    """Serve the machine's front panel to a browser."""
    if missing := [name for name in _REQUIRED_PACKAGES if not find_spec(name)]:
        from mark1._utils.extras import format_install_command

        raise InputError(f"the console needs {format_list(missing)}; install with: {format_install_command('console')}")
    from mark1.cli import printing
    from mark1.console.server import ConsoleApp, open_listener
    from mark1.console.session_source import load_session_source

    with open_listener(port) as listener:
        with printing.report_compilation():
            session_source = load_session_source(source, parse_changes(changes, seed))
            server = ConsoleApp(session_source).create_server()
        print(f"The console is at http://127.0.0.1:{listener.getsockname()[1]}/ (Ctrl-C stops it)", flush=True)
        with suppress(KeyboardInterrupt):
            server.run([listener])
