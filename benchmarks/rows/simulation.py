"""Delays, loops, and a machine in the caller's environment."""

import numpy as np
import simpy

import mark1
from peers import coupled
from timing import Job, register_row
from workload import get_workload


def describe_relays(relays):
    return f"{np.count_nonzero(relays):,} closed"


def make_coupled_board(a_units):
    """A random board whose A-units each also have one excitatory and one inhibitory cord from others."""
    graph, random = mark1.random_board(a_units=a_units, outlets=None), np.random.default_rng(0)
    for unit in range(a_units):
        for sign in (1, -1):
            delay = f"{random.integers(1, 21)}ms"
            graph.add_edge(f"A{random.integers(a_units)}", f"A{unit}", sign=sign, delay=delay)
    return graph


@register_row("loops", "20 presentations, cross-coupled", "{} A-units", 512, 8192, peer="SciPy, tick by tick")
def build_loop_jobs(a_units):
    graph, slides = make_coupled_board(a_units), mark1.letters()[:20]
    thresholds, matrix = coupled.build_delay_matrix(graph, tick=1)

    def create_machine():
        machine = mark1.Machine(graph, preset="ideal")
        mark1.train(machine, slides, epochs=0, code="binary")
        machine.potentiometers = 1  # so that a meter counts the closed relays
        return (machine,)

    pictures = slides.pictures.reshape(len(slides), -1)
    return [
        Job(
            lambda machine: mark1.score(machine, slides).reading.meters[:, 0],
            lambda meters: f"{meters.sum():,.0f} closed",
            create_machine,
        ),
        Job(lambda: coupled.simulate_ticks(thresholds, matrix, pictures, 250, 700), describe_relays),
    ]


@register_row("moving", "the relays for moving slides", "{} slides", 100, 20_000, peer="SciPy")
def build_moving_jobs(count):
    graph = mark1.random_board("delayed")
    pictures = np.resize(mark1.move_slides(mark1.letters()).pictures, (count, 3, 20, 20))
    machine, arrays = mark1.Machine(graph, preset="ideal"), coupled.build_delay_matrix(graph, tick=100)
    return [
        Job(lambda: machine.activity(pictures), describe_relays),
        Job(lambda: coupled.compute_moving_activity(*arrays, pictures.reshape(count, 3, -1)), describe_relays),
    ]


@register_row("present", "`present_slide`, one after another", "{} slides", 2000, peer="SimPy and NumPy")
def build_presentation_jobs(count):
    def present_slides(trained, pictures):
        env = simpy.Environment()
        machine = trained.clone(env=env)
        return [env.run(machine.present_slide(picture)).labels[0] for picture in pictures]

    return get_workload().build_reading_jobs(count, present_slides, coupled.present_slides)
