"""Stepwise and imperfect training, and saving, loading and reading with a machine."""

import tomllib
from functools import partial
from importlib import resources

import numpy as np

import inputs
import mark1
from peers import events, pictures
from timing import Job, make_unique_path, register_row, run_mark1, run_peer_script
from workload import SLIDE_COUNT, get_workload


@register_row("stepwise", "a stepwise epoch", "{} slides", 1000, 20_000, peer="SimPy and NumPy")
def build_stepwise_jobs(count):
    return [
        get_workload().build_training_job(count, 1, stepwise=True),
        get_workload().build_peer_training_job(events.train_weights, count, 1, stepwise=True),
    ]


@register_row(
    "worn", "10 epochs with the imperfections of `worn`", "{} slides", 1000, SLIDE_COUNT, peer="mark1, with none"
)
def build_worn_jobs(count):
    scenario = tomllib.loads((resources.files("mark1.scenarios") / "worn.toml").read_text("utf-8"))
    return [
        get_workload().build_training_job(count, 10, imperfections=scenario["imperfections"]),
        get_workload().build_training_job(count, 10),
    ]


def score_labels(predicted, labels):
    return inputs.compute_accuracy(predicted, labels) if len(labels) > 1 else f"read {predicted[0]}"


@register_row("read", "load a machine, and read image files", "{} PNGs", 1, 2400, peer="Pillow and NumPy")
def build_read_jobs(count):
    machine_file, peer_file = inputs.get_reference_files()
    _, files, labels = inputs.get_png_dataset(count)

    def read_files():
        machine = mark1.load(machine_file)
        return machine.read(mark1.images(files, like=machine)).labels

    check = partial(score_labels, labels=labels)
    return [Job(read_files, check), Job(lambda: pictures.classify_files(peer_file, *files), check)]


@register_row("read-command", "`mark1 read --no-text`", "{} PNGs", 1, 2400, peer="Pillow and NumPy", rounds=2)
def build_read_command_jobs(count, option="--no-text"):
    machine_file, peer_file = inputs.get_reference_files()
    _, files, labels = inputs.get_png_dataset(count)
    return [
        Job(
            lambda: run_mark1("read", machine_file, *files, "--json", option),
            lambda rows: score_labels([row["label"] for row in rows], labels),
        ),
        Job(lambda: run_peer_script(pictures.classify_files, peer_file, *files), partial(score_labels, labels=labels)),
    ]


@register_row("read-text-command", "`mark1 read`, which finds the characters", "{} PNGs", 1, 2400, rounds=2)
def build_read_text_command_jobs(count):
    return build_read_command_jobs(count, "--text")[:1]


def prepare_saved_machine(a_units):
    """A trained machine, its file, and the arrays in that file."""
    machine = inputs.get_result(a_units).machine
    file = make_unique_path(".npz")
    mark1.save(machine, file)
    return machine, file, dict(np.load(file))


def describe_potentiometers(array):
    return f"{np.count_nonzero(array):,} turned"


@register_row("save", "save a machine", "{} A-units", 512, 256_000, peer="`numpy.savez`")
def build_save_jobs(a_units):
    machine, file, arrays = prepare_saved_machine(a_units)
    peer_file = make_unique_path(".npz")
    return [
        Job(lambda: mark1.save(machine, file), lambda _: describe_potentiometers(mark1.load(file).potentiometers)),
        Job(
            lambda: np.savez(peer_file, **arrays),
            lambda _: describe_potentiometers(np.load(peer_file)["potentiometers"]),
        ),
    ]


@register_row("load", "load a machine", "{} A-units", 512, 256_000, peer="`numpy.load`")
def build_load_jobs(a_units):
    _, file, _ = prepare_saved_machine(a_units)
    return [
        Job(lambda: mark1.load(file), lambda machine: describe_potentiometers(machine.potentiometers)),
        Job(lambda: dict(np.load(file)), lambda arrays: describe_potentiometers(arrays["potentiometers"])),
    ]
