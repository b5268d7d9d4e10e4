"""The table of hierarchical metrics and calibration, which papers give beside accuracy."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import pandas as pd

from everylabel.studies.imprecise.cells import marks_of, mean_of_seeds, notes_below, section_caption
from everylabel.studies.imprecise.runs import in_setting, methods_in, telling_settings, with_fewest_wrong_labels
from everylabel.studies.imprecise.titles import Titles, own_table_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, numbers_of, with_best_marked

TITLE = "Hierarchical metrics"


class _Column(NamedTuple):
    heading: str
    decimals: int
    more_is_better: bool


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


def metrics_table(runs: pd.DataFrame, datasets: Sequence[About]) -> Table:
    """Two sections per dataset, at its least inaccuracy, with a panel for each of up to three noise settings."""
    sections, records, shown = [], [], []
    for about in sorted(datasets, key=lambda about: about.dataset):
        own = with_fewest_wrong_labels(runs, about.dataset)
        origin = {"dataset": about.dataset, "regime": about.regime, "backbone": about.backbone}
        titles = Titles(own)
        panels: dict[str, list[Panel]] = {subject: [] for subject in _HALVES}
        for noise, level in telling_settings(own):
            shown.append(at_level := in_setting(own, noise, level))
            by_method = {method: at_level[at_level.method == method] for method in methods_in(at_level)}
            names = [Cell(titles.method(method) + marks_of(seeds)) for method, seeds in by_method.items()]
            cells = {metric: _cells(by_method.values(), metric) for metric in _COLUMNS}
            for subject, half in _HALVES.items():
                header = [titles.setting(noise, level), *(column.heading for column in half.values())]
                panels[subject].append(Panel.of_columns(header, [names, *(cells[metric] for metric in half)]))
            setting = {"noise": noise, "level": level, "inaccuracy": own.inaccuracy.iloc[0]}
            for row, method in enumerate(by_method):
                numbers = numbers_of({metric: column[row] for metric, column in cells.items()})
                records.append({"method": method, **origin, **setting, **numbers})
        sections += [Section(f"{subject} {section_caption(about, own)}", panels[subject]) for subject in _HALVES]
    notes = notes_below("metrics", sections, datasets, pd.concat(shown))
    return Table(own_table_title("metrics", datasets) or TITLE, sections, pd.DataFrame(records), notes)


def _cells(methods: Iterable[pd.DataFrame], metric: str) -> list[Cell]:
    """A cell per method, from its runs in one noise setting."""
    _, decimals, more_is_better = _COLUMNS[metric]
    cells = [mean_of_seeds(seeds, metric, decimals, compared=list(_COLUMNS)) for seeds in methods]
    return with_best_marked(cells, more_is_better=more_is_better)
