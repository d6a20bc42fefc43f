"""A mail sorting line: letters arrive at random and queue for two Mark Is, whose faults one technician repairs.

Run it with `python examples/mail_sorting.py`. It writes mail_sorting.png: throughput and errors against exposure.
"""

import random

import matplotlib.pyplot as plt
import simpy

import mark1

SHIFT_LENGTH = mark1.parse_duration("10min")
MEAN_ARRIVAL_INTERVAL = mark1.parse_duration("500ms")
MEAN_TIME_TO_FAULT = mark1.parse_duration("4min")
DETECTION_TIME = mark1.parse_duration("20s")  # during which a faulty machine goes on sorting
REPAIR_TIME = mark1.parse_duration("30s")
EXPOSURES = [50, 65, 80, 95, 110, 200, 400, 600]  # milliseconds


def deliver_letters(env, slides, queue, rng):
    while True:
        yield env.timeout(rng.expovariate(1 / MEAN_ARRIVAL_INTERVAL))
        queue.put(slides[rng.randrange(len(slides))])


def sort_letters(machine, queue, outcomes):
    while True:
        letter = yield queue.get()
        reading = yield machine.present_slide(letter)
        outcomes.append(reading.labels[0] == letter.labels[0])


def inject_and_repair_faults(env, machine, technician, rng):
    while True:
        yield env.timeout(rng.expovariate(1 / MEAN_TIME_TO_FAULT))
        machine.fail("dead-cells", share=0.5)
        yield env.timeout(DETECTION_TIME)
        with technician.request() as visit:
            yield visit
            with machine.projector.request() as access:  # holding the projector stops the sorting
                yield access
                yield env.timeout(REPAIR_TIME)
                machine.repair()


def simulate_shift(trained, slides, exposure):
    """Return the letters sorted in a minute, and the percentage of them that went to the wrong bin."""
    env = simpy.Environment()  # its unit is the microsecond
    queue, technician, outcomes = simpy.Store(env), simpy.Resource(env), []
    # Each process has its own generator, so that every exposure meets the same mail.
    env.process(deliver_letters(env, slides, queue, random.Random(0)))
    for seed in (1, 2):
        settings = {"exposure": f"{exposure}ms", "cell_lag_spread": 0.6, "relay_lag_spread": 0.6, "seed": seed}
        machine = trained.clone(settings, env=env)
        env.process(sort_letters(machine, queue, outcomes))
        env.process(inject_and_repair_faults(env, machine, technician, random.Random(seed)))
    env.run(SHIFT_LENGTH)
    minutes = SHIFT_LENGTH / mark1.parse_duration("1min")
    return len(outcomes) / minutes, 100 * outcomes.count(False) / len(outcomes)


def plot_shifts(exposures, throughputs, error_rates):
    figure, (upper, lower) = plt.subplots(2, sharex=True, figsize=(6, 4.5), layout="constrained")
    upper.plot(exposures, throughputs, "o-")
    upper.set(title="Two Mark Is on a sorting line", ylabel="letters sorted a minute", ylim=(0, 140))
    lower.plot(exposures, error_rates, "o-", color="tab:red")
    lower.set(xlabel="exposure (ms)", ylabel="misread (%)", ylim=(0, 105))
    return figure


def compare_exposures():
    result = mark1.run("letters-printed")
    rows = [(exposure, *simulate_shift(result.machine, result.slides.test, exposure)) for exposure in EXPOSURES]
    for row in rows:
        print("{:4} ms {:6.1f} letters a minute {:6.1f}% misread".format(*row))
    plot_shifts(*zip(*rows, strict=True)).savefig("mail_sorting.png", dpi=130)


if __name__ == "__main__":
    compare_exposures()
