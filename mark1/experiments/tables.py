"""A table as an experiment: its rows become slides, for a machine that is built to fit them."""

import os
from pathlib import Path

import numpy as np

from mark1._utils.errors import InputError, suggest_name
from mark1._utils.files import list_bundled_files
from mark1.board.limits import MAX_R_UNITS
from mark1.experiments.result import Experiment
from mark1.experiments.run import build_machine
from mark1.experiments.scenario import Changes, build_scenario
from mark1.experiments.stimuli import SlideSets
from mark1.stimuli.features import encode_features, fit_retina
from mark1.stimuli.slides import Slides
from mark1.textbook.examples import BUILT_IN_TABLES, Examples
from mark1.textbook.mlp_classifier import get_inputs

# More cords excite than inhibit, or else the row with every input high would close no relay, like that with all low.
_WIRING = {"board": "anywhere", "a_units": 2048, "excitatory": 4, "inhibitory": 2, "threshold": 2, "always_on": 1}
_FIXED_KEY_PREFIXES = "stimuli", "sweep", "fitting", "machine.rows", "machine.columns"


def is_table(source: object) -> bool:
    """Distinguish a table from a scenario, and reject a name that is neither."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, Examples)
    name = str(source).lower()
    scenario_names = list_bundled_files("scenarios")
    bundled_names = [*BUILT_IN_TABLES, *scenario_names]
    if not (name in bundled_names or Path(name).suffix or os.path.lexists(source)):
        raise InputError(f"{str(source)!r} is neither a file nor a shipped name; {suggest_name(name, bundled_names)}")
    return not (name.endswith(".toml") or name in scenario_names)


def build_table_experiment(name: str, train: Examples, test: Examples, changes: Changes) -> Experiment:
    """Encode the rows at levels that are fitted to `train` alone. The test slides carry no labels."""
    for key in changes:
        if key.startswith(_FIXED_KEY_PREFIXES):
            raise InputError(f"{key} does not apply to a table, whose rows are the slides; remove it")
    classes = train.classes
    if not 2 <= len(classes) <= MAX_R_UNITS:
        raise InputError(
            f"{train.output} must hold 2 to {MAX_R_UNITS:,} classes, got {len(classes):,}; --output chooses the column"
        )
    training_inputs = get_inputs(train)
    levels, rows, columns = fit_retina(training_inputs, None)
    settings = {
        "machine": {"preset": "ideal", "rows": rows, "columns": columns, "r_units": len(classes)},
        "wiring": _WIRING,
        "stimuli": {"train": name},
        "training": {"code": "one-lamp", "margin": 10},
    }
    scenario = build_scenario(settings, Path(), changes)
    encoded = encode_features(training_inputs, levels, rows, columns)
    indices = {label: index for index, label in enumerate(classes)}
    targets = np.array([indices[label] for label in train.labels])
    training_slides = Slides.from_bits(encoded.bits, encoded.optics, tuple(classes), targets)
    test_slides = encode_features(get_inputs(test), levels, rows, columns)
    test_slides.classes = training_slides.classes
    slides = SlideSets(training_slides, training_slides, None, test_slides, None)
    return Experiment(name, "", scenario, build_machine(scenario), slides)
