"""Differences between cells of a table, with their intervals, from our runs or from published figures."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from math import hypot, sqrt
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.resources import bundled
from everylabel.metrics.ranking import Outcomes, weighted_metric
from everylabel.studies.imprecise.dataset_runs import Runs, levels_in
from everylabel.studies.imprecise.runs import METRICS, run_name
from everylabel.studies.presentation.verdicts import Estimate, half_interval, t_factor

NUMERALS = {"table2": "II", "table3": "III", "table4": "IV", "table5": "V"}
PUBLISHED_SEEDS = 6
RESAMPLES = 1000


class Key(NamedTuple):
    method: str
    noise: str
    level: float
    inaccuracy: float = 0
    metric: str = "top1"


Contrast = Mapping[Key, float]  # cells, and the weights with which they are summed


class Measured:
    """Our runs. Differences are paired by seed and by test image."""

    def __init__(self, runs: Runs):
        self.runs, self.levels = runs, levels_in(runs.rows)
        long = runs.rows.melt(["method", "noise", "level", "inaccuracy", "seed"], METRICS, "metric").dropna()
        self._by_seed = {key: own.set_index("seed").value for key, own in long.groupby(list(Key._fields))}
        self._resampled = cache(self._resample)

    def estimate(self, contrast: Contrast) -> Estimate | None:
        """The contrast with its interval; None where a cell is lacking."""
        if (values := self.by_seed(contrast)).empty:
            return None
        seeds = tuple(values.index)
        distinct = {b"".join(self._outcomes(key, [seed]).tobytes() for key in contrast): seed for seed in seeds}
        over_seeds = half_interval(values[list(distinct.values())]) if len(distinct) > 1 else 0
        resampled = sum(weight * self._resampled(key, seeds) for key, weight in contrast.items())
        return Estimate(values.mean(), hypot(over_seeds, t_factor(RESAMPLES - 1) * np.nanstd(resampled, ddof=1)))

    def by_seed(self, contrast: Contrast) -> pd.Series:
        """The contrast for each seed that has all of its cells."""
        if not all(key in self._by_seed for key in contrast):
            return pd.Series()
        return pd.concat([weight * self._by_seed[key] for key, weight in contrast.items()], axis=1).dropna().sum(axis=1)

    def _outcomes(self, key: Key, seeds: Iterable[int]) -> Outcomes:
        run = {"dataset": self.runs.about.dataset, **key._asdict()}
        return np.column_stack([self.runs.outcomes[run_name(run | {"seed": seed})] for seed in seeds])

    def _resample(self, key: Key, seeds: tuple[int, ...]) -> NDArray[np.float64]:
        """The cell's mean over these seeds, for each resample of the test images."""
        return weighted_metric(self._outcomes(key, seeds), key.metric, self._weights).mean(axis=1)

    @cached_property
    def _weights(self) -> NDArray[np.float32]:
        images = len(self.runs.outcomes[run_name(self.runs.rows.iloc[0])])
        rng = np.random.RandomState(0)  # the one generator that NumPy promises never to change, which `verify` needs
        draws = (rng.randint(images, size=images) for _ in range(RESAMPLES))
        return np.array([np.bincount(draw, minlength=images).astype(np.float32) for draw in draws])


class Published:
    """The paper's figures on the dataset of one of its tables."""

    def __init__(self, table: str):
        # A row per table, method, setting and metric, with `mean` and, where the paper has it, `std`.
        results = pd.read_csv(bundled("published-results.csv"), dtype={"level": float, "inaccuracy": float})
        self.rows_of_table = results[results.table == NUMERALS[table]]
        self.dataset = self.rows_of_table.dataset.iloc[0]
        self.title = {"nabirds": "NABirds", "ilsvrc2012": "ILSVRC2012"}[self.dataset]
        own = results[results.dataset == self.dataset].set_index(list(Key._fields), drop=False)
        self.levels = levels_in(own)
        self.figures = {row.Index: (row.mean, row.std) for row in own.itertuples()}

    def estimate(self, contrast: Contrast) -> Estimate | None:
        """Only means and deviations are known, so the cells count as independent (Welch)."""
        if not all(key in self.figures for key in contrast):
            return None
        means, deviations = np.transpose([self.figures[key] for key in contrast]) * list(contrast.values())
        variances = deviations**2 / PUBLISHED_SEEDS
        if not variances.sum() > 0:
            return Estimate(means.sum(), None)
        freedom = variances.sum() ** 2 / (variances**2).sum() * (PUBLISHED_SEEDS - 1)
        return Estimate(means.sum(), t_factor(freedom) * sqrt(variances.sum()))
