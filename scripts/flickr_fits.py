"""Fits the noise models to the depths of each field, and renders the study's tables."""

from pathlib import Path

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.flickr.part import FlickrPart
from everylabel.studies.presentation.table import write_table


def main(groups: Path, resamples: int, seed: int, out: Path) -> None:
    part = FlickrPart(folder=groups.parents[1], study={})
    write_csv(out, part.depths.fit_fields(resamples, seed))
    for name, table in part.tables().items():
        write_table(table, part.folder / "tables", name)


if __name__ == "__main__":
    run_step(main)
