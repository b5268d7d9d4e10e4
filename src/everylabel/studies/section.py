"""What the sections of a study file that list datasets have in common."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import field_validator, model_validator

from everylabel.common.messages import suggest
from everylabel.common.settings import Settings, merge, named_entries
from everylabel.studies.datasets.catalog import CATALOG


class DatasetSection(Settings, ABC):
    if TYPE_CHECKING:  # each kind declares the field, with its own subclass of `Source`
        datasets: dict[str, Any]

    shared: ClassVar[type[Settings]]
    """Its keys may be given for all datasets of the section, or under one dataset for it alone."""
    run_noun: ClassVar[str]

    @model_validator(mode="before")
    @classmethod
    def _hand_down_to_the_datasets(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(datasets := named_entries(given.get("datasets")), dict):
            return given
        for_all = {key: value for key, value in given.items() if key in cls.shared.model_fields}
        return given | {"datasets": {name: merge(for_all, own) for name, own in datasets.items()}}

    @field_validator("datasets", check_fields=False)
    @classmethod
    def _findable(cls, datasets: dict[str, Any]) -> dict[str, Any]:
        for name, own in datasets.items():
            if (own.source or name) not in CATALOG and not (own.format or own.path or own.url):
                raise ValueError(f'unknown dataset "{name}".{suggest(name, CATALOG)} For your own data, give its path.')
        return datasets

    @abstractmethod
    def runs_on(self, dataset: str) -> int:
        """How many models are scored on this dataset."""

    @abstractmethod
    def smallest(self) -> Self:
        """The section for a preflight, with every method or strategy, and as little else as can run."""
