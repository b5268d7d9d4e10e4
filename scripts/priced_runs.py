"""Scores the stored predictions of priced strategies."""

from pathlib import Path

import pandas as pd

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.budget.priced import COLUMNS, KEY, PricedPart
from everylabel.studies.budget.settings import PricedGrid


def main(datasets: list[str], grid: PricedGrid, out: Path) -> None:
    part = PricedPart(folder=out.parent, study={"priced": grid}, priced_datasets=datasets)
    write_csv(out, pd.DataFrame(part.stored_runs())[COLUMNS].sort_values(KEY))


if __name__ == "__main__":
    run_step(main)
