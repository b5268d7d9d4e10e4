"""Scores the stored predictions of priced strategies."""

from pathlib import Path

import pandas as pd

from everylabel.common.spreadsheet import write_csv
from everylabel.common.steps import run_step
from everylabel.studies.budget.scoring import PRICED_COLUMNS, PRICED_KEY, score_priced
from everylabel.studies.budget.settings import PricedGrid


def main(datasets: list[str], grid: PricedGrid, out: Path) -> None:
    runs = pd.DataFrame(score_priced(out.parent, datasets, grid))
    write_csv(out, runs[PRICED_COLUMNS].sort_values(PRICED_KEY))


if __name__ == "__main__":
    run_step(main)
