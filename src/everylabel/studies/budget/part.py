"""The results of the annotation-budget benchmark, as the report, a record and `verify` see them."""

from typing import Any

import pandas as pd

from everylabel.studies.budget.findings import budget_findings, budget_opening
from everylabel.studies.budget.record import (
    RUNS_FILE,
    budget_tables,
    check_budget,
    check_budget_grid,
    record_files,
    run_times,
)
from everylabel.studies.budget.scoring import read_budget_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import FAILURES
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.part import Check, Part, Verification


class BudgetPart(Part):
    heading = "Annotation budget"
    order = ("budget_curves", "budget_leaderboard", "budget_datasets", "budget_examples")
    figure_titles = {"budget_curves": "Quality against budget", "budget_examples": "Agreed and disputed images"}

    def is_present(self) -> bool:
        return bool(self.contents.budget_datasets)

    def evidence_files(self) -> list[str]:
        return [RUNS_FILE, *(path.relative_to(self.folder).as_posix() for path in record_files(self.folder))]

    def tables(self) -> dict[str, Table]:
        return budget_tables(self.folder)

    def _by_dataset(self) -> list[tuple[pd.DataFrame, About]]:
        runs = read_budget_runs(self.folder / RUNS_FILE)
        return [(runs[runs.dataset == name], self.about(name)) for name in self.contents.budget_datasets]

    def findings(self) -> list[Findings]:
        return [budget_findings(*own) for own in self._by_dataset()]

    def results(self) -> list[Result]:
        return [budget_opening(*own) for own in self._by_dataset()]

    def run_times(self) -> list[dict[str, Any]]:
        return run_times(self.folder)

    def failed_runs(self) -> list[str]:
        runs = read_budget_runs(self.folder / RUNS_FILE).to_dict("records")
        name = "{dataset} {strategy} budget {budget:g} slice {slice} seed {seed}"
        return [f"{name.format(**run)} {FAILURES[run['failure']]}." for run in runs if run.get("failure") in FAILURES]

    def checks(self) -> list[Check]:
        return [self.check_budget_runs]

    def check_budget_runs(self, result: Verification) -> None:
        result.differences += check_budget_grid(self.folder, self.contents.budget_datasets, self.study["budget"])
        differences, extent = check_budget(self.folder)
        result.differences += differences
        result.done.append(f"{extent[0].upper()}{extent[1:]}.")
