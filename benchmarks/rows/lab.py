"""Whole runs, sweeps, fits, reproductions and comparisons."""

import csv
import hashlib
from functools import partial

import networkx as nx
import numpy as np

import inputs
import mark1
from peers import loops, perceptrons
from timing import Job, make_unique_path, register_row, run_mark1, run_mark1_with_output, run_peer_script

# What `letters-printed` trains on, and for how long.
FONTS = [font for family, fonts in inputs.FONTS.items() if family != "stix" for font in fonts]
EPOCHS = 20
GLYPH_COUNT = 26 * len(FONTS)
BOARD_SIZES = [50, 100, 200, 400]
SWEEP_ARGUMENTS = "bars", "--vary", f"wiring.a_units={','.join(map(str, BOARD_SIZES))}"


@register_row(
    "run",
    "run `letters-printed`",
    "{} slides",
    936,
    46_800,
    peer="Pillow and `Perceptron`s, on a random code",
    rounds=2,
)
def build_run_jobs(count):
    copies = count // GLYPH_COUNT
    return [
        Job(lambda: mark1.run("letters-printed", {"stimuli.copies": copies}), lambda result: result.test.accuracy),
        Job(lambda: perceptrons.run_letters(FONTS, copies, EPOCHS), float),
    ]


@register_row(
    "run-command",
    "`mark1 run letters-printed --no-report`",
    "{} slides",
    46_800,
    peer="Pillow and `Perceptron`s, on a random code",
    rounds=2,
)
def build_run_command_jobs(count):
    copies = count // GLYPH_COUNT
    arguments = "run", "letters-printed", "--set", f"stimuli.copies={copies}", "--no-report", "--json"
    return [
        Job(lambda: run_mark1(*arguments, "--out", make_unique_path()), lambda result: result["test"]["accuracy"]),
        Job(lambda: run_peer_script(perceptrons.run_letters, FONTS, copies, EPOCHS), float),
    ]


def compute_mean_accuracy(rows):
    return np.mean([float(row["accuracy"]) for row in rows])


def read_results(directory):
    return (directory / "results.csv").read_text()


@register_row("sweep", "sweep `bars` on one worker", "{} runs", 8, 200, peer="a NumPy loop", rounds=2)
def build_sweep_jobs(runs):
    seeds = runs // len(BOARD_SIZES)
    return [
        Job(
            lambda: mark1.sweep("bars", {"wiring.a_units": BOARD_SIZES}, seeds=seeds, workers=1).rows,
            compute_mean_accuracy,
        ),
        Job(lambda: loops.sweep_bars(BOARD_SIZES, seeds, 1), float),
    ]


def draw_graph(seed):
    return nx.bipartite.random_graph(400, 512, 0.015, seed=seed)


def train_on_graph(seed, slides):
    machine = mark1.Machine(mark1.board_from_networkx(draw_graph(seed), seed=seed), seed=seed)
    mark1.train(machine, slides)
    return {"accuracy": mark1.score(machine, slides).accuracy}


@register_row("sweep-graphs", "sweep a networkx generator", "{} runs", 8, 100, peer="a loop over `train`", rounds=2)
def build_graph_sweep_jobs(runs):
    slides = mark1.bars(4)
    changes = {"wiring.board": draw_graph, "stimuli.train": slides, "stimuli.test": slides}
    changes |= {"timing.pulse": "100ms", "training.epochs": 10}
    return [
        Job(lambda: mark1.sweep("images", {}, changes, seeds=runs, workers=1).rows, compute_mean_accuracy),
        Job(lambda: [train_on_graph(seed, slides) for seed in range(1, runs + 1)], compute_mean_accuracy),
    ]


@register_row(
    "sweep-command", "`mark1 sweep bars` on two workers", "{} runs", 8, 1000, peer="NumPy and joblib", rounds=1
)
def build_sweep_command_jobs(runs):
    seeds = runs // len(BOARD_SIZES)
    return [
        Job(
            lambda: run_mark1_with_output("", "sweep", *SWEEP_ARGUMENTS, "--seeds", seeds, "--workers", 2),
            lambda directory: compute_mean_accuracy(csv.DictReader(read_results(directory).splitlines())),
        ),
        Job(lambda: run_peer_script(loops.sweep_bars, BOARD_SIZES, seeds, 2), float),
    ]


@register_row(
    "sweep-workers",
    "`mark1 sweep letters-printed` on two workers",
    "{} long runs",
    24,
    peer="mark1 on one worker",
    rounds=1,
)
def build_sweep_workers_jobs(runs):
    arguments = (
        "sweep",
        "letters-printed",
        "--vary",
        "stimuli.shift=1,2",
        "--set",
        "stimuli.copies=100",
        "--seeds",
        runs // 2,
    )

    def hash_results(directory):
        return f"rows {hashlib.sha256(read_results(directory).encode()).hexdigest()[:6]}"

    return [
        Job(partial(run_mark1_with_output, "", *arguments, "--workers", workers), hash_results) for workers in (2, 1)
    ]


def score_board_file(board):
    return mark1.run("shapes", {"wiring.board": board}).test.accuracy


@register_row("fit", "fit a board to `shapes`", "{} steps", 30, 300, rounds=1)
def build_fit_jobs(steps):
    def score_board(board):
        file = make_unique_path(".graphml")
        mark1.write_board(board, file)
        return score_board_file(file)

    return [Job(lambda: mark1.fit_board("shapes", {"fitting.steps": steps}), score_board)]


@register_row("fit-command", "`mark1 board fit shapes`", "{} steps", 30, 300, rounds=1)
def build_fit_command_jobs(steps):
    arguments = "board", "fit", "shapes", "--set", f"fitting.steps={steps}"
    return [Job(lambda: run_mark1_with_output(".graphml", *arguments), score_board_file)]


@register_row("reproduce-command", "`mark1 reproduce --no-report`", "experiments {}", "6", "2 6 9", rounds=1)
def build_reproduce_command_jobs(numbers):
    def describe_findings(rows):
        return f"{sum(row['holds'] for row in rows)} of {len(rows)} hold"

    return [Job(lambda: run_mark1("reproduce", *numbers.split(), "--no-report", "--json"), describe_findings)]


@register_row("compare", "compare four methods", "{}", "`e-vs-x`", "`letters-printed`", rounds=1)
def build_compare_jobs(scenario):
    def describe_scores(comparison):
        return ", ".join(f"{row.right:.0%}" for row in comparison.rows)

    return [Job(lambda: mark1.compare(scenario.strip("`")), describe_scores)]
