"""Differences between cells of a table, with their intervals, from our runs or from published figures."""

from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from math import hypot, sqrt
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from everylabel.common.resources import bundled
from everylabel.metrics.ranking import Outcomes, weighted_metric
from everylabel.studies.imprecise.runs import METRICS, run_name
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.verdicts import Estimate, half_interval, t_factor

NUMERALS = {"table2": "II", "table3": "III", "table4": "IV", "table5": "V"}
DATASET_TITLES = {"nabirds": "NABirds", "ilsvrc2012": "ILSVRC2012"}
PUBLISHED_SEEDS = 6
RESAMPLES = 1000
_KEY = ["method", "noise", "level", "inaccuracy"]


class Key(NamedTuple):
    method: str
    noise: str
    level: float
    inaccuracy: float = 0
    metric: str = "top1"


Contrast = Mapping[Key, float]  # cells, and the weights with which they are summed


class Evidence(Protocol):
    cells: pd.DataFrame

    def estimate(self, contrast: Contrast) -> Estimate | None:
        """The contrast with its interval; None where a cell is lacking."""

    def has_one_seed(self, contrast: Contrast) -> bool:
        """Whether the interval covers only the choice of test images, and not the luck of training."""
        return False


class Measured(Evidence):
    """Our runs, with their `outcomes` by `run_name`. Differences are paired by seed and by test image."""

    def __init__(self, runs: pd.DataFrame, outcomes: Mapping[str, Outcomes]):
        self.cells, self._outcomes = runs, outcomes
        long = without_diverged(runs, METRICS).melt([*_KEY, "seed"], METRICS, "metric").dropna()
        self._by_seed = {key: own.set_index("seed").value for key, own in long.groupby([*_KEY, "metric"])}
        self._resampled: dict[tuple[Any, ...], NDArray[np.float64]] = {}

    def estimate(self, contrast: Contrast) -> Estimate | None:
        if (values := self._values(contrast)).empty:
            return None
        seeds = tuple(values.index)
        distinct = {b"".join(self._of(key, [seed]).tobytes() for key in contrast): seed for seed in seeds}
        over_seeds = half_interval(values[list(distinct.values())]) if len(distinct) > 1 else 0
        resampled = sum(weight * self._resample(key, seeds) for key, weight in contrast.items())
        return Estimate(values.mean(), hypot(over_seeds, t_factor(RESAMPLES - 1) * np.nanstd(resampled, ddof=1)))

    def has_one_seed(self, contrast: Contrast) -> bool:
        return len(self._values(contrast)) == 1

    def _values(self, contrast: Contrast) -> pd.Series:
        """The contrast by seed, for those that have every cell."""
        if not all(key in self._by_seed for key in contrast):
            return pd.Series()
        return pd.concat([weight * self._by_seed[key] for key, weight in contrast.items()], axis=1).dropna().sum(axis=1)

    def _of(self, key: Key, seeds: Iterable[int]) -> Outcomes:
        run = {"dataset": self.cells.dataset.iloc[0], **key._asdict()}
        return np.column_stack([self._outcomes[run_name(run | {"seed": seed})] for seed in seeds])

    def _resample(self, key: Key, seeds: tuple[int, ...]) -> NDArray[np.float64]:
        if (key, seeds) not in self._resampled:
            self._resampled[key, seeds] = weighted_metric(self._of(key, seeds), key.metric, self._weights).mean(axis=1)
        return self._resampled[key, seeds]

    @cached_property
    def _weights(self) -> NDArray[np.float32]:
        images = len(self._outcomes[run_name(self.cells.iloc[0])])
        rng = np.random.RandomState(0)  # the one generator that NumPy promises never to change, which `verify` needs
        draws = (rng.randint(images, size=images) for _ in range(RESAMPLES))
        return np.array([np.bincount(draw, minlength=images).astype(np.float32) for draw in draws])


class Published(Evidence):
    """The paper's figures. Only means and deviations are known, so cells count as independent (Welch)."""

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
        return Estimate(means.sum(), t_factor(freedom) * sqrt(variances.sum()))


@cache
def published_results() -> pd.DataFrame:
    """A row per table, method, setting and metric, with `mean` and, where the paper has it, `std`."""
    return pd.read_csv(bundled("published-results.csv"), dtype={"level": float, "inaccuracy": float})


def published_table(name: str) -> pd.DataFrame:
    results = published_results()
    return results[results.table == NUMERALS[name]]
