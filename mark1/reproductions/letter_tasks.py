"""The assumed wirings, slides and training that every experiment on the Mark I's letter tasks shares."""

from mark1.board.recipes import Recipe
from mark1.facade.machine import Machine
from mark1.facade.score import score
from mark1.facade.train import train
from mark1.reproductions.fixtures import FONT, build_machine, build_recipe, build_single_lamp_machine
from mark1.stimuli.distortion import distort
from mark1.stimuli.letters import letters
from mark1.stimuli.slides import Slides

MARK_I_A_UNITS = 512
E_AND_X_A_UNITS = 240


def build_anywhere_recipe(a_units: int) -> Recipe:
    return build_recipe(a_units, excitatory=10, inhibitory=10, threshold=2)


def build_local_recipe(a_units: int) -> Recipe:
    return Recipe(layout="local", window=7, a_units=a_units, excitatory=3, inhibitory=3, threshold=1)


def train_on_alphabet(alphabet: Slides, seed: int, epochs: int = 1000) -> Machine:
    """Return a five-lamp machine after at most `epochs` exposures of each slide."""
    machine = build_machine(build_anywhere_recipe(MARK_I_A_UNITS), seed, preset="1960", r_units=5)
    train(machine, alphabet, epochs=epochs, code="binary")
    return machine


def draw_e_and_x() -> Slides:
    return letters("EX", FONT, size=0.7)


def measure_noisy_accuracy(slides: Slides, recipe: Recipe, seed: int, noise: float, wrong_labels: float = 0) -> float:
    """Train one lamp on two shifted letters, and return its accuracy on 500 new draws with the same `noise`."""
    machine = build_single_lamp_machine(recipe, seed, slides, preset="1960", wrong_labels=wrong_labels)
    train(machine, slides, epochs=1000, fresh={"shift": 1, "noise": noise})
    return score(machine, distort(slides, copies=250, seed=seed, shift=1, noise=noise)).accuracy
