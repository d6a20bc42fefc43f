"""The target speed ratios of the engine, on 512 A-units."""

from peers import compiled, events, matrices, perceptrons
from timing import register_row
from workload import SLIDE_COUNT, get_workload

SMALL_COUNT = 1000
TRAINING_ROUNDS = 8  # a job of 30 ms on two cores is easily disturbed


@register_row(
    "train",
    "10 shuffled epochs",
    "{} slides",
    SMALL_COUNT,
    SLIDE_COUNT,
    peer="eight `Perceptron`s, sparse or dense",
    rounds=TRAINING_ROUNDS,
    target_ratio=40,
)
def build_train_jobs(count):
    peers = (
        get_workload().build_peer_training_job(perceptrons.train_weights, count, 10, sparse=sparse)
        for sparse in (False, True)
    )
    return [get_workload().build_training_job(count, 10), *peers]


@register_row(
    "train-numba",
    "10 shuffled epochs",
    "{} slides",
    SMALL_COUNT,
    SLIDE_COUNT,
    peer="a numba loop over dense float32",
    rounds=TRAINING_ROUNDS,
    target_ratio=6,
)
def build_train_numba_jobs(count):
    return [
        get_workload().build_training_job(count, 10),
        get_workload().build_peer_training_job(compiled.train_weights, count, 10),
    ]


@register_row("recognise", "recognise an array", "{} slides", SMALL_COUNT, 1_000_000, peer="NumPy")
def build_recognise_jobs(count):
    peers = matrices.recognise_slides, matrices.recognise_in_threads
    return get_workload().build_reading_jobs(count, lambda machine, pictures: machine.read(pictures).labels, *peers)


@register_row(
    "timed",
    "10 timed epochs",
    "{} slides",
    SMALL_COUNT,
    SLIDE_COUNT,
    peer="SimPy and NumPy",
    rounds=TRAINING_ROUNDS,
    target_ratio=120,
)
def build_timed_jobs(count):
    return [
        get_workload().build_training_job(count, 10),
        get_workload().build_peer_training_job(events.train_weights, count, 10),
    ]


@register_row(
    "fresh",
    "2 timed epochs, freshly shifted and noisy",
    "{} slides",
    SMALL_COUNT,
    SLIDE_COUNT,
    peer="SimPy and NumPy",
)
def build_fresh_jobs(count):
    job = get_workload().build_training_job(count, 2, fresh={"shift": 1, "noise": 0.02})
    return [job, get_workload().build_peer_training_job(events.train_weights, count, 2, fresh=True)]


@register_row(
    "probed",
    "2 epochs, probing every change of relays and meters",
    "{} slides",
    SMALL_COUNT,
    SLIDE_COUNT,
    peer="SimPy and NumPy, appending to a list",
    target_ratio=10,
)
def build_probed_jobs(count):
    def train_and_record(*arguments):
        return events.train_weights(*arguments, record=[])

    peer = get_workload().build_peer_training_job(train_and_record, count, 2)
    return [get_workload().build_training_job(count, 2, probes=("a_units", "meters")), peer]


@register_row("one-by-one", "recognise one slide a call", "{} slides", 50, 5000, peer="NumPy")
def build_one_by_one_jobs(count):
    return get_workload().build_reading_jobs(
        count,
        lambda machine, pictures: [machine.read(picture).labels[0] for picture in pictures],
        matrices.recognise_singly,
    )
