"""The results of learning from imprecise labels, as the report, a record and `verify` see them."""

from collections.abc import Iterator
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from everylabel.common.spreadsheet import frame_text
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.outcomes import Outcomes, weighted_metric
from everylabel.metrics.run_scores import score_run
from everylabel.noise.setting import NoiseSetting
from everylabel.studies.imprecise.claims import imprecise_findings
from everylabel.studies.imprecise.comparison import comparison_findings
from everylabel.studies.imprecise.metrics_table import metrics_table
from everylabel.studies.imprecise.opening import imprecise_opening
from everylabel.studies.imprecise.outcomes import predicted_outcomes, read_outcomes
from everylabel.studies.imprecise.runs import (
    COLUMNS,
    FURTHER_METRICS,
    KEY,
    METRICS,
    collect_runs,
    read_runs_csv,
    run_name,
    scored_runs,
)
from everylabel.studies.imprecise.settings import RUN_TABLES, NoiseGrid
from everylabel.studies.imprecise.settings_table import settings_table
from everylabel.studies.imprecise.tables import table_of_runs
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import FAILURES
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.contents import outcomes_file
from everylabel.studies.records.part import Check, Part, Verification, differing_line
from everylabel.training.predictions import read_runs


class ImprecisePart(Part):
    heading = "Imprecise labels"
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

    def is_present(self) -> bool:
        return bool(self.contents.datasets)

    @cached_property
    def runs(self) -> pd.DataFrame:
        return read_runs_csv(self.folder / "runs.csv")

    @cached_property
    def datasets(self) -> list[About]:
        return [self.about(name) for name in self.contents.datasets]

    @cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        return read_outcomes(self.folder, self.contents)

    def evidence_files(self) -> list[str]:
        contents, of_data = self.contents, ("about.json", "hierarchy.json", "test_labels.npy", "depths.csv")
        files = [f"data/{name}/{file}" for name, file in product(contents.datasets, of_data)]
        files += [outcomes_file(name) for name in contents.datasets] * contents.has_outcomes
        return ["runs.csv", *files, *contents.metrics_files(), *contents.predictions_files()]

    def tables(self) -> dict[str, Table]:
        tables = {}
        if any("table1" in own.tables for own in self.contents.datasets.values()):
            tables["table1"] = settings_table(self.study["datasets"])
        tables |= {name: table for name in RUN_TABLES if (table := self._table(name))}
        if set(FURTHER_METRICS) & set(self.runs):  # runs of earlier releases lack them
            tables["metrics"] = metrics_table(self.runs, self.datasets)
        return tables

    def _table(self, name: str) -> Table | None:
        def is_shown(about: About) -> bool:
            asked_for = {"comparison": about.compare, "backbones": about.shared_data}
            return bool(asked_for.get(name, name in self.contents.datasets[about.dataset].tables))

        shown = list(filter(is_shown, self.datasets))
        return table_of_runs(name, self.runs, shown, self.outcomes) if shown else None

    def findings(self) -> list[Findings]:
        of_the_paper = imprecise_findings(self.runs, self.datasets, self.outcomes)
        if comparison := self._table("comparison"):
            return [comparison_findings(comparison, self.runs, self.datasets), of_the_paper]
        return [of_the_paper]

    def results(self) -> list[Result]:
        return [imprecise_opening(self.runs[self.runs.dataset == about.dataset], about) for about in self.datasets]

    def run_times(self) -> list[dict[str, Any]]:
        scored = scored_runs(self.folder / name for name in self.contents.metrics_files())
        return [{name: run[name] for name in (*KEY, "seconds", "hardware")} for run in scored]

    def failed_runs(self) -> list[str]:
        runs = self.runs.to_dict("records")
        return [f"{run_name(run)} {FAILURES[run['failure']]}." for run in runs if run.get("failure") in FAILURES]

    def checks(self) -> list[Check]:
        return [self.check_grid, self.check_runs, *[self.check_outcomes] * self.contents.has_outcomes]

    def check_grid(self, result: Verification) -> None:
        """The other checks go by the manifest's `contents`, so those must be what its study asks for."""
        for name, own in self.contents.datasets.items():
            grid = self.study["datasets"][name]
            levels = NoiseGrid.model_validate(grid["noise"]).levels()
            settings = {NoiseSetting(*level, share).name for share in grid["inaccuracy"] for level in levels}
            if (own.methods, own.seeds, set(own.settings)) != (grid["methods"], grid["seeds"], settings):
                result.differences.append(
                    f"manifest.json: the methods, seeds or settings of {name} are not the study's."
                )

    def check_runs(self, result: Verification) -> None:
        rows = {run_name(row): (line, row) for line, row in enumerate(self.runs.to_dict("records"), 2)}
        planned = {
            f"{dataset} {method} {setting} seed {seed}"
            for dataset, own in self.contents.datasets.items()
            for method, setting, seed in product(own.methods, own.settings, own.seeds)
        }
        result.differences += [f"runs.csv: the run {run} is lacking." for run in sorted(planned - rows.keys())]
        result.differences += [f"runs.csv: the study has no run {run}." for run in sorted(rows.keys() - planned)]

        def compare(run: dict[str, Any], source: str) -> None:
            line, row = rows.get(run_name(run), (0, run))
            for name in [*COLUMNS[len(KEY) :], *(name for name in FURTHER_METRICS if name in row and name in run)]:
                if not np.isclose(np.float64(row[name]), np.float64(run[name]), rtol=0, atol=1e-6, equal_nan=True):
                    place = f"runs.csv, line {line} ({run_name(run)})"
                    result.differences.append(f"{place}: {name} is {row[name]}, but {source} {run[name]}.")

        recomputed: set[str] = set()
        recomputed_metrics: set[str] = set()
        for run in self._rescored_runs():
            compare(run, "the predictions give")
            recomputed.add(run_name(run))
            recomputed_metrics |= run.keys()
        extent = f"Recomputed the metrics of {len(recomputed & planned)} of {len(planned)} runs from predictions."
        if beyond := [name for name in FURTHER_METRICS if name in self.runs and name not in recomputed_metrics]:
            extent += (
                f" The stored ranks do not give {' or '.join(beyond)}, so there runs.csv was compared with metrics/."
            )
        result.done.append(extent)

        metrics, before = [self.folder / name for name in self.contents.metrics_files()], len(result.differences)
        for stored in scored_runs(metrics):
            compare(stored, "metrics/ has")
        if len(result.differences) == before:
            expected = frame_text(collect_runs(metrics))
            result.differences += differing_line(self.folder, "runs.csv", expected, "metrics/ gives")

    def _rescored_runs(self) -> Iterator[dict[str, Any]]:
        """From predictions/, and again from probabilities/, which has the confidences too. Records omit that."""
        for dataset, own in self.contents.datasets.items():
            tree = Hierarchy.read(self.folder / "data" / dataset / "hierarchy.json")
            truth = np.load(self.folder / "data" / dataset / "test_labels.npy")
            for name in own.run_files(own.seeds_with_predictions):
                runs = read_runs(self.folder / "predictions" / dataset / f"{name}.npz")
                if (detailed := self.folder / "probabilities" / dataset / f"{name}.npz").exists():
                    runs += read_runs(detailed, with_probabilities=False)
                yield from (run.facts | score_run(tree, run.ranking, truth, run.confidence) for run in runs)

    def check_outcomes(self, result: Verification) -> None:
        for dataset in self.contents.datasets:
            predictions = [self.folder / name for name in self.contents.predictions_files([dataset])]
            result.differences += [
                f"{outcomes_file(dataset)}: {name} is not as its predictions give it."
                for name, found in predicted_outcomes(self.folder, predictions).items()
                if not np.array_equal(found, self.outcomes[name])
            ]
        for row, metric in product(self.runs.to_dict("records"), METRICS):
            own = self.outcomes[run_name(row)][:, None]
            value = weighted_metric(own, metric, np.ones(len(own))).item()
            if not np.isclose(row[metric], value, rtol=0, atol=1e-4, equal_nan=True):
                result.differences.append(
                    f"runs.csv: {metric} of {run_name(row)} is not {value:.4f}, as its outcomes give."
                )
        result.done.append(
            f"Recomputed the metrics of {len(self.outcomes)} runs from their outcomes on each test image."
        )
