"""Textbook models to teach beside the Mark I: a single neuron, a multilayer perceptron and Bayes' rule."""

import lazy_loader

# The names are those of __init__.pyi. Each loads on first use, so the neuron and Bayes do not import numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
