"""What a study says about the benchmarks in which strategies spend a budget: on votes, and on priced questions."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from everylabel.budget.strategies import ALWAYS_RUN, CEILING, PRICED_STRATEGIES, STRATEGIES, check_strategy
from everylabel.common.settings import (
    MAX_RUNS,
    Distinct,
    Name,
    OneOrMany,
    Seeds,
    Settings,
    as_name,
    named_entries,
    with_numbers,
)
from everylabel.methods.own import method_folder
from everylabel.studies.datasets.catalog import CatalogEntry, Source
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.section import DatasetSection
from everylabel.training.settings import Training

MEASURED_ACCEPTANCE = {"cifar10h": 0, "turkey": 0.14, "micebone": 0.41, "plankton": 0.65}
USUAL_ACCEPTANCE = 0.1
_Some = Field(min_length=1), OneOrMany, Distinct
_Rising = *_Some, AfterValidator(sorted)


class StrategySettings(Settings):
    use: str = ""
    """A shipped strategy, or `module:function` for your own. By default, the shipped one of this name."""
    options: Annotated[dict[str, Any], AfterValidator(with_numbers)] = {}
    """Passed to the strategy as keywords."""


class Benchmark(DatasetSection):
    """Every dataset gets the same strategies, and the same grid."""

    @abstractmethod
    def competitors(self) -> Mapping[str, StrategySettings]:
        """The strategies by name."""

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if (runs := self.runs_on("")) > MAX_RUNS:
            raise ValueError(f"the grid has {runs:,} runs per dataset, and the limit is {MAX_RUNS:,}.")
        return self

    def own_code(self) -> list[str]:
        return [own.use for own in self.competitors().values() if ":" in own.use]


class Proposals(Settings):
    """How the simulated annotator treats a proposed class."""

    acceptance: Annotated[float, Field(ge=0, lt=0.99)] | None = None
    """δ: the chance of accepting a proposal that nobody would choose. By default as measured by DCIC, or else 0.1."""
    cost: Annotated[float, Field(ge=0.01, le=1)] = 0.4
    """The price of an annotation with a proposal. One without costs 1."""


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
        """The dataset's `proposals`, with their `acceptance` filled in."""
        usual = MEASURED_ACCEPTANCE.get(self.source or name, USUAL_ACCEPTANCE)
        return Proposals(**{"acceptance": usual} | self.proposals.model_dump(exclude_none=True))


def _named_strategies(given: Any) -> Any:
    """Lets a study write `module:function` for a name, or in place of an entry."""
    if not isinstance(entries := named_entries(given), dict):
        return entries
    strategies = {}
    for key, entry in entries.items():
        name, entry = str(key).rpartition(":")[2], {"use": entry} if isinstance(entry, str) else entry
        if name in strategies:
            raise ValueError(f'two strategies are named "{name}". Write them as `name: module:function`.')
        strategies[name] = {"use": key} | entry if isinstance(entry, dict) else entry
    return strategies


class BudgetSettings(Benchmark, Conditions):
    shared, run_noun = Conditions, "budget run"

    datasets: Annotated[dict[Name, BudgetDataset], Field(min_length=1)]
    """Datasets with several votes per image."""
    strategies: Annotated[dict[Name, StrategySettings], BeforeValidator(_named_strategies)] = {
        name: StrategySettings(use=name) for name, entry in STRATEGIES.items() if not entry.peer
    }
    """By default all that are shipped, except peers. `smoothing` and the ceiling `all_votes` always run."""
    budgets: Annotated[list[PositiveFloat], *_Some] = [0.1, 0.2, 0.5, 1, 3, 5, 10]
    """Annotations per image that is not for testing."""
    slices: Annotated[list[Annotated[int, Field(ge=0, le=5)]], *_Some] = [1, 2, 3]
    """Slice v validates on fold v + 1 and tests on the next. Slice 0, for development, trains on 1 and tests on 2."""
    seeds: Annotated[Seeds, OneOrMany] = [0, 1]
    """Independent repeats of the annotator's answers. Kappa needs two."""

    @field_validator("datasets")
    @classmethod
    def _have_votes(cls, datasets: dict[str, BudgetDataset]) -> dict[str, BudgetDataset]:
        for name, own in datasets.items():
            if not FORMATS[own.entry(name).format].has_votes:
                raise ValueError(f"{name} has no votes. The benchmark reads the formats `votes` and `dcic`.")
        return datasets

    @field_validator("strategies")
    @classmethod
    def _known_strategies(cls, strategies: dict[str, StrategySettings]) -> dict[str, StrategySettings]:
        for name, own in strategies.items():
            if own.use != name and name in (*STRATEGIES, CEILING):
                remedy = f"Give {own.use} another, as in `mine: {own.use}`."
                raise ValueError(f'"{name}" is the name of a shipped strategy. {remedy}')
            if name != CEILING:
                check_strategy(own.use, own.options, STRATEGIES)
            elif own.options:
                raise ValueError(f"{CEILING} takes no options.")
        return strategies

    @field_validator("slices")
    @classmethod
    def _development_stands_alone(cls, slices: list[int]) -> list[int]:
        if 0 in slices and len(slices) > 1:
            raise ValueError("slice 0 is for development, and cannot be averaged with others. Run it alone.")
        return slices

    def competitors(self) -> dict[str, StrategySettings]:
        """The study's strategies, and those that always run."""
        return {name: StrategySettings(use=name) for name in ALWAYS_RUN} | self.strategies

    def budgets_of(self, strategy: str) -> list[float | None]:
        return [None] if strategy == CEILING else [*map(float, sorted(self.budgets))]

    def runs_on(self, dataset: str) -> int:
        return sum(len(self.budgets_of(name)) for name in self.competitors()) * len(self.slices) * len(self.seeds)

    def smallest(self) -> Self:
        once = {"budgets": [min(self.budgets)], "slices": self.slices[:1], "seeds": self.seeds[:1]}
        return self.model_copy(update=once)


class PricedStrategy(StrategySettings):
    use: str
    """A shipped strategy, or `module:function` for your own."""
    title: Annotated[str, Field(min_length=1)] | None = None
    """What tables and figures call it. By default, made from its settings."""

    @model_validator(mode="after")
    def _known(self) -> Self:
        check_strategy(self.use, self.options, PRICED_STRATEGIES)
        return self

    def shown_title(self) -> str:
        usual = PRICED_STRATEGIES[self.use].title if self.use in PRICED_STRATEGIES else self.use
        return self.title or ", ".join([usual, *self.words()])

    def words(self) -> list[str]:
        return [f"{key} = {value}" for key, value in self.options.items()]

    def name(self) -> str:
        """Its name in priced_runs.csv and in folders, which leaves out the title, so that a new one reruns nothing."""
        spelled = " ".join([self.use.rpartition(":")[2], *self.words()]).replace("-", " minus ")
        return as_name(spelled) if self.options else self.use


_ByNameOrEntry = BeforeValidator(
    lambda given: {"use": given} if isinstance(given, str) else given, json_schema_input_type=str | PricedStrategy
)


class PricedGrid(Settings):
    strategies: Annotated[list[Annotated[PricedStrategy, _ByNameOrEntry]], Field(min_length=1), OneOrMany] = [
        PricedStrategy(use=name) for name in PRICED_STRATEGIES
    ]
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

    @field_validator("strategies")
    @classmethod
    def _named_apart(cls, entries: list[PricedStrategy]) -> list[PricedStrategy]:
        by_name: dict[str, PricedStrategy] = {}
        by_title: dict[str, PricedStrategy] = {}
        for entry in entries:
            if by_name.setdefault(entry.name(), entry) != entry:
                raise ValueError(f"`strategies` has {entry.use} twice with the same options.")
            if by_title.setdefault(entry.shown_title(), entry) != entry:
                raise ValueError(f'two strategies have the title "{entry.shown_title()}". Give each its own.')
        return list(by_name.values())

    @staticmethod
    def within(section: Any) -> "PricedGrid":
        """The grid among the keys of a section, as a study or a record has them."""
        return PricedGrid(**{key: value for key, value in dict(section).items() if key in PricedGrid.model_fields})

    def competitors(self) -> dict[str, PricedStrategy]:
        return {entry.name(): entry for entry in self.strategies}

    def title_of(self, strategy: str) -> str:
        return self.competitors()[strategy].shown_title()

    def prices_of(self, strategy: str) -> list[float]:
        """The prices at which it is run. 0 stands for any, where it asks nothing coarse."""
        shipped = PRICED_STRATEGIES.get(self.competitors()[strategy].use)
        return [0.0] if shipped and not shipped.asks_coarsely else self.coarse_prices

    def runs(self) -> Iterator[tuple[str, float, int, float]]:
        """The strategy, price, seed and cost of each."""
        for strategy in self.competitors():
            yield from product([strategy], self.prices_of(strategy), self.seeds, self.costs)

    def prediction_files(self, dataset: str) -> list[str]:
        """Paths within a study's results."""
        runs = product(map(method_folder, self.competitors()), self.seeds)
        return [f"priced/{dataset}/{strategy}/seed{seed}.npz" for strategy, seed in runs]

    def scored_files(self, dataset: str) -> list[str]:
        return [f"data/{dataset}/hierarchy.json", f"data/{dataset}/test_labels.npy", *self.prediction_files(dataset)]


class PricedConditions(Settings):
    """Given under `priced` for all its datasets, or under one dataset for it alone."""

    training: Training = Training()
    """The features. The learner is always `refine`, with a frozen head."""
    names: bool = False
    """Whether the learner also compares the training images with the class names."""
    names_model: str | None = None
    """The open_clip model for that, as hf-hub:owner/model or a folder. By default, SigLIP 2."""

    @field_validator("training")
    @classmethod
    def _gives_features(cls, training: Training) -> Training:
        if training.regime != "frozen":
            raise ValueError("the learner is trained anew after every round, so the regime must be `frozen`.")
        return training


class PricedDataset(PricedConditions, Source):
    def named_parts(self) -> set[str]:
        return {"train"} if self.names else set()


class PricedSettings(PricedGrid, Benchmark, PricedConditions):
    shared, run_noun = PricedConditions, "priced run"

    datasets: Annotated[dict[Name, PricedDataset], Field(min_length=1)]
    """Datasets with a hierarchy. Their training labels are the oracle's answers."""

    def runs_on(self, dataset: str) -> int:
        return sum(len(self.prices_of(name)) for name in self.competitors()) * len(self.seeds) * len(self.costs)

    def smallest(self) -> Self:
        return self.model_copy(update={key: getattr(self, key)[:1] for key in ("costs", "coarse_prices", "seeds")})
