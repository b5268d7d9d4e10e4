"""Fits the noise models to the depths of each field, and renders the study's tables."""

from pathlib import Path

import pandas as pd

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.flickr.record import flickr_tables
from everylabel.studies.flickr.results import fit_fields
from everylabel.studies.presentation.markup import write_table


def main(groups: Path, resamples: int, seed: int, out: Path) -> None:
    write_csv(out, fit_fields(pd.read_csv(groups), resamples, seed))
    study = out.parents[1]
    for name, table in flickr_tables(study).items():
        write_table(table, study / "tables", name)


if __name__ == "__main__":
    run_step(main)
