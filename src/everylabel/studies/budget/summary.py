"""Means and intervals over the runs of the budget benchmark, which its tables and figures share."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from everylabel.budget.slices import DEVELOPMENT
from everylabel.budget.strategies import CEILING, STRATEGIES, strategy_title
from everylabel.studies.budget.scoring import LABEL_METRICS, TEST_METRICS
from everylabel.studies.presentation.failures import without_diverged

# Each with its heading, its decimals, and whether more is better.
SHOWN = {
    "label_accuracy": ("Labels: accuracy (%)", 1, True),
    "label_kl": ("Labels: KL", 3, False),
    "test_accuracy": ("Fixed model: test accuracy (%)", 1, True),
    "test_kl": ("Fixed model: test KL", 3, False),
}


def counted_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Seeds that gave the very same result, as those of the ceiling do, count once. A diverged model has no score."""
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


def ceiling_note(runs: pd.DataFrame) -> str:
    """Says so if a strategy trains a better fixed model than all recorded votes do, and is empty otherwise."""
    runs = without_diverged(runs, TEST_METRICS)
    beaten = []
    for metric, name in (("test_accuracy", "test accuracy"), ("test_kl", "test KL")):
        _, decimals, more_is_better = SHOWN[metric]
        means = runs[runs.strategy != CEILING].groupby(["strategy", "budget"])[metric].mean().dropna().round(decimals)
        ceiling = round(runs[metric][runs.strategy == CEILING].mean(), decimals)
        better = means[means > ceiling if more_is_better else means < ceiling]
        if not better.empty:
            strategy, budget = best = better.idxmax() if more_is_better else better.idxmin()
            beaten.append(
                f"in {name} by {strategy_title(strategy)} at b = {budget:g} "
                f"({better[best]:.{decimals}f} against {ceiling:.{decimals}f})"
            )
    if not beaten:
        return ""
    return (
        f"The mean of the “ceiling”, which trains on all recorded votes, is beaten {', and '.join(beaten)}. It is a "
        "ceiling only for the labels: other labels can happen to train the fixed model better."
    )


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
