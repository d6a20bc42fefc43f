"""The commands that install an extra."""

import shlex
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest

from mark1._utils import extras
from mark1._utils.extras import format_install_command

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
PYTHON = "/opt/my tools/python"


@pytest.fixture(autouse=True)
def _set_executable(monkeypatch):
    monkeypatch.setattr(sys, "executable", PYTHON)


@pytest.mark.parametrize("extra", ["console", "dask", "sklearn"])
@pytest.mark.parametrize(
    ("has_pip", "installer"),
    [(True, [PYTHON, "-m", "pip", "install"]), (False, ["uv", "pip", "install", "--python", PYTHON])],
)
def test_format_install_command_lists_requirements(monkeypatch, extra, has_pip, installer):
    monkeypatch.setattr(extras, "find_spec", lambda name: has_pip)
    command, requirements = format_install_command(extra), PROJECT["optional-dependencies"][extra]
    assert shlex.split(command) == [*installer, *requirements]
    assert all(f'"{requirement}"' in command for requirement in requirements)
    assert PROJECT["name"] not in command


def test_format_install_command_names_clone_when_not_installed(monkeypatch):
    def raise_not_found(name):
        raise metadata.PackageNotFoundError(name)

    monkeypatch.setattr(metadata, "requires", raise_not_found)
    assert format_install_command("dask").endswith(f' "{Path(extras.__file__).parents[2]}[dask]"')
