"""What a study says about the benchmark of priced questions."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveInt, field_validator, model_validator

from everylabel.common.own_code import OWN_NAME
from everylabel.common.settings import (
    MAX_RUNS,
    Distinct,
    Name,
    OneOrMany,
    Seeds,
    Settings,
    merge,
    named_entries,
    require_known,
)
from everylabel.datasets.source import Source
from everylabel.methods.own import method_folder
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

StrategyName = Annotated[
    str, AfterValidator(lambda name: name if OWN_NAME.fullmatch(name) else require_known(name, STRATEGIES, "strategy"))
]
_Rising = Field(min_length=1), OneOrMany, Distinct, AfterValidator(sorted)


def strategy_entry(name: str) -> PricedStrategy:
    return STRATEGIES.get(name) or PricedStrategy(name)


class PricedGrid(Settings):
    strategies: Annotated[list[StrategyName], Field(min_length=1), OneOrMany, Distinct] = [*STRATEGIES]
    """Shipped strategies by name, and your own as `module:function`."""
    costs: Annotated[list[Annotated[float, Field(ge=1, le=1e7)]], *_Rising] = [25, 50, 75, 100, 150, 200, 300, 400]
    """What may have been spent after each round. A precise question costs 1."""
    coarse_prices: Annotated[list[Annotated[float, Field(ge=0.01, le=1)]], *_Rising] = [0.25, 0.5, 1]
    """What a coarse question costs."""
    coarse_depth: PositiveInt = 2
    """The depth down to which it asks. The root has depth 0."""
    seeds: Annotated[Seeds, OneOrMany] = [0, 1, 2]
    target: Annotated[float, Field(gt=0, le=100)] = 90
    """The top-1 accuracy, in percent, whose cost the table states."""

    def prices_of(self, strategy: str) -> list[float]:
        """Those at which it is run. 0 stands for any, where it asks nothing coarse."""
        return self.coarse_prices if strategy_entry(strategy).asks_coarsely else [0.0]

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
