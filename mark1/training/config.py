"""The settings of training."""

from collections.abc import Mapping
from typing import Any, Literal, Self, TypedDict

from pydantic import Field, field_validator, model_validator

from mark1._utils.config import Config, parse_choice
from mark1._utils.errors import InputError

CODES = ("fitted", "one-lamp", "binary")
_MAX_PULSES_UNTIL_RIGHT = 100
# The same names as `MODES` and `SYSTEMS` in machine/kernels/reinforcement.py, which implements them.
Mode = Literal["error", "until-right", "proportional", "forced", "spontaneous"]
System = Literal["alpha", "beta", "gamma"]


class TrainingKeywords(TypedDict, total=False):
    epochs: int
    margin: float
    tolerance: int
    mode: Mode
    system: System
    proportion: float
    order: Literal["shuffled", "given"]
    start: Literal["zero", "random", "board"]
    start_spread: float
    code: str | Mapping[Any, str]


class TrainingConfig(Config):
    epochs: int = Field(10, ge=0, le=10**9)  # the maximum to run
    margin: float = Field(1.0, ge=0, le=1e6)  # volts
    tolerance: int = Field(0, ge=0)  # an epoch with fewer wrong lamps than this has converged
    mode: Mode = "error"
    system: System = "alpha"
    proportion: float = Field(0.2, gt=0, lt=2)  # of a meter's error that a proportional pulse removes
    order: Literal["shuffled", "given"] = "shuffled"
    start: Literal["zero", "random", "board"] = "zero"
    start_spread: float = Field(1.0, gt=0)  # volts on each side of zero
    code: str | dict[str, str] = "fitted"

    @property
    def max_pulses(self) -> int:
        """The maximum number of pulses in one presentation."""
        return _MAX_PULSES_UNTIL_RIGHT if self.mode == "until-right" else 1

    @property
    def can_converge(self) -> bool:
        """Whether the rule stops turning potentiometers once the lamps are correct, or a tolerance ends it."""
        if self.mode == "proportional":
            return bool(self.tolerance)
        return self.mode not in ("forced", "spontaneous")

    @model_validator(mode="before")
    @classmethod
    def _reject_learning_rate(cls, settings: Any) -> Any:
        if isinstance(settings, Mapping) and {"rate", "learning_rate"} & settings.keys():
            raise InputError("the rate is physical; set timing.pulse or machine.motor_speed instead")
        return settings

    @model_validator(mode="after")
    def _check_proportional_mode(self) -> Self:
        if self.mode == "proportional" and not self.margin:
            raise InputError("margin must be above 0 in proportional mode, which drives each meter to ± margin, got 0")
        if self.mode != "proportional" and "proportion" in self.model_fields_set:
            raise InputError(f'`proportion` needs mode = "proportional", got "{self.mode}"; set that, or remove it')
        return self

    @field_validator("code", mode="before")
    @classmethod
    def _parse_code(cls, code: Any) -> Any:
        if not isinstance(code, Mapping):
            return parse_choice(code, CODES, "code")
        for label, word in code.items():
            if not isinstance(word, str):
                raise InputError(f'the word for {label!r} must be text in quotes, such as "0110", got {word!r}')
        return {str(label): word for label, word in code.items()}
