"""priced_runs.csv: a row per dataset, strategy, price, seed and cost, from stored predictions and the test labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from everylabel.hierarchy import Hierarchy
from everylabel.metrics.ranking import score_ranking
from everylabel.studies.priced.settings import RUNS_FILE, PricedGrid
from everylabel.training.predictions import read_runs

KEY = ["dataset", "strategy", "coarse_price", "seed", "cost"]
COLUMNS = [*KEY, "coarse", "precise", "spent", "top1", "lca_depth"]


def score_priced(folder: Path, datasets: Sequence[str], grid: PricedGrid) -> pd.DataFrame:
    """With the `seconds` and `hardware` of each run, beside `COLUMNS`."""
    rows = []
    for name in datasets:
        tree = Hierarchy.read(folder / "data" / name / "hierarchy.json")
        truth = np.load(folder / "data" / name / "test_labels.npy")
        for file in grid.prediction_files(name):
            rows += [run.facts | score_ranking(tree, run.ranking, truth) for run in read_runs(folder / file)]
    return pd.DataFrame(rows)[[*COLUMNS, "seconds", "hardware"]].sort_values(KEY, ignore_index=True)


def read_priced_runs(folder: Path) -> pd.DataFrame:
    return pd.read_csv(folder / RUNS_FILE, dtype={"dataset": str}, keep_default_na=False, na_values=[""])
