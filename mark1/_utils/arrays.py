"""Conversion of users' pictures to arrays."""

import numpy as np
from numpy.typing import ArrayLike

from mark1._utils.errors import InputError
from mark1._utils.typing import Array


def as_array(pictures: ArrayLike) -> Array:
    """Return `pictures` as a rectangular array of numbers or booleans, or raise `InputError`."""
    try:
        array = np.asarray(pictures)
    except ValueError:
        raise InputError("the pictures differ in size; give them all the same rows and columns") from None
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"pictures must be arrays of numbers or booleans, got dtype {array.dtype}; "
            "mark1.images turns files into slides"
        )
    return array
