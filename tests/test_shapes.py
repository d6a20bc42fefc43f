"""Slides of geometric shapes and bars."""

import numpy as np
import pytest

import mark1


def test_shapes_outlines_are_hollow():
    names = ["circle", "square", "triangle", "diamond"]
    filled = mark1.shapes(names, "filled").pictures
    outlined = mark1.shapes(names, "outlined").pictures
    assert filled[:, 10, 10].all()
    assert not outlined[:, 10, 10].any()
    assert (outlined <= filled).all()


def test_shapes_are_distinct():
    assert not mark1.shapes().find_ambiguous_classes()


def test_bars_wrap_around_retina():
    slides = mark1.bars(4)
    assert len(np.unique(slides.pictures, axis=0)) == 40
    assert set(slides.pictures.sum(axis=(1, 2))) == {80}


@pytest.mark.parametrize("width", [0, 10])
def test_bars_rejects_width_out_of_range(width):
    with pytest.raises(mark1.InputError, match=f"1 to 9 cells on a 10×20 retina, got {width}"):
        mark1.bars(width, rows=10)
