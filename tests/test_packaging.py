"""An editable install hides files that pyproject.toml omits from the wheel."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_pyproject_lists_every_package():
    packages = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]["packages"]
    expected = {".".join(module.parent.relative_to(ROOT).parts) for module in (ROOT / "mark1").rglob("*.py")}
    assert set(packages) == expected | {"mark1.scenarios", "mark1.wiring"}
