"""Each distortion, against its definition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import seeds

import mark1
from mark1.stimuli.distortion import DistortionConfig, DistortionKeywords


def measure_angle(picture):
    """Return the angle, in degrees, of the least-squares line through the lit cells."""
    y, x = np.nonzero(picture)
    slope, _ = np.polyfit(x, y, 1)
    return np.degrees(np.arctan(slope))


def test_distort_keywords_match_config_fields():
    assert DistortionKeywords.__annotations__.keys() == DistortionConfig.model_fields.keys()


@given(st.integers(4, 30), st.integers(4, 70), st.integers(1, 3), seeds)
def test_distort_shift_gives_every_translation(rows, columns, shift, seed):
    picture = np.random.default_rng(seed).random((rows, columns)) < 0.5
    padded = np.pad(picture, shift)
    offsets = range(2 * shift + 1)
    expected = {padded[y : y + rows, x : x + columns].tobytes() for y in offsets for x in offsets}
    shifted = mark1.distort(mark1.Slides([picture], ["a"]), copies=1000, shift=shift, seed=seed)
    assert {slide.tobytes() for slide in shifted.pictures} == expected


@pytest.mark.parametrize("noise", [0, 0.02, 0.5, 1])
def test_distort_noise_flips_each_cell_at_given_rate(alphabet, noise):
    copies = 20_000
    flips = mark1.distort(alphabet[0], copies=copies, noise=noise).pictures ^ alphabet.pictures[0]
    standard_error = (noise * (1 - noise) / copies) ** 0.5
    assert abs(flips.mean(axis=0) - noise).max() <= 4.5 * standard_error


def test_distort_occlusion_clears_one_square():
    occluded = ~mark1.distort(mark1.Slides(np.ones((1, 20, 20)), ["a"]), copies=50, occlusion=5).pictures
    assert set(occluded.sum(axis=(1, 2))) == {25}
    assert set(occluded.any(axis=1).sum(axis=1)) == {5}


def test_distort_rotation_spans_its_range():
    rotated = mark1.distort(mark1.shapes("horizontal-bar"), copies=300, rotation=30).pictures
    angles = [measure_angle(picture) for picture in rotated]
    assert -33 < min(angles) < -24
    assert 24 < max(angles) < 33


def test_distort_scale_spans_its_range():
    circle = mark1.shapes("circle", size=0.6)
    area_ratios = mark1.distort(circle, copies=300, scale=0.3).pictures.sum(axis=(1, 2)) / circle.pictures.sum()
    assert area_ratios.min() == pytest.approx(0.7**2, rel=0.12)
    assert area_ratios.max() == pytest.approx(1.3**2, rel=0.12)


def test_distort_bend_curves_line_within_its_range():
    picture = np.zeros((20, 20), bool)
    picture[9:12] = True
    bent = mark1.distort(mark1.Slides([picture], ["a"]), copies=300, bend=2).pictures[:, :, 3:-3]
    offsets = (bent * np.arange(20)[:, None]).sum(axis=1) / bent.sum(axis=1) - 10
    curvatures = offsets[:, 0] + offsets[:, -1] - 2 * offsets[:, 7]
    assert 1.5 <= abs(offsets).max() <= 2.5
    assert abs(offsets.mean()) < 0.15
    assert abs(curvatures).max() > 1.5


@pytest.mark.parametrize("name", ["shift", "bend", "occlusion"])
def test_distort_rejects_distance_as_large_as_retina(alphabet, name):
    with pytest.raises(mark1.InputError, match=f"{name} must be smaller than the 20×20 retina, got 20"):
        mark1.distort(alphabet, **{name: 20})
