"""A scenario's [sweep] section."""

from typing import Any, Literal

from pydantic import Field

from mark1._utils.config import Config

MAX_RUNS = 100_000
Measure = Literal["accuracy", "exact", "unseen_accuracy", "epochs", "presentations", "corrections", "simulated_seconds"]


class SweepConfig(Config):
    vary: dict[str, Any] = Field(default_factory=dict)
    seeds: int = Field(5, ge=1, le=MAX_RUNS)
    measure: Measure = "accuracy"  # what the figure shows
    figure: Literal["auto", "curve", "heat-map"] = "auto"
