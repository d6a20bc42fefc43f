"""A discrete-event simulator of Rosenblatt's Mark I Perceptron. docs/api.md describes each name."""

import lazy_loader

from mark1._utils.version import VERSION

# The names are those of __init__.pyi. Each loads on first use, so `mark1 --help` never waits for numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = VERSION
