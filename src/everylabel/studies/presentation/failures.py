"""Runs that learned nothing. A table of runs has the column `failure` only if one of them failed."""

from collections.abc import Sequence

import pandas as pd

FAILURES = {"diverged": "diverged", "at_chance": "stayed at chance"}
MARK = "§"
NOTE = f"{MARK} A run diverged, and is left out of the mean, or stayed at chance, and counts. The report lists them."


def failures(runs: pd.DataFrame) -> pd.Series:
    """Empty text for a sound run."""
    return runs.failure.fillna("") if "failure" in runs else pd.Series("", runs.index)


def without_diverged(runs: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    """Their scores are those of a guess, and become NaN."""
    return runs.assign(**{name: runs[name].mask(failures(runs) == "diverged") for name in metrics})
