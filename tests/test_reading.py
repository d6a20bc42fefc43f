"""`Machine.read` gives the same result for any batch size, dtype, thread count and board size."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from strategies import graphs, make_random_slides, seeds

import mark1


@settings(max_examples=15)
@given(graphs(max_cords=8), seeds, st.sampled_from([3, 8, 11]), st.sampled_from([1, 2, 513, 17_000]))
def test_read_sums_potentiometers_and_chooses_best_word(graph, seed, r_units, count):
    machine = mark1.Machine(graph, preset="ideal", r_units=r_units)
    mark1.train(machine, make_random_slides(graph, 3, 3, seed), epochs=0, code="one-lamp")
    machine.potentiometers = np.random.default_rng(seed).integers(-3, 4, machine.potentiometers.shape)
    slides = make_random_slides(graph, count, 1, seed)
    reading = machine.read(slides.pictures)
    meters = machine.activity(slides) @ machine.potentiometers
    assert np.array_equal(reading.meters, meters)
    tied = (meters[:, :3] == meters[:, :3].max(axis=1, keepdims=True)).sum(axis=1) > 1
    assert reading.labels.tolist() == np.where(tied, None, meters[:, :3].argmax(axis=1)).tolist()


@pytest.mark.parametrize(
    "machine_settings", [{}, {"wiper_noise": 0.1}, {"cell_noise": 0.2}, {"preset": "1960", "feedback": True}]
)
def test_read_does_not_depend_on_batch_size(board, alphabet, machine_settings):
    machine = mark1.Machine(board, **machine_settings)
    mark1.train(machine, alphabet[:5])
    slides = mark1.distort(alphabet[:5], copies=4000, noise=0.05)
    assert np.array_equal(machine.read(slides).meters[:600], machine.read(slides[:600]).meters)
    assert np.array_equal(
        machine.read(slides.pictures).meters[:9000], mark1.score(machine, slides[:9000], stepwise=True).reading.meters
    )


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int8, np.int64, np.float32])
def test_read_single_picture_matches_batch_for_any_dtype(board, alphabet, dtype):
    machine = mark1.Machine(board)
    mark1.train(machine, alphabet, code="binary")
    pictures = alphabet.pictures.astype(dtype)
    expected_meters = machine.read(alphabet).meters
    for layout in (np.asarray, np.ravel, np.asfortranarray):  # all but the first few go through their own kernel
        assert np.array_equal([machine.read(layout(picture)).meters[0] for picture in pictures], expected_meters)
    machine.potentiometers = -machine.potentiometers
    assert np.array_equal([machine.read(picture).meters[0] for picture in pictures], -expected_meters)
    if dtype is not bool:
        with pytest.raises(mark1.InputError, match="only 1 and 0"):
            machine.read(2 * pictures[0])


def test_pictures_accept_pillow_boolean_arrays(board, alphabet):
    machine = mark1.Machine(board)
    picture = np.asarray(Image.fromarray(alphabet.pictures[0]))
    mark1.train(machine, alphabet, code="binary")
    assert np.array_equal(machine.read(picture).meters, machine.read(alphabet[0]).meters)
    assert np.array_equal(mark1.Slides(picture[None], ["A"]).pictures, alphabet.pictures[:1])
    assert np.array_equal(mark1.images(picture[None]).pictures, mark1.images(alphabet.pictures[:1]).pictures)


def test_read_is_thread_safe(board, alphabet):
    machine = mark1.Machine(board)
    mark1.train(machine, alphabet, code="binary")
    slides = mark1.distort(alphabet, copies=100, noise=0.05)
    with ThreadPoolExecutor(4) as executor:
        meters = list(executor.map(lambda picture: machine.read(picture).meters[0], slides.pictures))
    assert np.array_equal(meters, machine.read(slides).meters)


def test_relay_lists_grow_when_later_slide_exceeds_capacity():
    changes = {"machine.preset": "ideal", "wiring.a_units": 70_000, "training.epochs": 1, "training.code": "one-lamp"}
    result = mark1.run("shapes", changes | {"stimuli.copies": 60, "stimuli.test_copies": 20})
    assert result.test.accuracy > 0.8
    mark1.save(result.machine, "large.npz")
    pictures = np.zeros((700, 20, 20), bool)
    pictures[600:] = np.random.default_rng(0).random((100, 20, 20)) < 0.5
    machine = mark1.load("large.npz")
    assert np.allclose(machine.read(pictures).meters[598:], machine.activity(pictures[598:]) @ machine.potentiometers)
    fast, stepwise = mark1.load("large.npz"), mark1.load("large.npz")
    slides = mark1.Slides(pictures[500:620], np.resize(result.slides.test.classes, 120))
    mark1.train(fast, slides, epochs=1, order="given")
    mark1.train(stepwise, slides, epochs=1, order="given", stepwise=True)
    assert np.array_equal(fast.potentiometers, stepwise.potentiometers)


def test_state_digest_does_not_depend_on_thread_count():
    changes = {"stimuli.fresh": True, "stimuli.bend": 1, "stimuli.copies": 3000, "training.epochs": 2}
    source = f"import mark1; print(mark1.run('shapes', {changes}).state_digest)"
    expected = mark1.run("shapes", changes).state_digest
    for thread_count in ("1", "5"):
        environment = os.environ | {"NUMBA_NUM_THREADS": thread_count}
        output = subprocess.check_output([sys.executable, "-c", source], env=environment, text=True)
        assert output.strip() == expected


def test_read_does_not_overflow_at_end_stops(board, alphabet):
    machine = mark1.Machine(board, preset="ideal")
    mark1.train(machine, alphabet, epochs=0)
    machine.potentiometers = 10_000
    assert machine.read(alphabet).meters[0, 0] == 10_000 * machine.activity(alphabet)[0].sum()


@pytest.mark.parametrize("r_units", [3, 11])
def test_meters_of_large_board_are_sums_of_potentiometers(alphabet, r_units):
    machine = mark1.Machine(mark1.random_board(a_units=4100, outlets=None), preset="ideal", r_units=r_units)
    slides = mark1.distort(alphabet[:3], copies=190, noise=0.1)
    mark1.train(machine, slides, epochs=0, code="binary")
    machine.potentiometers = np.random.default_rng(0).integers(-9999, 9999, (4100, r_units))
    assert np.array_equal(machine.read(slides).meters, machine.activity(slides) @ machine.potentiometers)
