"""The tables of imprecise labels that follow from runs, by their names."""

from collections.abc import Mapping, Sequence

import pandas as pd

from everylabel.metrics.outcomes import Outcomes
from everylabel.studies.imprecise.backbones_table import backbones_table
from everylabel.studies.imprecise.comparison import comparison_table
from everylabel.studies.imprecise.paper_tables import paper_table
from everylabel.studies.presentation.about import About
from everylabel.studies.presentation.table import Table


def table_of_runs(name: str, runs: pd.DataFrame, datasets: Sequence[About], outcomes: Mapping[str, Outcomes]) -> Table:
    """`datasets` are those that the table shows."""
    if name == "comparison":
        return comparison_table(runs, datasets, outcomes)
    if name == "backbones":
        return backbones_table(runs, datasets)
    return paper_table(name, runs, datasets, outcomes)
