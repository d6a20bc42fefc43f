"""The TOML file of symptoms and hypotheses."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, field_validator, model_validator

from mark1._utils.config import Config, normalize_keys
from mark1._utils.errors import InputError, prefix_errors, suggest_name
from mark1._utils.files import AnyPath, as_path, read_toml
from mark1.io.tables.columns import fold_text
from mark1.textbook.bayes_rule import DEFAULT_ACCEPT, DEFAULT_REJECT

EXAMPLE_FILE = Path(__file__).with_name("misconceptions.toml")
_MAX_PAIRS = 10**6  # symptoms × hypotheses
Name = Annotated[str, Field(min_length=1)]


class _Entry(Config):
    name: Name


class Symptom(_Entry):
    question: str = ""


class Hypothesis(_Entry):
    prior: float = Field(ge=0, le=1)
    symptoms: dict[str, tuple[float, float]]  # p⁺ and p⁻

    @field_validator("symptoms", mode="before")
    @classmethod
    def _check_likelihoods(cls, symptoms: Any) -> Any:
        if not isinstance(symptoms, Mapping):
            raise InputError(f"must be a table, as in symptoms = {{ NAME = [0.9, 0.1] }}, got {symptoms!r:.60}")
        for name, pair in symptoms.items():
            if not (isinstance(pair, list | tuple) and len(pair) == 2 and all(map(_is_probability, pair))):
                raise InputError(f"{name!r} needs two probabilities from 0 to 1, as in [0.9, 0.1], got {pair!r:.60}")
        return symptoms


class ConsultationConfig(Config):
    scale: float = Field(5, gt=0)  # the answer that means a definite yes
    accept: float = Field(DEFAULT_ACCEPT, gt=0, lt=1)
    reject: float = Field(DEFAULT_REJECT, ge=0, lt=1)

    @model_validator(mode="after")
    def _check_thresholds(self) -> Self:
        if self.reject > self.accept:
            raise InputError(f"reject must be at most accept ({self.accept:g}), got {self.reject:g}")
        return self


class _FileConfig(ConsultationConfig):
    title: str = ""
    symptom: Any = None
    hypothesis: Any = None


@dataclass(frozen=True)
class KnowledgeBase:
    title: str
    symptoms: list[Symptom]
    hypotheses: list[Hypothesis]
    settings: ConsultationConfig


Entry = TypeVar("Entry", bound=_Entry)


def read_knowledge_base(source: AnyPath | Mapping[str, Any], overrides: Mapping[str, Any]) -> KnowledgeBase:
    """Read a file, the bundled example's name, or a mapping shaped like a file. `overrides` replaces its settings."""
    if isinstance(source, Mapping):
        return _parse_knowledge_base(source, overrides)
    is_example = isinstance(source, str) and source.lower() == EXAMPLE_FILE.stem
    contents = read_toml(EXAMPLE_FILE if is_example else as_path(source))
    with prefix_errors(source):
        return _parse_knowledge_base(contents, overrides)


def _parse_knowledge_base(contents: Mapping[str, Any], overrides: Mapping[str, Any]) -> KnowledgeBase:
    file = _FileConfig.from_mapping(normalize_keys(contents) | dict(overrides))
    symptoms = _parse_entries(Symptom, "symptom", file.symptom)
    hypotheses = _parse_entries(Hypothesis, "hypothesis", file.hypothesis)
    if len(symptoms) * len(hypotheses) > _MAX_PAIRS:
        raise InputError(
            f"symptoms × hypotheses must be at most {_MAX_PAIRS:,}, got {len(symptoms):,} × {len(hypotheses):,}"
        )
    names = dict.fromkeys(symptom.name for symptom in symptoms)
    hypotheses = [_resolve_symptom_names(hypothesis, names) for hypothesis in hypotheses]
    return KnowledgeBase(file.title, symptoms, hypotheses, ConsultationConfig.extract_from(file))


def _resolve_symptom_names(hypothesis: Hypothesis, names: Collection[str]) -> Hypothesis:
    """Respell each symptom of `hypothesis` as in `names`, from which it may differ in case or normalization."""
    if all(name in names for name in hypothesis.symptoms):
        return hypothesis
    spellings = defaultdict(list)
    for name in names:
        spellings[fold_text(name)].append(name)
    pairs = {}
    with prefix_errors(f"hypothesis {hypothesis.name!r}"):
        for name, pair in hypothesis.symptoms.items():
            matches = [name] if name in names else spellings[fold_text(name)]
            if len(matches) != 1:
                raise InputError(f"no symptom is named {name!r}; {suggest_name(name, names)}")
            if matches[0] in pairs:
                raise InputError(f"symptom {name!r} is given twice; remove one")
            pairs[matches[0]] = pair
    return hypothesis.model_copy(update={"symptoms": pairs})


def _parse_entries(entry_type: type[Entry], table_name: str, tables: Any) -> list[Entry]:
    if not (isinstance(tables, list) and tables and all(isinstance(table, Mapping) for table in tables)):
        raise InputError(f"the file must have one or more [[{table_name}]] tables, in double brackets")
    required_keys = [key for key, field in entry_type.model_fields.items() if field.is_required()]
    entries = []
    for number, table in enumerate(map(normalize_keys, tables), 1):
        with prefix_errors(f"{table_name} {table.get('name', number)!r}"):
            missing_keys = [key for key in required_keys if key not in table]
            if missing_keys:
                raise InputError(f"`{missing_keys[0]}` is missing; add it")
            entries.append(entry_type.from_mapping(table))
    name, count = Counter(entry.name for entry in entries).most_common(1)[0]
    if count > 1:
        raise InputError(f"{table_name} {name!r} is given twice; rename or remove one")
    return entries


def _is_probability(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value <= 1
