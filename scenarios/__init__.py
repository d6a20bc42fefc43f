"""The library of experiments, installed as `mark1.scenarios`."""
