"""budget_runs.csv: a row per run, from the stored labels and predictions."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.table import shares
from everylabel.budget.slices import take_slice
from everylabel.budget.stored import BudgetRun, read_runs, read_votes
from everylabel.metrics.soft import METRICS, cohens_kappa, soft_metrics

KEY = ["dataset", "strategy", "budget", "slice", "seed"]
LABEL_METRICS, TEST_METRICS = ([f"{kind}_{name}" for name in (*METRICS, "kappa")] for kind in ("label", "test"))
COLUMNS = [*KEY, "annotations", "spent", "labelled_share", *LABEL_METRICS, *TEST_METRICS]
DECIMALS = 6


@dataclass(frozen=True)
class DatasetFiles:
    """Where a study's folder keeps one dataset's part of the benchmark."""

    study: Path
    dataset: str

    @property
    def folder(self) -> Path:
        return self.study / "budget" / self.dataset

    def runs(self, kind: str, strategy: str, number: int, seed: int) -> Path:
        """`kind` is labels or predictions."""
        return self.folder / kind / strategy / f"slice{number}_seed{seed}.npz"


def score_strategy(files: DatasetFiles, strategy: str, number: int, seeds: Iterable[int]) -> list[dict[str, Any]]:
    """The rows of one slice, with what the files that are there allow. Kappa takes all the seeds."""
    rows: dict[tuple[float | None, int], dict[str, Any]] = {}
    seeds = list(seeds)
    for kind, prefix, truth_file in (("labels", "label", "votes.npz"), ("predictions", "test", "test_votes.npz")):
        paths = [path for seed in seeds if (path := files.runs(kind, strategy, number, seed)).exists()]
        if not paths or not (files.folder / truth_file).exists():
            continue
        votes, folds = read_votes(files.folder / truth_file)
        part = take_slice(folds, number)
        truth = shares(votes.counts[part.pool if kind == "labels" else part.test])
        runs = [run for path in paths for run in read_runs(path)]
        for run in runs:
            scores = soft_metrics(truth, run.arrays["probabilities"])
            repeats = [own for own in runs if own is not run and own.facts["budget"] == run.facts["budget"]]
            if len(paths) == len(seeds):
                scores["kappa"] = _mean_kappa(run, repeats)
            row = rows.setdefault((run.facts["budget"], run.facts["seed"]), {})
            row |= {key: value for key, value in run.facts.items() if key in (*COLUMNS, "failure")}
            row |= {f"{prefix}_{name}": round(float(value), DECIMALS) for name, value in scores.items()}
    return list(rows.values())


def _mean_kappa(run: BudgetRun, repeats: list[BudgetRun]) -> float:
    """Over the images that both label."""
    kappas = []
    for other in repeats:
        first, second = (own.arrays["probabilities"].argmax(axis=1) for own in (run, other))
        if "weights" in run.arrays:
            in_both = (run.arrays["weights"] > 0) & (other.arrays["weights"] > 0)
            first, second = first[in_both], second[in_both]
        kappas.append(cohens_kappa(first, second))
    return pd.Series(kappas, dtype=float).mean()


def as_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    """The ceiling has no budget."""
    columns = COLUMNS + ["failure"] * any("failure" in row for row in rows)
    return pd.DataFrame(rows, columns=columns).astype({"budget": np.float64}).sort_values(KEY, ignore_index=True)


def read_budget_runs(path: Path) -> pd.DataFrame:
    kinds = {"dataset": str, "strategy": str, **dict.fromkeys(["budget", *LABEL_METRICS, *TEST_METRICS], float)}
    return pd.read_csv(path, dtype=kinds, keep_default_na=False, na_values=[""])
