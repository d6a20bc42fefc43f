"""The messages that a page may send: a JSON object whose `do` key names a command, or the bytes of an image file."""

import json
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from mark1._utils.config import Config, parse_choice
from mark1._utils.errors import InputError
from mark1.board.limits import MAX_DELAY
from mark1.board.unit_edits import DISABLED_THRESHOLD
from mark1.console import editing, resetting, teaching, training_control
from mark1.console.session import PACES, Session
from mark1.stimuli.slides import normalize_label

_MICROSECONDS_PER_MS = 1000
MAX_PICTURE_BYTES = 16 << 20
MAX_MESSAGE_LENGTH = 128 << 10  # characters
MAX_DRAWING_POINTS = 4000
MAX_LABEL_LENGTH = 40
_MAX_COMMAND_NAME_LENGTH = 40  # an error message quotes the name


def _validate_sign(sign: int) -> int:
    if abs(sign) != 1:
        raise InputError(f"sign must be 1 or -1, got {sign}")
    return sign


Sign = Annotated[int, AfterValidator(_validate_sign)]
Index = Annotated[int, Field(ge=0, lt=2**31)]
Delay = Annotated[int, Field(ge=0, le=MAX_DELAY)]  # microseconds
Coordinate = Annotated[float, Field(ge=0, le=1)]
Stroke = Annotated[list[tuple[Coordinate, Coordinate]], Field(min_length=1)]


class Command(Config):
    def apply_to(self, session: Session) -> None:
        raise NotImplementedError


class SetRunning(Command):
    on: bool

    def apply_to(self, session: Session) -> None:
        training_control.set_running(session, self.on)


class SetPace(Command):
    pace: int = Field(ge=0, lt=len(PACES))

    def apply_to(self, session: Session) -> None:
        training_control.set_pace(session, self.pace)


class StepTraining(Command):
    by: Literal["event", "slide"]

    def apply_to(self, session: Session) -> None:
        training_control.step_training(session, whole_slide=self.by == "slide")


class SkipReplugging(Command):
    def apply_to(self, session: Session) -> None:
        training_control.skip_replugging(session)


class ShowDrawing(Command):
    strokes: list[Stroke]
    fit: bool = True

    def apply_to(self, session: Session) -> None:
        point_count = sum(len(stroke) for stroke in self.strokes)
        if point_count > MAX_DRAWING_POINTS:
            raise InputError(f"strokes must have at most {MAX_DRAWING_POINTS:,} points, got {point_count:,}")
        session.show_drawing(self.strokes, self.fit)


class SetFraming(Command):
    fit: bool

    def apply_to(self, session: Session) -> None:
        session.set_framing(self.fit)


class ShowSample(Command):
    label: str | None = None

    def apply_to(self, session: Session) -> None:
        session.show_sample(self.label)


class ShowCharacter(Command):
    index: Index

    def apply_to(self, session: Session) -> None:
        session.show_character(self.index)


class ShowFrame(Command):
    index: Index | None = None

    def apply_to(self, session: Session) -> None:
        session.show_frame(self.index)


class SetExplaining(Command):
    on: bool

    def apply_to(self, session: Session) -> None:
        session.is_explaining = self.on
        if self.on:
            session.select_unit(None)  # the explanation is shown in the inspector's section


class RereadPage(Command):
    def apply_to(self, session: Session) -> None:
        session.reread_page()


class ClosePage(Command):
    def apply_to(self, session: Session) -> None:
        session.page = None


class TeachPicture(Command):
    label: str

    @field_validator("label")
    @classmethod
    def _validate_label(cls, label: str) -> str:
        label = " ".join(normalize_label(label).split())
        if not (0 < len(label) <= MAX_LABEL_LENGTH and label.isprintable()):
            raise InputError(f"name the drawing in 1 to {MAX_LABEL_LENGTH} printable characters")
        return label

    def apply_to(self, session: Session) -> None:
        teaching.teach_picture(session, self.label)


class ResetMachine(Command):
    blank: bool = False

    def apply_to(self, session: Session) -> None:
        resetting.reset_machine(session, remove_classes=self.blank)


class SelectUnit(Command):
    unit: Index | None = None

    def apply_to(self, session: Session) -> None:
        session.select_unit(self.unit)


class CordCommand(Command):
    """These fields identify a cord."""

    unit: Index
    source: Index
    sign: Sign
    delay: Delay = 0


class EditCord(CordCommand):
    how: Literal["plug", "pull", "flip"]

    def apply_to(self, session: Session) -> None:
        editing.edit_cord(session, self.how, self.unit, self.source, self.sign, self.delay)


class PlugNamedCord(Command):
    unit: Index
    name: str = Field(max_length=MAX_LABEL_LENGTH)  # of the source, such as S12
    sign: Sign

    def apply_to(self, session: Session) -> None:
        source = editing.find_source(session.machine.board, self.name)
        editing.edit_cord(session, "plug", self.unit, source, self.sign, delay=0)


class SetDelay(CordCommand):
    delay_ms: float = Field(
        ge=0, le=MAX_DELAY // _MICROSECONDS_PER_MS
    )  # the new delay, in the unit that the user types

    def apply_to(self, session: Session) -> None:
        new_delay = round(self.delay_ms * _MICROSECONDS_PER_MS)
        editing.set_delay(session, self.unit, self.source, self.sign, self.delay, new_delay)


class SetThreshold(Command):
    unit: Index
    threshold: int = Field(gt=-DISABLED_THRESHOLD, lt=DISABLED_THRESHOLD)

    def apply_to(self, session: Session) -> None:
        editing.set_threshold(session, self.unit, self.threshold)


class SetPotentiometer(Command):
    unit: Index
    lamp: Index
    volts: float

    def apply_to(self, session: Session) -> None:
        editing.set_potentiometer(session, self.unit, self.lamp, self.volts)


class DisableUnits(Command):
    unit: Index | None = None

    def apply_to(self, session: Session) -> None:
        editing.disable_units(session, self.unit)


class EnableUnits(Command):
    unit: Index | None = None

    def apply_to(self, session: Session) -> None:
        editing.enable_units(session, self.unit)


class UndoChange(Command):
    def apply_to(self, session: Session) -> None:
        session.revert_change(is_redo=False)


class RedoChange(Command):
    def apply_to(self, session: Session) -> None:
        session.revert_change(is_redo=True)


# These keys and each class's field names are the WebSocket protocol.
COMMANDS: dict[str, type[Command]] = {
    "run": SetRunning,
    "pace": SetPace,
    "step": StepTraining,
    "skip": SkipReplugging,
    "draw": ShowDrawing,
    "fit": SetFraming,
    "sample": ShowSample,
    "character": ShowCharacter,
    "frame": ShowFrame,
    "explain": SetExplaining,
    "reread": RereadPage,
    "close": ClosePage,
    "teach": TeachPicture,
    "forget": ResetMachine,
    "pick": SelectUnit,
    "cord": EditCord,
    "plug": PlugNamedCord,
    "delay": SetDelay,
    "threshold": SetThreshold,
    "turn": SetPotentiometer,
    "knock": DisableUnits,
    "repair": EnableUnits,
    "undo": UndoChange,
    "redo": RedoChange,
}


def dispatch_command(session: Session, message: str | bytes) -> None:
    """Apply one message to `session`, or raise `InputError` and change nothing."""
    if isinstance(message, bytes):
        session.show_image(message)
    else:
        _parse_command(message).apply_to(session)


def _parse_command(message: str) -> Command:
    if len(message) > MAX_MESSAGE_LENGTH:
        raise InputError(f"message must have at most {MAX_MESSAGE_LENGTH:,} characters, got {len(message):,}")
    try:
        fields = json.loads(message)
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict) or not isinstance(fields.get("do"), str):
        raise InputError(f'message must be a JSON object such as {{"do": "undo"}}, got {message!r:.60}')
    name = parse_choice(fields.pop("do")[:_MAX_COMMAND_NAME_LENGTH], tuple(COMMANDS), "command")
    return COMMANDS[name].from_mapping(fields)
