"""Differences between cells of a table, with intervals over seeds, from our runs or from published figures."""

from __future__ import annotations

from collections.abc import Mapping
from math import sqrt
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from everylabel.reporting.imprecise.runs import METRICS

PUBLISHED_SEEDS = 6
_KEY = ["method", "noise", "level", "inaccuracy"]


class Key(NamedTuple):
    method: str
    noise: str
    level: float
    inaccuracy: float = 0
    metric: str = "top1"


Contrast = Mapping[Key, float]  # cells, and the weights with which they are summed


class Estimate(NamedTuple):
    mean: float
    margin: float | None  # half of a 95% interval; None from a single run


class Evidence(Protocol):
    cells: pd.DataFrame

    def estimate(self, contrast: Contrast) -> Estimate | None:
        """None where a cell is lacking."""


class Measured:
    """Methods share a seed's labels, so differences are taken seed by seed."""

    def __init__(self, runs: pd.DataFrame):
        self.cells = runs
        long = runs.melt([*_KEY, "seed"], METRICS, "metric").dropna()
        self._by_seed = {key: own.set_index("seed").value for key, own in long.groupby([*_KEY, "metric"])}

    def estimate(self, contrast: Contrast) -> Estimate | None:
        if not all(key in self._by_seed for key in contrast):
            return None
        values = (
            pd.concat([weight * self._by_seed[key] for key, weight in contrast.items()], axis=1).dropna().sum(axis=1)
        )
        if values.empty:
            return None
        return Estimate(values.mean(), _t(len(values) - 1) * values.sem() if len(values) > 1 else None)


class Published:
    """Only means and deviations are known, so cells count as independent (Welch)."""

    def __init__(self, results: pd.DataFrame):
        self.cells = results
        keys = results[[*_KEY, "metric"]].itertuples(index=False, name=None)
        self._figures = dict(zip(keys, zip(results["mean"], results["std"], strict=True), strict=True))

    def estimate(self, contrast: Contrast) -> Estimate | None:
        if not all(key in self._figures for key in contrast):
            return None
        means, deviations = (np.array([self._figures[key] for key in contrast]) * [[w] for w in contrast.values()]).T
        variances = deviations**2 / PUBLISHED_SEEDS
        if not variances.sum() > 0:
            return Estimate(means.sum(), None)
        freedom = variances.sum() ** 2 / (variances**2).sum() * (PUBLISHED_SEEDS - 1)
        return Estimate(means.sum(), _t(freedom) * sqrt(variances.sum()))


def _t(freedom: float) -> float:
    return float(stdtrit(freedom, 0.975))
