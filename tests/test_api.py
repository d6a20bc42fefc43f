"""The public API is typed and documented, and its examples run."""

import doctest
import inspect
import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest

import mark1
from mark1.machine.keywords import MachineKeywords
from mark1.machine.model import MachineConfig
from mark1.training.config import TrainingConfig, TrainingKeywords

api = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "docs" / "generate_api.py")))
PUBLIC_OBJECTS = {name: member for objects in api.list_sections().values() for name, member in objects.items()}


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_describes_every_parameter(name):
    parameters, docstring = api.get_parameters(PUBLIC_OBJECTS[name]), api.parse_docstring(PUBLIC_OBJECTS[name])
    entries = [entry for entry in docstring.params if entry.args[0] == "param"]
    documented = [part.strip() for entry in entries for part in entry.arg_name.split(",")]
    assert sorted(documented) == sorted(parameter.name for parameter in parameters)
    assert all(entry.type_name and entry.description for entry in entries)
    assert [parameter for parameter in parameters if parameter.kind is parameter.VAR_KEYWORD] == []
    assert [parameter for parameter in parameters if parameter.annotation is parameter.empty] == []


@pytest.mark.parametrize("name", PUBLIC_OBJECTS)
def test_docstring_example_runs(name):
    example = doctest.DocTestParser().get_doctest(inspect.getdoc(PUBLIC_OBJECTS[name]) or "", {}, name, None, None)
    results = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(example)
    assert (results.failed, results.attempted > 0) == (0, True)


@pytest.mark.parametrize(("keywords", "config"), [(MachineKeywords, MachineConfig), (TrainingKeywords, TrainingConfig)])
def test_keywords_match_config_fields(keywords, config):
    assert keywords.__annotations__.keys() == config.model_fields.keys()


def test_signature_shows_defaults_as_users_write_them():
    parameters = inspect.signature(mark1.Machine).parameters
    assert [parameters[name].default for name in ("exposure", "decay", "repair", "seed")] == ["250ms", 0, None, 1]


def test_api_page_is_current():
    assert api.PAGE.read_text("utf-8") == api.generate_page(), "run `make docs`"
