"""The library of patchboards, installed as `mark1.wiring`."""
