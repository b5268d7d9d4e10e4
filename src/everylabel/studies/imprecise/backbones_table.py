"""Top-1 accuracy on the same images under several backbones, side by side."""

from collections.abc import Sequence

import pandas as pd

from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.cells import measured_cell, notes_below
from everylabel.studies.imprecise.runs import (
    METRICS,
    in_setting,
    methods_in,
    telling_settings,
    with_fewest_wrong_labels,
)
from everylabel.studies.imprecise.titles import Titles, own_table_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table, with_best_marked


def backbones_table(runs: pd.DataFrame, datasets: Sequence[About]) -> Table:
    """A section per set of images, at its least inaccuracy, with a panel for each of up to three noise settings."""
    by_name = {about.dataset: about for about in datasets if about.shared_data}
    runs, sections = without_diverged(runs[runs.dataset.isin(by_name)], METRICS), []
    for title in dict.fromkeys(about.shared_data for about in by_name.values()):
        columns = [about for about in by_name.values() if about.shared_data == title]
        own = with_fewest_wrong_labels(runs[runs.dataset.isin([about.dataset for about in columns])])
        panels = [_panel(own, columns, *setting) for setting in telling_settings(own)]
        sections.append(Section(say("backbones_caption", columns[0], own.inaccuracy.min()), panels))

    notes = notes_below("backbones", sections, list(by_name.values()))
    runs = runs.assign(backbone=[_network(by_name[name]) for name in runs.dataset])
    top1 = runs.groupby(["dataset", "backbone", "method", "noise", "level", "inaccuracy"]).top1
    sheet = top1.agg(top1="mean", top1_std="std").round(4).reset_index()
    return Table(own_table_title("backbones", datasets) or "Top-1 accuracy (%) by backbone", sections, sheet, notes)


def _network(about: About) -> str:
    return f"{about.backbone}, {about.regime}"


def _panel(runs: pd.DataFrame, columns: Sequence[About], noise: str, level: float) -> Panel:
    titles, runs = Titles(runs), in_setting(runs, noise, level)

    def cell(about: About, method: str) -> Cell:
        own = runs[(runs.dataset == about.dataset) & (runs.method == method)]
        return Cell("not run") if own.empty else measured_cell(own, "top1", 1)

    names = [Cell(titles.method(method)) for method in methods_in(runs)]
    cells = [with_best_marked([cell(about, method) for method in methods_in(runs)]) for about in columns]
    is_ambiguous = len(set(map(_network, columns))) < len(columns)
    headings = [f"{about.dataset}: " * is_ambiguous + _network(about) for about in columns]
    return Panel.of_columns([titles.setting(noise, level), *headings], [names, *cells])
