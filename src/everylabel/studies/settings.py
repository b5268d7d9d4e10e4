"""All that a study file can say. workflow/schemas/study.schema.json is generated from it."""

import json
from typing import Any, Self

from pydantic import field_validator, model_validator

from everylabel.common.settings import Name, merge
from everylabel.studies.budget.settings import Benchmark, BudgetSettings, PricedSettings
from everylabel.studies.datasets.catalog import Source
from everylabel.studies.flickr.settings import FlickrSettings
from everylabel.studies.imprecise.settings import Experiment, Grid, ImagesPerClass, NoiseGrid
from everylabel.studies.section import DatasetSection
from everylabel.training.settings import Finetune, Training

PRETRAINING = "inat2018"  # its dataset's name, and the `weights` that ask for it
BENCHMARKS = ("budget", "priced")  # the keys of the sections that have datasets and seeds of their own
KINDS = ("datasets", *BENCHMARKS, "flickr")  # a study has at least one of these keys


class Pretraining(Source):
    """Makes the weights `inat2018`: a softmax over all species."""

    training: Training = Training(
        regime="finetune", image_size=256, crop_size=224, finetune=Finetune(epochs=30, batch_size=128, max_lr=0.02)
    )

    @field_validator("training", mode="before")
    @classmethod
    def _change_the_recipe(cls, given: Any) -> Any:
        return merge(cls.model_fields["training"].default.model_dump(), given)


class Study(DatasetSection, Grid):
    """The section on imprecise labels stands at the top, and the other kinds of study under their keys."""

    shared, run_noun = Grid, "run"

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

    @field_validator("name")
    @classmethod
    def _not_reserved(cls, name: str) -> str:
        if name.lower() == "reference":
            raise ValueError("results/reference/ holds the committed records. Choose another name.")
        return name

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not any(getattr(self, key) for key in KINDS):
            raise ValueError(f"the study has nothing to run. Give `{'`, `'.join(KINDS)}` or `extends`.")
        names = [name for section in self._sections() for name in section.datasets]
        names += [PRETRAINING] if self.pretrains() else []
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
        unused = {*Grid.model_fields, "cache", "request_gpu", *([] if self.pretrains() else ["pretraining"])}
        return self.model_dump(mode="json", exclude=unused, exclude_none=True)

    def other_backbones(self, dataset: str) -> list[str]:
        """The backbones, in words, of those of `datasets` that have the same images and are trained otherwise."""

        def images(name: str) -> tuple[Any, ...]:
            own = self.datasets[name]
            return own.path or own.url or own.source or name, own.images_per_class

        others = (own for name, own in self.datasets.items() if images(name) == images(dataset))
        return [own.training.describe() for own in others if own.training != self.datasets[dataset].training]

    def runs_on(self, dataset: str) -> int:
        return self.datasets[dataset].run_count()

    def own_code(self) -> list[str]:
        """The user's code behind all sections, as `module:name`."""
        users: list[Experiment | Benchmark] = [*self.datasets.values(), *self.benchmarks().values()]
        return sorted({use for user in users for use in user.own_code()})

    def smallest(self) -> Self:
        few = {"noise": NoiseGrid(), "inaccuracy": [0.0], "tables": None}
        few["images_per_class"] = ImagesPerClass(train=4, test=1)
        datasets = {name: own.model_copy(update=few | {"seeds": own.seeds[:1]}) for name, own in self.datasets.items()}
        return self.model_copy(update={"datasets": datasets})

    def benchmarks(self) -> dict[str, Benchmark]:
        return {key: section for key in BENCHMARKS if (section := getattr(self, key))}

    def _sections(self) -> list[DatasetSection]:
        return [self, *self.benchmarks().values()]

    def section_of(self, dataset: str) -> DatasetSection | None:
        """The section that lists this dataset; None for that of the pre-training."""
        return next((section for section in self._sections() if dataset in section.datasets), None)

    def pretrains(self) -> bool:
        datasets = (own for section in self._sections() for own in section.datasets.values())
        return any(own.training.weights == PRETRAINING for own in datasets)

    def sources(self) -> dict[str, Any]:
        """Every dataset that the study reads: each a `Source` with a `training`."""
        studied = {name: own for section in self._sections() for name, own in section.datasets.items()}
        return {**studied, PRETRAINING: self.pretraining} if self.pretrains() else studied


def study_schema() -> str:
    """The JSON schema of study files, for editors that complete and check YAML."""
    schema = Study.model_json_schema()
    del schema["required"]  # the name comes from the file's
    entries = schema["properties"]["datasets"]["patternProperties"]
    entries |= {pattern: {"anyOf": [experiment, {"type": "null"}]} for pattern, experiment in entries.items()}
    return json.dumps(schema, indent=1, ensure_ascii=False)
