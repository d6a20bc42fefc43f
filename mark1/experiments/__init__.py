"""Scenarios, and running, resuming and replaying them."""
