"""Means and intervals over the runs of the budget benchmark, which its tables and figures share."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from everylabel.budget.scoring import LABEL_METRICS, TEST_METRICS
from everylabel.budget.slices import DEVELOPMENT
from everylabel.budget.strategies import CEILING, STRATEGIES
from everylabel.reporting.about import About
from everylabel.reporting.failures import without_diverged

# Each with its heading, its decimals, and whether more is better.
SHOWN = {
    "label_accuracy": ("Labels: accuracy (%)", 1, True),
    "label_kl": ("Labels: KL", 3, False),
    "test_accuracy": ("Fixed model: test accuracy (%)", 1, True),
    "test_kl": ("Fixed model: test KL", 3, False),
}


def counted_runs(runs: pd.DataFrame, about: About) -> pd.DataFrame:
    """Seeds that gave the very same result, as those of the ceiling do, count once. A diverged model has no score."""
    if about.edition < 2:
        return runs
    runs = runs.drop_duplicates(["strategy", "budget", "slice", *LABEL_METRICS, *TEST_METRICS])
    return without_diverged(runs, TEST_METRICS)


def summarise(runs: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A row per strategy and budget: each metric's mean, and as <metric>_ci95 half its interval by Student's t."""
    groups = runs.groupby(["strategy", "budget"], dropna=False)
    summary = groups.size().to_frame("runs")
    for metric in metrics:
        count = groups[metric].count()
        summary[metric] = groups[metric].mean()
        summary[f"{metric}_ci95"] = stdtrit(count - 1, 0.975) * groups[metric].std() / np.sqrt(count)
    return summary.reset_index()


def ranked_strategies(runs: pd.DataFrame) -> list[str]:
    """By the fixed model's test KL over all budgets, best first, without the ceiling."""
    return list(runs[runs.strategy != CEILING].groupby("strategy").test_kl.mean().sort_values(kind="stable").index)


def style_index(strategy: str, strategies: list[str]) -> int:
    """A shipped strategy looks the same in every figure."""
    return [*STRATEGIES, *sorted(set(strategies) - STRATEGIES.keys())].index(strategy)


def describe_runs(runs: pd.DataFrame) -> str:
    slices, seeds = sorted(set(runs["slice"])), runs.seed.nunique()
    where = f"slice{'s' * (len(slices) > 1)} {', '.join(map(str, slices))}"
    where = "the development slice (folds 1 and 2)" if slices == [DEVELOPMENT] else where
    if len(slices) * seeds == 1:
        return f"One run, on {where}."
    return f"Means with 95% intervals over {where} and {seeds} seed{'s' * (seeds > 1)}."
