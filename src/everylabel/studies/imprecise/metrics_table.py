"""The table of hierarchical metrics and calibration, which papers give beside accuracy."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise.paper_tables import NO_SAMPLE_NOTE, ONE_RUN_NOTE, section_caption
from everylabel.studies.imprecise.runs import SIMULATED_NOTE, methods_in, telling_settings
from everylabel.studies.imprecise.titles import Titles, own_table_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import MARK, NOTE, failures, without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, mean_and_deviation, numbers_of

TITLE = "Hierarchical metrics"


class _Column(NamedTuple):
    heading: str
    decimals: int
    is_higher_better: bool


# Ten columns with their deviations would be too small to read on a page, so they come in two halves.
_HALVES = {
    "Accuracy, in percent. Higher is better.": {
        "top1": _Column("Top-1", 1, True),
        "macro_top1": _Column("Macro top-1", 1, True),
        "hierarchical_precision": _Column("hP", 1, True),
        "hierarchical_recall": _Column("hR", 1, True),
        "hierarchical_f1": _Column("hF1", 1, True),
    },
    "Mistakes and calibration. Lower is better.": {
        "mistake_height": _Column("Mistake height", 2, False),
        "distance_at_1": _Column("Distance@1", 2, False),
        "distance_at_5": _Column("Distance@5", 2, False),
        "distance_at_20": _Column("Distance@20", 2, False),
        "calibration_error": _Column("ECE", 3, False),
    },
}
_COLUMNS = {metric: column for half in _HALVES.values() for metric, column in half.items()}
_NOTES = [
    "Bold: the best mean. hP, hR and hF1 are hierarchical precision, recall and F1. ECE is the expected calibration "
    "error.",
    "The distance of two classes is the height of their lowest common ancestor. Mistake height is its mean over wrong "
    "predictions, and Distance@k its mean over the k best-ranked classes of all images.",
]


def metrics_table(runs: pd.DataFrame, datasets: Sequence[About]) -> Table:
    """Two sections per dataset, at its least inaccuracy, with a panel for each of up to three noise settings."""
    sections, records, shown = [], [], []
    for about in sorted(datasets, key=lambda about: about.dataset):
        own = without_diverged(runs[runs.dataset == about.dataset], list(_COLUMNS))
        own = own[own.inaccuracy == own.inaccuracy.min()]
        origin = {"dataset": about.dataset, "regime": about.regime, "backbone": about.backbone}
        titles = Titles(own)
        panels: dict[str, list[Panel]] = {subject: [] for subject in _HALVES}
        for noise, level in telling_settings(own):
            in_setting = own[(own.noise == noise) & (own.level == level)]
            shown.append(in_setting)
            cells = _cells(in_setting)
            names = {method: Cell(_row_name(titles, in_setting, method)) for method in cells}
            for subject, half in _HALVES.items():
                header = [titles.setting(noise, level), *(column.heading for column in half.values())]
                rows = [[names[method], *(row[metric] for metric in half)] for method, row in cells.items()]
                panels[subject].append(Panel(header, rows))
            setting = {"noise": noise, "level": level, "inaccuracy": own.inaccuracy.iloc[0]}
            for method, row in cells.items():
                records.append({"method": method, **origin, **setting} | numbers_of(row))
        sections += [Section(f"{subject} {section_caption(about, own)}", panels[subject]) for subject in _HALVES]
    title = own_table_title("metrics", datasets) or TITLE
    return Table(title, sections, pd.DataFrame(records), _notes(pd.concat(shown), datasets))


def _cells(runs: pd.DataFrame) -> dict[str, dict[str, Cell]]:
    """Per method of one noise setting, a cell for each metric."""
    by_method = {method: runs[runs.method == method] for method in methods_in(runs)}
    cells: dict[str, dict[str, Cell]] = {method: {} for method in by_method}
    for metric, column in _COLUMNS.items():
        means = runs.groupby("method")[metric].mean().map(f"{{:.{column.decimals}f}}".format).astype(float)
        best = means.max() if column.is_higher_better else means.min()
        for method, own in by_method.items():
            is_one_run = len(own.drop_duplicates(list(_COLUMNS))) == 1
            cell = mean_and_deviation(own[metric][:1] if is_one_run else own[metric], column.decimals)
            cells[method][metric] = replace(cell, is_best=bool(means[method] == best))
    return cells


def _row_name(titles: Titles, runs: pd.DataFrame, method: str) -> str:
    own = runs[runs.method == method]
    return titles.method(method) + " †" * bool((own.samples == 0).any()) + f" {MARK}" * _has_failed(own)


def _has_failed(runs: pd.DataFrame) -> bool:
    return bool((failures(runs)[runs.samples > 0] != "").any())


def _notes(runs: pd.DataFrame, datasets: Sequence[About]) -> list[str]:
    applies = {
        NO_SAMPLE_NOTE: (runs.samples == 0).any(),
        NOTE: _has_failed(runs),
        SIMULATED_NOTE: runs.noise.isin(SIMULATED).any(),
        ONE_RUN_NOTE: runs.seed.nunique() > 1,
    }
    caveats = sorted({caveat for about in datasets for caveat in about.caveats})
    return [*_NOTES, *(note for note, is_needed in applies.items() if is_needed), *caveats]
