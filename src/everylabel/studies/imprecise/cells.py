"""What the tables of imprecise labels share: the cell of some runs, and the captions and notes that explain it."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise import say
from everylabel.studies.imprecise.runs import METRICS
from everylabel.studies.imprecise.titles import Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import MARK, failures
from everylabel.studies.presentation.table import Cell, Section, figure_cell

MARKS = ("†", MARK)  # of a cell with a run that had no sample, and with one that failed


def mean_of_seeds(runs: pd.DataFrame, metric: str, decimals: int, compared: Sequence[str] = METRICS) -> Cell:
    """A mean ± standard deviation. Seeds that agree in all the `compared` metrics are one run, and have none."""
    values = runs[metric] if len(runs.drop_duplicates(list(compared))) > 1 else runs[metric][:1]
    return figure_cell(values.mean(), values.std(), decimals)


def marks_of(runs: pd.DataFrame) -> str:
    has_failed = (failures(runs)[runs.samples > 0] != "").any()
    return " †" * bool((runs.samples == 0).any()) + f" {MARK}" * bool(has_failed)


def measured_cell(runs: pd.DataFrame, metric: str, decimals: int) -> Cell:
    """The mean over the seeds of one method and setting, with its marks."""
    cell = mean_of_seeds(runs, metric, decimals)
    return replace(cell, text=cell.text + marks_of(runs))


def notes_below(
    table: str, sections: Sequence[Section], datasets: Sequence[About], runs: pd.DataFrame | None = None
) -> list[str]:
    """The notes of the macro `<table>_notes`, those on the `runs` that are shown, and the datasets' caveats."""
    cells = " ".join(cell.text for own in sections for panel in own.panels for row in panel.rows for cell in row)
    notes = say.each(f"{table}_notes", cells)
    if runs is not None:
        notes += say.each("runs_notes", runs.noise.isin(SIMULATED).any(), runs.seed.nunique())
    return notes + sorted({caveat for about in datasets for caveat in about.caveats})


def section_caption(about: About, runs: pd.DataFrame) -> str:
    as_given = runs.precise_share[runs.noise == "none"].mean()
    return say("caption", about, runs, as_given if Titles(runs).has_coarse_labels else None)
