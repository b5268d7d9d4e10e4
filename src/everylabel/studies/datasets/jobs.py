"""What the steps from a source to features ask for."""

import json
from dataclasses import asdict
from pathlib import Path

from everylabel.common.archives import Archive
from everylabel.studies.datasets.locate import download_path
from everylabel.studies.flickr.settings import YFCC100M
from everylabel.studies.plan import Plan
from everylabel.studies.settings import PRETRAINING

_MANY_IMAGES = 20_000  # too many to prepare on a cluster's login node


class DataJobs:
    def __init__(self, plan: Plan):
        self.plan, self.study, self.datasets = plan, plan.study, plan.datasets
        self.has_large_data = any(own.entry.train_images > _MANY_IMAGES for own in self.datasets.values())
        self.downloads: dict[str, tuple[str, Archive]] = {}  # those that the cache lacks, each with its dataset
        for name, own in self.datasets.items():
            if own.location.is_download:
                self.downloads |= {str(path): (name, one) for path, one in own.location.archives if not path.exists()}
        if self.study.flickr and self.study.flickr.needs_download(plan.cache):
            self.downloads[str(download_path(plan.cache, YFCC100M))] = ("yfcc100m", YFCC100M)

    def download_of(self, file: str) -> tuple[str, Archive]:
        return self.downloads[f"{self.plan.cache}/downloads/{file}"]

    def fetched_files(self) -> list[str]:
        """The files whose making needs the network."""
        files = list(self.downloads)
        for name, own in self.datasets.items():
            if own.training.weights == "pretrained" and not (own.location.missing and self.listing_for_weights(name)):
                files += self.starting_weights(name)
            if own.settings.named_parts():
                files += self.names_model_note(name)
        return files

    def names_model_note(self, dataset: str) -> list[str]:
        """Shipped embeddings bring their scores of the class names, and need no model."""
        return [] if self.datasets[dataset].location.is_embeddings else [self.plan.data(dataset, "names_model.json")]

    def reader_of(self, dataset: str) -> str:
        """The reader's module, for a digest of the code."""
        return f"studies.datasets.formats.{self.datasets[dataset].format.reader_name.partition('.')[0]}"

    def source_note(self, dataset: str) -> str:
        """The file that locates the data. Its name changes with the data, so an edited labels.csv is read again."""
        own = self.datasets[dataset]
        return f"{self.plan.cache}/sources/{dataset}/{own.entry.format}-{own.stamp}.json"

    def location_of(self, dataset: str) -> str:
        own = self.datasets[dataset]
        archives = [(str(path), asdict(archive) | {"url": None}) for path, archive in own.location.archives]
        folder, missing = str(own.location.folder or own.unpacked), own.location.missing and self.plan.missing(dataset)
        return json.dumps({"format": own.entry.format, "folder": folder, "archives": archives, "missing": missing})

    def images_per_class(self, dataset: str) -> str:
        experiment = self.study.datasets.get(dataset)
        return experiment.images_per_class.model_dump_json() if experiment else '{"train": null}'

    def listing_for_weights(self, dataset: str) -> list[str]:
        """Only the listing can tell whether a dataset brings features that make a backbone needless."""
        own = self.datasets[dataset]
        listing = self.plan.data(dataset, "all_listed.json" if own.format.has_votes else "train_listed.json")
        return [listing] if own.is_frozen and own.format.may_give_features else []

    def starting_weights(self, dataset: str) -> list[str]:
        weights = self.datasets[dataset].training.weights
        if weights == "pretrained":
            return [self.plan.data(dataset, "weights.safetensors")]
        if weights == PRETRAINING:
            return [f"{self.plan.out}/pretrained/{PRETRAINING}.safetensors"]
        path = Path(weights).expanduser()
        return [] if weights == "scratch" or (self.plan.is_dry_run() and not path.exists()) else [str(path)]

    def feature_threads(self, dataset: str) -> int:
        """Copying the features that a dataset brings should not hold up other jobs."""
        return 1 if self.datasets[dataset].brings_features() else 8

    def feature_gpus(self, dataset: str) -> int:
        return int(self.study.request_gpu and not self.datasets[dataset].location.is_embeddings)
