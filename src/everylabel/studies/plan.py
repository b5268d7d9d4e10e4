"""Where a study's results lie, and which of them can be made with the data at hand."""

import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, Protocol

from everylabel.common.messages import ERROR_PREFIX
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.datasets.locate import Dataset
from everylabel.studies.presentation import TABLE_ENDINGS
from everylabel.studies.settings import PRETRAINING, Study
from everylabel.training.settings import NAMED_WEIGHTS


def one_of(names: Iterable[str]) -> str:
    """A pattern for these names. Nothing matches it if there are none."""
    return "|".join(map(re.escape, names)) or "(?!)"


class Jobs(Protocol):
    """What the rules of each kind of study offer to those of the whole study."""

    def results(self) -> list[str]:
        """The files of its tables and figures, as far as they can be made."""

    def contents(self) -> dict[str, Any]:
        """The fields of its `records.part.Part`, for what can run with the data at hand."""


class Plan:
    """A study with its datasets located. A dry run plans everything, whether its data is at hand or not."""

    def __init__(self, study: Study, is_dry_run: Callable[[], bool] = lambda: False):
        self.study, self.is_dry_run = study, is_dry_run
        self.cache = Path(study.cache).expanduser()
        self.out, self.logs = f"results/{study.name}", f"results/{study.name}/logs"
        self.datasets = {name: Dataset(name, own, self.cache) for name, own in study.sources().items()}
        self.flickr_missing = study.flickr.missing(self.cache) if study.flickr else ""
        self.kinds: list[Jobs] = []  # each file of rules adds its own
        self._refusals: list[str] = []

    def data(self, dataset: str, name: str) -> str:
        return f"{self.out}/data/{dataset}/{name}"

    def name_scores(self, dataset: str, part: str) -> str:
        return f"{self.out}/name_scores/{dataset}/{part}.npy"

    def table(self, name: str) -> list[str]:
        return [f"{self.out}/tables/{name}{ending}" for ending in TABLE_ENDINGS]

    def figure(self, name: str) -> list[str]:
        return [f"{self.out}/figures/{name}.{suffix}" for suffix in ("png", "pdf")]

    def results(self) -> list[str]:
        return [path for jobs in self.kinds for path in jobs.results()]

    def trainer_of(self, dataset: str, method: str, setting: NoiseSetting) -> str:
        """The method under whose name a run's network is fine-tuned. Runs that would train alike share one."""
        own = self.study.datasets[dataset]
        is_precise = self.datasets[dataset].entry.format != "table"  # no other layout can hold coarse labels
        alike = own.alike_on_precise_labels(method, setting) if is_precise else None
        return alike or own.first_trained_as(own.for_finetuning(method)) or method

    def missing(self, dataset: str) -> str:
        """Why this dataset's runs cannot start; empty if they can."""
        own, experiment = self.datasets[dataset], self.study.datasets.get(dataset)
        weights = own.training.weights
        if own.location.missing:
            return f"{own.entry.title} was not found: {own.location.missing}"
        if weights == PRETRAINING and self.missing(PRETRAINING):
            return self.missing(PRETRAINING)
        if weights not in NAMED_WEIGHTS and not Path(weights).expanduser().is_file():
            return f"The weights of {dataset}, {weights}, do not exist."
        return self.flickr_missing if experiment and experiment.noise.empirical else ""

    def all_missing(self) -> list[str]:
        return list(dict.fromkeys(filter(None, [*map(self.missing, self.datasets), self.flickr_missing])))

    def not_run(self) -> list[str]:
        """What the report lists as not run. `all_missing` names paths of the machine, so that stays in the log."""
        titles = [own.entry.title for name, own in self.datasets.items() if self.missing(name)]
        flickr = ["The Flickr depth study: its text or API key was not at hand."] if self.flickr_missing else []
        return [f"{title}: its data or weights were not at hand." for title in titles] + flickr

    def at_hand(self, datasets: Iterable[str]) -> list[str]:
        return [name for name in datasets if not self.missing(name)]

    def planned(self, datasets: Iterable[str]) -> list[str]:
        return list(datasets) if self.is_dry_run() else self.at_hand(datasets)

    def target(self, files: list[str], *, absent: str = "", missing: Iterable[str] = ()) -> list[str]:
        """The files of a target that is asked for by name. It is refused if the study lacks it, or its data."""
        lacking = [] if self.is_dry_run() else list(filter(None, missing))
        reasons = [f'The study "{self.study.name}" has no {absent}'] if absent else lacking
        self._refusals += reasons
        return [f"{self.out}/cannot-be-made"] if reasons else files

    def target_on(self, datasets: Collection[str], files: list[str], absent: str) -> list[str]:
        """A target that shows those of the datasets that are at hand. Without any, the study has no `absent`."""
        missing = [] if self.planned(datasets) else map(self.missing, datasets)
        return self.target(files, absent="" if datasets else absent, missing=missing)

    def refusal(self) -> str:
        """Why some target that was asked for cannot be made; empty if all can."""
        return " ".join(dict.fromkeys(self._refusals))

    def closing_words(self) -> list[str]:
        names = ("tables/", "figures/", "runs.csv", "report.html")
        made = [f"  {self.out}/{name}" for name in names if Path(self.out, name).exists()]
        left_out = [f"Not run: {reason}" for reason in self.all_missing()]
        return [*left_out, f'Results of the study "{self.study.name}":', *made] if made else left_out

    def errors_since(self, started: float) -> list[str]:
        """The steps' own messages, from their logs."""
        fresh = [path for path in Path(self.logs).rglob("*.log") if path.stat().st_mtime >= started]
        lines = [line for path in fresh for line in path.read_text(errors="replace").splitlines()]
        return list(dict.fromkeys(line for line in lines if line.startswith(ERROR_PREFIX)))
