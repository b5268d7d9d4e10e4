"""budget_runs.csv and priced_runs.csv: a row per run, from the stored labels and predictions."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from everylabel.annotations.table import shares
from everylabel.budget.slices import take_slice
from everylabel.budget.stored import BudgetRun, read_runs, read_votes
from everylabel.hierarchy import Hierarchy
from everylabel.metrics.ranking import score_ranking
from everylabel.metrics.soft import METRICS, cohens_kappa, soft_metrics
from everylabel.studies.budget.settings import PricedGrid
from everylabel.training import predictions

KEY = ["dataset", "strategy", "budget", "slice", "seed"]
LABEL_METRICS, TEST_METRICS = ([f"{kind}_{name}" for name in (*METRICS, "kappa")] for kind in ("label", "test"))
COLUMNS = [*KEY, "annotations", "spent", "labelled_share", *LABEL_METRICS, *TEST_METRICS]
DECIMALS = 6
PRICED_KEY = ["dataset", "strategy", "coarse_price", "seed", "cost"]
PRICED_COLUMNS = [*PRICED_KEY, "coarse", "precise", "spent", "top1", "lca_depth"]


def run_file(kind: str, dataset: str, strategy: str, number: int, seed: int) -> str:
    """A path within a study's results. `kind` is labels or predictions, and `number` that of the slice."""
    return f"budget/{dataset}/{kind}/{strategy}/slice{number}_seed{seed}.npz"


def score_votes(folder: Path, dataset: str, strategy: str, number: int, seeds: Sequence[int]) -> list[dict[str, Any]]:
    """The rows of one slice, with what the files that are there allow. Kappa takes all the seeds."""
    rows: dict[tuple[float | None, int], dict[str, Any]] = {}
    for kind, prefix, truth_file in (("labels", "label", "votes.npz"), ("predictions", "test", "test_votes.npz")):
        paths = [path for seed in seeds if (path := folder / run_file(kind, dataset, strategy, number, seed)).exists()]
        if not paths or not (folder / "budget" / dataset / truth_file).exists():
            continue
        votes, folds = read_votes(folder / "budget" / dataset / truth_file)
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
    """The mean kappa of the run with each repeat, over the images that both label."""
    kappas = []
    for other in repeats:
        first, second = (own.arrays["probabilities"].argmax(axis=1) for own in (run, other))
        if "weights" in run.arrays:
            in_both = (run.arrays["weights"] > 0) & (other.arrays["weights"] > 0)
            first, second = first[in_both], second[in_both]
        kappas.append(cohens_kappa(first, second))
    return pd.Series(kappas, dtype=float).mean()


def score_priced(folder: Path, datasets: Iterable[str], grid: PricedGrid) -> Iterator[dict[str, Any]]:
    """All that is stored of each run, with its scores."""
    for name in datasets:
        tree = Hierarchy.read(folder / "data" / name / "hierarchy.json")
        truth = np.load(folder / "data" / name / "test_labels.npy")
        for file in grid.prediction_files(name):
            for run in predictions.read_runs(folder / file):
                yield run.facts | score_ranking(tree, run.ranking, truth)
