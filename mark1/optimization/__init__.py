"""Improving a board: unit statistics, rewiring, recycling and fitting."""
