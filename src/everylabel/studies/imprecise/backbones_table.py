"""Top-1 accuracy on the same images under several backbones, side by side."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from everylabel.studies.imprecise.paper_tables import NO_SAMPLE_NOTE, measured_cell
from everylabel.studies.imprecise.runs import METRICS, methods_in, telling_settings
from everylabel.studies.imprecise.titles import Titles, own_table_title
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.failures import MARK, NOTE, without_diverged
from everylabel.studies.presentation.table import Cell, Panel, Section, Table

_NOTE = (
    "Mean ± standard deviation over seeds. Bold: the best mean with that backbone. Of more than three noise settings, "
    "the CSV file has the rest."
)


def backbones_table(runs: pd.DataFrame, datasets: Sequence[About]) -> Table:
    """A section per set of images, at its least inaccuracy, with a panel for each of up to three noise settings."""
    by_name = {about.dataset: about for about in datasets if about.shared_data}
    runs, sections = without_diverged(runs[runs.dataset.isin(by_name)], METRICS), []
    for title in dict.fromkeys(about.shared_data for about in by_name.values()):
        columns = [about for about in by_name.values() if about.shared_data == title]
        own = runs[runs.dataset.isin([about.dataset for about in columns])]
        own = own[own.inaccuracy == own.inaccuracy.min()]
        wrong = f" First, {100 * share:g}% of labels are made random." if (share := own.inaccuracy.min()) else ""
        panels = [_panel(own, columns, *setting) for setting in telling_settings(own)]
        sections.append(Section(f"Measured on {title} ({columns[0].size}).{wrong}", panels))

    shown = "".join(cell.text for own in sections for panel in own.panels for row in panel.rows for cell in row)
    notes = [_NOTE, *[NO_SAMPLE_NOTE] * ("†" in shown), *[NOTE] * (MARK in shown)]
    notes += sorted({caveat for about in by_name.values() for caveat in about.caveats})
    runs = runs.assign(backbone=[_heading(by_name[name]) for name in runs.dataset])
    top1 = runs.groupby(["dataset", "backbone", "method", "noise", "level", "inaccuracy"]).top1
    sheet = top1.agg(top1="mean", top1_std="std").round(4).reset_index()
    return Table(own_table_title("backbones", datasets) or "Top-1 accuracy (%) by backbone", sections, sheet, notes)


def _heading(about: About) -> str:
    return f"{about.backbone}, {about.regime}"


def _panel(runs: pd.DataFrame, columns: Sequence[About], noise: str, level: float) -> Panel:
    titles, runs = Titles(runs), runs[(runs.noise == noise) & (runs.level == level)]
    means = runs.groupby(["dataset", "method"]).top1.mean().round(1)

    def cell(dataset: str, method: str) -> Cell:
        own = runs[(runs.dataset == dataset) & (runs.method == method)]
        if own.empty:
            return Cell("not run")
        return replace(measured_cell(own, "top1", 1), is_best=bool(means[dataset, method] == means[dataset].max()))

    rows = [[Cell(titles.method(name)), *(cell(own.dataset, name) for own in columns)] for name in methods_in(runs)]
    return Panel([titles.setting(noise, level), *map(_heading, columns)], rows)
