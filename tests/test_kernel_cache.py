"""The disk cache of compiled kernels. Each import of the sample package stands for a new process."""

import importlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import platformdirs
import pytest

from mark1._numba import kernel_cache
from mark1._numba.jit import notify_on_compile

SOURCES = {
    "__init__": "",
    "constants": """
from typing import NamedTuple
import numpy as np
OFFSET = 1000
FACTOR = 1
TABLE = np.array([0, 0])
UNUSED = 0
class Pair(NamedTuple):
    left: int
    right: int
""",
    "helpers": """
from mark1._numba.jit import inline
from sample import constants
@inline
def multiply(value):
    return value * constants.FACTOR
""",
    "rule": """
from sample.constants import OFFSET, TABLE
from sample.helpers import multiply
def combine(pair):
    return multiply(pair.left) - pair.right + OFFSET + TABLE[1]
""",
    "main": """
from mark1._numba.jit import kernel
from sample.constants import Pair
from sample.rule import combine
compiled = kernel(combine)
def run():
    return compiled(Pair(left=7, right=2))
""",
}
EXPECTED = 1005


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    Path("sample").mkdir()
    for name, source in SOURCES.items():
        Path(f"sample/{name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    # numba reloads its configuration when it compiles, if the environment has changed.
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    numba.config.reload_config()
    yield tmp_path / "cache"
    monkeypatch.undo()
    numba.config.reload_config()


def run_sample():
    """Return the result of the sample kernel, and whether it was compiled."""
    for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
        del sys.modules[name]
    compilations = []
    with notify_on_compile(lambda: compilations.append(True)):
        return importlib.import_module("sample.main").run(), bool(compilations)


def edit_source(module, old, new):
    path = Path(f"sample/{module}.py")
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def flip_bit(content):
    """Change one bit inside the pickled machine code, so that the file still unpickles."""
    index = len(content) // 4
    return content[:index] + bytes([content[index] ^ 1]) + content[index + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda content: b"", id="empty"),
        pytest.param(lambda content: content[: len(content) // 2], id="truncated"),
        pytest.param(lambda content: bytes(len(content)), id="zeroed"),
        pytest.param(flip_bit, id="bit_flip"),
    ],
)
def test_kernel_cache_replaces_damaged_file(cache_directory, damage):
    assert run_sample() == (EXPECTED, True)
    (file,) = cache_directory.rglob("*.nbc")
    file.write_bytes(damage(file.read_bytes()))
    assert run_sample() == (EXPECTED, True)
    assert run_sample() == (EXPECTED, False)


@pytest.mark.parametrize(
    ("module", "old", "new", "expected"),
    [
        pytest.param("constants", "OFFSET = 1000", "OFFSET = 2000", 2005, id="imported_constant"),
        pytest.param("constants", "FACTOR = 1", "FACTOR = 3", 1019, id="module_attribute"),
        pytest.param("constants", "[0, 0]", "[0, 4]", 1009, id="array"),
        pytest.param("constants", "left: int\n    right: int", "right: int\n    left: int", 1005, id="field_order"),
        pytest.param("helpers", "value *", "value +", 1006, id="callee"),
        pytest.param("rule", "TABLE[1]", "TABLE[0] + 1", 1006, id="undecorated_function"),
    ],
)
def test_kernel_cache_misses_after_dependency_changes(cache_directory, module, old, new, expected):
    assert run_sample() == (EXPECTED, True)
    edit_source(module, old, new)
    assert run_sample() == (expected, True)


@pytest.mark.parametrize("file_name", ["compat.py", "jit.py", "pipeline.py", "simd.py", "kernel_cache.py"])
def test_kernel_cache_key_covers_compiler_source(tmp_path, monkeypatch, file_name):
    directory = shutil.copytree(
        kernel_cache._BASE_DIRECTORY, tmp_path / "copy", ignore=shutil.ignore_patterns("__pycache__")
    )
    monkeypatch.setattr(kernel_cache, "_BASE_DIRECTORY", directory)
    assert kernel_cache._compute_compiler_digest() == kernel_cache._COMPILER_DIGEST
    (directory / file_name).write_text("")
    assert kernel_cache._compute_compiler_digest() != kernel_cache._COMPILER_DIGEST


def test_kernel_cache_hits_after_unrelated_changes(cache_directory):
    assert run_sample() == (EXPECTED, True)
    edit_source("constants", "UNUSED = 0", "UNUSED = 1")
    edit_source("rule", "def combine", "def unrelated():\n    pass\ndef combine")
    assert run_sample() == (EXPECTED, False)


def test_kernel_runs_uncached_when_cache_directory_is_a_file(cache_directory):
    cache_directory.touch()
    assert run_sample() == (EXPECTED, True)


@pytest.mark.skipif(os.name == "nt", reason="RLIMIT_FSIZE is POSIX")
def test_kernel_runs_uncached_when_write_fails(cache_directory):
    source = (
        "import resource, sample.main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))\n"
        "print(sample.main.run())"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.check_output([sys.executable, "-c", source], env=environment, text=True) == f"{EXPECTED}\n"
    assert not [path for path in cache_directory.rglob("*") if path.is_file()]


def test_kernel_cache_uses_package_directory_when_user_directory_is_unusable(cache_directory, tmp_path, monkeypatch):
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    numba.config.reload_config()
    Path("file").touch()
    monkeypatch.setattr(platformdirs, "user_cache_path", lambda name: tmp_path / "file" / name)
    monkeypatch.setattr(kernel_cache, "_BASE_DIRECTORY", tmp_path)
    assert run_sample() == (EXPECTED, True)
    assert run_sample() == (EXPECTED, False)


LOCK_HOLDER_SOURCE = """
import os, pathlib, sys, time
path = pathlib.Path(sys.argv[1])
content = path.read_bytes()
path.unlink()
os.lockf(os.open(f"{path}.lock", os.O_CREAT | os.O_WRONLY), os.F_LOCK, 0)
print("locked", flush=True)
sys.stdin.read()
path.write_bytes(content)
"""


@pytest.mark.skipif(os.name == "nt", reason="lockf is POSIX")
@pytest.mark.parametrize("is_holder_suspended", [False, True])
def test_kernel_cache_waits_for_lock_holder_until_timeout(cache_directory, monkeypatch, is_holder_suspended):
    run_sample()
    (file,) = cache_directory.rglob("*.nbc")
    command = [sys.executable, "-c", LOCK_HOLDER_SOURCE, file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        if is_holder_suspended:
            monkeypatch.setattr(kernel_cache, "_LOCK_TIMEOUT_SECONDS", 0.05)
        else:
            monkeypatch.setattr(kernel_cache.time, "sleep", lambda _: holder.stdin.close())
        assert run_sample() == (EXPECTED, is_holder_suspended)
    assert list(file.parent.iterdir()) == [file]


def test_kernel_cache_releases_lock_when_compilation_fails(cache_directory):
    edit_source("rule", "pair.left", "pair.missing")
    with pytest.raises(numba.TypingError):
        run_sample()
    assert not list(cache_directory.rglob("*.lock"))


def test_kernel_cache_hits_in_another_process():
    """The shipped kernels' keys hold no memory address and no randomised hash."""
    arguments = ["run", "e-vs-x", "--no-report", "--set", "training.epochs=1"]
    for _ in range(2):
        process = subprocess.run(
            [sys.executable, "-m", "mark1", *arguments], capture_output=True, text=True, check=True
        )
    assert "Compiling" not in process.stderr
