"""Commands import only the libraries that they need."""

import json
import subprocess
import sys
from pathlib import Path

# All commands run in one process, so they are ordered by the libraries that they may import.
FORBIDDEN_MODULES = {
    "--help": {"numba", "networkx", "scipy", "matplotlib", "pydantic", "numpy"},
    "--version": {"numba", "networkx", "scipy", "matplotlib", "pydantic", "numpy"},
    "new bars": {"numba", "networkx", "scipy", "matplotlib"},
    "neuron and": {"numba", "networkx", "scipy", "matplotlib"},
    "bayes misconceptions --answers yes": {"numba", "networkx", "scipy", "matplotlib"},
    "list": {"numba", "networkx", "scipy"},
    "neuron and --weights -1.5,1,1 --figure line.svg --film line.gif": {"numba", "networkx", "scipy"},
    "bayes misconceptions --answers yes --figure trajectories.svg": {"numba", "networkx", "scipy"},
    "neuron xor": {"numba", "networkx"},
}
SCRIPT = """
import json, pathlib, runpy, sys

imported_modules = {}
for command in sys.argv[1:]:
    sys.argv = ["mark1", *command.split()]
    try:
        runpy.run_module("mark1")
    except SystemExit as error:
        assert error.code == 0, command
    imported_modules[command] = list(sys.modules)
pathlib.Path("modules.json").write_text(json.dumps(imported_modules))
"""


def test_commands_without_kernels_import_no_unneeded_library():
    output = subprocess.check_output([sys.executable, "-c", SCRIPT, *FORBIDDEN_MODULES])
    assert b"mark1 run letters" in output
    imported_modules = json.loads(Path("modules.json").read_text())
    for command, forbidden in FORBIDDEN_MODULES.items():
        assert forbidden.intersection(imported_modules[command]) == set(), command
