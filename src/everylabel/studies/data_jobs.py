"""What the steps from a source to features ask for."""

import json
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

from everylabel.common.archives import Archive
from everylabel.features.settings import NAMES_MODEL
from everylabel.studies.datasets.formats import FORMATS
from everylabel.studies.layout import Layout
from everylabel.studies.settings import PRETRAINING
from everylabel.training.settings import Training

_MANY_IMAGES = 20_000  # too many to prepare on a cluster's login node


class DataJobs:
    def __init__(self, layout: Layout):
        self.layout, self.plan, self.study = layout, layout.plan, layout.study
        self.has_large_data = any(entry.train_images > _MANY_IMAGES for entry in self.plan.entries.values())
        self.also_fetched: list[str] = []  # other parts of the study add to this, and to `downloads`
        self._notes: dict[str, str] = {}

    @cached_property
    def downloads(self) -> dict[str, tuple[str, Archive]]:
        """Each archive with its dataset, by its file in the cache."""
        wanted = {name: location for name, location in self.plan.locations.items() if location.is_download}
        return {str(path): (name, archive) for name, own in wanted.items() for path, archive in own.archives}

    def download_of(self, file: str) -> tuple[str, Archive]:
        return self.downloads[f"{self.plan.cache}/downloads/{file}"]

    def fetched_files(self) -> list[str]:
        """The files whose making needs the network."""
        wanted = [name for name in self.plan.sources if self.training_of(name).weights == "pretrained"]
        known = [name for name in wanted if not (self._may_give_features(name) and self.plan.locations[name].missing)]
        weights = [self.layout.data(name, "weights.safetensors") for name in known]
        named = [name for name, own in self.plan.sources.items() if own.named_parts()]
        names_models = [path for name in named for path in self.names_model_note(name)]
        return [*self.downloads, *self.also_fetched, *weights, *names_models]

    def names_model_note(self, dataset: str) -> list[str]:
        """Shipped embeddings bring their scores of the class names, and need no model."""
        return [self.layout.data(dataset, "names_model.json")] * (not self.plan.locations[dataset].is_embeddings)

    def names_model_of(self, dataset: str) -> str:
        return self.plan.sources[dataset].names_model or NAMES_MODEL

    def training_of(self, dataset: str) -> Training:
        return self.plan.sources[dataset].training

    def reader_of(self, dataset: str) -> str:
        """The reader's module, for a digest of the code."""
        return f"studies.datasets.formats.{FORMATS[self.plan.entries[dataset].format].module}"

    def source_note(self, dataset: str) -> str:
        """The file that locates the data. Its name changes with the data, so an edited labels.csv is read again."""
        if dataset not in self._notes:
            name = f"{self.plan.entries[dataset].format}-{self.plan.locations[dataset].stamp()}"
            self._notes[dataset] = f"{self.plan.cache}/sources/{dataset}/{name}.json"
        return self._notes[dataset]

    def location_of(self, dataset: str) -> str:
        location = self.plan.locations[dataset]
        return json.dumps(
            {
                "format": self.plan.entries[dataset].format,
                "folder": str(location.folder or location.unpacked_in(self.plan.cache, dataset)),
                "archives": [(str(path), asdict(archive) | {"url": None}) for path, archive in location.archives],
                "missing": location.missing and self.plan.missing(dataset),
            }
        )

    def images_per_class(self, dataset: str) -> str:
        experiment = self.study.datasets.get(dataset)
        return experiment.images_per_class.model_dump_json() if experiment else '{"train": null}'

    def listing_for_weights(self, dataset: str) -> list[str]:
        """Only the listing can tell whether a dataset brings features that make a backbone needless."""
        part = "all" if self.study.budget and dataset in self.study.budget.datasets else "train"
        return [self.layout.data(dataset, f"{part}_listed.json")] * self._may_give_features(dataset)

    def starting_weights(self, dataset: str) -> list[str]:
        weights = self.training_of(dataset).weights
        if weights == "pretrained":
            return [self.layout.data(dataset, "weights.safetensors")]
        if weights == PRETRAINING:
            return [f"{self.layout.out}/pretrained/{PRETRAINING}.safetensors"]
        path = Path(weights).expanduser()
        return [] if weights == "scratch" or (self.layout.is_dry_run() and not path.exists()) else [str(path)]

    def feature_threads(self, dataset: str) -> int:
        """Copying the features that a dataset brings should not hold up other jobs."""
        return 1 if self.plan.brings_features(dataset) else 8

    def feature_gpus(self, dataset: str) -> int:
        return int(self.study.request_gpu and not self.plan.locations[dataset].is_embeddings)

    def _may_give_features(self, dataset: str) -> bool:
        is_frozen = self.training_of(dataset).regime == "frozen"
        return is_frozen and FORMATS[self.plan.entries[dataset].format].may_give_features
