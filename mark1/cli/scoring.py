"""mark1 test."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from mark1._utils.errors import InputError, prefix_errors
from mark1.cli.options import AsJson, MachineFile, parse_changes, print_json
from mark1.cli.terminal import print_line, print_notes

if TYPE_CHECKING:
    from mark1.experiments.distorted_tests import DistortionChanges
    from mark1.experiments.result import Experiment
    from mark1.facade.machine import Machine
    from mark1.stimuli.slides import Slides


def score_machine(
    machine_file: MachineFile,
    path: Annotated[
        Path | None,
        typer.Argument(metavar="[PATH]", help="A labelled set of pictures; by default, the scenario's test slides."),
    ] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Distort the slides, as in stimuli.shift=2."),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The seed of distortions and random lesions.")] = None,
    units: Annotated[
        str | None, typer.Option("--remove-units", metavar="A3,A40", help="Score it without these A-units.")
    ] = None,
    share: Annotated[
        float | None, typer.Option("--remove-share", metavar="S", help="Or without this fraction of its A-units.")
    ] = None,
    order: Annotated[
        str | None,
        typer.Option(
            "--remove-order", metavar="ORDER", help="random (the default), most-important or least-important."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score a trained machine, on its test slides or your pictures."""
    from mark1.cli import printing
    from mark1.facade.score import score
    from mark1.training.fitted import check_unseen

    lesion = _Lesion.from_options(units, share, order, seed)
    is_seed_used = lesion is not None and lesion.order == "random"
    distortion = _parse_distortion(parse_changes(changes, None if is_seed_used and not changes else seed))
    load_experiment = cache(partial(_load_experiment, machine_file))
    details: dict[str, Any] = {}  # for --json
    headings = []
    notes: list[str] = []
    with printing.report_compilation():
        if path is None:
            machine, slides = load_experiment().machine, load_experiment().slides.test
        else:
            machine, slides = _load_pictures(machine_file, path)
        if distortion:
            with prefix_errors(path or machine_file):
                if path:
                    check_unseen(machine.board, slides)  # now, since their distorted copies would pass
                distorted = (
                    distortion.distort_pictures(machine, slides) if path else distortion.distort_test(load_experiment())
                )
            slides, details["distortion"] = distorted.slides, distorted.distortion
            headings.append(distorted.description)
        if lesion:
            names = machine.board.list_unit_names()
            machine, notes = lesion.apply_to(machine, slides, load_experiment)
            remaining = set(machine.board.list_unit_names())
            details["removed"] = [name for name in names if name not in remaining]
            headings.append(f"A-units removed: {len(names) - len(remaining):,} of {len(names):,}")
        with prefix_errors(path or machine_file):
            result = score(machine, slides)
    if as_json:
        print_json(result.summary() | ({"qualifier": result.qualifier} if result.qualifier else {}) | details)
    else:
        for heading in headings:
            print_line(heading)
        printing.print_score(result)
    print_notes(notes + result.notes, stderr=as_json)


@dataclass(frozen=True)
class _Lesion:
    """The --remove options, as arguments of `lesion_machine`."""

    units: str | None
    share: float | None = None
    order: str | None = None
    seed: int | None = None

    @classmethod
    def from_options(cls, units: str | None, share: float | None, order: str | None, seed: int | None) -> Self | None:
        from mark1._utils.config import parse_choice

        if share is None:
            if order is not None:
                raise InputError("--remove-order applies to --remove-share, which is not given")
            return None if units is None else cls(units)
        if units is not None:
            raise InputError("--remove-units and --remove-share are mutually exclusive; give one of them")
        from mark1.experiments.lesions import ORDERS

        order = parse_choice("random" if order is None else order, ORDERS, "--remove-order")
        return cls(None, share, order, seed if order == "random" else None)

    def apply_to(
        self, machine: "Machine", test: "Slides", load_experiment: Callable[[], "Experiment"]
    ) -> tuple["Machine", list[str]]:
        """Return the lesioned machine, and any note on how its units were ranked."""
        from mark1.experiments.lesions import lesion_machine, select_importance_slides

        training_slides, is_ranked_on_test = None, False
        if self.order not in (None, "random"):
            training_slides, is_ranked_on_test = select_importance_slides(load_experiment(), None, test)
        with prefix_errors("--remove-units" if self.share is None else "--remove-share"):
            lesioned = lesion_machine(machine, **asdict(self), training_slides=training_slides)
        note = "Importance was measured on test slides too, since a class has no other training slides."
        return lesioned, [note] if is_ranked_on_test else []


def _parse_distortion(changes: dict[str, Any]) -> "DistortionChanges | None":
    if not changes:
        return None
    from mark1.experiments.distorted_tests import DistortionChanges

    return DistortionChanges.from_changes(changes)


def _load_experiment(machine_file: Path) -> "Experiment":
    from mark1.experiments.resuming import load_experiment

    return load_experiment(machine_file)[0]


def _load_pictures(machine_file: Path, path: Path) -> tuple["Machine", "Slides"]:
    from mark1.experiments.given_slides import load_machine_slides
    from mark1.facade.storage import load

    machine = load(machine_file)
    if not machine.training_state.learned.complete:
        from mark1.experiments.restoring import restore_learned_slides

        restore_learned_slides(machine)
    return machine, load_machine_slides(path, machine)
