"""The command that installs an optional dependency group (an extra)."""

import sys
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from mark1._utils.shell import join_command

_DISTRIBUTION = "mark1-perceptron"


def format_install_command(extra: str) -> str:
    """Return a shell command that installs the requirements of `extra` for the running interpreter.

    It never names this distribution: that is not on PyPI, so the name could resolve to someone else's package.
    """
    python = join_command([sys.executable])
    # The environments that uv creates have no pip.
    installer = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    # Double quotes are the only ones that both cmd.exe and POSIX shells accept.
    return " ".join([installer, *(f'"{requirement}"' for requirement in _read_requirements(extra))])


def _read_requirements(extra: str) -> list[str]:
    try:
        lines = metadata.requires(_DISTRIBUTION) or []
    except metadata.PackageNotFoundError:  # run from a clone, without installation
        return [f"{Path(__file__).parents[2]}[{extra}]"]
    suffix = f'; extra == "{extra}"'
    return [line.removesuffix(suffix) for line in lines if line.endswith(suffix)]
