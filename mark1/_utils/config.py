"""Frozen, validated settings, whose errors name the field, the rule and the value."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self, cast, get_args, get_origin

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from mark1._utils.durations import parse_duration, serialize_duration
from mark1._utils.errors import InputError, suggest_name


def split_names(value: Any) -> Any:
    return [name.strip() for name in value.split(",") if name.strip()] if isinstance(value, str) else value


Names = Annotated[list[str], BeforeValidator(split_names)]
Duration = Annotated[int, BeforeValidator(parse_duration), PlainSerializer(serialize_duration)]
Count = Annotated[int, Field(ge=0, lt=2**62)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]


class Config(BaseModel):
    """Base of all settings. Keys and named choices are case-insensitive."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True
    )

    @classmethod
    def from_mapping(cls, settings: Mapping[str, Any]) -> Self:
        """Validate settings, raising `InputError` for the first invalid one."""
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise InputError(cls._format_error(error.errors()[0])) from None

    @classmethod
    def extract_from(cls, config: "Config") -> Self:
        """Return an instance with the values of this class's fields in `config`, an instance of a subclass."""
        return cast(Self, cls.model_construct(**{name: getattr(config, name) for name in cls.model_fields}))

    @classmethod
    def list_dotted_keys(cls) -> list[str]:
        """Return every key, with those of a nested section as "section.key"."""
        keys = []
        for name, field in cls.model_fields.items():
            section = field.annotation
            keys.append(name)
            if isinstance(section, type) and issubclass(section, Config):
                keys += [f"{name}.{key}" for key in section.list_dotted_keys()]
        return keys

    def dump_explicit(self) -> dict[str, Any]:
        """Return the settings that were set explicitly, in the form that `from_mapping` reads."""
        return self.model_dump(mode="json", exclude_unset=True)

    @model_validator(mode="before")
    @classmethod
    def _normalize_case(cls, settings: Any) -> Any:
        return cls.normalize_settings(settings) if isinstance(settings, Mapping) else settings

    @classmethod
    def normalize_settings(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Return `settings` with their keys and named choices in lower case."""
        normalized = normalize_keys(settings)
        fields = cls.model_fields
        for key, value in normalized.items():
            annotation = fields[key].annotation if key in fields else None
            if get_origin(annotation) is Literal:
                normalized[key] = parse_choice(value, get_args(annotation), key)
            elif isinstance(value, bool) and annotation not in (bool, None):
                # Otherwise pydantic would accept true as the number 1.
                normalized[key] = str(value).lower()
        return normalized

    @classmethod
    def _format_error(cls, error: Mapping[str, Any]) -> str:
        dotted_key = ".".join(part for part in error["loc"] if isinstance(part, str) and part.isidentifier())
        if error["type"] == "extra_forbidden":
            dotted_key = ".".join(map(str, error["loc"]))
            return f"unknown key {dotted_key!r}; {cls._suggest_key(dotted_key)}"
        if error["type"] == "value_error":
            message = str(error["ctx"]["error"])
        elif error["type"] == "model_type" and (section_keys := cls._list_section_keys(dotted_key)):
            message = f"this is a section, not a value; set a key in it, such as {section_keys[0]}"
        else:
            rule = error["msg"].removeprefix("Input ").split(", unable")[0]
            message = f"{rule}, got {error['input']!r:.60}"
        return f"{dotted_key}: {message}" if dotted_key else message

    @classmethod
    def _list_section_keys(cls, section: str) -> list[str]:
        return [key for key in cls.list_dotted_keys() if key.rpartition(".")[0] == section]

    @classmethod
    def _suggest_key(cls, dotted_key: str) -> str:
        section, _, name = dotted_key.rpartition(".")
        other_section_keys = [key for key in cls.list_dotted_keys() if key.rpartition(".")[2] == name]
        if other_section_keys:
            return f"did you mean {other_section_keys[0]!r}?"
        return suggest_name(name, [key.rpartition(".")[2] for key in cls._list_section_keys(section)])


def normalize_key(key: object) -> str:
    """Return `key` in lower case, with underscores for hyphens."""
    return str(key).strip().lower().replace("-", "_")


def normalize_keys(settings: Mapping[str, Any]) -> dict[str, Any]:
    normalized: dict[str, Any] = {}
    for raw_key, value in settings.items():
        if (key := normalize_key(raw_key)) in normalized:
            raise InputError(f"{key!r} is given twice; remove one")
        normalized[key] = value
    return normalized


def parse_choices(value: str | Iterable[str], choices: tuple[str, ...], noun: str) -> tuple[str, ...]:
    """Return the distinct `choices` that a sequence names, or a string with commas."""
    items = value.split(",") if isinstance(value, str) and value else value
    if not isinstance(items, Iterable) or not (names := [parse_choice(item, choices, noun) for item in items]):
        raise InputError(f"at least one {noun} must be named, got {value!r}; choose from {', '.join(choices)}")
    return tuple(dict.fromkeys(names))


def parse_choice(value: object, choices: tuple[str, ...], parameter: str) -> str:
    """Return the one of `choices` that matches `value`, ignoring case and the difference between - and _."""
    name = str(value).strip().lower()
    for spelling in (name.replace("-", "_"), name.replace("_", "-"), name):
        if spelling in choices:
            return spelling
    raise InputError(f"unknown {parameter} {value!r}; {suggest_name(name, choices)}")
