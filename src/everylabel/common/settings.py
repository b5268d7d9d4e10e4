"""The base of everything that a study file can say."""

import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator
from pydantic_core import PydanticCustomError

from everylabel.common.messages import suggest

MAX_RUNS = 100_000  # on one dataset
LONGEST_NAME = 100
_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?")


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                context = {"key": str(key), "hint": suggest(str(key), cls.model_fields)}
                raise PydanticCustomError("unknown_key", 'unknown key "{key}".{hint}', context)
        return given


Distinct = AfterValidator(lambda values: list(dict.fromkeys(values)))
OneOrMany = BeforeValidator(lambda given: given if isinstance(given, list | tuple) else [given])
# Names become folders and wildcards.
Name = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]*$")]
Share = Annotated[float, Field(ge=0, le=1)]
Seeds = Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(min_length=1), Distinct]


def as_name(text: str) -> str:
    """A `Name` without hyphens, which in a folder's name stand for colons."""
    return re.sub(r"[^A-Za-z0-9.]+", "_", text).strip("_.")[:LONGEST_NAME]


def with_numbers(given: Any) -> Any:
    """Reads the numbers in free-form options. YAML takes 1e-3 for text, and Snakemake's --config every number."""
    if isinstance(given, dict):
        return {key: with_numbers(value) for key, value in given.items()}
    if isinstance(given, list):
        return [with_numbers(value) for value in given]
    return json.loads(given) if isinstance(given, str) and _NUMBER.fullmatch(given) else given


def merge(base: Any, changes: Any) -> Any:
    """Maps merge key by key, a null removes a key that `base` has, and all else replaces."""
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    merged = base | {key: merge(base.get(key), value) for key, value in changes.items()}
    return {key: value for key, value in merged.items() if not (key in base and changes.get(key, 0) is None)}


def named_entries(given: Any) -> Any:
    """Lets a study list datasets by name alone, or leave an entry empty."""
    if isinstance(given, str):
        given = [given]
    if isinstance(given, list) and all(isinstance(name, str) for name in given):
        given = dict.fromkeys(given)
    return {name: {} if entry is None else entry for name, entry in given.items()} if isinstance(given, dict) else given
