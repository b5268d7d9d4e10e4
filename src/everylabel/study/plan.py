"""What a study can run with the data at hand, and what that will take."""

from functools import cached_property
from pathlib import Path

from everylabel.datasets.catalog import CatalogEntry
from everylabel.datasets.locate import Location, locate
from everylabel.study.settings import PRETRAINING, Study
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
        """0 for frozen heads, and where the number of images is not known in advance."""
        training: Training = self.sources[dataset].training
        if training.regime == "frozen":
            return 0
        images = self.runs(dataset) * training.finetune.epochs * self.entries[dataset].train_images
        return images * (training.crop / 224) ** 2 / ASSUMED_IMAGES_PER_SECOND / 3600

    def overview(self) -> str:
        """What the user should know before the first job starts."""
        lines = [f'Study "{self.study.name}". Results go to results/{self.study.name}/.']
        lines += [f"  {self.entries[name].title}: {self._work(name)}" for name in self.sources]
        lines += [f"  Flickr: {self.study.flickr.describe()}"] if self.study.flickr else []
        if hours := sum(map(self.gpu_hours, self.sources)):
            tuned = sum(self.runs(name) for name, own in self.sources.items() if own.training.regime == "finetune")
            lines.append(
                f"  In all: {tuned:,} GPU runs, about {_round(hours)} GPU hours. That assumes "
                f"{ASSUMED_IMAGES_PER_SECOND:,} images a second at 224 px, in proportion to pixels at other sizes."
            )
        to_download, to_store = self.bytes_needed()
        if to_store:
            lines.append(f"  To download: {_size(to_download)}. To store in {self.cache}/: up to {_size(to_store)}.")
        if reasons := self.all_missing():
            lines.append("Missing. A real run leaves out what depends on it; a dry run plans it all the same.")
            lines += [f"  {reason}" for reason in reasons]
        return "\n".join(lines)

    def _work(self, name: str) -> str:
        runs, hours = self.runs(name), self.gpu_hours(name)
        purpose = "pre-training " if name == PRETRAINING else "" if name in self.study.datasets else "budget "
        purpose = "priced " if self.study.priced and name in self.study.priced.datasets else purpose
        work = f"{runs:,} {purpose}run{'s' * (runs != 1)}, {self.sources[name].training.regime}"
        return work + (f", about {_round(hours)} GPU hours" if hours else "")

    def bytes_needed(self) -> tuple[int, int]:
        """To download, and to store. Images hardly compress, so an unpacked archive takes its size again."""
        to_download = to_store = 0
        for name, location in self.locations.items():
            if location.missing:
                to_store += sum(archive.size for archive in self.entries[name].archives)
            elif not location.unpacked_in(self.cache, name).exists():
                pending = sum(archive.size for path, archive in location.archives if not path.exists())
                to_download += pending
                to_store += pending + sum(archive.size for _, archive in location.archives)
        return to_download, to_store


def _round(hours: float) -> str:
    return f"{max(0.1, float(f'{hours:.2g}')):,g}"


def _size(count: int) -> str:
    return "nothing" if not count else f"{count / 1e9:,.0f} GB" if count >= 2e9 else f"{count / 1e6:,.0f} MB"
