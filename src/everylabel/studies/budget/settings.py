"""What a study says about the annotation-budget benchmark."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, PositiveFloat, field_validator, model_validator

from everylabel.budget.settings import Proposals, StrategySettings
from everylabel.budget.strategies import ALWAYS_RUN, CEILING, STRATEGIES, check_strategy
from everylabel.common.settings import MAX_RUNS, Distinct, Name, OneOrMany, Seeds, Settings, merge, named_entries
from everylabel.studies.datasets.catalog import CatalogEntry
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.datasets.source import Source
from everylabel.training.settings import Training

MEASURED_ACCEPTANCE = {"cifar10h": 0, "turkey": 0.14, "micebone": 0.41, "plankton": 0.65}
USUAL_ACCEPTANCE = 0.1


class Conditions(Settings):
    """Given under `budget` for all its datasets, or under one dataset for it alone."""

    training: Training = Training()
    """The fixed model, and the features that strategies see."""
    penalty: PositiveFloat = 0.1
    """The L2 penalty of the frozen head, the same for all strategies."""
    proposals: Proposals = Proposals()

    @field_validator("training")
    @classmethod
    def _gives_features(cls, training: Training) -> Training:
        if training.weights == "scratch":
            raise ValueError("strategies see a trained backbone's features, so the weights cannot be `scratch`.")
        return training


class BudgetDataset(Conditions, Source):
    def entry(self, name: str, default_format: str = "votes") -> CatalogEntry:
        return super().entry(name, default_format)

    def proposals_on(self, name: str) -> Proposals:
        """With its `acceptance` filled in."""
        usual = MEASURED_ACCEPTANCE.get(self.source or name, USUAL_ACCEPTANCE)
        return Proposals(**{"acceptance": usual} | self.proposals.model_dump(exclude_none=True))


def _named_strategies(given: Any) -> Any:
    """Lets a study write `module:function` for a name, or in place of an entry."""
    if not isinstance(entries := named_entries(given), dict):
        return entries
    strategies = {}
    for key, entry in entries.items():
        name, entry = key, {"use": entry} if isinstance(entry, str) else entry
        if ":" in str(key) and isinstance(entry, dict):
            name, entry = key.rpartition(":")[2], {"use": key} | entry
        if name in strategies:
            raise ValueError(f'two strategies are named "{name}". Write them as `name: module:function`.')
        strategies[name] = entry
    return strategies


class BudgetSettings(Conditions):
    datasets: Annotated[dict[Name, BudgetDataset], Field(min_length=1)]
    """Datasets with several votes per image."""
    strategies: Annotated[dict[Name, StrategySettings], BeforeValidator(_named_strategies)] = {
        name: StrategySettings() for name, entry in STRATEGIES.items() if not entry.peer
    }
    """By default all that are shipped, except peers. `smoothing` and the ceiling `all_votes` always run."""
    budgets: Annotated[list[PositiveFloat], Field(min_length=1), OneOrMany, Distinct] = [0.1, 0.2, 0.5, 1, 3, 5, 10]
    """Annotations per image that is not for testing."""
    slices: Annotated[list[Annotated[int, Field(ge=0, le=5)]], Field(min_length=1), OneOrMany, Distinct] = [1, 2, 3]
    """Slice v validates on fold v + 1 and tests on the next. Slice 0, for development, trains on 1 and tests on 2."""
    seeds: Annotated[Seeds, OneOrMany] = [0, 1]
    """Independent repeats of the annotator's answers. Kappa needs two."""

    @model_validator(mode="before")
    @classmethod
    def _hand_down_the_conditions(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(datasets := named_entries(given.get("datasets")), dict):
            return given
        shared = {key: value for key, value in given.items() if key in Conditions.model_fields}
        return given | {"datasets": {name: merge(shared, own) for name, own in datasets.items()}}

    @field_validator("datasets")
    @classmethod
    def _have_votes(cls, datasets: dict[str, BudgetDataset]) -> dict[str, BudgetDataset]:
        for name, own in datasets.items():
            if not FORMATS[own.require_findable(name).entry(name).format].has_votes:
                raise ValueError(f"{name} has no votes. The benchmark reads the formats `votes` and `dcic`.")
        return datasets

    @field_validator("strategies")
    @classmethod
    def _known_strategies(cls, strategies: dict[str, StrategySettings]) -> dict[str, StrategySettings]:
        for name, own in strategies.items():
            check_strategy(name, own.use or name, own.options)
        return strategies

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if 0 in self.slices and len(self.slices) > 1:
            raise ValueError("slice 0 is for development, and cannot be averaged with others. Run it alone.")
        if (runs := self.runs("")) > MAX_RUNS:
            raise ValueError(f"the grid has {runs:,} runs per dataset, and the limit is {MAX_RUNS:,}.")
        return self

    def competitors(self) -> dict[str, StrategySettings]:
        """The study's strategies and those that always run, each with its `use`."""
        named = dict.fromkeys(ALWAYS_RUN, StrategySettings()) | self.strategies
        return {name: StrategySettings(use=own.use or name, options=own.options) for name, own in named.items()}

    def own_code(self) -> list[str]:
        return [own.use for own in self.strategies.values() if own.use and ":" in own.use]

    def budgets_of(self, strategy: str) -> list[float | None]:
        return [None] if strategy == CEILING else [*map(float, sorted(self.budgets))]

    def runs(self, dataset: str) -> int:
        """How often the fixed model is trained on this dataset."""
        return sum(len(self.budgets_of(name)) for name in self.competitors()) * len(self.slices) * len(self.seeds)
