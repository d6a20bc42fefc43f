"""`mark1 show` and `mark1 trace`."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from vcdvcd import VCDVCD

import mark1

CHANGES = {"stimuli.copies": 20, "stimuli.test_copies": 20, "training.epochs": 3}
FUNCTION_NAMES = {
    "panel": "front_panel",
    "path": "signal_path",
    "timing": "timing_diagram",
    "unit": "a_unit",
    "raster": "raster",
    "activity": "class_activity",
    "overlap": "class_overlap",
    "misread": "misread",
    "explain": "explain_slide",
    "confusion": "confusion",
    "lesions": "lesion_curve",
    "projection": "projection",
    "potentiometers": "potentiometer_history",
    "curve": "learning_curve",
    "board": "patchboard",
}


@pytest.fixture(scope="module")
def result():
    return mark1.run("e-vs-x", CHANGES)


@pytest.fixture
def run_directory(result):
    return result.save("run")


@pytest.fixture
def image_paths(result):
    for index in range(0, 40, 5):
        slide = result.slides.test[index]
        class_directory = Path("set", slide.classes[0])
        class_directory.mkdir(parents=True, exist_ok=True)
        Image.fromarray(slide.pictures[0]).resize((80, 80)).save(class_directory / f"{index}.png")
    return sorted(Path("set").glob("*/*.png"))


def run_show(cli, *arguments):
    """Run `mark1 show`, and return the bytes of the file that it writes."""
    process = cli("show", *arguments)
    assert process.code == 0, process.err
    return Path(process.out.removeprefix("Wrote ").strip()).read_bytes()


def test_show_covers_every_figure_of_a_run():
    assert sorted(FUNCTION_NAMES.values()) == sorted(mark1.figures.__all__)


@pytest.mark.parametrize(("figure", "function_name"), FUNCTION_NAMES.items())
def test_show_draws_same_figure_from_saved_run_and_scenario(figure, function_name, cli, run_directory, monkeypatch):
    spy = Mock(wraps=getattr(mark1.figures, function_name))
    monkeypatch.setattr(mark1.figures, function_name, spy)
    set_options = [f"--set={key}={value}" for key, value in CHANGES.items()]
    assert run_show(cli, run_directory, figure) == run_show(cli, "e-vs-x", figure, *set_options)
    assert spy.call_count == 2
    assert len(list(Path().glob(f"{figure}-*.png"))) == 2


def test_show_selects_format_by_suffix(cli, run_directory):
    for file_name, signature in (("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")):
        assert run_show(cli, run_directory / "machine.npz", "path", "--out", file_name).startswith(signature)


def test_show_output_differs_for_each_option(cli, run_directory, image_paths):
    options_by_figure = {
        "panel": ["", "--slide 3", "--label X", "--label X --slide 5", f"--image {image_paths[0]}"],
        "unit": ["", "--unit A9", "--slides set"],
        "board": ["", "--unit 1 --unit 20"],
        "confusion": ["", "--slides set"],
    }
    for figure, variants in options_by_figure.items():
        outputs = {run_show(cli, run_directory, figure, *options.split()) for options in variants}
        assert len(outputs) == len(variants)


def test_show_draws_image_and_projection_when_slide_files_are_missing(cli, image_paths):
    mark1.run("images", {"stimuli.train": "set", "training.epochs": 1}).save("run")
    shutil.copy(image_paths[0], "one.png")
    shutil.rmtree("set")
    assert run_show(cli, "run", "timing", "--image", "one.png") != run_show(cli, "run", "projection")
    cli("show", "run").assert_rejected("stimuli.train")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("show run pannel", "did you mean 'panel'"),
        ("show run curve --slide 1", "applies to panel"),
        ("show run --image a.png --slide 1", "mutually exclusive"),
        ("show run unit --unit 1 --unit 2", "got 2 values"),
        ("show run --out a.gif", ".svg"),
        ("show run --out nowhere/a.png", "nowhere"),
        ("show run --seed 2", "is trained"),
        ("show run --slide 40", "0 to 39"),
        ("show run --image none.png", "none.png"),
        ("show run film --out a.png", ".gif"),
        ("show run film --frames 1", "frames"),
        ("show leters", "did you mean 'letters'"),
        ("trace run --out a.txt", ".vcd"),
        ("trace run --signal lamp", "did you mean 'lamps'"),
        ("trace run --start 5h", "earlier"),
        ("trace run --length 5", "duration"),
    ],
)
def test_command_rejects_invalid_arguments_and_writes_nothing(command, message, cli, run_directory):
    cli(*command.split()).assert_rejected(message)
    assert list(Path().iterdir()) == [run_directory]


def test_show_film_writes_requested_number_of_distinct_frames(cli, run_directory):
    run_show(cli, run_directory, "film", "--frames", 7, "--out", "a.gif")
    with Image.open("a.gif") as film:
        assert film.n_frames == 7  # Pillow merges identical frames


def test_trace_matches_probe_of_same_training(cli, run_directory, result):
    machine = mark1.Machine(result.machine.board, preset="1960")
    probe = machine.probe("meters")
    mark1.train(machine, result.slides.train, **result.scenario.training.dump_explicit())
    process = cli("trace", run_directory, "--out", "a.csv", "--signal", "meters", "--start", "1min", "--length", "5s")
    assert process.code == 0
    times, volts = np.loadtxt("a.csv", delimiter=",", skiprows=1).T
    in_window = (probe.times > 60) & (probe.times <= 65)
    assert in_window.any()
    assert times[1:].tolist() == probe.times[in_window].tolist()
    assert volts[1:].tolist() == probe.values[in_window, 0].tolist()


def test_trace_with_every_samples_whole_run(cli, run_directory, result):
    assert cli("trace", run_directory, "--out", "a.csv", "--signal", "potentiometers", "--every", "10s").code == 0
    times = np.loadtxt("a.csv", delimiter=",", skiprows=1)[:, 0]
    assert times.tolist() == np.arange(0, result.training.seconds, 10).tolist()


def test_trace_covers_first_ten_seconds_by_default(cli, run_directory):
    assert cli("trace", run_directory).code == 0
    vcd = VCDVCD("trace-1.vcd")
    assert vcd["mark1.events.shutter"].tv[:4] == [(0, "0"), (50_000, "1"), (400_000, "0"), (1_150_000, "1")]
    assert 9e6 < vcd.endtime <= 10e6
