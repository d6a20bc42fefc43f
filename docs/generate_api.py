"""Write api.md from the public docstrings: `make docs`. tests/test_api.py checks that the page is current."""

import inspect
import re
from pathlib import Path

import docstring_parser

import mark1
import mark1.sklearn
from mark1.experiments.comparison import Comparison
from mark1.experiments.lesions import LesionCurve
from mark1.experiments.result import Result
from mark1.explanation.classes import ClassDifference
from mark1.explanation.machines import MachineChanges
from mark1.explanation.slide import Explanation
from mark1.machine.reading import Reading
from mark1.ocr.text import TextReading
from mark1.simulation.probes import Probe
from mark1.sweeps.result import SweepResult
from mark1.training.result import Curve, TrainingResult
from mark1.training.scoring import Score

PAGE = Path(__file__).with_name("api.md")
MODULES = [mark1, mark1.figures, mark1.theory, mark1.textbook, mark1.sklearn]
# Users receive these, and never construct them.
RESULT_CLASSES = [
    Result,
    TrainingResult,
    Curve,
    Score,
    Reading,
    TextReading,
    Probe,
    SweepResult,
    Comparison,
    LesionCurve,
    Explanation,
    ClassDifference,
    MachineChanges,
]
INTRODUCTION = """# API reference

`make docs` generates this page from the docstrings. A is the number of A-units, R that of R-units, and n that of
slides. Names and methods that are not on this page or in the manual are internal.
"""


def list_sections():
    """Map each heading to the public objects under it, by name. A method is public if it has an example."""
    sections = {}
    for module in MODULES:
        members = {name: getattr(module, name) for name in dir(module) if not name.startswith("_")}
        exported = getattr(module, "__all__", ())
        sections[module.__name__] = {
            f"{module.__name__}.{name}": member
            for name, member in members.items()
            if callable(member) and (name in exported or module is mark1.figures)
        }
    sections["Results"] = {result_class.__name__: result_class for result_class in RESULT_CLASSES}
    return {heading: dict(add_methods(objects)) for heading, objects in sections.items()}


def add_methods(objects):
    for name, member in objects.items():
        yield name, member
        if inspect.isclass(member):
            for method_name, method in inspect.getmembers(member, inspect.isfunction):
                if method.__module__.startswith("mark1") and ">>>" in (method.__doc__ or ""):
                    yield f"{name}.{method_name}", method


def get_parameters(member):
    """Return the parameters that a user passes: none for an exception or a class that is only returned."""
    if inspect.isclass(member) and (member in RESULT_CLASSES or issubclass(member, BaseException)):
        return []
    if inspect.isclass(member) and not parse_docstring(member).has_parameters:
        return []
    return [parameter for name, parameter in inspect.signature(member).parameters.items() if name != "self"]


def parse_docstring(member):
    docstring = docstring_parser.parse(inspect.getdoc(member) or "", docstring_parser.Style.NUMPYDOC)
    docstring.has_parameters = any(entry.args[0] == "param" for entry in docstring.params)
    return docstring


def format_cell(text):
    return " ".join((text or "").split()).replace("|", r"\|")


def format_entry(name, member):
    docstring = parse_docstring(member)
    parameters = [parameter.replace(annotation=parameter.empty) for parameter in get_parameters(member)]
    blocks = [f"### {name}"]
    if parameters or not inspect.isclass(member):
        blocks.append(f"`{name.rpartition('.')[2]}{inspect.Signature(parameters)}`")
    blocks += filter(None, [docstring.short_description, docstring.long_description])
    for kind, heading in {"param": "parameter", "attribute": "attribute"}.items():
        rows = [
            f"| `{entry.arg_name}` | {format_cell(entry.type_name)} | {format_cell(entry.description)} |"
            for entry in docstring.params
            if entry.args[0] == kind
        ]
        if rows:
            blocks.append("\n".join([f"| {heading} | type | meaning |", "| --- | --- | --- |", *rows]))
    for verb, entries in {"Returns": docstring.many_returns, "Raises": docstring.raises}.items():
        blocks += [f"**{verb}** {entry.type_name}. {format_cell(entry.description)}".strip() for entry in entries]
    example = re.search(r"^Examples\n-+\n(.*)", inspect.getdoc(member) or "", re.MULTILINE | re.DOTALL)
    if example:
        blocks.append(f"```pycon\n{example[1]}\n```")
    return "\n\n".join(blocks)


def generate_page():
    blocks = [INTRODUCTION.strip()]
    for heading, objects in list_sections().items():
        blocks.append(f"## {heading}")
        blocks += [format_entry(name, member) for name, member in objects.items()]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(generate_page(), encoding="utf-8")
