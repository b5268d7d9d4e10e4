"""One dataset's leaderboard of repeated votes: strategies against budgets, as means with intervals."""

from typing import Any

import numpy as np
import pandas as pd

from everylabel.budget.strategies import CEILING, strategy_title
from everylabel.studies.budget import say
from everylabel.studies.budget.scoring import LABEL_METRICS, TEST_METRICS
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import MARK, failures, without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, with_best_marked
from everylabel.studies.presentation.verdicts import half_interval

# Each with its heading, its decimals, and whether more is better.
SHOWN = {
    "label_accuracy": ("Labels: accuracy (%)", 1, True),
    "label_kl": ("Labels: KL", 3, False),
    "test_accuracy": ("Fixed model: test accuracy (%)", 1, True),
    "test_kl": ("Fixed model: test KL", 3, False),
}


def leaderboard(runs: pd.DataFrame, about: About) -> Table:
    summary = summarise(runs, ["annotations", "labelled_share", *LABEL_METRICS, *TEST_METRICS])
    order, budgets = [*ranked_strategies(runs), CEILING], sorted(runs.budget.dropna().unique())
    summary = summary.sort_values("strategy", key=lambda names: names.map(order.index), kind="stable")
    failed = set(runs.strategy[failures(runs) != ""])
    names = [Cell(strategy_title(name) + f" {MARK}" * (name in failed)) for name in order]
    # The ceiling has no budget, so its one value ends every column.
    by_budget = [summary[(summary.budget == budget) | (summary.strategy == CEILING)] for budget in budgets]

    def panel(heading: str, columns: list[list[Cell]]) -> Panel:
        return Panel.of_columns([heading, *(f"b = {budget:g}" for budget in budgets)], [names, *columns])

    panels = [panel(heading, [_column(own, metric) for own in by_budget]) for metric, (heading, *_) in SHOWN.items()]
    if has_repeats := runs.seed.nunique() > 1:
        kappas = [list(map(_kappa, own.label_kappa, own.labelled_share)) for own in by_budget]
        panels.append(panel("Labels: κ (share labelled)", kappas))
    notes = say.each("leaderboard_notes", order, bool(failed), has_repeats, beaten_ceiling(runs)) + about.notes

    sheet = summary.drop(columns=["annotations_ci95", "labelled_share_ci95"]).round(6)
    sheet.insert(0, "dataset", about.dataset)
    caption = f"{about.caption} {describe_runs(runs)}"
    return Table(f"Annotation budget on {about.title}", [Section(caption, panels)], sheet, notes)


def _column(summary: pd.DataFrame, metric: str) -> list[Cell]:
    """The last row, the ceiling, does not compete."""
    _, decimals, more_is_better = SHOWN[metric]
    *cells, ceiling = (figure_cell(mean, half, decimals) for mean, half in summary[[metric, f"{metric}_ci95"]].values)
    return [*with_best_marked(cells, more_is_better=more_is_better), ceiling]


def _kappa(kappa: float, share: float) -> Cell:
    return Cell(f"{'–' if np.isnan(kappa) else format(kappa, '.2f')} ({share:.0f}%)")


def summarise(runs: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """A row per strategy and budget: each metric's mean, and as <metric>_ci95 half its interval.

    Seeds that gave the very same result, as those of the ceiling do, count once. A diverged model has no score.
    """
    distinct = runs.drop_duplicates(["strategy", "budget", "slice", *LABEL_METRICS, *TEST_METRICS])
    groups = without_diverged(distinct, TEST_METRICS).groupby(["strategy", "budget"], dropna=False)
    summary = groups.size().to_frame("runs")
    for metric in metrics:
        summary[metric], summary[f"{metric}_ci95"] = groups[metric].mean(), groups[metric].agg(half_interval)
    return summary.reset_index()


def ranked_strategies(runs: pd.DataFrame) -> list[str]:
    """The strategies by the fixed model's test KL over all budgets, best first, without the ceiling."""
    return list(runs[runs.strategy != CEILING].groupby("strategy").test_kl.mean().sort_values(kind="stable").index)


def beaten_ceiling(runs: pd.DataFrame) -> list[dict[str, Any]]:
    """For each metric in which a strategy trains a better fixed model than all recorded votes do, the best such."""
    runs, beaten = without_diverged(runs, TEST_METRICS), []
    for metric in ("test_accuracy", "test_kl"):
        _, decimals, more_is_better = SHOWN[metric]
        means = runs[runs.strategy != CEILING].groupby(["strategy", "budget"])[metric].mean().dropna().round(decimals)
        ceiling = round(runs[metric][runs.strategy == CEILING].mean(), decimals)
        if not (better := means[means > ceiling if more_is_better else means < ceiling]).empty:
            strategy, budget = best = better.idxmax() if more_is_better else better.idxmin()
            figures = {"mean": better[best], "ceiling": ceiling, "decimals": decimals}
            beaten.append({"metric": metric, "strategy": strategy, "budget": budget, **figures})
    return beaten


def describe_runs(runs: pd.DataFrame) -> str:
    return say("repeats", sorted(set(runs["slice"])), runs.seed.nunique())
