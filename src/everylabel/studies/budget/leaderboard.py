"""One dataset's leaderboard: strategies against budgets."""

import numpy as np
import pandas as pd

from everylabel.budget.strategies import CEILING, strategy_title
from everylabel.studies.budget.scoring import LABEL_METRICS, TEST_METRICS
from everylabel.studies.budget.summary import (
    SHOWN,
    ceiling_note,
    counted_runs,
    describe_runs,
    ranked_strategies,
    summarise,
)
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import MARK, NOTE, failures
from everylabel.studies.presentation.table import Cell, Panel, Section, Table

_NOTES = [
    "b is the budget, in annotations per image that is not for testing; the annotator is simulated by draws from each "
    "image's votes. Strategies are ranked by the fixed model's test KL over all budgets. Bold is the best mean.",
    "Labels are scored on all images that are not for testing; one without a label counts as uniform. Accuracy is "
    "against the majority class, and KL is in nats. The ceiling trains on every recorded vote, whatever the budget.",
]
_KAPPA_NOTE = "κ is Cohen's kappa between independent repeats, on the images that both label."
_PROPOSALS_NOTE = "Cluster proposals buys more answers for its budget, since one with a proposal is cheaper."


def leaderboard(runs: pd.DataFrame, about: About) -> Table:
    summary = summarise(counted_runs(runs), ["annotations", "labelled_share", *LABEL_METRICS, *TEST_METRICS])
    order, budgets = [*ranked_strategies(runs), CEILING], sorted(runs.budget.dropna().unique())

    def grid(column: str) -> np.ndarray:
        """Strategies × budgets. The ceiling's one value fills its row."""
        rows = (summary[summary.strategy == name].sort_values("budget")[column].to_numpy() for name in order)
        return np.array([np.resize(row, len(budgets)) for row in rows])

    failed = set(runs.strategy[failures(runs) != ""])

    def panel(heading: str, cells: list[list[Cell]]) -> Panel:
        rows = [
            [Cell(strategy_title(name) + f" {MARK}" * (name in failed)), *row]
            for name, row in zip(order, cells, strict=True)
        ]
        return Panel([heading, *(f"b = {budget:g}" for budget in budgets)], rows)

    sections = [
        panel(heading, _measured(grid(metric), grid(f"{metric}_ci95"), decimals, more_is_better))
        for metric, (heading, decimals, more_is_better) in SHOWN.items()
    ]
    notes = [*_NOTES, *[_PROPOSALS_NOTE] * ("cluster_proposals" in order), *[NOTE] * bool(failed)]
    notes += ["Seeds that gave the very same result count as one run."] * (runs.seed.nunique() > 1)
    if beaten := ceiling_note(runs):
        notes.append(beaten)
    if has_repeats := runs.seed.nunique() > 1:
        rows = zip(grid("label_kappa"), grid("labelled_share"), strict=True)
        cells = [[_kappa(*pair) for pair in zip(*row, strict=True)] for row in rows]
        sections.append(panel("Labels: κ (share labelled)", cells))
    notes += [_KAPPA_NOTE] * has_repeats + about.caveats + [f"Data: {about.credit}."] * bool(about.credit)

    sheet = summary.sort_values("strategy", key=lambda names: names.map(order.index), kind="stable")
    sheet = sheet.drop(columns=["annotations_ci95", "labelled_share_ci95"]).round(6)
    sheet.insert(0, "dataset", about.dataset)
    caption = f"{about.caption} {describe_runs(runs)}"
    return Table(f"Annotation budget on {about.title}", [Section(caption, sections)], sheet, notes)


def _measured(means: np.ndarray, intervals: np.ndarray, decimals: int, more_is_better: bool) -> list[list[Cell]]:
    """The last row, the ceiling, does not compete."""
    best = (np.fmax if more_is_better else np.fmin).reduce(means[:-1])

    def cell(row: int, column: int) -> Cell:
        if np.isnan(means[row, column]):
            return Cell("–")
        mean, interval = f"{means[row, column]:z.{decimals}f}", intervals[row, column]
        is_best = row < len(means) - 1 and mean == f"{best[column]:z.{decimals}f}"
        return Cell(mean if np.isnan(interval) else f"{mean} ± {interval:.{decimals}f}", is_best)

    return [[cell(row, column) for column in range(means.shape[1])] for row in range(len(means))]


def _kappa(kappa: float, share: float) -> Cell:
    return Cell(f"{'–' if np.isnan(kappa) else format(kappa, '.2f')} ({share:.0f}%)")
