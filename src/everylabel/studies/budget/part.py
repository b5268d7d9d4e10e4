"""The results of repeated votes and of priced questions, as the report, a record and `verify` see them."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from everylabel.budget.stored import read_runs
from everylabel.budget.strategies import ALWAYS_RUN, CEILING
from everylabel.studies.budget.datasets import datasets_table
from everylabel.studies.budget.findings import budget_findings, budget_opening, priced_findings, priced_opening
from everylabel.studies.budget.leaderboard import leaderboard
from everylabel.studies.budget.priced_table import priced_table
from everylabel.studies.budget.scoring import (
    COLUMNS,
    KEY,
    PRICED_COLUMNS,
    PRICED_KEY,
    run_file,
    score_priced,
    score_votes,
)
from everylabel.studies.budget.settings import PricedGrid
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.part import Check, Run, RunsPart, Verification

_ROUNDING = 1e-5


class BudgetPart(RunsPart):
    key, heading = "budget", "Annotation budget"
    order = ("budget_curves", "budget_leaderboard", "budget_datasets", "budget_examples")
    figure_titles = {"budget_curves": "Quality against budget", "budget_examples": "Agreed and disputed images"}
    runs_file, run_key, columns = "budget_runs.csv", KEY, COLUMNS

    budget_datasets: list[str] = []

    @property
    def dataset_names(self) -> list[str]:
        return self.budget_datasets

    def evidence_files(self) -> list[str]:
        """The first slice's and seed's predictions are kept. The votes that label metrics need stay out."""
        files = [self.runs_file]
        for name, own in self.runs.groupby("dataset"):
            files += [f"data/{name}/about.json", f"budget/{name}/facts.json", f"budget/{name}/test_votes.npz"]
            first = own["slice"].min(), own.seed.min()
            files += [run_file("predictions", name, strategy, *first) for strategy in own.strategy.unique()]
        return files

    def tables(self) -> dict[str, Table]:
        boards = {f"budget_leaderboard_{about.dataset}": leaderboard(runs, about) for runs, about in self.by_dataset()}
        return {"budget_datasets": datasets_table(self.folder, self.abouts), **boards}

    def findings(self) -> list[Findings]:
        return [budget_findings(*own) for own in self.by_dataset()]

    def results(self) -> list[Result]:
        return [budget_opening(*own) for own in self.by_dataset()]

    def planned_runs(self) -> Iterator[tuple[Any, ...]]:
        grid = self.settings
        for strategy in dict.fromkeys([*ALWAYS_RUN, *grid["strategies"]]):
            budgets = [None] if strategy == CEILING else grid["budgets"]
            yield from product(self.budget_datasets, [strategy], budgets, grid["slices"], grid["seeds"])

    def stored_runs(self) -> Iterator[Run]:
        for place in self.runs[["dataset", "strategy", "slice", "seed"]].drop_duplicates().itertuples(index=False):
            if (path := self.folder / run_file("predictions", *place)).exists():
                yield from (run.facts for run in read_runs(path))

    def checks(self) -> list[Check]:
        return [self.check_rows, self.check_budget_runs]

    def check_budget_runs(self, result: Verification) -> None:
        scored = []
        for (dataset, strategy, number), own in self.runs.groupby(["dataset", "strategy", "slice"]):
            scored += score_votes(self.folder, dataset, strategy, number, own.seed.unique())
        # Only the predictions tell of a failure.
        scored = [{"failure": "", **run} if "test_kl" in run else run for run in scored]
        result.differences += self.differing_runs(scored, "the stored results give")
        tests, labels = (sum(column in run for run in scored) for column in ("test_kl", "label_kl"))
        if not tests:
            result.differences.append(f"No run of {self.runs_file} has predictions and test votes to check it against.")
        result.done.append(
            f"Recomputed the test metrics of {tests} and the label metrics of {labels} of {len(self.runs)} budget runs."
        )


class PricedPart(RunsPart):
    key, heading = "priced", "Priced questions"
    order = ("priced",)
    figure_titles = {"priced": "Accuracy against cost"}
    runs_file, run_key, columns = "priced_runs.csv", PRICED_KEY, PRICED_COLUMNS

    priced_datasets: list[str] = []
    priced: PricedGrid = PricedGrid()

    @property
    def dataset_names(self) -> list[str]:
        return self.priced_datasets

    def evidence_files(self) -> list[str]:
        files = [self.runs_file]
        for name in self.priced_datasets:
            files += [f"data/{name}/about.json", *self.priced.scored_files(name)]
        return files

    def tables(self) -> dict[str, Table]:
        return {f"priced_{about.dataset}": priced_table(runs, about, self.priced) for runs, about in self.by_dataset()}

    def findings(self) -> list[Findings]:
        return [priced_findings(*own, self.priced) for own in self.by_dataset()]

    def results(self) -> list[Result]:
        return [priced_opening(*own, self.priced) for own in self.by_dataset()]

    def planned_runs(self) -> Iterator[tuple[Any, ...]]:
        return ((name, *run) for name in self.priced_datasets for run in self.priced.runs())

    def stored_runs(self) -> Iterator[Run]:
        return score_priced(self.folder, self.priced_datasets, self.priced)

    def checks(self) -> list[Check]:
        return [self.check_rows, self.check_spending, self.check_priced_runs]

    def check_spending(self, result: Verification) -> None:
        runs = self.runs
        paid = runs.precise + runs.coarse_price * runs.coarse
        is_free = (runs.coarse_price == 0) & (runs.coarse > 0)
        overspent = runs[is_free | ((paid - runs.spent).abs() > _ROUNDING) | (paid > runs.cost + _ROUNDING)]
        for name in map(self.run_name, overspent.to_dict("records")):
            result.differences.append(f"{self.runs_file}: the run {name} bought more than it paid for.")

    def check_priced_runs(self, result: Verification) -> None:
        asked = {key: value for key, value in self.settings.items() if key in PricedGrid.model_fields}
        if PricedGrid.model_validate(asked) != self.priced:
            result.differences.append("manifest.json: the grid of priced questions is not the study's.")
        scored = list(self.stored_runs())
        result.differences += self.differing_runs(scored, "the predictions give")
        if len(scored) < len(self.runs):
            result.differences.append(f"{self.runs_file}: only {len(scored)} of its runs have predictions.")
        result.done.append(f"Recomputed the metrics and spending of {len(scored)} priced runs from predictions.")
