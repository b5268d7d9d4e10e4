"""Fits the noise models to the depths of each field, and renders the study's tables."""

from pathlib import Path

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.flickr.results import Depths
from everylabel.studies.flickr.tables import flickr_tables
from everylabel.studies.presentation.table import write_table


def main(groups: Path, resamples: int, seed: int, out: Path) -> None:
    depths, study = Depths(groups.parent), out.parents[1]
    write_csv(out, depths.fit_fields(resamples, seed))
    for name, table in flickr_tables(depths).items():
        write_table(table, study / "tables", name)


if __name__ == "__main__":
    run_step(main)
