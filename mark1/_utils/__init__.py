"""Errors, validated configuration, durations, files and signals. Nothing here imports numba."""
