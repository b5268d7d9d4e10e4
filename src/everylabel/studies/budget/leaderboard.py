"""One dataset's leaderboard of repeated votes: strategies against budgets, as means with intervals."""

import numpy as np
import pandas as pd

from everylabel.budget.slices import DEVELOPMENT
from everylabel.budget.strategies import CEILING, strategy_title
from everylabel.studies.budget.scoring import LABEL_METRICS, TEST_METRICS
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.intervals import half_interval
from everylabel.studies.presentation.runs import MARK, NOTE, failures, without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, figure_cell, with_best_marked
from everylabel.studies.presentation.wording import counted

# Each with its heading, its decimals, and whether more is better.
SHOWN = {
    "label_accuracy": ("Labels: accuracy (%)", 1, True),
    "label_kl": ("Labels: KL", 3, False),
    "test_accuracy": ("Fixed model: test accuracy (%)", 1, True),
    "test_kl": ("Fixed model: test KL", 3, False),
}
_NOTES = [
    "b is the budget, in annotations per image that is not for testing; the annotator is simulated by draws from each "
    "image's votes. Strategies are ranked by the fixed model's test KL over all budgets. Bold is the best mean.",
    "Labels are scored on all images that are not for testing; one without a label counts as uniform. Accuracy is "
    "against the majority class, and KL is in nats. The ceiling trains on every recorded vote, whatever the budget.",
]
_KAPPA_NOTE = "κ is Cohen's kappa between independent repeats, on the images that both label."
_PROPOSALS_NOTE = "Cluster proposals buys more answers for its budget, since one with a proposal is cheaper."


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
    notes = [*_NOTES, *[_PROPOSALS_NOTE] * ("cluster_proposals" in order), *[NOTE] * bool(failed)]
    notes += ["Seeds that gave the very same result count as one run."] * has_repeats
    notes += [*filter(None, [ceiling_note(runs)]), *[_KAPPA_NOTE] * has_repeats, *about.notes]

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


def describe_runs(runs: pd.DataFrame) -> str:
    slices, seeds = sorted(set(runs["slice"])), runs.seed.nunique()
    where = f"slice{'s' * (len(slices) > 1)} {', '.join(map(str, slices))}"
    where = "the development slice (folds 1 and 2)" if slices == [DEVELOPMENT] else where
    if len(slices) * seeds == 1:
        return f"One run, on {where}."
    return f"Means with 95% intervals over {where} and {counted(seeds, 'seed')}."
