"""`Slides`: validation of pictures and labels, and classes that share a slide."""

import numpy as np
import pytest

import mark1


@pytest.mark.parametrize(
    ("pictures", "labels", "message"),
    [
        (np.full((2, 20, 20), 255, np.uint8), "ab", "only 1 and 0, got 255"),
        (np.full((2, 2, 2), 0.5), "ab", "only 1 and 0, got 0.5"),
        (np.zeros((2, 4)), "ab", r"shape .* got \(2, 4\)"),
        (np.zeros((2, 2, 2)), "abc", "2 pictures"),
        (np.zeros((2, 2, 2)), ["a", None], "none missing, got None at index 1"),
        (np.zeros((2, 2, 2)), ["a", float("nan")], "none missing, got nan at index 1"),
    ],
)
def test_slides_rejects_invalid_arrays(pictures, labels, message):
    with pytest.raises(mark1.InputError, match=message):
        mark1.Slides(pictures, labels)


def test_find_ambiguous_classes_groups_classes_that_share_a_slide():
    pictures = np.eye(4)[[0, 1, 0, 2, 2, 3, 1, 1]].reshape(-1, 2, 2)
    assert mark1.Slides(pictures, "abcddefg").find_ambiguous_classes() == [("a", "c"), ("b", "f", "g")]


def test_add_concatenates_and_merges_classes():
    first, second = mark1.letters("BA", "stix-bold"), mark1.letters("CB", "cm-sans", stroke=2)
    total = first + second
    assert (total.classes, total.labels.tolist()) == (("B", "A", "C"), ["B", "A", "C", "B"])
    assert np.array_equal(total.pictures, np.concatenate([first.pictures, second.pictures]))
    assert np.array_equal(total.shades[2:], second.shades)
    assert total.optics == first.optics
    assert sum([first, second]).compute_digest() == total.compute_digest()


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ([7, 1], [1, 2], [7, 1, 1, 2]),
        ([7, 1], ["1", "x"], ["7", "1", "1", "x"]),
        ("éa", ["e\u0301", "a"], list("éaéa")),
    ],
)
def test_add_merges_equivalent_labels(first, second, expected):
    total = mark1.Slides(np.ones((2, 2, 2)), first) + mark1.Slides(np.ones((2, 2, 2)), second)
    assert total.labels.tolist() == expected
    assert len(total.classes) == len(set(expected))


def test_add_keeps_origin_of_distorted_copies(board, alphabet):
    machine = mark1.Machine(board)
    mark1.train(machine, mark1.shapes() + mark1.distort(alphabet, noise=0.1), epochs=1)
    assert mark1.score(machine, alphabet).summary()["overlap"] == 26


@pytest.mark.parametrize("shape", [(1, 2, 3), (1, 3, 2, 2)])
def test_add_rejects_other_retina_or_frame_count(shape):
    with pytest.raises(mark1.InputError, match="same rows, columns and frames"):
        mark1.Slides(np.ones((1, 2, 2)), "a") + mark1.Slides(np.ones(shape), "a")
