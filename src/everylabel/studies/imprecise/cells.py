"""What the tables of imprecise labels share: the cell of some runs, and the captions and notes that explain it."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from everylabel.noise.setting import SIMULATED
from everylabel.studies.imprecise.runs import METRICS
from everylabel.studies.imprecise.titles import SIMULATED_NOTE, Titles
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.runs import MARK, NOTE, failures
from everylabel.studies.presentation.table import Cell, Section, figure_cell

MARK_NOTES = {
    "†": "† With at least one seed the method was left no sample; such a run counts as guessing at random.",
    MARK: NOTE,
}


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


def notes_on_marks(sections: Sequence[Section], notes: dict[str, str] = MARK_NOTES) -> list[str]:
    return [note for mark, note in notes.items() if any(section.shows(mark) for section in sections)]


def notes_on_runs(runs: pd.DataFrame) -> list[str]:
    one_run = ["Seeds that all gave the very same result are one run, and have no ±."] * (runs.seed.nunique() > 1)
    return [SIMULATED_NOTE] * bool(runs.noise.isin(SIMULATED).any()) + one_run


def caveats_of(datasets: Sequence[About]) -> list[str]:
    return sorted({caveat for about in datasets for caveat in about.caveats})


def over_seeds(runs: pd.DataFrame, what: str = "Mean ± standard deviation") -> str:
    return f"{what} over {seeds} seeds." if (seeds := runs.seed.nunique()) > 1 else "One seed."


def section_caption(about: About, runs: pd.DataFrame) -> str:
    labels = ""
    if inaccuracy := runs.inaccuracy.iloc[0]:
        labels = f" First, {100 * inaccuracy:g}% of labels are replaced by a random leaf."
    elif Titles(runs).has_coarse_labels:
        labels = (
            f" As given, {runs.precise_share[runs.noise == 'none'].mean():.1f}% of the training labels name a leaf."
        )
    return f"{about.caption}{labels} {over_seeds(runs)}"
