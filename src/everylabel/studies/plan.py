"""What a study can run with the data at hand, and what that will take."""

from collections.abc import Iterable
from functools import cached_property
from math import ceil, inf
from pathlib import Path

from everylabel.noise.setting import NoiseSetting
from everylabel.studies.datasets.catalog import CatalogEntry
from everylabel.studies.datasets.locate import Location, locate, or_embeddings
from everylabel.studies.settings import PRETRAINING, SECTIONS, Study
from everylabel.training.settings import NAMED_WEIGHTS, Training

ASSUMED_IMAGES_PER_SECOND = 1000  # training ResNet-50 at 224 px on one GPU; slower in proportion to the pixels
_TIME_MARGIN = 1.5  # a slower card costs a job no more than another turn in the queue
_HOURS_WITHOUT_ESTIMATE = 6


class Plan:
    def __init__(self, study: Study):
        self.study = study
        self.cache = Path(study.cache).expanduser()
        self.sources = study.sources()
        self.entries: dict[str, CatalogEntry] = {name: own.entry(name) for name, own in self.sources.items()}

    @cached_property
    def locations(self) -> dict[str, Location]:
        return {
            name: or_embeddings(locate(name, own, self.entries[name], self.cache), own, self.entries[name])
            for name, own in self.sources.items()
        }

    def brings_features(self, dataset: str) -> bool:
        """Whether it is known in advance that no backbone need run."""
        location, is_frozen = self.locations[dataset], self.sources[dataset].training.regime == "frozen"
        return is_frozen and bool(location.generator or location.is_embeddings)

    def shows_images(self, dataset: str) -> bool:
        return self.entries[dataset].may_show_images and not self.locations[dataset].is_embeddings

    def missing(self, dataset: str) -> str:
        """Why this dataset's runs cannot start; empty if they can."""
        own = self.sources[dataset]
        if reason := self.locations[dataset].missing:
            return f"{self.entries[dataset].title} was not found: {reason}"
        if own.training.weights == PRETRAINING:
            return self.missing(PRETRAINING)
        if own.training.weights not in NAMED_WEIGHTS and not Path(own.training.weights).expanduser().is_file():
            return f"The weights of {dataset}, {own.training.weights}, do not exist."
        return next(filter(None, map(self.section_missing, own.sections_needed())), "")

    def section_missing(self, key: str) -> str:
        """What the section with this key lacks, apart from datasets; empty if nothing, or if there is none."""
        return section.missing(self.cache) if (section := self.study.sections().get(key)) else ""

    def all_missing(self, datasets: Iterable[str] | None = None, sections: Iterable[str] = SECTIONS) -> list[str]:
        names = self.sources if datasets is None else datasets
        reasons = [*map(self.missing, names), *map(self.section_missing, sections)]
        return list(dict.fromkeys(filter(None, reasons)))

    def at_hand(self, datasets: Iterable[str]) -> list[str]:
        return [name for name in datasets if not self.missing(name)]

    def not_run(self) -> list[str]:
        """What the report lists as not run. `all_missing` names paths of the machine, so that stays in the log."""
        titles = [self.entries[name].title for name in self.sources if self.missing(name)]
        sections = [own.when_not_run for own in self.study.sections().values() if own.missing(self.cache)]
        return [f"{title}: its data or weights were not at hand." for title in titles] + sections

    def title(self, dataset: str) -> str:
        """The dataset's title, with its name if another has the same title."""
        title = self.entries[dataset].title
        return f"{title} ({dataset})" if sum(own.title == title for own in self.entries.values()) > 1 else title

    def runs(self, dataset: str) -> int:
        return section.runs_on(dataset) if (section := self.study.section_of(dataset)) else 1

    def trainer_of(self, dataset: str, method: str, setting: NoiseSetting) -> str:
        """The method under whose name a run's network is fine-tuned. Runs that would train alike share one."""
        own = self.study.datasets[dataset]
        twin = own.twin_on_precise_labels(method, setting) if self.entries[dataset].has_precise_labels else None
        return twin or own.first_trained_as(own.for_finetuning(method)) or method

    def trainings(self, dataset: str) -> int:
        """The dataset's runs, less those that share a network, and with the candidates of fine-tuned sweeps."""
        own = self.study.datasets.get(dataset)
        if not own or own.training.regime == "frozen":
            return self.runs(dataset)
        trainers = {(self.trainer_of(dataset, method, one), one) for method in own.methods for one in own.settings()}
        return len(own.seeds) * sum(self.trainings_in_job(dataset, method) for method, _ in trainers)

    def trainings_in_job(self, dataset: str, method: str = "") -> int:
        """A sweep trains each candidate, and then the winner again."""
        candidates = len(self.study.datasets[dataset].settings_of(method).candidates()) if method else 1
        return 1 if candidates == 1 else candidates + 1

    def hours_of_one_training(self, dataset: str) -> float:
        """The hours on a GPU; 0 for frozen heads, and where the number of images is not known in advance."""
        training: Training = self.sources[dataset].training
        if training.regime == "frozen":
            return 0
        settings = training.finetune
        images = min(
            settings.epochs * self.entries[dataset].train_images, (settings.max_steps or inf) * settings.batch_size
        )
        return images * (training.crop / 224) ** 2 / ASSUMED_IMAGES_PER_SECOND / 3600

    def hours_to_request(self, dataset: str, method: str = "") -> int:
        """The time limit of one fine-tuning job on a cluster."""
        hours = self.hours_of_one_training(dataset) * self.trainings_in_job(dataset, method)
        return ceil(_TIME_MARGIN * hours) if hours and self.study.request_gpu else _HOURS_WITHOUT_ESTIMATE

    def bytes_needed(self, datasets: Iterable[str] | None = None) -> tuple[int, int]:
        """The bytes to download and to store. Images hardly compress, so unpacking takes an archive's size again."""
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
