"""`move_slides`, and the distortion of moving slides."""

import numpy as np
import pytest

import mark1


def test_move_slides_ends_at_still_picture():
    picture = np.zeros((1, 7, 9), bool)
    picture[0, 3, 4] = True
    moving = mark1.move_slides(mark1.Slides(picture, "x"), "left, down, up-right, still", step=[1, 2])
    assert moving.labels.tolist() == ["left", "down", "up-right", "still"] * 2
    paths = [[tuple(cell[1:]) for cell in np.argwhere(frames)] for frames in moving.pictures]
    assert paths[:3] == [[(3, 6), (3, 5), (3, 4)], [(1, 4), (2, 4), (3, 4)], [(5, 2), (4, 3), (3, 4)]]
    assert paths[3] == [(3, 4)] * 3
    assert paths[4:6] == [[(3, 8), (3, 6), (3, 4)], [(1, 4), (3, 4)]]  # the second starts above the retina


def test_move_slides_can_keep_classes(alphabet):
    assert mark1.move_slides(alphabet[:2], ["up", "down"], label="class").labels.tolist() == list("AABB")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"directions": "lefft"}, "did you mean 'left'"),
        ({"directions": []}, "at least one direction"),
        ({"frames": 1}, "frames: .* got 1"),
        ({"step": 0}, "step: .* got 0"),
        ({"step": 0.5}, "step: .* got 0.5"),
        ({"step": 10}, "smaller than the 20×20 retina .* got 20"),
        ({"label": "name"}, "unknown label"),
    ],
)
def test_move_slides_rejects_invalid_arguments(alphabet, keywords, message):
    with pytest.raises(mark1.InputError, match=message):
        mark1.move_slides(alphabet, **keywords)


def test_move_slides_rejects_moving_slides(alphabet):
    with pytest.raises(mark1.InputError, match="still slides"):
        mark1.move_slides(mark1.move_slides(alphabet))


@pytest.mark.parametrize("settings", [{"shift": 3, "occlusion": 5}, {"rotation": 30, "scale": 0.2, "bend": 2}])
def test_distort_applies_one_geometry_to_all_frames(alphabet, settings):
    moving = mark1.Slides(mark1.move_slides(alphabet).pictures, [""] * 104)
    distorted = mark1.distort(moving, copies=2, **settings).pictures
    for frame in range(3):
        stills = mark1.Slides(moving.pictures[:, frame], moving.labels)
        assert np.array_equal(distorted[:, frame], mark1.distort(stills, copies=2, **settings).pictures)


def test_distort_draws_noise_for_each_frame():
    noise = mark1.distort(mark1.Slides(np.zeros((50, 2, 20, 20)), [""] * 50), noise=0.2).pictures
    assert noise.mean(axis=(0, 2, 3)) == pytest.approx([0.2, 0.2], abs=0.01)
    assert noise.all(axis=1).mean() == pytest.approx(0.04, abs=0.01)
