"""What the results of a study must hold, given what it ran."""

from __future__ import annotations

from collections.abc import Iterable

from pydantic import BaseModel

from everylabel.methods.own import method_folder
from everylabel.studies.plan import Plan
from everylabel.studies.priced.settings import PricedGrid


def outcomes_file(dataset: str) -> str:
    return f"metrics/{dataset}/outcomes.npz"


class DatasetRuns(BaseModel):
    regime: str
    methods: list[str]
    seeds: list[int]
    settings: list[str]
    tables: list[str]
    seeds_with_predictions: list[int]  # a record may keep only some

    def run_files(self, seeds: list[int]) -> list[str]:
        """The names that metrics and predictions share, without their suffix."""
        stems = ["frozen"] if self.regime == "frozen" else self.settings
        return [
            f"{method_folder(method)}/seed{seed}/{stem}" for method in self.methods for seed in seeds for stem in stems
        ]


class Contents(BaseModel):
    datasets: dict[str, DatasetRuns]
    budget_datasets: list[str]
    has_flickr: bool
    not_run: list[str]
    is_excerpt: bool = False
    has_outcomes: bool = False
    priced_datasets: list[str] = []
    priced: PricedGrid = PricedGrid()

    @classmethod
    def of(cls, plan: Plan) -> Contents:
        study = plan.study
        datasets = {
            name: DatasetRuns(
                regime=own.training.regime,
                methods=own.methods,
                seeds=own.seeds,
                settings=[setting.name for setting in own.settings()],
                tables=["table1"] * (own.training.regime == "finetune") + own.shown_in(),
                seeds_with_predictions=own.seeds,
            )
            for name, own in study.datasets.items()
            if not plan.missing(name)
        }
        budget = [name for name in (study.budget.datasets if study.budget else ()) if not plan.missing(name)]
        has_flickr = bool(study.flickr) and not plan.flickr_missing()
        # The reasons name paths of the machine, so they stay in the log.
        not_run = [
            f"{plan.entries[name].title}: its data or weights were not at hand."
            for name in plan.sources
            if plan.missing(name)
        ]
        not_run += ["The Flickr depth study: its text or API key was not at hand."] * bool(plan.flickr_missing())
        contents = cls(datasets=datasets, budget_datasets=budget, has_flickr=has_flickr, not_run=not_run)
        if study.priced:
            contents.priced = study.priced.grid()
            contents.priced_datasets = [name for name in study.priced.datasets if not plan.missing(name)]
        return contents

    def all_datasets(self) -> list[str]:
        return [*self.datasets, *self.budget_datasets, *self.priced_datasets]

    def about_files(self) -> list[str]:
        return [f"data/{name}/about.json" for name in self.all_datasets()]

    def metrics_files(self) -> list[str]:
        return [f"metrics/{name}/{run}.json" for name, own in self.datasets.items() for run in own.run_files(own.seeds)]

    def predictions_files(self, datasets: Iterable[str] = ()) -> list[str]:
        """By default, of all datasets."""
        chosen = {name: self.datasets[name] for name in datasets or self.datasets}
        runs = {name: own.run_files(own.seeds_with_predictions) for name, own in chosen.items()}
        return [f"predictions/{name}/{run}.npz" for name, own in runs.items() for run in own]
