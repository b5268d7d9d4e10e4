"""The results of learning from imprecise labels, as the report, a record and `verify` see them."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, Self

import numpy as np
import pandas as pd

from everylabel.common.spreadsheet import frame_text
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.ranking import Outcomes, score_run, weighted_metric
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise.backbones_table import backbones_table
from everylabel.studies.imprecise.comparison import comparison_findings, comparison_table
from everylabel.studies.imprecise.findings import imprecise_findings, imprecise_opening
from everylabel.studies.imprecise.jobs import DatasetRuns
from everylabel.studies.imprecise.metrics_table import metrics_table
from everylabel.studies.imprecise.outcomes import predicted_outcomes, read_outcomes, write_outcomes
from everylabel.studies.imprecise.paper_tables import paper_table
from everylabel.studies.imprecise.runs import (
    COLUMNS,
    FURTHER_METRICS,
    KEY,
    METRICS,
    collect_runs,
    run_name,
    scored_runs,
)
from everylabel.studies.imprecise.settings import RUN_TABLES, NoiseGrid
from everylabel.studies.imprecise.settings_table import settings_table
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.part import Check, Run, RunsPart, Verification, agree, differing_line
from everylabel.training.predictions import read_runs

PREDICTION_BYTES = 1_500_000  # that a record keeps of each dataset; the first seed is kept whatever its size


class ImprecisePart(RunsPart):
    key, heading = "", "Imprecise labels"
    order = (
        *("accuracy", "simulated", "backbones", "table", "metrics", "specificity", "figure3", "examples"),
        *("pretraining", "training"),
    )
    figure_titles = {
        "accuracy": "Accuracy against the share of precise labels",
        "simulated": "Accuracy under simulated annotators",
        "specificity": "Correctness against specificity",
        "figure3": "Figure 3: the depths of noisy labels",
        "examples": "Given and refined labels",
        "pretraining": "Pre-training, epoch by epoch",
        "training": "Fine-tuning, epoch by epoch",
    }
    runs_file, run_key, columns = "runs.csv", KEY, COLUMNS

    datasets: dict[str, DatasetRuns] = {}
    has_outcomes: bool = False
    """Records of the first release have none."""

    @property
    def dataset_names(self) -> list[str]:
        return list(self.datasets)

    @cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        files = map(_outcomes_file, self.datasets if self.has_outcomes else ())
        return {name: own for file in files for name, own in read_outcomes(self.folder / file).items()}

    def _metrics_files(self) -> list[str]:
        return [f"metrics/{name}/{run}.json" for name, own in self.datasets.items() for run in own.run_files(own.seeds)]

    def _predictions_files(self, dataset: str, seeds: Sequence[int] = ()) -> list[str]:
        """The files of these seeds or, by default, of all whose predictions are kept."""
        own = self.datasets[dataset]
        return [f"predictions/{dataset}/{run}.npz" for run in own.run_files(seeds or own.seeds_with_predictions)]

    def _predicted_outcomes(self, dataset: str) -> dict[str, Outcomes]:
        return predicted_outcomes(self.folder, [self.folder / name for name in self._predictions_files(dataset)])

    def evidence_files(self) -> list[str]:
        files = [self.runs_file, *self._metrics_files()]
        for name in self.datasets:
            files += [
                f"data/{name}/{file}" for file in ("about.json", "hierarchy.json", "test_labels.npy", "depths.csv")
            ]
            files += [_outcomes_file(name)] * self.has_outcomes + self._predictions_files(name)
        return files

    def complete_evidence(self) -> None:
        for name in self.datasets:
            write_outcomes(self.folder / _outcomes_file(name), self._predicted_outcomes(name))

    def abridged(self) -> Self:
        part = self.model_copy(deep=True)
        for name, own in part.datasets.items():
            of_a_seed = sum(
                (self.folder / file).stat().st_size for file in self._predictions_files(name, own.seeds[:1])
            )
            own.seeds_with_predictions = own.seeds[: max(1, PREDICTION_BYTES // of_a_seed)]
        return part

    def tables(self) -> dict[str, Table]:
        tables = {}
        if any("table1" in own.tables for own in self.datasets.values()):
            tables["table1"] = settings_table(self.study["datasets"])
        tables |= {name: table for name in RUN_TABLES if (table := self._table(name))}
        if set(FURTHER_METRICS) & set(self.runs):  # runs of earlier releases lack them
            tables["metrics"] = metrics_table(self.runs, self.abouts)
        return tables

    def _table(self, name: str) -> Table | None:
        def is_shown(about: About) -> bool:
            asked_for = {"comparison": about.compare, "backbones": about.shared_data}
            return bool(asked_for.get(name, name in self.datasets[about.dataset].tables))

        shown = list(filter(is_shown, self.abouts))
        return table_of_runs(name, self.runs, shown, self.outcomes) if shown else None

    def findings(self) -> list[Findings]:
        of_the_paper = imprecise_findings(self.runs, self.abouts, self.outcomes)
        if comparison := self._table("comparison"):
            return [comparison_findings(comparison, self.runs, self.abouts), of_the_paper]
        return [of_the_paper]

    def results(self) -> list[Result]:
        return [imprecise_opening(*own) for own in self.by_dataset()]

    def run_name(self, run: Run) -> str:
        return run_name(run)

    def planned_runs(self) -> Iterator[tuple[Any, ...]]:
        for name, own in self.datasets.items():
            for method, setting, seed in product(own.methods, own.settings, own.seeds):
                yield name, method, *NoiseSetting.parse(setting), seed

    def stored_runs(self) -> list[dict[str, Any]]:
        return scored_runs(self.folder / name for name in self._metrics_files())

    def checks(self) -> list[Check]:
        return [self.check_grid, self.check_rows, self.check_runs, *[self.check_outcomes] * self.has_outcomes]

    def check_grid(self, result: Verification) -> None:
        """The other checks go by the manifest's `contents`, so those must be what its study asks for."""
        for name, own in self.datasets.items():
            grid = self.study["datasets"][name]
            levels = NoiseGrid.model_validate(grid["noise"]).levels()
            settings = {NoiseSetting(*level, share).name for share in grid["inaccuracy"] for level in levels}
            if (own.methods, own.seeds, set(own.settings)) != (grid["methods"], grid["seeds"], settings):
                result.differences.append(
                    f"manifest.json: the methods, seeds or settings of {name} are not the study's."
                )

    def check_runs(self, result: Verification) -> None:
        rescored = list(self._rescored_runs())
        result.differences += self.differing_runs(rescored, "the predictions give")
        extent = (
            f"Recomputed the metrics of {len(set(map(run_name, rescored)))} of {len(self.runs)} runs from predictions."
        )
        recomputed = {metric for run in rescored for metric in run}
        if beyond := " or ".join(name for name in FURTHER_METRICS if name in self.runs and name not in recomputed):
            extent += f" The stored ranks do not give {beyond}, so there runs.csv was compared with metrics/."
        result.done.append(extent)
        # Where all values agree, the order of the rows or the columns may still differ.
        expected = frame_text(collect_runs(self.folder / name for name in self._metrics_files()))
        differences = self.differing_runs(self.stored_runs(), "metrics/ has")
        result.differences += differences or differing_line(self.folder, self.runs_file, expected, "metrics/ gives")

    def _rescored_runs(self) -> Iterator[dict[str, Any]]:
        """Scores predictions/, and also probabilities/, which has the confidences too and which records omit."""
        for dataset, own in self.datasets.items():
            tree = Hierarchy.read(self.folder / "data" / dataset / "hierarchy.json")
            truth = np.load(self.folder / "data" / dataset / "test_labels.npy")
            for name in own.run_files(own.seeds_with_predictions):
                runs = read_runs(self.folder / "predictions" / dataset / f"{name}.npz")
                if (detailed := self.folder / "probabilities" / dataset / f"{name}.npz").exists():
                    runs += read_runs(detailed, with_probabilities=False)
                yield from (run.facts | score_run(tree, run.ranking, truth, run.confidence) for run in runs)

    def check_outcomes(self, result: Verification) -> None:
        result.differences += [
            f"{_outcomes_file(dataset)}: {name} is not as its predictions give it."
            for dataset in self.datasets
            for name, found in self._predicted_outcomes(dataset).items()
            if not np.array_equal(found, self.outcomes[name])
        ]
        for row, metric in product(self.runs.to_dict("records"), METRICS):
            own = self.outcomes[name := run_name(row)][:, None]
            if not agree(row[metric], value := weighted_metric(own, metric, np.ones(len(own))).item(), tolerance=1e-4):
                result.differences.append(f"runs.csv: {metric} of {name} is not {value:.4f}, as its outcomes give.")
        result.done.append(
            f"Recomputed the metrics of {len(self.outcomes)} runs from their outcomes on each test image."
        )


def table_of_runs(name: str, runs: pd.DataFrame, datasets: Sequence[About], outcomes: Mapping[str, Outcomes]) -> Table:
    """One of `RUN_TABLES`, which shows these `datasets`."""
    if name == "comparison":
        return comparison_table(runs, datasets, outcomes)
    if name == "backbones":
        return backbones_table(runs, datasets)
    return paper_table(name, runs, datasets, outcomes)


def _outcomes_file(dataset: str) -> str:
    return f"metrics/{dataset}/outcomes.npz"
