"""What a study can run with the data at hand, and what that will take."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from everylabel.datasets.catalog import CatalogEntry
from everylabel.datasets.locate import Location, locate
from everylabel.studies.settings import PRETRAINING, Study
from everylabel.training.settings import NAMED_WEIGHTS, Training

ASSUMED_IMAGES_PER_SECOND = 1000  # training ResNet-50 at 224 px on one GPU; slower in proportion to the pixels


class Plan:
    def __init__(self, study: Study):
        self.study = study
        self.cache = Path(study.cache).expanduser()
        self.sources = study.sources()
        self.entries: dict[str, CatalogEntry] = {name: own.entry(name) for name, own in self.sources.items()}

    @cached_property
    def locations(self) -> dict[str, Location]:
        return {name: locate(name, own, self.entries[name], self.cache) for name, own in self.sources.items()}

    def missing(self, dataset: str) -> str:
        """Why this dataset's runs cannot start; empty if they can."""
        own = self.sources[dataset]
        if reason := self.locations[dataset].missing:
            return f"{self.entries[dataset].title} was not found: {reason}"
        if own.training.weights == PRETRAINING:
            return self.missing(PRETRAINING)
        if own.training.weights not in NAMED_WEIGHTS and not Path(own.training.weights).expanduser().is_file():
            return f"The weights of {dataset}, {own.training.weights}, do not exist."
        return self.flickr_missing() if dataset in self.study.datasets and own.noise.empirical else ""

    def flickr_missing(self) -> str:
        return self.study.flickr.missing(self.cache) if self.study.flickr else ""

    def all_missing(self) -> list[str]:
        reasons = [*map(self.missing, self.sources), self.flickr_missing()]
        return list(dict.fromkeys(filter(None, reasons)))

    def runs(self, dataset: str) -> int:
        if experiment := self.study.datasets.get(dataset):
            return len(experiment.settings()) * len(experiment.methods) * len(experiment.seeds)
        if (priced := self.study.priced) and dataset in priced.datasets:
            return priced.run_count()
        return self.study.budget.runs(dataset) if self.study.budget and dataset != PRETRAINING else 1

    def gpu_hours(self, dataset: str) -> float:
        """For all its runs. 0 for frozen heads, and where the number of images is not known in advance."""
        training: Training = self.sources[dataset].training
        if training.regime == "frozen":
            return 0
        images = self.runs(dataset) * training.finetune.epochs * self.entries[dataset].train_images
        return images * (training.crop / 224) ** 2 / ASSUMED_IMAGES_PER_SECOND / 3600

    def bytes_needed(self, datasets: Iterable[str] | None = None) -> tuple[int, int]:
        """To download, and to store. Images hardly compress, so an unpacked archive takes its size again."""
        to_download = to_store = 0
        for name in self.sources if datasets is None else datasets:
            location = self.locations[name]
            if location.missing:
                to_store += sum(archive.size for archive in self.entries[name].archives)
            elif not location.unpacked_in(self.cache, name).exists():
                pending = sum(archive.size for path, archive in location.archives if not path.exists())
                to_download += pending
                to_store += pending + sum(archive.size for _, archive in location.archives)
        return to_download, to_store

    def heading(self) -> str:
        return f'Study "{self.study.name}". Results go to results/{self.study.name}/.'
