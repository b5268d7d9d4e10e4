"""What a study says about the benchmark of priced questions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from everylabel.common.own_code import OWN_NAME
from everylabel.common.settings import (
    MAX_RUNS,
    Distinct,
    Name,
    OneOrMany,
    Seeds,
    Settings,
    as_name,
    merge,
    named_entries,
    require_known,
    with_numbers,
)
from everylabel.methods.own import method_folder
from everylabel.studies.datasets.source import Source
from everylabel.training.settings import Training

RUNS_FILE = "priced_runs.csv"


@dataclass(frozen=True)
class PricedStrategy:
    """A shipped strategy is the function of its name in `strategies`."""

    title: str
    asks_coarsely: bool = True  # if not, one run serves all prices


STRATEGIES = {
    "precise_random": PricedStrategy("All precise, at random", asks_coarsely=False),
    "all_coarse": PricedStrategy("All coarse"),
    "coarse_then_precise": PricedStrategy("Coarse, then precise at random"),
    "uncertainty": PricedStrategy("Uncertainty sampling", asks_coarsely=False),
    "coverage": PricedStrategy("Coverage (ours)"),
}

_Rising = Field(min_length=1), OneOrMany, Distinct, AfterValidator(sorted)


def _require_strategy(name: str) -> str:
    return name if OWN_NAME.fullmatch(name) else require_known(name, STRATEGIES, "strategy")


def _listed_strategy(name: str, field: ValidationInfo) -> str:
    return name if name in field.data.get("strategy_settings", ()) else _require_strategy(name)


class StrategyVariant(Settings):
    use: Annotated[str, AfterValidator(_require_strategy)]
    """A shipped strategy, or `module:function` for your own."""
    title: Annotated[str, Field(min_length=1)] | None = None
    """What tables and figures call it. By default, made from its settings."""
    options: Annotated[dict[str, Any], AfterValidator(with_numbers)] = {}
    """Passed to the strategy as keywords."""

    def words(self) -> list[str]:
        return [f"{key} = {value}" for key, value in self.options.items()]

    def name(self) -> str:
        """In priced_runs.csv and in folders. It leaves out the title, so that rewording that reruns nothing."""
        return as_name(" ".join([self.use.rpartition(":")[2], *self.words()])) if self.options else self.use


_VARIANTS = TypeAdapter(dict[str, list[StrategyVariant]])
# Entries have become names by the time that the field is read. This tells the schema what a file may hold.
_OR_ENTRIES = BeforeValidator(lambda names: names, json_schema_input_type=list[str | StrategyVariant])
_Strategies = Annotated[list[Annotated[str, AfterValidator(_listed_strategy)]], Field(min_length=1), OneOrMany]


class PricedGrid(Settings):
    strategy_settings: dict[str, StrategyVariant] = {}
    """The entries of `strategies`, by the names that they get."""
    strategies: Annotated[_Strategies, Distinct, _OR_ENTRIES] = [*STRATEGIES]
    """Shipped strategies by name, your own as `module:function`, or entries with `use`, `title` and `options`."""
    costs: Annotated[list[Annotated[float, Field(ge=1, le=1e7)]], *_Rising] = [25, 50, 75, 100, 150, 200, 300, 400]
    """What may have been spent after each round. A precise question costs 1."""
    coarse_prices: Annotated[list[Annotated[float, Field(ge=0.01, le=1)]], *_Rising] = [0.25, 0.5, 1]
    """What a coarse question costs."""
    coarse_depth: PositiveInt = 2
    """The depth down to which it asks. The root has depth 0."""
    seeds: Annotated[Seeds, OneOrMany] = [0, 1, 2]
    target: Annotated[float, Field(gt=0, le=100)] = 90
    """The top-1 accuracy, in percent, whose cost the table states."""

    @model_validator(mode="before")
    @classmethod
    def _name_the_entries(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(listed := given.get("strategies"), list)):
            return given
        entries = _VARIANTS.validate_python({"strategies": [own for own in listed if isinstance(own, dict)]})[
            "strategies"
        ]
        if not entries:
            return given
        in_order = iter(entries)
        names = [next(in_order).name() if isinstance(own, dict) else own for own in listed]
        if repeated := [entry.use for entry in entries if names.count(entry.name()) > 1]:
            raise ValueError(f"`strategies` has {repeated[0]} twice with the same options.")
        return given | {"strategies": names, "strategy_settings": {entry.name(): entry for entry in entries}}

    def settings_of(self, strategy: str) -> StrategyVariant:
        return self.strategy_settings.get(strategy) or StrategyVariant(use=strategy)

    def title_of(self, strategy: str) -> str:
        own = self.settings_of(strategy)
        return own.title or ", ".join([self._entry(strategy).title, *own.words()])

    def own_code(self) -> list[str]:
        return [use for name in self.strategies if (use := self.settings_of(name).use) not in STRATEGIES]

    def _entry(self, strategy: str) -> PricedStrategy:
        use = self.settings_of(strategy).use
        return STRATEGIES.get(use) or PricedStrategy(use)

    def prices_of(self, strategy: str) -> list[float]:
        """Those at which it is run. 0 stands for any, where it asks nothing coarse."""
        return self.coarse_prices if self._entry(strategy).asks_coarsely else [0.0]

    def runs(self) -> Iterator[tuple[str, float, int, float]]:
        """The strategy, price, seed and cost of each."""
        for strategy in self.strategies:
            yield from product([strategy], self.prices_of(strategy), self.seeds, self.costs)

    def prediction_files(self, dataset: str) -> list[str]:
        """Within a study's results."""
        runs = product(map(method_folder, self.strategies), self.seeds)
        return [f"priced/{dataset}/{strategy}/seed{seed}.npz" for strategy, seed in runs]

    def scored_files(self, dataset: str) -> list[str]:
        return [f"data/{dataset}/hierarchy.json", f"data/{dataset}/test_labels.npy", *self.prediction_files(dataset)]


class PricedDataset(Source):
    training: Training = Training()
    """The features. The learner is always `refine`, with a frozen head."""
    names: bool = False
    """Whether the learner also compares the training images with the class names."""
    names_model: str | None = None
    """The open_clip model for that, as hf-hub:owner/model or a folder. By default, SigLIP 2."""

    def named_parts(self) -> set[str]:
        return {"train"} if self.names else set()

    @field_validator("training")
    @classmethod
    def _gives_features(cls, training: Training) -> Training:
        if training.regime != "frozen":
            raise ValueError("the learner is trained anew after every round, so the regime must be `frozen`.")
        return training


class PricedSettings(PricedGrid):
    datasets: Annotated[dict[Name, PricedDataset], Field(min_length=1)]
    """Datasets with a hierarchy. Their training labels are the oracle's answers."""
    training: Training = Training()
    """For all of them."""
    names: bool = False
    """For all of them: whether the learner also compares the training images with the class names."""
    names_model: str | None = None
    """For all of them."""

    @model_validator(mode="before")
    @classmethod
    def _hand_down_to_the_datasets(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(datasets := named_entries(given.get("datasets")), dict):
            return given
        shared = {key: value for key, value in given.items() if key in ("training", "names", "names_model")}
        return given | {"datasets": {name: merge(shared, own) for name, own in datasets.items()}}

    @field_validator("datasets")
    @classmethod
    def _findable(cls, datasets: dict[str, PricedDataset]) -> dict[str, PricedDataset]:
        return {name: own.require_findable(name) for name, own in datasets.items()}

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if (runs := self.run_count()) > MAX_RUNS:
            raise ValueError(f"the grid has {runs:,} runs per dataset, and the limit is {MAX_RUNS:,}.")
        return self

    def run_count(self) -> int:
        """How often the learner is trained on each dataset."""
        return sum(len(self.prices_of(name)) for name in self.strategies) * len(self.seeds) * len(self.costs)

    def grid(self) -> PricedGrid:
        return PricedGrid(**self.model_dump(include=set(PricedGrid.model_fields)))
