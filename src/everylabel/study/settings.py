"""All that a study file can say. workflow/schemas/study.schema.json is generated from it."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from everylabel.budget.priced.settings import PricedSettings
from everylabel.budget.settings import BudgetSettings
from everylabel.common.own_code import OWN_NAME
from everylabel.common.settings import (
    Distinct,
    Name,
    OneOrMany,
    Seeds,
    Settings,
    Share,
    merge,
    named_entries,
    require_known,
)
from everylabel.datasets.source import Source
from everylabel.flickr.settings import Empirical, FlickrSettings
from everylabel.methods import METHODS, check_method
from everylabel.noise.setting import NEED_FEATURES, WITH_LEVELS, NoiseSetting, check_level
from everylabel.training.settings import Finetune, MethodSettings, Training

MAX_RUNS = 100_000
TABLES = ("table2", "table3", "table4", "table5")
PRETRAINING = "inat2018"  # its dataset's name, and the `weights` that ask for it

Levels = Annotated[list[float], OneOrMany, Distinct]
MethodName = Annotated[
    str, AfterValidator(lambda name: name if OWN_NAME.fullmatch(name) else require_known(name, METHODS, "method"))
]


class NoiseGrid(Settings):
    none: bool = True
    """Whether to include the setting without imprecision."""
    geometric: Levels = []
    """Values of q. A label keeps depth d with probability (1 - q) q^d."""
    poisson: Levels = []
    """Values of λ, the mean depth."""
    relabel: Levels = []
    """Shares of labels that move to a parent."""
    empirical: Empirical | None = None
    """Depths as measured in the study's Flickr text."""
    easy: Levels = []
    """Simulated. Values of λ: as many precise labels as under `poisson`, but only on the easiest images."""
    familiar: Levels = []
    """Simulated. The same, but only in a few classes."""
    lookalike: Levels = []
    """Simulated. Shares of images that are labelled as the class most like their own."""
    crowd: Levels = []
    """Simulated. Mean numbers of votes per image, by 30 people who answer at any rank."""
    shift: NonNegativeInt = 0
    """Added to every drawn depth."""

    @field_validator(*WITH_LEVELS)
    @classmethod
    def _valid_levels(cls, levels: list[float], field: ValidationInfo) -> list[float]:
        for level in levels:
            check_level(str(field.field_name), level)
        return levels

    def levels(self) -> list[tuple[str, float]]:
        listed = [(model, level) for model in WITH_LEVELS for level in getattr(self, model)]
        return [*listed, *[("empirical", 0.0)] * bool(self.empirical), *[("none", 0.0)] * self.none]


PAPER_GRID = NoiseGrid(geometric=[0.5, 0.8, 0.9, 0.95], poisson=[1, 2, 3, 4], relabel=[0.99, 0.95, 0.9, 0.5])


class Grid(Settings):
    """Given at the top for all datasets, or under one dataset for it alone."""

    methods: Annotated[list[MethodName], Field(min_length=1), OneOrMany, Distinct] = [
        "leaves_only",
        "random_leaf",
        "chillax",
    ]
    """Shipped methods by name, and your own as `module:Class`."""
    method_settings: dict[MethodName, MethodSettings] = {}
    seeds: Seeds = [0]
    noise: NoiseGrid = PAPER_GRID
    """By default, the paper's grid."""
    inaccuracy: Annotated[list[Share], Field(min_length=1), OneOrMany, Distinct] = [0]
    """Shares of labels that are first replaced by a random leaf."""
    training: Training = Training()
    published: bool = False
    """Whether Tables II to IV also show the published values. Table V always does."""

    @field_validator("method_settings")
    @classmethod
    def _valid_options(cls, settings: dict[str, MethodSettings]) -> dict[str, MethodSettings]:
        for name, own in settings.items():
            if name in METHODS:
                check_method(name, own.options)
        return settings


class ImagesPerClass(Settings):
    train: PositiveInt | None = None
    test: PositiveInt | None = None


class Experiment(Grid, Source):
    """A dataset, and the runs on it."""

    tables: list[Literal["table2", "table3", "table4", "table5"]] | None = None
    """The tables that show this dataset. By default, all for which it has runs."""
    images_per_class: ImagesPerClass = ImagesPerClass()
    """Keep only the first few, for a trial."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        runs = len(self.settings()) * len(self.methods) * len(self.seeds)
        if not 0 < runs <= MAX_RUNS:
            raise ValueError(f"the grid has {runs:,} runs, and must have from 1 to {MAX_RUNS:,}.")
        for method in self.methods:
            if method in METHODS and METHODS[method].needs_features and self.training.weights == "scratch":
                raise ValueError(
                    f"{method} takes its features from the starting backbone, so it cannot train from scratch."
                )
        for model, _ in self.noise.levels():
            if model in NEED_FEATURES and self.training.weights == "scratch":
                raise ValueError(f"{model} noise follows the starting backbone's features, which `scratch` lacks.")
        for table in self.tables or ():
            if not self.settings(table):
                raise ValueError(f"no run belongs in {table}. See `tables` in config/README.md for what each needs.")
        return self

    def settings(self, table: str | None = None) -> list[NoiseSetting]:
        """All noise settings, or those that one table shows."""
        grid = [NoiseSetting(*level, inaccuracy) for inaccuracy in self.inaccuracy for level in self.noise.levels()]
        return [setting for setting in grid if table is None or setting.belongs_in(table)]

    def shown_in(self) -> list[str]:
        possible = [table for table in TABLES if self.settings(table)]
        has_table5 = "hex" in self.methods and bool(self.noise.relabel)
        return (
            [table for table in possible if table != "table5" or has_table5] if self.tables is None else [*self.tables]
        )

    def settings_of(self, method: str) -> MethodSettings:
        return self.method_settings.get(method, MethodSettings())


class Pretraining(Source):
    """Makes the weights `inat2018`: a softmax over all species."""

    training: Training = Training(
        regime="finetune", image_size=256, crop_size=224, finetune=Finetune(epochs=30, batch_size=128, max_lr=0.02)
    )

    @field_validator("training", mode="before")
    @classmethod
    def _change_the_recipe(cls, given: Any) -> Any:
        return merge(cls.model_fields["training"].default.model_dump(), given)


class Study(Grid):
    name: Name
    """Results go to results/<name>/. By default, the file's name."""
    extends: str | None = None
    """Another study, by name or path, that this one changes."""
    description: str = ""
    """A sentence for the top of the report."""
    rebuilding: str = ""
    """What someone who wants to rebuild the results must know about the data. The report and record show it."""
    cache: str = "cache"
    """The folder for downloads, unpacked archives and features."""
    request_gpu: bool = True
    """Whether jobs that run a network ask the cluster for a GPU. One that asked and has none fails at once."""
    datasets: dict[Name, Experiment] = {}
    """The datasets for learning from imprecise labels."""
    pretraining: Pretraining = Pretraining()
    budget: BudgetSettings | None = None
    """The annotation-budget benchmark."""
    priced: PricedSettings | None = None
    """The benchmark of priced questions on a hierarchy."""
    flickr: FlickrSettings | None = None
    """The WordNet depth study."""

    @model_validator(mode="before")
    @classmethod
    def _hand_down_the_grid(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not isinstance(datasets := named_entries(given.get("datasets", {})), dict):
            return given
        shared = {key: value for key, value in given.items() if key in Grid.model_fields}
        return given | {"datasets": {name: merge(shared, own) for name, own in datasets.items()}}

    @field_validator("name")
    @classmethod
    def _not_reserved(cls, name: str) -> str:
        if name.lower() == "reference":
            raise ValueError("results/reference/ holds the committed records. Choose another name.")
        return name

    @field_validator("datasets")
    @classmethod
    def _findable(cls, datasets: dict[str, Experiment]) -> dict[str, Experiment]:
        return {name: experiment.require_findable(name) for name, experiment in datasets.items()}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not (self.datasets or self.budget or self.priced or self.flickr):
            raise ValueError(
                "the study has nothing to run. Give `datasets`, `budget`, `priced`, `flickr` or `extends`."
            )
        names = [*self.datasets, *(name for own in (self.budget, self.priced) if own for name in own.datasets)]
        names += [PRETRAINING] * self.pretrains()
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f'two datasets are named "{repeated[0]}". Rename one, and give it a `source`.')
        if not self.flickr and any(own.noise.empirical for own in self.datasets.values()):
            raise ValueError("empirical noise takes its depths from the `flickr` section, which is missing.")
        backbone = self.pretraining.training.backbone
        for name, own in self.sources().items():
            if own.training.weights == PRETRAINING and (own.training.backbone != backbone or name == PRETRAINING):
                raise ValueError(f"{name} cannot start from inat2018 weights, which pretraining makes for {backbone}.")
        return self

    def resolved(self) -> dict[str, Any]:
        """All settings that had an effect: each dataset's own grid, without the one that it was handed."""
        unused = {*Grid.model_fields, "cache", "request_gpu", *["pretraining"] * (not self.pretrains())}
        return self.model_dump(mode="json", exclude=unused, exclude_none=True)

    def pretrains(self) -> bool:
        return any(own.training.weights == PRETRAINING for own in self._studied().values())

    def sources(self) -> dict[str, Any]:
        """Every dataset that the study reads: each a `Source` with a `training`."""
        return self._studied() | ({PRETRAINING: self.pretraining} if self.pretrains() else {})

    def _studied(self) -> dict[str, Any]:
        return {name: one for own in (self, self.budget, self.priced) if own for name, one in own.datasets.items()}
