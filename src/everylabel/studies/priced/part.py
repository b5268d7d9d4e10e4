"""The results of priced questions, as the report, a record and `verify` see them."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from everylabel.common.spreadsheet import frame_text
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.priced.findings import priced_findings, priced_opening
from everylabel.studies.priced.scoring import COLUMNS, KEY, read_priced_runs, score_priced
from everylabel.studies.priced.settings import RUNS_FILE, PricedGrid
from everylabel.studies.priced.table import priced_table
from everylabel.studies.records.part import Check, Part, Verification, differing_line

_ROUNDING = 1e-5


class PricedPart(Part):
    heading = "Priced questions"
    order = ("priced",)
    figure_titles = {"priced": "Accuracy against cost"}

    def is_present(self) -> bool:
        return bool(self.contents.priced_datasets)

    def evidence_files(self) -> list[str]:
        files = [RUNS_FILE]
        for name in self.contents.priced_datasets:
            files += [f"data/{name}/about.json", *self.contents.priced.scored_files(name)]
        return files

    def _by_dataset(self) -> list[tuple[pd.DataFrame, About, PricedGrid]]:
        return [(*dataset_runs(self.folder, name), self.contents.priced) for name in self.contents.priced_datasets]

    def tables(self) -> dict[str, Table]:
        return {f"priced_{about.dataset}": priced_table(runs, about, grid) for runs, about, grid in self._by_dataset()}

    def findings(self) -> list[Findings]:
        return [priced_findings(*own) for own in self._by_dataset()]

    def results(self) -> list[Result]:
        return [priced_opening(*own) for own in self._by_dataset()]

    def run_times(self) -> list[dict[str, Any]]:
        runs = score_priced(self.folder, self.contents.priced_datasets, self.contents.priced)
        return json.loads(runs[[*KEY, "seconds", "hardware"]].to_json(orient="records"))

    def checks(self) -> list[Check]:
        return [self.check_priced_runs]

    def check_priced_runs(self, result: Verification) -> None:
        datasets, grid = self.contents.priced_datasets, self.contents.priced
        asked = {key: value for key, value in self.study["priced"].items() if key in PricedGrid.model_fields}
        if PricedGrid.model_validate(asked) != grid:
            result.differences.append("manifest.json: the grid of priced questions is not the study's.")
        runs = score_priced(self.folder, datasets, grid)[COLUMNS]
        result.differences += differing_line(self.folder, RUNS_FILE, frame_text(runs), "the predictions give")
        result.differences += check_priced(runs, datasets, grid)
        result.done.append(f"Recomputed the metrics and spending of {len(runs)} priced runs from predictions.")


def dataset_runs(folder: Path, dataset: str) -> tuple[pd.DataFrame, About]:
    runs = read_priced_runs(folder)
    return runs[runs.dataset == dataset], About.read(folder / "data" / dataset / "about.json")


def check_priced(runs: pd.DataFrame, datasets: Sequence[str], grid: PricedGrid) -> list[str]:
    """Whether these are the study's runs, and whether each kept to its budget."""
    planned, found = {(name, *run) for name in datasets for run in grid.runs()}, set(map(tuple, runs[KEY].to_numpy()))
    paid = runs.precise + runs.coarse_price * runs.coarse
    is_free = (runs.coarse_price == 0) & (runs.coarse > 0)
    overspent = runs[is_free | ((paid - runs.spent).abs() > _ROUNDING) | (paid > runs.cost + _ROUNDING)]
    faults = {
        "is lacking": planned - found,
        "is not the study's": found - planned,
        "bought more than it paid for": set(map(tuple, overspent[KEY].to_numpy())),
    }
    return [
        "{}: the run {} {} price {:g} seed {} cost {:g} {}.".format(RUNS_FILE, *run, fault)
        for fault, own in faults.items()
        for run in sorted(own)
    ]
