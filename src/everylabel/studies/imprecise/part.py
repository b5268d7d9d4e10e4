"""The results of learning from imprecise labels, as the report, a record and `verify` see them."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from everylabel.common.spreadsheet import frame_text
from everylabel.metrics.ranking import Outcomes, score_run, weighted_metric
from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise import runs as stored
from everylabel.studies.imprecise import sentences
from everylabel.studies.imprecise.claims import claim_findings
from everylabel.studies.imprecise.dataset_runs import Level, Runs, by_dataset, methods_in
from everylabel.studies.imprecise.jobs import ListedRuns
from everylabel.studies.imprecise.paper_tables import settings_table
from everylabel.studies.imprecise.settings import TABLES, NoiseGrid
from everylabel.studies.imprecise.tables import comparison_headline, table_of_runs
from everylabel.studies.presentation.table import Table
from everylabel.studies.presentation.verdicts import Findings, Result
from everylabel.studies.records.part import Check, Run, RunsPart, Verification, agree, differing_line

PREDICTION_BYTES = 1_500_000  # that a record keeps of each dataset; the first seed is kept whatever its size
_DATA_FILES = ("about.json", "hierarchy.json", "test_labels.npy", "depths.csv")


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
    runs_file, run_key, columns = "runs.csv", stored.KEY, stored.COLUMNS

    datasets: dict[str, ListedRuns] = {}
    has_outcomes: bool = False
    """Records of the first release have none."""

    @property
    def dataset_names(self) -> list[str]:
        return list(self.datasets)

    @cached_property
    def outcomes(self) -> dict[str, Outcomes]:
        files = map(_outcomes_file, self.datasets if self.has_outcomes else ())
        return {name: own for file in files for name, own in stored.read_outcomes(self.folder / file).items()}

    def _runs_by_dataset(self) -> list[Runs]:
        return by_dataset(self.runs, self.abouts, self.outcomes)

    def _paths(self, kind: str, dataset: str | None = None) -> list[Path]:
        """The metrics, predictions or probabilities that are kept, of one dataset or all."""
        names = [dataset] if dataset else self.datasets
        return [self.folder / file for name in names for file in self.datasets[name].kept_files(kind, name)]

    def evidence_files(self) -> list[str]:
        files = [self.runs_file]
        for name, own in self.datasets.items():
            files += [f"data/{name}/{file}" for file in _DATA_FILES]
            files += own.kept_files("metrics", name) + own.kept_files("predictions", name)
            files += [_outcomes_file(name)] if self.has_outcomes else []
        return files

    def complete_evidence(self) -> None:
        for name in self.datasets:
            outcomes = stored.predicted_outcomes(self.folder, self._paths("predictions", name))
            stored.write_outcomes(self.folder / _outcomes_file(name), outcomes)

    def abridged(self) -> Self:
        part = self.model_copy(deep=True)
        for name, own in part.datasets.items():
            own.seeds_with_predictions = own.seeds[:1]
            of_a_seed = sum(path.stat().st_size for path in part._paths("predictions", name))
            own.seeds_with_predictions = own.seeds[: max(1, PREDICTION_BYTES // of_a_seed)]
        return part

    def tables(self) -> dict[str, Table]:
        datasets = self._runs_by_dataset()
        shown = {name: [own for own in datasets if name in self.datasets[own.about.dataset].tables] for name in TABLES}
        shown["comparison"] = [own for own in datasets if own.about.compare]
        shown["backbones"] = [own for own in datasets if own.about.shared_data]
        if set(stored.FURTHER_METRICS) & set(self.runs):  # runs of earlier releases lack them
            shown["metrics"] = datasets
        tables = {name: table_of_runs(name, own) for name, own in shown.items() if own}
        if any("table1" in own.tables for own in self.datasets.values()):
            return {"table1": settings_table(self.study["datasets"]), **tables}
        return tables

    def findings(self) -> list[Findings]:
        datasets = self._runs_by_dataset()
        compared = [comparison_headline(runs, method) for runs in datasets for method in runs.about.compare]
        return [Findings(compared), claim_findings(datasets)]

    def results(self) -> list[Result]:
        return list(map(opening, by_dataset(self.runs, self.abouts)))

    def run_name(self, run: Run) -> str:
        return stored.run_name(run)

    def planned_runs(self) -> Iterator[tuple[Any, ...]]:
        """They follow from the study, since the manifest's `contents` are among what `verify` checks."""
        for name in self.datasets:
            grid = self.study["datasets"][name]
            levels = NoiseGrid.model_validate(grid["noise"]).levels()
            for method, level, inaccuracy, seed in product(grid["methods"], levels, grid["inaccuracy"], grid["seeds"]):
                yield name, method, *level, inaccuracy, seed

    def stored_runs(self) -> list[dict[str, Any]]:
        return stored.scored_runs(self._paths("metrics"))

    def checks(self) -> list[Check]:
        checks: list[Check] = [self.check_rows, self.check_runs]
        return [*checks, self.check_outcomes] if self.has_outcomes else checks

    def check_runs(self, result: Verification) -> None:
        """Scores predictions/, and also probabilities/, which has the confidences too and which records omit."""
        files = [*self._paths("predictions"), *filter(Path.exists, self._paths("probabilities"))]
        predicted = stored.predicted_runs(self.folder, files)
        rescored = [run.facts | score_run(tree, run.ranking, truth, run.confidence) for run, tree, truth in predicted]
        result.differences += self.differing_runs(rescored, "the predictions give")
        recomputed = {metric for run in rescored for metric in run}
        beyond = [name for name in stored.FURTHER_METRICS if name in self.runs and name not in recomputed]
        result.done.append(sentences("runs_checked", len(set(map(self.run_name, rescored))), len(self.runs), beyond))
        # Where all values agree, the order of the rows or the columns may still differ.
        expected = frame_text(stored.collect_runs(self._paths("metrics")))
        differences = self.differing_runs(self.stored_runs(), "metrics/ has")
        result.differences += differences or differing_line(self.folder, self.runs_file, expected, "metrics/ gives")

    def check_outcomes(self, result: Verification) -> None:
        for dataset in self.datasets:
            for name, found in stored.predicted_outcomes(self.folder, self._paths("predictions", dataset)).items():
                if not np.array_equal(found, self.outcomes[name]):
                    result.differs(f"{_outcomes_file(dataset)}: {name} is not as its predictions give it.")
        for row, metric in product(self.runs.to_dict("records"), stored.METRICS):
            name = self.run_name(row)
            value = weighted_metric(self.outcomes[name][:, None], metric, np.ones(len(self.outcomes[name]))).item()
            if not agree(row[metric], value, tolerance=1e-4):
                result.differs(f"runs.csv: {metric} of {name} is not {value:.4f}, as its outcomes give.")
        result.done.append(sentences("outcomes_checked", len(self.outcomes)))


def _outcomes_file(dataset: str) -> str:
    return f"metrics/{dataset}/outcomes.npz"


def opening(runs: Runs) -> Result:
    """The result on one dataset, from the runs with the fewest wrong labels, which are those of the first table."""
    runs = replace(runs, rows=runs.with_fewest_wrong_labels().rows.dropna(subset="top1"))
    if runs.rows.empty:
        return Result(f"On {runs.about.title}, every run diverged.", runs.about.caption)
    # Rounded as the tables are, so that "best" means here what bold means there.
    top1 = runs.rows.pivot_table("top1", ["noise", "level"], "method").map(lambda mean: float(f"{mean:.1f}"))
    precise_share = runs.precise_shares()

    def ease(level: Level) -> tuple[bool, bool, float, float]:
        """The hardest has the fewest precise labels. Simulated annotators count only if no other noise ran."""
        return level[0] == "none", level[0] in SIMULATED, precise_share[level], top1.loc[level].max()

    hardest = min(precise_share.index, key=ease)
    first_two = top1.loc[hardest].dropna().sort_values(ascending=False, kind="stable")[:2]
    leader = _leader(top1) if min(top1.shape) > 1 else None
    return Result(*sentences.each("result", runs, methods_in(runs.rows), leader, hardest, first_two))


def _leader(top1: pd.DataFrame) -> dict[str, Any]:
    """The method that is best most often. `top1` has a row per level and a column per method."""
    is_best = top1.eq(top1.max(axis=1), axis=0)
    method = max(top1.columns, key=lambda method: (is_best[method].sum(), top1[method].mean()))
    ties = (is_best[method] & (is_best.sum(axis=1) > 1)).sum()
    return {"method": method, "won": is_best[method].sum(), "settings": len(top1), "ties": ties}
