"""What a study says about learning from imprecise labels."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from everylabel.common.messages import require_known, suggest
from everylabel.common.own_code import OWN_NAME
from everylabel.common.settings import MAX_RUNS, Distinct, OneOrMany, Seeds, Settings, Share
from everylabel.methods import METHODS
from everylabel.noise.setting import NEED_FEATURES, WITH_LEVELS, NoiseSetting, check_level, is_own_noise
from everylabel.studies.datasets.catalog import Source
from everylabel.studies.flickr.settings import Empirical
from everylabel.studies.imprecise.method_entries import (
    VARIANT_NAME,
    MethodVariant,
    check_settings,
    require_method,
    with_named_variants,
)
from everylabel.training.settings import MethodSettings, Training

TABLES = ("table2", "table3", "table4", "table5")
RUN_TABLES = (*TABLES, "comparison", "backbones")  # each is rendered from just the runs that it shows
TITLED_TABLES = (*RUN_TABLES, "metrics")

Levels = Annotated[list[float], OneOrMany, Distinct]


def _listed_method(name: str, field: ValidationInfo) -> str:
    return name if name in field.data.get("method_settings", ()) else require_method(name)


def _titled(name: str) -> str:
    return name if is_own_noise(name) else require_known(name, TITLED_TABLES, "table")


MethodName = Annotated[str, AfterValidator(_listed_method)]
# Entries have become names by the time that the field is read. This tells the schema what a file may hold.
_OR_ENTRIES = BeforeValidator(lambda names: names, json_schema_input_type=list[str | MethodVariant])


class NoiseGrid(Settings):
    model_config = ConfigDict(
        json_schema_extra={"patternProperties": {":": {"type": ["array", "number"], "items": {"type": "number"}}}}
    )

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

    own: dict[str, Levels] = {}
    """Levels of your own models, by `module:function`. They may also stand directly under `noise`."""

    @model_validator(mode="before")
    @classmethod
    def _gather_own_models(cls, given: Any) -> Any:
        if not (isinstance(given, dict) and isinstance(own := given.get("own", {}), dict)):
            return given
        direct = {key: levels for key, levels in given.items() if is_own_noise(str(key))}
        return {key: value for key, value in given.items() if key not in direct} | {"own": own | direct}

    @field_validator("own")
    @classmethod
    def _valid_names(cls, own: dict[str, list[float]]) -> dict[str, list[float]]:
        for name in own:
            if not OWN_NAME.fullmatch(name):
                raise ValueError(f'"{name}" is not of the form module:function, such as my_noise:swap_siblings.')
        return own

    @field_validator(*WITH_LEVELS)
    @classmethod
    def _valid_levels(cls, levels: list[float], field: ValidationInfo) -> list[float]:
        for level in levels:
            check_level(str(field.field_name), level)
        return levels

    def levels(self) -> list[tuple[str, float]]:
        listed = [(model, level) for model in WITH_LEVELS for level in getattr(self, model)]
        listed += [(model, level) for model, levels in self.own.items() for level in levels]
        return listed + [(model, 0.0) for model in ("empirical", "none") if getattr(self, model)]


PAPER_GRID = NoiseGrid(geometric=[0.5, 0.8, 0.9, 0.95], poisson=[1, 2, 3, 4], relabel=[0.99, 0.95, 0.9, 0.5])


class Grid(Settings):
    """Given at the top for all datasets, or under one dataset for it alone."""

    method_settings: dict[str, MethodSettings] = {}
    methods: Annotated[list[MethodName], Field(min_length=1), OneOrMany, Distinct, _OR_ENTRIES] = [
        "leaves_only",
        "random_leaf",
        "chillax",
    ]
    """Shipped methods by name, your own as `module:Class`, or entries such as {use: hxe, options: {alpha: 0.1}}."""
    compare: dict[str, Annotated[list[str], Field(min_length=1), OneOrMany, Distinct]] = {}
    """For any of `methods`, its rivals among them. The table `comparison` gives its lead over each."""
    seeds: Seeds = [0]
    noise: NoiseGrid = PAPER_GRID
    """By default, the paper's grid."""
    inaccuracy: Annotated[list[Share], Field(min_length=1), OneOrMany, Distinct] = [0]
    """Shares of labels that are first replaced by a random leaf."""
    training: Training = Training()
    published: bool = False
    """Whether Tables II to IV also show the published values. Table V always does."""
    titles: dict[Annotated[str, AfterValidator(_titled)], Annotated[str, Field(min_length=1)]] = {}
    """Your own titles for `table2` to `table5`, `metrics`, `comparison`, `backbones` and your own noise models."""
    keep_probabilities: bool = False
    """Whether the files in probabilities/ hold every leaf's probability for every test image."""
    names_model: str | None = None
    """The open_clip model of zero_shot and refine_names, as hf-hub:owner/model or a folder. By default, SigLIP 2."""

    _name_the_variants = model_validator(mode="before")(with_named_variants)

    @field_validator("method_settings")
    @classmethod
    def _valid_options(cls, settings: dict[str, MethodSettings]) -> dict[str, MethodSettings]:
        for name, own in settings.items():
            if own.use not in (None, name) and (name in METHODS or not VARIANT_NAME.fullmatch(name)):
                raise ValueError(f'"{name}" cannot name a variant of {own.use}. Choose a new name, without hyphens.')
            check_settings(require_method(own.use or name), own)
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
        if not 0 < (runs := self.run_count()) <= MAX_RUNS:
            raise ValueError(f"the grid has {runs:,} runs, and must have from 1 to {MAX_RUNS:,}.")
        for method in filter(METHODS.__contains__, map(self.method_used, self.methods)):
            if METHODS[method].needs_finetuning and self.training.regime == "frozen":
                raise ValueError(f"{method} compares two views of each image, so it needs `regime: finetune`.")
            if METHODS[method].names_of and self.training.regime != "frozen":
                raise ValueError(f"{method} runs only with `regime: frozen`.")
            if METHODS[method].needs_features and self.training.weights == "scratch":
                raise ValueError(
                    f"{method} takes its features from the starting backbone, so it cannot train from scratch."
                )
        for method, rivals in self.compare.items():
            for name in (name for name in (method, *rivals) if name not in self.methods):
                raise ValueError(f'`compare` names "{name}", which `methods` lacks.{suggest(name, self.methods)}')
            if method in rivals:
                raise ValueError(f"`compare` has {method} among its own rivals.")
        if self.training.regime != "frozen" and any("penalty" in self.settings_of(own).sweep for own in self.methods):
            raise ValueError("a `penalty` is that of a frozen head, so fine-tuning has none to sweep.")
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

    def run_count(self) -> int:
        return len(self.settings()) * len(self.methods) * len(self.seeds)

    def shown_in(self) -> list[str]:
        if self.tables is not None:
            return list(self.tables)
        has_table5 = "hex" in self.methods and bool(self.noise.relabel)
        return [table for table in TABLES if self.settings(table) and (table != "table5" or has_table5)]

    def own_code(self) -> list[str]:
        """The user's methods and noise models, as `module:name`."""
        return [use for use in map(self.method_used, self.methods) if use not in METHODS] + list(self.noise.own)

    def settings_of(self, method: str) -> MethodSettings:
        """The settings of a name in `methods`, with their `use` filled in."""
        own = self.method_settings.get(method, MethodSettings())
        return own.model_copy(update={"use": own.use or method})

    def method_used(self, method: str) -> str:
        """The shipped method or the `module:Class` behind a name in `methods`."""
        return str(self.settings_of(method).use)

    def for_finetuning(self, method: str) -> MethodSettings:
        """Only the settings that shape a network."""
        return MethodSettings(**self.settings_of(method).model_dump(include={"use", "options", "sweep"}))

    def first_trained_as(self, settings: MethodSettings) -> str | None:
        return next((method for method in self.methods if self.for_finetuning(method) == settings), None)

    def alike_on_precise_labels(self, method: str, setting: NoiseSetting) -> str | None:
        """The method whose network this one's equals, provided that the dataset's labels are all precise.

        Random leaf then has nothing to draw, and leaves only nothing to drop. Only their probes would differ.
        """
        is_alike = setting.noise == "none" and not self.training.finetune.start_from_probe
        if is_alike and self.method_used(method) == "random_leaf":
            return self.first_trained_as(MethodSettings(use="leaves_only"))
        return None

    def names_of(self, method: str) -> str | None:
        """The images, "train" or "test", that a name in `methods` needs compared with the class names."""
        used = self.method_used(method)
        return METHODS[used].names_of if used in METHODS else None

    def named_parts(self) -> set[str]:
        return set(filter(None, map(self.names_of, self.methods)))

    def stands_alone(self) -> bool:
        """Whether these runs are a study of the user's own, whose tables should not speak of the paper."""
        is_new = bool(self.noise.own) or any(method not in METHODS for method in self.methods)
        return any(table in self.titles for table in TITLED_TABLES) or (is_new and not self.published)
