"""A CSV file with a row per run, and the runs that learned nothing. It has the column `failure` only if one did."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

FAILURES = {"diverged": "diverged", "at_chance": "stayed at chance"}
MARK = "§"


def read_runs_csv(path: Path) -> pd.DataFrame:
    """Names stay text, even one such as 2019 or NA."""
    texts = dict.fromkeys(["dataset", "method", "strategy", "method_title", "noise_title"], str)
    levels = dict.fromkeys(["level", "inaccuracy", "budget"], float)
    return pd.read_csv(path, dtype=texts | levels, keep_default_na=False, na_values=[""])


def failures(runs: pd.DataFrame) -> pd.Series:
    """How each run failed; empty text for a sound one."""
    return runs.failure.fillna("") if "failure" in runs else pd.Series("", runs.index)


def without_diverged(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """The runs, with NaN for the scores of those that diverged, which are only a guess's."""
    return runs.assign(**{name: runs[name].mask(failures(runs) == "diverged") for name in metrics if name in runs})
