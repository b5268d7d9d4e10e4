"""What the results of a study must hold, given what it ran."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel

from everylabel.methods.own import method_folder
from everylabel.studies.imprecise.settings import TABLES
from everylabel.studies.plan import Plan
from everylabel.studies.priced.settings import RUNS_FILE, PricedGrid

EDITION = 3  # of the report's claims and opening; records/earlier_editions.py words those before it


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
    edition: int = 2  # manifests name it from edition 3 on, and edition 1 is told by its lack of outcomes

    @classmethod
    def of(cls, plan: Plan) -> Contents:
        study = plan.study
        datasets = {
            name: DatasetRuns(
                regime=own.training.regime,
                methods=own.methods,
                seeds=own.seeds,
                settings=[setting.name for setting in own.settings()],
                tables=own.shown_in(),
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

    def paper_tables(self) -> list[str]:
        return [table for table in TABLES if any(table in own.tables for own in self.datasets.values())]

    def about_files(self) -> list[str]:
        return [f"data/{name}/about.json" for name in self.all_datasets()]

    def metrics_files(self) -> list[str]:
        return [f"metrics/{name}/{run}.json" for name, own in self.datasets.items() for run in own.run_files(own.seeds)]

    def predictions_files(self) -> list[str]:
        runs = {name: own.run_files(own.seeds_with_predictions) for name, own in self.datasets.items()}
        return [f"predictions/{name}/{run}.npz" for name, own in runs.items() for run in own]

    def evidence_files(self, folder: Path) -> list[str]:
        """All from which tables are rebuilt and metrics recomputed."""
        files = [
            *self.about_files(),
            *self.metrics_files(),
            *self.predictions_files(),
            *["runs.csv"] * bool(self.datasets),
            *[outcomes_file(name) for name in self.datasets] * self.has_outcomes,
        ]
        files += [
            f"data/{name}/{file}"
            for name in self.datasets
            for file in ("hierarchy.json", "test_labels.npy", "depths.csv")
        ]
        if self.priced_datasets:
            files += [RUNS_FILE, *(file for name in self.priced_datasets for file in self.priced.scored_files(name))]
        if self.has_flickr:
            files += [f"flickr/{name}" for name in _FLICKR_FILES]
        if self.budget_datasets:
            from everylabel.studies.budget.record import record_files

            files += [path.relative_to(folder).as_posix() for path in record_files(folder)]
        return files


_FLICKR_FILES = ("source.json", "counts.csv", "histograms.csv", "groups.csv", "malformed.csv", "fits.csv")
